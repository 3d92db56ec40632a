//! Comparing and combining what is known of values.

use super::{Result, fail};
use crate::{Dim, TensorType, Type};

pub fn shapes_conflict(a: &[Dim], b: &[Dim]) -> bool {
    a.len() != b.len()
        || a.iter()
            .zip(b)
            .any(|(a, b)| a != b && a.provably_differs(b))
}

impl Type {
    /// Whether no value can have both types.
    pub fn conflicts_with(&self, other: &Type) -> bool {
        let conflict = |a: Option<&[Dim]>, b| a.zip(b).is_some_and(|(a, b)| shapes_conflict(a, b));
        match (self, other) {
            (Type::Unknown, _) | (_, Type::Unknown) | (Type::Resource, Type::Resource) => false,
            (Type::Tensor(a), Type::Tensor(b)) => {
                a.dtype != b.dtype
                    || conflict(self.shape(), other.shape())
                    || conflict(self.elements(), other.elements())
            }
            (Type::Sequence(a), Type::Sequence(b)) | (Type::Optional(a), Type::Optional(b)) => {
                a.conflicts_with(b)
            }
            (Type::Map(a_key, a), Type::Map(b_key, b)) => a_key != b_key || a.conflicts_with(b),
            _ => true,
        }
    }

    /// What is left of this type in another function, where its symbols mean nothing.
    #[doc(hidden)]
    pub fn without_symbols(&self) -> Type {
        forget(self, &mut |dim| dim.as_i64().is_some())
    }

    /// The type with each dimension [as it is declared](Dim::declared), for people to read.
    pub fn declared(&self) -> Type {
        self.map_dims(&mut Dim::declared)
    }

    /// The type with another in place of each dimension and tracked element.
    #[doc(hidden)]
    pub fn map_dims(&self, change: &mut dyn FnMut(&Dim) -> Dim) -> Type {
        map_tensors(self, &mut |tensor| {
            let mut tensor = tensor.clone();
            tensor
                .shape
                .iter_mut()
                .chain(&mut tensor.elements)
                .flatten()
                .for_each(|dim| *dim = change(dim));
            tensor
        })
    }

    /// The same kind of value with the same element type, and nothing known of its shape. That is all that a value
    /// carried by a loop is sure to keep.
    #[doc(hidden)]
    pub fn without_shape(&self) -> Type {
        map_tensors(self, &mut |tensor| TensorType {
            shape: None,
            elements: None,
            ..tensor.clone()
        })
    }
}

pub fn map_tensors(ty: &Type, change: &mut dyn FnMut(&TensorType) -> TensorType) -> Type {
    match ty {
        Type::Tensor(tensor) => change(tensor).into(),
        Type::Sequence(item) => Type::Sequence(Box::new(map_tensors(item, change))),
        Type::Optional(item) => Type::Optional(Box::new(map_tensors(item, change))),
        Type::Map(key, item) => Type::Map(*key, Box::new(map_tensors(item, change))),
        Type::Unknown | Type::Resource => ty.clone(),
    }
}

/// Makes every dimension and element that is not `kept` unknown.
pub fn forget(ty: &Type, is_kept: &mut dyn FnMut(&Dim) -> bool) -> Type {
    ty.map_dims(&mut |dim| {
        if is_kept(dim) {
            dim.clone()
        } else {
            Dim::UNKNOWN
        }
    })
}

/// What holds for a value of either type. The two must agree in kind and element type.
pub fn join(a: &Type, b: &Type) -> Result {
    let shared = |a: Option<&[Dim]>, b: Option<&[Dim]>| {
        let (a, b) = a.zip(b).filter(|(a, b)| a.len() == b.len())?;
        Some(
            a.iter()
                .zip(b)
                .map(|(a, b)| if a == b { a.clone() } else { Dim::UNKNOWN })
                .collect::<Vec<_>>(),
        )
    };
    Ok(match (a, b) {
        (Type::Unknown, known) | (known, Type::Unknown) => known.without_shape(),
        (Type::Tensor(left), Type::Tensor(right)) if left.dtype == right.dtype => {
            let elements = shared(a.elements(), b.elements()).filter(|_| left.shape == right.shape);
            let elements = elements.filter(|elements| !elements.iter().all(Dim::is_unknown));
            TensorType {
                shape: shared(a.shape(), b.shape()),
                elements,
                ..left.clone()
            }
            .into()
        }
        (Type::Sequence(a), Type::Sequence(b)) => Type::Sequence(Box::new(join(a, b)?)),
        (Type::Optional(a), Type::Optional(b)) => Type::Optional(Box::new(join(a, b)?)),
        // ONNX lets a loop start with an optional and go on with what it held.
        (Type::Optional(inner), plain) | (plain, Type::Optional(inner)) => {
            join(inner, plain).map(|_| Type::Unknown)?
        }
        (Type::Map(key, a), Type::Map(other, b)) if key == other => {
            Type::Map(*key, Box::new(join(a, b)?))
        }
        (Type::Resource, Type::Resource) => Type::Resource,
        _ => fail!("one value cannot be both {a} and {b}"),
    })
}

/// Adds what `new` knows to `old`, and says whether that changed it. Both describe one value.
pub fn narrow(old: &mut Type, new: &Type) -> bool {
    match (old, new) {
        (_, Type::Unknown) => false,
        (Type::Tensor(old), Type::Tensor(new)) => {
            narrow_dims(&mut old.shape, new.shape.as_deref())
                | narrow_dims(&mut old.elements, new.elements.as_deref())
        }
        (Type::Sequence(old), Type::Sequence(new))
        | (Type::Optional(old), Type::Optional(new))
        | (Type::Map(_, old), Type::Map(_, new)) => narrow(old, new),
        (old @ Type::Unknown, new) => {
            *old = new.clone();
            true
        }
        _ => false,
    }
}

fn narrow_dims(old: &mut Option<Vec<Dim>>, new: Option<&[Dim]>) -> bool {
    let Some(new) = new else { return false };
    let Some(old) = old else {
        return old.replace(new.to_vec()).is_none();
    };
    let mut is_changed = false;
    for (old, new) in old.iter_mut().zip(new) {
        if old != new && !new.is_unknown() && new.precision() >= old.precision() {
            *old = new.clone();
            is_changed = true;
        }
    }
    is_changed
}
