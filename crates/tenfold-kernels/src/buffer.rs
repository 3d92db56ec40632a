//! Aligned memory for arenas, packed weights and scratch space.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use memmap2::{MmapMut, MmapRaw};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
const SLAB_BYTES: usize = 32 << 20;

/// Weights above this size share slabs of huge pages. Streaming them from small pages costs a TLB miss every 4 KiB.
const MIN_SLAB_PART: usize = 256 << 10;

/// Zeroed bytes that start on a cache line. Large ones lie on huge pages where the system has them.
pub struct Buffer {
    start: NonNull<u8>,
    len: usize,
    /// `None` for memory from the allocator.
    mapping: Option<Arc<MmapRaw>>,
}

// SAFETY: a buffer is the only way to its bytes.
unsafe impl Send for Buffer {}
// SAFETY: shared references only read.
unsafe impl Sync for Buffer {}

impl Default for Buffer {
    fn default() -> Self {
        Buffer {
            start: NonNull::without_provenance(CACHE_LINE.try_into().expect("not 0")),
            len: 0,
            mapping: None,
        }
    }
}

impl Buffer {
    /// Gives `None` if the system has no room.
    pub fn zeroed(len: usize) -> Option<Buffer> {
        if len >= HUGE_PAGE / 2 && cfg!(any(unix, windows)) {
            return Some(Buffer::within(map_huge_pages(len)?, 0, len));
        }
        if len == 0 {
            return Some(Buffer::default());
        }
        // SAFETY: the size is not 0.
        let start = unsafe { alloc::alloc_zeroed(Layout::from_size_align(len, CACHE_LINE).ok()?) };
        Some(Buffer {
            start: NonNull::new(start)?,
            len,
            mapping: None,
        })
    }

    /// Like [`zeroed`](Self::zeroed), for memory that lives as long as a model: its slab is freed with its last part.
    pub(crate) fn for_weights(len: usize) -> Option<Buffer> {
        static OPEN_SLAB: Mutex<(Weak<MmapRaw>, usize)> = Mutex::new((Weak::new(), 0));
        if len <= MIN_SLAB_PART || len > SLAB_BYTES / 2 || !cfg!(target_os = "linux") {
            return Buffer::zeroed(len);
        }
        let mut open = OPEN_SLAB.lock().unwrap_or_else(PoisonError::into_inner);
        let (slab, offset) = match open.0.upgrade() {
            Some(slab) if open.1 + len <= SLAB_BYTES => (slab, open.1),
            _ => (map_huge_pages(SLAB_BYTES)?, 0),
        };
        *open = (
            Arc::downgrade(&slab),
            (offset + len).next_multiple_of(CACHE_LINE),
        );
        Some(Buffer::within(slab, offset, len))
    }

    fn within(mapping: Arc<MmapRaw>, offset: usize, len: usize) -> Buffer {
        let first_page = mapping
            .as_mut_ptr()
            .map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        let start =
            NonNull::new(first_page.wrapping_add(offset)).expect("a mapping is not at address 0");
        Buffer {
            start,
            len,
            mapping: Some(mapping),
        }
    }

    /// The bytes.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: these `len` bytes are initialized, and no other buffer has them.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }

    /// The bytes.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }

    pub(crate) fn floats(&self) -> &[f32] {
        bytemuck::cast_slice(self.bytes())
    }

    pub(crate) fn floats_mut(&mut self) -> &mut [f32] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.mapping.is_none() && self.len > 0 {
            // SAFETY: `zeroed` allocated it with this layout.
            unsafe {
                alloc::dealloc(
                    self.start.as_ptr(),
                    Layout::from_size_align_unchecked(self.len, CACHE_LINE),
                )
            };
        }
    }
}

/// A mapping that has `len` bytes after its first huge-page boundary.
fn map_huge_pages(len: usize) -> Option<Arc<MmapRaw>> {
    let mapping = MmapMut::map_anon(
        len.checked_next_multiple_of(HUGE_PAGE)?
            .checked_add(HUGE_PAGE)?,
    )
    .ok()?;
    // Only advice: without huge pages, all is merely slower.
    #[cfg(target_os = "linux")]
    {
        let start = mapping.as_ptr().align_offset(HUGE_PAGE);
        // A last page that would be mostly unused is left to small ones.
        let pages = (len + HUGE_PAGE / 2) / HUGE_PAGE;
        let _ = mapping.advise_range(memmap2::Advice::HugePage, start, pages * HUGE_PAGE);
    }
    Some(Arc::new(mapping.into()))
}
