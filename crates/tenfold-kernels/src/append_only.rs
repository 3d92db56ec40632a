//! Memory that only grows at its end, so that all who hold a beginning of it can share it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Buffer;
use crate::cpu::Shared;

/// New memory has room for its length again, and for this many more bytes.
const MIN_ROOM: usize = 32 << 10;

struct Memory {
    /// It is only kept alive. All access is through `start`.
    _buffer: Buffer,
    start: Shared<u8>,
    capacity: usize,
    /// The bytes up to here are in a [`Prefix`] and never change, or else belong to one [`Extension`].
    taken: AtomicUsize,
}

// SAFETY: `start` points into the buffer, which may be sent.
unsafe impl Send for Memory {}

/// The first bytes of such memory. They never change.
#[derive(Clone)]
pub struct Prefix {
    memory: Arc<Memory>,
    len: usize,
}

/// A prefix, and bytes after it that are still being written.
pub struct Extension {
    memory: Arc<Memory>,
    own: Range<usize>,
}

impl Prefix {
    /// The bytes.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: they lie in the buffer, and the extension that wrote them is gone.
        unsafe { std::slice::from_raw_parts(self.memory.start.at(0), self.len) }
    }

    /// Makes it at least `len` bytes long. It is copied only if there is no room, or if it was extended before. Gives
    /// `None` if the system has no room.
    pub fn extended_to(&self, len: usize) -> Option<Extension> {
        let own = self.len..len.max(self.len);
        let take = || {
            self.memory
                .taken
                .compare_exchange(own.start, own.end, Relaxed, Relaxed)
        };
        if own.end <= self.memory.capacity && take().is_ok() {
            let memory = self.memory.clone();
            return Some(Extension { memory, own });
        }
        let mut copy = Extension::new(own.end)?;
        copy.bytes_mut(0..self.len).copy_from_slice(self.bytes());
        Some(copy)
    }
}

impl Extension {
    /// New memory, of which all `len` bytes are to be written. Gives `None` if the system has no room.
    pub fn new(len: usize) -> Option<Extension> {
        let capacity = len.checked_mul(2)?.checked_add(MIN_ROOM)?;
        let mut buffer = Buffer::zeroed(capacity)?;
        let memory = Memory {
            start: Shared::new(buffer.bytes_mut()),
            _buffer: buffer,
            capacity,
            taken: AtomicUsize::new(len),
        };
        Some(Extension {
            memory: Arc::new(memory),
            own: 0..len,
        })
    }

    /// The prefix and its own bytes.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: they lie in the buffer. Those of the prefix never change, and no other has the rest.
        unsafe { std::slice::from_raw_parts(self.memory.start.at(0), self.own.end) }
    }

    /// Some of its own bytes, counted from the start of the prefix.
    pub fn bytes_mut(&mut self, range: Range<usize>) -> &mut [u8] {
        assert!(
            self.own.start <= range.start && range.start <= range.end && range.end <= self.own.end
        );
        // SAFETY: they lie in the buffer, and no other has them.
        unsafe { std::slice::from_raw_parts_mut(self.memory.start.at(range.start), range.len()) }
    }

    /// Ends the writing.
    pub fn finish(self) -> Prefix {
        Prefix {
            len: self.own.end,
            memory: self.memory,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_more(prefix: &Prefix, more: &[u8]) -> Prefix {
        let added = prefix.len..prefix.len + more.len();
        let mut extension = prefix.extended_to(added.end).unwrap();
        extension.bytes_mut(added).copy_from_slice(more);
        extension.finish()
    }

    #[test]
    fn only_the_first_extension_of_a_prefix_shares_its_memory() {
        let start = with_more(&Extension::new(0).unwrap().finish(), b"ab");
        let first = with_more(&start, b"cd");
        let second = with_more(&start, b"x");
        let long = with_more(&first, &[b'e'; 2 * MIN_ROOM]);
        assert_eq!(
            [start.bytes(), first.bytes(), second.bytes()],
            [&b"ab"[..], b"abcd", b"abx"]
        );
        assert_eq!(long.bytes()[..5], *b"abcde");
        let is_shared = |other: &Prefix| other.bytes().as_ptr() == start.bytes().as_ptr();
        assert_eq!(
            [&first, &second, &long].map(is_shared),
            [true, false, false]
        );
    }

    #[test]
    #[should_panic(expected = "own.start <= range.start")]
    fn an_extension_cannot_write_to_its_prefix() {
        let start = Extension::new(2).unwrap().finish();
        start.extended_to(4).unwrap().bytes_mut(1..3);
    }
}
