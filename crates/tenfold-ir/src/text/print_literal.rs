//! Printing names, types, tensors and attributes.

use std::fmt::{self, Display, Formatter, Write};

use tenfold_tensor::{Element, bf16, f16};

use super::{RESERVED, is_word};
use crate::{Attribute, DType, Tensor, Type};

/// Longer tensors are written as their bytes, or left out of an abridged text.
const MAX_LISTED_ELEMENTS: usize = 64;

/// How much of the data is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Whole,
    Abridged,
}

pub fn joined<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |f| {
        let mut separator = "";
        for item in items.clone() {
            write!(f, "{separator}{item}")?;
            separator = ", ";
        }
        Ok(())
    })
}

pub fn name(name: &str) -> impl Display {
    fmt::from_fn(move |f| {
        if is_plain(name) {
            f.write_str(name)
        } else {
            write!(f, "{name:?}")
        }
    })
}

fn is_plain(name: &str) -> bool {
    is_word(name) && !RESERVED.contains(&name)
}

/// All of a type, where its `Display` gives only what a user wants to see.
pub fn whole_type(ty: &Type) -> impl Display {
    fmt::from_fn(move |f| write_type(f, ty))
}

fn write_type(f: &mut Formatter<'_>, ty: &Type) -> fmt::Result {
    match ty {
        Type::Unknown | Type::Resource => write!(f, "{ty}"),
        Type::Sequence(element) => write!(f, "sequence<{}>", whole_type(element)),
        Type::Optional(element) => write!(f, "optional<{}>", whole_type(element)),
        Type::Map(key, value) => write!(f, "map<{key}, {}>", whole_type(value)),
        Type::Tensor(tensor) => {
            write!(f, "{ty}")?;
            if let Some(elements) = &tensor.elements {
                write!(f, "{{{}}}", joined(elements))?;
            }
            let Some(quantization) = &tensor.quantization else {
                return Ok(());
            };
            let scales = joined(quantization.scales.iter().copied().map(float));
            let zero_points = joined(&quantization.zero_points);
            let axis = quantization.axis;
            write!(f, " quantized([{scales}], [{zero_points}], {axis})")
        }
    }
}

fn float(value: f32) -> impl Display {
    fmt::from_fn(move |f| match value.to_bits() {
        bits if bits == f32::NAN.to_bits() => f.write_str("nan"),
        bits if value.is_nan() => write!(f, "bits({bits})"),
        _ => write!(f, "{value:?}"),
    })
}

/// Each element's text, if those texts read back as the same bits.
fn element_texts(tensor: &Tensor) -> Option<Vec<String>> {
    fn each<T: Element>(
        tensor: &Tensor,
        text: impl Fn(&T) -> Option<String>,
    ) -> Option<Vec<String>> {
        tensor.as_slice().ok()?.iter().map(text).collect()
    }
    // Of all NaNs only the usual one has a word.
    macro_rules! floats {
        ($rust:ty as $shown:ty) => {
            each(tensor, |&x: &$rust| {
                if x.is_nan() {
                    (x.to_bits() == <$rust>::NAN.to_bits()).then(|| "nan".into())
                } else {
                    Some(format!("{:?}", <$shown>::from(x)))
                }
            })
        };
    }
    match tensor.dtype() {
        DType::String => each(tensor, |text: &String| Some(format!("{text:?}"))),
        _ if tensor.len() > MAX_LISTED_ELEMENTS => None,
        DType::F16 => floats!(f16 as f32),
        DType::BF16 => floats!(bf16 as f32),
        DType::F32 => floats!(f32 as f32),
        DType::F64 => floats!(f64 as f64),
        DType::Bool => each(tensor, |flag: &bool| Some(flag.to_string())),
        DType::U64 => each(tensor, |number: &u64| Some(number.to_string())),
        dtype if dtype.bits() < 8 => None,
        _ => Some(tensor.to_i64s().ok()?.iter().map(i64::to_string).collect()),
    }
}

impl Detail {
    pub fn bytes(self, bytes: &[u8]) -> impl Display {
        fmt::from_fn(move |f| {
            if self == Detail::Abridged && bytes.len() > MAX_LISTED_ELEMENTS {
                return f.write_str("...");
            }
            f.write_str("hex \"")?;
            let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            digits
                .filter_map(|digit| char::from_digit(digit.into(), 16))
                .try_for_each(|digit| f.write_char(digit))?;
            f.write_char('"')
        })
    }

    /// A tensor, without its type where the elements imply that.
    pub fn tensor(self, tensor: &Tensor) -> impl Display {
        let is_plain =
            matches!(tensor.dtype(), DType::F32 | DType::I64 | DType::Bool) && tensor.rank() <= 1;
        fmt::from_fn(move |f| self.write_tensor(f, tensor, !is_plain || tensor.is_empty()))
    }

    fn write_tensor(self, f: &mut Formatter<'_>, tensor: &Tensor, needs_type: bool) -> fmt::Result {
        let is_left_out = self == Detail::Abridged && tensor.len() > MAX_LISTED_ELEMENTS;
        let texts = if is_left_out {
            None
        } else {
            element_texts(tensor)
        };
        if needs_type || texts.is_none() {
            write!(f, "{}[{}] ", tensor.dtype(), joined(tensor.shape()))?;
        }
        match texts {
            Some(texts) if tensor.rank() == 0 => write!(f, "{}", joined(&texts)),
            Some(texts) => write!(f, "[{}]", joined(&texts)),
            None if is_left_out => f.write_str("..."),
            None => write!(f, "{}", self.bytes(tensor.bytes())),
        }
    }

    pub fn field<'a>(self, key: &'a str, value: &'a Attribute) -> impl Display {
        fmt::from_fn(move |f| write!(f, "{}: {}", name(key), self.attribute(value)))
    }

    fn attribute(self, attribute: &Attribute) -> impl Display {
        fmt::from_fn(move |f| self.write_attribute(f, attribute))
    }

    fn write_attribute(self, f: &mut Formatter<'_>, attribute: &Attribute) -> fmt::Result {
        match attribute {
            Attribute::Absent => f.write_str("_"),
            Attribute::Bool(flag) => write!(f, "{flag}"),
            Attribute::Int(integer) => write!(f, "{integer}"),
            Attribute::Float(value) => write!(f, "{}", float(*value)),
            Attribute::Word(word) if is_plain(word) => f.write_str(word),
            Attribute::Word(word) => write!(f, "word {word:?}"),
            Attribute::Text(text) => write!(f, "{text:?}"),
            Attribute::Bytes(bytes) => write!(f, "{}", self.bytes(bytes)),
            Attribute::Tensor(tensor) => self.write_tensor(f, tensor, true),
            Attribute::List(items) => {
                let items = items.iter().map(|item| self.attribute(item));
                write!(f, "[{}]", joined(items))
            }
            Attribute::Record(fields) => {
                let fields = fields.iter().map(|(key, value)| self.field(key, value));
                write!(f, "{{{}}}", joined(fields))
            }
        }
    }
}
