//! Places buffers in one arena, so that those alive at the same time do not overlap.

use std::collections::{BTreeMap, BTreeSet};

use crate::Lifetime;

/// Where buffers lie in an arena.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ArenaPlan {
    /// Each buffer's start, a multiple of [`ALIGNMENT`](Self::ALIGNMENT).
    pub offsets: Vec<usize>,
    /// The arena's size. It saturates, so that an impossible plan fails when its arena is allocated.
    pub bytes: usize,
}

/// The gaps between live buffers. Each is listed by start, to merge neighbours, and by size, to find the best fit.
#[derive(Default)]
struct Gaps {
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
    end: usize,
}

impl Gaps {
    fn remove(&mut self, start: usize) -> Option<usize> {
        let size = self.by_start.remove(&start)?;
        self.by_size.remove(&(size, start));
        Some(size)
    }

    fn take(&mut self, size: usize) -> usize {
        let Some(&(room, start)) = self.by_size.range((size, 0)..).next() else {
            let start = self.end;
            self.end = start.saturating_add(size);
            return start;
        };
        self.remove(start);
        self.give(start + size, room - size);
        start
    }

    fn give(&mut self, mut start: usize, size: usize) {
        if size == 0 {
            return;
        }
        let mut end = start.saturating_add(size);
        end += self.remove(end).unwrap_or(0);
        if let Some((&before, &room)) = self.by_start.range(..start).next_back()
            && before + room == start
        {
            self.remove(before);
            start = before;
        }
        if end == self.end {
            self.end = start;
        } else {
            self.by_start.insert(start, end - start);
            self.by_size.insert((end - start, start));
        }
    }
}

impl ArenaPlan {
    /// A cache line.
    pub const ALIGNMENT: usize = 64;

    /// Walks the steps in order, and gives each buffer the smallest gap that holds it. Memory that was just freed is
    /// thus used again while it is still in cache.
    pub fn new(buffers: &[Lifetime]) -> ArenaPlan {
        let size = |index: usize| {
            buffers[index]
                .bytes
                .checked_next_multiple_of(Self::ALIGNMENT)
                .unwrap_or(usize::MAX)
        };
        let mut events: Vec<(usize, bool, usize)> = (buffers.iter().enumerate())
            .flat_map(|(index, buffer)| [(buffer.first, false, index), (buffer.last, true, index)])
            .collect();
        events.sort_unstable();

        let mut plan = ArenaPlan {
            offsets: vec![0; buffers.len()],
            bytes: 0,
        };
        let mut gaps = Gaps::default();
        for (_, is_end, index) in events {
            if is_end {
                gaps.give(plan.offsets[index], size(index));
            } else if size(index) > 0 {
                plan.offsets[index] = gaps.take(size(index));
                plan.bytes = plan.bytes.max(gaps.end);
            }
        }
        plan
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_alternates_between_two_places() {
        let chain: Vec<_> = (0..10)
            .map(|step| Lifetime {
                bytes: 100,
                first: step,
                last: step + 1,
            })
            .collect();
        assert_eq!(ArenaPlan::new(&chain).bytes, 256);
    }

    #[test]
    fn buffers_that_live_together_never_overlap() {
        let scatter = |index: usize, modulus: usize| (index * 2_654_435_761 / 128) % modulus;
        let buffers: Vec<_> = (0..300)
            .map(|i| Lifetime {
                bytes: scatter(i, 1009),
                first: scatter(i, 97),
                last: scatter(i, 97) + scatter(i, 13),
            })
            .collect();
        let plan = ArenaPlan::new(&buffers);
        for (i, (a, &start_a)) in buffers.iter().zip(&plan.offsets).enumerate() {
            assert!(
                start_a.is_multiple_of(ArenaPlan::ALIGNMENT) && start_a + a.bytes <= plan.bytes
            );
            for (b, &start_b) in buffers.iter().zip(&plan.offsets).take(i) {
                let live_together =
                    a.first <= b.last && b.first <= a.last && a.bytes.min(b.bytes) > 0;
                assert!(
                    !live_together || start_a + a.bytes <= start_b || start_b + b.bytes <= start_a,
                    "{a:?} {b:?}"
                );
            }
        }
    }
}
