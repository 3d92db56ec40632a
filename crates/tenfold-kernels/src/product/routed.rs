//! A product in which each row has a matrix of its own choice, as the tokens of a mixture of experts do.

use std::sync::Arc;

use super::{PackedMatrix, Product};
use crate::{Axis, Chain, Cpu, Epilogue};

/// The most rows that are copied together and multiplied at once, which bounds the memory for them.
const MAX_ROWS: usize = 288;

/// Multiplies each row of `input` by the matrix that its route names. The matrices have one shape. One that no row
/// chose is not read, and one that several chose is read once for them.
pub fn routed_product(
    cpu: &Cpu,
    matrices: &[Arc<PackedMatrix>],
    routes: &[usize],
    input: &[f32],
    output: &mut [f32],
) {
    let mut order: Vec<usize> = (0..routes.len()).collect();
    order.sort_by_key(|&row| routes[row]);
    let mut gathered = Vec::new();
    let mut sums = Vec::new();
    let fellows = order.chunk_by(|&a, &b| routes[a] == routes[b]);
    for rows in fellows.flat_map(|rows| rows.chunks(MAX_ROWS)) {
        let matrix = &matrices[routes[rows[0]]];
        let depth = matrix.layout.depth;
        let columns = matrix.layout.columns;
        gathered.clear();
        for &row in rows {
            gathered.extend_from_slice(&input[row * depth..][..depth]);
        }
        sums.resize(rows.len() * columns, 0.0);
        let epilogue = Epilogue::new(&Chain::default(), &[]);
        let product = Product::new(&[Axis::plain(rows.len(), depth)], matrix.clone(), epilogue);
        product.run(cpu, &gathered, &[], &mut sums);
        for (index, &row) in rows.iter().enumerate() {
            output[row * columns..][..columns].copy_from_slice(&sums[index * columns..][..columns]);
        }
    }
}
