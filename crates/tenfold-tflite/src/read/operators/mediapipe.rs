//! MediaPipe's custom operators on images. Their options are the bytes of a C struct of 32-bit integers.

use tenfold_ir::{DType, Layout, Op, Padding, PoolOp, ScatterOp, UnaryOp, Window};

use super::{Call, Definition, Expr, Result, composite, composite_of_many};
use crate::error::refuse;

pub fn definition(name: &str) -> Option<Definition> {
    Some(match name {
        "Convolution2DTransposeBias" => composite(conv_transpose),
        "MaxPoolingWithArgmax2D" => composite_of_many(pool_with_positions),
        "MaxUnpooling2D" => composite(unpool),
        _ => return None,
    })
}

fn field(call: &Call<'_>, index: usize) -> Result<i64> {
    let Some(&bytes) = call.operator.custom_options.as_chunks().0.get(index) else {
        refuse!(
            "its {} bytes of options are too few",
            call.operator.custom_options.len()
        )
    };
    Ok(i32::from_le_bytes(bytes).into())
}

fn is_same(call: &Call<'_>) -> Result<bool> {
    match field(call, 0)? {
        padding @ (1 | 2) => Ok(padding == 1),
        other => refuse!("tenfold does not know padding {other}"),
    }
}

/// A height and a width, which are stored the other way round.
fn pair(call: &Call<'_>, first: usize) -> Result<[i64; 2]> {
    match [field(call, first + 1)?, field(call, first)?] {
        pair @ [(1..), (1..)] => Ok(pair),
        other => refuse!("its strides and filter sizes must be positive, not {other:?}"),
    }
}

fn plane(image: Expr<'_>) -> Result<[i64; 2]> {
    match [image.fixed_size(1)?, image.fixed_size(2)?] {
        plane @ [1..0x8000_0000, 1..0x8000_0000] => Ok(plane),
        _ => refuse!("{} has an empty or an overlong side", image.ty()),
    }
}

fn window(strides: [i64; 2], padding: Padding, pads: Vec<usize>) -> Window {
    let strides = strides.map(|stride| stride as usize).into();
    Window {
        layout: Layout::ChannelsLast,
        strides,
        dilations: Vec::new(),
        padding,
        pads,
    }
}

fn conv_transpose<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input(0)?;
    let weights = call.input(1)?;
    let strides = pair(call, 1)?;
    let mut pads = Vec::new();
    if is_same(call)? {
        let input = plane(x)?;
        let kernel = plane(weights)?;
        let cut = [0, 1]
            .map(|axis| (kernel[axis] - (input[axis] - 1) % strides[axis] - 1).max(0) as usize);
        pads = [cut.map(|cut| cut / 2), cut.map(|cut| cut.div_ceil(2))].concat();
    }
    let window = window(strides, Padding::Explicit, pads);
    let op = Op::ConvTranspose {
        window,
        groups: 1,
        output_padding: Vec::new(),
        output_shape: Vec::new(),
    };
    Ok(x.apply(
        op,
        &[
            call.transposer.transpose(weights, &[3, 0, 1, 2]),
            call.input(2)?,
        ],
    ))
}

/// Where each window of `pooled` starts along the height and the width of an image of `sizes`.
fn origins<'c>(call: &Call<'c>, pooled: Expr<'c>, sizes: [i64; 2]) -> Result<[Expr<'c>; 2]> {
    let strides = pair(call, 1)?;
    let filter = pair(call, 3)?;
    let windows = plane(pooled)?;
    Ok([0, 1].map(|axis| {
        let before = ((windows[axis] - 1) * strides[axis] + filter[axis] - sizes[axis]).max(0) / 2;
        (call.builder.integer(windows[axis]).iota() * strides[axis] - before)
            .unsqueeze(1..3 - axis as i64)
    }))
}

/// A position counts along the rows of its window. It is a float, with a tenth added so that truncation is safe.
fn pool_with_positions<'c>(call: &Call<'c>) -> Result<Vec<Expr<'c>>> {
    let x = call.input(0)?;
    let filter = pair(call, 3)?;
    let window = window(
        pair(call, 1)?,
        if is_same(call)? {
            Padding::SameUpper
        } else {
            Padding::Explicit
        },
        Vec::new(),
    );
    let kernel = filter.map(|size| size as usize).into();
    let op = Op::Pool {
        kind: PoolOp::Max,
        kernel,
        window,
        ceil_mode: false,
        column_major_indices: false,
    };
    let results = call.builder.node(op, &[Some(x)], 2);
    let [height, width] = plane(x)?;
    let pixels = results[1] / x.size_list(3);
    let [top, left] = origins(call, results[0], [height, width])?;
    let row = (pixels / width).modulo(height);
    let column = pixels.modulo(width);
    let maxima = match field(call, 5)? {
        0 => results[0],
        1 => results[0].unary(UnaryOp::Relu),
        2 => results[0].clip(-1.0, 1.0),
        3 => results[0].clip(0.0, 6.0),
        other => refuse!("it cannot fuse activation {other}"),
    };
    Ok(vec![
        maxima,
        ((row - top) * filter[1] + column - left).cast(DType::F32) + 0.1,
    ])
}

/// The output is larger by the filter's size, whatever the strides. A position outside it is dropped.
fn unpool<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let builder = call.builder;
    let x = call.input(0)?;
    let filter = pair(call, 3)?;
    let positions = call.input(1)?.to_i64();
    let windows = plane(x)?;
    let [height, width] = [0, 1].map(|axis| windows[axis] * filter[axis]);
    let Some(pixels) = height.checked_mul(width).filter(|&pixels| pixels < 1 << 40) else {
        refuse!("an output of {height} by {width} is too large")
    };
    let [top, left] = origins(call, x, [height, width])?;
    let rows_down = positions / filter[1];
    let row = top + rows_down;
    let column = left + positions - rows_down * filter[1];
    let margin = row
        .min(column)
        .min((row * -1 + (height - 1)).min(column * -1 + (width - 1)));
    let targets = (row * width + column).unless(margin.less(0), pixels);

    let with_plane = |plane: &[i64]| {
        x.size_list(0)
            .concat(0, &[builder.list(plane), x.size_list(3)])
    };
    let [targets, values] =
        [targets, x].map(|image| image.reshape_to(with_plane(&[windows[0] * windows[1]])));
    let zeros = x.zeros(with_plane(&[pixels + 1]));
    let scattered = zeros.scatter_elements(1, ScatterOp::Replace, targets, values);
    Ok(scattered
        .slice(1, 0, pixels)
        .reshape_to(with_plane(&[height, width])))
}
