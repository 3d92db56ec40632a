//! Makes the kernels that only move elements.

use std::ops::Range;

use tenfold_ir::{Op, RunContext, geometry};
use tenfold_kernels::{AxisSplit, Blend, Cpu, Selection, StridedCopy};
use tenfold_lower::operators::resizing::Stretch;
use tenfold_lower::{Direction, Place, Result};

use super::bands::{MAX_BANDS, band};
use super::step::Made;
use super::view::{BoundView, Operands};
use crate::kernel::{BandStep, Bands, Kernel, Turn};
use crate::region::Region;

/// Parts that alternate within this many bytes are joined in one pass. One by one, each would fetch the whole output.
const MAX_SHORT_RUN: usize = 1024;
/// A band of such a pass fills this share of the cache.
const BANDS_IN_CACHE: usize = 8;
const MAX_INTERLEAVED_BYTES: usize = 1 << 31;

pub fn copy(source: &BoundView, target: &BoundView) -> StridedCopy {
    StridedCopy::new(
        source.element.size(),
        &target.shape,
        &source.strides,
        &target.strides,
    )
}

pub fn read_turn(sequence: &BoundView, slice: &BoundView, direction: Direction) -> Made {
    let copy = StridedCopy::new(
        slice.element.size(),
        &slice.shape,
        &sequence.strides[1..],
        &slice.strides,
    );
    Made {
        bytes: Some(2 * slice.bytes()),
        ..Kernel::ReadTurn(turn(copy, sequence, direction)).into()
    }
}

pub fn write_turn(slice: &BoundView, sequence: &BoundView, direction: Direction) -> Made {
    let copy = StridedCopy::new(
        slice.element.size(),
        &slice.shape,
        &slice.strides,
        &sequence.strides[1..],
    );
    Made {
        bytes: Some(2 * slice.bytes()),
        ..Kernel::WriteTurn(turn(copy, sequence, direction)).into()
    }
}

fn turn(copy: StridedCopy, sequence: &BoundView, direction: Direction) -> Turn {
    Turn {
        copy,
        step: sequence.strides[0] * sequence.element.size(),
        turns: sequence.shape[0],
        direction,
    }
}

/// Joins parts that alternate along an axis which is not the outermost.
pub fn interleave(cpu: &Cpu, parts: &[BoundView], axis: usize, output: &BoundView) -> Made {
    let mut start = 0;
    let target = |part: &BoundView| {
        let offset = start * output.strides[axis];
        start += part.shape[axis];
        BoundView {
            offset,
            shape: part.shape.clone(),
            ..output.clone()
        }
    };
    let targets = Vec::from_iter(parts.iter().map(target));
    let is_short = |part: &BoundView| {
        part.shape[axis] * output.strides[axis] * output.element.size() <= MAX_SHORT_RUN
    };
    if parts.iter().all(is_short)
        && (cpu.cache_bytes()..MAX_INTERLEAVED_BYTES).contains(&output.bytes())
    {
        return Kernel::Bands(copies_in_bands(cpu, parts, &targets, output)).into();
    }
    let copies = parts
        .iter()
        .zip(&targets)
        .map(|(part, target)| (copy(part, target), target.span().start));
    Made {
        name: Some("copy"),
        ..Kernel::Copies(copies.collect()).into()
    }
}

/// Copies each part to its target in `output`, a band of the output's outermost axis at a time.
fn copies_in_bands(
    cpu: &Cpu,
    parts: &[BoundView],
    targets: &[BoundView],
    output: &BoundView,
) -> Bands {
    let axis = (0..output.rank())
        .max_by_key(|&axis| output.strides[axis])
        .unwrap_or(0);
    let size = output.element.size();
    let lines = output.shape[axis];
    let count = output
        .bytes()
        .div_ceil(cpu.cache_bytes() / BANDS_IN_CACHE)
        .min(lines)
        .min(MAX_BANDS);
    let step = |own: Range<usize>, index: usize| {
        let part = &parts[index];
        let mut target = targets[index].clone();
        target.shape[axis] = own.len();
        let source = own.start * part.strides[axis] * size..part.reach() * size;
        BandStep {
            kernel: Kernel::Copy(copy(part, &target)),
            inputs: [Region {
                place: Place::Input(index),
                bytes: source,
            }]
            .into_iter()
            .collect(),
            output: Region {
                place: Place::Output(0),
                bytes: target.span(),
            },
        }
    };
    let steps = |index| {
        (0..parts.len())
            .map(|part| step(band(lines, count, index), part))
            .collect()
    };
    Bands {
        bands: (0..count).map(steps).collect(),
        bounds: (0..=count)
            .map(|index| band(lines, count, index).start * output.strides[axis] * size)
            .collect(),
        arena_bytes: 0,
        alone: cpu.alone(),
    }
}

/// The first three of a step's sizes.
pub fn split(operands: &Operands) -> AxisSplit {
    AxisSplit {
        outer: operands.sizes[0],
        size: operands.sizes[1],
        inner: operands.sizes[2],
    }
}

pub fn split_in_bytes(operands: &Operands) -> AxisSplit {
    let split = split(operands);
    AxisSplit {
        inner: split.inner * operands.output.element.size(),
        ..split
    }
}

/// Makes slice `i` of the output, for `i` below `len`, a copy of slice `source(i)`.
fn take(
    operands: &Operands,
    len: usize,
    cx: &RunContext,
    source: impl Fn(usize) -> usize,
) -> Result<Made> {
    let mut indices = cx.vec_with_capacity(len)?;
    indices.extend((0..len).map(source));
    Ok(Made {
        name: Some("take"),
        ..Kernel::Take(Selection::new(split_in_bytes(operands), indices)).into()
    })
}

pub fn reverse(operands: &Operands, cx: &RunContext) -> Result<Made> {
    let len = split(operands).size;
    take(operands, len, cx, |index| len - 1 - index)
}

pub fn pad(operands: &Operands, mode: tenfold_ir::PadMode, cx: &RunContext) -> Result<Made> {
    let [_, size, _, len, before] = operands.sizes[..] else {
        unreachable!("lowering gave five sizes")
    };
    take(operands, len, cx, |index| {
        geometry::pad_source(mode, size, index as i64 - before as i64).unwrap_or(0)
    })
}

pub fn resize(operands: &Operands, op: &Op, cx: &RunContext) -> Result<Made> {
    let [_, input, _, output, scale_bits] = operands.sizes[..] else {
        unreachable!("lowering gave five sizes")
    };
    match (Stretch {
        input,
        output,
        scale_bits,
    })
    .taps(op, cx)?
    {
        None => take(operands, output, cx, |index| index),
        Some(taps) if taps.iter().all(|taps| taps.len() == 1) => {
            take(operands, output, cx, |index| taps[index][0].0)
        }
        Some(taps) => Ok(Made {
            name: Some("blend"),
            ..Kernel::Blend(Blend::new(split(operands), &taps)).into()
        }),
    }
}
