//! What the sums of a period's chunks start from, and what turns them into steps of the output.

use super::{ByteFilters, QUAD, place};
use crate::Epilogue;
use crate::encoding::Quantizer;

/// No larger part of a bias is added to a sum of integers.
const MAX_WHOLE: f32 = 16_777_216.0;

/// Each list has a number for each [place] of each chunk.
#[derive(Clone, Copy)]
pub struct Finish<'a> {
    /// The bits of an `i32`.
    pub starts: &'a [f32],
    pub factors: &'a [f32],
    pub addends: &'a [f32],
    pub quantizer: Quantizer,
}

impl<'a> Finish<'a> {
    pub fn scratch_len(filters: &ByteFilters) -> usize {
        3 * filters.scales.len()
    }

    /// The epilogue must be [by column](Epilogue::is_by_column).
    #[inline(always)]
    pub fn new(
        (filters, lanes): (&ByteFilters, usize),
        (epilogue, extras): (&Epilogue, &[&[u8]]),
        quantizer: Quantizer,
        scratch: &'a mut [f32],
    ) -> Self {
        let (starts, scratch) = scratch.split_at_mut(filters.scales.len());
        let (factors, addends) = scratch.split_at_mut(filters.scales.len());
        place_all(epilogue.factors(extras, filters.channels), lanes, factors);
        place_all(epilogue.biases(extras, filters.channels), lanes, addends);
        for (at, (&start, &scale)) in filters.starts.iter().zip(&filters.scales).enumerate() {
            let (factor, bias) = (factors[at] * quantizer.inverse, addends[at]);
            // An integer operator's bias joins its sum, which is then rounded only once.
            let is_of_integers = scale == 1.0 && bias.abs() <= MAX_WHOLE;
            let whole = if is_of_integers { bias.trunc() } else { 0.0 };
            // SAFETY: it is a whole number within the range.
            let start = start + unsafe { whole.to_int_unchecked::<i32>() };
            starts[at] = f32::from_bits(start.cast_unsigned());
            factors[at] = scale * factor;
            addends[at] = (bias - whole) * factor;
        }
        Finish {
            starts,
            factors,
            addends,
            quantizer,
        }
    }
}

/// Fills the chunks of a period with a number for each channel, or with one for all.
#[inline(always)]
fn place_all(numbers: &[f32], lanes: usize, chunks: &mut [f32]) {
    if let &[number] = numbers {
        return chunks.fill(number);
    }
    let mut quads = numbers.as_chunks::<QUAD>().0.iter().cycle();
    for chunk in chunks.chunks_exact_mut(QUAD * lanes) {
        for (quad, own) in (0..lanes).zip(&mut quads) {
            chunk[place(quad * QUAD, lanes)..][..QUAD].copy_from_slice(own);
        }
    }
}
