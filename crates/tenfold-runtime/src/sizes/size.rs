//! A number that may differ from run to run.

use std::cmp::Ordering;
use std::fmt;

use smallvec::SmallVec;

use super::tape::{Relation, Tape};

/// A shape, or its strides.
pub type Sizes = SmallVec<[Size; 4]>;

/// Two words that only one size has.
pub(super) type Identity = [usize; 2];

/// The slot of a size that is the same in every run.
const FIXED: u32 = u32::MAX;

/// A count that is either fixed, or *open*: it follows from the sizes of a run's inputs.
///
/// Arithmetic saturates. To compare an open size limits the plan that is being made to the runs in which the outcome
/// is the same. It panics if no plan is being made.
#[derive(Clone, Copy)]
pub struct Size {
    /// Its value in the run that is being planned.
    pub(super) value: usize,
    slot: u32,
    /// It is never less. That settles most comparisons without a guard.
    pub(super) least: u32,
}

impl Size {
    /// A fixed size.
    pub const fn new(value: usize) -> Size {
        let fits = value < u32::MAX as usize;
        Size {
            value,
            slot: FIXED,
            least: if fits { value as u32 } else { u32::MAX },
        }
    }

    pub(super) fn open(value: usize, slot: usize) -> Size {
        Size {
            value,
            slot: slot as u32,
            least: 0,
        }
    }

    /// Fixed sizes for a whole shape.
    pub fn all(values: &[usize]) -> Sizes {
        values.iter().map(|&value| Size::new(value)).collect()
    }

    /// Its place on the tape, if it is open. Sizes with one place are equal in every run.
    pub fn slot(self) -> Option<usize> {
        (self.slot != FIXED).then_some(self.slot as usize)
    }

    /// Its value, if that is the same in every run.
    pub fn as_fixed(self) -> Option<usize> {
        (self.slot == FIXED).then_some(self.value)
    }

    /// Its value. The plan then serves no run in which it has another.
    pub fn pinned(self) -> usize {
        self.assume(Size::new(self.value));
        self.value
    }

    /// Any function of sizes. No other function may have this name.
    pub fn apply(name: &'static str, operands: &[Size], function: fn(&[usize]) -> usize) -> Size {
        let values: SmallVec<[usize; 8]> = operands.iter().map(|operand| operand.value).collect();
        let value = function(&values);
        if operands.iter().all(|operand| operand.slot == FIXED) {
            return Size::new(value);
        }
        Size::open(
            value,
            Tape::with(|tape| tape.apply(name, operands, function)),
        )
    }

    pub(crate) fn traced(self) -> usize {
        self.value
    }

    pub(super) fn identity(self) -> Identity {
        [self.slot as usize, self.value]
    }

    /// Limits the plan to the runs in which it equals `other`, as it does now.
    pub(crate) fn assume(self, other: Size) {
        let is_equal = self == other;
        debug_assert!(is_equal);
    }

    /// The same size, once something else has made sure of its lower bound.
    pub(crate) fn never_below(self, least: u32) -> Size {
        Size {
            least: self.least.max(least),
            ..self
        }
    }

    fn is_always_above(self, other: Size) -> bool {
        other.slot == FIXED && self.least as usize > other.value
    }

    fn guarded(self, relation: Relation, other: Size) -> bool {
        let outcome = relation.holds(self.value, other.value);
        Tape::with(|tape| tape.guard(self, relation, other, outcome));
        outcome
    }
}

impl From<usize> for Size {
    fn from(value: usize) -> Size {
        Size::new(value)
    }
}

impl PartialEq for Size {
    #[inline]
    fn eq(&self, other: &Size) -> bool {
        if self.slot == other.slot {
            return self.value == other.value;
        }
        let always_differ = self.is_always_above(*other) || other.is_always_above(*self);
        !always_differ && self.guarded(Relation::Equal, *other)
    }
}

impl Eq for Size {}

impl Ord for Size {
    fn cmp(&self, other: &Size) -> Ordering {
        if self < other {
            Ordering::Less
        } else if other < self {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
    }
}

/// Each comparison has its own method, so that its guard says no more than was asked.
impl PartialOrd for Size {
    fn partial_cmp(&self, other: &Size) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    #[inline]
    fn lt(&self, other: &Size) -> bool {
        if self.slot == other.slot {
            return self.value < other.value;
        }
        if other.slot == FIXED && self.least as usize >= other.value {
            return false;
        }
        other.is_always_above(*self) || self.guarded(Relation::Less, *other)
    }

    fn gt(&self, other: &Size) -> bool {
        other.lt(self)
    }

    fn le(&self, other: &Size) -> bool {
        !other.lt(self)
    }

    fn ge(&self, other: &Size) -> bool {
        !self.lt(other)
    }
}

impl PartialEq<usize> for Size {
    fn eq(&self, other: &usize) -> bool {
        *self == Size::new(*other)
    }
}

impl PartialOrd<usize> for Size {
    fn partial_cmp(&self, other: &usize) -> Option<Ordering> {
        Some(self.cmp(&Size::new(*other)))
    }

    fn lt(&self, other: &usize) -> bool {
        *self < Size::new(*other)
    }

    fn gt(&self, other: &usize) -> bool {
        *self > Size::new(*other)
    }

    fn le(&self, other: &usize) -> bool {
        *self <= Size::new(*other)
    }

    fn ge(&self, other: &usize) -> bool {
        *self >= Size::new(*other)
    }
}

impl fmt::Debug for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.slot() {
            Some(slot) => write!(f, "{}@{slot}", self.value),
            None => write!(f, "{}", self.value),
        }
    }
}
