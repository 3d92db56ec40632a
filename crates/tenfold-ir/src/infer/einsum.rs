//! The rule of `einsum`.

use std::collections::BTreeMap;

use super::site::tensor;
use super::sizes::{broadcast, unify};
use super::{Result, Site, ensure, fail};
use crate::Dim;
use crate::op::Class;

/// The letters of one side of an equation, and how many of them come before its `...`.
struct Term {
    letters: Vec<char>,
    ellipsis: Option<usize>,
}

impl Term {
    fn parse(text: &str) -> Result<Term> {
        let letters: Vec<char> = text.replacen("...", "", 1).chars().collect();
        ensure!(
            letters.iter().all(char::is_ascii_alphabetic),
            "{text:?} is not a term of an equation"
        );
        Ok(Term {
            letters,
            ellipsis: text.find("..."),
        })
    }
}

/// What the operands so far say of the labels.
struct Sizes {
    letters: BTreeMap<char, Dim>,
    /// The axes that `...` stands for, unless their number is unknown.
    batch: Option<Vec<Dim>>,
}

impl Sizes {
    fn add_operand(&mut self, site: &Site<'_>, index: usize, term: &Term) -> Result<()> {
        let mut dims = vec![Dim::UNKNOWN; term.letters.len()];
        if let Some(shape) = site.at_least(index, dims.len())? {
            let start = term.ellipsis.unwrap_or(0);
            let end = start + shape.len() - dims.len();
            ensure!(
                start == end || term.ellipsis.is_some(),
                "term {index} has too few letters for {shape:?}"
            );
            dims = [&shape[..start], &shape[end..]].concat();
            self.batch = broadcast(self.batch.as_deref(), Some(&shape[start..end]))?;
        } else if term.ellipsis.is_some() {
            self.batch = None;
        }
        // Within an operand a letter has one size. Between operands it is broadcast.
        let mut own: BTreeMap<char, Dim> = BTreeMap::new();
        for (&letter, dim) in term.letters.iter().zip(&dims) {
            let earlier = own.get(&letter).unwrap_or(dim);
            own.insert(letter, unify(dim, earlier, "the sizes of a diagonal")?);
        }
        for (letter, dim) in own {
            let earlier = self.letters.get(&letter).unwrap_or(&dim);
            let Some(size) = earlier.broadcast(&dim) else {
                fail!("`{letter}` is both {earlier} and {dim}")
            };
            self.letters.insert(letter, size);
        }
        Ok(())
    }

    fn into_shape(mut self, result: &Term) -> Result<Option<Vec<Dim>>> {
        let mut shape = Vec::new();
        for letter in &result.letters {
            let Some(size) = self.letters.remove(letter) else {
                fail!("`{letter}` is in no operand, or twice in the result")
            };
            shape.push(size);
        }
        let Some(start) = result.ellipsis else {
            return Ok(Some(shape));
        };
        Ok(self
            .batch
            .map(|batch| [&shape[..start], &batch, &shape[start..]].concat()))
    }
}

pub fn einsum(site: &Site<'_>, equation: &str) -> Result {
    let dtype = site.common(0..site.len(), Class::Number)?;
    let equation = equation.replace(' ', "");
    let (left, right) = match equation.split_once("->") {
        Some((left, right)) => (left, Some(right)),
        None => (equation.as_str(), None),
    };
    let terms: Vec<_> = left.split(',').map(Term::parse).collect::<Result<_>>()?;
    ensure!(
        terms.len() == site.len(),
        "the equation has {} terms for {} operands",
        terms.len(),
        site.len()
    );
    let mut sizes = Sizes {
        letters: BTreeMap::new(),
        batch: Some(Vec::new()),
    };
    for (index, term) in terms.iter().enumerate() {
        sizes.add_operand(site, index, term)?;
    }
    let appears_once = |letter: &char| left.matches(*letter).count() == 1;
    let result = match right {
        Some(text) => Term::parse(text)?,
        None => Term {
            letters: sizes.letters.keys().copied().filter(appears_once).collect(),
            ellipsis: Some(0),
        },
    };
    Ok(tensor(dtype, sizes.into_shape(&result)?))
}
