//! What a node's constant operands mean, for the operators where each delegate would have to work out the same.

use tenfold_ir::geometry::{axis_index, slice_range};
use tenfold_ir::{AspectRatio, BlockOrder, Coordinates, Interpolation, Layout, Op, RunContext};
use tenfold_ops::{EvalError, Taps};
use tenfold_tensor::{Datum, Tensor};

use crate::{StaticNode, Trace};

/// What a `slice` takes of one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceRange {
    /// The first index.
    pub first: usize,
    /// The number of indices.
    pub len: usize,
    /// The distance to the next, which is not 0.
    pub step: isize,
}

/// A `depth_to_space` or `space_to_depth` as a transpose, a reshape, a transpose, a reshape and a transpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockMoves {
    /// The first transpose. With channels last, a pixel's channels move together.
    pub to_channels_last: [usize; 4],
    /// The shape in which the blocks have axes of their own.
    pub split: [usize; 6],
    /// The transpose that moves them.
    pub perm: [usize; 6],
    /// The last transpose.
    pub from_channels_last: [usize; 4],
}

#[doc(hidden)]
impl Trace {
    fn known(&self, node: &StaticNode, index: usize) -> Option<&Tensor> {
        self[node.input(index)?].tensor()
    }

    fn first_shape(&self, node: &StaticNode) -> &[usize] {
        node.input(0).map_or(&[], |id| &self[id].shape)
    }

    /// The elements of an operand, if it is present and constant.
    pub fn integers(&self, node: &StaticNode, index: usize) -> Result<Option<Vec<i64>>, EvalError> {
        Ok(self.known(node, index).map(Tensor::to_i64s).transpose()?)
    }

    /// The axes that the fourth operand names, or else the first `count`.
    fn named_axes(&self, node: &StaticNode, count: usize) -> Result<Vec<usize>, EvalError> {
        let (rank, axes) = (self.first_shape(node).len(), self.integers(node, 3)?);
        let axes = axes
            .unwrap_or_else(|| (0..count as i64).collect())
            .into_iter()
            .map(|axis| axis_index(axis, rank));
        axes.collect::<Option<_>>()
            .ok_or_else(|| EvalError::new("an axis is out of range"))
    }

    /// A range for each axis of a `slice` whose parameters are constants.
    pub fn slice_ranges(&self, node: &StaticNode) -> Result<Vec<SliceRange>, EvalError> {
        let (shape, steps) = (self.first_shape(node), self.integers(node, 4)?);
        let (starts, ends) = (
            self.integers(node, 1)?.unwrap_or_default(),
            self.integers(node, 2)?.unwrap_or_default(),
        );
        let mut ranges: Vec<_> = shape
            .iter()
            .map(|&len| SliceRange {
                first: 0,
                len,
                step: 1,
            })
            .collect();
        for (index, axis) in self.named_axes(node, starts.len())?.into_iter().enumerate() {
            let step = steps.as_ref().map_or(1, |steps| steps[index]);
            let (first, len) = slice_range(shape[axis], starts[index], ends[index], step);
            ranges[axis] = SliceRange {
                first,
                len,
                step: if len > 1 { step as isize } else { 1 },
            };
        }
        Ok(ranges)
    }

    /// What a `pad` whose parameters are constants adds before and after each axis.
    pub fn pad_amounts(&self, node: &StaticNode) -> Result<Vec<[i64; 2]>, EvalError> {
        let (amounts, mut pads) = (
            self.integers(node, 1)?.unwrap_or_default(),
            vec![[0, 0]; self.first_shape(node).len()],
        );
        for (index, axis) in self
            .named_axes(node, amounts.len() / 2)?
            .into_iter()
            .enumerate()
        {
            pads[axis] = [amounts[index], amounts[amounts.len() / 2 + index]];
        }
        Ok(pads)
    }

    /// Whether a `resize` works on each axis by itself, and from end to end.
    pub fn stretches_whole_axes(&self, node: &StaticNode) -> bool {
        let Op::Resize {
            coordinates,
            aspect_ratio: AspectRatio::Stretch,
            ..
        } = node.op
        else {
            return false;
        };
        coordinates != Coordinates::TfCropAndResize && !self.first_shape(node).contains(&0)
    }

    /// Whether such a `resize` also picks or blends no more than two neighbours.
    pub fn resizes_axis_by_axis(&self, node: &StaticNode) -> bool {
        use Interpolation::{Linear, Nearest};
        matches!(
            node.op,
            Op::Resize {
                interpolation: Nearest | Linear,
                antialias: false,
                ..
            }
        ) && self.stretches_whole_axes(node)
    }

    /// The same `resize` of one axis alone, with its operands. `None` if the axis is left alone.
    fn resize_of_axis(&self, node: &StaticNode, axis: usize) -> Option<(Op, [Option<Datum>; 4])> {
        let (shape, mut op) = (self.first_shape(node), node.op.clone());
        let Op::Resize { axes, .. } = &mut op else {
            return None;
        };
        if self[node.outputs[0]].shape[..] == *shape {
            return None;
        }
        let place = axes.take().map_or(Some(axis), |axes| {
            axes.iter()
                .position(|&own| axis_index(own, shape.len()) == Some(axis))
        })?;
        let element = |operand: usize| {
            let list = self.known(node, operand).filter(|list| !list.is_empty())?;
            let bytes = list
                .bytes()
                .chunks_exact(list.dtype().bits() / 8)
                .nth(place)?;
            Some(
                Tensor::from_bytes(list.dtype(), &[1], bytes.to_vec())
                    .ok()?
                    .into(),
            )
        };
        let line = Tensor::vector(vec![0f32; *shape.get(axis)?]);
        Some((op, [Some(line.into()), None, element(2), element(3)]))
    }

    /// For each output along an axis of a `resize` of whole axes, the inputs that it blends and their
    /// weights. `None` if the axis stays as it is.
    pub fn resize_taps(
        &self,
        node: &StaticNode,
        axis: usize,
        cx: &RunContext,
    ) -> Result<Option<Vec<Taps>>, EvalError> {
        let Some((op, operands)) = self.resize_of_axis(node, axis) else {
            return Ok(None);
        };
        tenfold_ops::resize_taps(&op, &operands, cx)
    }

    /// For each output along an axis of a `resize` of two neighbours, the input at or before it and the weight of the
    /// next. `None` if the axis stays as it is.
    pub fn resize_positions(
        &self,
        node: &StaticNode,
        axis: usize,
        cx: &RunContext,
    ) -> Result<Option<Vec<(usize, f32)>>, EvalError> {
        let Some(taps) = self.resize_taps(node, axis, cx)? else {
            return Ok(None);
        };
        let position = |taps: &Taps| {
            let first = taps[0].0;
            (
                first,
                taps.iter()
                    .find(|tap| tap.0 != first)
                    .map_or(0.0, |tap| tap.1),
            )
        };
        let positions: Vec<_> = taps.iter().map(position).collect();
        let size = self.first_shape(node)[axis];
        Ok(Some(positions).filter(|positions| {
            !positions
                .iter()
                .copied()
                .eq((0..size).map(|index| (index, 0.0)))
        }))
    }

    /// `None` for any other operator than `depth_to_space` and `space_to_depth`.
    pub fn block_moves(&self, node: &StaticNode) -> Option<BlockMoves> {
        let (Op::DepthToSpace {
            block,
            order,
            layout,
        }
        | Op::SpaceToDepth {
            block,
            order,
            layout,
        }) = node.op
        else {
            return None;
        };
        let (to_channels_last, from_channels_last) = if layout == Layout::ChannelsFirst {
            ([0, 2, 3, 1], [0, 3, 1, 2])
        } else {
            ([0, 1, 2, 3], [0, 1, 2, 3])
        };
        let [batch, height, width, channels] =
            to_channels_last.map(|axis| self.first_shape(node)[axis]);
        let (deep, wide) = (
            channels / block / block,
            [batch, height / block, block, width / block, block, channels],
        );
        let (split, perm) = match (&node.op, order) {
            (Op::DepthToSpace { .. }, BlockOrder::DepthColumnRow) => (
                [batch, height, width, block, block, deep],
                [0, 1, 3, 2, 4, 5],
            ),
            (Op::DepthToSpace { .. }, _) => (
                [batch, height, width, deep, block, block],
                [0, 1, 4, 2, 5, 3],
            ),
            (_, BlockOrder::DepthColumnRow) => (wide, [0, 1, 3, 2, 4, 5]),
            _ => (wide, [0, 1, 3, 5, 2, 4]),
        };
        Some(BlockMoves {
            to_channels_last,
            split,
            perm,
            from_channels_last,
        })
    }
}
