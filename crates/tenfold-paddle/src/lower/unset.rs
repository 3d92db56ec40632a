//! Variables that a run may leave unset, because only one side of a branch sets them. Such a variable holds a stand-in,
//! and a flag goes with it through further branches and loops.

use tenfold_ir::{BlockId, Op, Tensor, Type};

use super::{Scope, Term};

impl<'c> Scope<'c> {
    pub(super) fn may_be_unset(&self, term: Term<'c>) -> bool {
        self.unset_if.contains_key(&term.id)
    }

    /// The flag that tells in a run whether a value only stands in.
    pub(super) fn is_unset(&self, term: Term<'c>) -> Term<'c> {
        self.unset_if
            .get(&term.id)
            .copied()
            .unwrap_or_else(|| self.canvas.constant(Tensor::scalar(false)))
    }

    /// Gives each value its flag.
    pub(super) fn flag(&mut self, terms: impl IntoIterator<Item = Term<'c>>, flags: &[Term<'c>]) {
        self.unset_if.extend(
            terms
                .into_iter()
                .map(|term| term.id)
                .zip(flags.iter().copied()),
        );
    }

    /// A value for use, which fails a run in which it only stands in.
    pub(super) fn checked(&self, term: Term<'c>) -> Term<'c> {
        let Some(&is_unset) = self.unset_if.get(&term.id) else {
            return term;
        };
        term.refused_if(
            is_unset,
            "a variable is read that only the other side of a branch sets",
        )
    }

    /// What a side gives for a variable that only the other side sets. It is empty, as an unset array is in Paddle.
    pub(super) fn stand_in(&mut self, other: Term<'c>) -> Term<'c> {
        let canvas = self.canvas;
        if let Type::Sequence(item) = other.ty() {
            return canvas.op(
                Op::MakeSequence {
                    dtype: item.dtype(),
                },
                &[],
            );
        }
        let shape = vec![0; other.ty().rank().unwrap_or(1)];
        let zeros = Tensor::new(&shape, vec![0i64; usize::from(shape.is_empty())]);
        let empty = canvas
            .constant(zeros.unwrap_or(Tensor::scalar(0i64)))
            .cast(other.dtype());
        self.flag([empty], &[canvas.constant(Tensor::scalar(true))]);
        empty
    }

    /// An `if` with these blocks, which gives one value of each pair, with its flag.
    pub(super) fn choose(
        &mut self,
        condition: Term<'c>,
        blocks: [BlockId; 2],
        pairs: &[[Term<'c>; 2]],
    ) -> Vec<Term<'c>> {
        let is_flagged = |index: &usize| pairs[*index].iter().any(|&term| self.may_be_unset(term));
        let flagged: Vec<_> = (0..pairs.len()).filter(is_flagged).collect();
        let outputs = |side: usize| {
            let flags = flagged
                .iter()
                .map(|&index| self.is_unset(pairs[index][side]));
            Vec::from_iter(pairs.iter().map(|pair| pair[side]).chain(flags))
        };
        let mut results = self.canvas.choose(
            condition,
            [(blocks[0], &outputs(0)), (blocks[1], &outputs(1))],
        );
        let flags = results.split_off(pairs.len());
        self.flag(flagged.iter().map(|&index| results[index]), &flags);
        results
    }
}
