//! Fuses `softmax(scale * query * key' + mask) * value` on operands of rank 4. For a module that is run, it also takes
//! rank 3, and a key that came transposed.
//!
//! A `where` on the scores is not taken for a mask: it hides a NaN or an infinity that adding would let through.

use tenfold_ir::{BinaryOp, DType, Dim, NodeId, Op, UnaryOp, ValueId};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::arithmetic::{as_attribute, scaling};
use crate::patterns::views::view_chain;
use crate::queries::{is_one, require};
use crate::settings::Purpose;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses scaled dot-product attention, with a mask and grouped heads",
    run: |module, context| apply(module, context, &mut rule),
};

/// No exporter stacks more scalings.
const MAX_STEPS: usize = 4;

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(*rw.op(node) == Op::MatMul)?;
    let last = rw.private_producer(rw.input(node, 0)?)?;
    let (softmax, zero_nans) =
        before_zeroing_nans(rw, last).map_or((last, false), |softmax| (softmax, true));
    let Op::Softmax { axis, log: false } = *rw.op(softmax) else {
        return None;
    };
    let logits = rw.input(softmax, 0)?;
    let rank = rw.rank(logits).filter(|rank| (3..=4).contains(rank))?;
    require(axis == -1 || axis == rank as i64 - 1)?;
    let masked = rw
        .private_producer(logits)
        .map(|sum| rw.either_way(sum, BinaryOp::Add))
        .into_iter()
        .flatten();
    let mut readings = masked
        .map(|(scores, mask)| (scores, Some(mask)))
        .chain([(logits, None)]);
    readings.find_map(|(scores, mask)| fuse(rw, node, scores, mask, zero_nans))
}

/// The producer of `x` in `where(is_nan(x), 0, x)`, which is how PyTorch guards a row that a mask hides whole.
fn before_zeroing_nans(rw: &Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    require(*rw.op(node) == Op::Where)?;
    let tested = rw.unary(rw.private_producer(rw.input(node, 0)?)?, UnaryOp::IsNan)?;
    let x = rw.input(node, 2)?;
    require(tested == x && rw.value(x).uses().len() == 2)?;
    require(rw.scalar_beside(rw.input(node, 1)?, x)? == 0.0)?;
    rw.producer(x)
}

fn fuse(
    rw: &mut Rewriter<'_>,
    node: NodeId,
    scores: ValueId,
    mask: Option<ValueId>,
    zero_nans: bool,
) -> Option<()> {
    let value = rw.input(node, 1)?;
    let dtype = rw.ty(scores).dtype()?;
    let mut scale = Scale { factor: 1.0, dtype };
    let product = rw
        .private_producer(scale.take_from(rw, scores))
        .filter(|&product| *rw.op(product) == Op::MatMul)?;
    let query = scale.take_from_operand(rw, rw.input(product, 0)?);
    let transposed_key = scale.take_from_operand(rw, rw.input(product, 1)?);

    if rw.rank(rw.output(node)?)? == 3 {
        let op = Op::Attention {
            scale: scale.attribute()?,
            zero_nans,
        };
        return fuse_stacks(rw, node, op, [query, transposed_key, value], mask);
    }

    // The fused operator broadcasts all else as the products and the sum did.
    let [_, heads, ..] = dims(rw, query)?;
    let [_, groups, ..] = dims(rw, transposed_key)?;
    require(*groups == dims(rw, value)?[1] && (heads == groups || is_one(groups)))?;

    let transposition = rw
        .producer(transposed_key)
        .and_then(|node| rw.transposition(node));
    let as_given = (rw.purpose == Purpose::Run).then(|| (transposed_key, vec![0, 1, 2, 3]));
    let (mut key, mut perm) = transposition.or(as_given)?;
    perm.swap(2, 3);
    key = scale.take_from_operand(rw, key);
    let scale = scale.attribute()?;
    if !perm.is_sorted() {
        key = rw.insert(node, Op::Transpose { perm: Some(perm) }, &[key]);
    }
    let grouped = before_repetition(rw, key, query).zip(before_repetition(rw, value, query));
    let (key, value) = grouped
        .filter(|&(key, value)| {
            dims(rw, key)
                .zip(dims(rw, value))
                .is_some_and(|(k, v)| k[1] == v[1])
        })
        .unwrap_or((key, value));
    let operands: Vec<_> = [query, key, value].into_iter().chain(mask).collect();
    rw.rewrite(node, Op::Attention { scale, zero_nans }, &operands)
}

/// Operands of rank 3 become the heads of a batch of one.
fn fuse_stacks(
    rw: &mut Rewriter<'_>,
    node: NodeId,
    op: Op,
    operands: [ValueId; 3],
    mask: Option<ValueId>,
) -> Option<()> {
    let heads = rw.shape(rw.output(node)?)?.first();
    let has_all_heads = |&operand: &ValueId| {
        rw.shape(operand)
            .is_some_and(|shape| shape.len() == 3 && shape.first() == heads)
    };
    require(rw.purpose == Purpose::Run && operands.iter().all(has_all_heads))?;
    let batch = rw.add_integers(&[0]);
    let [query, transposed_key, value] =
        operands.map(|operand| rw.insert(node, Op::Unsqueeze, &[operand, batch]));
    let perm = Some(vec![0, 1, 3, 2]);
    let key = rw.insert(node, Op::Transpose { perm }, &[transposed_key]);
    let operands = Vec::from_iter([query, key, value].into_iter().chain(mask));
    let result = rw.insert(node, op, &operands);
    rw.rewrite(node, Op::Squeeze, &[result, batch])
}

fn dims<'a>(rw: &'a Rewriter<'_>, value: ValueId) -> Option<&'a [Dim; 4]> {
    rw.shape(value)?.try_into().ok()
}

struct Scale {
    factor: f64,
    dtype: DType,
}

impl Scale {
    fn attribute(&self) -> Option<f32> {
        as_attribute(self.factor, self.dtype).filter(|scale| scale.is_normal())
    }

    /// What a value is a constant multiple of. The constant joins the factor.
    fn take_from(&mut self, rw: &Rewriter<'_>, mut value: ValueId) -> ValueId {
        for _ in 0..MAX_STEPS {
            let Some((inner, factor)) = rw
                .private_producer(value)
                .and_then(|node| scaling(rw, node))
            else {
                break;
            };
            value = inner;
            self.factor *= factor;
        }
        value
    }

    /// In `f16` the operands are scaled so that their product does not overflow, so there the scaling stays.
    fn take_from_operand(&mut self, rw: &Rewriter<'_>, value: ValueId) -> ValueId {
        if self.dtype == DType::F16 {
            value
        } else {
            self.take_from(rw, value)
        }
    }
}

/// The `[batch, groups, keys, depth]` that a value repeats, each group in a row, through an `expand` of rank 5.
fn before_repetition(rw: &Rewriter<'_>, value: ValueId, query: ValueId) -> Option<ValueId> {
    let [batch, heads, keys, depth] = dims(rw, value)?;
    let [query_batch, _, queries, _] = dims(rw, query)?;
    let expand = view_chain(rw, value).find_map(|value| rw.producer_with(value, &Op::Expand))?;
    let narrow = rw.input(expand, 0)?;
    let [own_batch, groups, one, own_keys, own_depth] = rw.shape(narrow)? else {
        return None;
    };
    let [wide_batch, wide_groups, repeats, wide_keys, wide_depth] = rw.shape(rw.output(expand)?)?
    else {
        return None;
    };
    require(is_one(one) && own_batch == wide_batch && groups == wide_groups)?;
    require(groups * repeats == *heads && heads.is_at_least(&1.into()))?;
    require(own_depth == depth && wide_depth == depth && depth.is_at_least(&1.into()))?;

    // A view keeps the number of elements. So it keeps the length if it keeps the batch, and both if neither can grow.
    let cannot_grow =
        wide_batch.covers(batch) && wide_keys.covers(keys) && query_batch == wide_batch;
    require(batch == wide_batch || cannot_grow)?;
    // The fused operator stretches a single key as the `expand` did, but no format's own operators do.
    let may_stretch = rw.purpose == Purpose::Run && queries.vanishes_with(wide_keys);
    require(own_keys == wide_keys || may_stretch)?;

    let wanted = [own_batch, groups, own_keys, depth].map(Dim::clone);
    view_chain(rw, narrow).find(|&source| dims(rw, source) == Some(&wanted))
}
