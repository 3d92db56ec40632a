//! What a drawing of a graph holds, whatever its file format.

#[cfg(feature = "svg")]
mod bands;
mod cards;
mod dot;
#[cfg(feature = "svg")]
mod layout;
mod palette;
#[cfg(feature = "svg")]
mod svg;

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use crate::{Category, NodeGraph};

/// What the colour of an operation tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Colouring {
    /// Its [`Category`].
    #[default]
    Kind,
    /// Its [time](crate::Annotation::time), beside that of the slowest one.
    Time,
    /// The [error](crate::Annotation::error) of its results, beside the largest.
    Error,
}

/// Why there is no picture.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PictureError {
    /// Nothing in the picture has this name.
    #[error("there is no operation or variable named {0:?}")]
    UnknownNode(String),
    /// The graph is past the limits of the layout.
    #[error("the graph cannot be drawn whole, so draw the surroundings of one node: {0}")]
    TooLarge(String),
}

/// A drawing of a [`NodeGraph`]. Operations are boxes that list their constants and attributes, other variables are
/// edges that show their shapes, and bodies are frames.
#[derive(Clone, Debug)]
pub struct Picture {
    cards: Vec<Card>,
    links: Vec<Link>,
    frames: Vec<Frame>,
    colouring: Colouring,
}

#[derive(Clone, Debug, Default)]
struct Card {
    title: String,
    lines: Vec<String>,
    tooltip: String,
    /// The names that find it: its own, and those of its results and constants.
    names: Vec<String>,
    /// Operations have one. Inputs, outputs and stand-ins do not.
    category: Option<Category>,
    time: Option<Duration>,
    error: Option<f64>,
    frame: Option<usize>,
    is_focus: bool,
}

#[derive(Clone, Debug)]
struct Link {
    from: usize,
    to: usize,
    label: String,
    /// The variable's name.
    name: String,
}

#[derive(Clone, Debug)]
struct Frame {
    title: String,
    /// It comes earlier in the list.
    parent: Option<usize>,
}

impl Picture {
    /// The whole graph, coloured by kind.
    pub fn of(graph: &NodeGraph) -> Picture {
        cards::picture(graph)
    }

    /// Chooses what the colours tell.
    #[must_use]
    pub fn with_colouring(self, colouring: Colouring) -> Picture {
        Picture { colouring, ..self }
    }

    /// Keeps what lies at most `radius` edges before or after the operation with this name, or the one that gives the
    /// variable with this name. An edge that leaves the picture ends in its variable's name.
    pub fn around(mut self, name: &str, radius: usize) -> Result<Picture, PictureError> {
        let find = |count: usize| {
            self.cards
                .iter()
                .position(|card| card.names.iter().take(count).any(|own| own == name))
        };
        let focus = find(1)
            .or_else(|| find(usize::MAX))
            .ok_or_else(|| PictureError::UnknownNode(name.into()))?;
        self.cards[focus].is_focus = true;
        let before = self.within(focus, radius, true);
        let after = self.within(focus, radius, false);
        Ok(self.part(|card| before[card] || after[card]))
    }

    /// Some of the cards. A link to or from one of the others ends in a stand-in.
    fn part(&self, is_kept: impl Fn(usize) -> bool) -> Picture {
        let frames = self.frames.clone();
        let colouring = self.colouring;
        let mut part = Picture {
            cards: Vec::new(),
            links: Vec::new(),
            frames,
            colouring,
        };
        let mut places = Vec::new();
        for (index, card) in self.cards.iter().enumerate() {
            places.push(is_kept(index).then_some(part.cards.len()));
            part.cards.extend(is_kept(index).then(|| card.clone()));
        }
        let mut left = HashSet::new();
        for link in &self.links {
            let (from, to) = match (places[link.from], places[link.to]) {
                (Some(from), Some(to)) => (from, to),
                (Some(from), None) if left.insert((from, &link.name)) => {
                    (from, part.stand_in(link, from))
                }
                (None, Some(to)) => (part.stand_in(link, to), to),
                _ => continue,
            };
            part.links.push(Link {
                from,
                to,
                ..link.clone()
            });
        }
        part
    }

    /// Marks the cards that lie at most `radius` links from `start`, in one direction.
    fn within(&self, start: usize, radius: usize, is_upstream: bool) -> Vec<bool> {
        let mut next = vec![Vec::new(); self.cards.len()];
        for link in &self.links {
            let (near, far) = if is_upstream {
                (link.to, link.from)
            } else {
                (link.from, link.to)
            };
            next[near].push(far);
        }
        let mut is_reached = vec![false; self.cards.len()];
        let mut pending = VecDeque::from([(start, 0)]);
        while let Some((card, distance)) = pending.pop_front() {
            if distance <= radius && !std::mem::replace(&mut is_reached[card], true) {
                pending.extend(next[card].iter().map(|&far| (far, distance + 1)));
            }
        }
        is_reached
    }

    /// Adds a card that stands, beside another, for the far end of a link.
    fn stand_in(&mut self, link: &Link, beside: usize) -> usize {
        let title = format!("… {}", crate::text::shortened(&link.name, 28));
        let frame = self.cards[beside].frame;
        self.cards.push(Card {
            title,
            tooltip: link.name.clone(),
            frame,
            ..Card::default()
        });
        self.cards.len() - 1
    }

    /// Marks the frames that hold a card, at any depth.
    fn used_frames(&self) -> Vec<bool> {
        let mut is_used = vec![false; self.frames.len()];
        for card in &self.cards {
            std::iter::successors(card.frame, |&frame| self.frames[frame].parent)
                .for_each(|frame| is_used[frame] = true);
        }
        is_used
    }
}
