//! The places that read a value, in order.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::Use;

/// Most values have a reader or two, which are kept in place. A tree keeps an edit cheap when there are many.
#[derive(Clone, Debug)]
pub enum Uses {
    Few(SmallVec<[Use; 2]>),
    Many(BTreeSet<Use>),
}

impl Default for Uses {
    fn default() -> Self {
        Uses::Few(SmallVec::new())
    }
}

impl Uses {
    const MAX_FEW: usize = 16;

    pub fn insert(&mut self, place: Use) {
        match self {
            Uses::Few(few) if few.len() == Uses::MAX_FEW => {
                *self = Uses::Many(few.drain(..).chain([place]).collect())
            }
            Uses::Few(few) => few
                .binary_search(&place)
                .err()
                .into_iter()
                .for_each(|index| few.insert(index, place)),
            Uses::Many(many) => _ = many.insert(place),
        }
    }

    pub fn remove(&mut self, place: &Use) {
        match self {
            Uses::Few(few) => few.retain(|own| own != place),
            Uses::Many(many) => _ = many.remove(place),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Use> + '_ {
        let (mut few, mut many) = match self {
            Uses::Few(few) => (few.iter(), Default::default()),
            Uses::Many(many) => (Default::default(), many.iter()),
        };
        (0..few.len() + many.len()).map(move |_| {
            *few.next()
                .or_else(|| many.next())
                .expect("as many as were counted")
        })
    }
}
