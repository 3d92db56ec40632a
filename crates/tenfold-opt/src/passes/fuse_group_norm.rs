//! Fuses a group norm that is spelled as an instance norm between two reshapes, as PyTorch exports it. Where the
//! channels are last, those reshapes would change the layout twice.

use tenfold_ir::{Layout, NodeId, Op, ValueId};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses an instance norm between two reshapes into a group norm",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(rw.op(node).is_reshape())?;
    let norm = rw.private_producer(rw.input(node, 0)?)?;
    let Op::GroupNorm {
        groups: None,
        epsilon,
        layout: layout @ Layout::ChannelsFirst,
    } = *rw.op(norm)
    else {
        return None;
    };
    let grouped = rw.input(norm, 0)?;
    let grouping = rw
        .producer(grouped)
        .filter(|&reshape| rw.op(reshape).is_reshape() && !rw.is_quantized(reshape))?;
    let x = rw
        .input(grouping, 0)
        .filter(|&x| rw.output(node).is_some_and(|y| rw.have_same_shape(x, y)))?;
    let ([images, channels, _, ..], [own_images, groups, ..]) = (rw.shape(x)?, rw.shape(grouped)?)
    else {
        return None;
    };
    let (channels, groups) = (channels.as_i64()?, groups.as_i64()?);
    require(images == own_images && groups > 0 && channels > 0 && channels % groups == 0)?;

    // Exporters scale by ones and add zeros here, and apply each channel's own numbers afterwards.
    let uniform = |index: usize| {
        rw.input(norm, index)
            .filter(|&value| rw.uniform(value).is_some())
    };
    let parameters = [uniform(1)?, uniform(2)?];
    let [scale, bias] = parameters.map(|parameter| for_each_channel(rw, node, parameter, channels));
    let groups = Some(groups as usize);
    rw.rewrite(
        node,
        Op::GroupNorm {
            groups,
            epsilon,
            layout,
        },
        &[x, scale, bias],
    )
}

fn for_each_channel(
    rw: &mut Rewriter<'_>,
    node: NodeId,
    uniform: ValueId,
    channels: i64,
) -> ValueId {
    let [zero, length] = [0, channels].map(|number| rw.add_integers(&[number]));
    let first = rw.insert(node, Op::Gather { axis: 0 }, &[uniform, zero]);
    rw.insert(node, Op::Expand, &[first, length])
}
