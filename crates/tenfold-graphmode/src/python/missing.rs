//! Stand-ins for what the library lacks.
//!
//! A package names much that its networks do not need. So a [`Missing`] value may be stored and passed on, and what is
//! worked out from it is missing too. It is an error only where a decision or a tensor depends on it.

use std::rc::Rc;

use super::{Arguments, Machine, Val};
use crate::fault::{Fault, Result, Severity};
use crate::source::Span;

pub struct Missing {
    fault: Fault,
    /// The statement that named it, if the fault has no trace of its own.
    origin: Option<Span>,
}

impl Machine {
    /// The value that stands for what failed with this fault.
    pub fn missing(&self, fault: &Fault) -> Val {
        let fault = Fault {
            severity: Severity::Fatal,
            traced_depth: usize::MAX,
            ..fault.clone()
        };
        let origin = self.program_span().filter(|_| fault.trace.is_empty());
        Val::Missing(Rc::new(Missing { fault, origin }))
    }

    /// Fails if the value is missing.
    pub fn need(&self, value: &Val) -> Result<()> {
        let Val::Missing(missing) = value else {
            return Ok(());
        };
        let mut fault = Box::new(missing.fault.clone());
        if let Some(origin) = missing.origin.filter(|&at| Some(at) != self.program_span()) {
            fault.notes.push((origin, "it is named here".into()));
        }
        Err(fault)
    }

    /// What an operation gives if one of its operands is missing. Compiled code needs all that it computes.
    pub(super) fn passed_on(&self, operands: &[&Val]) -> Result<Option<Val>> {
        let Some(&missing) = operands.iter().find(|value| value.is_missing()) else {
            return Ok(None);
        };
        if self.is_compiling {
            self.need(missing)?;
        }
        Ok(Some(missing.clone()))
    }

    /// A call is left out only if it could not have changed its arguments.
    pub(super) fn call_missing(&mut self, callee: &Val, arguments: &Arguments) -> Result {
        let keywords = arguments.keywords.iter().map(|(_, value)| value);
        for argument in arguments.positional.iter().chain(keywords) {
            if self.could_be_seen_to_change(argument, false)? {
                self.need(callee)?;
            }
        }
        self.passed_on(&[callee]).map(|_| callee.clone())
    }

    /// `is_held` says whether the program can reach the value by another way than this argument.
    fn could_be_seen_to_change(&mut self, value: &Val, is_held: bool) -> Result<bool> {
        match value {
            Val::Tuple(items) | Val::List(items) | Val::Dict(items) | Val::Set(items) => {
                let is_held = is_held || items.is_shared();
                let mut could = is_held && !matches!(value, Val::Tuple(_));
                for item in items.read().iter() {
                    could = could
                        || self.nested(|machine| machine.could_be_seen_to_change(item, is_held))?;
                }
                Ok(could)
            }
            Val::Tensor(_) | Val::Object(..) | Val::Method(_) | Val::Module(_) => Ok(true),
            _ => Ok(false),
        }
    }
}
