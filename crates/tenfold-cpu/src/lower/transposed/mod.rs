//! Transposed convolution, as an ordinary one that computes every phase of the stride as its own channels.
//!
//! Output `q * stride + phase` sums the taps `t` with `t * dilation = d * stride + phase`, each over input `q - d`.

mod phases;

use tenfold_ir::Op;
use tenfold_ir::geometry::inverse;
use tenfold_kernels::Cpu;
use tenfold_lower::operators::padding::Margins;
use tenfold_lower::operators::windows::{Taps, WindowAxis, Windows};
use tenfold_lower::{Expression, Function, Node, Operand, Order, Result, Task, View, row_major};
use tenfold_runtime::{Size, Sizes};
use tenfold_tensor::Tensor;

pub use phases::Phases;

use super::sums::Input;
use super::target::{Builder, Role, Tail};
use crate::method::{Method, SumWeights};
use crate::weights::Packing;

/// Phases that no tap reaches are filled with zeros, which may multiply the work by this much.
const MAX_WASTE: usize = 4;
const MAX_SPATIAL_AXES: usize = 3;
/// A phase is computed by itself only if it fills so many vectors,
const VECTORS_OF_A_PHASE: usize = 2;
/// and only for a stride up to this.
const MAX_DIVIDED_STRIDE: usize = 2;

pub fn role(node: Node<'_>) -> Option<Role> {
    (matches!(node.op(), Op::ConvTranspose { .. }) && node.input(1).is_constant()).then_some(())?;
    let axes = Windows::of(node)?.axes;
    let is_dense = |axis: &WindowAxis| {
        axis.taps.stride * Phases::all(axis.taps).kernel() <= MAX_WASTE * axis.taps.kernel
    };
    (axes.len() <= MAX_SPATIAL_AXES && axes.iter().all(is_dense)).then_some(Role::Anchor(lower))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    // The phases are not yet in their places when the epilogue runs, so it can read no other array.
    if tail.reads_arrays() {
        let result = by_phases(builder, node, Tail::none())?;
        return tail.emit_on(builder, result);
    }
    by_phases(builder, node, tail)
}

/// Whole strides of what is cut from the start need not be computed.
fn skipped(axis: &WindowAxis) -> Size {
    let fewest_taps = (axis.taps.kernel / axis.taps.stride).max(1);
    (axis.margins.before / axis.taps.stride).at_most(fewest_taps - 1)
}

fn positions(axis: &WindowAxis) -> Size {
    (axis.margins.before + axis.output).div_ceil(axis.taps.stride) - skipped(axis)
}

fn ordinary((axis, phases): (&WindowAxis, &Phases)) -> WindowAxis {
    let kernel = phases.kernel();
    WindowAxis {
        input: axis.input,
        output: positions(axis),
        taps: Taps {
            kernel,
            stride: 1,
            dilation: 1,
        },
        margins: Margins {
            before: Size::new(kernel - 1) - skipped(axis),
            ..Margins::NONE
        },
    }
}

/// Its sums are `[batch, positions…, groups, phases…, filters]`.
struct Transposed<'a> {
    node: Node<'a>,
    windows: Windows,
    /// With its channels last.
    image: View,
    weights: &'a Tensor,
    groups: usize,
}

fn by_phases(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Op::ConvTranspose { groups, .. } = *node.op() else {
        unreachable!("the role is for transposed convolutions")
    };
    let windows = Windows::of_taken(node);
    let image = builder.input(node, 0)?.permuted(&windows.order);
    let own = Transposed {
        node,
        image: Input::image(builder, &image, &[]).view,
        windows,
        weights: builder.weight(node.input(1))?,
        groups,
    };
    let parts = own.parts(&builder.target.packer.cpu);
    let mut sums = Vec::new();
    for part in &parts {
        sums.push(own.sums(builder, part, tail)?);
    }
    let whole = match &sums[..] {
        [only] => only.clone(),
        _ => own.joined(builder, &parts, &sums),
    };
    Ok(own.interleaved(builder, &whole))
}

impl Transposed<'_> {
    fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.weights.shape()[..2] == [self.groups, 1]
    }

    /// Those of the sums. A depthwise convolution's channels count as one group's filters.
    fn groups_and_filters(&self) -> [usize; 2] {
        match self.is_depthwise() {
            true => [1, self.groups],
            false => [self.groups, self.weights.shape()[1]],
        }
    }

    /// The phases of each ordinary convolution. Those with fewer taps than others have their own, which saves their zeros.
    fn parts(&self, cpu: &Cpu) -> Vec<Vec<Phases>> {
        let is_wide = self.weights.shape()[1] >= VECTORS_OF_A_PHASE * cpu.lanes();
        let mut parts = vec![Vec::new()];
        for &WindowAxis { taps, .. } in &self.windows.axes {
            let is_uneven = taps.dilation == 1
                && taps.kernel > taps.stride
                && !taps.kernel.is_multiple_of(taps.stride);
            let own = match is_wide && is_uneven && taps.stride <= MAX_DIVIDED_STRIDE {
                true => Vec::from_iter((0..taps.stride).map(|phase| Phases {
                    taps,
                    only: Some(phase),
                })),
                false => vec![Phases::all(taps)],
            };
            let longer = |outer: &Vec<Phases>| {
                Vec::from_iter(own.iter().map(|&inner| [outer, &[inner][..]].concat()))
            };
            parts = parts.iter().flat_map(longer).collect();
        }
        parts
    }

    /// The shape of the sums from their groups on.
    fn columns(&self, phases: impl Iterator<Item = usize>) -> Sizes {
        let [groups, filters] = self.groups_and_filters();
        [groups]
            .into_iter()
            .chain(phases)
            .chain([filters])
            .map(Size::new)
            .collect()
    }

    fn shape(&self, columns: &[Size]) -> Sizes {
        let positions = self.windows.axes.iter().map(positions);
        [self.node.shape()[0]]
            .into_iter()
            .chain(positions)
            .chain(columns.iter().copied())
            .collect()
    }

    fn sums(&self, builder: &mut Builder<'_>, part: &[Phases], tail: Tail<'_>) -> Result<View> {
        let columns = self.columns(part.iter().map(|phases| phases.count()));
        let shape = self.shape(&columns);
        let mut epilogue = Expression::new(&shape);
        if let Some(bias) = builder.optional_input(self.node, 2)? {
            let one_phase = self.columns(part.iter().map(|_| 1));
            let bias = builder.reshape(&bias, &one_phase).broadcast(&columns);
            let bias = builder.row_major(&bias);
            epilogue.apply(builder, Function::ADD, Operand::Source, &bias);
        }
        epilogue.append(builder, tail)?;
        let task = self.task(builder, part)?;
        Ok(epilogue.emit_after(builder, task, &row_major(shape.len())))
    }

    fn task(&self, builder: &mut Builder<'_>, part: &[Phases]) -> Result<Task<Method>> {
        let (weights, groups) = (self.weights, self.groups);
        let layout = phases::layout(weights, groups, part);
        let (packer, packing) = (&builder.target.packer, Packing::Phases(groups, part.into()));
        let (image, packed) = if self.is_depthwise() {
            let packed = packer.packed(weights, packing, |cpu| {
                phases::pack_depthwise(cpu, weights, part)
            })?;
            (
                self.image_for_each_phase(builder, layout.columns),
                SumWeights::Depthwise(packed, None),
            )
        } else {
            let packed = packer.packed(weights, packing, |cpu| {
                phases::pack(cpu, weights, groups, part)
            })?;
            (self.image.clone(), SumWeights::Packed(packed))
        };
        let windows = Vec::from_iter(self.windows.axes.iter().zip(part).map(ordinary));
        Ok(Input::image(builder, &image, &windows).task("conv_transpose", layout, packed))
    }

    /// The image with all channels of a pixel so many times.
    fn image_for_each_phase(&self, builder: &mut Builder<'_>, phases: usize) -> View {
        let channels = self.image.rank() - 1;
        let repeats = [[phases, 0].map(Size::new), self.image.axis(channels)];
        let repeated = self
            .image
            .with_axes(self.image.axes().take(channels).chain(repeats));
        let mut shape = self.image.shape.clone();
        shape[channels] = Size::new(phases * self.groups);
        builder.reshape(&repeated, &shape)
    }

    /// The order of the sums' axes in which each phase lies between the others.
    fn image_order(&self) -> Order {
        let spatial = self.windows.axes.len();
        let (groups, filters) = (spatial + 1, 2 * spatial + 2);
        let positions_and_phases = (1..=spatial).flat_map(|axis| [axis, groups + axis]);
        [0].into_iter()
            .chain(positions_and_phases)
            .chain([groups, filters])
            .collect()
    }

    /// The sums of all phases, from those of each part.
    fn joined(&self, builder: &mut Builder<'_>, parts: &[Vec<Phases>], sums: &[View]) -> View {
        let shape =
            self.shape(&self.columns(self.windows.axes.iter().map(|axis| axis.taps.stride)));
        let whole = builder.allocate(sums[0].element, &shape, &self.image_order());
        for (part, own) in parts.iter().zip(sums) {
            let mut target = whole.clone();
            for (axis, phases) in (part.len() + 2..).zip(part) {
                target = target.sliced(axis, phases.only.unwrap_or(0), phases.count());
            }
            builder.copy(own, &target);
        }
        whole
    }

    /// Puts each phase between the others, and cuts off the margins.
    fn interleaved(&self, builder: &mut Builder<'_>, sums: &View) -> View {
        let axes = &self.windows.axes;
        let sizes = axes.iter().map(|axis| positions(axis) * axis.taps.stride);
        let channels = Size::new(self.groups_and_filters().iter().product());
        let whole: Sizes = [sums.shape[0]]
            .into_iter()
            .chain(sizes)
            .chain([channels])
            .collect();
        let mut image = builder.reshape(&sums.permuted(&self.image_order()), &whole);
        for (index, axis) in (1..).zip(axes) {
            let first = axis.margins.before - skipped(axis) * axis.taps.stride;
            image = image.sliced(index, first, axis.output);
        }
        image.permuted(&inverse(&self.windows.order))
    }
}
