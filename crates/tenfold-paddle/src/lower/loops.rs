//! `while`, of either format.

use std::cell::RefCell;

use tenfold_ir::expr::ExprBuilder;
use tenfold_ir::{DType, Dim, Op, Tensor, Type};

use super::branches::is_undefined;
use super::ranks::{of_either_rank, standing_in_for};
use super::{Expr, Scope, refused_if};
use crate::Result;
use crate::error::refuse;
use crate::program::{Dialect, Operation};

/// The loops in which a value was found to change its rank or element type, each once for every turn that is therefore
/// taken before the loop.
#[derive(Default)]
pub struct Peeled(RefCell<Vec<*const Operation>>);

impl Peeled {
    /// Each one may double the graph.
    pub const MAX_TURNS: usize = 8;

    pub fn turns(&self) -> usize {
        self.0.borrow().len()
    }

    fn turns_of(&self, operation: &Operation) -> usize {
        let loops = self.0.borrow();
        let own = loops.iter().filter(|&&own| std::ptr::eq(own, operation));
        own.count()
    }
}

/// Whether a value has another rank or element type after a turn.
fn changes(before: Expr<'_>, after: Expr<'_>) -> bool {
    let before = before.ty();
    let after = after.ty();
    let differ = |a: Option<usize>, b| a.zip(b).is_some_and(|(a, b)| a != b);
    differ(before.rank(), after.rank()) || before.without_shape().conflicts_with(&after)
}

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
            if changes(*before, *after) {
                let [before, after] = [before.ty(), after.ty()];
                builder.fail(format!(
                    "a value of the loop keeps changing its type or rank, from {before} to {after}"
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
        let peeled = self.peeled.turns_of(operation);
        let in_body = |scope: &mut Self, carried: &[Expr<'c>]| {
            scope.nested(body, |scope| turn(scope, carried))
        };
        let mut results = self.turns(operation, peeled, starts, &initial, &in_body)?;
        let flags = results.split_off(count);
        for (result, given) in results.iter_mut().zip(given) {
            let dtype = result.dtype();
            if given.ty().rank() != result.ty().rank()
                && changes(given, *result)
                && !is_undefined(given)
            {
                let cause = "a loop makes no turn, and so leaves a value of another rank than the file states";
                *result = of_either_rank(
                    self.ranks,
                    *result,
                    starts.logical_not(),
                    || given.cast(dtype),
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

    /// The values after the last turn. The first `peeled` turns come before the loop, each in a branch, so that they
    /// may change the values' types. If there is none, what the first would have changed is left as zeros.
    fn turns(
        &mut self,
        operation: &Operation,
        peeled: usize,
        starts: Expr<'c>,
        initial: &[Expr<'c>],
        turn: &dyn Fn(&mut Self, &[Expr<'c>]) -> Result<Iteration<'c>>,
    ) -> Result<Vec<Expr<'c>>> {
        let builder = self.builder;
        if peeled == 0 {
            return repeat(builder, None, Some(starts), initial, |_, carried| {
                let next = turn(self, carried)?;
                let mut pairs = carried.iter().zip(&next.values);
                if pairs.any(|(&before, &after)| changes(before, after)) {
                    self.peeled.0.borrow_mut().push(operation);
                }
                Ok(next)
            });
        }
        let mut last = Vec::new();
        let taken = builder.block(|| -> Result<_> {
            let next = turn(self, initial)?;
            let goes_on = next.goes_on.unwrap_or(starts);
            last = self.turns(operation, peeled - 1, goes_on, &next.values, turn)?;
            Ok(last.clone())
        })?;
        let cause = "a loop ends before a value has the rank that it has in later turns";
        let unturned = |(&first, &last): (&Expr<'c>, &Expr<'c>)| match last.ty().rank() {
            Some(rank) if changes(first, last) && first.ty().rank() != Some(rank) => {
                let zeros = last.zeros(builder.list(&vec![1; rank]));
                let is_later_turn = peeled < self.peeled.turns_of(operation);
                if is_later_turn {
                    refused_if(zeros, starts.logical_not(), cause)
                } else {
                    zeros
                }
            }
            Some(_) => first.cast(last.dtype()),
            None => first,
        };
        let skipped = builder
            .block(|| -> Result<_> { Ok(initial.iter().zip(&last).map(unturned).collect()) })?;
        Ok(builder.branch(starts, [taken, skipped]))
    }
}
