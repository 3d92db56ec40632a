//! Attributes in one generic form, for printing, parsing and comparing operators.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use tenfold_tensor::{DType, Tensor};

/// The value of any attribute. Floats are compared by their bits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Attribute {
    /// An optional attribute that is not set.
    Absent,
    /// A flag.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A real number.
    Float(f32),
    /// One of a fixed set of choices, such as `channels_last`.
    Word(String),
    /// Free text.
    Text(String),
    /// Bytes that only the source's format understands.
    Bytes(Vec<u8>),
    /// A tensor.
    Tensor(Tensor),
    /// Several values.
    List(Vec<Attribute>),
    /// Named values.
    Record(BTreeMap<String, Attribute>),
}

#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Number(Option<i64>),
    Bytes(&'a [u8]),
    Tensor(&'a Tensor),
    List(&'a [Attribute]),
    Record(&'a BTreeMap<String, Attribute>),
}

impl Attribute {
    fn identity(&self) -> (std::mem::Discriminant<Attribute>, Identity<'_>) {
        let identity = match self {
            Attribute::Absent => Identity::Number(None),
            Attribute::Bool(flag) => Identity::Number(Some((*flag).into())),
            Attribute::Int(integer) => Identity::Number(Some(*integer)),
            Attribute::Float(float) => Identity::Number(Some(float.to_bits().into())),
            Attribute::Word(text) | Attribute::Text(text) => Identity::Bytes(text.as_bytes()),
            Attribute::Bytes(bytes) => Identity::Bytes(bytes),
            Attribute::Tensor(tensor) => Identity::Tensor(tensor),
            Attribute::List(items) => Identity::List(items),
            Attribute::Record(fields) => Identity::Record(fields),
        };
        (std::mem::discriminant(self), identity)
    }
}

impl PartialEq for Attribute {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Attribute {}

impl Hash for Attribute {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// A Rust type that an operator's field may have.
pub trait Field: Sized {
    /// Describes the type in a message.
    const EXPECTED: &str;

    fn to_attribute(&self) -> Attribute;
    fn from_attribute(attribute: &Attribute) -> Option<Self>;
}

macro_rules! plain_fields {
    ($($rust:ty, $variant:ident, $expected:literal;)*) => {$(
        impl Field for $rust {
            const EXPECTED: &str = $expected;

            fn to_attribute(&self) -> Attribute {
                Attribute::$variant(self.to_owned())
            }

            fn from_attribute(attribute: &Attribute) -> Option<Self> {
                match attribute {
                    Attribute::$variant(value) => Some(value.to_owned()),
                    _ => None,
                }
            }
        }
    )*};
}

plain_fields! {
    bool, Bool, "true or false";
    i64, Int, "an integer";
    f32, Float, "a float";
    String, Text, "a string";
    Tensor, Tensor, "a tensor";
    BTreeMap<String, Attribute>, Record, "a record";
}

impl Field for usize {
    const EXPECTED: &str = "an integer that is not negative";

    fn to_attribute(&self) -> Attribute {
        Attribute::Int(i64::try_from(*self).unwrap_or(i64::MAX))
    }

    fn from_attribute(attribute: &Attribute) -> Option<Self> {
        i64::from_attribute(attribute)?.try_into().ok()
    }
}

impl Field for DType {
    const EXPECTED: &str = "an element type";

    fn to_attribute(&self) -> Attribute {
        Attribute::Word(self.name().into())
    }

    fn from_attribute(attribute: &Attribute) -> Option<Self> {
        match attribute {
            Attribute::Word(name) => DType::from_name(name),
            _ => None,
        }
    }
}

impl<T: Field> Field for Option<T> {
    const EXPECTED: &str = T::EXPECTED;

    fn to_attribute(&self) -> Attribute {
        self.as_ref().map_or(Attribute::Absent, T::to_attribute)
    }

    fn from_attribute(attribute: &Attribute) -> Option<Self> {
        match attribute {
            Attribute::Absent => Some(None),
            _ => T::from_attribute(attribute).map(Some),
        }
    }
}

impl<T: Field> Field for Vec<T> {
    const EXPECTED: &str = "a list of the right kind";

    fn to_attribute(&self) -> Attribute {
        Attribute::List(self.iter().map(T::to_attribute).collect())
    }

    fn from_attribute(attribute: &Attribute) -> Option<Self> {
        match attribute {
            Attribute::List(items) => items.iter().map(T::from_attribute).collect(),
            _ => None,
        }
    }
}

/// Takes one field out of `given`, so that what is left at the end was not understood.
pub fn take_field<T: Field>(
    given: &mut BTreeMap<String, Attribute>,
    name: &str,
    default: Option<T>,
) -> Result<T, String> {
    match given.remove(name) {
        Some(value) => T::from_attribute(&value)
            .ok_or_else(|| format!("attribute `{name}` must be {}", T::EXPECTED)),
        None => default.ok_or_else(|| format!("attribute `{name}` is missing")),
    }
}
