//! Makes one node of a reduction and the view or the like reduction that follows it.

use tenfold_ir::{Dim, NodeId, Op, ReduceOp, ValueId};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::views::viewed;
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Makes one node of a reduction and the view or reduction that follows it",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    let middle = if matches!(rw.op(node), Op::Reduce { .. }) {
        rw.input(node, 0)?
    } else {
        viewed(rw, node)?
    };
    let mut merged = Reduce::at(rw, rw.private_producer(middle)?)?;
    if matches!(rw.op(node), Op::Reduce { .. }) {
        merged = merged.then(rw, &Reduce::at(rw, node)?)?;
    }
    let result = rw.shape(rw.output(node)?)?;
    let keep_dims = [true, false]
        .into_iter()
        .find(|&keep_dims| merged.shape(rw, keep_dims).as_deref() == Some(result))?;
    let axes: Vec<_> = merged.axes.iter().map(|&axis| axis as i64).collect();
    let axes = rw.add_integers(&axes);
    let op = Op::Reduce {
        kind: merged.kind,
        keep_dims,
        empty_is_none: false,
    };
    rw.rewrite(node, op, &[merged.x, axes])
}

struct Reduce {
    kind: ReduceOp,
    keeps_dims: bool,
    x: ValueId,
    axes: Vec<usize>,
}

impl Reduce {
    fn at(rw: &Rewriter<'_>, node: NodeId) -> Option<Reduce> {
        let Op::Reduce {
            kind, keep_dims, ..
        } = *rw.op(node)
        else {
            return None;
        };
        let x = rw.input(node, 0)?;
        let axes = rw
            .axes(node, 1, rw.rank(x)?)
            .filter(|axes| !axes.is_empty())?;
        Some(Reduce {
            kind,
            keeps_dims: keep_dims,
            x,
            axes,
        })
    }

    fn then(mut self, rw: &Rewriter<'_>, next: &Reduce) -> Option<Reduce> {
        let is_associative = match self.kind {
            ReduceOp::Sum | ReduceOp::Min | ReduceOp::Max => true,
            // A mean of integers is rounded.
            ReduceOp::Mean | ReduceOp::MeanOrZero => rw.ty(self.x).dtype()?.is_float(),
            _ => false,
        };
        require(is_associative && self.kind == next.kind)?;
        let left: Vec<_> = (0..rw.rank(self.x)?)
            .filter(|axis| self.keeps_dims || !self.axes.contains(axis))
            .collect();
        for &axis in &next.axes {
            self.axes.push(*left.get(axis)?);
        }
        self.axes.sort_unstable();
        self.axes.dedup();
        Some(self)
    }

    fn shape(&self, rw: &Rewriter<'_>, keep_dims: bool) -> Option<Vec<Dim>> {
        let size = |(axis, dim): (usize, &Dim)| {
            if self.axes.contains(&axis) {
                keep_dims.then(|| 1.into())
            } else {
                Some(dim.clone())
            }
        };
        let dims = rw.shape(self.x)?.iter().enumerate();
        Some(dims.filter_map(size).collect())
    }
}
