//! The colours of a picture's boxes.

use super::{Colouring, Picture};
use crate::Category;

#[derive(Clone, Copy)]
pub struct Colour([u8; 3]);

pub const PORT: Colour = Colour([0xee; 3]);
const UNMEASURED: Colour = Colour([0xd8; 3]);

impl Colour {
    pub fn of(category: Category) -> Colour {
        Colour(match category {
            Category::Layer => [0x33, 0x55, 0x88],
            Category::Activation => [0x8a, 0x33, 0x28],
            Category::Pooling => [0x33, 0x66, 0x3c],
            Category::Normalization => [0x1f, 0x6b, 0x6b],
            Category::Shape => [0x6c, 0x55, 0x47],
            Category::Quantization => [0x8a, 0x62, 0x10],
            Category::Control => [0x5e, 0x42, 0x8c],
            Category::Arithmetic => [0x3a, 0x3a, 0x3a],
            Category::Unsupported => [0xe0, 0x1b, 0x24],
        })
    }

    /// From pale yellow at 0, through orange, to dark red at 1.
    pub fn heat(share: f64) -> Colour {
        let stops = [
            [255.0, 240.0, 180.0],
            [245.0, 140.0, 50.0],
            [160.0, 10.0, 30.0],
        ];
        let (from, to, along) = if share < 0.5 {
            (stops[0], stops[1], 2.0 * share)
        } else {
            (stops[1], stops[2], 2.0 * share - 1.0)
        };
        Colour(std::array::from_fn(|channel| {
            (from[channel] + (to[channel] - from[channel]) * along) as u8
        }))
    }

    /// The colour of text on it.
    pub fn ink(self) -> Colour {
        let [red, green, blue] = self.0.map(u32::from);
        Colour(
            [if 3 * red + 6 * green + blue > 1400 {
                0x11
            } else {
                0xff
            }; 3],
        )
    }
}

impl std::fmt::Display for Colour {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "#{:02x}{:02x}{:02x}", self.0[0], self.0[1], self.0[2])
    }
}

impl Picture {
    /// What a card's heat stands for: its seconds, or its error.
    fn figure(&self, card: &super::Card) -> Option<f64> {
        match self.colouring {
            Colouring::Error => card.error,
            _ => card.time.map(|time| time.as_secs_f64()),
        }
    }

    /// The largest finite figure.
    pub(super) fn hottest(&self) -> f64 {
        let figures = self.cards.iter().filter_map(|card| self.figure(card));
        figures
            .filter(|figure| figure.is_finite())
            .fold(0.0, f64::max)
    }

    /// The colour of each card.
    pub(super) fn colours(&self, hottest: f64) -> Vec<Colour> {
        let hottest = hottest.max(f64::MIN_POSITIVE);
        let colour = |card: &super::Card| match (card.category, self.colouring, self.figure(card)) {
            (None, ..) => PORT,
            (Some(category), Colouring::Kind, _) => Colour::of(category),
            (_, _, Some(figure)) => Colour::heat((figure / hottest).min(1.0)),
            (_, _, None) => UNMEASURED,
        };
        self.cards.iter().map(colour).collect()
    }
}
