//! Reading a FlexBuffer map of numbers and lists of them, in which most custom operators keep their options.

use std::collections::HashMap;

use crate::ReadError;
use crate::error::refuse;

type Result<T> = std::result::Result<T, ReadError>;

/// The codes of the types that are read.
const INT: u8 = 1;
const UINT: u8 = 2;
const FLOAT: u8 = 3;
const MAP: u8 = 9;
const VECTOR: u8 = 10;
const VECTOR_OF_INTS: u8 = 11;
const VECTOR_OF_FLOATS: u8 = 13;
const BOOL: u8 = 26;

/// No operator has more options, nor longer names for them.
const MAX_ENTRIES: usize = 256;
const MAX_KEY_BYTES: usize = 256;

/// The options of a custom operator.
pub struct Settings<'b> {
    bytes: &'b [u8],
    entries: HashMap<&'b str, Field>,
}

/// Where a value, or the offset to it, lies.
#[derive(Clone, Copy)]
struct Field {
    start: usize,
    width: usize,
    /// The code of its type, and in the two lowest bits the width of a list's items.
    kind: u8,
}

impl Field {
    fn number(self, bytes: &[u8]) -> Option<f64> {
        let bits = unsigned(bytes, self.start, self.width)?;
        let unused = 64 - 8 * self.width as u32;
        Some(match (self.kind >> 2, self.width) {
            (INT, _) => ((bits << unused).cast_signed() >> unused) as f64,
            (UINT | BOOL, _) => bits as f64,
            (FLOAT, 4) => f32::from_bits(bits as u32).into(),
            (FLOAT, 8) => f64::from_bits(bits),
            _ => return None,
        })
    }

    fn numbers(self, bytes: &[u8]) -> Option<Vec<f64>> {
        let first = follow(bytes, self.start, self.width)?;
        let width = 1 << (self.kind & 3);
        let count = usize::try_from(unsigned(bytes, first.checked_sub(width)?, width)?).ok()?;
        let end = first.checked_add(count.checked_mul(width)?)?;
        let item = |index: usize| {
            let kind = match self.kind >> 2 {
                VECTOR => *bytes.get(end.checked_add(index)?)?,
                list @ VECTOR_OF_INTS..=VECTOR_OF_FLOATS => (list - VECTOR_OF_INTS + INT) << 2,
                _ => return None,
            };
            let start = first + index * width;
            Field { start, width, kind }.number(bytes)
        };
        (0..count).map(item).collect()
    }
}

impl<'b> Settings<'b> {
    pub fn parse(bytes: &'b [u8]) -> Result<Self> {
        let Some(entries) = entries(bytes) else {
            refuse!("its options are not a FlexBuffer map")
        };
        Ok(Settings { bytes, entries })
    }

    pub fn number(&self, name: &str) -> Result<f64> {
        let field = self.entries.get(name);
        let Some(number) = field.and_then(|field| field.number(self.bytes)) else {
            refuse!("it lacks the option `{name}`")
        };
        Ok(number)
    }

    pub fn float(&self, name: &str) -> Result<f32> {
        Ok(self.number(name)? as f32)
    }

    /// One that is absent is not set.
    pub fn flag(&self, name: &str) -> bool {
        self.number(name).is_ok_and(|number| number != 0.0)
    }

    pub fn count(&self, name: &str) -> Result<i64> {
        match self.number(name)? {
            count @ 1.0..=1e6 => Ok(count as i64),
            other => refuse!("`{name}` is {other}, but must be from 1 to a million"),
        }
    }

    pub fn index(&self, name: &str) -> Result<i64> {
        as_index(self.number(name)?, name)
    }

    pub fn indices(&self, name: &str) -> Result<Vec<i64>> {
        let field = self.entries.get(name);
        let list = field.and_then(|field| field.numbers(self.bytes));
        let Some(list) = list.filter(|list| !list.is_empty()) else {
            refuse!("it lacks the list `{name}`")
        };
        list.into_iter().map(|own| as_index(own, name)).collect()
    }
}

fn as_index(number: f64, name: &str) -> Result<i64> {
    if !(0.0..=i32::MAX.into()).contains(&number) {
        refuse!("`{name}` holds {number}, which is no index");
    }
    Ok(number as i64)
}

/// Nothing if the bytes are no map.
fn entries(bytes: &[u8]) -> Option<HashMap<&str, Field>> {
    let [.., kind, root_width] = *bytes else {
        return None;
    };
    let root_width = usize::from(root_width);
    let values = follow(bytes, bytes.len().checked_sub(2 + root_width)?, root_width)
        .filter(|_| kind >> 2 == MAP)?;
    let width = 1 << (kind & 3);
    let header = values.checked_sub(3 * width)?;
    let keys = follow(bytes, header, width)?;
    let key_width = usize::try_from(unsigned(bytes, header + width, width)?)
        .ok()
        .filter(|&width| width <= 8)?;
    let count = usize::try_from(unsigned(bytes, header + 2 * width, width)?)
        .ok()
        .filter(|&n| n <= MAX_ENTRIES)?;

    let mut entries = HashMap::new();
    for index in 0..count {
        let key = bytes.get(follow(bytes, keys + index * key_width, key_width)?..)?;
        let key =
            str::from_utf8(&key[..key.iter().take(MAX_KEY_BYTES).position(|&byte| byte == 0)?])
                .ok()?;
        let start = values + index * width;
        let kind = *bytes.get(values + count * width + index)?;
        entries.insert(key, Field { start, width, kind });
    }
    Some(entries)
}

fn unsigned(bytes: &[u8], start: usize, width: usize) -> Option<u64> {
    let field = bytes
        .get(start..)?
        .get(..width)
        .filter(|_| matches!(width, 1 | 2 | 4 | 8))?;
    Some(
        field
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)),
    )
}

/// Offsets point backwards.
fn follow(bytes: &[u8], start: usize, width: usize) -> Option<usize> {
    start.checked_sub(unsigned(bytes, start, width)?.try_into().ok()?)
}
