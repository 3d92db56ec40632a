//! The values that the evaluator works on.

use std::cell::{Ref, RefCell, RefMut};
use std::rc::Rc;

use tenfold_ir::DType;

use super::missing::Missing;
use crate::fault::Fault;

/// Whatever can refer to itself lives in the machine's tables, and is named by its index there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ScopeId(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClassId(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionId(pub usize);
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TensorId(pub usize);

#[derive(Clone)]
pub enum Val {
    None,
    Ellipsis,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Rc<str>),
    Tuple(Items),
    List(Items),
    /// Keys and values in turn.
    Dict(Items),
    Set(Items),
    /// Start, stop and step.
    Slice(Items),
    DType(DType),
    /// Anything whose elements are in the graph.
    Tensor(TensorId),
    Function(FunctionId),
    /// A function and its first argument.
    Method(Items),
    Class(ClassId),
    Object(ScopeId, ClassId),
    Module(ScopeId),
    /// The class to search after, and the receiver.
    Super(ClassId, Items),
    /// What the library lacks.
    Missing(Rc<Missing>),
    /// What a name holds when reading it is an error, but leaving it alone is none.
    Poison(Rc<Fault>),
}

/// Shared values in a row.
#[derive(Clone)]
pub struct Items(Rc<Row>);

struct Row(RefCell<Vec<Val>>);

/// A program can nest containers deeper than any stack, so they are taken apart in a loop.
impl Drop for Row {
    fn drop(&mut self) {
        let mut pending = std::mem::take(self.0.get_mut());
        while let Some(value) = pending.pop() {
            let items = value.parts().cloned();
            drop(value);
            if let Some(mut row) = items.and_then(|items| Rc::into_inner(items.0)) {
                pending.append(row.0.get_mut());
            }
        }
    }
}

impl Items {
    pub fn new(values: Vec<Val>) -> Items {
        Items(Rc::new(Row(RefCell::new(values))))
    }

    pub fn read(&self) -> Ref<'_, Vec<Val>> {
        self.0.0.borrow()
    }

    pub fn edit(&self) -> RefMut<'_, Vec<Val>> {
        self.0.0.borrow_mut()
    }

    pub fn get(&self, index: usize) -> Val {
        self.read().get(index).cloned().unwrap_or(Val::None)
    }

    pub fn len(&self) -> usize {
        self.read().len()
    }

    pub fn to_vec(&self) -> Vec<Val> {
        self.read().clone()
    }

    /// Whether any other value holds them.
    pub fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    pub fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }
}

impl Val {
    pub fn str(text: &str) -> Val {
        Val::Str(text.into())
    }

    pub fn tuple(values: Vec<Val>) -> Val {
        Val::Tuple(Items::new(values))
    }

    pub fn list(values: Vec<Val>) -> Val {
        Val::List(Items::new(values))
    }

    pub fn parts(&self) -> Option<&Items> {
        match self {
            Val::Tuple(items) | Val::List(items) | Val::Dict(items) | Val::Set(items) => {
                Some(items)
            }
            Val::Slice(items) | Val::Method(items) | Val::Super(_, items) => Some(items),
            _ => None,
        }
    }

    /// A container of this one's kind, with other items.
    pub fn with_parts(&self, values: Vec<Val>) -> Val {
        let items = Items::new(values);
        match self {
            Val::List(_) => Val::List(items),
            Val::Dict(_) => Val::Dict(items),
            Val::Set(_) => Val::Set(items),
            _ => Val::Tuple(items),
        }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Val::Missing(_))
    }

    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Val::Bool(flag) => Some(flag.into()),
            Val::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Val::Float(number) => Some(number),
            _ => self.as_int().map(|number| number as f64),
        }
    }

    /// Python's `is`. Equal numbers and strings count as one object.
    pub fn is(&self, other: &Val) -> bool {
        match (self, other) {
            (Val::None, Val::None) | (Val::Ellipsis, Val::Ellipsis) => true,
            (Val::Bool(a), Val::Bool(b)) => a == b,
            (Val::Int(a), Val::Int(b)) => a == b,
            (Val::Float(a), Val::Float(b)) => a.to_bits() == b.to_bits(),
            (Val::Str(a), Val::Str(b)) => a == b,
            (Val::DType(a), Val::DType(b)) => a == b,
            (Val::Tensor(a), Val::Tensor(b)) => a == b,
            (Val::Function(a), Val::Function(b)) => a == b,
            (Val::Class(a), Val::Class(b)) => a == b,
            (Val::Object(a, _), Val::Object(b, _)) | (Val::Module(a), Val::Module(b)) => a == b,
            _ => self
                .parts()
                .zip(other.parts())
                .is_some_and(|(a, b)| a.address() == b.address()),
        }
    }
}
