//! Tensors whose elements a delegate keeps in a form of its own, until someone asks for them.

use std::any::Any;
use std::sync::OnceLock;

use crate::{DType, Shape};

/// The elements of such a tensor. They never change.
pub trait Deferred: Any + Send + Sync {
    /// Writes all their bytes, row by row.
    fn write_row_major(&self, target: &mut [u8]);

    /// The bytes that hold them, aligned, and for each axis the elements between its neighbours.
    fn strided(&self) -> Option<(&[u8], Shape)>;
}

pub struct DeferredElements {
    pub source: Box<dyn Deferred>,
    /// Those of the tensor that it was made for. A reshaped one shares it, but cannot use the delegate's form.
    pub dtype: DType,
    pub shape: Shape,
    pub len: usize,
    pub row_major: OnceLock<Vec<u64>>,
}

impl DeferredElements {
    pub fn bytes(&self) -> &[u8] {
        let words = self.row_major.get_or_init(|| {
            let mut words = vec![0u64; self.len.div_ceil(size_of::<u64>())];
            self.source
                .write_row_major(&mut bytemuck::cast_slice_mut(&mut words)[..self.len]);
            words
        });
        &bytemuck::cast_slice(words)[..self.len]
    }
}
