//! Variables that a run may leave unset, because only one side of a branch sets them. Such a variable holds a stand-in,
//! and a flag goes with it through further branches and loops.

use tenfold_ir::{BlockId, Op, Tensor, Type};

use super::refused_if;
use super::{Expr, Scope};

impl<'c> Scope<'c> {
    pub(super) fn may_be_unset(&self, expr: Expr<'c>) -> bool {
        self.unset_if.contains_key(&expr.id())
    }

    /// The flag that tells in a run whether a value only stands in.
    pub(super) fn is_unset(&self, expr: Expr<'c>) -> Expr<'c> {
        self.unset_if
            .get(&expr.id())
            .copied()
            .unwrap_or_else(|| self.builder.constant(Tensor::scalar(false)))
    }

    /// Gives each value its flag.
    pub(super) fn flag(&mut self, exprs: impl IntoIterator<Item = Expr<'c>>, flags: &[Expr<'c>]) {
        self.unset_if.extend(
            exprs
                .into_iter()
                .map(|expr| expr.id())
                .zip(flags.iter().copied()),
        );
    }

    /// A value for use, which fails a run in which it only stands in.
    pub(super) fn checked(&self, expr: Expr<'c>) -> Expr<'c> {
        let Some(&is_unset) = self.unset_if.get(&expr.id()) else {
            return expr;
        };
        refused_if(
            expr,
            is_unset,
            "a variable is read that only the other side of a branch sets",
        )
    }

    /// What a side gives for a variable that only the other side sets. It is empty, as an unset array is in Paddle.
    pub(super) fn stand_in(&mut self, other: Expr<'c>) -> Expr<'c> {
        let builder = self.builder;
        if let Type::Sequence(item) = other.ty() {
            return builder.apply(
                Op::MakeSequence {
                    dtype: item.dtype(),
                },
                &[],
            );
        }
        let shape = vec![0; other.ty().rank().unwrap_or(1)];
        let zeros = Tensor::new(&shape, vec![0i64; usize::from(shape.is_empty())]);
        let empty = builder
            .constant(zeros.unwrap_or(Tensor::scalar(0i64)))
            .cast(other.dtype());
        self.flag([empty], &[builder.constant(Tensor::scalar(true))]);
        empty
    }

    /// An `if` with these blocks, which gives one value of each pair, with its flag.
    pub(super) fn choose(
        &mut self,
        condition: Expr<'c>,
        blocks: [BlockId; 2],
        pairs: &[[Expr<'c>; 2]],
    ) -> Vec<Expr<'c>> {
        let is_flagged = |index: &usize| pairs[*index].iter().any(|&expr| self.may_be_unset(expr));
        let flagged: Vec<_> = (0..pairs.len()).filter(is_flagged).collect();
        for (side, block) in blocks.into_iter().enumerate() {
            let flags = flagged
                .iter()
                .map(|&index| self.is_unset(pairs[index][side]));
            let outputs = Vec::from_iter(pairs.iter().map(|pair| pair[side]).chain(flags));
            self.builder
                .within(block, || self.builder.set_outputs(&outputs));
        }
        let mut results = self.builder.branch(condition, blocks);
        let flags = results.split_off(pairs.len());
        self.flag(flagged.iter().map(|&index| results[index]), &flags);
        results
    }
}
