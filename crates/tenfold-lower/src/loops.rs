//! Steps that run once for each slice of a sequence. The body is lowered once, and sees the same buffers in each turn.

use tenfold_runtime::Size;

use crate::{Action, Builder, Loop, Result, Target, Task, View, row_major};

/// The way in which a loop walks a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The first turn has the first slice.
    Forward,
    /// The first turn has the last slice.
    Backward,
}

impl Direction {
    /// Backward, or else forward.
    pub fn backward_if(is_backward: bool) -> Direction {
        if is_backward {
            Direction::Backward
        } else {
            Direction::Forward
        }
    }
}

/// A value that one turn hands to the next.
pub struct Carried {
    /// The buffer that each turn reads.
    pub state: View,
    /// What it holds for the next turn.
    pub next: View,
}

impl<T: Target> Builder<'_, T> {
    /// Makes a loop of the steps that `body` adds. It gives what is carried.
    pub fn repeat(
        &mut self,
        turns: Size,
        body: impl FnOnce(&mut Self) -> Result<Vec<Carried>>,
    ) -> Result<()> {
        let start = self.plan.steps.len();
        let mut carried = body(self)?;
        let states = Vec::from_iter(carried.iter().map(|own| own.state.buffer));
        carried.retain(|own| own.next != own.state);
        // No state may change while another one's next value still lies in it.
        for Carried { next, .. } in carried
            .iter_mut()
            .filter(|own| states.contains(&own.next.buffer))
        {
            *next = self.copied(next, &row_major(next.rank()));
        }
        carried
            .iter()
            .for_each(|own| self.copy(&own.next, &own.state));

        // A copy of a state is one turn behind it.
        self.copies
            .values_mut()
            .for_each(|copies| copies.retain(|copy| copy.step < start));
        let steps = start..self.plan.steps.len();
        self.plan
            .loops
            .extend((!steps.is_empty()).then_some(Loop { steps, turns }));
        Ok(())
    }

    /// A buffer for what a loop carries, which starts with these elements.
    pub fn state(&mut self, initial: &View) -> View {
        let initial = self.decoded(initial);
        self.copied(&initial, &row_major(initial.rank()))
    }

    /// In a loop: this turn's slice of a sequence's first axis.
    pub fn read_turn(&mut self, sequence: &View, direction: Direction) -> View {
        let shape = &sequence.shape[1..];
        let slice = self.allocate(sequence.element, shape, &row_major(shape.len()));
        self.emit(
            Task::of(Action::ReadTurn(direction)).reading([sequence]),
            &slice,
        );
        slice
    }

    /// In a loop: fills this turn's slice of a sequence's first axis.
    pub fn write_turn(&mut self, slice: &View, sequence: &View, direction: Direction) {
        self.emit(
            Task::of(Action::WriteTurn(direction)).reading([slice]),
            sequence,
        );
    }
}
