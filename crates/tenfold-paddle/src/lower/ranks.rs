//! Values whose rank only a run tells, although the file states one.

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
    pub fn unless(
        self,
        differs: Term<'c>,
        other: impl FnOnce() -> Term<'c>,
        cause: &str,
    ) -> Result<Term<'c>> {
        let canvas = self.canvas;
        if differs.is_false() {
            return Ok(self);
        }
        if canvas.ranks.get() == Ranks::Stated {
            return Ok(self.refused_if(differs, cause));
        }
        canvas.ranks.set(Ranks::Open);
        canvas.either(differs, || Ok(other()), || Ok(self))
    }
}
