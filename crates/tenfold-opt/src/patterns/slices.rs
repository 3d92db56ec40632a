//! Slices with constant bounds.

use tenfold_ir::{NodeId, Op};

use crate::driver::Rewriter;
use crate::queries::require;

/// What a slice with constant bounds takes of one axis.
#[derive(Clone, Copy)]
pub struct Range {
    pub axis: i64,
    pub start: i64,
    pub end: i64,
    pub step: i64,
}

/// With the axes counted from the start.
pub fn ranges(rw: &Rewriter<'_>, node: NodeId) -> Option<Vec<Range>> {
    require(*rw.op(node) == Op::Slice)?;
    let starts = rw.integers(node, 1)?;
    let ends = rw.integers(node, 2)?;
    let list_or = |index, default: Vec<i64>| {
        if rw.input(node, index).is_some() {
            rw.integers(node, index)
        } else {
            Some(default)
        }
    };
    let axes = list_or(3, (0..starts.len() as i64).collect())?;
    let steps = list_or(4, vec![1; starts.len()])?;
    let range = |(index, &start): (usize, &i64)| {
        let axis = *axes.get(index)?;
        let axis = if axis < 0 {
            axis + rw.rank(rw.input(node, 0)?)? as i64
        } else {
            axis
        };
        Some(Range {
            axis,
            start,
            end: *ends.get(index)?,
            step: *steps.get(index)?,
        })
        .filter(|_| axis >= 0)
    };
    starts.iter().enumerate().map(range).collect()
}
