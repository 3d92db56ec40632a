//! Runs that Paddle would fail, or would answer with another rank than the graph has.

use tenfold_ir::expr::Expr;

/// Whether a condition is known not to hold.
pub fn is_false(condition: Expr<'_>) -> bool {
    condition.tensor().is_some_and(|flag| flag.bytes() == [0])
}

/// `value`, but a run fails if the condition holds. The graph has no assertion, so this takes an index that is out of
/// range, at a node that is named after the cause.
pub fn refused_if<'c>(value: Expr<'c>, condition: Expr<'c>, cause: &str) -> Expr<'c> {
    if is_false(condition) {
        return value;
    }
    // The index is not into the value itself, since nothing checks one into an empty tensor.
    let zero = value.list(&[0]).gather(0, condition.scalar().to_i64());
    let check = value.builder().graph().producer(zero.id());
    if let Some(node) = check {
        value.builder().graph().set_node_name(node, cause);
    }
    value.unsqueeze([0]).gather(0, zero)
}
