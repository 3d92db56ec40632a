//! The segments that were used last, within fixed bounds.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tenfold_ops::EvalError;

use super::{Segment, Start};

/// The bounds hold for each place at which segments start, so a long chain cannot push out its own beginning.
const MAX_SEGMENTS: usize = 64;
const MAX_BYTES: usize = 32 << 20;

/// Keys and segments, the one used last at the end.
type Recent = Vec<(Box<[u64]>, Arc<Segment>)>;

#[derive(Default)]
pub struct PlanCache {
    places: Mutex<FxHashMap<(usize, Start), Recent>>,
    next_id: AtomicU64,
}

impl PlanCache {
    /// `make` gets a new segment id. It runs outside the lock, so that planning holds up no other caller.
    pub fn get_or_make(
        &self,
        place: (usize, Start),
        key: &[u64],
        make: impl FnOnce(u64) -> Result<Segment, EvalError>,
    ) -> Result<Arc<Segment>, EvalError> {
        if let Some(segment) = self
            .lock()
            .get_mut(&place)
            .and_then(|recent| touch(recent, key))
        {
            return Ok(segment);
        }
        let segment = Arc::new(make(self.next_id.fetch_add(1, Relaxed))?);
        let mut places = self.lock();
        let recent = places.entry(place).or_default();
        if let Some(made_meanwhile) = touch(recent, key) {
            return Ok(made_meanwhile);
        }
        let mut bytes = segment.bytes + recent.iter().map(|(_, kept)| kept.bytes).sum::<usize>();
        while recent.len() >= MAX_SEGMENTS || (bytes > MAX_BYTES && recent.len() > 1) {
            bytes -= recent.remove(0).1.bytes;
        }
        recent.push((key.into(), segment.clone()));
        Ok(segment)
    }

    pub fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, FxHashMap<(usize, Start), Recent>> {
        self.places.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn touch(recent: &mut Recent, key: &[u64]) -> Option<Arc<Segment>> {
    let index = recent.iter().rposition(|(known, _)| **known == *key)?;
    recent[index..].rotate_left(1);
    recent.last().map(|(_, segment)| segment.clone())
}
