//! A panel of 3x3 filters, transformed into one matrix of 16-bit weights for each point.

use super::transform::{Square, transform};
use super::{COLUMNS, LANES};
use crate::Buffer;
use crate::integer::IntegerWeights;
use crate::integer::dot::Dot;
use crate::simd::inlined;

/// The weights of two neighbouring channels, for each of a panel's columns.
pub type Pairs = [i16; 2 * COLUMNS];

/// Each matrix has the [`Pairs`] of all channels. Gives `None` if the system has no room.
pub fn transformed<D: Dot, S: Square<POINTS, SIDE>, const POINTS: usize, const SIDE: usize>(
    weights: &IntegerWeights,
    panel: usize,
) -> Option<Buffer> {
    let pairs = weights.run_len / 2;
    let mut taps: Vec<Pairs> = vec![[0; _]; 9 * pairs];
    widen_panel::<D>(weights, panel, &mut taps);
    let mut buffer = Buffer::for_weights(POINTS * POINTS * pairs * size_of::<Pairs>())?;
    let matrices: &mut [Pairs] = bytemuck::cast_slice_mut(buffer.bytes_mut());
    D::enable(inlined!(|| {
        for pair in 0..pairs {
            transform(
                &S::WEIGHTS,
                inlined!(|[row, column]: [usize; 2]| taps[(3 * row + column) * pairs + pair]),
                inlined!(|[row, column]: [usize; 2], own| {
                    matrices[(row * POINTS + column) * pairs + pair] = own;
                }),
            );
        }
    }));
    Some(buffer)
}

/// Writes a panel of the first group, less its zero points. Its runs must be whole quads.
fn widen_panel<D: Dot>(weights: &IntegerWeights, panel: usize, matrix: &mut [Pairs]) {
    let mut zero_points: Pairs = [0; _];
    let own_zero_points = weights.zero_points.get(weights.panels.columns(panel));
    for (pair, &zero) in zero_points
        .chunks_exact_mut(2)
        .zip(own_zero_points.unwrap_or_default())
    {
        pair.fill(zero as i16);
    }
    let zero_points = zero_points.as_chunks::<{ 2 * LANES }>().0;
    let (vectors, rows) = (
        weights.panels.row_len(panel) / LANES,
        matrix.as_chunks_mut::<2>().0,
    );
    let packed = weights.quads(panel).as_chunks::<LANES>().0;
    let spills = weights.pairings[panel]
        .iter()
        .flat_map(|pairing| pairing.spills.iter().enumerate());
    D::enable(inlined!(|| {
        // A vector's first two channels and its last two.
        let halves = inlined!(|quads: &[[i8; 4]]| {
            let mut halves = [[0; 2 * LANES]; 2];
            for lane in 0..2 * LANES {
                halves[0][lane] = i16::from(quads[lane / 2][lane % 2]);
                halves[1][lane] = i16::from(quads[lane / 2][2 + lane % 2]);
            }
            halves
        });
        for (row, packed) in rows.iter_mut().zip(packed.chunks_exact(vectors)) {
            for (vector, (quads, zero_points)) in packed.iter().zip(zero_points).enumerate() {
                for (pairs, mut half) in row.iter_mut().zip(halves(quads)) {
                    half.iter_mut()
                        .zip(zero_points)
                        .for_each(|(own, zero)| *own -= zero);
                    pairs.as_chunks_mut().0[vector] = half;
                }
            }
        }
        for (vector, spills) in spills.clone() {
            for spill in spills {
                let row = &mut rows[(spill.tap * weights.run_len + spill.at) / 4];
                for (pairs, half) in row.iter_mut().zip(halves(&spill.weights)) {
                    let own: &mut [i16; 2 * LANES] = &mut pairs.as_chunks_mut().0[vector];
                    own.iter_mut()
                        .zip(half)
                        .for_each(|(own, spilt)| *own += spilt);
                }
            }
        }
    }));
}
