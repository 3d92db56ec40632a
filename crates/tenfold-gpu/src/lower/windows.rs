//! Convolutions and pools, as `windows.wgsl` describes them. Their results have their channels last in memory.

use tenfold_ir::geometry::{self, WindowAxis, channels_last};
use tenfold_ir::{Op, PoolOp, Window};
use tenfold_runtime::{StaticNode, Trace};
use tenfold_tensor::{DType, Shape, Tensor};

use super::elementwise::{compute, limits};
use super::kernel::Kernel;
use super::multiplication::{Operand, Output, Product};
use super::products::{MAX_DEPTH, multiply, operand};
use super::reductions::Combine;
use super::{
    Builder, Lower, MAX_POSITION, NO_KERNEL, Rule, TOO_LONG, is_held, is_real, require,
    with_operands,
};
use crate::Result;
use crate::shader::Shader;
use crate::view::{Element, View};

/// A pool's thread takes all the taps of its window, and some drivers end a loop in silence after 65,535 turns.
const MAX_TAPS: usize = 1 << 15;

pub fn rule(node: &StaticNode, trace: &Trace) -> Option<Rule> {
    let (suits, lower): (fn(DType) -> bool, Lower) = match node.op {
        Op::Conv { .. } | Op::ConvTranspose { .. } => (is_real, convolution),
        Op::ConvInteger { .. } => (is_held, convolution),
        Op::Pool { .. } if node.outputs.len() > 1 => return Some(Err("it gives indices")),
        Op::Pool {
            kind: PoolOp::Max, ..
        } => (is_held, pool),
        Op::Pool { .. } => (is_real, pool),
        _ => return None,
    };
    Some(fits(node, trace).and_then(|()| with_operands(node, trace, usize::MAX, suits, lower)))
}

fn fits(node: &StaticNode, trace: &Trace) -> std::result::Result<(), &'static str> {
    let window = window_of(node);
    let is_modest = window
        .strides
        .iter()
        .chain(&window.dilations)
        .chain(&window.pads)
        .all(|&size| size <= 1 << 20);
    require(
        is_modest && (3..=5).contains(&trace[node.outputs[0]].shape.len()),
        NO_KERNEL,
    )?;
    let Windows {
        axes,
        is_transposed,
    } = Windows::of(node, trace);
    let product =
        |size: fn(&WindowAxis) -> usize| axes.iter().map(size).fold(1, usize::saturating_mul);
    let (taps, phases) = (
        product(|axis| axis.kernel),
        if is_transposed {
            product(|axis| axis.stride)
        } else {
            1
        },
    );
    let channels = node.input(1).map_or(1, |weights| {
        trace[weights].shape[usize::from(!is_transposed)]
    });
    let reach = |axis: &WindowAxis| {
        axis.kernel
            .saturating_mul(axis.dilation)
            .saturating_add(axis.before.unsigned_abs())
    };
    require(
        taps.max(phases) <= MAX_TAPS && taps.saturating_mul(channels) <= MAX_DEPTH,
        TOO_LONG,
    )?;
    require(
        axes.iter().all(|axis| reach(axis) < MAX_POSITION),
        NO_KERNEL,
    )
}

fn window_of(node: &StaticNode) -> &Window {
    match &node.op {
        Op::Conv { window, .. }
        | Op::ConvInteger { window, .. }
        | Op::ConvTranspose { window, .. }
        | Op::Pool { window, .. } => window,
        _ => unreachable!("the rule is for windows"),
    }
}

/// Three spatial axes, of which those that an image lacks come first and have size 1.
struct Windows {
    axes: [WindowAxis; 3],
    is_transposed: bool,
}

impl Windows {
    fn of(node: &StaticNode, trace: &Trace) -> Windows {
        let shape = |index| node.input(index).map_or(&[][..], |id| &trace[id].shape);
        let (window, output) = (window_of(node), &trace[node.outputs[0]].shape);
        let own = match &node.op {
            Op::ConvTranspose {
                output_padding,
                output_shape,
                ..
            } => geometry::transposed_window_axes(
                window,
                output_padding,
                !output_shape.is_empty(),
                (shape(0), output),
                &shape(1)[2..],
            ),
            Op::Pool { kernel, .. } => geometry::window_axes(window, shape(0), output, kernel),
            _ => geometry::window_axes(window, shape(0), output, &shape(1)[2..]),
        };
        let mut axes = [WindowAxis {
            input: 1,
            output: 1,
            kernel: 1,
            stride: 1,
            dilation: 1,
            before: 0,
            after: 0,
        }; 3];
        axes[3 - own.len()..].copy_from_slice(&own);
        Windows {
            axes,
            is_transposed: matches!(node.op, Op::ConvTranspose { .. }),
        }
    }

    fn phases(&self) -> [usize; 3] {
        self.axes
            .map(|axis| if self.is_transposed { axis.stride } else { 1 })
    }

    fn counts(&self) -> [usize; 3] {
        [0, 1, 2].map(|index| self.axes[index].output.div_ceil(self.phases()[index]))
    }

    /// For each phase along one axis, its taps and how far each lies from the start of the window.
    fn taps(&self, index: usize) -> Vec<Vec<(usize, isize)>> {
        let (axis, mut phases) = (self.axes[index], vec![Vec::new(); self.phases()[index]]);
        for tap in 0..axis.kernel {
            let (reach, stride) = (
                (tap * axis.dilation) as isize - axis.before,
                axis.stride as isize,
            );
            let (phase, shift) = if self.is_transposed {
                (reach.rem_euclid(stride), -reach.div_euclid(stride))
            } else {
                (0, reach)
            };
            phases[phase as usize].push((tap, shift));
        }
        phases
    }

    /// The table, and the most taps of one phase.
    fn table(&self) -> (Vec<f32>, usize) {
        let (by_axis, [_, height, width]) = (
            [0, 1, 2].map(|index| self.taps(index)),
            self.axes.map(|axis| axis.kernel),
        );
        let (mut phases, mut taps, mut most) = (Vec::new(), Vec::new(), 0);
        let first_tap = 5 * self.phases().iter().product::<usize>();
        for phase in grid(self.phases()) {
            let own = [0, 1, 2].map(|index| &by_axis[index][phase[index]]);
            let count = own.iter().map(|taps| taps.len()).product();
            phases.extend(
                [phase[0], phase[1], phase[2], first_tap + taps.len(), count]
                    .map(|number| number as f32),
            );
            for [z, y, x] in
                grid(own.map(Vec::len)).map(|at| [0, 1, 2].map(|index| own[index][at[index]]))
            {
                taps.extend([
                    z.1 as f32,
                    y.1 as f32,
                    x.1 as f32,
                    ((z.0 * height + y.0) * width + x.0) as f32,
                ]);
            }
            most = count.max(most);
        }
        ([phases, taps].concat(), most)
    }

    /// If each window is one pixel of the image, a view of those pixels.
    fn single_pixels(&self, image: &View) -> Option<View> {
        let is_single = |axis: &WindowAxis| {
            axis.kernel == 1 && axis.before == 0 && (axis.output - 1) * axis.stride < axis.input
        };
        let own_axes = (1..).zip(&self.axes[5 - image.rank()..]);
        let pick = |view: View, (index, axis): (usize, &WindowAxis)| {
            view.sliced(index, 0, axis.output, axis.stride)
        };
        (!self.is_transposed && self.axes.iter().all(is_single))
            .then(|| own_axes.fold(image.clone(), pick))
    }

    /// A shader over an image `[batch, spatial…, channels]` and filters `[groups, columns, channels, taps]`, and the
    /// most taps of one phase.
    fn shader(
        &self,
        builder: &mut Builder<'_>,
        image: &View,
        filters: &View,
    ) -> Result<(Shader, usize)> {
        let ((table, taps), mut shader, last) = (self.table(), Shader::default(), image.rank() - 1);
        shader.add_reader("table", &builder.table(Tensor::vector(table))?);
        let mut steps = [0; 3];
        steps[4 - last..].copy_from_slice(&image.strides[1..last]);
        shader.set_vector("steps", steps);
        shader.set_vector("inputs", self.axes.map(|axis| axis.input));
        shader.set_vector("outputs", self.axes.map(|axis| axis.output));
        shader.set_vector(
            "strides",
            self.axes
                .map(|axis| if self.is_transposed { 1 } else { axis.stride }),
        );
        shader.set_vector("phases", self.phases());
        shader.set_vector("windows", self.counts());
        shader.set([
            ("image_step", image.strides[0]),
            ("channel_step", image.strides[last]),
        ]);
        shader.set([("groups", filters.shape[0]), ("channels", filters.shape[2])]);
        shader.set(std::array::from_fn::<_, 4, _>(|axis| {
            (
                ["group_step", "column_step", "right_step", "tap_step"][axis],
                filters.strides[axis],
            )
        }));
        shader.define("HAS_ONE_CHANNEL", filters.shape[2] == 1);
        shader.define("IS_TRANSPOSED", self.is_transposed);
        shader.add(include_str!("../wgsl/windows.wgsl"));
        Ok((shader, taps))
    }
}

fn grid([depth, height, width]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..depth * height * width).map(move |index| {
        [
            index / width / height,
            index / width % height,
            index % width,
        ]
    })
}

fn convolution(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let (Op::Conv { groups, .. }
    | Op::ConvInteger { groups, .. }
    | Op::ConvTranspose { groups, .. }) = node.op
    else {
        unreachable!("the rule is for convolutions")
    };
    let (windows, shape, stored) = (
        Windows::of(node, builder.trace),
        builder.output_shape(node),
        &builder.value(node, 1).shape,
    );
    let (rank, order) = (
        shape.len(),
        channels_last(window_of(node).layout, shape.len()),
    );
    let is_depthwise = groups > 1 && groups == stored[0] && stored[1] == 1;
    // The kernels read neighbouring output channels together.
    let channel_axes = if windows.is_transposed {
        [0, 1]
    } else {
        [1, 0]
    };
    let filters = operand(
        builder,
        node,
        1,
        Some(&Shape::from_iter((2..rank).chain(channel_axes))),
        rank - 1,
    )?;
    let filters = builder.reshape(
        &filters,
        &[
            groups,
            stored[0] / groups,
            stored[1],
            stored[2..].iter().product(),
        ],
    );
    let filters = if windows.is_transposed {
        filters.permuted(&[0, 2, 1, 3])
    } else {
        filters
    };
    let image = operand(builder, node, 0, None, rank - 1)?.permuted(&order);

    let output = Output {
        sums: Element::of(builder.trace[node.outputs[0]].dtype),
        shape,
        order: &order,
    };
    let sums = if let Some(pixels) = windows.single_pixels(&image).filter(|_| groups == 1) {
        multiply(
            builder,
            "conv",
            [&pixels, &filters.with_axes(filters.axes([2, 1]))],
            output,
        )
    } else {
        let (shader, taps) = windows.shader(builder, &image, &filters)?;
        let product = Product {
            name: if windows.is_transposed {
                "conv_transpose"
            } else if is_depthwise {
                "depthwise"
            } else {
                "conv"
            },
            left: Operand {
                view: &image,
                terms: rank - 1,
                outputs: rank - 2,
            },
            right: Operand {
                view: &filters,
                terms: 2,
                outputs: 1,
            },
            batches: groups * windows.phases().iter().product::<usize>(),
            rows: shape[0] * windows.counts().iter().product::<usize>(),
            columns: filters.shape[1],
            depth: taps * filters.shape[2],
            groups: Some(groups),
        };
        product.emit(builder, shader, output)
    };
    let bias = if output.sums == Element::Float {
        builder.optional_input(node, 2)?
    } else {
        None
    };
    Ok(vec![bias.into_iter().fold(sums, |sums, bias| {
        compute(
            builder,
            shape,
            "$0 + $1",
            [&sums, &bias.along(order[rank - 1], rank)],
        )
    })])
}

fn pool(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let Op::Pool {
        kind, ref window, ..
    } = node.op
    else {
        unreachable!("the rule is for pools")
    };
    let (windows, shape) = (Windows::of(node, builder.trace), builder.output_shape(node));
    let order = channels_last(window.layout, shape.len());
    let image = builder.input(node, 0)?.permuted(&order);
    let no_filters = View::number(0.0).broadcast(&[image.shape[shape.len() - 1], 1, 1, 1]);
    let (mut shader, _) = windows.shader(builder, &image, &no_filters)?;
    shader.add_quad_reader("left_at", &image, false);
    shader.add_quad_reader("right_at", &no_filters, false);

    let counts_padding = kind == PoolOp::AverageWithPadding;
    let before = |axis: WindowAxis| axis.before.unsigned_abs();
    let after = |axis: WindowAxis| {
        if counts_padding {
            axis.after.unsigned_abs()
        } else {
            0
        }
    };
    shader.set([("columns", 1)]);
    shader.set_vector("before", windows.axes.map(before));
    shader.set_vector(
        "counted_from",
        windows
            .axes
            .map(|axis| if counts_padding { 0 } else { before(axis) }),
    );
    shader.set_vector(
        "counted_to",
        windows
            .axes
            .map(|axis| before(axis) + axis.input + after(axis)),
    );
    let combine = if kind == PoolOp::Max {
        Combine::Max(limits(builder.value(node, 0).dtype)[0])
    } else {
        Combine::Sum
    };
    combine.add_to(&mut shader);
    shader.add(&format!(
        "const IS_AVERAGE = {};\n{}",
        kind != PoolOp::Max,
        include_str!("../wgsl/pool.wgsl")
    ));
    Ok(vec![builder.emit(
        Kernel::for_each("pool", shader, shape.iter().product()),
        shape,
        &order,
    )])
}
