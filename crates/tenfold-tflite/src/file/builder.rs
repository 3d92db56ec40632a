//! Lays out a flatbuffer from front to back. A table comes before all that it points to, and large data comes last.

use std::collections::HashMap;

/// Where the elements of large data start, so that engines can use them in place.
pub const DATA_ALIGNMENT: usize = 16;

/// The values of a table, each with its slot.
pub type Fields = Vec<(usize, Value)>;

pub enum Value {
    /// A number, least significant byte first.
    Scalar(Vec<u8>),
    Text(String),
    /// The bytes of a vector, and the size of each element.
    Vector(Vec<u8>, usize),
    Table(Fields),
    Tables(Vec<Fields>),
    /// This many zero bytes, for the caller to fill in once it has placed the data with this number.
    Later {
        data: usize,
        size: usize,
    },
}

impl Value {
    pub fn scalar<const N: usize>(bytes: [u8; N]) -> Value {
        Value::Scalar(bytes.into())
    }

    pub fn index(index: usize) -> Value {
        Value::scalar((index as u32).to_le_bytes())
    }

    pub fn vector<const N: usize>(elements: impl IntoIterator<Item = [u8; N]>) -> Value {
        Value::Vector(elements.into_iter().flatten().collect(), N)
    }

    pub fn integers(integers: &[i32]) -> Value {
        Value::vector(integers.iter().map(|integer| integer.to_le_bytes()))
    }

    fn inline_size(&self) -> usize {
        match self {
            Value::Scalar(bytes) => bytes.len(),
            Value::Later { size, .. } => *size,
            _ => 4,
        }
    }
}

#[derive(Default)]
pub struct Builder {
    pub bytes: Vec<u8>,
    /// The number of each [`Value::Later`], and where its bytes are.
    pub later: Vec<(usize, usize)>,
    vtables: HashMap<Vec<u16>, usize>,
}

impl Builder {
    pub fn with_root(identifier: &[u8], root: Fields) -> Builder {
        let mut builder = Builder {
            bytes: [&[0; 4], identifier].concat(),
            ..Builder::default()
        };
        builder.link(0, Value::Table(root));
        builder
    }

    /// Pads until what follows the next `skipped` bytes is aligned.
    fn align(&mut self, skipped: usize, alignment: usize) -> usize {
        self.bytes.resize(
            (self.bytes.len() + skipped).next_multiple_of(alignment) - skipped,
            0,
        );
        self.bytes.len()
    }

    fn start_vector(&mut self, count: usize, alignment: usize) -> usize {
        let start = self.align(4, alignment.max(4));
        self.bytes.extend((count as u32).to_le_bytes());
        start
    }

    /// Appends a value, and makes the offset at `place` point to it.
    fn link(&mut self, place: usize, value: Value) {
        let start = match value {
            Value::Text(text) => {
                let start = self.start_vector(text.len(), 1);
                self.bytes.extend(text.bytes().chain([0]));
                start
            }
            Value::Vector(bytes, size) => {
                let start = self.start_vector(bytes.len() / size, size);
                self.bytes.extend(bytes);
                start
            }
            Value::Tables(tables) => {
                let start = self.start_vector(tables.len(), 4);
                self.bytes.resize(start + 4 + 4 * tables.len(), 0);
                for (index, table) in tables.into_iter().enumerate() {
                    self.link(start + 4 + 4 * index, Value::Table(table));
                }
                start
            }
            Value::Table(fields) => self.table(fields),
            Value::Scalar(bytes) => {
                return self.bytes[place..][..bytes.len()].copy_from_slice(&bytes);
            }
            Value::Later { data, .. } => return self.later.push((data, place)),
        };
        self.bytes[place..place + 4].copy_from_slice(&((start - place) as u32).to_le_bytes());
    }

    fn table(&mut self, mut fields: Fields) -> usize {
        // With the widest first, none needs padding.
        fields.sort_by_key(|(_, value)| std::cmp::Reverse(value.inline_size()));
        let mut vtable = vec![0u16; 2 + fields.iter().map(|(slot, _)| slot + 1).max().unwrap_or(0)];
        let mut size = 4;
        for (slot, value) in &fields {
            vtable[2 + slot] = size as u16;
            size += value.inline_size();
        }
        (vtable[0], vtable[1]) = (2 * vtable.len() as u16, size as u16);
        if !self.vtables.contains_key(&vtable) {
            let start = self.align(0, 2);
            self.bytes
                .extend(vtable.iter().flat_map(|entry| entry.to_le_bytes()));
            self.vtables.insert(vtable.clone(), start);
        }
        let start = self.align(
            4,
            fields
                .first()
                .map_or(4, |(_, value)| value.inline_size().max(4)),
        );
        self.bytes
            .extend(((start - self.vtables[&vtable]) as u32).to_le_bytes());
        self.bytes.resize(start + size, 0);
        for (slot, value) in fields {
            self.link(start + usize::from(vtable[2 + slot]), value);
        }
        start
    }
}
