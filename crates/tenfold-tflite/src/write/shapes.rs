//! The shapes that a file states for tensors with dynamic sizes. LiteRT uses them until an input is resized.

use std::collections::HashMap;

use tenfold_ir::{Dim, Symbol};

use super::draft::Draft;
use crate::kept::Kept;

/// The largest size that is tried for a source that states none is 2 to this power.
const MAX_DOUBLINGS: u32 = 10;

/// A size for each symbol of a subgraph's inputs.
#[derive(Default)]
pub struct DefaultSizes(HashMap<Symbol, i64>);

impl DefaultSizes {
    /// Those that the source stated. Without any, the batch is 1 and the rest just large enough for every window.
    pub fn of(draft: &Draft, kept: &Kept) -> DefaultSizes {
        let with_guess = |guess: i64| {
            let mut sizes = HashMap::new();
            for input in draft.inputs.iter().map(|input| &draft.slots[input.0]) {
                let stated = input
                    .name
                    .as_ref()
                    .and_then(|name| kept.default_shape(&draft.name, name));
                for (axis, dim) in input.ty.shape().unwrap_or_default().iter().enumerate() {
                    let Some(symbol) = dim.as_symbol() else {
                        continue;
                    };
                    let stated = stated
                        .and_then(|shape| shape.get(axis))
                        .map(|&size| size as i64);
                    sizes
                        .entry(symbol.clone())
                        .or_insert(stated.unwrap_or(if axis == 0 { 1 } else { guess }));
                }
            }
            DefaultSizes(sizes)
        };
        let dims = || {
            draft
                .slots
                .iter()
                .filter_map(|slot| slot.ty.shape())
                .flatten()
                .filter(|dim| dim.as_i64().is_none())
        };
        let leaves_elements =
            |sizes: &DefaultSizes| dims().all(|dim| sizes.value(dim).is_none_or(|size| size > 0));
        (0..=MAX_DOUBLINGS)
            .map(|power| with_guess(1 << power))
            .find(leaves_elements)
            .unwrap_or_else(|| with_guess(1))
    }

    fn value(&self, dim: &Dim) -> Option<i64> {
        dim.substitute(&|symbol| self.0.get(symbol).map_or(Dim::UNKNOWN, |&size| size.into()))
            .as_i64()
    }

    /// What to state for a size. One that only a run tells is 1.
    pub fn stated(&self, dim: &Dim) -> i32 {
        self.value(dim)
            .and_then(|size| i32::try_from(size).ok())
            .filter(|&size| size >= 0)
            .unwrap_or(1)
    }
}
