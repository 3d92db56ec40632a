//! Convolution, pooling and resizing.

use tenfold_ir::{
    AspectRatio, Coordinates, Dim, Interpolation, Layout, Op, Padding, PoolOp, Rounding, Tensor,
    Window,
};

use crate::error::refuse;
use crate::read::Result;
use crate::read::call::{Call, Outcome};

fn window(call: &mut Call<'_, '_>) -> Result<Window> {
    let given = &mut call.attributes;
    let (mut pads, mode): (Vec<usize>, _) = (given.list("pads")?, given.or("auto_pad", "NOTSET")?);
    let padding = match mode {
        "" | "NOTSET" | "VALID" => Padding::Explicit,
        "SAME_UPPER" => Padding::SameUpper,
        "SAME_LOWER" => Padding::SameLower,
        _ => refuse!("attribute \"auto_pad\" cannot be {mode:?}"),
    };
    // Some converters write both, and then the automatic padding decides.
    if !matches!(mode, "" | "NOTSET") {
        pads.clear();
    }
    let strides = given.list("strides")?;
    let dilations = given.list("dilations")?;
    Ok(Window {
        layout: Layout::ChannelsFirst,
        strides,
        dilations,
        padding,
        pads,
    })
}

/// The window and the groups of a convolution whose weights are this operand.
pub fn conv_window(call: &mut Call<'_, '_>, weights: usize) -> Result<(Window, usize)> {
    let stated: Vec<usize> = call.attributes.list("kernel_shape")?;
    if let Some(kernel) = call
        .ty(weights)
        .shape()
        .and_then(|shape| shape.get(2..))
        .filter(|_| !stated.is_empty())
    {
        let differs = |(dim, &size): (&Dim, &usize)| dim.provably_differs(&size.into());
        if kernel.len() != stated.len() || kernel.iter().zip(&stated).any(differs) {
            refuse!("\"kernel_shape\" is {stated:?}, but the weights' kernel is {kernel:?}");
        }
    }
    Ok((window(call)?, call.attributes.or("group", 1)?))
}

pub fn conv(call: &mut Call<'_, '_>) -> Outcome {
    let (window, groups) = conv_window(call, 1)?;
    let op = match call.operator() {
        "Conv" => Op::Conv { window, groups },
        "ConvInteger" => Op::ConvInteger { window, groups },
        _ => {
            let mut output_shape: Vec<usize> = call.attributes.list("output_shape")?;
            // Old exporters give the batch and the channels too.
            if call.ty(1).rank() == Some(output_shape.len()) && output_shape.len() > 2 {
                output_shape.drain(..2);
            }
            let output_padding: Vec<usize> = call.attributes.list("output_padding")?;
            let kernel = call
                .ty(1)
                .shape()
                .and_then(|shape| shape.get(2..))
                .filter(|_| output_shape.is_empty());
            let window = kernel
                .and_then(|kernel| with_short_kernel(&window, kernel, &output_padding))
                .unwrap_or(window);
            Op::ConvTranspose {
                window,
                groups,
                output_padding,
                output_shape,
            }
        }
    };
    call.add(op)
}

/// The window with these amounts of padding, each divided between the ends of its axis as the automatic padding says.
fn with_padding(window: &Window, totals: &[usize]) -> Window {
    let smaller = totals.iter().map(|total| total / 2);
    let larger = totals.iter().map(|total| total.div_ceil(2));
    let pads = match window.padding {
        Padding::SameUpper => smaller.chain(larger).collect(),
        _ => larger.chain(smaller).collect(),
    };
    Window {
        padding: Padding::Explicit,
        pads,
        ..window.clone()
    }
}

/// ONNX Runtime's automatic padding only cuts. So with a kernel shorter than its stride, a transposed convolution gives
/// less than the input's size times that stride. `None` says that the kernel is not so short.
fn with_short_kernel(window: &Window, kernel: &[Dim], output_padding: &[usize]) -> Option<Window> {
    let excess = |axis: usize| {
        let entry = |list: &[usize], default| {
            i64::try_from(list.get(axis).copied().unwrap_or(default)).ok()
        };
        let reach = (kernel[axis].as_i64()? - 1).checked_mul(entry(&window.dilations, 1)?)?;
        reach
            .checked_add(entry(output_padding, 0)?)?
            .checked_sub(entry(&window.strides, 1)? - 1)
    };
    let excesses: Vec<_> = (0..kernel.len()).map(excess).collect::<Option<_>>()?;
    let totals: Vec<_> = excesses
        .iter()
        .map(|&excess| excess.max(0) as usize)
        .collect();
    let is_short = window.padding != Padding::Explicit && excesses.iter().any(|&excess| excess < 0);
    is_short.then(|| with_padding(window, &totals))
}

/// The kernel, the window and whether sizes round up.
pub fn pool_window(call: &mut Call<'_, '_>) -> Result<(Vec<usize>, Window, bool)> {
    Ok((
        call.attributes.required("kernel_shape")?,
        window(call)?,
        call.attributes.or("ceil_mode", false)?,
    ))
}

pub fn pool(call: &mut Call<'_, '_>) -> Outcome {
    let (kind, column_major_indices) = match call.operator() {
        "GlobalMaxPool" => {
            return call.add(Op::GlobalPool {
                kind: PoolOp::Max,
                layout: Layout::ChannelsFirst,
            });
        }
        "GlobalAveragePool" => {
            return call.add(Op::GlobalPool {
                kind: PoolOp::Average,
                layout: Layout::ChannelsFirst,
            });
        }
        "MaxPool" => (PoolOp::Max, call.attributes.or("storage_order", false)?),
        _ if call.attributes.or("count_include_pad", false)? => (PoolOp::AverageWithPadding, false),
        _ => (PoolOp::Average, false),
    };
    let (kernel, window, ceil_mode) = pool_window(call)?;
    call.add(Op::Pool {
        kind,
        kernel,
        window,
        ceil_mode,
        column_major_indices,
    })
}

pub fn resize(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let in_onnx =
        |word: &str| Coordinates::from_name(word).filter(|coordinates| !coordinates.is_stepped());
    let coordinates = given.choice("coordinate_transformation_mode", "half_pixel", in_onnx)?;
    let op = Op::Resize {
        interpolation: given.choice("mode", "nearest", Interpolation::from_name)?,
        coordinates,
        rounding: given.choice("nearest_mode", "round_prefer_floor", Rounding::from_name)?,
        axes: given.optional("axes")?,
        aspect_ratio: given.choice(
            "keep_aspect_ratio_policy",
            "stretch",
            AspectRatio::from_name,
        )?,
        antialias: given.or("antialias", false)?,
        cubic_coefficient: given.or("cubic_coeff_a", -0.75)?,
        exclude_outside: given.or("exclude_outside", false)?,
        extrapolation: given.or("extrapolation_value", 0.0)?,
    };
    for index in 1..call.inputs.len() {
        let is_unused_region = index == 1 && coordinates != Coordinates::TfCropAndResize;
        if is_unused_region || call.constant(index).is_some_and(Tensor::is_empty) {
            call.inputs[index] = None;
        }
    }
    call.add(op)
}

/// `Upsample`, and `Resize` before operator set 11. A nearest position rounds down where an axis grows, else up.
pub fn old_resize(call: &mut Call<'_, '_>) -> Outcome {
    let interpolation = call
        .attributes
        .choice("mode", "nearest", |word| match word {
            "nearest" => Some(Interpolation::Nearest),
            "linear" | "bilinear" => Some(Interpolation::Linear),
            _ => None,
        })?;
    let op = move |rounding| Op::Resize {
        interpolation,
        coordinates: Coordinates::Asymmetric,
        rounding,
        axes: None,
        aspect_ratio: AspectRatio::Stretch,
        antialias: false,
        cubic_coefficient: -0.75,
        exclude_outside: false,
        extrapolation: 0.0,
    };
    if call.opset < 9 {
        let scales = call.attributes.required::<Vec<f32>>("scales")?;
        call.set_operand(1, Some(Tensor::vector(scales)))?;
    }
    call.expect_inputs(2, 2)?;
    let scales = call.constant(1).and_then(|scales| scales.to_f64s().ok());
    let only_grows = call.operator() == "Upsample"
        || scales
            .as_ref()
            .is_some_and(|all| all.iter().all(|&s| s >= 1.0));
    if only_grows || interpolation == Interpolation::Linear {
        call.inputs.insert(1, None);
        return call.add(op(Rounding::Floor));
    }
    call.composite(0, |[x, scales], _| {
        let shrunk = x.apply_optional(op(Rounding::Ceil), &[None, Some(scales.min(1.0))]);
        shrunk.node(op(Rounding::Floor), &[None, Some(scales.max(1.0))], 1)
    })
}
