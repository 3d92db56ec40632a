//! What a kernel builds from an operand that never changes, and keeps for its next calls.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use tenfold_ir::Op;

use crate::error::Result;

/// A table that one node's kernel built at its first call, such as the index of a vocabulary.
#[derive(Default)]
pub struct Memo(OnceLock<Arc<dyn Any + Send + Sync>>);

impl Memo {
    /// A place for an operator's table, if it has one that depends only on constant operands.
    pub fn of(op: &Op, is_constant: impl Fn(usize) -> bool) -> Option<Memo> {
        let is_lasting = match op {
            Op::Lookup => is_constant(0),
            Op::CountGrams { .. } => is_constant(1),
            Op::MatchText { .. } | Op::Tokenize { .. } => true,
            _ => false,
        };
        is_lasting.then(Memo::default)
    }

    pub(crate) fn get_or_build<T: Any + Send + Sync>(
        &self,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        if let Some(table) = self.0.get().and_then(|table| table.clone().downcast().ok()) {
            return Ok(table);
        }
        let table = Arc::new(build()?);
        self.0.get_or_init(|| table.clone());
        Ok(table)
    }
}
