//! The steps during which each buffer holds something.

use crate::{BufferId, Loop};

/// A buffer's size, and the steps during which it holds something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetime {
    /// Its size.
    pub bytes: usize,
    /// The first step that touches it.
    pub first: usize,
    /// The last step that touches it.
    pub last: usize,
}

/// The lifetime of each of `count` buffers, with no bytes yet, or `None` for one that no step touches. `touches` gives
/// steps in order, each with a buffer.
pub fn lifetimes(
    count: usize,
    touches: impl Iterator<Item = (usize, BufferId)>,
    loops: &[Loop],
) -> Vec<Option<Lifetime>> {
    let mut lifetimes = vec![None; count];
    for (step, buffer) in touches {
        lifetimes[buffer.0]
            .get_or_insert(Lifetime {
                bytes: 0,
                first: step,
                last: step,
            })
            .last = step;
    }
    let around = |step: usize| {
        let own = loops.get(loops.partition_point(|own| own.steps.end <= step))?;
        own.steps.contains(&step).then_some(&own.steps)
    };
    // What enters or leaves a loop must last through all its turns.
    for lifetime in lifetimes.iter_mut().flatten() {
        let entered = around(lifetime.last).filter(|body| !body.contains(&lifetime.first));
        let left = around(lifetime.first).filter(|body| !body.contains(&lifetime.last));
        lifetime.last = entered.map_or(lifetime.last, |body| body.end - 1);
        lifetime.first = left.map_or(lifetime.first, |body| body.start);
    }
    lifetimes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_enters_or_leaves_a_loop_lasts_through_it() {
        let touches = [(0, 0), (2, 0), (2, 1), (3, 1), (3, 2), (6, 2)]
            .map(|(step, buffer)| (step, BufferId(buffer)));
        let body = Loop {
            steps: 1..5,
            turns: 2.into(),
        };
        let found = lifetimes(4, touches.into_iter(), &[body]);
        let spans = Vec::from_iter(found.iter().map(|own| own.map(|own| (own.first, own.last))));
        assert_eq!(spans, [Some((0, 4)), Some((2, 3)), Some((1, 6)), None]);
    }
}
