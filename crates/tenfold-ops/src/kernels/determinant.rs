//! Determinants, by elimination with the largest pivot of each column.

use tenfold_ir::Tensor;

use crate::arguments::Arguments;
use crate::error::Result;
use crate::number::read_owned;
use crate::strides::Pace;

pub(super) fn determinant(args: &Arguments<'_>) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let size = x.shape()[x.rank() - 1];
    let mut matrices = read_owned::<f64>(x, args.cx)?;
    let mut y = args.filled(1.0)?;
    let mut pace = Pace::new(args.cx);
    for (matrix, y) in matrices.chunks_exact_mut((size * size).max(1)).zip(&mut y) {
        let mut rows: Vec<&mut [f64]> = matrix.chunks_exact_mut(size).collect();
        for column in 0..size {
            let larger =
                |&a: &usize, &b: &usize| rows[a][column].abs().total_cmp(&rows[b][column].abs());
            let best = (column..size).max_by(larger).unwrap_or(column);
            rows.swap(column, best);
            let (done, below) = rows.split_at_mut(column + 1);
            let pivot = &done[column][column..];
            *y *= if best == column { pivot[0] } else { -pivot[0] };
            for row in below.iter_mut().filter(|_| pivot[0] != 0.0) {
                let factor = row[column] / pivot[0];
                for (element, pivot) in row[column..].iter_mut().zip(pivot) {
                    *element -= factor * pivot;
                }
                pace.tick(size)?;
            }
        }
    }
    args.finish(y)
}
