//! Each operator on the source of its transposed operand. Axis `a` of that operand is axis `perm[a]` of the source.

use super::{Moved, Site, inverse};
use crate::Op;
use crate::expr::Expr;
use crate::geometry::axis_index;

impl<'b> Site<'_, 'b> {
    /// The node's results as transposes of new values, if that is possible and no worse.
    pub(super) fn moved(&mut self) -> Option<Vec<Moved<'b>>> {
        if self.op.is_elementwise() || matches!(self.op, Op::Concat { .. } | Op::Identity) {
            return self.joined();
        }
        let x = self.operand(0)?;
        if matches!(self.op, Op::Transpose { .. }) {
            return Some(vec![Moved::merged(x, &Moved::of(self.results[0])?.perm)]);
        }
        let moved = Moved::of(x)?;
        if let Op::Shape { start, end } = self.op {
            let axes = Vec::from_iter(moved.perm.iter().map(|&axis| axis as i64));
            let sizes = moved.source.shape().gather(0, x.list(&axes));
            let source = sizes.slice(0, start, end.unwrap_or(i64::MAX));
            return Some(vec![Moved {
                source,
                perm: vec![0],
            }]);
        }
        if self.op.is_reshape() {
            return Some(vec![self.reshaped(x)?]);
        }
        // Engines find their integer kernels only if nothing parts a `dequantize` from its `quantize`.
        let must_move = matches!(self.op, Op::Dequantize { .. });
        (self.pays || must_move || self.is_only_reader(x)).then(|| self.along_axes(moved))?
    }

    fn operand(&self, index: usize) -> Option<Expr<'b>> {
        self.operands.get(index).copied().flatten()
    }

    /// Whether moving the transpose that gives `x` leaves as many as there were.
    fn is_only_reader(&self, x: Expr<'b>) -> bool {
        self.results.len() == 1 && x.builder().graph().value(x.id()).uses().len() == 1
    }

    /// For an operator whose operands must all have one layout.
    fn joined(&mut self) -> Option<Vec<Moved<'b>>> {
        let rank = self.results[0].ty().rank()?;
        let operands = Vec::from_iter(self.operands.iter().flatten().copied());
        let transposed = operands.iter().filter_map(|&x| Some((x, Moved::of(x)?)));
        let transposed = Vec::from_iter(transposed.filter(|(_, own)| own.perm.len() == rank));
        let (lead, Moved { perm, .. }) = transposed
            .iter()
            .min_by_key(|(_, own)| own.is_idle())?
            .clone();
        let order = inverse(&perm);

        let mut op = self.op.clone();
        if let Op::Concat { axis } = &mut op {
            *axis = perm[axis_index(*axis, rank)?] as i64;
        }
        let is_kept = |x: Expr<'b>| {
            let is_single = x
                .ty()
                .shape()
                .is_some_and(|shape| shape.iter().all(|size| size.as_i64() == Some(1)));
            is_single && x.ty().rank() < Some(rank)
        };
        let mut aligned = Vec::new();
        for &x in operands.iter().filter(|&&x| !is_kept(x)) {
            let missing = rank.checked_sub(x.ty().rank()?)?;
            aligned.push((
                is_stored(x),
                Moved::merged(with_more_axes(x, missing)?, &order),
            ));
        }
        let costs = aligned
            .iter()
            .filter(|(is_stored, own)| !is_stored && !own.is_idle())
            .count();
        let gains = transposed
            .iter()
            .filter(|(_, own)| own.perm == perm)
            .count();
        let is_worthwhile =
            (self.pays && costs <= gains) || (costs == 0 && self.is_only_reader(lead));
        is_worthwhile.then_some(())?;

        let mut aligned = aligned.into_iter();
        let mut inputs = self.operands.clone();
        for x in inputs.iter_mut().flatten().filter(|x| !is_kept(**x)) {
            let (_, own) = aligned.next()?;
            *x = reshaped_constant(&own).unwrap_or_else(|| self.build(own));
        }
        let source = lead.builder().node(op, &inputs, 1)[0];
        Some(vec![Moved { source, perm }])
    }

    /// For an operator on one tensor, which names some of its axes.
    fn along_axes(&self, Moved { source, perm }: Moved<'b>) -> Option<Vec<Moved<'b>>> {
        let rank = perm.len();
        let own = |axis: i64| Some(perm[axis_index(axis, rank)?] as i64);
        let all_own = |axes: &[i64]| {
            axes.iter()
                .map(|&axis| own(axis))
                .collect::<Option<Vec<_>>>()
        };
        let listed = |index: usize, count: usize| match self.operand(index) {
            Some(axes) => all_own(&axes.ty().integers()?),
            None => all_own(&Vec::from_iter(0..count as i64)),
        };
        let mut op = self.op.clone();
        let mut rest = self.operands[1..].to_vec();
        let mut dropped = Vec::new();
        match &mut op {
            Op::Quantize {
                axis,
                block_size: 0,
                ..
            }
            | Op::Dequantize {
                axis,
                block_size: 0,
                ..
            } => {
                *axis = own(*axis).unwrap_or(*axis);
            }
            Op::Split { axis } => *axis = own(*axis)?,
            Op::Softmax { axis, .. } => *axis = own(*axis).filter(|&own| own + 1 == rank as i64)?,
            Op::Resize { axes, .. } => {
                *axes = Some(all_own(
                    &axes.take().unwrap_or_else(|| (0..rank as i64).collect()),
                )?);
            }
            Op::Slice => {
                let count = self.operand(1)?.known_size(0)? as usize;
                rest.resize(4, None);
                rest[2] = Some(source.list(&listed(3, count)?));
            }
            Op::Pad { .. } => {
                let axes = listed(3, rank)?;
                let given = self
                    .operand(1)?
                    .ty()
                    .integers()
                    .filter(|pads| pads.len() == 2 * axes.len())?;
                let mut pads = vec![0; 2 * rank];
                for (place, size) in given.into_iter().enumerate() {
                    pads[place / axes.len() * rank + axes[place % axes.len()] as usize] = size;
                }
                rest = vec![Some(source.list(&pads)), self.operand(2)];
            }
            Op::Gather { axis } => {
                *axis = own(*axis)?;
                let index_rank = self.operand(1)?.ty().rank().filter(|&own| own <= 1)?;
                dropped.extend((index_rank == 0).then_some(*axis));
            }
            Op::ArgReduce {
                axis, keep_dims, ..
            } => {
                *axis = own(*axis)?;
                dropped.extend((!*keep_dims).then_some(*axis));
            }
            Op::Reduce { keep_dims, .. } => {
                let axes = listed(1, 0).filter(|axes| !axes.is_empty())?;
                rest = vec![Some(source.list(&axes))];
                if !*keep_dims {
                    dropped = axes;
                }
            }
            _ => return None,
        }
        let left = perm
            .iter()
            .filter(|&&axis| !dropped.contains(&(axis as i64)));
        let perm = inverse(&inverse(&Vec::from_iter(left.copied())));
        let moved = |source| Moved {
            source,
            perm: perm.clone(),
        };
        Some(
            source
                .node(op, &rest, self.results.len())
                .into_iter()
                .map(moved)
                .collect(),
        )
    }
}

/// Whether it is a weight, perhaps in a smaller form, which a writer or an engine transposes once.
fn is_stored(x: Expr<'_>) -> bool {
    let graph = x.builder().graph();
    let unpacks = |op: &Op| matches!(op, Op::Dequantize { .. } | Op::Cast { .. });
    let producer = graph.producer(x.id()).map(|id| graph.node(id));
    let packed = producer
        .filter(|node| unpacks(node.op()))
        .and_then(|node| node.input(0));
    graph.constant(packed.unwrap_or(x.id())).is_some()
}

fn with_more_axes(x: Expr<'_>, count: usize) -> Option<Expr<'_>> {
    Some(match x.tensor() {
        _ if count == 0 => x,
        Some(tensor) => x.constant(
            tensor
                .reshape(&[&vec![1; count], tensor.shape()].concat())
                .ok()?,
        ),
        None => x.unsqueeze(0..count as i64),
    })
}

/// A constant that needs only another shape, as one with a number for each channel does.
fn reshaped_constant<'b>(moved: &Moved<'b>) -> Option<Expr<'b>> {
    let tensor = moved.source.tensor().filter(|_| moved.is_idle())?;
    let shape = Vec::from_iter(moved.perm.iter().map(|&axis| tensor.shape()[axis]));
    Some(moved.source.constant(tensor.reshape(&shape).ok()?))
}
