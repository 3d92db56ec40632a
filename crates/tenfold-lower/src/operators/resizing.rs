//! A `resize`, one axis at a time.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{AspectRatio, Coordinates, Op, RunContext};
use tenfold_ops::Taps;
use tenfold_runtime::{ConcreteNode, Size};
use tenfold_tensor::{DType, Shape, Tensor};

use crate::{Node, Result};

const SCALES: usize = 2;

/// In place of a scale's bits, for a `resize` that is given sizes. No scale is 0.
const BY_SIZE: usize = 0;

/// An axis that a `resize` changes.
pub struct ResizedAxis {
    /// Which.
    pub axis: usize,
    /// The same operator for that axis alone.
    pub op: Op,
    /// The bits of its scale, for [`Stretch`].
    pub scale_bits: Size,
}

/// What a `resize` does to one axis in one run.
#[derive(Clone, Copy)]
pub struct Stretch {
    /// The size before.
    pub input: usize,
    /// The size after.
    pub output: usize,
    /// As in [`ResizedAxis`].
    pub scale_bits: usize,
}

impl Stretch {
    /// For each output, the inputs that it blends and their weights. `None` if each output is its own input.
    pub fn taps(self, op: &Op, cx: &RunContext) -> Result<Option<Vec<Taps>>> {
        let line = Tensor::vector(cx.filled_vec(self.input, 0f32)?).into();
        let scale = Tensor::vector(vec![f32::from_bits(self.scale_bits as u32)]).into();
        let size = Tensor::vector(vec![self.output as i64]).into();
        let operands = match self.scale_bits {
            BY_SIZE => [Some(line), None, None, Some(size)],
            _ => [Some(line), None, Some(scale), None],
        };
        let stays = |taps: &[Taps]| {
            let is_own = |(index, taps): (usize, &Taps)| taps.len() == 1 && taps[0].0 == index;
            taps.len() == self.input && taps.iter().enumerate().all(is_own)
        };
        Ok(tenfold_ops::resize_taps(op, &operands, cx)?.filter(|taps| !stays(taps)))
    }
}

/// Whether a node is a `resize` with known parameters that works on each axis by itself, and from end to end.
pub fn stretches_whole_axes(node: Node<'_>) -> bool {
    let Op::Resize {
        coordinates,
        aspect_ratio: AspectRatio::Stretch,
        ..
    } = *node.op()
    else {
        return false;
    };
    let has_usual_scales = node
        .optional(SCALES)
        .is_none_or(|scales| scales.dtype() == DType::F32 || scales.is_empty());
    coordinates != Coordinates::TfCropAndResize
        && has_usual_scales
        && node.is_known_from(1)
        && !node.input(0).is_empty()
}

/// The operator without its list of axes, and that list.
fn of_one_axis(op: &Op) -> (Op, Option<Vec<i64>>) {
    let mut op = op.clone();
    let listed = if let Op::Resize { axes, .. } = &mut op {
        axes.take()
    } else {
        None
    };
    (op, listed)
}

/// For each axis, whether it changes and the bits of its scale.
fn changes(node: &ConcreteNode<'_>) -> Result<Shape> {
    let input = node.shape(0);
    let output = node.output_shape()?;
    let mut changes = vec![[0, BY_SIZE]; input.len()];
    let (op, listed) = of_one_axis(node.op);
    let scales = node
        .tensor(SCALES)
        .filter(|scales| !scales.is_empty())
        .map(Tensor::as_slice::<f32>)
        .transpose()?;
    let listed = listed.unwrap_or_else(|| (0..input.len() as i64).collect());
    for (place, axis) in listed.into_iter().enumerate().filter(|_| *input != *output) {
        let axis = axis_index(axis, input.len()).expect("the type rule checked the axes");
        let scale_bits = scales.map_or(BY_SIZE, |scales| scales[place].to_bits() as usize);
        let stretch = Stretch {
            input: input[axis],
            output: output[axis],
            scale_bits,
        };
        // Working out the taps is the only sure way to tell, but an axis of another size has changed.
        let has_changed = stretch.input != stretch.output || stretch.taps(&op, node.cx)?.is_some();
        changes[axis] = [usize::from(has_changed), scale_bits];
    }
    Ok(changes.as_flattened().into())
}

/// The axes that a node changes, if it [`stretches_whole_axes`].
pub fn resized_axes(node: Node<'_>) -> Result<Vec<ResizedAxis>> {
    let changes = node.trace.derive(node.inner, "scaling", changes)?;
    let resized = |(axis, &[has_changed, scale_bits]): (usize, &[Size; 2])| {
        (has_changed == 1).then(|| ResizedAxis {
            axis,
            op: of_one_axis(node.op()).0,
            scale_bits,
        })
    };
    Ok(changes
        .as_chunks()
        .0
        .iter()
        .enumerate()
        .filter_map(resized)
        .collect())
}
