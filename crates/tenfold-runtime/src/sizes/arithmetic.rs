//! Arithmetic on sizes. It never adds a guard.

use std::iter::{Product, Sum};
use std::ops::{Add, Div, Mul, Rem, Sub};

use super::{Size, Tape};

impl Size {
    /// The quotient, rounded up.
    #[must_use]
    pub fn div_ceil(self, divisor: impl Into<Size>) -> Size {
        let divisor = divisor.into();
        if divisor.as_fixed() == Some(1) {
            return self;
        }
        Size::apply("div_ceil", &[self, divisor], |n| n[0].div_ceil(n[1].max(1)))
    }

    /// The lesser of two, whichever that is in a run.
    #[must_use]
    pub fn at_most(self, other: impl Into<Size>) -> Size {
        Size::apply("min", &[self, other.into()], |n| n[0].min(n[1]))
    }

    /// The greater of two, whichever that is in a run.
    #[must_use]
    pub fn at_least(self, other: impl Into<Size>) -> Size {
        let other = other.into();
        if self.identity() == other.identity() {
            return self;
        }
        let least = self.least.max(other.least);
        Size::apply("max", &[self, other], |n| n[0].max(n[1])).never_below(least)
    }

    /// It as another size times a fixed factor, which may be 1.
    fn as_multiple(self) -> (Size, usize) {
        let product = self
            .slot()
            .and_then(|slot| Tape::with(|tape| tape.multiple_at(slot)));
        product.unwrap_or((self, 1))
    }

    /// An open size times a fixed one. Fixed factors are kept together, so that a division can take them out again.
    fn times(self, factor: usize) -> Size {
        let (base, own) = self.as_multiple();
        let factor = Size::new(own.saturating_mul(factor));
        let product = base.times_any(factor);
        Tape::with(|tape| tape.note_multiple(product, base, factor.value));
        product
    }

    fn times_any(self, other: Size) -> Size {
        let least = self.least.saturating_mul(other.least);
        Size::apply("*", &self.ordered(other), |n| n[0].saturating_mul(n[1])).never_below(least)
    }

    /// The quotient, if the divisor is plainly one of its factors.
    fn without_factor(self, divisor: Size) -> Option<Size> {
        let (base, factor) = self.as_multiple();
        let (divisor_base, divisor_factor) = match divisor.as_fixed() {
            Some(fixed) => (None, fixed),
            None => Some(divisor.as_multiple()).map(|(base, factor)| (Some(base), factor))?,
        };
        let rest = factor
            .checked_div(divisor_factor)
            .filter(|_| factor.is_multiple_of(divisor_factor))?;
        match divisor_base {
            None => Some(base * rest),
            Some(other) => {
                (other.identity() == base.identity() && base.least > 0).then_some(Size::new(rest))
            }
        }
    }

    /// The operands of a sum or a product, in one order for both ways of writing it.
    fn ordered(self, other: Size) -> [Size; 2] {
        if self.identity() <= other.identity() {
            [self, other]
        } else {
            [other, self]
        }
    }
}

impl<T: Into<Size>> Add<T> for Size {
    type Output = Size;

    #[inline]
    fn add(self, other: T) -> Size {
        let other = other.into();
        match (self.as_fixed(), other.as_fixed()) {
            (Some(a), Some(b)) => Size::new(a.saturating_add(b)),
            (Some(0), _) => other,
            (_, Some(0)) => self,
            _ => Size::apply("+", &self.ordered(other), |n| n[0].saturating_add(n[1]))
                .never_below(self.least.saturating_add(other.least)),
        }
    }
}

impl<T: Into<Size>> Sub<T> for Size {
    type Output = Size;

    fn sub(self, other: T) -> Size {
        let other = other.into();
        if other.as_fixed() == Some(0) {
            return self;
        }
        if self.identity() == other.identity() {
            return Size::new(0);
        }
        Size::apply("-", &[self, other], |n| n[0].saturating_sub(n[1]))
    }
}

impl<T: Into<Size>> Mul<T> for Size {
    type Output = Size;

    #[inline]
    fn mul(self, other: T) -> Size {
        let other = other.into();
        match (self.as_fixed(), other.as_fixed()) {
            (Some(a), Some(b)) => Size::new(a.saturating_mul(b)),
            (Some(0), _) | (_, Some(1)) => self,
            (Some(1), _) | (_, Some(0)) => other,
            (Some(factor), None) => other.times(factor),
            (None, Some(factor)) => self.times(factor),
            (None, None) => self.times_any(other),
        }
    }
}

/// A divisor of 0 gives 0.
impl<T: Into<Size>> Div<T> for Size {
    type Output = Size;

    fn div(self, divisor: T) -> Size {
        let divisor = divisor.into();
        if let Some(quotient) = self.without_factor(divisor) {
            return quotient;
        }
        Size::apply("/", &[self, divisor], |n| {
            n[0].checked_div(n[1]).unwrap_or(0)
        })
    }
}

/// A divisor of 0 gives 0.
impl<T: Into<Size>> Rem<T> for Size {
    type Output = Size;

    fn rem(self, divisor: T) -> Size {
        let divisor = divisor.into();
        if self.without_factor(divisor).is_some() {
            return Size::new(0);
        }
        Size::apply("%", &[self, divisor], |n| {
            n[0].checked_rem(n[1]).unwrap_or(0)
        })
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Size>>(terms: I) -> Size {
        terms.fold(Size::new(0), Add::add)
    }
}

/// The fixed factors are multiplied first, so that equal products mostly share a line of the tape.
impl Product for Size {
    fn product<I: Iterator<Item = Size>>(factors: I) -> Size {
        let mut fixed = Size::new(1);
        let mut open = Size::new(1);
        for factor in factors {
            let product = if factor.slot().is_some() {
                &mut open
            } else {
                &mut fixed
            };
            *product = *product * factor;
        }
        open * fixed
    }
}

impl<'a> Product<&'a Size> for Size {
    fn product<I: Iterator<Item = &'a Size>>(factors: I) -> Size {
        factors.copied().product()
    }
}
