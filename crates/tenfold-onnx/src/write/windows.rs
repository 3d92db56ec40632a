//! Convolution, pooling and resizing.

use tenfold_ir::geometry::spatial;
use tenfold_ir::{
    AspectRatio, BlockOrder, Coordinates, Dim, Interpolation, Layout, Op, Padding, PoolOp,
    Rounding, Tensor, Window,
};

use super::Result;
use super::attributes::{Attributes, none, with};
use super::operators::word;
use super::site::Site;
use crate::error::inexpressible;
use crate::names;

pub fn conv(
    site: &mut Site<'_, '_>,
    operator: &str,
    window: &Window,
    groups: usize,
) -> Result<String> {
    site.image(
        window.layout,
        operator,
        conv_attributes(site, window, groups),
    )
}

pub fn conv_transpose(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let Op::ConvTranspose {
        window,
        groups,
        output_padding,
        output_shape,
    } = op
    else {
        inexpressible!("it is not a transposed convolution");
    };
    let attributes = conv_attributes(site, window, *groups)
        .unless("output_padding", &output_padding[..], &[])
        .unless("output_shape", &output_shape[..], &[]);
    site.image(window.layout, "ConvTranspose", attributes)
}

pub fn pool(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let &Op::Pool {
        kind,
        ref kernel,
        ref window,
        ceil_mode,
        column_major_indices,
    } = op
    else {
        inexpressible!("it is not a pool");
    };
    let (operator, dilates_since) = match kind {
        PoolOp::Max => ("MaxPool", 10),
        PoolOp::Average | PoolOp::AverageWithPadding => ("AveragePool", 19),
    };
    let counts_padding = kind == PoolOp::AverageWithPadding;
    let attributes = sliding(window, dilates_since)
        .with("kernel_shape", &kernel[..])
        .since(10, "ceil_mode", ceil_mode, false)
        .since(8, "storage_order", column_major_indices, false)
        .unless("count_include_pad", counts_padding, false);
    site.image(window.layout, operator, attributes)
}

pub fn global_pool(site: &mut Site<'_, '_>, kind: PoolOp, layout: Layout) -> Result<String> {
    let operator = match kind {
        PoolOp::Max => "GlobalMaxPool",
        PoolOp::Average | PoolOp::AverageWithPadding => "GlobalAveragePool",
    };
    site.image(layout, operator, none())
}

/// `DepthToSpace` or its inverse.
pub fn blocks(
    site: &mut Site<'_, '_>,
    block: usize,
    order: BlockOrder,
    layout: Layout,
) -> Result<String> {
    let (operator, has_mode_since) = match site.node.op() {
        Op::DepthToSpace { .. } => ("DepthToSpace", 11),
        _ => ("SpaceToDepth", 28),
    };
    let mode = word(names::BLOCK_ORDERS, order)?;
    let attributes = with("blocksize", block).since(has_mode_since, "mode", mode, "DCR");
    site.image(layout, operator, attributes)
}

fn sliding(window: &Window, dilates_since: i64) -> Attributes {
    let dilations = if window.dilations.iter().all(|&dilation| dilation == 1) {
        &[]
    } else {
        &window.dilations[..]
    };
    let attributes = none().unless("strides", &window.strides[..], &[]).since(
        dilates_since,
        "dilations",
        dilations,
        &[],
    );
    match window.padding {
        Padding::SameUpper => attributes.with("auto_pad", "SAME_UPPER"),
        Padding::SameLower => attributes.with("auto_pad", "SAME_LOWER"),
        _ => attributes.unless("pads", &window.pads[..], &[]),
    }
}

/// Many engines expect the kernel's shape, though the weights imply it.
fn conv_attributes(site: &Site<'_, '_>, window: &Window, groups: usize) -> Attributes {
    let kernel = site
        .ty(1)
        .shape()
        .map(|weights| spatial(Layout::ChannelsFirst, weights));
    let kernel =
        kernel.and_then(|kernel| kernel.iter().map(Dim::as_i64).collect::<Option<Vec<_>>>());
    let explicit = kernel
        .as_deref()
        .and_then(|kernel| with_explicit_padding(site, window, kernel));
    sliding(explicit.as_ref().unwrap_or(window), 0)
        .with("group", groups)
        .maybe("kernel_shape", kernel.as_deref())
}

/// ONNX Runtime derives no padding for a dilated convolution. It depends on the input's size only with strides.
fn with_explicit_padding(site: &Site<'_, '_>, window: &Window, kernel: &[i64]) -> Option<Window> {
    let is_dilated = window.dilations.iter().any(|&dilation| dilation > 1);
    if !is_dilated
        || window.padding != Padding::SameUpper
        || !matches!(site.node.op(), Op::Conv { .. })
    {
        return None;
    }
    let sizes = spatial(window.layout, site.ty(0).shape()?);
    let total = |axis: usize| {
        let stride = window.strides.get(axis).copied().unwrap_or(1);
        let extent = usize::try_from(kernel[axis] - 1)
            .ok()?
            .checked_mul(*window.dilations.get(axis)?)?;
        let spare = if stride == 1 {
            0
        } else {
            sizes.get(axis)?.as_usize()?.checked_sub(1)? % stride
        };
        Some(extent.saturating_sub(spare))
    };
    let totals = (0..kernel.len()).map(total).collect::<Option<Vec<_>>>()?;
    let pads = totals
        .iter()
        .map(|total| total / 2)
        .chain(totals.iter().map(|total| total.div_ceil(2)))
        .collect();
    Some(Window {
        padding: Padding::Explicit,
        pads,
        ..window.clone()
    })
}

pub fn resize(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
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
        inexpressible!("it is not a resize");
    };
    let attributes = with("mode", interpolation.name())
        .since(18, "axes", axes.as_deref().unwrap_or_default(), &[])
        .since(18, "antialias", antialias, false)
        .since(
            18,
            "keep_aspect_ratio_policy",
            aspect_ratio.name(),
            AspectRatio::Stretch.name(),
        );
    if site.opset < 11 {
        // The old operator rounds a position down only where an axis grows.
        let shrinks = site
            .known_floats(2)
            .is_ok_and(|scales| scales.iter().flatten().any(|&scale| scale < 1.0));
        let is_nearest =
            interpolation == Interpolation::Nearest && rounding == Rounding::Floor && !shrinks;
        let is_old = coordinates == Coordinates::Asymmetric
            && (is_nearest || interpolation == Interpolation::Linear);
        site.writer.needs(
            if is_old && site.has(2) { 0 } else { 11 },
            "this kind of resizing",
        )?;
        if site.opset < 9 {
            let scales = site.known_floats(2)?;
            return site.first(1, "Upsample", attributes.maybe("scales", scales.as_deref()));
        }
        let x = site.input(0);
        let scales = site.input(2);
        return site.emit(
            if site.opset < 10 {
                "Upsample"
            } else {
                "Resize"
            },
            &[&x, &scales],
            attributes,
        );
    }
    let attributes = attributes
        .unless(
            "coordinate_transformation_mode",
            coordinates.name(),
            "half_pixel",
        )
        .unless("nearest_mode", rounding.name(), "round_prefer_floor")
        .unless("cubic_coeff_a", cubic_coefficient, -0.75)
        .unless("exclude_outside", exclude_outside, false)
        .unless("extrapolation_value", extrapolation, 0.0);
    // Before operator set 13, an empty tensor stands for an absent region or absent scales.
    let [x, region, scales, sizes] = [0, 1, 2, 3].map(|index| match site.input(index) {
        name if name.is_empty() && site.opset < 13 && index < 3 => {
            site.writer.constant(&Tensor::vector::<f32>(vec![]))
        }
        name => name,
    });
    site.emit("Resize", &[&x, &region, &scales, &sizes], attributes)
}
