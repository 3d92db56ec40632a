//! `QUANTIZE` and `DEQUANTIZE`, whose parameters are in their tensors' types.

use tenfold_ir::{DType, Quantization, Tensor, Type};

use super::parameters;
use crate::write::draft::{Id, Options, quantized};
use crate::write::site::Site;
use crate::write::{Result, inexpressible};

fn own_parameters(site: &Site<'_>) -> Result<Quantization> {
    match parameters(site.graph, site.node) {
        Some(own) => Ok(own),
        None => inexpressible!("its scales must be positive constants"),
    }
}

pub fn quantize(site: &mut Site<'_>, to: DType) -> Result<Id> {
    let ty = quantized(site.result(), to, own_parameters(site)?);
    let x = site.input(0)?;
    Ok(site.draft.emit("QUANTIZE", &[x], Options::new(), ty))
}

pub fn dequantize(site: &mut Site<'_>) -> Result<Id> {
    let mut x = site.input(0)?;
    if let Some(tensor) = site.constant(0) {
        let mut own = own_parameters(site)?;
        let Some(codes) = signed(tensor, &mut own) else {
            inexpressible!("its constant must hold integers of 4 or 8 bits");
        };
        let ty = quantized(&Type::of_tensor(&codes), codes.dtype(), own);
        let name = site.draft.slots[x.0].name.clone();
        x = site.draft.constant(codes);
        site.draft.slots[x.0].ty = ty;
        site.draft.slots[x.0].name = name;
    }
    site.emit("DEQUANTIZE", &[x], Options::new())
}

/// Codes that stand for the same numbers, with the zero points moved to match.
fn signed(codes: &Tensor, parameters: &mut Quantization) -> Option<Tensor> {
    let (dtype, sign_bits, middle) = match codes.dtype() {
        DType::I8 | DType::I4 => return Some(codes.clone()),
        DType::U8 => (DType::I8, 0x80, 128),
        DType::U4 => (DType::I4, 0x88, 8),
        _ => return None,
    };
    parameters
        .zero_points
        .iter_mut()
        .for_each(|own| *own -= middle);
    let bytes = Vec::from_iter(codes.bytes().iter().map(|byte| byte ^ sign_bits));
    Tensor::from_bytes(dtype, codes.shape(), bytes).ok()
}
