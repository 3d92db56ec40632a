//! `while`, of either format.

use tenfold_ir::expr::ExprBuilder;
use tenfold_ir::{DType, Dim, Op, Tensor, Type};

use super::branches::is_undefined;
use super::ranks::{of_either_rank, standing_in_for};
use super::{Expr, Scope};
use crate::Result;
use crate::error::refuse;
use crate::program::{Dialect, Operation};

/// What one iteration of a loop gives.
pub struct Iteration<'c> {
    /// Without it, only the count ends the loop.
    pub goes_on: Option<Expr<'c>>,
    /// The next carried values, followed by any that are to be stacked.
    pub values: Vec<Expr<'c>>,
}

impl<'c> From<Vec<Expr<'c>>> for Iteration<'c> {
    fn from(values: Vec<Expr<'c>>) -> Self {
        Iteration {
            goes_on: None,
            values,
        }
    }
}

/// A loop whose carried values keep their ranks, as Paddle's do, but may change their sizes. `step` gets the number of
/// the iteration and those values.
pub fn repeat<'c>(
    builder: &'c ExprBuilder,
    count: Option<Expr<'c>>,
    condition: Option<Expr<'c>>,
    initial: &[Expr<'c>],
    step: impl FnOnce(Expr<'c>, &[Expr<'c>]) -> Result<Iteration<'c>>,
) -> Result<Vec<Expr<'c>>> {
    let parameter = |first: &Expr<'c>| {
        let ty = first.ty();
        builder.input(match ty.dtype().zip(ty.rank()) {
            Some((dtype, rank)) => {
                builder.with_symbols(Type::tensor(dtype, vec![Dim::UNKNOWN; rank]))
            }
            None => ty.without_shape(),
        })
    };
    let body = builder.block(|| -> Result<_> {
        let number = builder.input(Type::tensor(DType::I64, [0; 0]));
        let went_on = builder.input(Type::tensor(DType::Bool, [0; 0]));
        let carried: Vec<_> = initial.iter().map(parameter).collect();
        let next = step(number, &carried)?;
        for (before, after) in carried.iter().zip(&next.values) {
            let before = before.ty();
            let after = after.ty();
            if before.without_symbols().conflicts_with(&after) {
                builder.fail(format!(
                    "a value of the loop changes its type or rank, from {before} to {after}"
                ));
            }
        }
        let goes_on = next.goes_on.map_or(went_on, Expr::scalar);
        Ok([vec![goes_on], next.values].concat())
    })?;
    let starts = condition.map_or_else(|| builder.constant(Tensor::scalar(true)), Expr::scalar);
    let mut operands = vec![count.map(Expr::scalar), Some(starts)];
    operands.extend(initial.iter().copied().map(Some));
    let outputs = builder.graph().block(body).outputs().len() - 1;
    let node = builder.add(Op::Loop, &operands, &[body], outputs);
    builder.check()?;
    // Typing the body anew would forget the ranks that the file states for an array's items.
    if initial.iter().all(|first| first.ty().rank().is_some()) {
        builder.graph().narrow_carried_types(node);
    }
    Ok(builder.outputs(node))
}

impl<'c> Scope<'c> {
    /// PIR passes the loop's values as arguments and yields them. Both formats may also overwrite outer variables,
    /// which are then carried too.
    pub(super) fn repeat(&mut self, operation: &'c Operation) -> Result<()> {
        let [body] = &operation.bodies[..] else {
            refuse!("it must have one block")
        };
        let is_legacy = self.program.dialect == Dialect::Legacy;
        let Some((condition, passed)) = operation
            .input(if is_legacy { "Condition" } else { "Inputs" })
            .split_first()
        else {
            refuse!("it has no condition");
        };
        if passed.len() != body.arguments.len() {
            refuse!(
                "its block takes {} values, but is given {}",
                body.arguments.len(),
                passed.len()
            );
        }
        let is_set = |name: &&str| {
            self.values.contains_key(name) || matches!(self.declared(name), [Type::Sequence(_)])
        };
        let updated: Vec<&str> = body.outer_writes().into_iter().filter(is_set).collect();
        let initial = passed
            .iter()
            .map(String::as_str)
            .chain(updated.iter().copied())
            .map(|name| self.single(name));
        let given = initial.collect::<Result<Vec<_>>>()?;
        let mut initial = given.clone();

        // A variable that the loop is the first to set comes in as one number, of any type. So does a sum that starts at 0.
        let yielded = body
            .operations
            .last()
            .filter(|_| !is_legacy)
            .map_or(&[][..], |last| last.input("Inputs"));
        let later = yielded
            .iter()
            .skip(1)
            .map(String::as_str)
            .chain(updated.iter().copied());
        for (expr, name) in initial.iter_mut().zip(later) {
            *expr = self
                .declared(name)
                .first()
                .map_or(*expr, |ty| standing_in_for(*expr, ty));
        }

        // What may be unset at the start takes its flag along, after the values.
        let count = given.len();
        let flagged: Vec<_> = (0..count)
            .filter(|&index| self.may_be_unset(given[index]))
            .collect();
        initial.extend(flagged.iter().map(|&index| self.is_unset(given[index])));

        let builder = self.builder;
        let starts = self.checked(self.single(condition)?);
        let turn = |scope: &mut Self, carried: &[Expr<'c>]| {
            scope.flag(
                flagged.iter().map(|&index| carried[index]),
                &carried[count..],
            );
            let names = body
                .arguments
                .iter()
                .map(String::as_str)
                .chain(updated.iter().copied());
            for (name, &expr) in names.zip(carried) {
                scope.bind(name, vec![expr]);
            }
            let mut next = scope.run(body)?;
            if is_legacy {
                next = vec![scope.single(condition)?];
            }
            if next.len() != 1 + passed.len() {
                refuse!(
                    "its block yields {} values, expected a condition and {}",
                    next.len(),
                    passed.len()
                );
            }
            next.extend(
                updated
                    .iter()
                    .map(|name| scope.single(name))
                    .collect::<Result<Vec<_>>>()?,
            );
            let goes_on = scope.checked(next.remove(0));
            let flags: Vec<_> = flagged
                .iter()
                .map(|&index| scope.is_unset(next[index]))
                .collect();
            for index in (0..count).filter(|index| !flagged.contains(index)) {
                next[index] = scope.checked(next[index]);
            }
            Ok(Iteration {
                goes_on: Some(goes_on),
                values: [next, flags].concat(),
            })
        };
        let mut results = repeat(builder, None, Some(starts), &initial, |_, carried| {
            self.nested(body, |scope| turn(scope, carried))
        })?;
        let flags = results.split_off(count);
        for ((result, given), initial) in results.iter_mut().zip(given).zip(initial) {
            if given.ty().rank() != initial.ty().rank() && !is_undefined(given) {
                let cause = "a loop makes no turn, and so leaves a value of another rank than the file states";
                *result = of_either_rank(
                    self.ranks,
                    *result,
                    starts.logical_not(),
                    || given.cast(initial.dtype()),
                    cause,
                )?;
            }
        }
        self.flag(flagged.iter().map(|&index| results[index]), &flags);
        for (name, expr) in updated.iter().zip(results.split_off(passed.len())) {
            self.bind(name, vec![expr]);
        }
        self.assign(operation.output("Outputs"), results)
    }
}
