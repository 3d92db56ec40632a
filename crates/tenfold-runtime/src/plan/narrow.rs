//! Computes only the rows that are read. A classifier takes one token of its last layer, and a decoder the last one.

use smallvec::{SmallVec, smallvec};
use tenfold_ir::geometry::axis_index;
use tenfold_ir::{NodeId, Op};

use crate::trace::Runner;
use crate::{Size, StaticId, StaticNode, StaticValue, Trace};

#[derive(Clone, Copy, PartialEq)]
struct Rows {
    axis: usize,
    first: Size,
    len: Size,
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

/// A node that reads only some rows of its operands.
#[derive(Clone)]
struct Reading {
    rows: Rows,
    axes: Axes,
    /// Whether its result shrinks to those rows. If not, the node is there to pick them.
    shrinks: bool,
}

impl Reading {
    fn of_operand(&self, index: usize) -> Option<Rows> {
        Some(Rows {
            axis: (*self.axes.get(index)?)?,
            ..self.rows
        })
    }
}

/// Shrinks each value whose readers all take the same rows, and which is computed row by row.
pub fn narrow(trace: &mut Trace, nodes: Vec<StaticNode>, wanted: &[StaticId]) -> Vec<StaticNode> {
    let readings = readings(trace, &nodes, wanted);
    if !readings.iter().flatten().any(|reading| reading.shrinks) {
        return nodes;
    }
    let mut is_shrunk = vec![false; trace.value_count()];
    let mut narrowed = Vec::with_capacity(nodes.len());
    for (mut node, reading) in nodes.into_iter().zip(readings) {
        match reading {
            Some(reading) if reading.shrinks => {
                for (index, input) in node.inputs.iter_mut().enumerate() {
                    let whole = input.filter(|input| !is_shrunk[input.0]);
                    if let Some((whole, rows)) = whole.zip(reading.of_operand(index)) {
                        let slice = slice(trace, whole, rows, node.source);
                        *input = Some(slice.outputs[0]);
                        narrowed.push(slice);
                    }
                }
                let output = node.outputs[0];
                trace.values[output.0] = part_of(&trace[output], reading.rows);
                is_shrunk[output.0] = true;
                if node.op.is_reshape() {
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

/// Walks backward, so that a node is seen after all its readers.
fn readings(trace: &Trace, nodes: &[StaticNode], wanted: &[StaticId]) -> Vec<Option<Reading>> {
    let mut demands = vec![Demand::Nothing; trace.value_count()];
    wanted.iter().for_each(|id| demands[id.0] = Demand::All);
    let mut readings = vec![None; nodes.len()];
    for (node, reading) in nodes.iter().zip(&mut readings).rev() {
        if let (&[output], Runner::Any) = (node.outputs.as_slice(), &node.runner) {
            *reading = shrinking(trace, node, demands[output.0]).or_else(|| picking(trace, node));
        }
        for (index, input) in node.inputs.iter().enumerate() {
            let Some(input) = input else { continue };
            let rows = reading
                .as_ref()
                .and_then(|reading| reading.of_operand(index));
            let own = rows.map_or(Demand::All, Demand::Rows);
            let agrees = [Demand::Nothing, own].contains(&demands[input.0]);
            demands[input.0] = if agrees { own } else { Demand::All };
        }
    }
    readings
}

/// Makes a node give all of its first operand, in the shape that its result has.
fn make_reshape(trace: &mut Trace, node: &mut StaticNode) {
    let sizes = trace[node.outputs[0]].sizes.clone();
    node.op = Op::Reshape { allow_zero: true };
    node.inputs = smallvec![node.inputs[0], Some(trace.add_list(&sizes))];
}

fn part_of(whole: &StaticValue, rows: Rows) -> StaticValue {
    let mut sizes = whole.sizes.clone();
    sizes[rows.axis] = rows.len;
    StaticValue::new(whole.dtype, sizes)
}

fn slice(trace: &mut Trace, whole: StaticId, rows: Rows, source: NodeId) -> StaticNode {
    let parameters =
        [rows.first, rows.first + rows.len, rows.axis.into()].map(|size| trace.add_list(&[size]));
    let operands = [whole].into_iter().chain(parameters).map(Some);
    let mut slice = StaticNode::new(Op::Slice, operands, source);
    slice.outputs.push(trace.add(part_of(&trace[whole], rows)));
    slice
}

/// The rows that a node takes, if that is all it does and they are at most half.
fn picking(trace: &Trace, node: &StaticNode) -> Option<Reading> {
    let shape = &trace[node.input(0)?].sizes;
    let rows = match node.op {
        Op::Gather { axis } => Rows {
            axis: axis_index(axis, shape.len())?,
            first: trace.only_index(node)?,
            len: 1.into(),
        },
        Op::Slice
            if node.inputs[1..]
                .iter()
                .flatten()
                .all(|&id| trace[id].is_known()) =>
        {
            let ranges = trace.slice_ranges(node).ok()?;
            let is_cut = |&axis: &usize| ranges[axis].len != shape[axis];
            let mut cut_axes = (0..shape.len()).filter(is_cut);
            let axis = cut_axes.next()?;
            let is_plain = ranges
                .iter()
                .all(|range| range.step == 1 && !range.is_backward);
            (is_plain && cut_axes.next().is_none()).then_some(())?;
            Rows {
                axis,
                first: ranges[axis].lowest,
                len: ranges[axis].len,
            }
        }
        _ => return None,
    };
    let pays = rows.len > 0 && rows.len <= shape[rows.axis] / 2 && !shape.contains(&0.into());
    pays.then(|| Reading {
        rows,
        axes: smallvec![Some(rows.axis)],
        shrinks: false,
    })
}

/// `None` unless the node computes the rows that are demanded from the same rows of its operands.
fn shrinking(trace: &Trace, node: &StaticNode, demand: Demand) -> Option<Reading> {
    let Demand::Rows(rows @ Rows { axis, .. }) = demand else {
        return None;
    };
    let output = &trace[node.outputs[0]];
    let result = &output.sizes;
    let shape = |index: usize| Some(&trace[node.input(index)?].sizes);
    let broadcast = |index: usize| {
        let shape = shape(index)?;
        let own = (shape.len() + axis).checked_sub(result.len())?;
        (shape[own] > 1).then_some(own)
    };
    let all_broadcast = || (0..node.inputs.len()).map(broadcast).collect();
    let axes = match node.op {
        // Integers can fail, and must still do so.
        ref op if op.is_elementwise() => output.dtype.is_float().then(all_broadcast)?,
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
        ref op if op.is_reshape() => smallvec![Some(same_axis(shape(0)?, result, axis)?)],
        _ => return None,
    };
    Some(Reading {
        rows,
        axes,
        shrinks: true,
    })
}

/// The axis of `from` that a reshape to `to` leaves whole, as `axis`.
fn same_axis(from: &[Size], to: &[Size], axis: usize) -> Option<usize> {
    let inner = |shape: &[Size], axis: usize| shape[axis + 1..].iter().product::<Size>();
    (0..from.len()).find(|&own| inner(from, own) == inner(to, axis) && from[own] == to[axis])
}
