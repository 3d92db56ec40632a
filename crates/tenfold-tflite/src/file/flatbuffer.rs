//! Reading flatbuffer tables, with every access checked and the total work bounded.

use std::cell::Cell;
use std::ops::Range;

use tenfold_ir::limits::MAX_NODES;

use crate::ReadError;
use crate::error::refuse;

type Result<T> = std::result::Result<T, ReadError>;

/// A number as a flatbuffer stores it.
pub trait Scalar: Copy + Default {
    const SIZE: usize = size_of::<Self>();

    /// Reads exactly `SIZE` bytes.
    fn decode(bytes: &[u8]) -> Self;
}

macro_rules! scalars {
    ($($ty:ty),*) => {$(
        impl Scalar for $ty {
            fn decode(bytes: &[u8]) -> Self {
                <$ty>::from_le_bytes(bytes.try_into().unwrap_or_default())
            }
        }
    )*};
}
scalars!(u8, i8, u16, u32, i32, u64, i64, f32);

pub struct Flatbuffer<'a> {
    bytes: &'a [u8],
    /// Tables may share their parts, so a small file can describe a huge tree. This is what may still be read.
    allowance: Cell<usize>,
}

#[derive(Clone, Copy)]
pub struct Table<'a> {
    file: &'a Flatbuffer<'a>,
    start: usize,
    /// Where each field lies, two bytes each.
    offsets: &'a [u8],
}

impl<'a> Flatbuffer<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Flatbuffer {
            bytes,
            allowance: bytes.len().saturating_mul(8).saturating_add(1 << 16).into(),
        }
    }

    pub fn root(&'a self) -> Result<Table<'a>> {
        self.table(self.follow(0)?)
    }

    /// Counts bytes as read.
    pub fn spend(&self, size: usize) -> Result<()> {
        let Some(left) = self.allowance.get().checked_sub(size) else {
            refuse!("the file is damaged: its tables refer to the same bytes too often")
        };
        self.allowance.set(left);
        Ok(())
    }

    /// The range of `size` bytes from `start`, if the file has them.
    pub fn range(&self, start: usize, size: usize) -> Result<Range<usize>> {
        match start.checked_add(size) {
            Some(end) if end <= self.bytes.len() => Ok(start..end),
            _ => refuse!(
                "the file is cut short or damaged: it has no {size} bytes at offset {start}"
            ),
        }
    }

    fn scalar<T: Scalar>(&self, start: usize) -> Result<T> {
        Ok(T::decode(&self.bytes[self.range(start, T::SIZE)?]))
    }

    fn follow(&self, start: usize) -> Result<usize> {
        Ok(start.saturating_add(self.scalar::<u32>(start)? as usize))
    }

    fn table(&'a self, start: usize) -> Result<Table<'a>> {
        self.spend(16)?;
        let layout = start
            .checked_add_signed(self.scalar::<i32>(start)?.wrapping_neg() as isize)
            .unwrap_or(usize::MAX);
        let layout = self.range(layout, self.scalar::<u16>(layout)?.into())?;
        let Some(offsets) = self.bytes[layout].get(4..) else {
            refuse!("the file is damaged: the table at offset {start} has no layout")
        };
        Ok(Table {
            file: self,
            start,
            offsets,
        })
    }
}

impl<'a> Table<'a> {
    fn field(&self, slot: usize) -> Option<usize> {
        let offset = u16::decode(self.offsets.get(2 * slot..2 * slot + 2)?);
        (offset != 0).then(|| self.start + usize::from(offset))
    }

    pub fn has(&self, slot: usize) -> bool {
        self.field(slot).is_some()
    }

    pub fn scalar_or<T: Scalar>(&self, slot: usize, default: T) -> Result<T> {
        self.field(slot)
            .map_or(Ok(default), |start| self.file.scalar(start))
    }

    pub fn scalar<T: Scalar>(&self, slot: usize) -> Result<T> {
        self.scalar_or(slot, T::default())
    }

    pub fn flag(&self, slot: usize) -> Result<bool> {
        Ok(self.scalar::<u8>(slot)? != 0)
    }

    pub fn table(&self, slot: usize) -> Result<Option<Table<'a>>> {
        self.field(slot)
            .map(|start| self.file.table(self.file.follow(start)?))
            .transpose()
    }

    /// Where the items of a vector lie. An absent vector is empty.
    pub fn items(&self, slot: usize, item_size: usize) -> Result<Range<usize>> {
        let Some(field) = self.field(slot) else {
            return Ok(0..0);
        };
        let start = self.file.follow(field)?;
        let size = (self.file.scalar::<u32>(start)? as usize).saturating_mul(item_size);
        let range = self.file.range(start + 4, size)?;
        self.file.spend(size)?;
        Ok(range)
    }

    pub fn vector<T: Scalar>(&self, slot: usize) -> Result<Vec<T>> {
        Ok(self.file.bytes[self.items(slot, T::SIZE)?]
            .chunks_exact(T::SIZE)
            .map(T::decode)
            .collect())
    }

    pub fn text(&self, slot: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.file.bytes[self.items(slot, 1)?]).into_owned())
    }

    /// Reads each table of a vector. An error names the table as `what` and its index.
    pub fn each<T>(
        &self,
        slot: usize,
        what: &str,
        read: impl Fn(Table<'a>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let read = |start| read(self.file.table(self.file.follow(start)?)?);
        let starts = self.items(slot, 4)?.step_by(4).enumerate();
        if starts.len() > MAX_NODES {
            refuse!(
                "the file has {} {what} tables, and the limit is {MAX_NODES}",
                starts.len()
            );
        }
        starts
            .map(|(index, start)| {
                read(start).map_err(|error| error.within(format!("{what} {index}")))
            })
            .collect()
    }
}
