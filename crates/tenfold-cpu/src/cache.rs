//! A decoder's cache, `[batch, heads, rows, depth]`, that grows in place from run to run.
//!
//! In memory its rows are outermost, so that new ones go at the end. The tensors of all steps then share that memory,
//! and none of them ever changes.

use std::any::Any;

use tenfold_kernels::{Cpu, Extension, Prefix, StridedCopy};
use tenfold_tensor::{DType, Deferred, Shape, Tensor, TensorError};

/// The axis along which it grows.
pub const ROWS: usize = 2;
/// Its axes, from the outermost in memory.
pub const ORDER: [usize; 4] = [ROWS, 0, 1, 3];

struct Cache {
    bytes: Prefix,
    layout: Layout,
    cpu: Cpu,
}

struct Layout {
    element_size: usize,
    shape: Shape,
}

impl Layout {
    fn new(dtype: DType, shape: &[usize]) -> Layout {
        Layout {
            element_size: dtype.bits() / 8,
            shape: shape.into(),
        }
    }

    fn strides(&self, order: [usize; 4]) -> Shape {
        let mut strides = self.shape.clone();
        let mut inner = 1;
        for axis in order.into_iter().rev() {
            strides[axis] = inner;
            inner *= self.shape[axis];
        }
        strides
    }

    fn copy(&self, from: [usize; 4], to: [usize; 4]) -> StridedCopy {
        StridedCopy::new(
            self.element_size,
            &self.shape,
            &self.strides(from),
            &self.strides(to),
        )
    }
}

const ROW_MAJOR: [usize; 4] = [0, 1, 2, 3];

impl Deferred for Cache {
    fn write_row_major(&self, target: &mut [u8]) {
        self.layout
            .copy(ORDER, ROW_MAJOR)
            .run(&self.cpu, self.bytes.bytes(), target);
    }

    fn strided(&self) -> Option<(&[u8], Shape)> {
        Some((self.bytes.bytes(), self.layout.strides(ORDER)))
    }
}

/// Memory of `len` bytes that starts with the rows of `past`, or `None` if the system has no room.
pub fn extend(cpu: &Cpu, past: &Tensor, len: usize) -> Option<Extension> {
    let deferred = past.as_deferred().map(|own| own as &dyn Any);
    if let Some(cache) = deferred.and_then(<dyn Any>::downcast_ref::<Cache>) {
        return cache.bytes.extended_to(len);
    }
    let mut extension = Extension::new(len)?;
    let target = extension.bytes_mut(0..past.bytes().len());
    Layout::new(past.dtype(), past.shape())
        .copy(ROW_MAJOR, ORDER)
        .run(cpu, past.bytes(), target);
    Some(extension)
}

/// The tensor, once its new rows are written.
pub fn finish(
    cpu: &Cpu,
    extension: Extension,
    dtype: DType,
    shape: &[usize],
) -> Result<Tensor, TensorError> {
    let cache = Cache {
        bytes: extension.finish(),
        layout: Layout::new(dtype, shape),
        cpu: cpu.clone(),
    };
    Tensor::deferred(dtype, shape, Box::new(cache))
}
