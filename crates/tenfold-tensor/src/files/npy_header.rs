//! The header of a `.npy` file: a Python dictionary that gives the type, axis order and shape.

use super::Cause;
use crate::DType;

const MAGIC: &[u8] = b"\x93NUMPY";

/// The longest header that NumPy itself reads.
const MAX_HEADER_BYTES: usize = 10_000;

/// NumPy pads the header so that the data starts at a multiple of this.
const DATA_ALIGNMENT: usize = 64;

const NUMBER_CODES: &[(DType, &str)] = &[
    (DType::Bool, "b1"),
    (DType::U8, "u1"),
    (DType::I8, "i1"),
    (DType::U16, "u2"),
    (DType::I16, "i2"),
    (DType::U32, "u4"),
    (DType::I32, "i4"),
    (DType::U64, "u8"),
    (DType::I64, "i8"),
    (DType::F16, "f2"),
    (DType::F32, "f4"),
    (DType::F64, "f8"),
    (DType::C64, "c8"),
    (DType::C128, "c16"),
];

/// How one element is stored. Strings are padded with NULs to their width.
#[derive(Clone, Copy)]
pub enum Item {
    Number(DType),
    Utf32 { width: usize },
    ByteString { width: usize },
}

impl Item {
    pub fn size(self) -> usize {
        match self {
            Item::Number(dtype) => dtype.bits() / 8,
            Item::Utf32 { width } => width.saturating_mul(4),
            Item::ByteString { width } => width,
        }
    }

    /// The run of bytes that the byte order applies to.
    pub fn word_size(self) -> usize {
        match self {
            Item::Number(DType::C64 | DType::C128) => self.size() / 2,
            Item::Number(_) => self.size(),
            Item::Utf32 { .. } => 4,
            Item::ByteString { .. } => 1,
        }
    }

    fn from_code(code: &str) -> Option<Item> {
        match code.split_at_checked(1)? {
            ("U", width) => Some(Item::Utf32 {
                width: width.parse().ok()?,
            }),
            ("S", width) => Some(Item::ByteString {
                width: width.parse().ok()?,
            }),
            _ => NUMBER_CODES
                .iter()
                .find(|(_, known)| *known == code)
                .map(|&(dtype, _)| Item::Number(dtype)),
        }
    }

    fn code(self) -> Result<String, Cause> {
        match self {
            Item::Utf32 { width } => Ok(format!("U{width}")),
            Item::ByteString { width } => Ok(format!("S{width}")),
            Item::Number(dtype) => match NUMBER_CODES.iter().find(|(known, _)| *known == dtype) {
                Some((_, code)) => Ok(code.to_string()),
                None => Err(format!("NumPy has no element type for {dtype}").into()),
            },
        }
    }
}

pub struct Header {
    pub item: Item,
    pub is_big_endian: bool,
    pub is_fortran_order: bool,
    pub shape: Vec<usize>,
    pub data_offset: usize,
}

pub fn decode(file: &[u8]) -> Result<Header, Cause> {
    let (text, data_offset) = locate(file)?;
    let fields = split_dictionary(text).ok_or("the header is not a Python dictionary")?;
    let field = |name: &str| {
        let found = fields.iter().rfind(|(key, _)| *key == name);
        found
            .map(|&(_, value)| value)
            .ok_or_else(|| format!("the header lacks `{name}`"))
    };

    let descr = unquote(field("descr")?)
        .ok_or("`descr` is not a string; structured arrays are not supported")?;
    let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    if code.starts_with('O') {
        return Err(
            "it holds pickled Python objects; save an array of numbers or strings instead".into(),
        );
    }
    let is_fortran_order = match field("fortran_order")? {
        "True" => true,
        "False" => false,
        _ => return Err("`fortran_order` is neither True nor False".into()),
    };
    Ok(Header {
        item: Item::from_code(code)
            .ok_or_else(|| format!("NumPy type `{descr}` is not supported"))?,
        is_big_endian: descr.starts_with('>'),
        is_fortran_order,
        shape: parse_shape(field("shape")?).ok_or("`shape` is not a tuple of sizes")?,
        data_offset,
    })
}

/// Each key with the text of its value. The crates that parse Python literals would bring in a C compiler.
fn split_dictionary(text: &str) -> Option<Vec<(&str, &str)>> {
    let entries = comma_separated(text.trim().strip_prefix('{')?.strip_suffix('}')?);
    let split_entry = |entry| {
        let (key, value) = str::split_once(entry, ':')?;
        Some((unquote(key.trim())?, value.trim()))
    };
    entries.into_iter().map(split_entry).collect()
}

fn parse_shape(text: &str) -> Option<Vec<usize>> {
    let dims = comma_separated(text.strip_prefix('(')?.strip_suffix(')')?);
    // Python 2 wrote `3L`.
    dims.into_iter()
        .map(|dim| dim.strip_suffix('L').unwrap_or(dim).parse().ok())
        .collect()
}

/// Splits at the commas outside brackets. A last comma is optional.
fn comma_separated(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character| {
        depth +=
            i32::from(matches!(character, '(' | '[')) - i32::from(matches!(character, ')' | ']'));
        character == ',' && depth == 0
    };
    let mut items: Vec<&str> = text.split(is_separator).map(str::trim).collect();
    items.pop_if(|last| last.is_empty());
    items
}

fn unquote(text: &str) -> Option<&str> {
    ['\'', '"']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

/// The header's text, and the offset at which it ends.
fn locate(file: &[u8]) -> Result<(&str, usize), Cause> {
    const CUT_SHORT: &str = "the file ends inside its header";
    let (length, rest) = match *file.strip_prefix(MAGIC).ok_or("it is not a .npy file")? {
        [1, 0, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]) as usize, rest),
        [2 | 3, 0, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        [] | [_] | [1..=3, 0, ..] => return Err(CUT_SHORT.into()),
        [major, minor, ..] => {
            return Err(format!("format version {major}.{minor} is not supported").into());
        }
    };
    if length > MAX_HEADER_BYTES {
        return Err(format!(
            "the header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}"
        )
        .into());
    }
    let text = str::from_utf8(rest.get(..length).ok_or(CUT_SHORT)?)
        .map_err(|_| "the header is not UTF-8")?;
    Ok((text, file.len() - rest.len() + length))
}

/// The version 1 header of a little-endian, row-major array.
pub fn encode(item: Item, shape: &[usize]) -> Result<Vec<u8>, Cause> {
    const MAX_RANK: usize = 64;
    if shape.len() > MAX_RANK {
        return Err(format!(
            "the rank is {}, and NumPy's limit is {MAX_RANK}",
            shape.len()
        )
        .into());
    }
    let byte_order = if item.word_size() == 1 { '|' } else { '<' };
    let dims: String = shape.iter().map(|dim| format!("{dim},")).collect();
    let text = format!(
        "{{'descr': '{byte_order}{}', 'fortran_order': False, 'shape': ({dims})}}",
        item.code()?
    );
    let text_offset = MAGIC.len() + 4;
    let length = (text_offset + text.len() + 1).next_multiple_of(DATA_ALIGNMENT) - text_offset;
    let padded = format!("{text:0$}\n", length - 1);
    Ok([
        MAGIC,
        &[1, 0],
        &u16::try_from(length)?.to_le_bytes(),
        padded.as_bytes(),
    ]
    .concat())
}
