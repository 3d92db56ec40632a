//! The names that a file gives its dimensions. Exporters use one name for different sizes, so each use of a name is a
//! symbol of its own: `batch`, then `batch'2`, `batch'3` and so on.

use std::collections::HashMap;

use super::polynomial::Reading;
use super::{Dim, Repr, Symbol};

const MARK: char = '\'';

/// Gives out the symbols for the dimension names of one function.
#[derive(Debug, Default)]
pub struct Namesakes {
    uses: HashMap<String, usize>,
}

impl Namesakes {
    /// A size with this [declared name](Symbol::declared), which is not known to equal any earlier one.
    pub fn next(&mut self, name: &str) -> Dim {
        let uses = self.uses.entry(name.into()).or_default();
        *uses += 1;
        // A name that looks numbered already gets a number too, or it could be another name's symbol.
        if *uses == 1 && without_number(name) == name {
            return Dim::named(name);
        }
        Dim::named(&format!("{name}{MARK}{uses}"))
    }
}

fn without_number(name: &str) -> &str {
    let is_numbered = |(_, number): &(&str, &str)| number.parse::<usize>().is_ok();
    name.rsplit_once(MARK)
        .filter(is_numbered)
        .map_or(name, |(declared, _)| declared)
}

impl Symbol {
    /// The symbol as its file calls it, without the number that [`Namesakes`] adds.
    pub fn declared(&self) -> Symbol {
        match self {
            Symbol::Named(name) if name.contains(MARK) => {
                Symbol::Named(without_number(name).into())
            }
            _ => self.clone(),
        }
    }
}

impl Dim {
    /// What it is if sizes with one declared name are equal. That is for people to read, and proves nothing.
    pub fn declared(&self) -> Dim {
        let declared = self.substitute(&|symbol| symbol.declared().into());
        // The difference of two namesakes must not pass for a constant.
        if declared.as_i64() == self.as_i64() {
            declared
        } else {
            Dim::UNKNOWN
        }
    }

    /// What it is in most runs: sizes that share a name or are broadcast together are equal, and none is 0. That may
    /// guide a choice which affects only speed.
    pub fn likely(&self) -> Dim {
        match &self.0 {
            Repr::Expression(polynomial) => {
                polynomial.substitute(&|symbol| symbol.declared().into(), Reading::Likely)
            }
            _ => self.clone(),
        }
    }
}
