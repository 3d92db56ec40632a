//! Symbolic sizes.

mod choices;
mod names;
mod polynomial;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

pub use names::Namesakes;
use polynomial::{Atom, Polynomial, Reading};

/// A larger expression counts as unknown, which keeps each step of arithmetic in constant time.
const MAX_ATOMS: usize = 48;

/// How many minima and maxima a bound looks into. Each doubles the work.
const MAX_CASE_SPLITS: usize = 3;

/// A size that is only known at run time. It is never negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Symbol {
    /// A name that the model gives. One symbol is one size throughout a function: see [`Namesakes`].
    Named(Arc<str>),
    /// A size that the model leaves unnamed, or that depends on the data. [`Graph`](crate::Graph) numbers these.
    Anonymous(u32),
}

/// A dimension, or an element of a small integer tensor: a constant, an expression over symbols, or unknown.
///
/// `==` means provably equal, so an unknown dimension differs even from itself. Arithmetic that overflows, or that
/// would give a very large expression, gives an unknown dimension.
#[derive(Clone)]
pub struct Dim(Repr);

#[derive(Clone)]
enum Repr {
    Unknown,
    Constant(i64),
    Expression(Arc<Polynomial>),
}

/// How much a dimension says, the least first.
#[derive(PartialEq, PartialOrd)]
pub(crate) enum Precision {
    Unknown,
    Anonymous,
    Named,
    Constant,
}

impl Dim {
    /// A size of which nothing is known.
    pub const UNKNOWN: Dim = Dim(Repr::Unknown);

    /// The symbol with this name.
    pub fn named(name: &str) -> Dim {
        Symbol::Named(name.into()).into()
    }

    /// Whether nothing is known of it.
    pub fn is_unknown(&self) -> bool {
        matches!(self.0, Repr::Unknown)
    }

    /// Its value, if it is a constant.
    pub fn as_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Its value, if it is a constant that can be a size.
    pub fn as_usize(&self) -> Option<usize> {
        self.as_i64()?.try_into().ok()
    }

    /// The symbol, if it is just that.
    pub fn as_symbol(&self) -> Option<&Symbol> {
        match &self.0 {
            Repr::Expression(polynomial) => polynomial.as_symbol(),
            _ => None,
        }
    }

    /// The symbols that it mentions, with repeats.
    pub fn symbols(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        if let Repr::Expression(polynomial) = &self.0 {
            polynomial.collect_symbols(&mut symbols);
        }
        symbols
    }

    /// Puts `value_of(symbol)` in place of every symbol.
    pub fn substitute(&self, value_of: &dyn Fn(&Symbol) -> Dim) -> Dim {
        match &self.0 {
            Repr::Expression(polynomial) => polynomial.substitute(value_of, Reading::Exact),
            _ => self.clone(),
        }
    }

    /// A constant that it is never below, if one is known.
    pub fn lower_bound(&self) -> Option<i64> {
        match &self.0 {
            Repr::Unknown => None,
            Repr::Constant(value) => Some(*value),
            Repr::Expression(polynomial) => polynomial.lower_bound_by_cases(MAX_CASE_SPLITS),
        }
    }

    /// Whether it is at least `other`, whatever the symbols are.
    pub fn is_at_least(&self, other: &Dim) -> bool {
        match (self.as_i64(), other.as_i64()) {
            (Some(a), Some(b)) => a >= b,
            (None, Some(b)) if self.is_unbounded() => self.lower_bound() >= Some(b),
            _ => (self - other).lower_bound().is_some_and(|bound| bound >= 0),
        }
    }

    /// Whether it differs from `other`, whatever the symbols are.
    pub fn provably_differs(&self, other: &Dim) -> bool {
        match (self.as_i64(), other.as_i64()) {
            (Some(a), Some(b)) => a != b,
            (None, Some(b)) if self.is_unbounded() => self.lower_bound() > Some(b),
            _ => {
                let difference = self - other;
                [difference.lower_bound(), (-&difference).lower_bound()]
                    .iter()
                    .flatten()
                    .any(|&bound| bound > 0)
            }
        }
    }

    /// Division that rounds down. A symbolic divisor is taken not to be 0.
    pub fn floor_div(&self, divisor: &Dim) -> Dim {
        match (self.as_i64(), divisor.as_i64()) {
            (_, Some(0)) => Dim::UNKNOWN,
            (Some(a), Some(b)) => {
                let quotient = a
                    .checked_div(b)
                    .map(|q| q - i64::from(a % b != 0 && (a < 0) != (b < 0)));
                quotient.map_or(Dim::UNKNOWN, Dim::from)
            }
            _ => self.combine(divisor, Polynomial::floor_div),
        }
    }

    /// The smaller of the two.
    pub fn min(&self, other: &Dim) -> Dim {
        match (self.is_at_least(other), other.is_at_least(self)) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => self.combine(other, |a, b| {
                Some(Atom::Min(a.min(b).clone(), a.max(b).clone()).into())
            }),
        }
    }

    /// The larger of the two.
    pub fn max(&self, other: &Dim) -> Dim {
        match (self.is_at_least(other), other.is_at_least(self)) {
            (true, _) => self.clone(),
            (_, true) => other.clone(),
            _ => self.combine(other, |a, b| {
                Some(Atom::Max(a.min(b).clone(), a.max(b).clone()).into())
            }),
        }
    }

    /// How much it says: a constant most, then the model's own names.
    pub(crate) fn precision(&self) -> Precision {
        let is_named = |symbol: &Symbol| matches!(symbol, Symbol::Named(_));
        match self.0 {
            Repr::Unknown => Precision::Unknown,
            Repr::Constant(_) => Precision::Constant,
            Repr::Expression(_) if self.symbols().iter().all(is_named) => Precision::Named,
            Repr::Expression(_) => Precision::Anonymous,
        }
    }

    /// Whether it is one of the usual sizes with no known upper bound, for which a comparison needs no arithmetic.
    fn is_unbounded(&self) -> bool {
        let Repr::Expression(polynomial) = &self.0 else {
            return false;
        };
        matches!(
            polynomial.as_atom(),
            Some(Atom::Symbol(_) | Atom::Broadcast(_) | Atom::Or(..))
        )
    }

    fn polynomial(&self) -> Option<Arc<Polynomial>> {
        match &self.0 {
            Repr::Unknown => None,
            Repr::Constant(value) => Some(Arc::new(Polynomial::constant(*value))),
            Repr::Expression(polynomial) => Some(polynomial.clone()),
        }
    }

    fn combine(
        &self,
        other: &Dim,
        combine: impl Fn(&Polynomial, &Polynomial) -> Option<Polynomial>,
    ) -> Dim {
        let operands = self.polynomial().zip(other.polynomial());
        operands
            .and_then(|(a, b)| combine(&a, &b))
            .map_or(Dim::UNKNOWN, Dim::from_polynomial)
    }

    fn from_polynomial(polynomial: Polynomial) -> Dim {
        match polynomial.as_constant() {
            Some(value) => value.into(),
            None if polynomial.size() > MAX_ATOMS => Dim::UNKNOWN,
            None => Dim(Repr::Expression(Arc::new(polynomial))),
        }
    }
}

impl PartialEq for Dim {
    fn eq(&self, other: &Dim) -> bool {
        match (&self.0, &other.0) {
            (Repr::Constant(a), Repr::Constant(b)) => a == b,
            (Repr::Expression(a), Repr::Expression(b)) => a == b,
            _ => false,
        }
    }
}

impl Hash for Dim {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Repr::Unknown => {}
            Repr::Constant(value) => value.hash(state),
            Repr::Expression(polynomial) => polynomial.hash(state),
        }
    }
}

impl From<i64> for Dim {
    fn from(value: i64) -> Dim {
        Dim(Repr::Constant(value))
    }
}

impl From<i32> for Dim {
    fn from(value: i32) -> Dim {
        i64::from(value).into()
    }
}

impl From<usize> for Dim {
    fn from(value: usize) -> Dim {
        i64::try_from(value).map_or(Dim::UNKNOWN, Dim::from)
    }
}

impl From<Symbol> for Dim {
    fn from(symbol: Symbol) -> Dim {
        Dim::from_polynomial(Atom::Symbol(symbol).into())
    }
}

impl Add for &Dim {
    type Output = Dim;

    fn add(self, other: &Dim) -> Dim {
        match (self.as_i64(), other.as_i64()) {
            (Some(a), Some(b)) => a.checked_add(b).map_or(Dim::UNKNOWN, Dim::from),
            _ => self.combine(other, Polynomial::add),
        }
    }
}

impl Mul for &Dim {
    type Output = Dim;

    fn mul(self, other: &Dim) -> Dim {
        match (self.as_i64(), other.as_i64()) {
            (Some(0), _) | (_, Some(0)) => 0.into(),
            (Some(a), Some(b)) => a.checked_mul(b).map_or(Dim::UNKNOWN, Dim::from),
            _ => self.combine(other, Polynomial::mul),
        }
    }
}

impl Neg for &Dim {
    type Output = Dim;

    fn neg(self) -> Dim {
        self * &Dim::from(-1)
    }
}

impl Sub for &Dim {
    type Output = Dim;

    fn sub(self, other: &Dim) -> Dim {
        self + &-other
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Symbol::Anonymous(number) => write!(f, "?{number}"),
            Symbol::Named(name) => {
                let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                if is_word {
                    f.write_str(name)
                } else {
                    write!(f, "{name:?}")
                }
            }
        }
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Unknown => f.write_str("?"),
            Repr::Constant(value) => write!(f, "{value}"),
            Repr::Expression(polynomial) => write!(f, "{polynomial}"),
        }
    }
}

impl fmt::Debug for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
