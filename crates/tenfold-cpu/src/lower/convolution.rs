//! Convolution. It works with channels last in memory, whatever the graph's layout is.

use tenfold_ir::Op;
use tenfold_kernels::{Cpu, Depthwise, DepthwiseWeights, MatrixLayout};
use tenfold_lower::operators::padding::{Margins, surround};
use tenfold_lower::operators::windows::{WindowAxis, Windows};
use tenfold_lower::{Expression, Function, Node, Operand, Result, Task, View, row_major};
use tenfold_runtime::{Constant, Size};
use tenfold_tensor::{DType, Tensor};

use super::integers::on_bytes;
use super::quantized::floats_or_bytes;
use super::stored::Weights;
use super::sums::{Input, gains_from_padding};
use super::target::{Builder, Role, Tail};
use crate::functions::kernel_affine;
use crate::method::{Method, SumWeights};
use crate::weights::{Packing, float_bytes};

/// With more, the filters of one channel fill the vectors of a product.
const MAX_FILTERS_OF_A_CHANNEL: usize = 8;
/// Larger groups of bytes fill enough of a vector for the integer kernel.
const MAX_GROUP_OF_BYTES: usize = 4;

pub fn role(node: Node<'_>) -> Option<Role> {
    let is_taken = matches!(node.op(), Op::Conv { .. })
        && node.input(1).is_constant()
        && Windows::of(node).is_some();
    is_taken.then_some(Role::Anchor(lower))
}

pub struct Convolution<'a> {
    /// `[batch, spatial…, channels]`, as floats or as quantized bytes.
    image: View,
    pub windows: Windows,
    constant: &'a Constant,
    weights: Weights<'a>,
    /// The same weights, as bytes if they are stored so.
    pub stored: Weights<'a>,
    groups: usize,
    filters: usize,
    /// Those of one group.
    channels: usize,
    is_of_integers: bool,
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let conv = Convolution::of(builder, node)?;
    let mut epilogue = Expression::new(node.shape());
    if let Some(bias) = bias(builder, node)? {
        let bias = bias.along(conv.windows.channel_axis(), node.output().rank());
        epilogue.apply(builder, Function::ADD, Operand::Source, &bias);
    }
    epilogue.append(builder, tail)?;
    let task = conv.task(builder)?;
    Ok(epilogue.emit_after(builder, task, &conv.windows.order))
}

/// The bias, with 0 for subnormal numbers. A filter that training has let decay would hand them to the next layer.
fn bias(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Option<View>> {
    let constant = node
        .optional(2)
        .filter(|bias| bias.is_constant() && bias.dtype() == DType::F32);
    let bytes = constant
        .map(|bias| builder.weight(bias))
        .transpose()?
        .map_or(&[][..], Tensor::bytes);
    let floats = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| f32::from_ne_bytes(bytes));
    if !floats.clone().any(f32::is_subnormal) {
        return builder.optional_input(node, 2);
    }
    let flushed = floats.map(|bias| if bias.is_subnormal() { 0.0 } else { bias });
    Ok(Some(builder.constant(Tensor::vector(flushed.collect()))))
}

fn constant_of(node: Node<'_>) -> &Constant {
    node.input(1)
        .constant()
        .expect("the role checked the weights")
}

impl<'a> Convolution<'a> {
    fn of(builder: &mut Builder<'_>, node: Node<'a>) -> Result<Self> {
        let weights = Weights::behind(constant_of(node), builder.cx)?;
        let image = floats_or_bytes(builder, node.input(0))?;
        Ok(Convolution::new(node, &image, weights))
    }

    /// A node's convolution, with these in place of its operands.
    pub fn new(node: Node<'a>, image: &View, weights: Weights<'a>) -> Self {
        let (Op::Conv { groups, .. } | Op::ConvInteger { groups, .. }) = *node.op() else {
            unreachable!("the role is for convolutions")
        };
        let windows = Windows::of_taken(node);
        let shape = weights.shape();
        Convolution {
            image: image.permuted(&windows.order),
            windows,
            constant: constant_of(node),
            stored: weights.clone(),
            weights,
            groups,
            filters: shape[0],
            channels: shape[1],
            is_of_integers: matches!(node.op(), Op::ConvInteger { .. }),
        }
    }

    pub fn task(&self, builder: &mut Builder<'_>) -> Result<Task<Method>> {
        if self.is_depthwise() || self.has_small_groups(&builder.target.packer.cpu) {
            self.depthwise(builder)
        } else {
            self.grouped(builder)
        }
    }

    fn layout(&self) -> MatrixLayout {
        let taps = self.windows.tap_count();
        let depth = self.channels * taps;
        MatrixLayout {
            depth,
            columns: self.filters / self.groups,
            strides: [1, depth],
            taps,
            groups: self.groups,
        }
    }

    fn is_depthwise(&self) -> bool {
        self.channels == 1
            && self.filters / self.groups <= MAX_FILTERS_OF_A_CHANNEL
            && self.groups > 1
            && self.windows.axes.len() <= 3
    }

    /// Whether each group lies within a vector, and so would leave most of a product's tile empty.
    fn has_small_groups(&self, cpu: &Cpu) -> bool {
        let ([across] | [_, across] | [_, _, across]) = &self.windows.axes[..] else {
            return false;
        };
        self.groups > 1
            && self.filters == self.groups * self.channels
            && (self.image.element.affine.is_none() || self.channels <= MAX_GROUP_OF_BYTES)
            && Depthwise::suits_groups(cpu, self.channels, [across.taps.kernel, across.taps.stride])
    }

    fn depthwise(&self, builder: &mut Builder<'_>) -> Result<Task<Method>> {
        let image = self.channel_of_each_filter(builder);
        let input = Input::image(builder, &image, &self.windows.axes);
        let filters = self.weights.dense(self.constant, builder.cx)?;
        let scale = self.image.element.affine.map_or(1.0, |affine| affine.scale);
        let shape = [self.filters, self.channels, self.windows.tap_count()];
        let pack = |cpu: &Cpu| DepthwiseWeights::new(cpu, &float_bytes(filters), shape, scale);
        let packed =
            builder
                .target
                .packer
                .packed(filters, Packing::Depthwise(scale.to_bits()), pack)?;
        // The kernel for bytes takes neither lines nor volumes.
        let may_take_bytes = self.channels == 1 && self.windows.axes.len() == 2;
        let bytes = match (
            self.stored.filters(self.groups),
            kernel_affine(input.view.element),
        ) {
            (Some(matrix), Some(affine)) if may_take_bytes => {
                self.stored
                    .byte_filters(&builder.target.packer, matrix, affine)?
            }
            _ => None,
        };
        let name = if self.channels == 1 {
            "depthwise"
        } else {
            "small_groups"
        };
        Ok(input.task(name, self.layout(), SumWeights::Depthwise(packed, bytes)))
    }

    /// The image, with each channel as often as it has filters.
    fn channel_of_each_filter(&self, builder: &mut Builder<'_>) -> View {
        if self.filters == self.groups * self.channels {
            return self.image.clone();
        }
        let repeats = [self.filters / self.groups, 0].map(Size::new);
        let repeated = self.image.with_axes(self.image.axes().chain([repeats]));
        let mut shape = self.image.shape.clone();
        shape[self.image.rank() - 1] = self.filters.into();
        builder.reshape(&repeated, &shape)
    }

    fn grouped(&self, builder: &mut Builder<'_>) -> Result<Task<Method>> {
        let input = self.input(builder, None);
        if let Some(matrix) = self.weights.filters(self.groups)
            && let Some(task) = on_bytes(builder, "integer_conv", &input, &self.weights, matrix)?
        {
            return Ok(task);
        }
        let filters = self.weights.dense(self.constant, builder.cx)?.clone();
        let name = if self.windows.tap_count() == 1 {
            "conv_1x1"
        } else {
            "conv"
        };
        Ok(input.into_floats(builder).task(
            name,
            self.layout(),
            SumWeights::Filters {
                filters,
                groups: self.groups,
                is_exact: self.is_of_integers,
            },
        ))
    }

    /// The image as the direct kernels read it. Padding holds `zero`, or else what stands for 0.
    pub fn input(&self, builder: &mut Builder<'_>, zero: Option<View>) -> Input {
        let channel_bytes = self.channels * self.image.element.size();
        match gains_from_padding(&self.windows, self.groups, channel_bytes) {
            true => self.padded_image(builder, zero),
            false => Input::image(builder, &self.image, &self.windows.axes),
        }
    }

    /// A row-major copy of the image with its padding, which the windows then lose.
    fn padded_image(&self, builder: &mut Builder<'_>, zero: Option<View>) -> Input {
        let unpadded = |window: &WindowAxis| WindowAxis {
            input: window.input + (window.margins.before + window.margins.after),
            margins: Margins::NONE,
            ..*window
        };
        let windows = self.windows.axes.iter().map(unpadded).collect();
        let mut margins = vec![Margins::NONE; self.image.rank()];
        margins.splice(
            1..self.image.rank() - 1,
            self.windows.axes.iter().map(|window| window.margins),
        );
        if margins.iter().all(|margins| margins.are_empty()) {
            return Input {
                view: builder.row_major(&self.image),
                windows,
            };
        }
        let zero = zero.unwrap_or_else(|| match self.image.element.affine {
            Some(affine) => builder.constant(Tensor::scalar(affine.zero_point)),
            None => builder.constant(Tensor::scalar(0.0f32)),
        });
        Input {
            view: surround(
                builder,
                &self.image,
                &margins,
                &zero,
                &row_major(self.image.rank()),
            ),
            windows,
        }
    }
}
