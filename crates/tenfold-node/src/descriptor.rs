//! What a node may know about itself besides its name and edges.

use std::collections::BTreeMap;
use std::fmt;

use tenfold_ir::{Tensor, Type};

use crate::printable;

/// Describes an operation: its operator, and the variables in each of its slots.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpDesc {
    /// The operator's name.
    pub operator: String,
    /// The names of the variables that it reads, by slot.
    pub inputs: BTreeMap<String, Vec<String>>,
    /// The names of the variables that it writes, by slot.
    pub outputs: BTreeMap<String, Vec<String>>,
    /// Its attributes, each with its value as text.
    pub attributes: Vec<(String, String)>,
}

impl OpDesc {
    /// An operation with no slots.
    pub fn new(operator: impl Into<String>) -> Self {
        OpDesc {
            operator: operator.into(),
            ..OpDesc::default()
        }
    }

    /// Adds variables to an input slot.
    #[must_use]
    pub fn with_input(
        mut self,
        slot: &str,
        variables: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.inputs
            .entry(slot.into())
            .or_default()
            .extend(variables.into_iter().map(Into::into));
        self
    }

    /// Adds variables to an output slot.
    #[must_use]
    pub fn with_output(
        mut self,
        slot: &str,
        variables: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.outputs
            .entry(slot.into())
            .or_default()
            .extend(variables.into_iter().map(Into::into));
        self
    }
}

/// Paddle's line, with its uneven separators: `{A=[a], B=[b1 ,b2]} = f(X=[x] ,Y=[y])`.
impl fmt::Display for OpDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slots = |slots: &BTreeMap<String, Vec<String>>| -> Vec<String> {
            slots
                .iter()
                .map(|(slot, variables)| format!("{slot}=[{}]", variables.join(" ,")))
                .collect()
        };
        let outputs = slots(&self.outputs).join(", ");
        let inputs = slots(&self.inputs).join(" ,");
        f.write_str(&printable(&format!(
            "{{{outputs}}} = {}({inputs})",
            self.operator
        )))
    }
}

/// Describes a variable.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct VarDesc {
    /// Its name.
    pub name: String,
    /// What is known of its type and shape.
    pub ty: Type,
    /// Its value, if the model holds one: a constant, or the default of an input.
    pub value: Option<Tensor>,
}

impl VarDesc {
    /// A variable with no stored value.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        VarDesc {
            name: name.into(),
            ty,
            value: None,
        }
    }

    /// The stored value as text, if it is a scalar or a short vector.
    #[doc(hidden)]
    pub fn short_value(&self) -> Option<String> {
        crate::text::elements(self.value.as_ref()?)
    }
}
