//! Padding, and other results that look each of their axes up in a map.

use smallvec::smallvec;
use tenfold_ir::{PadMode, RunContext, Tensor, geometry};
use tenfold_tensor::Shape;

use super::movement::listed_axes;
use crate::arguments::Arguments;
use crate::assembly::Assembly;
use crate::error::{Result, fail};
use crate::number::collect;
use crate::strides::{Around, Pace, advance, around, contiguous};

/// For each position of an output axis, the input position that it shows. `None` stands for a filler.
pub(super) type AxisMap = Vec<Option<usize>>;

/// Looks up each axis in its own map. The filler is zero by default.
pub(super) fn remap(
    x: &Tensor,
    maps: &[AxisMap],
    filler: Option<&Tensor>,
    cx: &RunContext,
) -> Result<Tensor> {
    let is_kept = |axis: usize| {
        let unchanged = (0..x.shape()[axis]).map(Some);
        unchanged.eq(maps[axis].iter().copied())
    };
    // What lies within the last changed axis is copied whole.
    let Some(last) = (0..x.rank()).rfind(|&axis| !is_kept(axis)) else {
        return Ok(x.clone());
    };
    let shape: Shape = maps.iter().map(Vec::len).collect();
    let strides = contiguous(x.shape());
    let mut y = Assembly::new(x.dtype(), &shape, cx)?;
    let Around { outer, size, inner } = around(&shape, last);
    let runs: Vec<_> = maps[last]
        .chunk_by(|a, b| a.is_some() == b.is_some())
        .map(|run| {
            (
                run,
                run.windows(2)
                    .all(|pair| pair[0].map(|at| at + 1) == pair[1]),
            )
        })
        .collect();
    let mut index: Shape = smallvec![0; last];
    let mut pace = Pace::new(cx);
    for _ in 0..outer {
        let row: Option<usize> = (0..last)
            .map(|axis| Some(maps[axis][index[axis]]? * strides[axis] as usize))
            .sum();
        for &(run, counts_up) in &runs {
            match (row.filter(|_| run[0].is_some()), filler) {
                (None, Some(filler)) => y.repeat(filler, run.len() * inner)?,
                (None, None) => y.zeros(run.len() * inner),
                (Some(row), _) if counts_up => {
                    y.copy(x, row + run[0].unwrap_or(0) * inner, run.len() * inner)?
                }
                (Some(row), _) => {
                    let starts = run.iter().map(|at| row + at.unwrap_or(0) * inner);
                    y.copy_runs(x, starts, inner)?;
                }
            }
        }
        advance(&mut index, &shape[..last]);
        pace.tick(size * inner)?;
    }
    y.finish()
}

pub(super) fn pad(args: &Arguments<'_>, mode: PadMode) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let pads = args.read::<i64>(1)?;
    if mode != PadMode::Constant && x.is_empty() {
        fail!("cannot pad an empty tensor in mode {}", mode.name());
    }
    let mut before = vec![0; x.rank()];
    let mut after = vec![0; x.rank()];
    for (index, axis) in listed_axes(args, 3, x.rank())?.into_iter().enumerate() {
        before[axis] = pads[index];
        after[axis] = pads[index + pads.len() / 2];
    }
    let cropped = |pad: i64| pad.min(0).unsigned_abs() as usize;
    let mut maps = Vec::new();
    for (axis, &padded_size) in args.shape()?.iter().enumerate() {
        // Cropping comes first, so what is cut off is not mirrored or wrapped back in.
        let first = cropped(before[axis]);
        let size = x.shape()[axis]
            .saturating_sub(first)
            .saturating_sub(cropped(after[axis]));
        let source = |at: usize| {
            let position = at as i64 - before[axis].max(0);
            Some(first + geometry::pad_source(mode, size, position)?)
        };
        maps.push(collect((0..padded_size).map(source), args.cx)?);
    }
    let filler = args.optional(2).filter(|value| !value.is_empty());
    remap(x, &maps, filler, args.cx)
}
