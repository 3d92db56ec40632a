//! The settings that the passes read from their context.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tenfold_ir::{PassConfig, PassContext};

/// What the optimized module is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// It is written to a file, so every node counts.
    #[default]
    Store,
    /// It is run at once. Weights are not read or copied just to save a node that costs a delegate nothing.
    Run,
}

impl PassConfig for Purpose {}

/// The bytes by which one run of the pipeline may grow a module's constants. The default is 32 KiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FoldBudget(pub usize);

impl Default for FoldBudget {
    fn default() -> Self {
        FoldBudget(32 * 1024)
    }
}

impl PassConfig for FoldBudget {}

/// What is left of the [`FoldBudget`]. The pipeline puts one in the context, for all of its passes and rounds.
#[derive(Debug)]
pub(crate) struct Growth {
    limit: usize,
    left: AtomicUsize,
}

impl PassConfig for Growth {}

impl Growth {
    pub fn new(context: &PassContext) -> Growth {
        let FoldBudget(limit) = context.config().copied().unwrap_or_default();
        Growth {
            limit,
            left: limit.into(),
        }
    }

    pub fn left(&self) -> usize {
        self.left.load(Relaxed)
    }

    /// Books a change if it fits. What a change frees pays back earlier growth, but is never saved up.
    pub fn book(&self, added: usize, freed: usize) -> Option<()> {
        let after = |left: usize| {
            Some(
                left.saturating_add(freed)
                    .checked_sub(added)?
                    .min(self.limit),
            )
        };
        self.left
            .fetch_update(Relaxed, Relaxed, after)
            .ok()
            .map(drop)
    }
}
