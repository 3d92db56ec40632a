//! What a stage sees of its inputs, as a list of words, and which such lists it can serve.

use rustc_hash::FxHashMap;
use tenfold_ir::ValueId;

use crate::execute::{Found, Frame};
use crate::sizes::Tape;
use crate::{Size, Sizes};

/// A size of 0 or 1 is never left open, since the best steps for it differ in kind.
pub const LEAST_OPEN_SIZE: u32 = 2;

/// The words of a tensor before its dimensions: its kind, its element type and its rank.
const HEADER_LEN: usize = 3;

/// What one word of a key must be.
enum Word {
    Fixed(usize),
    Open,
    /// The same as the word at this position.
    Same(usize),
    /// A byte of a table.
    Any,
}

#[derive(Default)]
pub struct Pattern {
    inputs: Vec<ValueId>,
    words: Vec<Word>,
}

fn extend_key(key: &mut Vec<usize>, found: &Found<'_>) {
    match *found {
        Found::Weight(_) => key.push(0),
        Found::Other => key.push(1),
        Found::Tensor {
            dtype,
            shape,
            is_held,
        } => {
            key.extend([if is_held { 4 } else { 2 }, dtype as usize, shape.len()]);
            key.extend(shape);
        }
        Found::Table(tensor) => {
            key.extend([3, tensor.dtype() as usize, tensor.rank()]);
            key.extend(tensor.shape());
            key.extend(tensor.bytes().iter().map(|&byte| usize::from(byte)));
        }
    }
}

impl Pattern {
    pub fn read_key(&self, frame: &Frame<'_>, key: &mut Vec<usize>) {
        key.clear();
        for &value in &self.inputs {
            extend_key(key, &frame.find(value));
        }
    }

    pub fn matches(&self, key: &[usize]) -> bool {
        let fits = |(word, &found): (&Word, &usize)| match *word {
            Word::Fixed(expected) => found == expected,
            Word::Open => found >= LEAST_OPEN_SIZE as usize,
            Word::Same(position) => found == key[position],
            Word::Any => true,
        };
        key.len() == self.words.len() && self.words.iter().zip(key).all(fits)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.inputs) + size_of_val(&*self.words)
    }
}

/// Writes a pattern as a stage comes across its inputs.
#[derive(Default)]
pub struct PatternWriter {
    pub pattern: Pattern,
    pub key: Vec<usize>,
    /// The open sizes by their values, each with its position.
    open: FxHashMap<usize, (usize, Size)>,
}

impl PatternWriter {
    /// Adds an input that must be just as it is now, but for the elements of a table that `is_open`.
    pub fn add(&mut self, value: ValueId, found: &Found<'_>, is_open: bool) {
        self.pattern.inputs.push(value);
        let start = self.key.len();
        extend_key(&mut self.key, found);
        let words = &mut self.pattern.words;
        words.extend(self.key[start..].iter().map(|&word| Word::Fixed(word)));
        if let (Found::Table(table), true) = (found, is_open) {
            words[start + HEADER_LEN + table.rank()..].fill_with(|| Word::Any);
        }
    }

    /// The sizes of the tensor that was added last. Those that `may_vary` are left open.
    ///
    /// Open sizes that are equal now are taken to be one. That only narrows the class, and gives all the layers of a
    /// decoder the same sizes, although each has inputs of its own.
    pub fn open_sizes(
        &mut self,
        value: ValueId,
        shape: &[usize],
        may_vary: impl Fn(usize) -> bool,
    ) -> Sizes {
        let first = self.key.len() - shape.len();
        let size = |(axis, &traced): (usize, &usize)| {
            if traced < LEAST_OPEN_SIZE as usize || !may_vary(axis) {
                return Size::new(traced);
            }
            let position = first + axis;
            let (earliest, size) = *self.open.entry(traced).or_insert_with(|| {
                let size = Tape::with(|tape| tape.read(position, value, axis, traced));
                (position, size.never_below(LEAST_OPEN_SIZE))
            });
            self.pattern.words[position] = if earliest == position {
                Word::Open
            } else {
                Word::Same(earliest)
            };
            size
        };
        shape.iter().enumerate().map(size).collect()
    }
}
