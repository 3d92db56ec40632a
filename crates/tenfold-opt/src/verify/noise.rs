//! Judges an answer that is out of tolerance by how far rounding alone moves the source's own.
//!
//! A model that rounds to few bits, or that amplifies small errors, has answers that are no more exact than that.

use tenfold_ir::Datum;

use super::closeness::{Gap, elements, gap, is_ordinary, scale};

/// How many times as far as rounding moves the source's answer another answer may lie.
const MARGIN: f64 = 4.0;

/// Noise alone excuses no difference of more than this share of an answer's size.
const CEILING: f64 = 0.05;

/// The same, where each piece of the way to the answer is within tolerance. A transformer that quantizes its activations
/// needs this much.
pub(super) const CEILING_WITH_PIECES: f64 = 0.25;

/// The size of fewer elements than this is as unsteady as they are.
const MIN_ELEMENTS_FOR_SIZE: usize = 256;

/// The share by which the size of an unsteady answer may change, however little rounding changes it.
const SIZE_TOLERANCE: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Judgement {
    /// Rounding explains it. This is the difference, as a share of the answer's size.
    Noise(f64),
    /// The source moves so far that it cannot show another answer to be right or wrong. Both are such shares.
    Unsteady {
        noise: f64,
        difference: f64,
    },
    Different,
}

/// `moved` gives what the source answers when its numbers are jittered. It is read only as far as needed.
pub(super) fn judge<'a>(
    expected: &Datum,
    found: &Datum,
    moved: impl Iterator<Item = &'a Datum>,
) -> Judgement {
    let distance = |other: &Datum| gap(expected, other).map(|Gap { energy, .. }| energy.sqrt());
    let Ok(difference) = distance(found) else {
        return Judgement::Different;
    };
    let wanted = elements(expected);
    let given = elements(found);
    let mut noise = Noise::new(&wanted);
    for other in moved {
        let Ok(distance) = distance(other) else {
            continue;
        };
        noise.add(distance, &elements(other));
        let is_explained = difference <= MARGIN * noise.distance;
        if is_explained && difference <= CEILING * noise.size && noise.covers_each(&given) {
            return Judgement::Noise(difference / noise.size);
        }
    }
    if difference > MARGIN * noise.distance || !noise.covers_size(&given) {
        return Judgement::Different;
    }
    Judgement::Unsteady {
        noise: noise.distance / noise.size,
        difference: difference / noise.size,
    }
}

/// The most that rounding has done to an answer.
struct Noise<'a> {
    answer: &'a [f64],
    /// The answer's Euclidean length.
    size: f64,
    distance: f64,
    change_of_size: f64,
    change_of_each: Vec<f64>,
}

impl<'a> Noise<'a> {
    fn new(answer: &'a [f64]) -> Self {
        let change_of_each = vec![0.0; answer.len()];
        Noise {
            answer,
            size: size(answer),
            distance: 0.0,
            change_of_size: 0.0,
            change_of_each,
        }
    }

    fn add(&mut self, distance: f64, moved: &[f64]) {
        self.distance = self.distance.max(distance);
        self.change_of_size = self.change_of_size.max((size(moved) - self.size).abs());
        let pairs = self.answer.iter().zip(moved);
        for (change, (own, moved)) in self.change_of_each.iter_mut().zip(pairs) {
            *change = change.max((own - moved).abs());
        }
    }

    /// The noise of some elements must not hide a fault in others that are steady.
    fn covers_each(&self, other: &[f64]) -> bool {
        let scale = scale(self.answer);
        let is_uncovered = |(change, (own, other)): (&f64, (&f64, &f64))| {
            (own - other).abs() > MARGIN * change + CEILING * (own.abs() + scale)
        };
        !self
            .change_of_each
            .iter()
            .zip(self.answer.iter().zip(other))
            .any(is_uncovered)
    }

    /// Sound whose every sample is chance is still as loud each time.
    fn covers_size(&self, other: &[f64]) -> bool {
        let allowed = (MARGIN * self.change_of_size).max(SIZE_TOLERANCE * self.size);
        self.answer.len() < MIN_ELEMENTS_FOR_SIZE || (size(other) - self.size).abs() <= allowed
    }
}

fn size(elements: &[f64]) -> f64 {
    elements
        .iter()
        .filter(|x| is_ordinary(**x))
        .map(|x| x * x)
        .sum::<f64>()
        .sqrt()
}
