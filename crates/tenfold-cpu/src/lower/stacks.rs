//! Packs the weights of one product or of several experts, and keeps quantized ones small.

use std::sync::Arc;

use tenfold_kernels::{BlockScale, Code, CodeMatrix, Cpu, PackedMatrix};
use tenfold_lower::Result;
use tenfold_tensor::{DType, Tensor};

use super::stored::{Scaling, Weights};
use crate::weights::{Packer, Packing, float_bytes};

/// Fewer bytes without blocks stay in cache as floats, which need no widening.
const MIN_PLAIN_BYTES: usize = 256 << 10;

pub type Stack = Vec<Arc<PackedMatrix>>;

/// Where the stored tensor's scales apply.
struct ScaledAxis {
    size: usize,
    /// The elements between its neighbouring indices.
    stride: usize,
    /// Its indices that share a scale, or 0 if all other axes do instead.
    block: usize,
}

impl ScaledAxis {
    fn new(stored: &Tensor, scaling: &Scaling<'_>, scales: &Tensor) -> ScaledAxis {
        if scales.len() == 1 {
            return ScaledAxis {
                size: 1,
                stride: stored.len(),
                block: 0,
            };
        }
        ScaledAxis {
            size: stored.shape()[scaling.axis],
            stride: stored.shape()[scaling.axis + 1..].iter().product(),
            block: scaling.block,
        }
    }

    /// Which scale the element at a position has.
    fn scale_of(&self, position: usize) -> usize {
        let index = position / self.stride % self.size;
        if self.block == 0 {
            return index;
        }
        let outer = position / self.stride / self.size;
        (outer * self.size.div_ceil(self.block) + index / self.block) * self.stride
            + position % self.stride
    }

    /// How many elements in a row share a scale, along an axis of this size and stride.
    fn run_along(&self, size: usize, stride: usize) -> usize {
        match (stride == self.stride && size == self.size, self.block) {
            (true, block) => block.max(1),
            (false, 0) => size,
            (false, _) => 1,
        }
    }
}

fn code_of(stored: &Tensor, scaling: &Scaling<'_>) -> Option<Code> {
    if let Some(levels) = scaling.levels {
        return Some(Code::Levels(floats(levels)?.try_into().ok()?));
    }
    match stored.dtype() {
        DType::U2 | DType::I2 => Some(Code::Bits2),
        DType::U4 | DType::I4 => Some(Code::Bits4),
        DType::U8 | DType::I8 if scaling.block > 0 || stored.len() >= MIN_PLAIN_BYTES => {
            Some(Code::Bits8)
        }
        _ => None,
    }
}

fn floats(tensor: &Tensor) -> Option<Vec<f32>> {
    Some(tensor.to_f64s().ok()?.iter().map(|&x| x as f32).collect())
}

/// The last two axes are a matrix, and one before them may count several.
impl Weights<'_> {
    /// Packs weights that have no scaling.
    pub fn float_stack(&self, packer: &Packer) -> Result<Arc<Stack>> {
        let layout = self.matrix().layout;
        packer.packed(self.stored, self.stack_packing(), |cpu| {
            let bytes = float_bytes(self.stored);
            let pack = |start| PackedMatrix::new(cpu, &bytes[start * size_of::<f32>()..], layout);
            self.starts()
                .map(|start| pack(start).map(Arc::new))
                .collect()
        })
    }

    /// Packs integers of 2, 4 or 8 bits whose scales hold for some rows of a column. `None` for any other weights.
    pub fn coded_stack(&self, packer: &Packer) -> Result<Option<Arc<Stack>>> {
        let Some(
            scaling @ Scaling {
                scales: Some(scales),
                ..
            },
        ) = self.scaling
        else {
            return Ok(None);
        };
        let layout = self.matrix().layout;
        let axis = ScaledAxis::new(self.stored, &scaling, scales);
        let run = axis.run_along(layout.depth, layout.strides[0]);
        let code = code_of(self.stored, &scaling);
        let Some((code, block)) = code.zip(code.and_then(|code| code.block(layout.depth, run)))
        else {
            return Ok(None);
        };
        let pack = |cpu: &Cpu| {
            let scales = floats(scales)?;
            let zero_points = scaling.zero_points.map_or(Some(Vec::new()), floats)?;
            let scale_at = |position| {
                let index = axis.scale_of(position);
                BlockScale {
                    scale: scales[index],
                    zero_point: zero_points.get(index).copied().unwrap_or(0.0),
                }
            };
            let first = zero_points.first().copied().unwrap_or(0.0);
            let is_common = zero_points.iter().all(|&zero| zero == first);
            let matrix = |start| CodeMatrix {
                bytes: self.stored.bytes(),
                code,
                is_signed: self.stored.dtype().is_signed_integer(),
                start,
                layout,
                block,
                common_zero_point: is_common.then_some(first),
                scale_at: &scale_at,
            };
            self.starts()
                .map(|start| matrix(start).pack(cpu).map(Arc::new))
                .collect()
        };
        packer
            .packed(self.stored, self.stack_packing(), pack)
            .map(Some)
    }

    /// The number of matrices, and the elements between them.
    fn stacked_axis(&self) -> [usize; 2] {
        let axis = self.view.axes().nth(self.view.rank().wrapping_sub(3));
        axis.map_or([1, 0], |axis| axis.map(|size| size.pinned()))
    }

    fn starts(&self) -> impl Iterator<Item = usize> {
        let [count, step] = self.stacked_axis();
        (0..count).map(move |index| index * step)
    }

    fn stack_packing(&self) -> Packing {
        Packing::Stack {
            layout: self.matrix().layout,
            step: self.stacked_axis()[1],
            blocks: self.scaling.map(|scaling| [scaling.axis, scaling.block]),
            scales: self
                .scaling
                .and_then(|own| own.scales)
                .map(Tensor::downgrade),
            offsets: self
                .scaling
                .and_then(|own| own.zero_points.or(own.levels))
                .cloned(),
        }
    }
}
