//! Group normalization. Statistics are taken channel by channel first, so that any layout is read in place.

use tenfold_ir::Op;
use tenfold_ir::geometry::channel_axis;
use tenfold_kernels::ReductionKind::Mean;
use tenfold_lower::operators::reductions::Groups;
use tenfold_lower::{Expression, Function, Node, Operand, Result, View};
use tenfold_runtime::Size;

use super::reductions::reduce;
use super::split::Split;
use super::target::{Builder, Role, Tail};
use crate::method::Method;

pub fn role(node: Node<'_>) -> Option<Role> {
    (matches!(node.op(), Op::GroupNorm { .. }) && node.reads_reals()).then_some(Role::Anchor(lower))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Op::GroupNorm {
        epsilon, layout, ..
    } = *node.op()
    else {
        unreachable!("the role is for group norms")
    };
    let x = builder.input(node, 0)?;
    let (rank, channel) = (x.rank(), channel_axis(layout, x.rank()));
    let others = (1..rank).filter(|&axis| axis != channel);
    let channels_first = x.permuted(&Vec::from_iter([0, channel].into_iter().chain(others)));
    let (images, channels) = (x.shape[0], x.shape[channel]);
    let pixels = channels_first.shape[2..].iter().product();
    let planes = builder.reshape(&channels_first, &[images, channels, pixels]);
    let [mean, variance] = statistics(builder, &planes, Groups::count(node));

    let mut factor = Expression::new(&variance.shape);
    let padded = factor.apply(
        builder,
        Function::ADD,
        Operand::Constant(epsilon),
        &variance,
    );
    let deviation = factor.push(Function::SQRT, &[padded]);
    let scale = builder.input(node, 1)?.along(1, 3);
    let scale = factor.read(builder, &scale);
    factor.push(Function::DIV, &[scale, deviation]);
    let factor = factor.emit(builder);

    let beside_x = |view: &View| {
        view.with_axes((0..rank).map(|axis| match axis {
            0 => view.axis(0),
            _ if axis == channel => view.axis(1),
            _ => view.axis(2),
        }))
    };
    let bias = builder.input(node, 2)?.along(channel, rank);
    let mut result = Expression::new(&x.shape);
    let source = result.read(builder, &x);
    let difference = result.apply(builder, Function::SUB, source, &beside_x(&mean));
    let scaled = result.apply(builder, Function::MUL, difference, &beside_x(&factor));
    result.apply(builder, Function::ADD, scaled, &bias);
    result.append(builder, tail)?;
    Ok(result.emit(builder))
}

/// The mean and the variance of each channel's group, for `[images, channels, pixels]`.
fn statistics(builder: &mut Builder<'_>, planes: &View, groups: Size) -> [View; 2] {
    let order = planes.order();
    let split = Split::new(builder, planes, &order, 2);
    let group_mean = |builder: &mut Builder<'_>, centres: Option<&View>| {
        let task = split.task(Method::Reduce(Mean)).reading(centres);
        let of_channels = split.emit(builder, task, Size::new(1));
        let by_group = of_channels.split_axis(1, groups);
        let of_groups = reduce(builder, &by_group, Mean, &[2]).broadcast(&by_group.shape);
        let repeated = builder.reshape(&of_groups, &of_channels.shape);
        builder.dense(&repeated, &order)
    };
    let mean = group_mean(builder, None);
    let variance = group_mean(builder, Some(&mean));
    [mean, variance]
}
