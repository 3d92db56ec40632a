//! Resampling, one axis at a time.

use std::borrow::Cow;

use tenfold_ir::geometry::order_by;
use tenfold_ir::resizing::ResizeAxis;
use tenfold_ir::{
    AspectRatio, Coordinates, Datum, Interpolation, Op, Rounding, RunContext, Tensor,
};
use tenfold_tensor::{Shape, element_count};

use super::padding::{AxisMap, remap};
use crate::arguments::{Arguments, resolve_axis};
use crate::error::{Result, fail};
use crate::number::{Limits, collect, write};
use crate::strides::{Around, Pace, around};

/// The attributes of a `resize`.
struct Resize<'a> {
    interpolation: Interpolation,
    coordinates: Coordinates,
    rounding: Rounding,
    axes: Option<&'a [i64]>,
    aspect_ratio: AspectRatio,
    antialias: bool,
    cubic_coefficient: f32,
    exclude_outside: bool,
    extrapolation: f32,
}

/// An operand that is present and not empty.
fn given<'a>(args: &Arguments<'a>, operand: usize) -> Result<Option<Cow<'a, [f32]>>> {
    Ok(args.read_optional(operand)?.filter(|list| !list.is_empty()))
}

impl<'a> Resize<'a> {
    fn of(op: &'a Op) -> Result<Self> {
        let &Op::Resize {
            interpolation,
            coordinates,
            rounding,
            ref axes,
            aspect_ratio,
            antialias,
            cubic_coefficient,
            exclude_outside,
            extrapolation,
        } = op
        else {
            fail!("expected a resize");
        };
        Ok(Resize {
            interpolation,
            coordinates,
            rounding,
            axes: axes.as_deref(),
            aspect_ratio,
            antialias,
            cubic_coefficient,
            exclude_outside,
            extrapolation,
        })
    }

    fn crops(&self) -> bool {
        self.coordinates == Coordinates::TfCropAndResize
    }

    /// What becomes of each axis of the input.
    fn resized_axes(&self, args: &Arguments<'_>) -> Result<Vec<ResizeAxis>> {
        let shape = args.tensor(0)?.shape();
        let between = |(&input, &output)| ResizeAxis::between(input, output);
        let mut axes: Vec<_> = shape.iter().zip(args.shape()?).map(between).collect();
        let resolve = |&axis: &i64| resolve_axis(axis, shape.len());
        let listed: Shape = match self.axes {
            Some(listed) => listed.iter().map(resolve).collect::<Result<_>>()?,
            None => (0..shape.len()).collect(),
        };
        for (&axis, scale) in listed.iter().zip(self.scales(args, &listed)?) {
            if !(scale.is_finite() && scale > 0.0) {
                fail!("cannot resize by {scale}");
            }
            // ONNX Runtime's antialiasing skips an axis that keeps its size.
            if !self.antialias || axes[axis].input != axes[axis].output {
                axes[axis].scale = scale;
            }
        }
        if let Some(roi) = given(args, 1)?.filter(|_| self.crops()) {
            let expected = 2 * listed.len();
            let found = roi.len();
            if found != expected {
                fail!("the region should have {expected} elements, but has {found}");
            }
            for (index, &axis) in listed.iter().enumerate() {
                axes[axis].region = (roi[index], roi[listed.len() + index]);
            }
        }
        Ok(axes)
    }

    /// The scale of each listed axis.
    fn scales(&self, args: &Arguments<'_>, listed: &[usize]) -> Result<Vec<f32>> {
        if let Some(scales) = given(args, 2)? {
            return Ok(scales.into_owned());
        }
        let shape = args.tensor(0)?.shape();
        let sizes = given(args, 3)?.unwrap_or_default();
        let scale = |(size, &axis): (&f32, &usize)| size / shape[axis] as f32;
        let mut scales: Vec<_> = sizes.iter().zip(listed).map(scale).collect();
        let common = match self.aspect_ratio {
            AspectRatio::NotLarger => scales.iter().copied().reduce(f32::min),
            AspectRatio::NotSmaller => scales.iter().copied().reduce(f32::max),
            AspectRatio::Stretch => None,
        };
        if let Some(common) = common {
            scales.fill(common);
        }
        Ok(scales)
    }

    /// The weight of a pixel at this distance, in linear or cubic resampling.
    fn weight(&self, distance: f64) -> f64 {
        let a = f64::from(self.cubic_coefficient);
        match (self.interpolation, distance.abs()) {
            (Interpolation::Cubic, d @ ..=1.0) => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
            (Interpolation::Cubic, d @ ..2.0) => a * (((d - 5.0) * d + 8.0) * d - 4.0),
            (Interpolation::Cubic, _) => 0.0,
            (_, d) => (1.0 - d).max(0.0),
        }
    }

    /// The indices to mix, with weights that add up to 1.
    fn taps(&self, axis: &ResizeAxis, position: f32) -> Vec<(usize, f64)> {
        let size = axis.input as f64;
        let position = f64::from(position).clamp(-size, 2.0 * size);
        // Antialiasing widens the filter by as much as the axis shrinks.
        let narrowing = if self.antialias {
            f64::from(axis.scale).clamp(0.5 / size, 1.0)
        } else {
            1.0
        };
        let radius = match self.interpolation {
            Interpolation::Cubic => 2.0,
            Interpolation::Linear | Interpolation::Nearest => 1.0,
        };
        let reach = radius / narrowing;
        let last = axis.input as i64 - 1;
        let mut taps = Vec::new();
        for at in (position - reach).ceil() as i64..=(position + reach).floor() as i64 {
            let weight = self.weight((at as f64 - position) * narrowing);
            let is_excluded = self.exclude_outside && !(0..=last).contains(&at);
            if weight != 0.0 && !is_excluded {
                taps.push((at.clamp(0, last) as usize, weight));
            }
        }
        let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
        for (_, weight) in &mut taps {
            *weight /= total;
        }
        taps
    }

    /// Linear or cubic resampling of every axis that changes.
    fn blend(&self, args: &Arguments<'_>, axes: &[ResizeAxis]) -> Result<Tensor> {
        let x = args.tensor(0)?;
        let mut y = args.read::<f64>(0)?.into_owned();
        let mut shape = Shape::from_slice(x.shape());
        // Shrinking first keeps every stage as small as the input or the output.
        let mut order = order_by(axes.len(), &|index| {
            (axes[index].output > axes[index].input).into()
        });
        order.retain(|&index| !axes[index].is_unchanged());
        for index in order {
            y = self.resample(&y, around(&shape, index), &axes[index], args.cx)?;
            shape[index] = axes[index].output;
        }
        if !x.dtype().is_float() {
            let Limits { least, greatest } = Limits::of(x.dtype());
            for y in &mut y {
                *y = nearest_whole(*y).clamp(least, greatest);
            }
        }
        args.finish(y)
    }

    fn resample(
        &self,
        x: &[f64],
        lines: Around,
        axis: &ResizeAxis,
        cx: &RunContext,
    ) -> Result<Vec<f64>> {
        let Around { outer, size, inner } = lines;
        let mut y = cx.filled_vec(element_count(&[outer, axis.output, inner])?, 0.0)?;
        if y.is_empty() {
            return Ok(y);
        }
        let mut pace = Pace::new(cx);
        let mut all_taps = cx.vec_with_capacity(axis.output)?;
        for index in 0..axis.output {
            let position = axis.source(self.coordinates, index);
            let taps = position.map_or_else(Vec::new, |position| self.taps(axis, position));
            pace.tick(taps.len())?;
            all_taps.push(taps);
        }
        let blocks = x.chunks_exact(size * inner);
        for (x, y) in blocks.zip(y.chunks_exact_mut(axis.output * inner)) {
            if inner == 1 {
                for (y, taps) in y.iter_mut().zip(&all_taps) {
                    *y = taps
                        .iter()
                        .fold(0.0, |sum, &(at, weight)| sum + weight * x[at]);
                }
                pace.tick(size + axis.output)?;
                continue;
            }
            for (y, taps) in y.chunks_exact_mut(inner).zip(&all_taps) {
                for &(at, weight) in taps {
                    for (y, x) in y.iter_mut().zip(&x[at * inner..]) {
                        *y += weight * x;
                    }
                }
                pace.tick(inner * taps.len())?;
            }
        }
        Ok(y)
    }
}

/// `round_ties_even`, which without SSE4 would be a library call for each element.
fn nearest_whole(number: f64) -> f64 {
    const ALL_WHOLE: f64 = (1u64 << 52) as f64;
    if number.abs() < ALL_WHOLE {
        (number.abs() + ALL_WHOLE - ALL_WHOLE).copysign(number)
    } else {
        number
    }
}

pub(super) fn resize(args: &Arguments<'_>, op: &Op) -> Result<Tensor> {
    let resize = Resize::of(op)?;
    let x = args.tensor(0)?;
    let cx = args.cx;
    if x.is_empty() {
        fail!("cannot resize an empty tensor to {:?}", args.shape()?);
    }
    let axes = resize.resized_axes(args)?;
    if axes.iter().all(|axis| axis.input == axis.output) {
        return Ok(x.clone());
    }
    let extrapolated = || write(x.dtype(), &[], vec![resize.extrapolation], cx);
    let filler = resize.crops().then(extrapolated).transpose()?;
    let maps = |source: &dyn Fn(&ResizeAxis, usize) -> Option<usize>| -> Result<Vec<AxisMap>> {
        let map = |axis: &ResizeAxis| collect((0..axis.output).map(|at| source(axis, at)), cx);
        axes.iter().map(map).collect()
    };
    if resize.interpolation == Interpolation::Nearest {
        let nearest = maps(&|axis, at| axis.nearest(resize.coordinates, resize.rounding, at))?;
        return remap(x, &nearest, filler.as_ref(), cx);
    }
    let blended = resize.blend(args, &axes)?;
    if !resize.crops() {
        return Ok(blended);
    }
    let inside = maps(&|axis, at| axis.source(resize.coordinates, at).map(|_| at))?;
    remap(&blended, &inside, filler.as_ref(), cx)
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
    let args = Arguments::check(op, inputs, 1, cx)?;
    let resize = Resize::of(op)?;
    let [axis @ ResizeAxis { input: 1.., .. }] = resize.resized_axes(&args)?[..] else {
        fail!("expected a resize of a vector");
    };
    if axis.is_unchanged() {
        return Ok(None);
    }
    let mut all = cx.vec_with_capacity(axis.output)?;
    let mut pace = Pace::new(cx);
    for index in 0..axis.output {
        let mut taps = Taps::new();
        if resize.interpolation == Interpolation::Nearest {
            let nearest = axis.nearest(resize.coordinates, resize.rounding, index);
            taps.extend(nearest.map(|at| (at, 1.0)));
        } else if let Some(position) = axis.source(resize.coordinates, index) {
            let exact = resize.taps(&axis, position).into_iter();
            taps.extend(exact.map(|(at, weight)| (at, weight as f32)));
        }
        if taps.is_empty() {
            taps.push((0, 0.0));
        }
        pace.tick(taps.len())?;
        all.push(taps);
    }
    Ok(Some(all))
}
