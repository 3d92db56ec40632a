//! Brings convolutions and pools to the forms that the format has: channels last, and `SAME` padding or none.

use tenfold_ir::expr::Expr;
use tenfold_ir::geometry::{spatial, window_axes};
use tenfold_ir::{Dim, Layout, Op, PadMode, Padding, PoolOp, Type, Window};

use super::expansions::Expansion;
use super::{Result, inexpressible};

/// Takes a node one step nearer to those forms, unless it has one.
pub fn expand<'b>(node: &Expansion<'b>, op: &Op) -> Result<Option<Expr<'b>>> {
    let mut op = op.clone();
    let weights = node
        .operand(1)
        .and_then(|weights| weights.ty().as_tensor()?.static_shape());
    let weights = weights.unwrap_or_default();
    let is_transposed = matches!(op, Op::ConvTranspose { .. });
    let mut no_ceil_mode = false;
    let (window, kernel, pool, ceil_mode) = match &mut op {
        Op::Conv { window, .. } | Op::ConvTranspose { window, .. } => (
            window,
            spatial(Layout::ChannelsFirst, &weights),
            None,
            &mut no_ceil_mode,
        ),
        Op::Pool {
            window,
            kernel,
            kind,
            ceil_mode,
            ..
        } => (window, &kernel[..], Some(*kind), ceil_mode),
        _ => return Ok(None),
    };
    if window.layout == Layout::ChannelsFirst {
        window.layout = Layout::ChannelsLast;
        return node.with_channels_last(op).map(Some);
    }
    let rounds_up = std::mem::take(ceil_mode);
    let counts_padding = pool == Some(PoolOp::AverageWithPadding);
    let is_unpadded =
        window.padding == Padding::Explicit && window.pads.iter().all(|&pad| pad == 0);
    let is_valid = is_unpadded && !rounds_up;
    let is_same = window.padding == Padding::SameUpper && !counts_padding;
    if is_transposed || is_valid || is_same {
        return Ok(None);
    }

    let needed = NeededPadding::of(node, window, kernel, rounds_up)?;
    window.pads.clear();
    if needed.is_same && !counts_padding {
        window.padding = Padding::SameUpper;
        return Ok(Some(node.apply(op, node.x)));
    }
    window.padding = Padding::Explicit;
    let would_count_padding =
        pool == Some(PoolOp::Average) && needed.pads.iter().any(|&pad| pad > 0);
    if would_count_padding || (counts_padding && rounds_up) {
        inexpressible!("its padding is neither SAME nor VALID");
    }
    let x = node.x;
    let (before, after) = needed.pads.split_at(needed.pads.len() / 2);
    let pads = x.list(&[&[0], before, &[0, 0], after, &[0]].concat());
    let value = match pool {
        Some(PoolOp::Max) => x.number(f64::NEG_INFINITY),
        _ => x.number(0.0),
    };
    let padded = x.apply(
        Op::Pad {
            mode: PadMode::Constant,
        },
        &[pads, value],
    );
    Ok(Some(node.apply(op, padded)))
}

/// The padding that a node's windows reach into.
struct NeededPadding {
    /// That before each spatial axis, and then that after each.
    pads: Vec<i64>,
    is_same: bool,
}

impl NeededPadding {
    fn of(
        node: &Expansion<'_>,
        window: &Window,
        kernel: &[usize],
        rounds_up: bool,
    ) -> Result<NeededPadding> {
        let input = image_shape(&node.x.ty()).filter(|input| input.len() == kernel.len() + 2);
        let Some((input, output)) = input.zip(image_shape(&node.result)) else {
            if window.padding != Padding::Explicit || rounds_up {
                inexpressible!("the size of its input must be known");
            }
            let pads = window.pads.iter().map(|&pad| pad as i64).collect();
            return Ok(NeededPadding {
                pads,
                is_same: false,
            });
        };
        let same = Window {
            padding: Padding::SameUpper,
            ..window.clone()
        };
        let own = window_axes(window, &input, &output, kernel);
        let same = window_axes(&same, &input, &output, kernel);
        let pairs = || own.iter().zip(&same);
        let before = own.iter().map(|axis| axis.before);
        // What the last window needs beyond the input.
        let after = pairs().map(|(own, same)| (same.before + same.after - own.before).max(0));
        Ok(NeededPadding {
            pads: before.chain(after).map(|pad| pad as i64).collect(),
            is_same: pairs().all(|(own, same)| {
                own.before == same.before && own.output == own.input.div_ceil(own.stride)
            }),
        })
    }
}

/// The shape of one image with one channel, which is last, if its spatial sizes are constants.
fn image_shape(ty: &Type) -> Option<Vec<usize>> {
    let sizes = spatial(Layout::ChannelsLast, ty.shape()?)
        .iter()
        .map(Dim::as_usize);
    [Some(1)]
        .into_iter()
        .chain(sizes)
        .chain([Some(1)])
        .collect()
}
