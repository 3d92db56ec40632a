//! Pools of one or two spatial axes.

use tenfold_ir::{Op, PoolOp};
use tenfold_kernels::Pooling;
use tenfold_lower::operators::windows::{MAX_DISTANCE, Taps, WindowAxis, Windows};
use tenfold_lower::{Element, Node, Result, Task, View};

use super::quantized::floats_or_bytes;
use super::sums::Input;
use super::target::{Builder, Role};
use crate::method::Method;

pub fn role(node: Node<'_>) -> Option<Role> {
    let Op::Pool { kernel, .. } = node.op() else {
        return None;
    };
    let is_taken = kernel.len() <= 2
        && node.outputs().len() == 1
        && Windows::of(node)?.axes.iter().all(sees_input);
    is_taken.then_some(Role::Single(lower))
}

/// What a window of nothing but padding gives is left to the reference kernel.
pub fn sees_input(axis: &WindowAxis) -> bool {
    let Taps {
        kernel,
        stride,
        dilation,
    } = axis.taps;
    let before = axis.margins.before;
    kernel <= MAX_DISTANCE
        && axis.input >= dilation
        && before <= (kernel - 1) * dilation
        && (axis.output - 1) * stride < axis.input + before
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let image = floats_or_bytes(builder, node.input(0))?;
    Ok(pooled(builder, node, &image))
}

/// Pools an image of floats or of quantized bytes. The result is floats, or for a maximum perhaps such bytes.
pub fn pooled(builder: &mut Builder<'_>, node: Node<'_>, image: &View) -> View {
    let Op::Pool { kind, .. } = *node.op() else {
        unreachable!("the role is for pools")
    };
    let Windows { axes, order } = Windows::of_taken(node);
    let image = image.permuted(&order);
    let input = Input::image(builder, &image, &axes);
    let keeps_bytes = kind == PoolOp::Max
        && image.element.affine.is_some()
        && image.shape[image.rank() - 1] >= Pooling::LEAST_BYTE_CHANNELS;
    let element = if keeps_bytes {
        image.element
    } else {
        Element::FLOAT
    };
    let output = builder.allocate(element, node.shape(), &order);
    let task = Task::new(Method::Pool(
        kind,
        axes.iter().map(|axis| axis.taps).collect(),
    ))
    .reading([&input.view])
    .with_sizes(axes.iter().map(|axis| axis.margins.before))
    .with_sizes(axes.iter().map(|axis| axis.margins.after));
    builder.emit(task, &output.permuted(&order));
    output
}
