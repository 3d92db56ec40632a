//! The discrete Fourier transform, which divides the problem by each prime factor of its length.

use std::f64::consts::TAU;

use smallvec::{SmallVec, smallvec};
use tenfold_ir::{DType, Tensor};
use tenfold_tensor::f16;

use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::collect;
use crate::strides::{Pace, around};

type Complex = [f64; 2];

fn times([a, b]: Complex, [c, d]: Complex) -> Complex {
    [a * c - b * d, a * d + b * c]
}

/// Transforms every `step`th element of `x` into `y`. `roots` are the `step * y.len()` roots of unity.
fn transform(
    x: &[Complex],
    step: usize,
    roots: &[Complex],
    y: &mut [Complex],
    pace: &mut Pace<'_>,
) -> Result<()> {
    let len = y.len();
    match y {
        [only] => {
            *only = x[0];
            return Ok(());
        }
        [first, second] => {
            let [a, b] = x[0];
            let [c, d] = x[step];
            (*first, *second) = ([a + c, b + d], [a - c, b - d]);
            return Ok(());
        }
        _ if len % 2 == 1 => return transform_odd(x, step, roots, y, pace),
        _ => pace.tick(len)?,
    }
    let (even, odd) = y.split_at_mut(len / 2);
    transform(x, 2 * step, roots, even, pace)?;
    transform(&x[step..], 2 * step, roots, odd, pace)?;
    for (bin, (even, odd)) in even.iter_mut().zip(odd).enumerate() {
        let [a, b] = *even;
        let [c, d] = times(*odd, roots[bin * step]);
        (*even, *odd) = ([a + c, b + d], [a - c, b - d]);
    }
    Ok(())
}

/// The same for an odd length: transforms as many parts as its least factor, and combines them by the definition.
fn transform_odd(
    x: &[Complex],
    step: usize,
    roots: &[Complex],
    y: &mut [Complex],
    pace: &mut Pace<'_>,
) -> Result<()> {
    let len = y.len();
    let parts = (3..=len.isqrt())
        .find(|&factor| len.is_multiple_of(factor))
        .unwrap_or(len);
    let part_len = len / parts;
    for (part, y) in y.chunks_exact_mut(part_len).enumerate() {
        transform(&x[part * step..], parts * step, roots, y, pace)?;
    }
    let mut column: SmallVec<[Complex; 8]> = smallvec![[0.0; 2]; parts];
    for first in 0..part_len {
        column
            .iter_mut()
            .enumerate()
            .for_each(|(part, term)| *term = y[part * part_len + first]);
        for bin in (first..len).step_by(part_len) {
            let mut sum = column[0];
            let mut turn = 0;
            for &term in &column[1..] {
                turn = if turn + bin < len {
                    turn + bin
                } else {
                    turn + bin - len
                };
                let [real, imaginary] = times(term, roots[turn * step]);
                sum = [sum[0] + real, sum[1] + imaginary];
            }
            y[bin] = sum;
            pace.tick(parts)?;
        }
    }
    Ok(())
}

/// Leaves no bin of a signal at exactly 0, unless the signal is silent. `least` is the least positive result.
///
/// Other engines leave rounding noise where terms cancel, and models count on that: a phase is exported as
/// `atan(imaginary / real)`, and a level as a logarithm. What is put there is within this transform's own rounding.
fn fill_exact_zeros(spectrum: &mut [Complex], least: f64) {
    let peak = spectrum
        .as_flattened()
        .iter()
        .fold(0.0, |peak: f64, part| peak.max(part.abs()));
    if peak >= least && peak.is_finite() {
        let zeros = spectrum
            .iter_mut()
            .filter(|bin| bin.iter().all(|part| part.abs() < least));
        zeros.for_each(|[real, _]| *real = least.max(peak * f64::EPSILON));
    }
}

pub(super) fn dft(args: &Arguments<'_>, axis: i64, inverse: bool) -> Result<Tensor> {
    let x = args.read::<f64>(0)?;
    let x_shape = args.tensor(0)?.shape();
    let y_shape = args.shape()?;
    let cx = args.cx;
    let axis = resolve_axis(axis, x_shape.len())?;
    let last = x_shape.len() - 1;
    let (outer, size, inner) = around(&x_shape[..last], axis);
    let parts = x_shape[last];
    let bins = y_shape[axis];
    let len = args
        .scalar::<i64>(1)?
        .map_or(size, |length| length as usize);
    if len == 0 {
        fail!("the signal is empty");
    }
    let (turn, scale) = if inverse {
        (TAU, 1.0 / len as f64)
    } else {
        (-TAU, 1.0)
    };
    let least = match args.dtype_of(0)? {
        DType::F16 => f16::MIN_POSITIVE_SUBNORMAL.into(),
        DType::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    };
    let roots = collect(
        (0..len)
            .map(|at| turn * at as f64 / len as f64)
            .map(|angle| [angle.cos(), angle.sin()]),
        cx,
    )?;
    let mut signal = cx.filled_vec(len, [0.0; 2])?;
    let mut spectrum = cx.filled_vec(len, [0.0; 2])?;
    let mut y = cx.filled_vec(outer * bins * inner, [0.0; 2])?;
    let mut pace = Pace::new(cx);
    for (block, lane) in (0..outer).flat_map(|block| (0..inner).map(move |lane| (block, lane))) {
        for (at, sample) in signal.iter_mut().take(size).enumerate() {
            sample[..parts]
                .copy_from_slice(&x[((block * size + at) * inner + lane) * parts..][..parts]);
        }
        transform(&signal, 1, &roots, &mut spectrum, &mut pace)?;
        if !inverse {
            fill_exact_zeros(&mut spectrum, least);
        }
        for (bin, value) in spectrum[..bins].iter().enumerate() {
            y[(block * bins + bin) * inner + lane] = value.map(|part| part * scale);
        }
    }
    args.finish(y.into_flattened())
}
