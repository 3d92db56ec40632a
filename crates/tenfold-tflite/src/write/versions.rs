//! The version of a builtin operator that has the features that a step uses.

use tenfold_ir::{Attribute, DType};

use super::draft::{Draft, Id, Slot, Step};

/// A step that the reader kept whole has its own version.
pub fn of(step: &Step, draft: &Draft) -> i32 {
    match step.options.get("version") {
        Some(&Attribute::Int(version)) => version as i32,
        _ => for_options(step, draft).max(for_quantization(step, draft)),
    }
}

fn for_quantization(step: &Step, draft: &Draft) -> i32 {
    let inputs = || step.inputs.iter().flatten().map(|id| &draft.slots[id.0]);
    let scales = |slot: &Slot| Some(slot.ty.as_tensor()?.quantization.as_ref()?.scales.len());
    let has_nibbles = inputs().any(|slot| slot.ty.dtype() == Some(DType::I4));
    match (step.name.as_str(), inputs().filter_map(scales).max()) {
        ("FULLY_CONNECTED", count) if has_nibbles || count > Some(1) => 12,
        (_, None)
        | ("RESHAPE" | "SQUEEZE" | "EXPAND_DIMS" | "SHAPE" | "HARD_SWISH" | "LEAKY_RELU", _) => 1,
        ("DEQUANTIZE", _) if has_nibbles => 6,
        ("DEQUANTIZE", Some(2..)) => 5,
        ("FULLY_CONNECTED", _) => 4,
        ("CONV_2D" | "DEPTHWISE_CONV_2D", _) => 3,
        _ => 2,
    }
}

fn for_options(step: &Step, draft: &Draft) -> i32 {
    let input = |index: usize| step.inputs.get(index).copied().flatten();
    let dtype = |index| input(index).and_then(|id| draft.ty(id).dtype());
    let rank = step
        .inputs
        .iter()
        .flatten()
        .filter_map(|&id| draft.ty(id).rank())
        .max()
        .unwrap_or(0);
    let channels = |id: Id| draft.ty(id).shape()?.last().cloned();
    let differs = |name: &str, usual: i64| match step.options.get(name) {
        Some(&Attribute::Int(own)) => own != usual,
        other => other == Some(&Attribute::Bool(true)),
    };
    let is_dilated = differs("dilation_h_factor", 1) || differs("dilation_w_factor", 1);
    match (step.name.as_str(), dtype(0)) {
        ("CONV_2D", _) if input(0).and_then(channels) != input(1).and_then(channels) => 6,
        ("DEPTHWISE_CONV_2D", _) if is_dilated => 2,
        ("FULLY_CONNECTED", _)
            if input(1).is_some_and(|id| draft.slots[id.0].sparsity.is_some()) =>
        {
            8
        }
        ("FULLY_CONNECTED", _) if differs("keep_num_dims", 0) => 5,
        ("TRANSPOSE_CONV", _) if differs("fused_activation_function", 0) => 4,
        ("TRANSPOSE_CONV", _) if input(3).is_some() => 3,
        ("RESIZE_BILINEAR", _) if differs("half_pixel_centers", 0) => 3,
        ("RESIZE_NEAREST_NEIGHBOR", _)
            if differs("half_pixel_centers", 0) || differs("align_corners", 0) =>
        {
            3
        }
        ("TRANSPOSE" | "STRIDED_SLICE" | "PAD" | "PADV2", _) if rank > 4 => 4,
        ("SUB", _) if rank > 4 => 3,
        ("DIV", _) if rank > 4 => 2,
        ("ADD" | "SUB", Some(DType::I64)) => 4,
        ("MUL", Some(DType::I64)) => 5,
        ("DEQUANTIZE", Some(DType::F16)) => 3,
        ("SPARSE_TO_DENSE", _) if dtype(2) == Some(DType::I64) => 2,
        ("BROADCAST_TO", _) => 2,
        _ => 1,
    }
}
