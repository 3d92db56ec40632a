//! Packed weights, which all plans and all threads share.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use tenfold_ir::Interruption;
use tenfold_kernels::{Affine, Cpu, MatrixLayout, PackedMatrix, WinogradTile};
use tenfold_lower::{Result, StoredConstant, WeightCache};
use tenfold_tensor::{DType, Tensor, WeakTensor, f16};

use crate::lower::Phases;

/// How a tensor was packed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// The matrix that starts at this element.
    Matrix(usize, MatrixLayout),
    /// With the bits of a factor for all weights.
    Depthwise(u32),
    Quantized {
        layout: MatrixLayout,
        tap_stride: usize,
        reader: ByteReader,
        parameters: [Option<WeakTensor>; 2],
    },
    /// Each matrix of a stack, with the axis and the block of any scales.
    Stack {
        layout: MatrixLayout,
        step: usize,
        blocks: Option<[usize; 2]>,
        scales: Option<WeakTensor>,
        /// The zero points or the levels. They count by their values, since each program may compute its own.
        offsets: Option<Tensor>,
    },
    Narrow,
    Winograd(WinogradTile),
    /// These phases of a transposed convolution with so many groups.
    Phases(usize, Vec<Phases>),
}

/// The kernel for which bytes are packed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ByteReader {
    Product { run_len: usize },
    Depthwise { input: Affine },
}

/// A processor, and the weights that were packed for it.
#[derive(Clone)]
pub struct Packer {
    pub cpu: Cpu,
    pub cache: Arc<WeightCache<Packing>>,
}

impl Packer {
    /// Finds a tensor packed, or packs it. `pack` gives `None` if there is no memory.
    pub fn packed<T: Any + Send + Sync>(
        &self,
        tensor: &Tensor,
        packing: Packing,
        pack: impl FnOnce(&Cpu) -> Option<T>,
    ) -> Result<Arc<T>> {
        let no_room = Interruption::OutOfMemory {
            requested: tensor.bytes().len(),
        };
        self.cache
            .get_or_pack(tensor, packing, || Ok(pack(&self.cpu).ok_or(no_room)?))
    }

    /// The matrix of floats that starts at an element of a tensor.
    pub fn matrix(
        &self,
        tensor: &Tensor,
        offset: usize,
        layout: MatrixLayout,
    ) -> Result<Arc<PackedMatrix>> {
        let pack = |cpu: &Cpu| {
            PackedMatrix::new(
                cpu,
                &float_bytes(tensor)[offset * size_of::<f32>()..],
                layout,
            )
        };
        self.packed(tensor, Packing::Matrix(offset, layout), pack)
    }
}

/// Takes small constants out of a mapped file, where reading each bias would keep many pages around it in memory.
pub fn copy_small_constants(constants: &mut [StoredConstant]) -> Result<()> {
    const MAX_BYTES: usize = 16 << 10;
    let mut originals = Vec::new();
    for StoredConstant { tensor, .. } in constants {
        if tensor.is_mapped() && tensor.bytes().len() <= MAX_BYTES {
            let copy = Tensor::from_bytes(tensor.dtype(), tensor.shape(), tensor.bytes().to_vec())?;
            originals.push(std::mem::replace(tensor, copy));
        }
    }
    originals.iter().for_each(Tensor::release_pages);
    Ok(())
}

/// A tensor's elements as `f32` bytes.
pub fn float_bytes(tensor: &Tensor) -> Cow<'_, [u8]> {
    if tensor.dtype() == DType::F32 {
        return tensor.bytes().into();
    }
    let widen = |&bytes| f16::from_ne_bytes(bytes).to_f32().to_ne_bytes();
    Vec::from_iter(tensor.bytes().as_chunks().0.iter().map(widen))
        .into_flattened()
        .into()
}
