//! The operator table: each operator's names in both formats, its slots, and its formula.

mod activations;
mod arithmetic;
mod arrays;
mod boxes;
mod convolution;
mod diagonals;
mod indexing;
mod interpolation;
mod normalization;
mod patches;
mod pooling;
mod products;
mod proposals;
mod quantization;
mod recurrent;
mod reductions;
mod reshaping;
mod sampling;
mod slicing;
mod sources;
mod suppression;

use std::collections::HashMap;
use std::sync::LazyLock;

use tenfold_ir::expr::Expr;

pub use self::quantization::{dequantize_weights, is_quantizer};
use crate::Result;
use crate::lower::Call;
use crate::program::Dialect;

/// The values of each output slot, from the first. Slots that only training reads are left off the end.
type Outputs<'c> = Vec<Vec<Expr<'c>>>;

type Single = for<'c> fn(&Call<'c>) -> Result<Expr<'c>>;
type Several = for<'c> fn(&Call<'c>) -> Result<Outputs<'c>>;

enum Formula {
    Single(Single),
    Several(Several),
}

pub struct Operator {
    /// Its names in PIR, then ` / ` and those in a `.pdmodel`. Without a slash, both formats have the same ones.
    names: &'static str,
    /// PIR's operands in their order, then ` -> ` and its results, by the names that a `.pdmodel` gives them. Without
    /// an arrow, the one result is `Out`.
    slots: &'static str,
    formula: Formula,
}

const fn one(names: &'static str, slots: &'static str, formula: Single) -> Operator {
    Operator {
        names,
        slots,
        formula: Formula::Single(formula),
    }
}

const fn many(names: &'static str, slots: &'static str, formula: Several) -> Operator {
    Operator {
        names,
        slots,
        formula: Formula::Several(formula),
    }
}

const FAMILIES: &[&[Operator]] = &[
    activations::OPERATORS,
    arithmetic::OPERATORS,
    arrays::OPERATORS,
    boxes::OPERATORS,
    convolution::OPERATORS,
    diagonals::OPERATORS,
    indexing::OPERATORS,
    interpolation::OPERATORS,
    normalization::OPERATORS,
    patches::OPERATORS,
    pooling::OPERATORS,
    products::OPERATORS,
    proposals::OPERATORS,
    quantization::OPERATORS,
    recurrent::OPERATORS,
    reductions::OPERATORS,
    reshaping::OPERATORS,
    sampling::OPERATORS,
    slicing::OPERATORS,
    sources::OPERATORS,
    suppression::OPERATORS,
];

/// Every name of every operator.
pub fn all() -> impl Iterator<Item = ((Dialect, &'static str), &'static Operator)> {
    FAMILIES.iter().copied().flatten().flat_map(|operator| {
        let (pir, legacy) = operator
            .names
            .split_once('/')
            .unwrap_or((operator.names, operator.names));
        let keys = |dialect, names: &'static str| {
            names
                .split_whitespace()
                .map(move |name| ((dialect, name), operator))
        };
        keys(Dialect::Pir, pir).chain(keys(Dialect::Legacy, legacy))
    })
}

pub fn find(dialect: Dialect, name: &str) -> Option<&'static Operator> {
    static BY_NAME: LazyLock<HashMap<(Dialect, &str), &Operator>> =
        LazyLock::new(|| all().collect());
    let by_name: &HashMap<(Dialect, &str), &'static Operator> = &BY_NAME;
    by_name.get(&(dialect, name)).copied()
}

impl Operator {
    /// The names of its input slots and of its output slots, each with spaces between.
    pub fn slots(&self) -> (&'static str, &'static str) {
        self.slots.split_once("->").unwrap_or((self.slots, "Out"))
    }

    pub fn apply<'c>(&self, call: &Call<'c>) -> Result<Outputs<'c>> {
        match self.formula {
            Formula::Single(formula) => Ok(vec![vec![formula(call)?]]),
            Formula::Several(formula) => formula(call),
        }
    }
}
