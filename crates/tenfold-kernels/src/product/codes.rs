//! Packs weights that are small codes with a scale for each block, and keeps them that small.

use super::compact::{Blocks, Format};
use super::{MAX_DEPTH, MatrixLayout, PackedMatrix};
use crate::Cpu;

/// With a scale and a zero point for fewer rows, a panel would save little.
const MIN_BLOCK: usize = 8;

/// What stands for one weight, before its scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    /// An integer of two bits, less a zero point.
    Bits2,
    /// One of four bits.
    Bits4,
    /// One of eight bits.
    Bits8,
    /// Four bits that name one of these levels. It has no zero point.
    Levels([f32; 16]),
}

impl Code {
    #[inline]
    fn bits(self) -> usize {
        match self {
            Code::Bits2 => 2,
            Code::Bits4 | Code::Levels(_) => 4,
            Code::Bits8 => 8,
        }
    }

    #[inline]
    pub(crate) fn per_word(self) -> usize {
        u32::BITS as usize / self.bits()
    }

    /// The rows of a packed block, if any number suits a matrix of `depth` rows whose scales change after every `run`.
    pub fn block(self, depth: usize, run: usize) -> Option<usize> {
        let divides =
            |&block: &usize| depth.is_multiple_of(block) && run.min(depth).is_multiple_of(block);
        let mut whole_words = (MIN_BLOCK..=MAX_DEPTH)
            .rev()
            .filter(|block| block.is_multiple_of(self.per_word()));
        whole_words.find(divides)
    }
}

/// What turns the integers of one block of a column into weights.
#[derive(Clone, Copy, Debug)]
pub struct BlockScale {
    /// The step between neighbouring integers.
    pub scale: f32,
    /// The integer that stands for 0.
    pub zero_point: f32,
}

/// A matrix of codes.
#[derive(Clone, Copy)]
pub struct CodeMatrix<'a> {
    /// Of the codes in one byte, the first has the lowest bits.
    pub bytes: &'a [u8],
    /// Their kind.
    pub code: Code,
    /// Whether integers are in two's complement.
    pub is_signed: bool,
    /// The position of the first code. It and the layout's strides count codes.
    pub start: usize,
    /// That of one matrix without taps.
    pub layout: MatrixLayout,
    /// What [`Code::block`] gave.
    pub block: usize,
    /// The zero point, if it is known that all blocks have the same. It then takes no room.
    pub common_zero_point: Option<f32>,
    /// The scale of the block whose first code is at this position.
    pub scale_at: &'a (dyn Fn(usize) -> BlockScale + Sync),
}

impl CodeMatrix<'_> {
    /// A word's worth of a column's codes, from this position down.
    fn word(&self, position: usize) -> u32 {
        let bits = self.code.bits();
        let step = self.layout.strides[0];
        if step == 1
            && (position * bits).is_multiple_of(8)
            && let Some(&bytes) = self.bytes[position * bits / 8..].first_chunk()
        {
            return u32::from_le_bytes(bytes);
        }
        let placed = |row: usize| {
            let bit = (position + row * step) * bits;
            let code = u32::from(self.bytes[bit / 8] >> (bit % 8)) & ((1 << bits) - 1);
            code << (row * bits)
        };
        (0..self.code.per_word()).map(placed).sum()
    }

    /// A signed integer with its highest bit flipped is an unsigned one that is greater by this much.
    fn bias(&self) -> u32 {
        u32::from(self.is_signed) << (self.code.bits() - 1)
    }

    /// What a panel holds for the block of a column that starts at this position.
    fn packed_block(&self, position: usize) -> impl Iterator<Item = f32> {
        let bias = self.bias();
        let lowest_bits = u32::MAX / ((1 << self.code.bits()) - 1);
        let BlockScale { scale, zero_point } = (self.scale_at)(position);
        let rows = (0..self.block).step_by(self.code.per_word());
        let words = rows.map(move |row| {
            self.word(position + row * self.layout.strides[0]) ^ (bias * lowest_bits)
        });
        let own_zero_point = self
            .common_zero_point
            .is_none()
            .then_some(zero_point + bias as f32);
        [scale]
            .into_iter()
            .chain(own_zero_point)
            .chain(words.map(f32::from_bits))
    }

    /// Gives `None` if the system has no room.
    pub fn pack(&self, cpu: &Cpu) -> Option<PackedMatrix> {
        let MatrixLayout {
            depth,
            strides,
            taps,
            groups,
            ..
        } = self.layout;
        assert!(depth > 0 && taps == 1 && groups == 1);
        assert!(
            depth.is_multiple_of(self.block) && self.block.is_multiple_of(self.code.per_word())
        );
        let format = Format::Codes(Blocks {
            code: self.code,
            rows: self.block,
            zero_point: self.common_zero_point.map(|zero| zero + self.bias() as f32),
        });
        PackedMatrix::by_panel(cpu, self.layout, format, |columns, panel| {
            let row_len = panel.len() / format.words(depth);
            let blocks = panel.chunks_exact_mut(format.words(self.block) * row_len);
            for (row, words) in (0..).step_by(self.block).zip(blocks) {
                for (lane, column) in columns.clone().enumerate() {
                    let values =
                        self.packed_block(self.start + row * strides[0] + column * strides[1]);
                    for (word, value) in words[lane..].iter_mut().step_by(row_len).zip(values) {
                        *word = value;
                    }
                }
            }
        })
    }
}
