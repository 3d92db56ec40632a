//! What the values that reach one place by different paths have in common. The rest passes through the graph.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::rc::Rc;

use tenfold_ir::{DType, Dim, Op, Tensor, TensorType, ValueId};

use crate::fault::{Fault, Result};
use crate::python::{Machine, TensorId, Val};
use crate::tensors::Kind;

#[derive(Clone)]
pub enum Pattern {
    /// The same on every path.
    Same(Val),
    /// A value of the graph. Sizes that differ are unknown.
    Computed(Kind, TensorType),
    /// A container like this one.
    Parts(Val, Vec<Pattern>),
    /// The paths disagree, which is an error if the value is ever read.
    Conflict(Rc<Fault>),
}

impl Pattern {
    /// Forgets the sizes whose symbols mean nothing outside a body.
    pub fn with_constant_sizes(self) -> Pattern {
        match self {
            Pattern::Computed(kind, mut ty) => {
                let symbolic = ty
                    .shape
                    .iter_mut()
                    .flatten()
                    .filter(|size| size.as_i64().is_none());
                for size in symbolic {
                    *size = Dim::UNKNOWN;
                }
                Pattern::Computed(kind, ty)
            }
            Pattern::Parts(like, parts) => Pattern::Parts(
                like,
                parts.into_iter().map(Self::with_constant_sizes).collect(),
            ),
            other => other,
        }
    }

    /// The types of the values of the graph, in order.
    pub fn types(&self, types: &mut Vec<TensorType>) {
        match self {
            Pattern::Computed(_, ty) => types.push(ty.clone()),
            Pattern::Parts(_, parts) => parts.iter().for_each(|part| part.types(types)),
            Pattern::Same(_) | Pattern::Conflict(_) => {}
        }
    }
}

fn container_items(value: &Val) -> Option<Vec<Val>> {
    value
        .parts()
        .filter(|_| matches!(value, Val::Tuple(_) | Val::List(_) | Val::Dict(_)))
        .map(|items| items.to_vec())
}

/// Dicts must also have the same keys in the same order.
fn are_alike(a: &Val, b: &Val) -> bool {
    let Some((left, right)) = container_items(a).zip(container_items(b)) else {
        return false;
    };
    let has_same_keys =
        !matches!(a, Val::Dict(_)) || left.iter().zip(&right).step_by(2).all(|(a, b)| a.is(b));
    discriminant(a) == discriminant(b) && left.len() == right.len() && has_same_keys
}

impl Machine {
    fn computed_type(&self, value: &Val) -> Option<(Kind, TensorType)> {
        let number = |dtype| Some((Kind::Number, TensorType::new(dtype, Some(Vec::new()))));
        match *value {
            Val::Bool(_) => number(DType::Bool),
            Val::Int(_) => number(DType::I64),
            Val::Float(_) => number(DType::F32),
            Val::Tensor(id) => {
                let kind = if self.tensors[id.0].kind == Kind::Number {
                    Kind::Number
                } else {
                    Kind::Tensor
                };
                Some((
                    kind,
                    TensorType::new(self.dtype(id), self.dims(id).ok().map(<[Dim]>::to_vec)),
                ))
            }
            _ => None,
        }
    }

    pub(super) fn describe(&self, value: &Val) -> String {
        match (value, container_items(value)) {
            (&Val::Tensor(id), _) if self.tensors[id.0].kind != Kind::Number => {
                format!("a tensor of {}", self.graph.ty(self.tensors[id.0].value))
            }
            (Val::Tuple(_) | Val::List(_), Some(items)) => {
                format!("a {} of length {}", self.type_name(value), items.len())
            }
            _ => format!("of type {}", self.type_name(value)),
        }
    }

    /// Makes a pattern fit one more value, and says whether that changed it.
    pub(super) fn widen(&mut self, pattern: &mut Pattern, value: &Val) -> Result<bool> {
        self.nested(|machine| {
            let mut is_changed = false;
            match (&*pattern, value) {
                (Pattern::Conflict(_), _) => return Ok(false),
                (Pattern::Same(Val::Poison(fault)), _) | (_, Val::Poison(fault)) => {
                    *pattern = Pattern::Conflict(fault.clone());
                    return Ok(true);
                }
                (Pattern::Same(old), _) if old.is(value) => return Ok(false),
                (Pattern::Same(old), _) => match (machine.computed_type(old), container_items(old)) {
                    (Some((kind, ty)), _) => (*pattern, is_changed) = (Pattern::Computed(kind, ty), true),
                    (_, Some(items)) => {
                        *pattern = Pattern::Parts(old.clone(), items.into_iter().map(Pattern::Same).collect())
                    }
                    _ => {}
                },
                _ => {}
            }
            match (&mut *pattern, machine.computed_type(value)) {
                (Pattern::Computed(kind, ty), Some((new_kind, new))) if (*kind, ty.dtype) == (new_kind, new.dtype) => {
                    return Ok(widen_shape(&mut ty.shape, new.shape) || is_changed);
                }
                (Pattern::Parts(like, parts), _) if are_alike(like, value) => {
                    for (part, item) in parts.iter_mut().zip(container_items(value).unwrap_or_default()) {
                        is_changed |= machine.widen(part, &item)?;
                    }
                    if let Some(conflict) = parts.iter().find(|part| matches!(part, Pattern::Conflict(_))) {
                        *pattern = conflict.clone();
                    }
                    return Ok(is_changed);
                }
                _ => {}
            }
            let cause = "Cannot join the values of different branches or turns of a loop: their types differ";
            *pattern = Pattern::Conflict(Fault::new("TypeError", cause).into());
            Ok(true)
        })
    }

    /// The pattern of a value that only one path gives. Tensors from `first_inner` on were made in that path's body.
    pub(super) fn escaping(&mut self, value: &Val, first_inner: usize) -> Result<Pattern> {
        self.nested(|machine| {
            Ok(
                match (value, machine.computed_type(value), container_items(value)) {
                    (Val::Tensor(id), Some((kind, ty)), _) if id.0 >= first_inner => {
                        Pattern::Computed(kind, ty)
                    }
                    (_, _, Some(items)) => {
                        let parts = items.iter().map(|item| machine.escaping(item, first_inner));
                        Pattern::Parts(value.clone(), parts.collect::<Result<_>>()?)
                    }
                    _ => Pattern::Same(value.clone()),
                },
            )
        })
    }

    /// Adds the graph's values for one path. A path without a value gives zeros that nothing will read. `changed` has
    /// the elements of the tensors that the path changed in place.
    pub(super) fn flatten(
        &mut self,
        pattern: &Pattern,
        value: Option<&Val>,
        changed: &BTreeMap<TensorId, ValueId>,
        values: &mut Vec<ValueId>,
    ) -> Result<()> {
        match (pattern, value) {
            (Pattern::Computed(..), Some(Val::Tensor(id))) => {
                values.push(changed.get(id).copied().unwrap_or(self.tensors[id.0].value));
            }
            (Pattern::Computed(_, ty), Some(number)) => values.push(self.scalar(number, ty.dtype)?),
            (Pattern::Computed(_, ty), None) => {
                let sizes: Vec<_> = ty
                    .shape
                    .iter()
                    .flatten()
                    .map(|size| size.as_i64().unwrap_or(0))
                    .collect();
                let shape = self.graph.add_constant(Tensor::vector(sizes));
                let value = self.statics.converted(Tensor::scalar(0i64), ty.dtype)?;
                values.extend(self.node(Op::Fill { value }, &[Some(shape)], &[], 1)?);
            }
            (Pattern::Parts(_, parts), _) => {
                let items = value.and_then(container_items).unwrap_or_default();
                for (index, part) in parts.iter().enumerate() {
                    self.flatten(part, items.get(index), changed, values)?;
                }
            }
            (Pattern::Same(_) | Pattern::Conflict(_), _) => {}
        }
        Ok(())
    }

    /// The inverse of [`flatten`](Self::flatten).
    pub(super) fn rebuild(
        &mut self,
        pattern: &Pattern,
        values: &mut dyn Iterator<Item = ValueId>,
    ) -> Val {
        match pattern {
            Pattern::Same(value) => value.clone(),
            Pattern::Computed(kind, _) => values
                .next()
                .map_or(Val::None, |value| self.new_tensor(value, *kind)),
            Pattern::Parts(like, parts) => like.with_parts(
                parts
                    .iter()
                    .map(|part| self.rebuild(part, values))
                    .collect(),
            ),
            Pattern::Conflict(fault) => Val::Poison(fault.clone()),
        }
    }
}

fn widen_shape(shape: &mut Option<Vec<Dim>>, new: Option<Vec<Dim>>) -> bool {
    match (shape.as_mut(), new) {
        (Some(old), Some(new)) if old.len() == new.len() => {
            let differing = old
                .iter_mut()
                .zip(new)
                .filter(|(old, new)| !old.is_unknown() && **old != *new);
            differing.map(|(old, _)| *old = Dim::UNKNOWN).count() > 0
        }
        _ => shape.take().is_some(),
    }
}
