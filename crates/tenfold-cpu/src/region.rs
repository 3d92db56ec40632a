//! Where a kernel's operands lie.

use std::ops::Range;

use tenfold_lower::Place;

#[derive(Clone, Debug)]
pub struct Region {
    pub place: Place,
    pub bytes: Range<usize>,
}

/// An arena from which a step's output was taken, so that the borrow checker proves that no input overlaps it.
pub struct Remainder<'a> {
    before: &'a [u8],
    after: &'a [u8],
    /// Where `after` starts in the arena.
    resumes_at: usize,
}

impl<'a> Remainder<'a> {
    /// Gives the bytes of an output too. Those are `outside`, unless they lie in the arena.
    pub fn new(
        arena: &'a mut [u8],
        output: Range<usize>,
        outside: Option<&'a mut [u8]>,
    ) -> (Self, &'a mut [u8]) {
        if let Some(outside) = outside {
            return (
                Remainder {
                    resumes_at: arena.len(),
                    before: arena,
                    after: &[],
                },
                outside,
            );
        }
        let (before, rest) = arena.split_at_mut(output.start);
        let (target, after) = rest.split_at_mut(output.len());
        (
            Remainder {
                before,
                after,
                resumes_at: output.end,
            },
            target,
        )
    }

    pub fn get(&self, bytes: Range<usize>) -> &'a [u8] {
        if bytes.start < self.before.len() {
            return &self.before[bytes];
        }
        &self.after[bytes.start - self.resumes_at..bytes.end - self.resumes_at]
    }
}
