//! Pools of three or more spatial axes. A maximum or an average over a box can be taken one axis at a time.

use tenfold_ir::Op;
use tenfold_ir::geometry::inverse;
use tenfold_lower::operators::windows::Windows;
use tenfold_lower::{Node, Result, Task, View, row_major};
use tenfold_runtime::Size;

use super::pooling::sees_input;
use super::target::{Builder, Role};
use crate::method::Method;

pub fn role(node: Node<'_>) -> Option<Role> {
    let is_taken = matches!(node.op(), Op::Pool { kernel, .. } if kernel.len() > 2)
        && node.outputs().len() == 1
        && Windows::of(node)?.axes.iter().all(sees_input);
    is_taken.then_some(Role::Single(lower))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Pool { kind, .. } = *node.op() else {
        unreachable!("the role is for pools")
    };
    let Windows { axes, order } = Windows::of_taken(node);
    let input = builder.input(node, 0)?.permuted(&order);
    let mut volume = builder.row_major(&input);
    for (axis, window) in (1..).zip(&axes) {
        let mut shape = volume.shape.clone();
        let outer: Size = shape[..axis].iter().product();
        let inner: Size = shape[axis + 1..].iter().product();
        let lines = builder.reshape(&volume, &[outer, window.input, inner]);
        let pooled = builder.floats(&[outer, window.output, inner], &row_major(3));
        let task = Task::new(Method::Pool(kind, vec![window.taps]))
            .reading([&lines])
            .with_sizes([window.margins.before, window.margins.after]);
        builder.emit(task, &pooled);
        shape[axis] = window.output;
        volume = builder.reshape(&pooled, &shape);
    }
    Ok(volume.permuted(&inverse(&order)))
}
