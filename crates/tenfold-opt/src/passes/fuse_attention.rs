//! Fuses `softmax(scale * query * key' + mask) * value` on operands of rank 4.
//!
//! A `where` on the scores is not taken for a mask: it hides a NaN or an infinity that adding would let through.

use tenfold_ir::{BinaryOp, DType, Dim, NodeId, Op, UnaryOp, ValueId};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::patterns::arithmetic::{as_attribute, scaling};
use crate::patterns::views::{view_chain, viewed};
use crate::queries::{is_one, require};

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses scaled dot-product attention, with a mask and grouped heads",
    run: |module, context| apply(module, context, &mut rule),
};

/// No exporter stacks more scalings, or more views between the heads and their projection.
const MAX_STEPS: usize = 4;

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    require(*rw.op(node) == Op::MatMul)?;
    let last = rw.private_producer(rw.input(node, 0)?)?;
    let (softmax, zero_nans) = before_zeroing_nans(rw, last).map_or((last, false), |softmax| (softmax, true));
    require(matches!(rw.op(softmax), Op::Softmax { axis: -1 | 3, log: false }))?;
    let logits = rw.input(softmax, 0).filter(|&logits| rw.rank(logits) == Some(4))?;
    let masked = rw.private_producer(logits).map(|sum| rw.either_way(sum, BinaryOp::Add)).into_iter().flatten();
    let mut readings = masked.map(|(scores, mask)| (scores, Some(mask))).chain([(logits, None)]);
    readings.find_map(|(scores, mask)| fuse(rw, node, scores, mask, zero_nans))
}

/// The producer of `x` in `where(is_nan(x), 0, x)`, which is how PyTorch guards a row that a mask hides whole.
fn before_zeroing_nans(rw: &Rewriter<'_>, node: NodeId) -> Option<NodeId> {
    require(*rw.op(node) == Op::Where)?;
    let (tested, x) = (rw.unary(rw.private_producer(rw.input(node, 0)?)?, UnaryOp::IsNan)?, rw.input(node, 2)?);
    require(tested == x && rw.value(x).uses().len() == 2 && rw.scalar_beside(rw.input(node, 1)?, x)? == 0.0)?;
    rw.producer(x)
}

fn fuse(rw: &mut Rewriter<'_>, node: NodeId, scores: ValueId, mask: Option<ValueId>, zero_nans: bool) -> Option<()> {
    let (value, dtype) = (rw.input(node, 1)?, rw.ty(scores).dtype()?);
    let mut scale = Scale { factor: 1.0, dtype };
    let product = rw.private_producer(scale.take_from(rw, scores)).filter(|&product| *rw.op(product) == Op::MatMul)?;
    let query = scale.take_from_operand(rw, rw.input(product, 0)?);
    let transposed_key = scale.take_from_operand(rw, rw.input(product, 1)?);

    let [batch, heads, queries, _] = dims(rw, query)?;
    let ([key_batch, groups, _, keys], [value_batch, value_groups, values, depth]) =
        (dims(rw, transposed_key)?, dims(rw, value)?);
    require(batch == key_batch && batch == value_batch && groups == value_groups && keys == values)?;
    require(heads == groups || is_one(groups))?;
    let keeps_shape = |mask| rw.fits_within(mask, scores) || has_pinned_size(rw, node, [batch, heads, queries, depth]);
    require(mask.is_none_or(keeps_shape))?;

    let (mut key, mut perm) = rw.transposition(rw.producer(transposed_key)?)?;
    perm.swap(2, 3);
    key = scale.take_from_operand(rw, key);
    let scale = as_attribute(scale.factor, dtype).filter(|scale| scale.is_normal())?;
    if !perm.is_sorted() {
        key = rw.insert(node, Op::Transpose { perm: Some(perm) }, &[key]);
    }
    let grouped = before_repetition(rw, key).zip(before_repetition(rw, value));
    let (key, value) = grouped
        .filter(|&(key, value)| dims(rw, key).zip(dims(rw, value)).is_some_and(|(k, v)| k[1] == v[1]))
        .unwrap_or((key, value));
    let operands: Vec<_> = [query, key, value].into_iter().chain(mask).collect();
    rw.rewrite(node, Op::Attention { scale, zero_nans }, &operands)
}

fn dims<'a>(rw: &'a Rewriter<'_>, value: ValueId) -> Option<&'a [Dim; 4]> {
    rw.shape(value)?.try_into().ok()
}

struct Scale {
    factor: f64,
    dtype: DType,
}

impl Scale {
    /// What a value is a constant multiple of. The constant joins the factor.
    fn take_from(&mut self, rw: &Rewriter<'_>, mut value: ValueId) -> ValueId {
        for _ in 0..MAX_STEPS {
            let Some((inner, factor)) = rw.private_producer(value).and_then(|node| scaling(rw, node)) else { break };
            (value, self.factor) = (inner, self.factor * factor);
        }
        value
    }

    /// In `f16` the operands are scaled so that their product does not overflow, so there the scaling stays.
    fn take_from_operand(&mut self, rw: &Rewriter<'_>, value: ValueId) -> ValueId {
        if self.dtype == DType::F16 { value } else { self.take_from(rw, value) }
    }
}

/// The `[batch, groups, keys, depth]` that a value repeats, each group in a row, through an `expand` of rank 5.
fn before_repetition(rw: &Rewriter<'_>, value: ValueId) -> Option<ValueId> {
    let [batch, heads, keys, depth] = dims(rw, value)?;
    let expand = view_chain(rw, value).find_map(|value| rw.producer_with(value, &Op::Expand))?;
    let (narrow, wide) = (rw.input(expand, 0)?, rw.output(expand)?);
    let [_, groups, repeats, ..] = rw.shape(wide)? else { return None };
    let repeated = |repeats: &Dim| [batch, groups, repeats, keys, depth].map(Dim::clone);
    require(rw.shape(narrow)? == repeated(&1.into()) && rw.shape(wide)? == repeated(repeats))?;
    require(groups * repeats == *heads && heads.is_at_least(&1.into()))?;
    view_chain(rw, narrow).find(|&source| dims(rw, source) == Some(&[batch, groups, keys, depth].map(Dim::clone)))
}

/// Whether the only reader of the result, a product behind some views or in a composite, fails unless the result has
/// this many elements. A mask that stretched the scores would then have been an error already.
fn has_pinned_size(rw: &Rewriter<'_>, node: NodeId, shape: [&Dim; 4]) -> bool {
    let count = |dims: &mut dyn Iterator<Item = &Dim>| dims.fold(Dim::from(1), |count, dim| &count * dim);
    let pinned_count = || {
        let (mut value, mut block) = (rw.output(node)?, rw.node(node).block());
        for _ in 0..=MAX_STEPS {
            let reader = rw.sole_reader(value).filter(|&reader| rw.input(reader, 0) == Some(value))?;
            require(rw.node(reader).block() == block)?;
            if let (Op::Composite { .. }, &[body]) = (rw.op(reader), rw.node(reader).bodies()) {
                (value, block) = (*rw.block(body).inputs().first()?, body);
                continue;
            }
            if *rw.op(reader) == Op::MatMul {
                let ([rows @ .., _], [depth, _]) = (rw.shape(value)?, rw.shape(rw.input(reader, 1)?)?) else {
                    return None;
                };
                return Some(count(&mut rows.iter().chain([depth])));
            }
            require(viewed(rw, reader).is_some() || rw.transposition(reader).is_some())?;
            value = rw.output(reader)?;
        }
        None
    };
    pinned_count() == Some(count(&mut shape.into_iter()))
}
