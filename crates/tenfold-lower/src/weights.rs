//! Weights in the form that a target's kernels read, which all plans and all threads share.

use std::any::Any;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenfold_tensor::{Tensor, WeakTensor};

use crate::Result;

type Entries<Packing> = HashMap<(WeakTensor, Packing), Arc<dyn Any + Send + Sync>>;

/// What was made from each tensor, for each `Packing` that says how.
pub struct WeightCache<Packing>(Mutex<Entries<Packing>>);

impl<Packing> Default for WeightCache<Packing> {
    fn default() -> Self {
        WeightCache(Mutex::default())
    }
}

impl<Packing: Eq + Hash> WeightCache<Packing> {
    /// `pack` runs under the lock, so that callers who start together do not each pack the model.
    pub fn get_or_pack<T: Any + Send + Sync>(
        &self,
        tensor: &Tensor,
        packing: Packing,
        pack: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut entries = self.lock();
        let key = (tensor.downgrade(), packing);
        if let Some(packed) = entries
            .get(&key)
            .and_then(|packed| packed.clone().downcast().ok())
        {
            return Ok(packed);
        }
        let packed = Arc::new(pack()?);
        tensor.release_pages();
        entries.insert(key, packed.clone());
        Ok(packed)
    }

    /// Drops what was packed from tensors that are gone. The plans that use it keep it alive.
    pub fn forget_unused(&self) {
        self.lock().retain(|(tensor, _), _| tensor.is_alive());
    }

    fn lock(&self) -> MutexGuard<'_, Entries<Packing>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
