//! Ensembles of decision trees, in their two forms, as the tables of a `forest`.

mod listed;
mod numbered;

use std::collections::HashSet;

use tenfold_ir::expr::Expr;
use tenfold_ir::{Op, ScatterOp, Tensor};

pub use listed::ensemble;
pub use numbered::{classifier, regressor};

use super::samples;
use crate::ReadError;
use crate::read::Result;
use crate::read::call::Call;

// How a feature may lie beside a threshold, as the bits of a test of `forest`.
const BELOW: i32 = 1;
const EQUAL: i32 = 2;
const ABOVE: i32 = 4;
const MISSING: i32 = 8;

/// The outcomes that pass each test, in the order of `TreeEnsemble`'s codes. A NaN differs from everything.
const TESTS: crate::names::Table<i32> = &[
    ("BRANCH_LEQ", BELOW | EQUAL),
    ("BRANCH_LT", BELOW),
    ("BRANCH_GTE", ABOVE | EQUAL),
    ("BRANCH_GT", ABOVE),
    ("BRANCH_EQ", EQUAL),
    ("BRANCH_NEQ", BELOW | ABOVE | MISSING),
];
/// How votes combine, and whether that is divided by the number of trees, in the order of the codes.
const AGGREGATES: crate::names::Table<(ScatterOp, bool)> = &[
    ("AVERAGE", (ScatterOp::Add, true)),
    ("SUM", (ScatterOp::Add, false)),
    ("MIN", (ScatterOp::Min, false)),
    ("MAX", (ScatterOp::Max, false)),
];

#[derive(Clone, Default)]
struct Forest {
    roots: Vec<i32>,
    branches: Vec<[i32; 4]>,
    thresholds: Vec<f64>,
    leaves: Vec<i32>,
    votes: Vec<i32>,
    weights: Vec<f64>,
    /// The targets that are known to get a vote whatever the features are.
    sure_targets: HashSet<i32>,
}

impl Forest {
    /// For each sample and target, whether no tree votes for it. `None` if that never happens.
    fn unvoted<'b>(&self, x: Expr<'b>, targets: usize) -> Option<Expr<'b>> {
        (self.sure_targets.len() < targets).then(|| {
            let counting = Forest {
                weights: vec![1.0; self.weights.len()],
                ..self.clone()
            };
            counting
                .apply(x, targets, (ScatterOp::Add, false))
                .equal(0.0)
        })
    }

    fn apply(
        self,
        x: Expr<'_>,
        targets: usize,
        (combine, averages): (ScatterOp, bool),
    ) -> Expr<'_> {
        let trees = self.roots.len() as f64;
        let [roots, branches, leaves, votes] = [
            self.roots,
            self.branches.into_flattened(),
            self.leaves,
            self.votes,
        ]
        .map(|table| x.constant(Tensor::vector(table)));
        let [thresholds, weights] =
            [self.thresholds, self.weights].map(|table| x.constant(Tensor::vector(table)));
        let tables = [
            roots,
            branches.reshape(&[-1, 4]),
            thresholds,
            leaves,
            votes,
            weights,
        ];
        let y = samples(x)
            .widened()
            .apply(Op::Forest { targets, combine }, &tables);
        if averages { y / trees } else { y }
    }
}

/// A list of `len` integers that are not negative, or of any length.
fn indices(call: &mut Call<'_, '_>, name: &str, len: impl Into<Option<usize>>) -> Result<Vec<i32>> {
    let list = call
        .attributes
        .list::<Vec<usize>>(name)?
        .into_iter()
        .map(|index| i32::try_from(index).ok())
        .collect::<Option<Vec<_>>>();
    let len = len.into();
    list.filter(|list| len.is_none_or(|len| len == list.len()))
        .ok_or_else(|| misfit(name))
}

fn misfit(name: &str) -> ReadError {
    ReadError::Refused(format!(
        "attribute {name:?} does not suit the other lists of the trees"
    ))
}

fn reals(call: &mut Call<'_, '_>, name: &str) -> Result<Option<Vec<f64>>> {
    call.tensor(name)?
        .map(|tensor| tensor.to_f64s().map_err(ReadError::caused_by))
        .transpose()
}

/// What each node adds to its test for a NaN.
fn missing_bits(call: &mut Call<'_, '_>, len: usize) -> Result<Vec<i32>> {
    let name = "nodes_missing_value_tracks_true";
    let mut flags = call.attributes.list::<Vec<bool>>(name)?;
    if ![0, len].contains(&flags.len()) {
        return Err(misfit(name));
    }
    flags.resize(len, false);
    Ok(flags
        .into_iter()
        .map(|flag| if flag { MISSING } else { 0 })
        .collect())
}
