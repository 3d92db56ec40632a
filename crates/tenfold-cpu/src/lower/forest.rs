//! Decision trees on many rows.

use tenfold_ir::Op;
use tenfold_runtime::{StaticNode, Trace};

use super::{Builder, Result, Role, constant_from};
use crate::kernel::Kernel;
use crate::shared_rows::SharedRows;
use crate::view::{View, row_major};

/// Fewer rows are not worth another thread.
const MIN_ROWS: usize = 16;

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let is_taken = matches!(node.op, Op::Forest { .. })
        && constant_from(1, node, trace)
        && trace[node.input(0)?].shape[0] >= MIN_ROWS;
    is_taken.then_some(Role::Single(lower))
}

fn lower(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let input = builder.input(node, 0);
    let (input, output) = (
        builder.row_major(&input),
        builder.floats(builder.output_shape(node), &row_major(2)),
    );
    let constants = (1..node.inputs.len())
        .map(|index| Some(builder.weight(node, index).clone().into()))
        .collect();
    let columns = [input.shape[1], output.shape[1]];
    let kernel = SharedRows {
        op: node.op.clone(),
        constants,
        rows: input.shape[0],
        columns,
    };
    builder.emit("forest", Kernel::SharedRows(kernel), &[&input], &output);
    Ok(output)
}
