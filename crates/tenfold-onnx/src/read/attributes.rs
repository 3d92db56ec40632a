//! A node's attributes, with a record of which ones were understood.

use std::collections::{BTreeMap, HashMap};

use prost::Message;
use tenfold_ir::DType;

use super::Result;
use crate::error::refuse;
use crate::proto::{self, kind};
use crate::{ReadError, types};

pub struct Attributes<'m> {
    /// Each attribute, and whether it was read.
    entries: BTreeMap<&'m str, (&'m proto::Attribute, bool)>,
    /// The size of those that came from the caller of a function.
    pub referenced_bytes: usize,
}

/// A Rust type that an attribute can be read as.
pub trait FromAttribute<'m>: Sized {
    const KIND: i32;
    const EXPECTED: &'static str;

    fn convert(attribute: &'m proto::Attribute) -> Option<Self>;
}

macro_rules! conversions {
    ($($rust:ty, $kind:ident, $expected:literal, |$attribute:ident| $convert:expr;)*) => {$(
        impl<'m> FromAttribute<'m> for $rust {
            const KIND: i32 = kind::$kind;
            const EXPECTED: &'static str = $expected;

            fn convert($attribute: &'m proto::Attribute) -> Option<Self> {
                $convert
            }
        }
    )*};
}

conversions! {
    i64, INT, "an integer", |a| Some(a.int());
    bool, INT, "an integer", |a| Some(a.int() != 0);
    usize, INT, "an integer that is not negative", |a| a.int().try_into().ok();
    f32, FLOAT, "a float", |a| Some(a.float());
    &'m str, TEXT, "a string", |a| str::from_utf8(a.text()).ok();
    Vec<i64>, INTS, "a list of integers", |a| Some(a.ints.clone());
    Vec<bool>, INTS, "a list of integers", |a| Some(a.ints.iter().map(|&flag| flag != 0).collect());
    Vec<usize>, INTS, "a list of sizes", |a| a.ints.iter().map(|&size| size.try_into().ok()).collect();
    Vec<f32>, FLOATS, "a list of floats", |a| Some(a.floats.clone());
    Vec<String>, TEXTS, "a list of strings", |a| crate::tensors::strings(&a.texts).ok();
    &'m proto::Tensor, TENSOR, "a tensor", |a| a.tensor.as_deref();
    &'m proto::SparseTensor, SPARSE_TENSOR, "a sparse tensor", |a| a.sparse_tensor.as_deref();
    &'m proto::Graph, GRAPH, "a graph", |a| a.graph.as_deref();
    proto::Type, TYPE, "a type", |a| proto::Type::decode(a.ty.clone()?).ok();
}

impl<'m> Attributes<'m> {
    /// One that refers to a function's parameter takes the caller's value, or is absent if there is none.
    pub fn new(
        given: &'m [proto::Attribute],
        parameters: &HashMap<&'m str, &'m proto::Attribute>,
    ) -> Result<Self> {
        let mut attributes = Attributes {
            entries: BTreeMap::new(),
            referenced_bytes: 0,
        };
        for own in given {
            let mut value = own;
            if !own.reference.is_empty() {
                let Some(&passed) = parameters.get(own.reference.as_str()) else {
                    continue;
                };
                if passed.graph.is_some() || !passed.graphs.is_empty() {
                    refuse!(
                        "attribute {:?} passes a graph into a function, which is not supported",
                        own.name
                    );
                }
                attributes.referenced_bytes += passed.encoded_len();
                value = passed;
            }
            if attributes
                .entries
                .insert(&own.name, (value, false))
                .is_some()
            {
                refuse!("attribute {:?} is given twice", own.name);
            }
        }
        Ok(attributes)
    }

    pub fn all(&self) -> Vec<(&'m str, &'m proto::Attribute)> {
        self.entries
            .iter()
            .map(|(&name, &(attribute, _))| (name, attribute))
            .collect()
    }

    pub fn take(&mut self, name: &str) -> Option<&'m proto::Attribute> {
        let (attribute, is_read) = self.entries.get_mut(name)?;
        *is_read = true;
        Some(attribute)
    }

    pub fn optional<T: FromAttribute<'m>>(&mut self, name: &str) -> Result<Option<T>> {
        let Some(attribute) = self.take(name) else {
            return Ok(None);
        };
        match T::convert(attribute).filter(|_| attribute.kind == T::KIND) {
            Some(value) => Ok(Some(value)),
            None => refuse!("attribute {name:?} must be {}", T::EXPECTED),
        }
    }

    pub fn or<T: FromAttribute<'m>>(&mut self, name: &str, default: T) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or(default))
    }

    pub fn list<T: FromAttribute<'m> + Default>(&mut self, name: &str) -> Result<T> {
        self.or(name, T::default())
    }

    pub fn required<T: FromAttribute<'m>>(&mut self, name: &str) -> Result<T> {
        self.optional(name)?
            .ok_or_else(|| ReadError::Refused(format!("attribute {name:?} is missing")))
    }

    /// One of a fixed set of words.
    pub fn choice<T>(
        &mut self,
        name: &str,
        default: &'m str,
        find: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T> {
        let word = self.or(name, default)?;
        find(word)
            .ok_or_else(|| ReadError::Refused(format!("attribute {name:?} cannot be {word:?}")))
    }

    /// An element type. The code 0 stands for none.
    pub fn dtype(&mut self, name: &str) -> Result<Option<DType>> {
        self.optional::<i64>(name)?
            .filter(|&code| code != 0)
            .map(types::dtype)
            .transpose()
    }

    /// Drops an attribute that a later operator set lacks, so that it is not written back.
    pub fn remove(&mut self, name: &str) {
        self.entries.remove(name);
    }

    /// Gives an attribute the name that a later operator set has for it.
    pub fn rename(&mut self, old: &str, new: &'m str) {
        let entry = self.entries.remove(old);
        self.entries.extend(entry.map(|entry| (new, entry)));
    }

    /// An attribute that was never asked for.
    pub fn first_unread(&self) -> Option<&'m str> {
        let unread = self.entries.iter().find(|(_, (_, is_read))| !is_read);
        unread.map(|(&name, _)| name)
    }

    /// Fails if there is one, since ignoring it could change the answer.
    pub fn finish(&self) -> Result<()> {
        match self.first_unread() {
            Some(name) => refuse!("attribute {name:?} is not understood"),
            None => Ok(()),
        }
    }
}
