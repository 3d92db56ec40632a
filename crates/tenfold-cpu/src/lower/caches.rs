//! A `concat` that adds rows to a decoder's [cache](crate::cache). Only the new rows are written.

use tenfold_ir::Op;
use tenfold_lower::{Element, Node, Result, View};
use tenfold_tensor::DType;

use super::target::Builder;
use crate::cache::{ORDER, ROWS};

/// With shorter rows, reading one head would skip through memory.
const MIN_ROW_BYTES: usize = 32;

/// `None` unless the first part is a cache that the caller has handed over, and the result goes back out.
pub fn appended(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Option<View>> {
    let &Op::Concat { axis } = node.op() else {
        return Ok(None);
    };
    let past = node.input(0);
    let (&[_, _, rows, depth], 2) = (past.shape(), node.inputs().count()) else {
        return Ok(None);
    };
    let element = Element::plain(past.dtype());
    let is_cache = node.axis(axis) == ROWS
        && past.dtype() != DType::Bool
        && rows.as_fixed().is_none()
        && depth
            .as_fixed()
            .is_some_and(|depth| depth * element.size() >= MIN_ROW_BYTES)
        && !node.input(1).is_empty();
    let Some(whole) = is_cache
        .then(|| builder.extending(past, node.output(), &ORDER))
        .flatten()
    else {
        return Ok(None);
    };
    let mut more = builder.stored(node.input(1))?;
    if past.is_real() {
        more = builder.converted(&more, element);
    }
    let parts = whole.parts(ROWS, [rows, more.shape[ROWS]]);
    builder.copy(&more, &parts[1]);
    Ok(Some(whole))
}
