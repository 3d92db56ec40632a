//! Where a file's parts lie. The buffers follow the tables, so they go from their own memory straight to the file.

use std::io::{self, Write};

use tenfold_tensor::FileBytes;

use super::serialize::{Storage, serialize};
use super::{Model, archive};
use crate::WriteError;
use crate::error::inexpressible;

type Result<T> = std::result::Result<T, WriteError>;

/// Where a buffer's bytes start, so that engines can use them in place.
const DATA_ALIGNMENT: usize = 16;

/// The length that comes before a vector's elements.
const LENGTH_BYTES: usize = size_of::<u32>();

/// A file that is laid out, but whose buffers are not yet copied.
pub struct Layout<'m> {
    head: Vec<u8>,
    /// Each buffer that is not empty, and where its bytes start. Its length comes just before them.
    buffers: Vec<(&'m FileBytes, usize)>,
    archive: Vec<u8>,
}

impl<'m> Layout<'m> {
    /// The buffers are vectors of the flatbuffer if that then has at most `max_bytes`.
    pub fn of(model: &'m Model, max_bytes: usize) -> Result<Layout<'m>> {
        let mut layout = Layout::with(model, Storage::Inside)?;
        if layout.end() > max_bytes {
            layout = Layout::with(model, Storage::Outside)?;
        }
        if !model.archive.is_empty() {
            let Some(archive) = archive::placed_at(&model.archive, layout.end()) else {
                inexpressible!("the zip at the model's end cannot follow that many bytes");
            };
            layout.archive = archive;
        }
        Ok(layout)
    }

    fn with(model: &'m Model, storage: Storage) -> Result<Layout<'m>> {
        let head = serialize(model, storage)?;
        let mut layout = Layout {
            head: head.bytes,
            buffers: Vec::new(),
            archive: Vec::new(),
        };
        let filled = model.buffers.iter().filter(|bytes| !bytes.is_empty());
        for (bytes, field) in filled.zip(head.later) {
            let start = (layout.end() + LENGTH_BYTES).next_multiple_of(DATA_ALIGNMENT);
            let reference: &[u8] = match storage {
                Storage::Inside => &((start - LENGTH_BYTES - field) as u32).to_le_bytes(),
                Storage::Outside => &(start as u64).to_le_bytes(),
            };
            layout.head[field..][..reference.len()].copy_from_slice(reference);
            layout.buffers.push((bytes, start));
        }
        Ok(layout)
    }

    fn end(&self) -> usize {
        self.buffers
            .last()
            .map_or(self.head.len(), |(bytes, start)| start + bytes.len())
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.head)?;
        let mut end = self.head.len();
        for &(bytes, start) in &self.buffers {
            out.write_all(&[0; DATA_ALIGNMENT][..start - LENGTH_BYTES - end])?;
            out.write_all(&(bytes.len() as u32).to_le_bytes())?;
            out.write_all(bytes)?;
            end = start + bytes.len();
        }
        out.write_all(&self.archive)?;
        out.flush()
    }
}
