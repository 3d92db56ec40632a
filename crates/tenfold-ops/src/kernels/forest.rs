//! Ensembles of decision trees.

use std::borrow::Cow;

use tenfold_ir::{ScatterOp, Tensor};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::{Number, collect};
use crate::strides::Pace;

/// So many rows go through one tree before the next tree is read, which keeps both in cache.
const ROWS: usize = 128;
/// So many walks take their steps in turn, which hides the wait for each one's memory.
const LANES: usize = 8;

struct Trees<'a> {
    branches: &'a [[i32; 4]],
    thresholds: &'a [f64],
}

impl Trees<'_> {
    /// Moves each place down to a leaf, for the row beside it. `None` if a walk leaves the tables or never ends.
    fn descend<T: Number>(&self, places: &mut [i32], rows: &[&[T]]) -> Option<usize> {
        for depth in 0..=self.branches.len() {
            let mut is_done = true;
            for (place, row) in places.iter_mut().zip(rows) {
                let Ok(at) = usize::try_from(*place) else {
                    continue;
                };
                let [feature, test, targets @ ..] = self.branches.get(at)?;
                let threshold = *self.thresholds.get(at)?;
                let x: f64 = row.get(*feature as usize)?.to();
                let outcome = i32::from(x < threshold)
                    | i32::from(x == threshold) << 1
                    | i32::from(x > threshold) << 2
                    | i32::from(x.is_nan()) << 3;
                let fails = test & outcome == 0;
                *place = targets[usize::from(fails)];
                is_done = false;
            }
            if is_done {
                return Some(depth);
            }
        }
        None
    }
}

fn table<'a>(args: &Arguments<'a>, index: usize) -> Result<Cow<'a, [i32]>> {
    if let Ok(entries) = args.tensor(index)?.as_slice() {
        return Ok(Cow::Borrowed(entries));
    }
    let wide = args.read::<i64>(index)?;
    let entries = wide.iter().map(|&x| x.try_into().unwrap_or(i32::MAX));
    Ok(collect(entries, args.cx)?.into())
}

pub(super) fn forest<T: Number>(args: &Arguments<'_>, combine: ScatterOp) -> Result<Tensor> {
    let x = args.read::<T>(0)?;
    let features = args.tensor(0)?.shape()[1];
    let targets = args.shape()?[1];
    let roots = table(args, 1)?;
    let branches = table(args, 2)?;
    let leaves = table(args, 4)?;
    let votes = table(args, 5)?;
    let thresholds = args.read::<f64>(3)?;
    let weights = args.read::<f64>(6)?;
    let trees = Trees {
        branches: branches.as_chunks().0,
        thresholds: &thresholds,
    };
    let start = match combine {
        ScatterOp::Add => 0.0,
        ScatterOp::Min => f64::INFINITY,
        ScatterOp::Max => f64::NEG_INFINITY,
        other => fail!("votes cannot be combined by {}", other.name()),
    };
    let vote = |place: i32, totals: &mut [f64]| {
        let leaf = !place as usize;
        let range = *leaves.get(leaf)? as usize..*leaves.get(leaf + 1)? as usize;
        for (&target, &weight) in votes.get(range.clone())?.iter().zip(weights.get(range)?) {
            let total = totals.get_mut(target as usize)?;
            *total = match combine {
                ScatterOp::Add => *total + weight,
                ScatterOp::Min => total.min(weight),
                _ => total.max(weight),
            };
        }
        Some(())
    };
    let mut y = args.filled(start)?;
    let mut pace = Pace::new(args.cx);
    for (block, y) in y.chunks_mut(ROWS.saturating_mul(targets)).enumerate() {
        let rows: Vec<&[T]> = (0..y.len() / targets)
            .map(|row| &x[(block * ROWS + row) * features..][..features])
            .collect();
        for &root in roots.iter() {
            for (rows, y) in rows.chunks(LANES).zip(y.chunks_mut(LANES * targets)) {
                let places = &mut [root; LANES][..rows.len()];
                let Some(depth) = trees.descend(places, rows) else {
                    fail!("a tree has a cycle, or names a branch or a feature that is not there");
                };
                for (&place, totals) in places.iter().zip(y.chunks_mut(targets)) {
                    if vote(place, totals).is_none() {
                        fail!("a tree names a leaf or a target that is not there");
                    }
                }
                pace.tick(LANES * depth + targets)?;
            }
        }
    }
    for total in &mut y {
        if *total == start {
            *total = 0.0;
        }
    }
    args.finish(y)
}
