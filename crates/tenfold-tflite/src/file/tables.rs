//! Tables whose fields are chosen at run time, on the `flatbuffers` builder.

use flatbuffers::{
    FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset, field_index_to_field_offset,
};

use crate::WriteError;
use crate::error::inexpressible;

type Result<T> = std::result::Result<T, WriteError>;

/// The size of the largest flatbuffer. The buffers of a larger model lie after it.
pub const MAX_FLATBUFFER_BYTES: usize = i32::MAX as usize;

/// More than any one table takes, with its layout and padding.
const MAX_TABLE_BYTES: usize = 1 << 12;

/// Where a finished table, vector or string lies.
pub type Offset = WIPOffset<UnionWIPOffset>;

/// The value of a field.
#[derive(Clone, Copy)]
pub enum Value {
    Bool(bool),
    U8(u8),
    I8(i8),
    I32(i32),
    /// An index or a count, which is stored in 32 bits.
    Index(usize),
    I64(i64),
    F32(f32),
    At(Offset),
    /// Room for a 32-bit offset to data that follows the flatbuffer.
    LaterOffset,
    /// Room for the 64-bit position of such data in the file.
    LaterPosition,
}

/// A flatbuffer that is being built. All that a table points to is added before the table.
#[derive(Default)]
pub struct Tables {
    builder: FlatBufferBuilder<'static>,
    /// How far before the end each field lies that is filled in later.
    later: Vec<usize>,
}

impl Tables {
    /// The builder would panic past its limit.
    fn reserve(&self, bytes: usize) -> Result<()> {
        let used = self.builder.unfinished_data().len() + MAX_TABLE_BYTES;
        if used.saturating_add(bytes) > MAX_FLATBUFFER_BYTES {
            inexpressible!("the model is past 2 GB even without its weights");
        }
        Ok(())
    }

    pub fn text(&mut self, text: &str) -> Result<Value> {
        self.reserve(text.len())?;
        Ok(Value::At(self.builder.create_string(text).as_union_value()))
    }

    pub fn vector<T: Push<Output: 'static>>(&mut self, items: &[T]) -> Result<Value> {
        self.reserve(size_of_val(items))?;
        Ok(Value::At(
            self.builder.create_vector(items).as_union_value(),
        ))
    }

    pub fn indices(&mut self, indices: &[usize]) -> Result<Value> {
        self.vector(&Vec::from_iter(indices.iter().map(|&index| index as u32)))
    }

    /// A vector with the table that `add` makes of each item.
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut add: impl FnMut(&mut Tables, T) -> Result<Offset>,
    ) -> Result<Value> {
        let tables = items.into_iter().map(|item| add(self, item));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        self.vector(&tables)
    }

    /// A table with these values, each in its slot.
    pub fn table(&mut self, fields: &[(usize, Value)]) -> Result<Offset> {
        self.reserve(0)?;
        let builder = &mut self.builder;
        let start = builder.start_table();
        for &(slot, value) in fields {
            let slot = field_index_to_field_offset(slot as u16);
            match value {
                Value::Bool(flag) => builder.push_slot_always(slot, flag),
                Value::U8(number) => builder.push_slot_always(slot, number),
                Value::I8(number) => builder.push_slot_always(slot, number),
                Value::I32(number) => builder.push_slot_always(slot, number),
                Value::Index(index) => builder.push_slot_always(slot, index as u32),
                Value::I64(number) => builder.push_slot_always(slot, number),
                Value::F32(number) => builder.push_slot_always(slot, number),
                Value::At(offset) => builder.push_slot_always(slot, offset),
                Value::LaterOffset => builder.push_slot_always(slot, 0u32),
                Value::LaterPosition => builder.push_slot_always(slot, 0u64),
            }
            if matches!(value, Value::LaterOffset | Value::LaterPosition) {
                self.later.push(builder.unfinished_data().len());
            }
        }
        Ok(builder.end_table(start).as_union_value())
    }

    pub fn finish(mut self, root: Offset, identifier: &str) -> Head {
        self.builder.finish(root, Some(identifier));
        let bytes = self.builder.finished_data().to_vec();
        let later = self
            .later
            .iter()
            .map(|before_end| bytes.len() - before_end)
            .collect();
        Head { bytes, later }
    }
}

/// A finished flatbuffer, which starts a file.
pub struct Head {
    pub bytes: Vec<u8>,
    /// Where each field lies that is still to be filled in, in the order in which they were added.
    pub later: Vec<usize>,
}
