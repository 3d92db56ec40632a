//! Removes slices that take everything, and makes one slice of two.

use tenfold_ir::{Dim, NodeId, Op, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};
use crate::patterns::slices::{Range, ranges};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Removes slices that take everything, and makes one slice of two",
    run: |module, context| apply(module, context, &mut rule),
};

/// No address space is larger, which bounds the one varying size of a tensor.
const MAX_TENSOR_BYTES: i64 = 1 << 48;

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(*rw.op(node) == Op::Slice)?;
    let x = rw.input(node, 0)?;
    let goes_forward =
        rw.input(node, 4).is_none() || rw.integers(node, 4)?.iter().all(|&step| step > 0);
    if goes_forward && rw.have_same_shape(x, rw.output(node)?) {
        return rw.replace(node, &[x]);
    }
    let outer = ranges(rw, node)?;
    if outer.iter().all(|range| range.takes_all_of(rw, x)) {
        return rw.replace(node, &[x]);
    }
    let inner = rw.producer_with(x, &Op::Slice)?;
    let source = rw.input(inner, 0)?;
    let mut merged = ranges(rw, inner)?;
    for range in outer {
        match merged.iter_mut().find(|first| first.axis == range.axis) {
            Some(first) => *first = first.then(range)?,
            None => merged.push(range),
        }
    }
    let fields: [fn(&Range) -> i64; 4] = [
        |range| range.start,
        |range| range.end,
        |range| range.axis,
        |range| range.step,
    ];
    let lists = fields.map(|field| rw.add_integers(&merged.iter().map(field).collect::<Vec<_>>()));
    rw.rewrite(node, Op::Slice, &[&[source], &lists[..]].concat())
}

impl Range {
    fn takes_all_of(self, rw: &Rewriter<'_>, x: ValueId) -> bool {
        self.start == 0
            && self.step == 1
            && self.end >= largest_size(rw, x, self.axis as usize).unwrap_or(i64::MAX)
    }

    /// This range and then another of the same axis, where both go by single steps and count from the start.
    fn then(self, next: Range) -> Option<Range> {
        require(
            [self, next]
                .iter()
                .all(|range| range.step == 1 && range.start >= 0 && range.end >= 0),
        )?;
        let end = self.end.min(self.start.saturating_add(next.end));
        Some(Range {
            start: self.start.saturating_add(next.start),
            end,
            ..self
        })
    }
}

fn largest_size(rw: &Rewriter<'_>, x: ValueId, axis: usize) -> Option<i64> {
    let shape = rw.shape(x)?;
    shape.get(axis)?.as_i64().or_else(|| {
        let others = shape
            .iter()
            .enumerate()
            .filter(|&(other, _)| other != axis)
            .map(|(_, dim)| dim);
        let element = rw.ty(x).dtype()?.size()? as i64;
        others
            .map(Dim::as_i64)
            .try_fold(MAX_TENSOR_BYTES / element, |bound, size| {
                bound.checked_div(size?)
            })
    })
}
