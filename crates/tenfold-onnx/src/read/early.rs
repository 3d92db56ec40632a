//! Operator sets 1 to 6. A node of those is brought to the form that it has in set 7.

use tenfold_ir::{DType, Op, Tensor, ValueId};

use super::Result;
use super::call::{Call, add_node};
use crate::error::refuse;
use crate::names::{self, Table};

/// Attributes that were hints for an engine, or said what the operands and outputs say too.
const DROPPED: [&str; 4] = ["consumed_inputs", "is_test", "output_sequence", "broadcast"];

const TYPE_NAMES: Table<DType> = &[
    ("BOOL", DType::Bool),
    ("DOUBLE", DType::F64),
    ("FLOAT", DType::F32),
    ("FLOAT16", DType::F16),
    ("INT8", DType::I8),
    ("INT16", DType::I16),
    ("INT32", DType::I32),
    ("INT64", DType::I64),
    ("UINT8", DType::U8),
    ("UINT16", DType::U16),
    ("UINT32", DType::U32),
    ("UINT64", DType::U64),
];

/// Changes the call, or translates it and gives its results where it is of another form altogether.
pub fn upgrade(call: &mut Call<'_, '_>) -> Result<Option<Vec<ValueId>>> {
    for name in DROPPED {
        call.attributes.remove(name);
    }
    let name = call.operator();
    let is_binary =
        names::find(names::BINARY, name).is_some() || names::find(names::COMPARE, name).is_some();
    let op = match (name, call.opset) {
        // A list of slopes has one for each channel.
        ("PRelu", _) if call.ty(1).rank() == Some(1) => return align(call, 1).map(|()| None),
        _ if is_binary => {
            let axis = call.attributes.optional("axis")?;
            return axis.map_or(Ok(()), |axis| align(call, axis)).map(|()| None);
        }
        ("Cast", ..6) => Op::Cast {
            to: call
                .attributes
                .choice("to", "", |word| names::find(TYPE_NAMES, word))?,
        },
        ("Concat", ..4) => Op::Concat {
            axis: call.attributes.or("axis", 1)?,
        },
        ("Reshape", ..5) => {
            call.move_list("shape", 1, 5)?;
            return Ok(None);
        }
        ("Pad", 1) => {
            call.attributes.rename("paddings", "pads");
            return Ok(None);
        }
        ("Upsample", _) if call.attributes.take("scales").is_none() => {
            let height = call.attributes.required("height_scale")?;
            let width = call.attributes.required("width_scale")?;
            call.set_operand(1, Some(Tensor::vector(vec![1f32, 1.0, height, width])))?;
            // From that set on the scales are an operand.
            call.opset = 9;
            return Ok(None);
        }
        ("Tile", ..6) | ("GlobalLpPool" | "LpPool", 1) => {
            refuse!(
                "its first version, of operator set {}, is not supported",
                call.opset
            )
        }
        _ => return Ok(None),
    };
    let node = call.add_with_bodies(op, &[], 1);
    Ok(Some(call.reader.graph.node(node).outputs().to_vec()))
}

/// Makes the second operand broadcast as if its axes started at this one of the first.
fn align(call: &mut Call<'_, '_>, axis: usize) -> Result<()> {
    call.expect_inputs(2, 2)?;
    let (Some(whole), Some(own)) = (call.ty(0).rank(), call.ty(1).rank()) else {
        refuse!("broadcasting from axis {axis} needs the ranks of both operands");
    };
    let axes: Vec<i64> = (own..whole.saturating_sub(axis))
        .map(|axis| axis as i64)
        .collect();
    if axes.is_empty() {
        return Ok(());
    }
    let graph = &mut call.reader.graph;
    let operands = [
        call.inputs[1],
        Some(graph.add_constant(Tensor::vector(axes))),
    ];
    let node = add_node(graph, call.block, Op::Unsqueeze, &operands, &[], 1);
    call.inputs[1] = graph.node(node).outputs().first().copied();
    Ok(())
}
