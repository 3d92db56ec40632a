//! Control flow on values that only a run gives.
//!
//! A body of the graph cannot jump. So a `break`, `continue` or `return` under such a condition becomes a number that
//! says how the statement ended, and what follows runs under a test of that number.

mod branch;
mod pattern;
mod repeat;

use tenfold_ir::{Tensor, ValueId};

use crate::fault::Result;
use crate::python::{Machine, Val};
use crate::source::Span;
use crate::tensors::Kind;

/// The hidden variable that holds the number of the first `raise` that was reached, or 0.
pub const RAISED: &str = "raised";

#[derive(Clone, Copy)]
pub enum Condition {
    Known(bool),
    /// A `bool` scalar.
    Computed(ValueId),
}

/// A way in which a statement ends.
#[derive(Clone, Copy)]
pub enum Exit {
    Next,
    Continue,
    Break,
    /// A `break`, on its way past the loop's `else` clause.
    SkipElse,
    Return,
}

/// How a statement ended.
#[derive(Clone)]
pub struct Flow {
    /// A bit for each possible [`Exit`]. None is set after a `raise`.
    exits: u8,
    /// Which it is, if there are several.
    code: Option<ValueId>,
    /// What is returned, and by which statement.
    value: Option<(Val, Option<Span>)>,
}

impl Exit {
    fn bit(self) -> u8 {
        1 << self as u8
    }
}

impl Flow {
    pub fn of(exit: Exit) -> Flow {
        Flow {
            exits: exit.bit(),
            code: None,
            value: None,
        }
    }

    pub fn giving(exit: Exit, value: Val, span: Option<Span>) -> Flow {
        Flow {
            value: Some((value, span)),
            ..Flow::of(exit)
        }
    }

    pub fn always(&self, exit: Exit) -> bool {
        self.exits == exit.bit()
    }

    pub fn may(&self, exit: Exit) -> bool {
        self.exits & exit.bit() != 0
    }

    pub fn into_value(self) -> Val {
        self.value.map_or(Val::None, |(value, _)| value)
    }
}

impl Machine {
    /// Runs `rest` if the flow goes on to the next statement.
    pub fn then(
        &mut self,
        flow: Flow,
        rest: impl FnOnce(&mut Machine) -> Result<Flow>,
    ) -> Result<Flow> {
        match self.has_exit(&flow, Exit::Next)? {
            Condition::Known(false) => Ok(flow),
            goes_on => self.branch(goes_on, rest, |_| {
                Ok(Flow {
                    exits: flow.exits & !Exit::Next.bit(),
                    ..flow
                })
            }),
        }
    }

    /// Makes an exit go on to the next statement.
    pub fn absorb(&mut self, flow: Flow, exit: Exit) -> Result<Flow> {
        self.rename_exit(flow, exit, Exit::Next)
    }

    pub fn rename_exit(&mut self, mut flow: Flow, old: Exit, new: Exit) -> Result<Flow> {
        if !flow.may(old) {
            return Ok(flow);
        }
        let exits = flow.exits & !old.bit() | new.bit();
        if let (true, Condition::Computed(is_old)) =
            (exits.count_ones() > 1, self.has_exit(&flow, old)?)
        {
            let kept = self.exit_code(&flow);
            flow.code = Some(self.formula(&[kept, is_old], |x| x[0].unless(x[1], new as i64))?);
        }
        Ok(Flow { exits, ..flow })
    }

    fn has_exit(&mut self, flow: &Flow, exit: Exit) -> Result<Condition> {
        if flow.always(exit) || !flow.may(exit) {
            return Ok(Condition::Known(flow.may(exit)));
        }
        let code = self.exit_code(flow);
        let is_taken = self.formula(&[code], |x| x[0].equal(exit as i64))?;
        Ok(Condition::Computed(is_taken))
    }

    fn exit_code(&mut self, flow: &Flow) -> ValueId {
        let computed = flow.code.filter(|_| flow.exits.count_ones() > 1);
        computed.unwrap_or_else(|| {
            self.graph
                .add_constant(Tensor::scalar(i64::from(flow.exits.trailing_zeros())))
        })
    }

    /// A condition as a Python `bool`.
    pub fn flag(&mut self, condition: Condition) -> Val {
        match condition {
            Condition::Known(flag) => Val::Bool(flag),
            Condition::Computed(flag) => self.new_tensor(flag, Kind::Number),
        }
    }
}
