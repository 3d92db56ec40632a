//! Convolutions and pools, as `windows.wgsl` describes them. Their results have their channels last in memory.

use tenfold_ir::{Op, PoolOp};
use tenfold_lower::operators::padding::Margins;
use tenfold_lower::operators::windows::{Taps, WindowAxis, Windows};
use tenfold_lower::{Function, Node, Order, Result, View, row_major};
use tenfold_runtime::Size;
use tenfold_tensor::{DType, Tensor};

use super::elementwise::limits;
use super::multiplication::{Operand, Output, Product};
use super::products::{MAX_DEPTH, multiply, operand, type_of_sums};
use super::reductions::Combine;
use super::rules::{MAX_POSITION, NO_KERNEL, Rule, TOO_LONG, require, require_held, require_reals};
use super::target::{Builder, Role, Tail};
use super::tiling::Extents;
use super::unfinished::Unfinished;
use crate::kernel::Kernel;
use crate::shader::Shader;

/// A pool's thread takes all the taps of its window, and some drivers end a loop in silence after 65,535 turns.
const MAX_TAPS: usize = 1 << 15;
const SPATIAL_AXES: usize = 3;
/// The numbers of a phase in the table.
const PHASE_LEN: usize = 5;

pub fn rule(node: Node<'_>) -> Option<Rule> {
    let rule = match node.op() {
        Op::Conv { .. } | Op::ConvTranspose { .. } => {
            require_reals(node).map(|()| Role::Anchor(convolution))
        }
        Op::ConvInteger { .. } => require_held(node).map(|()| Role::Anchor(convolution)),
        Op::Pool { .. } if node.outputs().len() > 1 => Err("it gives indices"),
        Op::Pool {
            kind: PoolOp::Max, ..
        } => require_held(node).map(|()| Role::Anchor(pool)),
        Op::Pool { .. } => require_reals(node).map(|()| Role::Anchor(pool)),
        _ => return None,
    };
    Some(fits(node).and(rule))
}

fn fits(node: Node<'_>) -> std::result::Result<(), &'static str> {
    let windows = Windows::of(node)
        .filter(|windows| (1..=SPATIAL_AXES).contains(&windows.axes.len()))
        .ok_or(NO_KERNEL)?;
    let volume = Volume::of(node, &windows);
    let taps = windows.tap_count();
    let phases = volume.phases().into_iter().fold(1, usize::saturating_mul);
    let channels = node.optional(1).map_or(1.into(), |weights| {
        weights.shape()[usize::from(!volume.is_transposed)]
    });
    require(
        taps.max(phases) <= MAX_TAPS && channels * taps <= MAX_DEPTH,
        TOO_LONG,
    )?;
    let is_near = |axis: &WindowAxis| {
        axis.margins.before + axis.taps.kernel.saturating_mul(axis.taps.dilation) < MAX_POSITION
    };
    require(windows.axes.iter().all(is_near), NO_KERNEL)
}

/// Three spatial axes, of which those that an image lacks come first and have size 1.
struct Volume {
    axes: [WindowAxis; SPATIAL_AXES],
    is_transposed: bool,
}

/// One tap along one axis.
#[derive(Clone, Copy)]
struct Tap {
    /// Which of the kernel's it is.
    index: usize,
    /// How far it lies from the start of the window.
    shift: isize,
}

impl Volume {
    fn of(node: Node<'_>, windows: &Windows) -> Volume {
        let taps = Taps {
            kernel: 1,
            stride: 1,
            dilation: 1,
        };
        let mut axes = [WindowAxis {
            input: 1.into(),
            output: 1.into(),
            taps,
            margins: Margins::NONE,
        }; SPATIAL_AXES];
        axes[SPATIAL_AXES - windows.axes.len()..].copy_from_slice(&windows.axes);
        Volume {
            axes,
            is_transposed: matches!(node.op(), Op::ConvTranspose { .. }),
        }
    }

    fn phases(&self) -> [usize; SPATIAL_AXES] {
        self.axes.map(|axis| {
            if self.is_transposed {
                axis.taps.stride
            } else {
                1
            }
        })
    }

    /// The windows of one phase.
    fn counts(&self) -> [Size; SPATIAL_AXES] {
        std::array::from_fn(|index| self.axes[index].output.div_ceil(self.phases()[index]))
    }

    /// The taps of each phase along one axis.
    fn taps(&self, axis: usize) -> Vec<Vec<Tap>> {
        let WindowAxis { taps, margins, .. } = self.axes[axis];
        let stride = taps.stride as isize;
        let mut phases = vec![Vec::new(); self.phases()[axis]];
        for index in 0..taps.kernel {
            let reach = (index * taps.dilation) as isize - margins.before.pinned() as isize;
            match self.is_transposed {
                true => phases[reach.rem_euclid(stride) as usize].push(Tap {
                    index,
                    shift: -reach.div_euclid(stride),
                }),
                false => phases[0].push(Tap {
                    index,
                    shift: reach,
                }),
            }
        }
        phases
    }

    /// The table, and the most taps of one phase.
    fn table(&self) -> (Vec<f32>, usize) {
        let by_axis = [0, 1, 2].map(|axis| self.taps(axis));
        let [_, height, width] = self.axes.map(|axis| axis.taps.kernel);
        let first_tap = PHASE_LEN * self.phases().iter().product::<usize>();
        let mut phases = Vec::new();
        let mut taps = Vec::new();
        let mut most = 0;
        for phase in grid(self.phases()) {
            let own = [0, 1, 2].map(|axis| &by_axis[axis][phase[axis]]);
            let count = own.iter().map(|taps| taps.len()).product();
            phases.extend(
                [phase[0], phase[1], phase[2], first_tap + taps.len(), count]
                    .map(|number| number as f32),
            );
            for [z, y, x] in
                grid(own.map(Vec::len)).map(|at| [0, 1, 2].map(|axis| own[axis][at[axis]]))
            {
                let index = (z.index * height + y.index) * width + x.index;
                taps.extend([z.shift as f32, y.shift as f32, x.shift as f32, index as f32]);
            }
            most = count.max(most);
        }
        ([phases, taps].concat(), most)
    }

    /// If each window is one pixel of the image, a view of those pixels.
    fn single_pixels(&self, image: &View) -> Option<View> {
        let is_single = |axis: &WindowAxis| {
            axis.taps.kernel == 1
                && axis.margins.before == 0
                && (axis.output - 1) * axis.taps.stride < axis.input
        };
        (!self.is_transposed && self.axes.iter().all(is_single)).then_some(())?;
        let own_axes = (1..).zip(&self.axes[SPATIAL_AXES + 2 - image.rank()..]);
        Some(own_axes.fold(image.clone(), |view, (index, axis)| {
            view.sliced_every(axis.taps.stride, index, 0.into(), axis.output)
        }))
    }

    /// A shader over an image `[batch, spatial…, channels]` and filters `[groups, columns, channels, taps]`, and the
    /// most taps of one phase.
    fn shader(&self, builder: &mut Builder<'_>, image: &View, filters: &View) -> (Shader, usize) {
        let (table, taps) = self.table();
        let last = image.rank() - 1;
        let mut shader = Shader::default();
        shader.add_reader("table", &builder.constant(Tensor::vector(table)));
        let mut steps = [Size::new(0); SPATIAL_AXES];
        steps[SPATIAL_AXES + 1 - last..].copy_from_slice(&image.strides[1..last]);
        shader.set_vector("steps", steps);
        shader.set_vector("inputs", self.axes.map(|axis| axis.input));
        shader.set_vector("outputs", self.axes.map(|axis| axis.output));
        shader.set_vector(
            "strides",
            self.axes.map(|axis| {
                if self.is_transposed {
                    1
                } else {
                    axis.taps.stride
                }
            }),
        );
        shader.set_vector("phases", self.phases());
        shader.set_vector("windows", self.counts());
        shader.set("image_step", image.strides[0]);
        shader.set("channel_step", image.strides[last]);
        shader.set("groups", filters.shape[0]);
        shader.set("channels", filters.shape[2]);
        for (name, &stride) in ["group_step", "column_step", "right_step", "tap_step"]
            .iter()
            .zip(&filters.strides)
        {
            shader.set(name, stride);
        }
        shader.define("HAS_ONE_CHANNEL", filters.shape[2] == 1);
        shader.define("IS_TRANSPOSED", self.is_transposed);
        shader.add(include_str!("../wgsl/windows.wgsl"));
        (shader, taps)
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

/// A convolution's weights as `[groups, columns, channels, taps]`.
fn filters(
    builder: &mut Builder<'_>,
    node: Node<'_>,
    groups: usize,
    is_transposed: bool,
) -> Result<View> {
    let stored = node.input(1).shape();
    // The kernels read neighbouring output channels together.
    let channel_axes = if is_transposed { [0, 1] } else { [1, 0] };
    let order = Order::from_iter((2..stored.len()).chain(channel_axes));
    let filters = operand(builder, node, 1, &order, stored.len() - 1)?;
    let filters = builder.reshape(
        &filters,
        &[
            groups.into(),
            stored[0] / groups,
            stored[1],
            stored[2..].iter().product(),
        ],
    );
    Ok(if is_transposed {
        filters.permuted(&[0, 2, 1, 3])
    } else {
        filters
    })
}

fn convolution(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let (Op::Conv { groups, .. }
    | Op::ConvInteger { groups, .. }
    | Op::ConvTranspose { groups, .. }) = *node.op()
    else {
        unreachable!("the rule is for convolutions")
    };
    let rank = node.output().rank();
    let windows = Windows::of_taken(node);
    let volume = Volume::of(node, &windows);
    let filters = filters(builder, node, groups, volume.is_transposed)?;
    let image = operand(builder, node, 0, &row_major(rank), rank - 1)?.permuted(&windows.order);
    let output = Output {
        sums: type_of_sums(node),
        shape: node.shape(),
        order: &windows.order,
    };

    let sums = if let Some(pixels) = volume.single_pixels(&image).filter(|_| groups == 1) {
        multiply(
            builder,
            "conv",
            [&pixels, &filters.permuted(&[2, 1])],
            output,
        )
    } else {
        let (shader, taps) = volume.shader(builder, &image, &filters);
        let is_depthwise = groups > 1 && filters.shape[1] == 1 && filters.shape[2] == 1;
        let name = if is_depthwise { "depthwise" } else { "conv" };
        let product = Product {
            name: if volume.is_transposed {
                "conv_transpose"
            } else {
                name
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
            extents: Extents {
                batches: Size::new(groups * volume.phases().iter().product::<usize>()),
                rows: image.shape[0] * volume.counts().iter().product::<Size>(),
                columns: filters.shape[1],
                depth: filters.shape[2] * taps,
            },
            has_groups: true,
        };
        product.start(builder, shader, output)
    };
    let bias = if output.sums == DType::F32 {
        builder.optional_input(node, 2)?
    } else {
        None
    };
    let bias = bias.map(|bias| bias.along(windows.channel_axis(), rank));
    sums.then_with(builder, Function::ADD, &bias)
        .finish(builder, tail, node.output().dtype())
}

fn pool(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Op::Pool { kind, .. } = *node.op() else {
        unreachable!("the rule is for pools")
    };
    let windows = Windows::of_taken(node);
    let volume = Volume::of(node, &windows);
    let image = builder.input(node, 0)?.permuted(&windows.order);
    // Each channel is a group, and no filter is read.
    let groups = [image.shape[image.rank() - 1], 1.into(), 1.into(), 1.into()];
    let (mut shader, _) = volume.shader(builder, &image, &image.with_axes([]).broadcast(&groups));
    shader.add_quad_reader("left_at", &image, false);
    shader.add("fn right_at(offset: i32) -> vec4<f32> { return vec4(0.0); }");

    let counts_padding = kind == PoolOp::AverageWithPadding;
    let counted_from = |axis: WindowAxis| {
        if counts_padding {
            0.into()
        } else {
            axis.margins.before
        }
    };
    let counted_after = |axis: WindowAxis| {
        if counts_padding {
            axis.margins.after
        } else {
            0.into()
        }
    };
    shader.set("columns", 1);
    shader.set_vector("before", volume.axes.map(|axis| axis.margins.before));
    shader.set_vector("counted_from", volume.axes.map(counted_from));
    shader.set_vector(
        "counted_to",
        volume
            .axes
            .map(|axis| axis.margins.before + axis.input + counted_after(axis)),
    );
    let [lowest, _] = limits(node.input(0).dtype());
    if kind == PoolOp::Max {
        Combine::Max(lowest)
    } else {
        Combine::Sum
    }
    .add_to(&mut shader);
    shader.define("IS_AVERAGE", kind != PoolOp::Max);
    shader.add(include_str!("../wgsl/pool.wgsl"));
    let kernel = Kernel::for_each("pool", shader, node.output().len());
    Unfinished::after(kernel, node.shape(), &windows.order).finish(builder, tail, DType::F32)
}
