//! The parts of attention. Its operands are `[batch, heads, tokens, depth]`.

use crate::DType;
use crate::expr::Expr;

/// The permutation between `[batch, tokens, heads, depth]` and `[batch, heads, tokens, depth]`, either way.
pub const SWAP_HEADS: &[usize] = &[0, 2, 1, 3];

/// From `[batch, tokens, heads * depth]`.
pub fn split_heads(x: Expr<'_>, heads: i64) -> Expr<'_> {
    x.split_last_axis(heads).transpose(SWAP_HEADS)
}

/// To `[batch, tokens, heads * depth]`.
pub fn merge_heads(x: Expr<'_>) -> Expr<'_> {
    x.transpose(SWAP_HEADS).merge_last_axes()
}

/// For each of `members` in equal groups, the index of its group. Both counts are scalars.
pub fn group_of_each<'b>(members: Expr<'b>, groups: Expr<'b>) -> Expr<'b> {
    members.iota() / (members / groups)
}

/// Keys or values, with each group repeated for the query's heads that read it.
pub fn repeat_for_heads<'b>(x: Expr<'b>, query: Expr<'b>) -> Expr<'b> {
    x.gather(1, group_of_each(query.size(1), x.size(1)))
}

/// `query * keys'`, unscaled.
pub fn attention_scores<'b>(query: Expr<'b>, keys: Expr<'b>) -> Expr<'b> {
    query.matmul(keys.transpose(&[0, 1, 3, 2]))
}

/// The query, and the factor of its scores, which by default is the inverse root of the depth. Where only a run tells
/// the depth, that factor goes into the query.
pub fn scale_query(query: Expr<'_>, scale: Option<f32>) -> (Expr<'_>, f32) {
    let by_depth = query
        .known_size(3)
        .map(|depth| (depth as f32).sqrt().recip());
    if let Some(scale) = scale.or(by_depth) {
        return (query, scale);
    }
    let factor = query.size(3).cast(DType::F32).rsqrt();
    (query * factor.cast(query.dtype()), 1.0)
}
