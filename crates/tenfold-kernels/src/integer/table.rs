//! Any function of one byte, as a table.

use crate::Cpu;

/// The entries that one shuffle chooses from.
const ROW_LEN: usize = 16;
/// A shuffle reaches the entries of the bytes below 128, which fill this many rows.
const HALF_ROWS: usize = 8;

/// The result for each byte.
#[derive(Clone, Debug)]
pub struct ByteTable {
    results: [u8; 256],
    /// In each half of the table, the exclusive or of each row with the one before it.
    #[cfg_attr(
        not(target_arch = "x86_64"),
        allow(dead_code, reason = "only x86 shuffles")
    )]
    differences: [u8; 256],
}

impl ByteTable {
    /// The byte `b` becomes `results[b]`.
    pub fn new(results: [u8; 256]) -> ByteTable {
        let difference = |byte: usize| match byte % (HALF_ROWS * ROW_LEN) {
            ..ROW_LEN => results[byte],
            _ => results[byte] ^ results[byte - ROW_LEN],
        };
        ByteTable {
            results,
            differences: std::array::from_fn(difference),
        }
    }

    /// Replaces each byte by its result.
    pub(crate) fn apply(&self, cpu: &Cpu, bytes: &mut [u8]) {
        let rest = match cpu.isa() {
            // SAFETY: both instruction sets have AVX2.
            #[cfg(target_arch = "x86_64")]
            crate::Isa::Avx2 | crate::Isa::Avx2Vnni | crate::Isa::Avx512 => unsafe {
                self.shuffle(bytes)
            },
            _ => bytes,
        };
        for byte in rest {
            *byte = self.results[usize::from(*byte)];
        }
    }

    /// Does the whole vectors, and gives the rest. A shuffle gives 0 for a negative index, so the differences of the
    /// rows up to a byte's own add up to its entry.
    ///
    /// # Safety
    /// The processor must have AVX2.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn shuffle<'a>(&self, bytes: &'a mut [u8]) -> &'a mut [u8] {
        use std::arch::x86_64::*;

        use super::dot::bits;

        const VECTOR_LEN: usize = size_of::<__m256i>();
        let rows = self.differences.as_chunks::<ROW_LEN>().0;
        let rows: [__m256i; 2 * HALF_ROWS] = std::array::from_fn(|row| bits([rows[row]; 2]));
        let (vectors, rest) = bytes.as_chunks_mut::<VECTOR_LEN>();
        for vector in vectors {
            let mut low: __m256i = bits(*vector);
            let mut high = _mm256_xor_si256(low, _mm256_set1_epi8(i8::MIN));
            let mut results = _mm256_setzero_si256();
            for row in 0..HALF_ROWS {
                let of_low = _mm256_shuffle_epi8(rows[row], low);
                let of_high = _mm256_shuffle_epi8(rows[HALF_ROWS + row], high);
                results = _mm256_xor_si256(results, _mm256_xor_si256(of_low, of_high));
                low = _mm256_subs_epi8(low, _mm256_set1_epi8(ROW_LEN as i8));
                high = _mm256_subs_epi8(high, _mm256_set1_epi8(ROW_LEN as i8));
            }
            *vector = bits(results);
        }
        rest
    }
}
