//! Resampling, one axis at a time.

use tenfold_ir::resizing::ResizeAxis;
use tenfold_ir::{AspectRatio, Coordinates, Datum, Interpolation, Op, RunContext, Tensor};
use tenfold_tensor::{Shape, element_count};

use super::movement::{AxisMap, remap};
use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::{collect, limits, write};
use crate::strides::{Pace, around};

/// How linear and cubic resampling weigh the neighbours of a position.
struct Filter {
    cubic: Option<f64>,
    antialias: bool,
    exclude_outside: bool,
}

impl Filter {
    fn of(op: &Op) -> Result<Filter> {
        let &Op::Resize {
            interpolation,
            antialias,
            cubic_coefficient,
            exclude_outside,
            ..
        } = op
        else {
            fail!("expected a resize");
        };
        let cubic = (interpolation == Interpolation::Cubic).then_some(cubic_coefficient.into());
        Ok(Filter {
            cubic,
            antialias,
            exclude_outside,
        })
    }

    fn weight(&self, distance: f64) -> f64 {
        match (self.cubic, distance.abs()) {
            (None, d) => (1.0 - d).max(0.0),
            (Some(a), d @ ..=1.0) => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            (Some(a), d @ ..2.0) => a * (((d - 5.0) * d + 8.0) * d - 4.0),
            _ => 0.0,
        }
    }

    /// The indices to mix, with weights that add up to 1.
    fn taps(&self, axis: &ResizeAxis, position: f32) -> Vec<(usize, f64)> {
        let position = f64::from(position).clamp(-(axis.input as f64), 2.0 * axis.input as f64);
        let squeeze = if self.antialias {
            f64::from(axis.scale).clamp(0.5 / axis.input as f64, 1.0)
        } else {
            1.0
        };
        let reach = if self.cubic.is_some() { 2.0 } else { 1.0 } / squeeze;
        let last = axis.input as i64 - 1;
        let mut taps: Vec<_> = ((position - reach).ceil() as i64
            ..=(position + reach).floor() as i64)
            .filter(|at| !self.exclude_outside || (0..=last).contains(at))
            .map(|at| {
                (
                    at.clamp(0, last) as usize,
                    self.weight((at as f64 - position) * squeeze),
                )
            })
            .filter(|&(_, weight)| weight != 0.0)
            .collect();
        let total: f64 = taps.iter().map(|tap| tap.1).sum();
        taps.iter_mut().for_each(|tap| tap.1 /= total);
        taps
    }
}

fn resized_axes(args: &Arguments<'_>, op: &Op) -> Result<Vec<ResizeAxis>> {
    let &Op::Resize {
        coordinates,
        axes: ref listed,
        aspect_ratio,
        antialias,
        ..
    } = op
    else {
        fail!("expected a resize");
    };
    let x = args.tensor(0)?;
    let shape = args.shape()?;
    let axis = |(&input, &output)| ResizeAxis::between(input, output);
    let mut axes: Vec<ResizeAxis> = x.shape().iter().zip(&shape).map(axis).collect();
    let listed: Shape = match listed {
        Some(listed) => listed
            .iter()
            .map(|&axis| resolve_axis(axis, x.rank()))
            .collect::<Result<_>>()?,
        None => (0..x.rank()).collect(),
    };
    let given = |operand| {
        Ok::<_, crate::EvalError>(
            args.read_optional::<f32>(operand)?
                .filter(|list| !list.is_empty()),
        )
    };
    let mut scales: Vec<f32> = match (given(2)?, given(3)?) {
        (Some(scales), _) => scales.to_vec(),
        (_, sizes) => sizes
            .iter()
            .flat_map(|sizes| sizes.iter())
            .zip(&listed)
            .map(|(size, &axis)| size / axes[axis].input as f32)
            .collect(),
    };
    let common = match aspect_ratio {
        AspectRatio::NotLarger => scales.iter().copied().reduce(f32::min),
        AspectRatio::NotSmaller => scales.iter().copied().reduce(f32::max),
        _ => None,
    };
    if let (Some(common), None) = (common, given(2)?) {
        scales.fill(common);
    }
    if let Some(scale) = scales
        .iter()
        .find(|scale| !(scale.is_finite() && **scale > 0.0))
    {
        fail!("cannot resize by {scale}");
    }
    for (&axis, scale) in listed.iter().zip(scales) {
        // ONNX Runtime's antialiasing skips an axis that keeps its size.
        if !antialias || axes[axis].input != axes[axis].output {
            axes[axis].scale = scale;
        }
    }
    if let Some(roi) = given(1)?.filter(|_| coordinates == Coordinates::TfCropAndResize) {
        if roi.len() != 2 * listed.len() {
            fail!(
                "the region should have {} elements, but has {}",
                2 * listed.len(),
                roi.len()
            );
        }
        listed
            .iter()
            .enumerate()
            .for_each(|(index, &axis)| axes[axis].region = (roi[index], roi[listed.len() + index]));
    }
    Ok(axes)
}

pub(super) fn resize(args: &Arguments<'_>, op: &Op) -> Result<Tensor> {
    let &Op::Resize {
        interpolation,
        coordinates,
        rounding,
        extrapolation,
        ..
    } = op
    else {
        fail!("expected a resize");
    };
    let x = args.tensor(0)?;
    let cx = args.cx;
    let crops = coordinates == Coordinates::TfCropAndResize;
    if x.is_empty() {
        fail!("cannot resize an empty tensor to {:?}", args.shape()?);
    }
    let axes = resized_axes(args, op)?;
    if axes.iter().all(|axis| axis.input == axis.output) {
        return Ok(x.clone());
    }
    let filler = crops
        .then(|| write(x.dtype(), &[], vec![extrapolation], cx))
        .transpose()?;
    let maps = |source: &dyn Fn(&ResizeAxis, usize) -> Option<usize>| -> Result<Vec<AxisMap>> {
        axes.iter()
            .map(|axis| collect((0..axis.output).map(|index| source(axis, index)), cx))
            .collect()
    };
    if interpolation == Interpolation::Nearest {
        return remap(
            x,
            &maps(&|axis, index| axis.nearest(coordinates, rounding, index))?,
            filler.as_ref(),
            cx,
        );
    }
    let filter = Filter::of(op)?;
    let mut y = args.read::<f64>(0)?.into_owned();
    let mut shape = Shape::from_slice(x.shape());
    // Shrinking first keeps every stage as small as the input or the output.
    let mut order: Shape = (0..axes.len())
        .filter(|&index| !axes[index].is_unchanged())
        .collect();
    order.sort_by_key(|&index| axes[index].output > axes[index].input);
    for index in order {
        y = resample(
            &y,
            around(&shape, index),
            &axes[index],
            (&filter, coordinates),
            cx,
        )?;
        shape[index] = axes[index].output;
    }
    if !x.dtype().is_float() {
        let (least, greatest) = limits::<f64>(x.dtype());
        y.iter_mut()
            .for_each(|y| *y = y.round_ties_even().clamp(least, greatest));
    }
    remap(
        &args.finish(y)?,
        &maps(&|axis, index| axis.source(coordinates, index).map(|_| index))?,
        filler.as_ref(),
        cx,
    )
}

/// The inputs that one output blends, with their weights.
pub type Taps = Vec<(usize, f32)>;

/// For a `resize` of a vector that stands for one whole axis of a tensor, the taps of each output. `None` if it changes
/// nothing.
pub fn resize_taps(
    op: &Op,
    inputs: &[Option<Datum>],
    cx: &RunContext,
) -> Result<Option<Vec<Taps>>> {
    let axes = resized_axes(&Arguments::check(op, inputs, 1, cx)?, op)?;
    let (
        &Op::Resize {
            interpolation,
            coordinates,
            rounding,
            ..
        },
        [axis @ ResizeAxis { input: 1.., .. }],
    ) = (op, &axes[..])
    else {
        fail!("expected a resize of a vector");
    };
    if axis.is_unchanged() {
        return Ok(None);
    }
    let filter = Filter::of(op)?;
    let mut all = cx.vec_with_capacity(axis.output)?;
    let mut pace = Pace::new(cx);
    for index in 0..axis.output {
        let mut taps = Taps::new();
        if interpolation == Interpolation::Nearest {
            taps.extend(
                axis.nearest(coordinates, rounding, index)
                    .map(|at| (at, 1.0)),
            );
        } else if let Some(position) = axis.source(coordinates, index) {
            taps.extend(
                filter
                    .taps(axis, position)
                    .into_iter()
                    .map(|(at, weight)| (at, weight as f32)),
            );
        }
        taps.extend(taps.is_empty().then_some((0, 0.0)));
        pace.tick(taps.len())?;
        all.push(taps);
    }
    Ok(Some(all))
}

fn resample(
    x: &[f64],
    (outer, size, inner): (usize, usize, usize),
    axis: &ResizeAxis,
    (filter, coordinates): (&Filter, Coordinates),
    cx: &RunContext,
) -> Result<Vec<f64>> {
    let mut y = cx.filled_vec(element_count(&[outer, axis.output, inner])?, 0.0)?;
    let mut pace = Pace::new(cx);
    for index in 0..axis.output {
        let Some(position) = axis.source(coordinates, index) else {
            continue;
        };
        let taps = filter.taps(axis, position);
        for (x, y) in x
            .chunks_exact(size * inner)
            .zip(y.chunks_exact_mut(axis.output * inner))
        {
            for &(at, weight) in &taps {
                y[index * inner..][..inner]
                    .iter_mut()
                    .zip(&x[at * inner..])
                    .for_each(|(y, x)| *y += weight * x);
            }
        }
        pace.tick(outer * inner * taps.len())?;
    }
    Ok(y)
}
