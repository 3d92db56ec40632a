//! Makes a `pad` with zeros the padding of the convolution or average pool that reads it.

use tenfold_ir::geometry::spatial;
use tenfold_ir::{Layout, NodeId, Op, PadMode, Padding, PoolOp};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Makes zero padding part of the convolution or average pool that reads it",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(matches!(rw.op(node), Op::Conv { .. } | Op::Pool { .. }))?;
    let pad = rw.private_producer(rw.input(node, 0)?)?;
    let mode = PadMode::Constant;
    require(*rw.op(pad) == Op::Pad { mode })?;
    if let Some(value) = rw.input(pad, 2) {
        require(rw.scalar(value)? == 0.0)?;
    }

    let mut op = rw.op(node).clone();
    let (window, pool_kernel) = match &mut op {
        Op::Conv { window, .. } => (window, None),
        Op::Pool {
            kind,
            window,
            kernel,
            ceil_mode: false,
            ..
        } => {
            let counts_padding = match kind {
                PoolOp::AverageWithPadding => true,
                PoolOp::Average => window.pads.iter().all(|&pad| pad == 0),
                PoolOp::Max => false,
            };
            require(counts_padding)?;
            *kind = PoolOp::AverageWithPadding;
            (window, Some(kernel))
        }
        _ => return None,
    };
    require(window.padding == Padding::Explicit)?;
    let mut pads = spatial_pads(rw, pad, window.layout)?;
    for (added, &own) in pads.iter_mut().zip(&window.pads) {
        *added = added.checked_add(own)?;
    }
    require(pads.iter().all(|&pad| i32::try_from(pad).is_ok()))?;
    // Engines refuse a pool whose window can lie wholly in the padding.
    if let Some(kernel) = pool_kernel {
        let mut sides = pads.iter().zip(kernel.iter().cycle());
        require(sides.all(|(pad, size)| pad < size))?;
    }
    window.pads = pads;

    let mut operands = rw.node(node).inputs().to_vec();
    operands[0] = rw.input(pad, 0);
    rw.rewrite_with_gaps(node, op, &operands)
}

/// The padding before each spatial axis and then after each, if there is no other and nothing is cropped.
fn spatial_pads(rw: &Rewriter<'_>, pad: NodeId, layout: Layout) -> Option<Vec<usize>> {
    let rank = rw.rank(rw.input(pad, 0)?)?;
    let listed = rw.integers(pad, 1)?;
    let axes = if rw.input(pad, 3).is_some() {
        rw.axes(pad, 3, rank)?
    } else {
        (0..rank).collect()
    };
    require(listed.len() == 2 * axes.len() && !axes.is_empty())?;
    let mut pads = Vec::new();
    for side in listed.chunks(axes.len()) {
        let mut whole = vec![0; rank];
        for (&axis, &size) in axes.iter().zip(side) {
            whole[axis] = usize::try_from(size).ok()?;
        }
        let count_padded = |sizes: &[usize]| sizes.iter().filter(|&&size| size > 0).count();
        require(count_padded(spatial(layout, &whole)) == count_padded(&whole))?;
        pads.extend(spatial(layout, &whole));
    }
    Some(pads)
}
