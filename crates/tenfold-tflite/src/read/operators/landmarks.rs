//! MediaPipe's custom operators that crop around landmarks: they make a transform, and apply it to an image and to
//! points. A transform is a 4 by 4 matrix, of which the first two rows take `[x, y, 0, 1]` to the new `x` and `y`.

use tenfold_ir::expr::decompose::broadcast_stack;
use tenfold_ir::{BinaryOp, DType, Interpolation, Op, PadMode, ReduceOp, UnaryOp};

use super::{Call, Definition, Expr, Result, composite};
use crate::error::refuse;
use crate::read::tensors;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "Landmarks2TransformMatrix" => composite(|call| {
            if is_first_version(call)? {
                first_crop(call)
            } else {
                crop(call)
            }
        }),
        "TransformTensor" | "TransformTensorBilinear" => composite(transform_image),
        "TransformLandmarks" => composite(transform_points),
        "Resampler" => composite(|call| Ok(sampled(call.input(0)?, call.input(1)?))),
        _ => return None,
    })
}

fn is_first_version(call: &Call<'_>) -> Result<bool> {
    match call.operator.version {
        version @ (1 | 2) => Ok(version == 1),
        other => refuse!("tenfold knows its versions 1 and 2, not {other}"),
    }
}

/// The matrix by which a row `[x, y]` is turned by an angle.
fn rotation(angle: Expr<'_>) -> Expr<'_> {
    let sine = angle.unary(UnaryOp::Sin);
    let cosine = angle.unary(UnaryOp::Cos);
    let entries = [cosine, sine, sine.negated(), cosine];
    angle.builder().stack(0, &entries).reshape(&[2, 2])
}

/// The smallest box at a given angle that holds some landmarks.
struct Bounds<'c> {
    /// Turns a row from the box's axes to the image's.
    to_image: Expr<'c>,
    sides: Expr<'c>,
    centre: Expr<'c>,
}

impl<'c> Bounds<'c> {
    /// `angle` gives the box's from the line between the two landmarks that the options name, as its rise and its run.
    fn of(
        call: &Call<'c>,
        subset: &str,
        angle: impl FnOnce(Expr<'c>, Expr<'c>) -> Expr<'c>,
    ) -> Result<Self> {
        let settings = call.settings()?;
        let points = call.input(0)?.reshape(&[-1, 3]).slice(1, 0, 2);
        let point = |name| Ok::<_, crate::ReadError>(points.at(0, settings.index(name)?));
        let line = point("right_rotation_idx")? - point("left_rotation_idx")?;
        let angle = angle(line.at(0, 1), line.at(0, 0));
        let members = points.gather(0, points.list(&settings.indices(subset)?));
        let upright = members.matmul(rotation(angle.negated()));
        let low = upright.reduce(ReduceOp::Min, &[0]);
        let high = upright.reduce(ReduceOp::Max, &[0]);
        let to_image = rotation(angle);
        Ok(Bounds {
            to_image,
            sides: high - low,
            centre: ((low + high) / 2.0).matmul(to_image),
        })
    }
}

/// The transform that takes a row `p` to `p * linear + shift`.
fn transform<'c>(linear: Expr<'c>, shift: Expr<'c>) -> Expr<'c> {
    let floats = |numbers: &[f64]| linear.builder().numbers(numbers, DType::F32);
    let columns = linear.concat(0, &[floats(&[0.0; 2]).unsqueeze([0]), shift.unsqueeze([0])]);
    let last_rows = floats(&[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0]);
    let first_rows = columns.transpose(&[1, 0]).flat();
    first_rows.concat(0, &[last_rows]).reshape(&[1, 4, 4])
}

/// The transform from the pixels of a crop around some landmarks to those of the image.
fn crop<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let settings = call.settings()?;
    let floats = |numbers: [f64; 2]| call.builder.numbers(&numbers, DType::F32);
    let target = settings.number("target_rotation_radians").unwrap_or(0.0);
    let bounds = Bounds::of(call, "subset_idxs", |rise, run| {
        rise.binary(BinaryOp::Atan2, run) - target
    })?;
    let margins = floats([settings.number("scale_x")?, settings.number("scale_y")?]);
    let sizes = [
        settings.count("output_width")?,
        settings.count("output_height")?,
    ];
    let sizes = floats(sizes.map(|size| size as f64));
    let linear = (margins * bounds.sides / sizes).unsqueeze([1]) * bounds.to_image;
    Ok(transform(
        linear,
        bounds.centre - (sizes / 2.0).matmul(linear),
    ))
}

/// The same in the first version, whose landmarks have a range of their own, and whose corners lie on pixels.
fn first_crop<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let settings = call.settings()?;
    let span = |name| match settings.indices(name)?[..] {
        [height, width] => {
            let last = [width, height].map(|size| (size - 1) as f64);
            Ok(call.builder.numbers(&last, DType::F32))
        }
        _ => refuse!("`{name}` must hold a height and a width"),
    };
    let bounds = Bounds::of(call, "subset", |rise, run| {
        (rise / run).unary(UnaryOp::Atan)
    })?;
    let to_pixels = span("input_hw")? / settings.count("landmarks_range")?;
    let crop = span("output_hw")?;
    let steps = bounds.sides * settings.number("bbox_size_multiplier")? / crop;
    let linear = steps.unsqueeze([1]) * bounds.to_image * to_pixels;
    let shift = bounds.centre * to_pixels - (crop / 2.0).matmul(linear);
    Ok(transform(linear, shift))
}

/// Points, each `[x, y]` in the last axis, after the operator's transform with its shift times `shift_scale`.
fn moved<'c>(call: &Call<'c>, points: Expr<'c>, shift_scale: f64) -> Result<Expr<'c>> {
    let rows = call.input(1)?.reshape(&[-1, 4]).slice(0, 0, 2);
    let term = |axis| points.slice(-1, axis, axis + 1) * rows.at(1, axis);
    Ok(term(0) + term(1) + rows.at(1, 3).scaled(shift_scale))
}

/// The last pixel of an image, as `[x, y]`.
fn far_corner(image: Expr<'_>) -> Expr<'_> {
    (image.shape().gather(0, image.list(&[2, 1])) - 1).cast(DType::F32)
}

/// An image between its pixels at `[batch, rows, columns, 2]` places, as if zeros lay around it.
fn sampled<'c>(image: Expr<'c>, places: Expr<'c>) -> Expr<'c> {
    let op = Op::GridSample {
        interpolation: Interpolation::Linear,
        padding: PadMode::Constant,
        align_corners: false,
    };
    let grid = (places * 2.0 + 1.0) / (far_corner(image) + 1.0) - 1.0;
    let channels_first = image.transpose(&[0, 3, 1, 2]).apply(op, &[grid]);
    channels_first.transpose(&[0, 2, 3, 1])
}

/// The result has the size that its tensor states. A pixel that comes from outside the image is 0.
fn transform_image<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let image = call.input(0)?;
    let [_, height, width, _] = tensors::shape(&call.tensors[call.output(0)?])?[..] else {
        refuse!("its result must state four sizes")
    };
    let [rows, columns] = [height, width].map(|size| image.integer(size as i64).iota());
    let sizes = image.list(&[1, height as i64, width as i64]);
    let pixels = broadcast_stack(columns, &[rows.unsqueeze([1])], sizes).cast(DType::F32);
    let places = if is_first_version(call)? {
        moved(call, pixels, 1.0)?
    } else {
        // The second version moves the pixels' centres.
        moved(call, pixels + 0.5, 1.0)? - 0.5
    };
    let margins = places.min(far_corner(image) - places);
    let is_outside = margins.reduce_keepdims(ReduceOp::Min, &[-1]).less(0.0);
    Ok(sampled(image, places).unless(is_outside, 0.0))
}

/// A third coordinate stays as it is.
fn transform_points<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let landmarks = call.input(0)?;
    let mut points = landmarks;
    let mut shift_scale = 1.0;
    if is_first_version(call)? {
        let settings = call.settings()?;
        points = landmarks.reshape(&[-1, settings.count("dimensions")?]);
        shift_scale = settings.number("scale").unwrap_or(1.0);
    }
    let planar = moved(call, points, shift_scale)?;
    let whole = match points.fixed_size(-1)? {
        2 => planar,
        3 => planar.concat(-1, &[points.slice(-1, 2, 3)]),
        other => refuse!("its points have {other} coordinates, expected 2 or 3"),
    };
    Ok(whole.reshape_like(landmarks))
}
