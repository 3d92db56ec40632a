//! Sizes that are one of several, and only a run tells which: the result of broadcasting, and a 0 that copies a size.

use super::Dim;
use super::polynomial::{Atom, Polynomial};

/// A residual connection can add to a broadcast in each layer. Past this it starts again as a new symbol, which leaves
/// room for arithmetic on it.
const MAX_BROADCAST_ATOMS: usize = 16;

impl Dim {
    /// The size to which the two are broadcast, or `None` if they provably cannot be.
    pub fn broadcast(&self, other: &Dim) -> Option<Dim> {
        let one = Dim::from(1);
        if self == other || *other == one {
            return Some(self.clone());
        }
        if *self == one {
            return Some(other.clone());
        }
        match (self.provably_differs(&one), other.provably_differs(&one)) {
            (true, true) if self.provably_differs(other) => None,
            (true, true) if other.precision() > self.precision() => Some(other.clone()),
            (true, _) => Some(self.clone()),
            (false, true) => Some(other.clone()),
            (false, false) => Some(self.combine(other, broadcast)),
        }
    }

    /// Whether broadcasting it with `other` leaves it as it is.
    pub fn covers(&self, other: &Dim) -> bool {
        self.broadcast(other).as_ref() == Some(self)
    }

    /// Unknown if the sizes cannot be broadcast.
    pub(crate) fn broadcast_all(sizes: impl IntoIterator<Item = Dim>) -> Dim {
        sizes
            .into_iter()
            .try_fold(Dim::from(1), |all, size| all.broadcast(&size))
            .unwrap_or(Dim::UNKNOWN)
    }

    /// The shortest expression among some sizes.
    pub(super) fn simplest(sizes: impl Iterator<Item = Dim>) -> Dim {
        let length = |size: &Dim| {
            size.polynomial()
                .map_or(usize::MAX, |polynomial| polynomial.size())
        };
        sizes.min_by_key(length).unwrap_or(Dim::UNKNOWN)
    }

    /// This size, or `fallback` where it is 0.
    pub fn or(&self, fallback: &Dim) -> Dim {
        if self.as_i64() == Some(0) {
            return fallback.clone();
        }
        if self.provably_differs(&0.into()) || fallback.vanishes_with(self) {
            return self.clone();
        }
        self.combine(fallback, |size, fallback| {
            Some(Atom::Or(size.clone(), fallback.clone()).into())
        })
    }

    /// The size and the fallback, if it is the result of [`or`](Self::or).
    pub fn as_or(&self) -> Option<(Dim, Dim)> {
        match self.polynomial()?.as_atom()? {
            Atom::Or(size, fallback) => Some((dim(size), dim(fallback))),
            _ => None,
        }
    }

    /// Whether this size is sure to be 0 whenever `other` is.
    pub fn vanishes_with(&self, other: &Dim) -> bool {
        self.polynomial()
            .zip(other.polynomial())
            .is_some_and(|(own, other)| vanishes(&own, &other))
    }
}

/// The sizes that were broadcast to give this one.
fn members(size: &Polynomial) -> &[Polynomial] {
    match size.as_atom() {
        Some(Atom::Broadcast(sizes)) => sizes,
        _ => std::slice::from_ref(size),
    }
}

fn broadcast(a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
    let mut all = [members(a), members(b)].concat();
    all.sort();
    all.dedup();
    let mut kept: Vec<_> = all
        .iter()
        .filter(|size| !adds_nothing(size, &all))
        .cloned()
        .collect();
    if kept.len() == 1 {
        return kept.pop();
    }
    Some(Polynomial::from(Atom::Broadcast(kept))).filter(|all| all.size() <= MAX_BROADCAST_ATOMS)
}

/// Whether a size never stretches the others among `all`.
fn adds_nothing(size: &Polynomial, all: &[Polynomial]) -> bool {
    let is_among = |size: &Polynomial| members(size).iter().all(|member| all.contains(member));
    match size.as_atom() {
        Some(Atom::Symbol(_)) => false,
        // It is the first size, and where that is 0, so is the result.
        Some(Atom::Or(first, _)) if is_among(first) => true,
        // Only a 1 is stretched, and then each symbol among them is 1.
        _ => {
            let is_listed = |symbol: &_| all.iter().any(|size| size.as_symbol() == Some(symbol));
            let at_one = dim(size).substitute(&|symbol| {
                if is_listed(symbol) {
                    1.into()
                } else {
                    Dim::UNKNOWN
                }
            });
            at_one.as_i64() == Some(1)
        }
    }
}

fn dim(size: &Polynomial) -> Dim {
    Dim::from_polynomial(size.clone())
}

/// Whether `size` is 0 whenever `cause` is. Each way in which the cause can be 0 is looked at in turn.
fn vanishes(size: &Polynomial, cause: &Polynomial) -> bool {
    if size == cause || dim(cause).provably_differs(&0.into()) {
        return true;
    }
    match (cause.as_atom(), cause.terms().next()) {
        (Some(Atom::Broadcast(sizes)), _) => sizes.iter().all(|cause| vanishes(size, cause)),
        (Some(Atom::Min(a, b)), _) => vanishes(size, a) && vanishes(size, b),
        (Some(Atom::Or(a, b)), _) => vanishes(size, a) || vanishes(size, b),
        (None, Some(factors)) if cause.terms().len() == 1 => factors
            .iter()
            .all(|factor| vanishes(size, &factor.clone().into())),
        _ => follows(size, cause),
    }
}

/// The same for a cause that cannot be taken apart.
fn follows(size: &Polynomial, cause: &Polynomial) -> bool {
    let is_never_negative = |size: &Polynomial| size.lower_bound().is_some_and(|bound| bound >= 0);
    let is_zero = |factor: &Atom| match factor {
        Atom::Symbol(_) => dim(cause).is_at_least(&dim(&factor.clone().into())),
        Atom::FloorDiv(dividend, _) => follows(dividend, cause),
        Atom::Broadcast(sizes) => sizes.iter().any(|size| follows(size, cause)),
        Atom::Min(a, b) => [(a, b), (b, a)]
            .iter()
            .any(|(a, b)| is_never_negative(b) && follows(a, cause)),
        Atom::Max(a, b) | Atom::Or(a, b) => follows(a, cause) && follows(b, cause),
    };
    size.exact_div(cause).is_some() || size.terms().all(|factors| factors.iter().any(is_zero))
}
