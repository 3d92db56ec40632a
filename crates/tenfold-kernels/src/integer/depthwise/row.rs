//! The innermost loops: one row of outputs, a chunk at a time.

use super::finish::Finish;
use super::{ByteFilters, QUAD};
use crate::Affine;
use crate::integer::dot::{Dot, bits};
use crate::simd::{Arithmetic, Vector, inlined};

pub struct Row<'a> {
    pub filters: &'a ByteFilters,
    pub copies: &'a [u8],
    pub finish: Finish<'a>,
    pub output: Affine,
}

impl Row<'_> {
    /// `runs` are the starts of the taps' inputs among the copies. The weights of the first `HELD` quads, which the
    /// filters must have, stay in registers.
    ///
    /// # Safety
    /// From each run on, the copies must hold as many bytes as the target and a chunk.
    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "the indices are constants once the loops are unrolled"
    )]
    pub unsafe fn compute<D: Dot, const HELD: usize>(
        &self,
        runs: &[[usize; QUAD]],
        target: &mut [u8],
    ) {
        let (lanes, period) = (D::Floats::LANES, self.filters.period);
        let (chunk_len, output) = (QUAD * lanes, self.output);
        let Finish {
            starts,
            factors,
            addends,
            quantizer,
        } = self.finish;
        let vectors = inlined!(|floats: &[f32], start: usize| {
            let chunk = &floats[start..][..chunk_len];
            let read = inlined!(|vector: usize| D::Floats::read(&chunk[vector * lanes..]));
            [read(0), read(1), read(2), read(3)]
        });
        for first in (0..period.min(target.len())).step_by(chunk_len) {
            let words =
                &self.filters.buffer.floats()[first * runs.len()..][..runs.len() * chunk_len];
            let [starts, factors, addends] = [
                vectors(starts, first),
                vectors(factors, first),
                vectors(addends, first),
            ];
            let mut held = [[D::Floats::zero(); QUAD]; HELD];
            for quad in 0..HELD {
                held[quad] = vectors(words, quad * chunk_len);
            }
            let mut at = first;
            while at < target.len() {
                let mut sums: [D::Sums; QUAD] = [
                    bits(starts[0]),
                    bits(starts[1]),
                    bits(starts[2]),
                    bits(starts[3]),
                ];
                // SAFETY: the caller vouches for the runs.
                let read = inlined!(|run: usize| unsafe {
                    D::Floats::load(self.copies.as_ptr().add(run + at).cast())
                });
                let mut add =
                    inlined!(|[a, b, c, d]: [usize; QUAD], weights: [D::Floats; QUAD]| {
                        let inputs = D::interleave([read(a), read(b), read(c), read(d)]);
                        for vector in 0..QUAD {
                            sums[vector] = D::add_products(
                                sums[vector],
                                inputs[vector],
                                D::weights(weights[vector], 0),
                            );
                        }
                    });
                for quad in 0..HELD {
                    add(runs[quad], held[quad]);
                }
                for (&quad, weights) in runs.iter().zip(words.chunks_exact(chunk_len)).skip(HELD) {
                    add(quad, vectors(weights, 0));
                }
                let mut steps = factors;
                for vector in 0..QUAD {
                    let sum = bits::<_, D::Floats>(sums[vector]).integers_to_floats();
                    steps[vector] =
                        quantizer.bounded(sum.mul_add(factors[vector], addends[vector]));
                }
                let bytes = D::narrow(steps, output);
                match target.get_mut(at..at + chunk_len) {
                    // SAFETY: a vector is a chunk of bytes.
                    Some(whole) => unsafe { bytes.store(whole.as_mut_ptr().cast()) },
                    None => {
                        let last = &mut target[at..];
                        // SAFETY: a row is whole quads, and each lane has one.
                        unsafe { bytes.store_first(last.as_mut_ptr().cast(), last.len() / QUAD) }
                    }
                }
                at += period;
            }
        }
    }
}
