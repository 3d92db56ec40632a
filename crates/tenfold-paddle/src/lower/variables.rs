//! Reading and setting variables.

use tenfold_ir::expr::Expr;
use tenfold_ir::{Op, Type};

use super::Scope;
use crate::Result;
use crate::error::refuse;
use crate::operators::dequantize_weights;
use crate::program::{Block, Operation};

pub(super) fn name_if_unnamed(value: Expr<'_>, name: &str) {
    let mut graph = value.builder().graph();
    if graph.value(value.id()).name().is_none() {
        graph.set_name(value.id(), name);
    }
}

impl<'c> Scope<'c> {
    pub(super) fn declared(&self, name: &str) -> &'c [Type] {
        self.program.types.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn bind(&mut self, name: &'c str, exprs: Vec<Expr<'c>>) {
        if let [expr] = exprs[..] {
            name_if_unnamed(expr, name);
        }
        self.values.insert(name, exprs);
    }

    pub(super) fn lookup(&self, name: &str) -> Result<Vec<Expr<'c>>> {
        match (self.values.get(name), self.declared(name)) {
            (Some(exprs), _) => Ok(exprs.clone()),
            // An array is empty until something is written to it.
            (None, [Type::Sequence(item)]) => Ok(vec![self.builder.apply(
                Op::MakeSequence {
                    dtype: item.dtype(),
                },
                &[],
            )]),
            (None, _) => {
                refuse!("variable {name:?} is read, but nothing that tenfold computes has set it")
            }
        }
    }

    /// A variable as an operation reads it.
    pub(super) fn input(&self, operation: &Operation, name: &str) -> Result<Vec<Expr<'c>>> {
        let values = self.lookup(name)?;
        Ok(match (&values[..], operation.steps_of(name)) {
            (&[weights], Some(steps)) if weights.dtype().is_integer() => {
                vec![dequantize_weights(weights, steps, &operation.operator)]
            }
            _ => values,
        })
    }

    pub(super) fn single(&self, name: &str) -> Result<Expr<'c>> {
        let [expr] = self.lookup(name)?[..] else {
            refuse!("variable {name:?} is a list, where one value is expected")
        };
        Ok(expr)
    }

    /// The value of a slot that names one variable.
    pub(super) fn operand(&self, operation: &Operation, slot: &str) -> Result<Expr<'c>> {
        let [name] = operation.input(slot) else {
            refuse!("its input {slot} must be one variable")
        };
        Ok(self.checked(self.single(name)?))
    }

    /// Gives one variable all the values, or several variables one each.
    pub(super) fn assign(&mut self, names: &'c [String], exprs: Vec<Expr<'c>>) -> Result<()> {
        match names {
            [] => {}
            [name] => self.bind(name, exprs),
            _ if names.len() != exprs.len() => refuse!(
                "it gives {} values to {} variables",
                exprs.len(),
                names.len()
            ),
            _ => names
                .iter()
                .zip(exprs)
                .for_each(|(name, expr)| self.bind(name, vec![expr])),
        }
        Ok(())
    }

    /// Does `work` for a nested block, and then forgets what that block wrote.
    pub(super) fn nested<T>(
        &mut self,
        block: &'c Block,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let names = block
            .writes()
            .into_iter()
            .chain(block.arguments.iter().map(String::as_str));
        let saved: Vec<_> = names
            .map(|name| (name, self.values.get(name).cloned()))
            .collect();
        let outcome = work(self);
        for (name, exprs) in saved {
            match exprs {
                Some(exprs) => self.values.insert(name, exprs),
                None => self.values.remove(name),
            };
        }
        outcome
    }
}
