//! PIR's `if`, and the `conditional_block` and `select_input` that a `.pdmodel` has in its place.

use std::collections::BTreeSet;

use tenfold_ir::DType;

use super::ranks::standing_in_for;
use super::{Expr, Scope};
use crate::Result;
use crate::error::refuse;
use crate::program::{Attribute, Block, Operation};

/// A result of a branch: the variable that it sets, and those that hold it at the end of each side.
struct Merge<'c> {
    target: &'c str,
    sources: [&'c str; 2],
}

fn is(operation: &Operation, operator: &str, slot: &str, variables: &[String]) -> bool {
    operation.operator == operator && operation.input(slot) == variables
}

/// Paddle 2 marks a variable that one side of a branch leaves undefined with this number.
const UNDEFINED: f32 = 1.77113e27;

pub(super) fn is_undefined(expr: Expr<'_>) -> bool {
    let number = expr
        .tensor()
        .filter(|tensor| tensor.len() == 1)
        .and_then(|tensor| tensor.to_f64s().ok());
    number.is_some_and(|number| number[0] as f32 == UNDEFINED)
}

fn only_body(operation: &Operation) -> Result<&Block> {
    if operation.attributes.get("is_scalar_condition") != Some(&Attribute::Integers(vec![1])) {
        refuse!("only `is_scalar_condition` is supported");
    }
    let [body] = &operation.bodies[..] else {
        refuse!("it must have one block")
    };
    Ok(body)
}

impl<'c> Scope<'c> {
    pub(super) fn structured_if(&mut self, operation: &'c Operation) -> Result<()> {
        let [then, otherwise] = &operation.bodies[..] else {
            refuse!("it must have two regions")
        };
        let results = self.branch(
            self.operand(operation, "Inputs")?,
            [Some(then), Some(otherwise)],
            Vec::new(),
        )?;
        self.assign(operation.output("Outputs"), results)
    }

    /// An if/else is a block, the negated condition, a second block, and then a `select_input` for each result. All
    /// those become one node, and are taken from `rest`.
    pub(super) fn conditional_blocks(
        &mut self,
        first: &'c Operation,
        rest: &mut &'c [Operation],
    ) -> Result<()> {
        let condition = self.operand(first, "Cond")?;
        let then = only_body(first)?;
        let mut otherwise = None;
        let mut merges = Vec::new();
        let name = first.input("Cond");
        let keeps_condition = |block: &Block| !block.writes().contains(name[0].as_str());
        if let [negation, second, after @ ..] = rest
            && is(negation, "logical_not", "X", name)
            && is(second, "conditional_block", "Cond", negation.output("Out"))
            && negation.output("Out") != name
            && keeps_condition(then)
        {
            self.apply(negation)?;
            otherwise = Some(only_body(second)?);
            *rest = after;
            if let [mask, after @ ..] = rest
                && is(mask, "cast", "X", name)
                && otherwise.is_some_and(keeps_condition)
            {
                self.apply(mask)?;
                *rest = after;
                let mut selected = BTreeSet::new();
                while let [select, after @ ..] = rest
                    && is(select, "select_input", "Mask", mask.output("Out"))
                    && let ([if_false, if_true], [target]) =
                        (select.input("X"), select.output("Out"))
                    && !selected.contains(if_true)
                    && !selected.contains(if_false)
                {
                    merges.push(Merge {
                        target,
                        sources: [if_true, if_false],
                    });
                    selected.insert(target);
                    *rest = after;
                }
            }
        }
        self.branch(condition, [Some(then), otherwise], merges)
            .map(drop)
    }

    /// Adds an `if`, updates the variables that its sides write, and gives what they yield.
    fn branch(
        &mut self,
        condition: Expr<'c>,
        sides: [Option<&'c Block>; 2],
        merges: Vec<Merge<'c>>,
    ) -> Result<Vec<Expr<'c>>> {
        let mut written: BTreeSet<&str> = sides
            .into_iter()
            .flatten()
            .flat_map(Block::outer_writes)
            .collect();
        // What only one side sets, and is selected at once, has no other use.
        for source in merges
            .iter()
            .flat_map(|merge| merge.sources)
            .filter(|name| !self.values.contains_key(name))
        {
            written.remove(source);
        }
        let updates = written.into_iter().map(|name| Merge {
            target: name,
            sources: [name; 2],
        });
        let merges: Vec<_> = updates.chain(merges).collect();

        let builder = self.builder;
        let mut ends = Vec::new();
        for (index, side) in sides.into_iter().enumerate() {
            let finish = |scope: &mut Self| {
                let mut values: Vec<_> = side
                    .map_or(Ok(Vec::new()), |side| scope.run(side))?
                    .into_iter()
                    .map(Some)
                    .collect();
                values.extend(
                    merges
                        .iter()
                        .map(|merge| scope.single(merge.sources[index]).ok()),
                );
                Ok(values)
            };
            let block = builder.graph().add_block();
            let values = builder.within(block, || match side {
                Some(side) => self.nested(side, finish),
                None => finish(self),
            });
            ends.push((block, values?));
        }
        let [(then, first), (otherwise, second)] = &ends[..] else {
            return Ok(Vec::new());
        };
        if first.len() != second.len() {
            refuse!("its two sides yield different numbers of values");
        }
        let pairs = first.iter().zip(second).map(|pair| match pair {
            (&Some(a), &Some(b)) if is_undefined(a) => Some([standing_in_for(a, &b.ty()), b]),
            (&Some(a), &Some(b)) if is_undefined(b) => Some([a, standing_in_for(b, &a.ty())]),
            (&Some(a), &Some(b)) => Some([a, b]),
            (&Some(a), None) => Some([a, self.stand_in(a)]),
            (None, &Some(b)) => Some([self.stand_in(b), b]),
            (None, None) => None,
        });
        let pairs: Vec<_> = pairs.collect();
        let given: Vec<_> = pairs.iter().flatten().copied().collect();
        let mut results = self
            .choose(condition, [*then, *otherwise], &given)
            .into_iter();
        let mut results: Vec<_> = pairs
            .iter()
            .map(|pair| pair.and_then(|_| results.next()))
            .collect();
        for (merge, result) in merges
            .iter()
            .zip(results.split_off(pairs.len() - merges.len()))
        {
            if let Some(result) = result {
                self.bind(merge.target, vec![result]);
            }
        }
        Ok(results.into_iter().flatten().collect())
    }

    pub(super) fn select_input(&mut self, operation: &'c Operation) -> Result<()> {
        let [if_false, if_true] = operation.input("X") else {
            refuse!("only a choice of two values is supported")
        };
        let condition = self.operand(operation, "Mask")?.cast(DType::Bool);
        let pair = [self.single(if_true)?, self.single(if_false)?];
        let blocks = [(); 2].map(|()| self.builder.graph().add_block());
        let chosen = self.choose(condition, blocks, &[pair]);
        self.assign(operation.output("Out"), chosen)
    }
}
