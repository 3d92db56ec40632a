//! Memory for outputs. Fresh pages cost a fault each, so those that the caller has dropped are used again.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use bytes::Bytes;
use tenfold_ir::Interruption;
use tenfold_kernels::{Buffer, Extension};

/// The allocator reuses smaller blocks well by itself.
const MIN_KEPT_BYTES: usize = 16 << 10;
const MAX_KEPT_BYTES: usize = 64 << 20;

/// Where a run writes one output.
pub enum OutputMemory {
    Pooled(Buffer),
    /// That of a [cache](crate::cache).
    Extension(Extension),
}

impl Default for OutputMemory {
    fn default() -> Self {
        OutputMemory::Pooled(Buffer::default())
    }
}

impl OutputMemory {
    pub fn bytes(&self) -> &[u8] {
        match self {
            OutputMemory::Pooled(buffer) => buffer.bytes(),
            OutputMemory::Extension(extension) => extension.bytes(),
        }
    }

    pub fn bytes_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        match self {
            OutputMemory::Pooled(buffer) => &mut buffer.bytes_mut()[range],
            OutputMemory::Extension(extension) => extension.bytes_mut(range),
        }
    }
}

#[derive(Default)]
struct Spares {
    /// The one returned last is at the end.
    buffers: Vec<Buffer>,
    bytes: usize,
}

#[derive(Default)]
pub struct OutputPool(Arc<Mutex<Spares>>);

fn lock(spares: &Mutex<Spares>) -> MutexGuard<'_, Spares> {
    spares.lock().unwrap_or_else(PoisonError::into_inner)
}

impl OutputPool {
    /// A buffer of at least `len` bytes, which may hold an earlier output.
    pub fn take(&self, len: usize) -> Result<Buffer, Interruption> {
        let no_room = Interruption::OutOfMemory { requested: len };
        if len < MIN_KEPT_BYTES {
            return Buffer::zeroed(len).ok_or(no_room);
        }
        let mut spares = lock(&self.0);
        let fits = |buffer: &Buffer| (len..=len.saturating_mul(2)).contains(&buffer.bytes().len());
        let found = spares.buffers.iter().rposition(fits);
        // A miss drops the oldest spare, so that the pool never holds more buffers than were in use at once.
        if let Some(index) = found.or((!spares.buffers.is_empty()).then_some(0)) {
            let buffer = spares.buffers.remove(index);
            spares.bytes -= buffer.bytes().len();
            if found.is_some() {
                return Ok(buffer);
            }
        }
        // Some room to spare serves an output that grows a little at each run.
        Buffer::zeroed(len.saturating_add(len / 8) & !63).ok_or(no_room)
    }

    /// The first `len` bytes of a buffer, which comes back when they are dropped.
    pub fn lend(&self, buffer: Buffer, len: usize) -> Bytes {
        let home = if len < MIN_KEPT_BYTES {
            Weak::new()
        } else {
            Arc::downgrade(&self.0)
        };
        Bytes::from_owner(Loan { buffer, len, home })
    }
}

struct Loan {
    buffer: Buffer,
    len: usize,
    home: Weak<Mutex<Spares>>,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer.bytes()[..self.len]
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(home) = self.home.upgrade() else {
            return;
        };
        let mut spares = lock(&home);
        if spares.bytes + self.buffer.bytes().len() <= MAX_KEPT_BYTES {
            spares.bytes += self.buffer.bytes().len();
            spares.buffers.push(mem::take(&mut self.buffer));
        }
    }
}
