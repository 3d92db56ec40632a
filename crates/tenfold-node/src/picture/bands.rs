//! Cuts a large picture into bands that are laid out one by one, since a layout's time grows with the square of its size.

use super::{Picture, PictureError};

const MAX_CARDS: usize = 20_000;
const MAX_LINKS: usize = 50_000;

/// An edge that would pass more rows than this is cut: nobody can follow it, and each row costs layout time.
const MAX_SPAN: usize = 40;

/// A picture of up to this many boxes stays whole.
const MAX_WHOLE: usize = 600;

/// A band has from this many boxes up to twice as many, and ends where it cuts the fewest edges.
const BAND: usize = 150;

impl Picture {
    /// The row of each card. What depends on little sits just above its first reader.
    fn rows(&self) -> Vec<usize> {
        let mut readers = vec![Vec::new(); self.cards.len()];
        let mut waits = vec![0; self.cards.len()];
        for link in &self.links {
            readers[link.from].push(link.to);
            waits[link.to] += 1;
        }
        let mut order: Vec<usize> = (0..waits.len()).filter(|&card| waits[card] == 0).collect();
        let mut rows = vec![0usize; waits.len()];
        let mut done = 0;
        while let Some(&card) = order.get(done) {
            for &reader in &readers[card] {
                rows[reader] = rows[reader].max(rows[card] + 1);
                waits[reader] -= 1;
                order.extend((waits[reader] == 0).then_some(reader));
            }
            done += 1;
        }
        for &card in order.iter().rev() {
            let first_reader = readers[card].iter().map(|&reader| rows[reader]).min();
            rows[card] = first_reader.map_or(rows[card], |row| row.saturating_sub(1));
        }
        rows
    }

    /// The picture from top to bottom. Each very long edge starts at its variable's name, just above its reader.
    pub(super) fn bands(&self) -> Result<Vec<Picture>, PictureError> {
        if self.cards.len() > MAX_CARDS || self.links.len() > MAX_LINKS {
            let cards = self.cards.len();
            let links = self.links.len();
            let cause = format!(
                "it has {cards} boxes and {links} edges, and the limits are {MAX_CARDS} and {MAX_LINKS}"
            );
            return Err(PictureError::TooLarge(cause));
        }
        let mut rows = self.rows();
        let mut picture = self.clone();
        for (index, link) in self.links.iter().enumerate() {
            if rows[link.to] > rows[link.from] + MAX_SPAN {
                picture.links[index].from = picture.stand_in(link, link.to);
                rows.push(rows[link.to] - 1);
            }
        }
        if self.cards.len() <= MAX_WHOLE {
            return Ok(vec![picture]);
        }
        // An input or a stand-in goes with its reader.
        let mut keys: Vec<_> = rows.iter().copied().zip(0..).collect();
        let mut is_fed = vec![false; rows.len()];
        for link in &picture.links {
            is_fed[link.to] = true;
        }
        for link in &picture.links {
            if !is_fed[link.from] && rows[link.to] == rows[link.from] + 1 {
                keys[link.from] = (rows[link.to], link.to);
            }
        }
        let mut order = Vec::from_iter(0..rows.len());
        let mut places = vec![0; rows.len()];
        order.sort_by_key(|&card| keys[card]);
        for (place, &card) in order.iter().enumerate() {
            places[card] = place;
        }

        // How many links a cut before each place would sever.
        let mut severed = vec![0i64; places.len() + 1];
        for link in &picture.links {
            let from = places[link.from];
            let to = places[link.to];
            severed[from.min(to) + 1] += 1;
            severed[from.max(to) + 1] -= 1;
        }
        for place in 1..severed.len() {
            severed[place] += severed[place - 1];
        }
        let mut bands = Vec::new();
        let mut start = 0;
        while start < places.len() {
            let ends = (start + BAND..=places.len().min(start + 2 * BAND)).rev();
            let end = ends.min_by_key(|&end| severed[end]).unwrap_or(places.len());
            bands.push(picture.part(|card| (start..end).contains(&places[card])));
            start = end;
        }
        Ok(bands)
    }
}
