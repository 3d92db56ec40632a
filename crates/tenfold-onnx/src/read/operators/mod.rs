//! The standard operators, each translated to the meaning that it has in the node's operator set.

pub mod control;
pub mod conversions;
pub mod einsum;
pub mod layers;
pub mod named_activations;
pub mod recurrent;
pub mod tensors;
pub mod windows;

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{ArgOp, BinaryOp, Op, ReduceOp, Tensor};
pub use windows::{conv_window, pool_window};

use super::call::{Call, Outcome, Stop, only_if};
use crate::error::refuse;
use crate::names::{self, find};

pub fn single(call: &mut Call<'_, '_>) -> Outcome {
    let op = single_operator(call)?.ok_or(Stop::Unknown)?;
    call.add(op)
}

fn may_reduce_nothing(call: &Call<'_, '_>) -> bool {
    let Some(shape) = call.ty(0).shape() else {
        return true;
    };
    let axes = call
        .ty(1)
        .integers()
        .filter(|axes| !axes.is_empty())
        .unwrap_or((0..shape.len() as i64).collect());
    let mut sizes = axes
        .into_iter()
        .filter_map(|axis| shape.get(axis_index(axis, shape.len())?));
    !sizes.all(|size| size.is_at_least(&1.into()))
}

/// The operators that are one of tenfold's in every case, once old attributes are made operands.
fn single_operator(call: &mut Call<'_, '_>) -> Outcome<Option<Op>> {
    let name = call.operator();
    let family = find(names::UNARY, name)
        .map(Op::unary)
        .or_else(|| find(names::BINARY, name).map(Op::binary));
    if let Some(op) = family.or_else(|| find(names::COMPARE, name).map(Op::compare)) {
        return Ok(Some(op));
    }
    if let Some(kind) = find(names::REDUCE, name) {
        call.move_list("axes", 1, names::axes_input_since(kind))?;
        // ONNX Runtime's mean of nothing is 0.
        let kind = if kind == ReduceOp::Mean && may_reduce_nothing(call) {
            ReduceOp::MeanOrZero
        } else {
            kind
        };
        let keep_dims = call.attributes.or("keepdims", true)?;
        return Ok(Some(Op::Reduce {
            kind,
            keep_dims,
            empty_is_none: call.attributes.or("noop_with_empty_axes", false)?,
        }));
    }
    let given = &mut call.attributes;
    Ok(Some(match name {
        "Identity" => Op::Identity,
        "Where" => Op::Where,
        "MatMul" => Op::MatMul,
        "MatMulInteger" => Op::MatMulInteger,
        "DynamicQuantizeLinear" => Op::DynamicQuantize,
        "Size" => Op::Size,
        "Expand" => Op::Expand,
        "Tile" => Op::Tile,
        "SequenceConstruct" => Op::MakeSequence { dtype: None },
        "SequenceInsert" => Op::SequenceInsert,
        "SequenceErase" => Op::SequenceErase,
        "SequenceAt" => Op::SequenceAt,
        "SequenceLength" => Op::SequenceLength,
        "OptionalHasElement" => Op::HasValue,
        "OptionalGetElement" => Op::Unwrap,
        "Gelu" => Op::unary(given.choice("approximate", "none", |word| find(names::GELUS, word))?),
        "BitShift" => Op::binary(given.choice("direction", "", |word| find(names::SHIFTS, word))?),
        "Mod" => Op::binary(if given.or("fmod", false)? {
            BinaryOp::Rem
        } else {
            BinaryOp::Mod
        }),
        "LeakyRelu" => Op::LeakyRelu {
            alpha: given.or("alpha", 0.01)?,
        },
        "Elu" => Op::Elu {
            alpha: given.or("alpha", 1.0)?,
        },
        "HardSigmoid" => Op::HardSigmoid {
            alpha: given.or("alpha", 0.2)?,
            beta: given.or("beta", 0.5)?,
        },
        "LRN" => Op::Lrn {
            size: given.required("size")?,
            alpha: given.or("alpha", 1e-4)?,
            beta: given.or("beta", 0.75)?,
            bias: given.or("bias", 1.0)?,
        },
        "ArgMin" | "ArgMax" => Op::ArgReduce {
            kind: if name == "ArgMin" {
                ArgOp::Min
            } else {
                ArgOp::Max
            },
            axis: given.or("axis", 0)?,
            keep_dims: given.or("keepdims", true)?,
            last: given.or("select_last_index", false)?,
        },
        "CumSum" => Op::CumSum {
            exclusive: given.or("exclusive", false)?,
            reverse: given.or("reverse", false)?,
        },
        "Shape" => Op::Shape {
            start: given.or("start", 0)?,
            end: given.optional("end")?,
        },
        "Reshape" => Op::Reshape {
            allow_zero: given.or("allowzero", false)?,
        },
        "Flatten" => Op::Flatten {
            axis: given.or("axis", 1)?,
        },
        "Transpose" => Op::Transpose {
            perm: given.optional("perm")?,
        },
        "Concat" => Op::Concat {
            axis: given.required("axis")?,
        },
        "Trilu" => Op::Trilu {
            upper: given.or("upper", true)?,
        },
        "ReverseSequence" => Op::ReverseSequence {
            batch_axis: given.or("batch_axis", 1)?,
            time_axis: given.or("time_axis", 0)?,
        },
        "Gather" => Op::Gather {
            axis: given.or("axis", 0)?,
        },
        "GatherElements" => Op::GatherElements {
            axis: given.or("axis", 0)?,
        },
        "GatherND" => Op::GatherNd {
            batch_dims: given.or("batch_dims", 0)?,
        },
        "Compress" => Op::Compress {
            axis: given.optional("axis")?,
        },
        "OneHot" => Op::OneHot {
            axis: given.or("axis", -1)?,
        },
        "SequenceEmpty" => Op::MakeSequence {
            dtype: given.dtype("dtype")?.or(Some(tenfold_ir::DType::F32)),
        },
        "SplitToSequence" => {
            let axis = given.or("axis", 0)?;
            let keep_dims = given.or("keepdims", true)?;
            // Beside a single size, ONNX Runtime still minds `keepdims`, and fails unless that size is 1.
            if !keep_dims && call.ty(1).rank() == Some(0) {
                only_if(
                    call.ty(1).integers().is_some(),
                    "with keepdims=0 and one computed size",
                )?;
                if call.ty(1).integers() == Some(vec![1]) {
                    call.inputs.truncate(1);
                }
            }
            Op::SplitToSequence { axis, keep_dims }
        }
        "ConcatFromSequence" => Op::ConcatFromSequence {
            axis: given.required("axis")?,
            new_axis: given.or("new_axis", false)?,
        },
        "DepthToSpace" | "SpaceToDepth" => {
            let block = given.required("blocksize")?;
            let layout = tenfold_ir::Layout::ChannelsFirst;
            let order = given.choice("mode", "DCR", |word| find(names::BLOCK_ORDERS, word))?;
            match name {
                "DepthToSpace" => Op::DepthToSpace {
                    block,
                    order,
                    layout,
                },
                _ => Op::SpaceToDepth {
                    block,
                    order,
                    layout,
                },
            }
        }
        "Range" => {
            // It only asks that 16-bit floats be counted in a wider type, which they always are.
            given.dtype("stash_type")?;
            Op::Range
        }
        "ConstantOfShape" => Op::Fill {
            value: call
                .tensor("value")?
                .unwrap_or_else(|| Tensor::scalar(0f32)),
        },
        "Squeeze" | "Unsqueeze" => {
            call.move_list("axes", 1, 13)?;
            // ONNX Runtime takes an empty list for none, and so drops every axis of size 1.
            if name == "Squeeze" && call.ty(1).shape() == Some(&[0.into()]) {
                call.inputs.truncate(1);
            }
            if name == "Squeeze" {
                Op::Squeeze
            } else {
                Op::Unsqueeze
            }
        }
        "TopK" => {
            // Any order will do when it is not sorted, so the sorted one does.
            given.or("sorted", true)?;
            let op = Op::TopK {
                axis: given.or("axis", -1)?,
                largest: given.or("largest", true)?,
            };
            if call.opset < 10 {
                let Some(k) = given.optional::<i64>("k")? else {
                    refuse!("attribute \"k\" is missing")
                };
                call.set_operand(1, Some(Tensor::vector(vec![k])))?;
            }
            op
        }
        _ => return Ok(None),
    }))
}
