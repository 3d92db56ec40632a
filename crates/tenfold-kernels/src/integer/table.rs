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
            #[cfg(target_arch = "x86_64")]
            crate::Isa::Avx512 if is_x86_feature_detected!("avx512vbmi") => {
                // SAFETY: the processor has both features.
                return unsafe { self.permute(bytes) };
            }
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

    /// One permutation chooses from half of the table.
    ///
    /// # Safety
    /// The processor must have these features.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512bw,avx512vbmi")]
    fn permute(&self, bytes: &mut [u8]) {
        use std::arch::x86_64::*;

        let [a, b, c, d]: [__m512i; 4] = super::dot::bits(self.results);
        for chunk in bytes.chunks_mut(size_of::<__m512i>()) {
            let mask = u64::MAX >> (size_of::<__m512i>() - chunk.len());
            // SAFETY: the mask covers the chunk's bytes alone.
            let own = unsafe { _mm512_maskz_loadu_epi8(mask, chunk.as_ptr().cast()) };
            let (low, high) = (
                _mm512_permutex2var_epi8(a, own, b),
                _mm512_permutex2var_epi8(c, own, d),
            );
            let results = _mm512_mask_blend_epi8(_mm512_movepi8_mask(own), low, high);
            // SAFETY: as above.
            unsafe { _mm512_mask_storeu_epi8(chunk.as_mut_ptr().cast(), mask, results) };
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
