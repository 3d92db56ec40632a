//! Operators that make tensors.

use tenfold_ir::Tensor;
use tenfold_ir::{DType, Distribution, Op};

use super::Result;
use super::attributes::{none, with};
use super::site::Site;
use crate::error::inexpressible;

/// ONNX Runtime has kernels for few mixtures of types, and takes no single index.
pub fn one_hot(site: &mut Site<'_, '_>, axis: i64) -> Result<String> {
    let mut wide = |index: usize| match site.input(index) {
        name if site.ty(index).dtype() == Some(DType::I64) => Ok(name),
        name => site.emit("Cast", &[&name], with("to", DType::I64)),
    };
    let indices = wide(0)?;
    let depth = wide(1)?;
    let values = site.input(2);
    if site.ty(0).rank() != Some(0) {
        return site.emit("OneHot", &[&indices, &depth, &values], with("axis", axis));
    }
    let flat = site.writer.integers(&[-1]);
    let list = site.plain("Reshape", &[&indices, &flat])?;
    let row = site.plain("OneHot", &[&list, &depth, &values])?;
    site.plain("Reshape", &[&row, &flat])
}

pub fn random(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let &Op::Random {
        distribution,
        dtype,
        a,
        b,
        seed,
        ..
    } = op
    else {
        inexpressible!("it draws no random numbers");
    };
    let (operator, attributes) = match distribution {
        Distribution::Normal => ("RandomNormal", with("mean", a).with("scale", b)),
        Distribution::Uniform => ("RandomUniform", with("low", a).with("high", b)),
    };
    if !site.writer.runs(operator, dtype) {
        inexpressible!("ONNX Runtime has no {operator} for {dtype}");
    }
    let attributes = attributes.with("dtype", dtype).maybe("seed", seed);
    if let Some(shape) = site.ty(0).integers() {
        return site.emit(operator, &[], attributes.with("shape", &shape[..]));
    }
    let model = site.same("ConstantOfShape", none())?;
    site.emit(&format!("{operator}Like"), &[&model], attributes)
}

pub fn fill(site: &mut Site<'_, '_>, value: &Tensor) -> Result<String> {
    let (Ok(scalar), Ok(list)) = (value.reshape(&[]), value.reshape(&[1])) else {
        inexpressible!("its value must have one element");
    };
    if site.opset >= 9 && value.to_f64s().is_ok() {
        return site.same("ConstantOfShape", with("value", &list));
    }
    let value = site.writer.constant(&scalar);
    let shape = site.input(0);
    site.plain("Expand", &[&value, &shape])
}
