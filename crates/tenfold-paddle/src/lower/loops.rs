//! `while`, of either format.

use tenfold_ir::{Type, UnaryOp};

use super::branches::is_undefined;
use super::{Scope, Term};
use crate::Result;
use crate::error::refuse;
use crate::program::{Dialect, Operation};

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
        for (term, name) in initial.iter_mut().zip(later) {
            *term = self
                .declared(name)
                .first()
                .map_or(*term, |ty| term.standing_in_for(ty));
        }

        // What may be unset at the start takes its flag along, after the values.
        let count = given.len();
        let flagged: Vec<_> = (0..count)
            .filter(|&index| self.may_be_unset(given[index]))
            .collect();
        initial.extend(flagged.iter().map(|&index| self.is_unset(given[index])));

        let canvas = self.canvas;
        let starts = self.checked(self.single(condition)?);
        let turn = |scope: &mut Self, carried: &[Term<'c>]| {
            scope.flag(
                flagged.iter().map(|&index| carried[index]),
                &carried[count..],
            );
            let names = body
                .arguments
                .iter()
                .map(String::as_str)
                .chain(updated.iter().copied());
            names
                .zip(carried)
                .for_each(|(name, &term)| scope.bind(name, vec![term]));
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
            Ok((Some(goes_on), [next, flags].concat()))
        };
        let mut results = canvas.repeat(None, Some(starts), &initial, |_, carried| {
            self.nested(body, |scope| turn(scope, carried))
        })?;
        let flags = results.split_off(count);
        for ((result, given), initial) in results.iter_mut().zip(given).zip(initial) {
            if given.ty().rank() != initial.ty().rank() && !is_undefined(given) {
                let cause = "a loop makes no turn, and so leaves a value of another rank than the file states";
                *result = result.unless(
                    starts.map(UnaryOp::Not),
                    || given.cast(initial.dtype()),
                    cause,
                )?;
            }
        }
        self.flag(flagged.iter().map(|&index| results[index]), &flags);
        updated
            .iter()
            .zip(results.split_off(passed.len()))
            .for_each(|(name, term)| self.bind(name, vec![term]));
        self.assign(operation.output("Outputs"), results)
    }
}
