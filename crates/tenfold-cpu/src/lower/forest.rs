//! Decision trees on many rows.

use tenfold_ir::Op;
use tenfold_lower::{Node, Result, Task, View, row_major};

use super::target::{Builder, Role};
use crate::method::Method;

/// Fewer rows are not worth another thread.
const MIN_ROWS: usize = 16;

pub fn role(node: Node<'_>) -> Option<Role> {
    let is_taken = matches!(node.op(), Op::Forest { .. })
        && node.is_constant_from(1)
        && node.input(0).shape()[0] >= MIN_ROWS;
    is_taken.then_some(Role::Single(lower))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let input = builder.input(node, 0)?;
    let input = builder.row_major(&input);
    let output = builder.floats(node.shape(), &row_major(2));
    let constants = node
        .inputs_from(1)
        .map(|constant| Ok(Some(builder.weight(constant)?.clone().into())));
    let method = Method::Forest(
        Box::new(node.op().clone()),
        constants.collect::<Result<_>>()?,
    );
    builder.emit(Task::new(method).reading([&input]), &output);
    Ok(output)
}
