//! Sums of products in one canonical order, so that equal expressions have equal forms.

use std::collections::BTreeMap;
use std::fmt;

use super::{Dim, Symbol};

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    Symbol(Symbol),
    FloorDiv(Polynomial, Polynomial),
    Min(Polynomial, Polynomial),
    Max(Polynomial, Polynomial),
    /// Two or more sizes, sorted, of which each is 1 or the result.
    Broadcast(Vec<Polynomial>),
    /// The first size, unless that is 0.
    Or(Polynomial, Polynomial),
}

/// How an expression takes the choices that only a run decides.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Exact,
    /// As most runs do: what is broadcast together is equal, and no size is 0.
    Likely,
}

/// Each sorted product of atoms with its coefficient, which is never 0.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i64>);

impl Atom {
    fn operands(&self) -> impl Iterator<Item = &Polynomial> {
        let (pair, list) = match self {
            Atom::Symbol(_) => (None, &[][..]),
            Atom::FloorDiv(a, b) | Atom::Min(a, b) | Atom::Max(a, b) | Atom::Or(a, b) => {
                (Some([a, b]), &[][..])
            }
            Atom::Broadcast(sizes) => (None, &sizes[..]),
        };
        pair.into_iter().flatten().chain(list)
    }

    fn lower_bound(&self) -> Option<i64> {
        match self {
            Atom::Symbol(_) => Some(0),
            Atom::FloorDiv(a, b) => match b.as_constant() {
                Some(divisor @ 1..) => Some(a.lower_bound()?.div_euclid(divisor)),
                _ => (a.lower_bound()? >= 0 && b.lower_bound()? >= 0).then_some(0),
            },
            Atom::Min(a, b) => Some(a.lower_bound()?.min(b.lower_bound()?)),
            Atom::Max(a, b) => a.lower_bound().max(b.lower_bound()),
            Atom::Broadcast(sizes) => sizes
                .iter()
                .map(Polynomial::lower_bound)
                .min()?
                .max(Some(0)),
            Atom::Or(_, fallback) => Some(fallback.lower_bound().unwrap_or(0).clamp(0, 1)),
        }
    }
}

impl From<Atom> for Polynomial {
    fn from(atom: Atom) -> Self {
        Polynomial(BTreeMap::from([(vec![atom], 1)]))
    }
}

impl Polynomial {
    pub fn constant(value: i64) -> Self {
        match value {
            0 => Polynomial::default(),
            _ => Polynomial(BTreeMap::from([(Vec::new(), value)])),
        }
    }

    fn only_term(&self) -> Option<(&[Atom], i64)> {
        self.0
            .iter()
            .next()
            .filter(|_| self.0.len() == 1)
            .map(|(atoms, &factor)| (atoms.as_slice(), factor))
    }

    pub fn as_constant(&self) -> Option<i64> {
        match self.only_term() {
            Some(([], value)) => Some(value),
            _ => self.0.is_empty().then_some(0),
        }
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        match self.only_term() {
            Some(([atom], 1)) => Some(atom),
            _ => None,
        }
    }

    pub fn as_symbol(&self) -> Option<&Symbol> {
        match self.as_atom()? {
            Atom::Symbol(symbol) => Some(symbol),
            _ => None,
        }
    }

    /// The atoms of each product in the sum.
    pub fn terms(&self) -> impl ExactSizeIterator<Item = &[Atom]> {
        self.0.keys().map(Vec::as_slice)
    }

    pub fn size(&self) -> usize {
        self.0
            .keys()
            .flatten()
            .map(|atom| 1 + atom.operands().map(Polynomial::size).sum::<usize>())
            .sum()
    }

    pub fn collect_symbols(&self, symbols: &mut Vec<Symbol>) {
        for atom in self.0.keys().flatten() {
            if let Atom::Symbol(symbol) = atom {
                symbols.push(symbol.clone());
            }
            atom.operands()
                .for_each(|operand| operand.collect_symbols(symbols));
        }
    }

    pub fn substitute(&self, value_of: &dyn Fn(&Symbol) -> Dim, reading: Reading) -> Dim {
        let value = |operand: &Polynomial| operand.substitute(value_of, reading);
        let atom_value = |atom: &Atom| match (atom, reading) {
            (Atom::Symbol(symbol), _) => value_of(symbol),
            (Atom::FloorDiv(a, b), _) => value(a).floor_div(&value(b)),
            (Atom::Min(a, b), _) => value(a).min(&value(b)),
            (Atom::Max(a, b), _) => value(a).max(&value(b)),
            (Atom::Broadcast(sizes), Reading::Exact) => Dim::broadcast_all(sizes.iter().map(value)),
            (Atom::Broadcast(sizes), Reading::Likely) => Dim::simplest(sizes.iter().map(value)),
            (Atom::Or(size, fallback), Reading::Exact) => value(size).or(&value(fallback)),
            (Atom::Or(size, _), Reading::Likely) => value(size),
        };
        let mut sum = Dim::from(0);
        for (atoms, &factor) in &self.0 {
            let mut product = Dim::from(factor);
            for atom in atoms {
                product = &product * &atom_value(atom);
            }
            sum = &sum + &product;
        }
        sum
    }

    pub fn lower_bound(&self) -> Option<i64> {
        self.0.iter().try_fold(0i64, |sum, (atoms, &factor)| {
            let term = atoms.iter().try_fold(factor, |product, atom| {
                let bound = atom
                    .lower_bound()
                    .filter(|&bound| factor > 0 && (bound >= 0 || atoms.len() == 1))?;
                product.checked_mul(bound)
            })?;
            sum.checked_add(term)
        })
    }

    /// A tighter bound, from looking at both sides of up to `depth` minima and maxima. It shows `a - min(a, b) >= 0`.
    pub fn lower_bound_by_cases(&self, depth: usize) -> Option<i64> {
        let choice =
            self.0
                .iter()
                .filter(|_| depth > 0)
                .find_map(|(atoms, &factor)| match &atoms[..] {
                    [Atom::Min(a, b)] => Some((atoms, factor, [a, b], factor < 0)),
                    [Atom::Max(a, b)] => Some((atoms, factor, [a, b], factor > 0)),
                    _ => None,
                });
        let Some((atoms, factor, sides, takes_larger)) = choice else {
            return self.lower_bound();
        };
        let mut rest = self.clone();
        rest.0.remove(atoms);
        let [a, b] = sides.map(|side| {
            rest.add(&side.mul(&Polynomial::constant(factor))?)?
                .lower_bound_by_cases(depth - 1)
        });
        self.lower_bound()
            .max(if takes_larger { a.max(b) } else { a.min(b) })
    }

    fn add_term(&mut self, atoms: Vec<Atom>, factor: i64) -> Option<()> {
        let sum = self.0.remove(&atoms).unwrap_or(0).checked_add(factor)?;
        if sum != 0 {
            self.0.insert(atoms, sum);
        }
        Some(())
    }

    pub fn add(&self, other: &Self) -> Option<Self> {
        let mut sum = self.clone();
        other
            .0
            .iter()
            .try_for_each(|(atoms, &factor)| sum.add_term(atoms.clone(), factor))?;
        Some(sum)
    }

    pub fn mul(&self, other: &Self) -> Option<Self> {
        let mut product = Polynomial::default();
        for (left, &a) in &self.0 {
            for (right, &b) in &other.0 {
                let mut atoms = [left.as_slice(), right].concat();
                atoms.sort();
                product.add_term(atoms, a.checked_mul(b)?)?;
            }
        }
        Some(product)
    }

    pub fn floor_div(&self, divisor: &Self) -> Option<Self> {
        if let Some(constant @ 1..) = divisor.as_constant() {
            return self.floor_div_by(constant);
        }
        self.exact_div(divisor)
            .or_else(|| Some(Atom::FloorDiv(self.clone(), divisor.clone()).into()))
    }

    /// Takes the multiples of the divisor out, since floor((d*q + r) / d) = q + floor(r / d).
    fn floor_div_by(&self, divisor: i64) -> Option<Self> {
        let mut whole = Polynomial::default();
        let mut rest = Polynomial::default();
        for (atoms, &factor) in &self.0 {
            if atoms.is_empty() || factor % divisor == 0 {
                whole.add_term(atoms.clone(), factor.div_euclid(divisor))?;
                rest.add_term(atoms.clone(), factor.rem_euclid(divisor))?;
            } else {
                rest.add_term(atoms.clone(), factor)?;
            }
        }
        if rest.as_constant().is_none() {
            whole.add_term(vec![Atom::FloorDiv(rest, Polynomial::constant(divisor))], 1)?;
        }
        Some(whole)
    }

    /// Long division by the highest term, which succeeds only when nothing is left over.
    pub fn exact_div(&self, divisor: &Self) -> Option<Self> {
        let highest = |polynomial: &Polynomial| {
            let term = polynomial
                .0
                .iter()
                .max_by_key(|(atoms, _)| (atoms.len(), *atoms));
            term.map(|(atoms, &factor)| (atoms.clone(), factor))
        };
        let (lead_atoms, lead_factor) = highest(divisor)?;
        let mut quotient = Polynomial::default();
        let mut rest = self.clone();
        for _ in 0..self.0.len() {
            let Some((mut atoms, factor)) = highest(&rest) else {
                break;
            };
            for atom in &lead_atoms {
                atoms.remove(atoms.iter().position(|other| other == atom)?);
            }
            let factor = factor
                .checked_div(lead_factor)
                .filter(|_| factor % lead_factor == 0)?;
            let step = Polynomial(BTreeMap::from([(atoms.clone(), factor.checked_neg()?)]));
            rest = rest.add(&step.mul(divisor)?)?;
            quotient.add_term(atoms, factor)?;
        }
        rest.0.is_empty().then_some(quotient)
    }
}

impl fmt::Display for Polynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("0");
        }
        let (constant, symbolic): (Vec<_>, Vec<_>) =
            self.0.iter().partition(|(atoms, _)| atoms.is_empty());
        for (index, (atoms, &factor)) in symbolic.into_iter().chain(constant).enumerate() {
            f.write_str(match (index, factor < 0) {
                (0, false) => "",
                (0, true) => "-",
                (_, false) => " + ",
                (_, true) => " - ",
            })?;
            let magnitude = (factor.unsigned_abs() != 1 || atoms.is_empty())
                .then(|| factor.unsigned_abs().to_string());
            let mut factors = Vec::from_iter(magnitude);
            factors.extend(atoms.iter().map(Atom::to_string));
            f.write_str(&factors.join("*"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = match self {
            Atom::Symbol(symbol) => return write!(f, "{symbol}"),
            Atom::FloorDiv(..) => "div",
            Atom::Min(..) => "min",
            Atom::Max(..) => "max",
            Atom::Or(..) => "or",
            Atom::Broadcast(_) => "broadcast",
        };
        let operands: Vec<_> = self.operands().map(Polynomial::to_string).collect();
        write!(f, "{function}({})", operands.join(", "))
    }
}
