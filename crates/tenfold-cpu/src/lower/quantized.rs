//! Quantized values. Dequantizing only marks a view, which the kernel that reads it decodes, or multiplies as it is.

use std::borrow::Cow;
use std::sync::Arc;

use tenfold_ir::geometry::channels_last;
use tenfold_ir::{Op, geometry};
use tenfold_kernels::{
    Affine, Axis, Encoding, Function, IntegerProduct, IntegerWeights, MatrixLayout, Operand,
    ReductionKind,
};
use tenfold_runtime::{Partition, StaticId, StaticNode, Trace};
use tenfold_tensor::DType;

use super::convolution::{is_modest, kernel_axes};
use super::expression::Expression;
use super::reductions::reduce;
use super::weights::{Scaling, Weights};
use super::{Builder, Result, Role, constant_from, elementwise, typed};
use crate::kernel::Kernel;
use crate::view::{View, row_major};

/// Up to this many products of bytes, a sum cannot leave `i32`.
const MAX_DEPTH: usize = 1 << 15;

const PLAIN_BYTES: Option<Encoding> = Some(Encoding::Quantized(Affine {
    scale: 1.0,
    zero_point: 0,
    is_signed: false,
}));

pub fn role(node: &StaticNode, trace: &Trace) -> Option<Role> {
    let operand = |index: usize| node.input(index).map(|id| &trace[id]);
    let len = |index: usize| operand(index).map_or(1, |value| value.shape.iter().product());
    let weights = operand(1)
        .filter(|weights| weights.constant.is_some())
        .map(|weights| weights.shape.as_slice());
    Some(Role::Single(match (&node.op, weights) {
        (Op::Dequantize { to: DType::F32, .. }, _)
            if affine(node, trace, operand(0)?.dtype).is_some() =>
        {
            dequantize
        }
        (Op::MatMulInteger, Some(&[(4..), columns]))
            if len(2) == 1 && constant_from(3, node, trace) && [1, columns].contains(&len(3)) =>
        {
            if trace[node.outputs[0]].dtype == DType::F32 {
                return Some(Role::Anchor(integer_matmul_as_floats));
            }
            integer_matmul
        }
        (Op::ConvInteger { window, .. }, Some(&[filters, (4..), ..]))
            if is_modest(window)
                && len(2) == 1
                && constant_from(2, node, trace)
                && [1, filters].contains(&len(3)) =>
        {
            integer_conv
        }
        (Op::DynamicQuantize, _) if operand(0)?.dtype == DType::F32 => {
            return Some(Role::Multiple(dynamic_quantize));
        }
        _ => return None,
    }))
}

/// The one constant scale and zero point of a `quantize` or `dequantize`, if its integers are bytes.
pub fn affine(node: &StaticNode, trace: &Trace, dtype: DType) -> Option<Affine> {
    let only = |id| trace[id].tensor().filter(|tensor| tensor.len() == 1);
    let scale = *only(node.input(1)?)?.as_slice::<f32>().ok()?.first()?;
    let zero_point = node
        .input(2)
        .map_or(Some(0), |id| Some(only(id)?.bytes()[0]))?;
    let is_usual = matches!(dtype, DType::U8 | DType::I8)
        && scale.is_normal()
        && scale > 0.0
        && (1.0 / scale).is_normal();
    is_usual.then_some(Affine {
        scale,
        zero_point,
        is_signed: dtype == DType::I8,
    })
}

/// Marks the results of `quantize` that only `dequantize` reads.
pub fn signless(partition: &Partition<'_>) -> Vec<bool> {
    let mut signless = vec![false; partition.trace.value_count()];
    for node in &partition.nodes {
        let seen = node
            .inputs
            .iter()
            .flatten()
            .skip(matches!(node.op, Op::Dequantize { .. }).into());
        seen.for_each(|id| signless[id.index()] = false);
        signless[node.outputs[0].index()] = matches!(node.op, Op::Quantize { .. });
    }
    partition
        .outputs
        .iter()
        .for_each(|id| signless[id.index()] = false);
    signless
}

/// How the `integers` of a `quantize` or a `dequantize` are stored: if possible, as the integer kernel takes them.
pub fn encoding(builder: &Builder<'_>, node: &StaticNode, integers: StaticId) -> Option<Encoding> {
    let affine = affine(node, builder.trace(), builder.value(integers).dtype)?;
    let is_signed = if builder.signless[integers.index()] {
        IntegerProduct::takes_signed_input(builder.cpu)
    } else {
        affine.is_signed
    };
    Some(Encoding::Quantized(affine.with_sign(is_signed)))
}

/// The nodes, where a `matmul_integer` that only a cast to `f32` reads has taken that one's place and its result.
pub fn with_float_sums<'a>(partition: &Partition<'a>) -> Vec<Cow<'a, StaticNode>> {
    let mut nodes: Vec<_> = partition
        .nodes
        .iter()
        .map(|&node| Some(Cow::Borrowed(node)))
        .collect();
    let (mut readers, mut products) = (
        vec![0; partition.trace.value_count()],
        vec![None; partition.trace.value_count()],
    );
    let reads = partition
        .nodes
        .iter()
        .flat_map(|node| node.inputs.iter().flatten());
    reads
        .chain(&partition.outputs)
        .for_each(|id| readers[id.index()] += 1);
    for (index, node) in partition.nodes.iter().enumerate() {
        match (&node.op, node.input(0)) {
            (Op::MatMulInteger, _) => products[node.outputs[0].index()] = Some(index),
            (Op::Cast { to: DType::F32 }, Some(sums)) if readers[sums.index()] == 1 => {
                if let Some(mut product) =
                    products[sums.index()].and_then(|product| nodes[product].take())
                {
                    product.to_mut().outputs = node.outputs.clone();
                    nodes[index] = Some(product);
                }
            }
            _ => {}
        }
    }
    nodes.into_iter().flatten().collect()
}

fn dequantize(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    Ok(View {
        encoding: node
            .input(0)
            .and_then(|integers| encoding(builder, node, integers)),
        ..builder.input(node, 0)
    })
}

fn dynamic_quantize(builder: &mut Builder<'_>, node: &StaticNode) -> Result<Vec<View>> {
    let x = builder.input(node, 0);
    let [min, max] = [ReductionKind::Min, ReductionKind::Max].map(|kind| {
        let extreme = reduce(builder, &x, kind, |_| true);
        builder.reshape(&extreme, &[])
    });
    let zero = Operand::Constant(0.0);

    let mut scale = Expression::new(&[]);
    let range = [(Function::Max, &max), (Function::Min, &min)]
        .map(|(function, view)| scale.apply(builder, function, zero, view));
    scale.push(
        Function::Scalar2(|max, min| if max == min { 1.0 } else { (max - min) / 255.0 }),
        &range,
    );
    let scale = scale.emit(builder);

    let mut zero_point = Expression::new(&[]);
    let lowest = zero_point.apply(builder, Function::Min, zero, &min);
    let steps = zero_point.apply(builder, Function::Div, lowest, &scale);
    zero_point.push(Function::Abs, &[steps]);
    zero_point.output = PLAIN_BYTES;
    let zero_point = zero_point.emit(builder);

    let mut y = Expression::new(&x.shape);
    let number = y.read(builder, &x);
    let steps = y.apply(builder, Function::Div, number, &scale);
    let steps = y.push(Function::Round, &[steps]);
    let offset = builder.encoded(&zero_point, None);
    y.apply(builder, Function::Add, steps, &offset);
    y.output = PLAIN_BYTES;
    Ok(vec![y.emit(builder), scale, zero_point])
}

/// A product of a quantized input and quantized weights, if the integer kernel can do it.
pub struct Candidate<'a> {
    pub name: &'static str,
    pub input: &'a View,
    pub axes: &'a [Axis],
    pub weights: &'a Weights<'a>,
    pub layout: MatrixLayout,
    pub tap_stride: usize,
}

impl Candidate<'_> {
    fn pack(&self, builder: &Builder<'_>) -> Result<Option<Arc<IntegerWeights>>> {
        match IntegerProduct::run_len(
            self.axes,
            self.layout.groups,
            self.layout.depth / self.layout.taps,
        ) {
            Some(run_len) => self
                .weights
                .integers(builder, self.layout, self.tap_stride, run_len),
            None => Ok(None),
        }
    }

    /// Emits it with its epilogue, whose result is in `order`, or gives the epilogue back.
    pub fn emit(
        &self,
        builder: &mut Builder<'_>,
        epilogue: Expression,
        order: &[usize],
    ) -> Result<std::result::Result<View, Expression>> {
        let (Some(Encoding::Quantized(affine)), ..=MAX_DEPTH) =
            (self.input.encoding, self.layout.depth)
        else {
            return Ok(Err(epilogue));
        };
        let Some(packed) = self.pack(builder)? else {
            return Ok(Err(epilogue));
        };
        let (input, affine) = with_kernels_sign(builder, self.input, affine);
        Ok(Ok(self.emit_scaled(
            builder,
            (&input, affine, None),
            packed,
            epilogue,
            order,
        )))
    }

    /// The input may come with the index of its zero point among the step's inputs.
    fn emit_scaled(
        &self,
        builder: &mut Builder<'_>,
        (input, affine, zero_point): (&View, Affine, Option<usize>),
        packed: Arc<IntegerWeights>,
        epilogue: Expression,
        order: &[usize],
    ) -> View {
        let kernel = |epilogue, encoding| {
            Kernel::Integer(
                IntegerProduct::new(self.axes, affine, packed, Some((epilogue, encoding))),
                zero_point,
            )
        };
        let columns = self.layout.groups * self.layout.columns;
        epilogue.emit_encoded_after(
            builder,
            (self.name, input, self.axes),
            (order, columns),
            self.layout.depth,
            kernel,
        )
    }

    /// The input of an integer operator as the kernel takes it, and its zero point, which is the third operand.
    fn own_input(
        &self,
        builder: &mut Builder<'_>,
        node: &StaticNode,
    ) -> (View, Affine, Option<View>) {
        let is_signed = node
            .input(0)
            .is_some_and(|id| builder.value(id).dtype == DType::I8);
        let stored = Affine {
            scale: 1.0,
            zero_point: builder.known(node, 2).map_or(0, |zero| zero.bytes()[0]),
            is_signed,
        };
        let zero_point = builder
            .optional_input(node, 2)
            .filter(|_| builder.known(node, 2).is_none());
        let zero_point = zero_point.map(|view| with_kernels_sign(builder, &view, stored).0);
        let (input, affine) = with_kernels_sign(builder, self.input, stored);
        (input, affine, zero_point)
    }

    /// Emits the unscaled sums of an integer operator.
    fn emit_sums(
        &self,
        builder: &mut Builder<'_>,
        node: &StaticNode,
        order: &[usize],
    ) -> Result<View> {
        let packed = self.pack(builder)?.expect("the role checked the weights");
        let (input, affine, zero_point) = self.own_input(builder, node);
        let output = builder.allocate(size_of::<i32>(), builder.output_shape(node), order);
        let kernel = Kernel::IntegerSums(IntegerProduct::new(self.axes, affine, packed, None));
        let inputs: Vec<&View> = [&input].into_iter().chain(&zero_point).collect();
        builder
            .emit(self.name, kernel, &inputs, &output)
            .sums(self.layout.depth, 0);
        Ok(output)
    }
}

fn with_kernels_sign(builder: &mut Builder<'_>, bytes: &View, stored: Affine) -> (View, Affine) {
    let affine = stored.with_sign(IntegerProduct::takes_signed_input(builder.cpu));
    (
        if affine == stored {
            bytes.clone()
        } else {
            typed::flip_signs(builder, bytes)
        },
        affine,
    )
}

fn integer_weights<'a>(builder: &Builder<'a>, node: &StaticNode, axis: usize) -> Weights<'a> {
    Weights {
        scaling: Some(Scaling {
            scales: None,
            zero_points: builder.known(node, 3),
            axis,
            block: 0,
        }),
        ..Weights::plain(builder.weight(node, 1))
    }
}

fn integer_matmul(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let (left, weights) = (builder.input(node, 0), integer_weights(builder, node, 1));
    let (input, axes) = super::products::rows(builder, &left);
    let layout = super::products::layout_of(&weights.view);
    Candidate {
        name: "integer_matmul",
        input: &input,
        axes: &axes,
        weights: &weights,
        layout,
        tap_stride: 0,
    }
    .emit_sums(builder, node, &row_major(builder.output_shape(node).len()))
}

fn integer_matmul_as_floats(
    builder: &mut Builder<'_>,
    node: &StaticNode,
    chain: &[&StaticNode],
) -> Result<View> {
    builder.own_weights(node).tensor(builder.cx)?;
    let (left, weights) = (builder.input(node, 0), integer_weights(builder, node, 1));
    let ((input, axes), layout) = (
        super::products::rows(builder, &left),
        super::products::layout_of(&weights.view),
    );
    let candidate = Candidate {
        name: "integer_matmul",
        input: &input,
        axes: &axes,
        weights: &weights,
        layout,
        tap_stride: 0,
    };
    let packed = candidate
        .pack(builder)?
        .expect("the role checked the weights");
    let (input, affine, zero_point) = candidate.own_input(builder, node);

    // The zero point travels as the epilogue's first input.
    let (mut epilogue, order) = (
        Expression::new(builder.output_shape(node)),
        row_major(builder.output_shape(node).len()),
    );
    let zero_point = zero_point.map(|view| {
        let scalar = builder.reshape(&view, &[]);
        epilogue.read(
            builder,
            &View {
                encoding: PLAIN_BYTES,
                ..scalar
            },
        );
        1
    });
    elementwise::append(
        builder,
        &mut epilogue,
        Some((node.outputs[0], Operand::Source)),
        chain,
    )?;
    Ok(candidate.emit_scaled(
        builder,
        (&input, affine, zero_point),
        packed,
        epilogue,
        &order,
    ))
}

fn integer_conv(builder: &mut Builder<'_>, node: &StaticNode) -> Result<View> {
    let Op::ConvInteger { ref window, groups } = node.op else {
        unreachable!("the role is for integer convolutions")
    };
    let (input, weights, shape) = (
        builder.input(node, 0),
        integer_weights(builder, node, 0),
        builder.output_shape(node),
    );
    let (order, windows) = (
        channels_last(window.layout, shape.len()),
        geometry::window_axes(window, &input.shape, shape, &weights.view.shape[2..]),
    );
    let input = super::convolution::image(builder, &input, &order);
    let (layout, tap_stride) =
        filter_layout(&weights.view, groups).expect("a row-major tensor takes any shape");
    Candidate {
        name: "integer_conv",
        input: &input,
        axes: &kernel_axes(&input, &windows),
        weights: &weights,
        layout,
        tap_stride,
    }
    .emit_sums(builder, node, &order)
}

/// Filters `[outputs, channels, kernel…]` as a matrix, with the stride of their taps, if these lie evenly.
pub fn filter_layout(filters: &View, groups: usize) -> Option<(MatrixLayout, usize)> {
    let (outputs, channels, taps) = (
        filters.shape[0],
        filters.shape[1],
        filters.shape[2..].iter().product(),
    );
    let strides = filters.reshaped(&[outputs, channels, taps])?.strides;
    Some((
        MatrixLayout {
            depth: channels * taps,
            columns: outputs / groups,
            strides: [strides[1], strides[0]],
            taps,
            groups,
        },
        strides[2],
    ))
}
