//! Values whose rank only a run tells, although the file states one.

use tenfold_ir::{DType, Op};

use super::Term;
use crate::Result;

/// How a reading of the program treats such values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ranks {
    /// There has been none so far.
    #[default]
    Certain,
    /// There has been one, so the file's ranks no longer hold. Reading fails at an operator that needs a rank.
    Open,
    /// They have the stated rank, and a run in which they would not is refused.
    Stated,
}

impl<'c> Term<'c> {
    /// This value, unless `differs` holds in a run. Then it is `other`, which has another rank.
    pub fn unless(self, differs: Term<'c>, other: impl FnOnce() -> Term<'c>, cause: &str) -> Result<Term<'c>> {
        let canvas = self.canvas;
        if differs.tensor().is_some_and(|flag| flag.bytes() == [0]) {
            return Ok(self);
        }
        if canvas.ranks.get() == Ranks::Stated {
            return Ok(self.refused_if(differs, cause));
        }
        canvas.ranks.set(Ranks::Open);
        canvas.either(differs, || Ok(other()), || Ok(self))
    }

    /// This value, but a run fails if the condition holds. The graph has no assertion, so this takes an index that is
    /// out of range, at a node that is named after the cause.
    pub fn refused_if(self, condition: Term<'c>, cause: &str) -> Term<'c> {
        let guarded = self.unsqueeze([0]).then(Op::Gather { axis: 0 }, &[condition.scalar().cast(DType::I64)]);
        let mut graph = self.canvas.graph();
        graph.producer(guarded.id).into_iter().for_each(|node| graph.set_node_name(node, cause));
        guarded
    }
}
