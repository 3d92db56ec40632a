//! Rules of quantization and of the operators on quantized integers.

use tenfold_tensor::DType;

use super::site::{scalar, tensor};
use super::sizes::{self, attribute, ceil_div};
use super::{Result, Site, ensure, products, windows};
use crate::op::Class;
use crate::{Dim, Type, Window};

/// Scale and zero point have one element, one for each index of the axis, or one for each block.
fn check_parameters(site: &Site<'_>, axis: i64, block_size: usize) -> Result<()> {
    site.expect(1, Class::Float)?;
    attribute("`block_size`", block_size, 0)?;
    if site.expect_single(1).is_ok() && site.expect_single(2).is_ok() && block_size == 0 {
        return Ok(());
    }
    let Some(x) = site.shape(0) else {
        return Ok(());
    };
    let axis = sizes::axis(axis, x.len())?;
    let mut wanted = vec![x[axis].clone()];
    if block_size > 0 {
        wanted = x.to_vec();
        wanted[axis] = ceil_div(&x[axis], block_size as i64);
    }
    site.expect_shape(1, &wanted)?;
    site.expect_shape(2, &wanted)
}

pub fn quantize(site: &Site<'_>, to: DType, axis: i64, block_size: usize) -> Result {
    site.expect(0, Class::Number)?;
    ensure!(to.is_integer(), "cannot quantize to {to}");
    ensure!(
        site.dtype(2).is_none_or(|dtype| dtype == to),
        "the zero point is {}, expected {to}",
        site.ty(2)
    );
    check_parameters(site, axis, block_size)?;
    Ok(site.shaped(0, Some(to)))
}

pub fn dequantize(site: &Site<'_>, to: DType, axis: i64, block_size: usize) -> Result {
    site.common([0, 2], Class::Integer)?;
    ensure!(to.is_float(), "cannot dequantize to {to}");
    check_parameters(site, axis, block_size)?;
    Ok(site.shaped(0, Some(to)))
}

pub fn dequantize_levels(site: &Site<'_>, block_size: usize) -> Result {
    /// One for each `u4`.
    const LEVELS: usize = 16;
    for (operand, wanted) in [DType::U4, DType::F32, DType::F32].into_iter().enumerate() {
        site.expect_tensor(operand)?;
        ensure!(
            site.dtype(operand).is_none_or(|dtype| dtype == wanted),
            "{} is {}, expected {wanted}",
            site.name(operand),
            site.ty(operand)
        );
    }
    attribute("`block_size`", block_size, 1)?;
    site.expect_shape(2, &[LEVELS.into()])?;
    if let Some([outer @ .., last]) = site.at_least(0, 1)? {
        site.expect_shape(1, &[outer, &[ceil_div(last, block_size as i64)]].concat())?;
    }
    Ok(site.shaped(0, Some(DType::F32)))
}

pub fn dynamic_quantize(site: &Site<'_>) -> Result<Vec<Type>> {
    ensure!(
        site.dtype(0).is_none_or(|dtype| dtype == DType::F32),
        "the input is {}, expected f32",
        site.ty(0)
    );
    Ok(vec![
        site.shaped(0, Some(DType::U8)),
        scalar(DType::F32),
        scalar(DType::U8),
    ])
}

pub fn matmul_integer(site: &Site<'_>) -> Result {
    // A zero point is one number, or one for each row of `a` or column of `b`.
    for operand in [0, 1] {
        let zero_point = operand + 2;
        site.common([operand, zero_point], Class::Byte)?;
        let is_single = site.expect_single(zero_point).is_ok();
        let Some(shape) = site.shape(operand).filter(|_| !is_single) else {
            continue;
        };
        ensure!(shape.len() >= 2, "a vector has a single zero point");
        let kept_axis = shape.len() - 2 + operand;
        let summed_axis = shape.len() - 1 - operand;
        if site.ty(zero_point).rank() == Some(1) {
            site.expect_shape(zero_point, &shape[kept_axis..=kept_axis])?;
        } else {
            let mut wanted = shape.to_vec();
            wanted[summed_axis] = 1.into();
            site.expect_broadcast(zero_point, Some(&wanted))?;
        }
    }
    Ok(tensor(Some(DType::I32), products::matmul_shape(site)?))
}

pub fn conv_integer(site: &Site<'_>, window: &Window, groups: usize) -> Result {
    site.common([0, 2], Class::Byte)?;
    site.common([1, 3], Class::Byte)?;
    site.expect_single(2)?;
    let outputs = site
        .shape(1)
        .and_then(<[Dim]>::first)
        .cloned()
        .unwrap_or(Dim::UNKNOWN);
    site.expect_single(3)
        .or_else(|_| site.expect_shape(3, &[outputs]))?;
    Ok(tensor(
        Some(DType::I32),
        windows::conv_shape(site, window, groups)?,
    ))
}
