//! Convolutions, and the windows that they share with pooling.

use tenfold_ir::{Layout, Op, Padding, Window};

use super::quantization::product_of_levels;
use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    one(
        "conv2d depthwise_conv2d conv3d",
        "Input Filter -> Output",
        convolve,
    ),
    one(
        "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose",
        "Input Filter output_size -> Output",
        transposed,
    ),
];

pub fn unsigned(sizes: Vec<i64>) -> Vec<usize> {
    sizes.into_iter().map(|size| size as usize).collect()
}

/// The index of the first spatial axis.
pub fn first_spatial(layout: Layout) -> i64 {
    if layout == Layout::ChannelsFirst {
        2
    } else {
        1
    }
}

/// A size for each spatial axis, which is 1 by default.
pub fn per_axis(call: &Call<'_>, names: &'static str, axes: i64) -> Result<Vec<usize>> {
    match call.sizes(names, 1) {
        _ if !(1..=3).contains(&axes) => refuse!("it has {axes} spatial axes, expected 1 to 3"),
        sizes if sizes.is_empty() => Ok(vec![1; axes as usize]),
        sizes if sizes.len() as i64 == axes => Ok(unsigned(sizes)),
        sizes => refuse!("its `{names}` are {sizes:?}, but it has {axes} spatial axes"),
    }
}

/// Every list of the window is filled in.
pub fn window(call: &Call<'_>, axes: i64) -> Result<Window> {
    let strides = per_axis(call, "strides", axes)?;
    let dilations = per_axis(call, "dilations", axes)?;
    let given = unsigned(call.sizes("paddings", 0));
    let count = strides.len();
    let pads = match given.len() {
        0 => vec![0; 2 * count],
        length if length == count => given.repeat(2),
        // Both sides of one axis, then both of the next.
        length if length == 2 * count => given
            .iter()
            .step_by(2)
            .chain(given[1..].iter().step_by(2))
            .copied()
            .collect(),
        _ => refuse!("its `paddings` are {given:?}, but it has {axes} spatial axes"),
    };
    let explicit = Window {
        layout: call.layout(),
        strides,
        dilations,
        padding: Padding::Explicit,
        pads,
    };
    let unpadded = Window {
        pads: vec![0; 2 * count],
        ..explicit.clone()
    };
    Ok(
        match call.choice(
            "padding_algorithm",
            &[
                ("EXPLICIT", None),
                ("VALID", Some(false)),
                ("SAME", Some(true)),
            ],
        ) {
            None => explicit,
            Some(false) => unpadded,
            Some(true) => Window {
                padding: Padding::SameUpper,
                dilations: vec![1; count],
                ..unpadded
            },
        },
    )
}

/// Works out the pads of `SAME`, for which a strided axis must have a fixed size.
pub fn with_explicit_pads(mut window: Window, x: Expr<'_>, kernel: &[usize]) -> Result<Window> {
    for (axis, &taps) in kernel
        .iter()
        .enumerate()
        .filter(|_| window.padding != Padding::Explicit)
    {
        let stride = window.strides[axis] as i64;
        let size = if stride == 1 {
            1
        } else {
            x.fixed_size(first_spatial(window.layout) + axis as i64)?
        };
        let total = taps.saturating_sub((size - 1).rem_euclid(stride) as usize + 1);
        window.pads[axis] = total / 2;
        window.pads[kernel.len() + axis] = total - total / 2;
    }
    Ok(Window {
        padding: Padding::Explicit,
        ..window
    })
}

/// How many windows Paddle lays along one axis. It divides the room by the stride toward zero, so it lays one window
/// where that is too long by less than a stride. The graph's operators lay none.
#[derive(Clone, Copy)]
pub struct Reach {
    /// What is added to a size to give the room.
    margin: i64,
    stride: i64,
}

impl Reach {
    /// There are none for `SAME`, whose windows always fit.
    pub fn of_each_axis(window: &Window, kernel: &[usize], ceil_mode: bool) -> Vec<Reach> {
        let along = |axis: usize| {
            let stride = window.strides[axis] as i64;
            let extent = (kernel[axis] as i64 - 1)
                .saturating_mul(window.dilations[axis] as i64)
                .saturating_add(1);
            let pads = (window.pads[axis] + window.pads[kernel.len() + axis]) as i64;
            Reach {
                margin: (pads + if ceil_mode { stride - 1 } else { 0 }).saturating_sub(extent),
                stride,
            }
        };
        (0..kernel.len())
            .filter(|_| window.padding == Padding::Explicit)
            .map(along)
            .collect()
    }

    /// The padding that such a window lacks. For an unknown size, the most that it can lack.
    pub fn shortfall(self, size: Option<i64>) -> usize {
        let lack = |size: i64| self.margin.saturating_add(size).saturating_neg().max(0);
        match size {
            Some(size) if lack(size) < self.stride => lack(size) as usize,
            Some(_) => 0,
            None => lack(1).min(self.stride - 1) as usize,
        }
    }

    pub fn windows(self, size: Expr<'_>) -> Expr<'_> {
        (size + self.margin) / self.stride + 1
    }
}

fn convolve<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input("Input");
    let weights = call.input("Filter");
    let mut window = window(call, weights.rank()? - 2)?;
    let kernel: Option<Vec<_>> = (2..weights.rank()?)
        .map(|axis| weights.known_size(axis))
        .collect();
    let reaches = kernel
        .map(|kernel| Reach::of_each_axis(&window, &unsigned(kernel), false))
        .unwrap_or_default();
    // On an axis of dynamic size, a run with too long a window is refused.
    for (index, reach) in reaches.iter().enumerate() {
        if let size @ Some(_) = x.known_size(first_spatial(window.layout) + index as i64) {
            window.pads[reaches.len() + index] += reach.shortfall(size);
        }
    }
    let groups = call.count("groups") as usize;
    product_of_levels(x, weights, |x, weights| {
        Ok(x.apply(Op::Conv { window, groups }, &[weights]))
    })
}

/// With `SAME`, Paddle crops what a forward convolution of the input would pad.
fn transposed<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input("Input");
    let weights = call.input("Filter");
    let kernel = unsigned(
        (2..weights.rank()?)
            .map(|axis| weights.fixed_size(axis))
            .collect::<Result<_, _>>()?,
    );
    let window = with_explicit_pads(window(call, kernel.len() as i64)?, x, &kernel)?;
    let mut extra = unsigned(call.sizes("output_padding", 0));
    let wanted = call.sizes("output_size", 1);
    if !wanted.is_empty() {
        if wanted.len() != kernel.len() {
            refuse!(
                "its `output_size` is {wanted:?}, but it has {} spatial axes",
                kernel.len()
            );
        }
        let beyond = |axis: usize| {
            let [taps, stride, dilation] =
                [&kernel, &window.strides, &window.dilations].map(|list| list[axis] as i128);
            let size = i128::from(x.fixed_size(first_spatial(window.layout) + axis as i64)?);
            let cropped = window.pads[axis] as i128 + window.pads[kernel.len() + axis] as i128;
            match i128::from(wanted[axis])
                - ((size - 1) * stride + (taps - 1) * dilation + 1 - cropped)
            {
                extra if (0..stride).contains(&extra) => Ok(extra as usize),
                _ => refuse!(
                    "its `output_size` {wanted:?} does not suit the input {}",
                    x.ty()
                ),
            }
        };
        extra = (0..kernel.len()).map(beyond).collect::<Result<_>>()?;
    }
    let groups = call.count("groups") as usize;
    Ok(x.apply(
        Op::ConvTranspose {
            window,
            groups,
            output_padding: extra,
            output_shape: Vec::new(),
        },
        &[weights],
    ))
}
