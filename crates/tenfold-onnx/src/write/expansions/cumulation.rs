//! Running products and running log-sums, as a scan.

use tenfold_ir::ReduceOp;
use tenfold_ir::expr::Expr;

use super::{Expansion, Replacement};

pub fn expand<'b>(
    node: &Expansion<'_, 'b>,
    kind: ReduceOp,
    exclusive: bool,
    reverse: bool,
) -> Replacement<'b> {
    let x = node.typed()?;
    let Some(&[axis]) = node.operand(1)?.integers().as_deref() else {
        return Ok(None);
    };
    let mut swap = Vec::from_iter(0..x.rank()? as usize);
    swap.swap(0, x.axis(axis)? as usize);
    let in_order = |steps: Expr<'b>| {
        if reverse {
            steps.strided_slice(0, -1, i64::MIN, -1)
        } else {
            steps
        }
    };
    let steps = in_order(x.transpose(&swap));
    let neutral = if kind == ReduceOp::Prod {
        1.0
    } else {
        f64::NEG_INFINITY
    };
    let start = x.number(neutral).expand(steps.sizes(1, None));
    let results = x.builder().scan(&[start], &[steps], |pair| {
        let next = x.builder().stack(0, pair).reduce(kind, &[0]);
        vec![next, if exclusive { pair[0] } else { next }]
    });
    Ok(Some(in_order(results[1]).transpose(&swap)))
}
