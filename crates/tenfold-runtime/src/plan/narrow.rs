//! Computes only the rows that are read. A classifier takes one token of its last layer, and a decoder the last one.

use smallvec::{SmallVec, smallvec};
use tenfold_ir::Op;
use tenfold_ir::geometry::{axis_index, slice_range};
use tenfold_tensor::{Shape, Tensor};

use crate::{StaticId, StaticNode, StaticValue, Trace};

#[derive(Clone, Copy, PartialEq)]
struct Rows {
    axis: usize,
    first: usize,
    len: usize,
}

/// What all readers of a value need of it.
#[derive(Clone, Copy, PartialEq)]
enum Demand {
    Nothing,
    Rows(Rows),
    All,
}

/// For each operand, the axis along which the result's rows read their own, or `None` if each reads all of it.
type Axes = SmallVec<[Option<usize>; 4]>;

/// Shrinks each value whose readers all take the same rows, and which is computed row by row.
pub fn narrow(trace: &mut Trace, nodes: Vec<StaticNode>, wanted: &[StaticId]) -> Vec<StaticNode> {
    let mut demands = vec![Demand::Nothing; trace.value_count()];
    wanted.iter().for_each(|id| demands[id.0] = Demand::All);
    // The rows that a node takes of its operands, and whether it also gives only those.
    let mut choices: Vec<Option<(Rows, Axes, bool)>> = vec![None; nodes.len()];
    for (node, choice) in nodes.iter().zip(&mut choices).rev() {
        let shrunk = match (node.outputs.as_slice(), demands[node.outputs[0].0]) {
            ([_], Demand::Rows(rows)) => {
                operand_axes(trace, node, rows.axis).map(|axes| (rows, axes, true))
            }
            _ => None,
        };
        *choice = shrunk.or_else(|| {
            picked_rows(trace, node).map(|rows| (rows, smallvec![Some(rows.axis)], false))
        });
        for (index, input) in node
            .inputs
            .iter()
            .enumerate()
            .filter_map(|(index, input)| Some((index, (*input)?)))
        {
            let own = choice.as_ref().and_then(|(rows, axes, _)| {
                Some(Rows {
                    axis: (*axes.get(index)?)?,
                    ..*rows
                })
            });
            let own = own.map_or(Demand::All, Demand::Rows);
            demands[input.0] = if [Demand::Nothing, own].contains(&demands[input.0]) {
                own
            } else {
                Demand::All
            };
        }
    }
    if !choices.iter().flatten().any(|&(.., shrinks)| shrinks) {
        return nodes;
    }

    let (mut is_shrunk, mut narrowed) = (
        vec![false; trace.value_count()],
        Vec::with_capacity(nodes.len()),
    );
    for (mut node, choice) in nodes.into_iter().zip(choices) {
        let output = node.outputs[0];
        match choice {
            Some((rows, axes, true)) => {
                for (input, axis) in node.inputs.iter_mut().zip(axes) {
                    if let (Some(input), Some(axis)) =
                        (input.as_mut().filter(|input| !is_shrunk[input.0]), axis)
                    {
                        let slice = slice(trace, *input, Rows { axis, ..rows }, node.source);
                        *input = slice.outputs[0];
                        narrowed.push(slice);
                    }
                }
                (trace.values[output.0].shape[rows.axis], is_shrunk[output.0]) = (rows.len, true);
                if is_reshape(&node.op) {
                    make_reshape(trace, &mut node);
                }
            }
            Some(_) if node.input(0).is_some_and(|input| is_shrunk[input.0]) => {
                make_reshape(trace, &mut node)
            }
            _ => {}
        }
        narrowed.push(node);
    }
    narrowed
}

fn is_reshape(op: &Op) -> bool {
    matches!(
        op,
        Op::Reshape { .. } | Op::Flatten { .. } | Op::Squeeze | Op::Unsqueeze
    )
}

fn list(trace: &mut Trace, numbers: &[usize]) -> Option<StaticId> {
    Some(trace.add(Tensor::vector(numbers.iter().map(|&number| number as i64).collect()).into()))
}

/// Makes a node give all of its first operand, in the shape that its result has.
fn make_reshape(trace: &mut Trace, node: &mut StaticNode) {
    let shape = trace[node.outputs[0]].shape.clone();
    (node.op, node.inputs) = (
        Op::Reshape { allow_zero: true },
        smallvec![node.inputs[0], list(trace, &shape)],
    );
}

fn slice(
    trace: &mut Trace,
    whole: StaticId,
    Rows { axis, first, len }: Rows,
    source: tenfold_ir::NodeId,
) -> StaticNode {
    let mut part = StaticValue {
        constant: None,
        ..trace[whole].clone()
    };
    part.shape[axis] = len;
    let inputs = [Some(whole)]
        .into_iter()
        .chain([first, first + len, axis].map(|number| list(trace, &[number])))
        .collect();
    StaticNode {
        op: Op::Slice,
        inputs,
        outputs: smallvec![trace.add(part)],
        source,
    }
}

/// The rows that a node takes, if that is all it does and they are at most half.
fn picked_rows(trace: &Trace, node: &StaticNode) -> Option<Rows> {
    let only = |index| {
        Some(
            trace[node.input(index)?]
                .tensor()
                .filter(|list| list.len() == 1)?
                .to_i64s()
                .ok()?[0],
        )
    };
    let only_or = |index, default| {
        if node.input(index).is_some() {
            only(index)
        } else {
            Some(default)
        }
    };
    let shape = &trace[node.input(0)?].shape;
    let rows = match node.op {
        Op::Gather { axis } => {
            let axis = axis_index(axis, shape.len())?;
            Rows {
                axis,
                first: axis_index(only(1)?, shape[axis])?,
                len: 1,
            }
        }
        Op::Slice if only_or(4, 1) == Some(1) => {
            let axis = axis_index(only_or(3, 0)?, shape.len())?;
            let (first, len) = slice_range(shape[axis], only(1)?, only(2)?, 1);
            Rows { axis, first, len }
        }
        _ => return None,
    };
    (rows.len > 0 && rows.len <= shape[rows.axis] / 2 && !shape.contains(&0)).then_some(rows)
}

/// `None` unless the node computes each slice along an axis of its result from the same slices of its operands.
fn operand_axes(trace: &Trace, node: &StaticNode, axis: usize) -> Option<Axes> {
    let result = &trace[node.outputs[0]].shape;
    let shape = |index: usize| -> Option<&Shape> { Some(&trace[node.input(index)?].shape) };
    let broadcast = |index: usize| {
        (shape(index)?.len() + axis)
            .checked_sub(result.len())
            .filter(|&own| shape(index).is_some_and(|shape| shape[own] > 1))
    };
    let all_broadcast = || (0..node.inputs.len()).map(broadcast).collect();
    Some(match node.op {
        Op::Unary { .. }
        | Op::Binary { .. }
        | Op::LeakyRelu { .. }
        | Op::Elu { .. }
        | Op::HardSigmoid { .. }
        | Op::Clip
        | Op::Where
        | Op::Cast { .. } => {
            // Integers can fail, and must still do so.
            trace[node.outputs[0]]
                .dtype
                .is_float()
                .then(all_broadcast)?
        }
        Op::LayerNorm { axis: first, .. } | Op::RmsNorm { axis: first, .. }
            if axis < axis_index(first, result.len())? =>
        {
            all_broadcast()
        }
        Op::MatMul if axis + 2 == result.len() && shape(1)?.len() >= 2 => {
            smallvec![Some(shape(0)?.len().checked_sub(2)?)]
        }
        Op::Gemm { transpose_a, .. } if axis == 0 => {
            smallvec![Some(transpose_a.into()), None, broadcast(2)]
        }
        Op::Attention { .. } if axis == 2 => smallvec![Some(2), None, None, broadcast(3)],
        Op::Transpose {
            perm: Some(ref perm),
        } => smallvec![Some(perm[axis])],
        ref op if is_reshape(op) => {
            let (from, after) = (shape(0)?, |shape: &[usize], axis: usize| {
                shape[axis + 1..].iter().product::<usize>()
            });
            smallvec![Some((0..from.len()).find(|&own| from[own]
                == result[axis]
                && after(from, own) == after(result, axis))?)]
        }
        _ => return None,
    })
}
