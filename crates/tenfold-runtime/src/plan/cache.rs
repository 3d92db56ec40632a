//! The stages and bindings that were used last, within one bound for the whole model.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tenfold_ir::RunContext;
use tenfold_ops::EvalError;

use super::{Binding, Position};
use crate::execute::Frame;

/// What is kept beside the [`ALWAYS_KEPT`] bindings of each place.
const MAX_BYTES: usize = 8 << 20;
/// Without these, a model that is larger than the bound would push out its own beginning.
const ALWAYS_KEPT: usize = 2;
/// These keep a search short.
const MAX_CLASSES: usize = 64;
const MAX_BINDINGS: usize = 64;

/// A function's number, and a position in it.
pub type Place = (usize, Position);

struct Kept {
    binding: Arc<Binding>,
    bytes: usize,
    used_at: u64,
}

/// The bindings of one stage, with the one used last at the end. There is at least one.
struct Class(Vec<Kept>);

impl Class {
    fn latest(&self) -> &Arc<Binding> {
        &self.0[self.0.len() - 1].binding
    }
}

#[derive(Default)]
struct Contents {
    /// The class used last is at the end.
    places: FxHashMap<Place, Vec<Class>>,
    clock: u64,
    /// The bytes that were added since the last trimming.
    added: usize,
}

#[derive(Default)]
pub struct PlanCache(Mutex<Contents>);

impl PlanCache {
    /// The stage at a place, bound to the inputs in a frame. `key` is scratch space.
    ///
    /// Binding and planning happen outside the lock, so that they hold up no other caller.
    pub fn get_or_make(
        &self,
        place: Place,
        frame: &Frame<'_>,
        key: &mut Vec<usize>,
        cx: &RunContext,
        make: impl FnOnce() -> Result<Binding, EvalError>,
    ) -> Result<Arc<Binding>, EvalError> {
        let candidates = {
            let mut contents = self.lock();
            if let Some(binding) = contents.find(place, frame, key) {
                return Ok(binding);
            }
            let classes = contents.places.get(&place).into_iter().flatten();
            Vec::from_iter(classes.rev().map(|class| class.latest().clone()))
        };
        let resized = candidates
            .iter()
            .find_map(|candidate| candidate.resized(frame, cx).transpose());
        let binding = Arc::new(resized.unwrap_or_else(make)?);
        self.lock().insert(place, binding.clone());
        Ok(binding)
    }

    pub fn clear(&self) {
        *self.lock() = Contents::default();
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Contents {
    fn find(
        &mut self,
        place: Place,
        frame: &Frame<'_>,
        key: &mut Vec<usize>,
    ) -> Option<Arc<Binding>> {
        let classes = self.places.get_mut(&place)?;
        for index in (0..classes.len()).rev() {
            classes[index].latest().stage.pattern.read_key(frame, key);
            let Class(bindings) = &mut classes[index];
            let Some(found) = bindings.iter().rposition(|kept| *kept.binding.key == **key) else {
                continue;
            };
            self.clock += 1;
            bindings[found].used_at = self.clock;
            bindings[found..].rotate_left(1);
            classes[index..].rotate_left(1);
            return classes.last().map(|class| class.latest().clone());
        }
        None
    }

    fn insert(&mut self, place: Place, binding: Arc<Binding>) {
        let classes = self.places.entry(place).or_default();
        let known = classes
            .iter()
            .position(|class| Arc::ptr_eq(&class.latest().stage, &binding.stage));
        let mut bindings = known.map_or_else(Vec::new, |index| classes.remove(index).0);
        if known.is_none() {
            self.added = self.added.saturating_add(binding.stage.bytes);
        }
        if bindings.len() == MAX_BINDINGS {
            self.added = self.added.saturating_sub(bindings.remove(0).bytes);
        }
        if classes.len() == MAX_CLASSES {
            classes.remove(0);
        }
        self.clock += 1;
        let bytes = binding.bytes();
        bindings.push(Kept {
            binding,
            bytes,
            used_at: self.clock,
        });
        classes.push(Class(bindings));

        // Trimming looks at everything, so it leaves room for many more.
        self.added = self.added.saturating_add(bytes);
        if self.added > MAX_BYTES / 2 {
            self.trim_to(MAX_BYTES / 2);
            self.added = 0;
        }
    }

    fn trim_to(&mut self, allowed: usize) {
        let mut spares = Vec::from_iter(self.places.values().flat_map(|classes| spares(classes)));
        spares.sort_unstable_by_key(|spare| std::cmp::Reverse(spare.used_at));
        let mut total = 0usize;
        spares.retain(|spare| {
            total = total.saturating_add(spare.bytes);
            total > allowed
        });
        let is_dropped = |kept: &Kept| {
            spares
                .binary_search_by(|spare| kept.used_at.cmp(&spare.used_at))
                .is_ok()
        };
        for classes in self.places.values_mut() {
            classes
                .iter_mut()
                .for_each(|Class(bindings)| bindings.retain(|kept| !is_dropped(kept)));
            classes.retain(|Class(bindings)| !bindings.is_empty());
        }
    }
}

/// A binding that may be dropped.
struct Spare {
    used_at: u64,
    bytes: usize,
}

fn spares(classes: &[Class]) -> Vec<Spare> {
    let mut spares = Vec::new();
    for class in classes {
        let Class(bindings) = class;
        spares.extend(bindings.iter().map(|kept| Spare {
            used_at: kept.used_at,
            bytes: kept.bytes,
        }));
        // A stage goes with the last of its bindings.
        if let Some(latest) = spares.last_mut() {
            latest.bytes = latest.bytes.saturating_add(class.latest().stage.bytes);
        }
    }
    spares.sort_unstable_by_key(|spare| spare.used_at);
    spares.truncate(spares.len().saturating_sub(ALWAYS_KEPT));
    spares
}
