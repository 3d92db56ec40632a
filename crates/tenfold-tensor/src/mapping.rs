//! Files mapped into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;

use crate::files::snapshot;

/// Shared, immutable bytes: a mapped file, a part of one, or ordinary memory. Cloning copies nothing.
#[derive(Clone, Debug, Default)]
pub struct FileBytes {
    bytes: Bytes,
    mapping: Option<Arc<Mmap>>,
}

struct SharedMapping(Arc<Mmap>);

impl AsRef<[u8]> for SharedMapping {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl FileBytes {
    /// The content that a file has now. Whatever becomes of the file, it stays the same.
    ///
    /// What is mapped is a private copy without a name: one that shares the file's blocks if its file system can do
    /// that, and else one in the temporary folder. A small file, or one for which there is no room, is read into memory.
    pub fn map(path: impl AsRef<Path>) -> io::Result<Self> {
        snapshot::take(path.as_ref())
    }

    /// Maps a file that has no name, and that its maker has finished writing.
    pub(crate) fn map_private(file: &File) -> io::Result<Self> {
        // SAFETY: the mapping is read-only, and nothing else can reach the file to change it.
        Ok(FileBytes::from_mapping(unsafe { Mmap::map(file)? }))
    }

    /// Maps such files as if they were one. All but the last must end with a page.
    #[cfg(target_os = "linux")]
    pub(crate) fn map_private_pieces(pieces: &[File]) -> io::Result<Self> {
        use rustix::mm::{MapFlags, ProtFlags, mmap};

        let length_of =
            |piece: &File| usize::try_from(piece.metadata()?.len()).map_err(io::Error::other);
        let lengths = pieces
            .iter()
            .map(length_of)
            .collect::<io::Result<Vec<_>>>()?;
        let total = lengths
            .iter()
            .try_fold(0usize, |total, &length| total.checked_add(length));
        let total = total.ok_or(io::ErrorKind::FileTooLarge)?;
        let first = pieces.first().ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: as in `map_private`. What lies past the first file's end is replaced below, before anything reads it.
        let mapping = unsafe { memmap2::MmapOptions::new().len(total).map(first)? };
        let mut start = mapping.as_ptr().cast_mut();
        for (piece, &length) in pieces.iter().zip(&lengths) {
            // SAFETY: the range lies within `mapping`, which is not shared yet and unmaps all of it when it is dropped.
            // The system refuses a start that is not that of a page.
            unsafe {
                mmap(
                    start.cast(),
                    length,
                    ProtFlags::READ,
                    MapFlags::SHARED | MapFlags::FIXED,
                    piece,
                    0,
                )?
            };
            start = start.wrapping_add(length);
        }
        Ok(FileBytes::from_mapping(mapping))
    }

    fn from_mapping(mapping: Mmap) -> Self {
        let mapping = Arc::new(mapping);
        FileBytes {
            bytes: Bytes::from_owner(SharedMapping(mapping.clone())),
            mapping: Some(mapping),
        }
    }

    /// The same bytes, for a parser that hands out parts of them.
    pub fn to_bytes(&self) -> Bytes {
        self.bytes.clone()
    }

    /// Wraps what a parser cut from [`to_bytes`](Self::to_bytes), so that it still knows its file.
    #[doc(hidden)]
    pub fn adopt(&self, part: Bytes) -> Self {
        let is_inside = self.bytes.as_ptr_range().contains(&part.as_ptr());
        FileBytes {
            bytes: part,
            mapping: self.mapping.clone().filter(|_| is_inside),
        }
    }

    /// A part of these bytes, or `None` if the range is out of bounds.
    pub fn slice(&self, range: Range<usize>) -> Option<Self> {
        self.bytes.get(range.clone())?;
        Some(self.adopt(self.bytes.slice(range)))
    }

    pub(crate) fn is_mapped(&self) -> bool {
        self.mapping.is_some()
    }

    /// Lets the system take back the pages of a mapped file. They are read again if they are needed again.
    pub fn release_pages(&self) {
        #[cfg(unix)]
        if let Some(mapping) = &self.mapping {
            // Reading one page makes the system map all of such a window, also the part that a neighbour has released.
            const WINDOW: usize = 64 << 10;
            let origin = mapping.as_ptr().addr();
            let own = self.bytes.as_ptr_range();
            let start = (own.start.addr() / WINDOW * WINDOW).saturating_sub(origin);
            let end = mapping
                .len()
                .min(own.end.addr().next_multiple_of(WINDOW) - origin);
            // SAFETY: `adopt` keeps the range inside the mapping, which is read-only and backed by the file, so
            // dropped pages come back with the same contents. The call is only advice: a failure changes nothing.
            let _ = unsafe {
                mapping.unchecked_advise_range(
                    memmap2::UncheckedAdvice::DontNeed,
                    start,
                    end - start,
                )
            };
        }
    }
}

impl Deref for FileBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl From<Bytes> for FileBytes {
    fn from(bytes: Bytes) -> Self {
        FileBytes {
            bytes,
            mapping: None,
        }
    }
}

impl From<Vec<u8>> for FileBytes {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}
