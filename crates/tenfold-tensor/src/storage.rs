//! Where a tensor's elements live.

use std::collections::TryReserveError;
use std::sync::OnceLock;

use bytemuck::NoUninit;
use bytes::Bytes;

use crate::FileBytes;
use crate::deferred::DeferredElements;

/// Elements that someone else owns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Elements<'a> {
    Bytes(&'a [u8]),
    Strings(&'a [String]),
}

pub enum Storage {
    /// Model files do not align their weights, so an aligned copy is made if typed access is ever asked for.
    Bytes {
        bytes: FileBytes,
        aligned: OnceLock<Vec<u64>>,
    },
    Strings(Vec<String>),
    Growing(Growing),
    Deferred(Box<DeferredElements>),
}

/// Bytes with room for more, aligned for any element.
#[derive(Default)]
pub struct Growing {
    words: Vec<u64>,
    len: usize,
}

impl Growing {
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    /// After an error it is as it was.
    pub fn extend(&mut self, more: &[u8]) -> Result<(), TryReserveError> {
        let len = self.len + more.len();
        let words = len.div_ceil(size_of::<u64>());
        self.words.try_reserve(words - self.words.len())?;
        self.words.resize(words, 0);
        bytemuck::cast_slice_mut(&mut self.words)[self.len..len].copy_from_slice(more);
        self.len = len;
        Ok(())
    }
}

struct VecBytes<T>(Vec<T>);

impl<T: NoUninit> AsRef<[u8]> for VecBytes<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Storage {
    pub fn from_bytes(bytes: FileBytes) -> Self {
        Storage::Bytes {
            bytes,
            aligned: OnceLock::new(),
        }
    }

    pub fn from_vec<T: NoUninit + Send>(elements: Vec<T>) -> Self {
        Storage::from_bytes(Bytes::from_owner(VecBytes(elements)).into())
    }

    pub fn elements(&self) -> Elements<'_> {
        match self {
            Storage::Bytes { bytes, .. } => Elements::Bytes(bytes),
            Storage::Growing(growing) => Elements::Bytes(growing.bytes()),
            Storage::Deferred(deferred) => Elements::Bytes(deferred.bytes()),
            Storage::Strings(strings) => Elements::Strings(strings),
        }
    }

    pub fn aligned_elements(&self, alignment: usize) -> Elements<'_> {
        match self {
            Storage::Bytes { bytes, aligned }
                if !bytes.as_ptr().addr().is_multiple_of(alignment) =>
            {
                let words = aligned.get_or_init(|| {
                    let mut words = vec![0u64; bytes.len().div_ceil(8)];
                    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
                    words
                });
                Elements::Bytes(&bytemuck::cast_slice(words)[..bytes.len()])
            }
            _ => self.elements(),
        }
    }
}
