//! Which value a name means at each point of the file.

use tenfold_ir::limits::MAX_NESTING;
use tenfold_ir::{Type, ValueId};

use super::{Reader, Scope};
use crate::error::refuse;
use crate::proto;
use crate::read::Result;

impl<'m> Reader<'m> {
    pub(super) fn enter(
        &mut self,
        declarations: impl IntoIterator<Item = &'m proto::Value>,
    ) -> Result<()> {
        // One level is left for the body of a composite.
        self.depth += 1;
        if self.depth >= MAX_NESTING {
            refuse!(
                "bodies and functions nest more than {} deep",
                MAX_NESTING - 1
            );
        }
        let declarations = declarations
            .into_iter()
            .map(|value| (value.name.as_str(), value))
            .collect();
        self.frame.scopes.push(Scope {
            declarations,
            ..Scope::default()
        });
        Ok(())
    }

    pub(super) fn leave(&mut self) {
        self.depth -= 1;
        self.frame.scopes.pop();
    }

    pub(super) fn bind(&mut self, name: &'m str, value: ValueId) -> Result<()> {
        match self
            .frame
            .scopes
            .last_mut()
            .and_then(|scope| scope.values.insert(name, value))
        {
            Some(_) => refuse!("the value {name:?} is defined twice"),
            None => Ok(()),
        }
    }

    /// Binds a name, and gives it to the value, unless that is an input which a function passes on.
    pub(super) fn define(&mut self, name: &'m str, value: ValueId) -> Result<()> {
        if self.graph.value(value).name().is_none() || self.graph.producer(value).is_some() {
            self.graph.set_name(value, name);
        }
        self.bind(name, value)
    }

    pub(super) fn value(&self, name: &str) -> Result<ValueId> {
        match self
            .frame
            .scopes
            .iter()
            .rev()
            .find_map(|scope| scope.values.get(name))
        {
            Some(&value) => Ok(value),
            None => refuse!("the value {name:?} is never defined"),
        }
    }

    /// An empty name stands for an absent operand, and so does a function's input that the caller left out.
    pub(super) fn optional_value(&self, name: &str) -> Result<Option<ValueId>> {
        let is_parameter = || {
            self.callers
                .last()
                .is_some_and(|function| function.inputs.iter().any(|own| own == name))
        };
        match name {
            "" => Ok(None),
            _ => self
                .value(name)
                .map(Some)
                .or_else(|error| if is_parameter() { Ok(None) } else { Err(error) }),
        }
    }

    /// The type that the file declares for a value of the current graph, as far as tenfold can represent it.
    pub fn declared_type(&mut self, name: &str) -> Type {
        let declared = self
            .frame
            .scopes
            .last()
            .and_then(|scope| scope.declarations.get(name)?.ty.as_deref());
        let ty = self.with_symbols(declared).unwrap_or(Type::Unknown);
        // A function's calls need not have the sizes that it declares.
        if self.callers.is_empty() {
            ty
        } else {
            ty.without_shape()
        }
    }
}
