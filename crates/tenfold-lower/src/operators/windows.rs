//! The windows of convolutions and pools.

use tenfold_ir::geometry::{self, channels_last, spatial};
use tenfold_ir::{Op, Padding, Window};
use tenfold_runtime::{ConcreteNode, Size};
use tenfold_tensor::Shape;

use super::padding::Margins;
use crate::{Node, Order, Result};

/// Every target's index arithmetic has room for strides, dilations and pads up to this.
pub const MAX_DISTANCE: usize = 1 << 20;

/// What is the same for a window in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Taps {
    /// Their number.
    pub kernel: usize,
    /// The distance between windows.
    pub stride: usize,
    /// The distance between taps.
    pub dilation: usize,
}

/// A window along one spatial axis.
#[derive(Clone, Copy, Debug)]
pub struct WindowAxis {
    /// The input's size.
    pub input: Size,
    /// The output's size.
    pub output: Size,
    /// Its taps.
    pub taps: Taps,
    /// The padding of the input. When transposed, what is cut from the output.
    pub margins: Margins,
}

/// The windows of a node.
pub struct Windows {
    /// One for each spatial axis.
    pub axes: Vec<WindowAxis>,
    /// The order that puts an image's channels last.
    pub order: Order,
}

fn window_of(op: &Op) -> Option<&Window> {
    match op {
        Op::Conv { window, .. }
        | Op::ConvInteger { window, .. }
        | Op::ConvTranspose { window, .. }
        | Op::Pool { window, .. } => Some(window),
        _ => None,
    }
}

/// The padding before and after each axis, for an operator that works it out from its sizes.
fn derived_padding(node: &ConcreteNode<'_>) -> Result<Shape> {
    let input = node.shape(0);
    let output = node.output_shape()?;
    let window = window_of(node.op).expect("only a node with a window is asked");
    let axes = match node.op {
        Op::Pool { kernel, .. } => geometry::window_axes(window, input, &output, kernel),
        Op::ConvTranspose {
            output_padding,
            output_shape,
            ..
        } => {
            let kernel = &node.shape(1)[2..];
            geometry::transposed_window_axes(
                window,
                output_padding,
                !output_shape.is_empty(),
                (input, &output),
                kernel,
            )
        }
        _ => geometry::window_axes(window, input, &output, &node.shape(1)[2..]),
    };
    Ok(axes
        .iter()
        .flat_map(|axis| [axis.before, axis.after].map(isize::unsigned_abs))
        .collect())
}

fn margins(node: Node<'_>, window: &Window, rank: usize) -> Option<Vec<Margins>> {
    let has_output_shape =
        matches!(node.op(), Op::ConvTranspose { output_shape, .. } if !output_shape.is_empty());
    if window.padding == Padding::Explicit && !has_output_shape {
        let pad = |index| Size::new(window.pads.get(index).copied().unwrap_or(0));
        return Some(
            (0..rank)
                .map(|axis| Margins {
                    before: pad(axis),
                    after: pad(rank + axis),
                })
                .collect(),
        );
    }
    let amounts = node
        .trace
        .derive(node.inner, "window padding", derived_padding)
        .ok()?;
    Some(
        amounts
            .as_chunks()
            .0
            .iter()
            .map(|&[before, after]| Margins { before, after })
            .collect(),
    )
}

impl Windows {
    /// `None` for a node without windows, or with one that reaches past [`MAX_DISTANCE`].
    pub fn of(node: Node<'_>) -> Option<Windows> {
        let window = window_of(node.op())?;
        let mut distances = window
            .strides
            .iter()
            .chain(&window.dilations)
            .chain(&window.pads);
        distances
            .all(|&distance| distance <= MAX_DISTANCE)
            .then_some(())?;
        let kernel: Shape = match node.op() {
            Op::Pool { kernel, .. } => kernel.as_slice().into(),
            _ => node.input(1).shape()[2..]
                .iter()
                .map(|size| size.pinned())
                .collect(),
        };
        let input = spatial(window.layout, node.input(0).shape());
        let output = spatial(window.layout, node.shape());
        let axis = |(index, margins): (usize, Margins)| WindowAxis {
            input: input[index],
            output: output[index],
            taps: Taps {
                kernel: kernel[index],
                stride: window.strides.get(index).copied().unwrap_or(1),
                dilation: window.dilations.get(index).copied().unwrap_or(1),
            },
            margins,
        };
        Some(Windows {
            axes: margins(node, window, kernel.len())?
                .into_iter()
                .enumerate()
                .map(axis)
                .collect(),
            order: channels_last(window.layout, node.output().rank()),
        })
    }

    /// Those of a node whose role has checked them.
    pub fn of_taken(node: Node<'_>) -> Windows {
        Windows::of(node).expect("the role checked the windows")
    }

    /// The axis of the channels.
    pub fn channel_axis(&self) -> usize {
        self.order[self.order.len() - 1]
    }

    /// The taps of one window.
    pub fn tap_count(&self) -> usize {
        self.axes
            .iter()
            .map(|axis| axis.taps.kernel)
            .fold(1, usize::saturating_mul)
    }
}
