//! Keeps x86's byte product exact. It adds two products in 16 bits and saturates, but only where two neighbouring
//! weights sum to more than 128. Trained weights rarely do. The second of such a pair *spills* to a vector of its own.

use super::weights::{quad_start, widened};

/// A vector of weights that were taken out of a panel.
pub struct Spill {
    /// The run and the place in it of the four inputs that they multiply.
    pub tap: usize,
    pub at: usize,
    pub weights: [[i8; 4]; 16],
}

/// For each vector of a panel's columns.
pub type Spills = [Vec<Spill>; 4];

/// 255 times this still fits in 16 bits.
const MAX_PAIR_SUM: u16 = 128;

fn may_saturate(pair: [i8; 2]) -> bool {
    let [first, second] = widened(pair);
    (first + second).unsigned_abs() > MAX_PAIR_SUM
}

/// Takes the spills out of a panel with rows of `row_len` columns. Gives `None`, and leaves the panel as it is, if so
/// many vectors would spill that widening the bytes is faster.
pub fn take(panel: &mut [[i8; 4]], [row_len, lanes]: [usize; 2], run_len: usize) -> Option<Spills> {
    let spills = |vector: &[[i8; 4]]| {
        vector
            .as_flattened()
            .as_chunks()
            .0
            .iter()
            .fold(false, |any, &pair| any | may_saturate(pair))
    };
    let spilling: Vec<bool> = panel.chunks_exact(lanes).map(spills).collect();
    if 5 * spilling.iter().filter(|&&spills| spills).count() > 2 * spilling.len() {
        return None;
    }
    let (mut all, vectors, quads) = (Spills::default(), row_len / lanes, run_len.div_ceil(4));
    for (index, vector) in panel
        .chunks_exact_mut(lanes)
        .enumerate()
        .filter(|&(index, _)| spilling[index])
    {
        let (row, mut weights) = (index / vectors, [[0; 4]; 16]);
        for (pair, spilt) in vector
            .as_flattened_mut()
            .chunks_exact_mut(2)
            .zip(weights.as_flattened_mut().chunks_exact_mut(2))
        {
            if may_saturate([pair[0], pair[1]]) {
                spilt[1] = std::mem::take(&mut pair[1]);
            }
        }
        all[index % vectors].push(Spill {
            tap: row / quads,
            at: quad_start(row % quads, run_len),
            weights,
        });
    }
    Some(all)
}
