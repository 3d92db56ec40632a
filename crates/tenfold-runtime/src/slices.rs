//! The part of its operand that a `slice` or a `gather` takes.

use smallvec::smallvec;
use tenfold_ir::Op;
use tenfold_ir::geometry::{axis_index, slice_range};
use tenfold_ops::EvalError;
use tenfold_tensor::Shape;

use crate::{ConcreteNode, Size, StaticNode, Trace};

/// What is taken of one axis.
#[derive(Clone, Copy, Debug)]
pub struct SliceRange {
    /// The lowest index.
    pub lowest: Size,
    /// The number of indices.
    pub len: Size,
    /// The distance between them, which is not 0.
    pub step: usize,
    /// Whether they are taken from the highest down.
    pub is_backward: bool,
}

/// The numbers that [`ranges`] gives for each axis.
const NUMBERS_OF_AN_AXIS: usize = 3;

/// The lowest index, the step and the direction along each axis.
fn ranges(node: &ConcreteNode<'_>) -> Result<Shape, EvalError> {
    let shape = node.shape(0);
    let starts = node.integers(1)?.unwrap_or_default();
    let ends = node.integers(2)?.unwrap_or_default();
    let axes = node
        .integers(3)?
        .unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = node.integers(4)?.unwrap_or_else(|| vec![1; starts.len()]);

    let mut numbers = vec![[0, 1, 0]; shape.len()];
    for (index, &axis) in axes.iter().enumerate().take(starts.len()) {
        let axis = axis_index(axis, shape.len())
            .ok_or_else(|| EvalError::new("an axis is out of range"))?;
        let (first, len) = slice_range(shape[axis], starts[index], ends[index], steps[index]);
        let step = steps[index].unsigned_abs() as usize;
        numbers[axis] = match len {
            0 | 1 => [first, 1, 0],
            _ if steps[index] > 0 => [first, step, 0],
            _ => [first - (len - 1) * step, step, 1],
        };
    }
    Ok(numbers.as_flattened().into())
}

fn gathered_position(node: &ConcreteNode<'_>) -> Result<Shape, EvalError> {
    let position = || {
        let Op::Gather { axis } = *node.op else {
            return None;
        };
        let shape = node.shape(0);
        let index = node.integers(1).ok()??;
        axis_index(index[0], shape[axis_index(axis, shape.len())?])
    };
    Ok(smallvec![position().ok_or_else(|| EvalError::new(
        "the index is out of range"
    ))?])
}

impl Trace {
    /// A range for each axis of a `slice` whose parameters are known.
    pub fn slice_ranges(&self, node: &StaticNode) -> Result<Vec<SliceRange>, EvalError> {
        let numbers = self.derive(node, "start", ranges)?;
        let (axes, _) = numbers.as_chunks::<NUMBERS_OF_AN_AXIS>();
        let has_constants = node.inputs[1..]
            .iter()
            .flatten()
            .all(|&id| self[id].constant.is_some());
        let whole = node.input(0).map_or(&[][..], |id| &self[id].sizes);
        let range = |(axis, &[lowest, step, is_backward]): (usize, &[Size; NUMBERS_OF_AN_AXIS])| {
            // Most slices start at the same place in every run, and the offsets behind them then stay fixed.
            let stays = (has_constants && whole[axis].as_fixed().is_some()) || lowest == 0;
            SliceRange {
                lowest: if stays {
                    lowest.pinned().into()
                } else {
                    lowest
                },
                len: self[node.outputs[0]].sizes[axis],
                step: step.pinned(),
                is_backward: is_backward == 1,
            }
        };
        Ok(axes.iter().enumerate().map(range).collect())
    }

    /// The position that a `gather` takes, if it has one index, which is known and in range.
    pub fn only_index(&self, node: &StaticNode) -> Option<Size> {
        let indices = &self[node.input(1)?];
        let is_single = indices.is_known() && indices.sizes.iter().all(|&size| size == 1);
        let position = is_single.then(|| self.derive(node, "index", gathered_position))?;
        Some(position.ok()?[0])
    }
}
