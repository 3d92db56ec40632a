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
    if kernel.len() == 1 {
        return Ok(Some(as_plane(node, op)));
    }
    let rounds_up = std::mem::take(ceil_mode);
    let counts_padding = pool == Some(PoolOp::AverageWithPadding);
    let is_unpadded =
        window.padding == Padding::Explicit && window.pads.iter().all(|&pad| pad == 0);
    let is_valid = is_unpadded && !rounds_up;
    let is_same = window.padding == Padding::SameUpper && !counts_padding;
    if is_transposed {
        return Ok(cropped_afterwards(node, op, &weights));
    }
    if is_valid || is_same {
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

/// A window along a line, as one over an image of one row.
fn as_plane<'b>(node: &Expansion<'b>, mut op: Op) -> Expr<'b> {
    let add_row = |list: &mut Vec<usize>, number| {
        if !list.is_empty() {
            list.insert(0, number);
        }
    };
    match &mut op {
        Op::Pool { kernel, .. } => add_row(kernel, 1),
        Op::ConvTranspose {
            output_padding,
            output_shape,
            ..
        } => {
            add_row(output_padding, 0);
            add_row(output_shape, 1);
        }
        _ => {}
    }
    if let Op::Conv { window, .. } | Op::ConvTranspose { window, .. } | Op::Pool { window, .. } =
        &mut op
    {
        add_row(&mut window.strides, 1);
        add_row(&mut window.dilations, 1);
        window.pads = window.pads.iter().flat_map(|&pad| [0, pad]).collect();
    }
    let rest = [node.operand(1).map(with_one_row), node.operand(2)];
    node.x.unsqueeze([1]).apply_optional(op, &rest).squeeze([1])
}

/// Quantized weights get their new axis while they are integers, so that the layer still reads them directly.
fn with_one_row(weights: Expr<'_>) -> Expr<'_> {
    let builder = weights.builder();
    let producer = builder.graph().producer(weights.id());
    let node = producer.map(|id| builder.graph().node(id).clone());
    let Some(node) = node.filter(|node| {
        matches!(
            node.op(),
            Op::Dequantize {
                axis: 0 | 1,
                block_size: 0,
                ..
            }
        )
    }) else {
        return weights.unsqueeze([2]);
    };
    let mut operands = Vec::from_iter(
        node.inputs()
            .iter()
            .map(|own| own.map(|own| builder.value(own))),
    );
    operands[0] = operands[0].map(|codes| codes.unsqueeze([2]));
    builder.node(node.op().clone(), &operands, 1)[0]
}

/// A transposed convolution whose padding is not `SAME`, as a whole one and a slice.
fn cropped_afterwards<'b>(node: &Expansion<'b>, mut op: Op, weights: &[usize]) -> Option<Expr<'b>> {
    let Op::ConvTranspose {
        window,
        output_padding,
        output_shape,
        ..
    } = &mut op
    else {
        return None;
    };
    let is_cropped = window.padding == Padding::Explicit && window.pads.iter().any(|&pad| pad > 0);
    (is_cropped && output_shape.is_empty()).then_some(())?;
    let pads = std::mem::take(&mut window.pads);
    let extra = std::mem::take(output_padding);
    let (before, after) = pads.split_at(pads.len() / 2);
    let cut = |axis: usize| after[axis].checked_sub(extra.get(axis).copied().unwrap_or(0));
    let after: Vec<usize> = (0..after.len()).map(cut).collect::<Option<_>>()?;
    let is_same = |axis: usize| {
        let total = before[axis] + after[axis];
        let stride = window.strides.get(axis).copied().unwrap_or(1);
        weights.get(2 + axis) == Some(&(total + stride)) && before[axis] == total / 2
    };
    if (0..before.len()).all(is_same) {
        return None;
    }
    let mut y = node.apply(op, node.x);
    for (axis, (&before, &after)) in (1..).zip(before.iter().zip(&after)) {
        y = y.slice(
            axis,
            before as i64,
            if after == 0 {
                i64::MAX
            } else {
                -(after as i64)
            },
        );
    }
    Some(y)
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
            // Without a stride, `SAME` pads alike at every size.
            let at = |list: &[usize], axis: usize| list.get(axis).copied().unwrap_or(1);
            let is_same = |axis: usize| {
                let total = kernel[axis].saturating_sub(1) * at(&window.dilations, axis);
                let own = [axis, kernel.len() + axis].map(|place| window.pads.get(place).copied());
                at(&window.strides, axis) == 1 && own == [Some(total / 2), Some(total - total / 2)]
            };
            return Ok(NeededPadding {
                pads,
                is_same: !kernel.is_empty() && (0..kernel.len()).all(is_same),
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
