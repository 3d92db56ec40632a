//! Packed weights, which all plans and all threads share.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenfold_ir::Interruption;
use tenfold_kernels::{MatrixLayout, WinogradTile};
use tenfold_tensor::{Tensor, WeakTensor};

/// How a tensor was packed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// The matrix that starts at this element.
    Matrix(usize, MatrixLayout),
    /// With the bits of a factor for all weights.
    Depthwise(u32),
    /// With the stride of the taps and the length of a run, then the scales and the zero points.
    Quantized(MatrixLayout, [usize; 2], [Option<WeakTensor>; 2]),
    Narrow,
    Winograd(WinogradTile),
    /// The phases of a transposed convolution with these groups, strides and dilations.
    Phases(usize, Vec<[usize; 2]>),
}

type Entries = HashMap<(WeakTensor, Packing), Arc<dyn Any + Send + Sync>>;

#[derive(Default)]
pub struct WeightCache(Mutex<Entries>);

impl WeightCache {
    /// `pack` runs under the lock, so that callers who start together do not each pack the model.
    pub fn get_or_pack<T: Any + Send + Sync>(
        &self,
        tensor: &Tensor,
        packing: Packing,
        pack: impl FnOnce() -> Option<T>,
    ) -> Result<Arc<T>, Interruption> {
        let (mut entries, key) = (self.lock(), (tensor.downgrade(), packing));
        if let Some(packed) = entries
            .get(&key)
            .and_then(|packed| packed.clone().downcast().ok())
        {
            return Ok(packed);
        }
        let packed = Arc::new(pack().ok_or(Interruption::OutOfMemory {
            requested: tensor.bytes().len(),
        })?);
        tensor.release_pages();
        entries.insert(key, packed.clone());
        Ok(packed)
    }

    /// Drops what was packed from tensors that are gone. The plans that use it keep it alive.
    pub fn forget_unused(&self) {
        self.lock().retain(|(tensor, _), _| tensor.is_alive());
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
