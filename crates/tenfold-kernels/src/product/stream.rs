//! Reads some vectors of each row of a compact panel, and asks for memory ahead of time.

use crate::simd::{Vector, prefetch};

/// How far ahead of the reads memory is asked for, if a panel is read only once.
const FETCH_BYTES: usize = 4096;
const CACHE_LINE: usize = 64;

#[derive(Clone, Copy)]
pub struct Stream {
    next: *const f32,
    /// The words in a row of the whole panel.
    row_len: usize,
    fetch: *const u8,
    fetch_step: usize,
}

/// A panel that is read some number of times, for a few rows or vectors each.
#[derive(Clone, Copy)]
pub struct Passes {
    pub panel: *const f32,
    pub row_len: usize,
    /// The panel's rows of words.
    pub rows: usize,
    pub count: usize,
}

impl Passes {
    /// One pass, from a column on. Each of several passes fetches its share of the next panel, so that memory is never idle.
    #[inline(always)]
    pub fn stream(&self, pass: usize, column: usize) -> Stream {
        let row_bytes = self.row_len * size_of::<f32>();
        let (ahead, fetch_step) = match self.count {
            1 => (FETCH_BYTES, row_bytes),
            count => {
                let step = row_bytes.div_ceil(count);
                (self.rows * (row_bytes + pass * step), step)
            }
        };
        Stream {
            next: self.panel.wrapping_add(column),
            row_len: self.row_len,
            fetch: self.panel.cast::<u8>().wrapping_add(ahead),
            fetch_step,
        }
    }
}

impl Stream {
    /// # Safety
    /// The panel must have one more row, with so many vectors from the stream's column on.
    #[inline(always)]
    pub unsafe fn next<V: Vector, const VECTORS: usize>(&mut self) -> [V; VECTORS] {
        for line in 0..(VECTORS * size_of::<V>()).div_ceil(CACHE_LINE) {
            prefetch(self.fetch.wrapping_add(line * CACHE_LINE));
        }
        self.fetch = self.fetch.wrapping_add(self.fetch_step);
        let mut words = [V::zero(); VECTORS];
        for (vector, word) in words.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the row.
            *word = unsafe { V::load(self.next.add(vector * V::LANES)) };
        }
        self.next = self.next.wrapping_add(self.row_len);
        words
    }
}
