//! Encoded values. Dequantizing only marks a view, which the kernel that reads it decodes, or multiplies as it is.

use std::collections::{HashMap, HashSet};

use tenfold_ir::{BinaryOp, Interpolation, Op, PoolOp, UnaryOp};
use tenfold_kernels::{Affine, ReductionKind};
use tenfold_lower::operators::{elementwise, movement};
use tenfold_lower::{Element, Expression, Function, Node, Operand, Result, Value, View, row_major};
use tenfold_runtime::{Partition, StaticId};
use tenfold_tensor::DType;

use super::caches;
use super::halves::{add_rounded, halve};
use super::pooling;
use super::reductions::reduce;
use super::target::{Builder, Role};
use crate::functions::quantized_element;

/// Bytes that stand for the numbers from 0 to 255.
const PLAIN_BYTES: Affine = Affine::plain(false);

pub fn role(node: Node<'_>) -> Option<Role> {
    let input = node.input(0);
    let reads_bytes = matches!(input.dtype(), DType::U8 | DType::I8);
    Some(match *node.op() {
        Op::Concat { .. } => Role::Single(concat),
        Op::Pool {
            kind: PoolOp::Max, ..
        } if reads_bytes && pooling::role(node).is_some() => Role::Single(max_pool),
        _ if reads_bytes && bounds(node).is_some() => Role::Single(clamp),
        Op::Quantize { .. } if is_encoding(node) => Role::ending_chain(quantize),
        Op::Cast { to: DType::F16 } if input.dtype() == DType::F32 => Role::ending_chain(halve),
        Op::Dequantize { .. } if is_encoding(node) => Role::Single(dequantize),
        Op::DynamicQuantize if input.dtype() == DType::F32 => Role::Multiple(dynamic_quantize),
        _ => return None,
    })
}

/// A value for a kernel that reads floats or quantized bytes.
pub fn floats_or_bytes(builder: &mut Builder<'_>, value: Value<'_>) -> Result<View> {
    let stored = builder.stored(value)?;
    Ok(if stored.element.affine.is_some() {
        stored
    } else {
        builder.decoded(&stored)
    })
}

/// Integers of 8 bits, for a kernel that computes on real numbers.
pub fn as_numbers(bytes: View) -> View {
    View {
        element: quantized_element(Affine::plain(bytes.element.dtype == DType::I8)),
        ..bytes
    }
}

fn max_pool(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let image = as_numbers(builder.stored(node.input(0))?);
    let maxima = pooling::pooled(builder, node, &image);
    Ok(builder.converted(&maxima, image.element))
}

/// Those of a `relu`, or of a `clip` that knows them.
fn bounds(node: Node<'_>) -> Option<[f32; 2]> {
    match node.op() {
        Op::Unary {
            kind: UnaryOp::Relu,
        } => Some([0.0, f32::INFINITY]),
        Op::Clip => elementwise::bounds(node),
        _ => None,
    }
}

fn clamp(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let bytes = as_numbers(builder.stored(node.input(0))?);
    let [low, high] = bounds(node)
        .expect("the role checked the bounds")
        .map(Operand::Constant);
    let mut clamped = Expression::new(&bytes.shape);
    let number = clamped.read(builder, &bytes);
    clamped.push(Function::Clamp, &[number, low, high]);
    clamped.output = bytes.element;
    Ok(clamped.emit(builder))
}

/// The one constant scale and zero point of a `quantize` or `dequantize`, if its integers are bytes.
fn affine(node: Node<'_>, dtype: DType) -> Option<Affine> {
    let only = |index| {
        node.optional(index)?
            .tensor()
            .filter(|tensor| tensor.len() == 1)
    };
    let scale = *only(1)?.as_slice::<f32>().ok()?.first()?;
    let zero_point = if node.optional(2).is_some() {
        only(2)?.bytes()[0]
    } else {
        0
    };
    let is_usual = scale.is_normal() && scale > 0.0 && (1.0 / scale).is_normal();
    (matches!(dtype, DType::U8 | DType::I8) && is_usual).then_some(Affine {
        scale,
        zero_point,
        is_signed: dtype == DType::I8,
    })
}

/// How a partition's encoded values are stored.
pub struct Storage {
    /// The results of `quantize` that only `dequantize` reads. They may be stored with either sign.
    signless: HashSet<StaticId>,
    /// The sign that the integer kernel takes.
    is_signed: bool,
    /// The floats that are only moved into place and then quantized, with how. It is cheaper to move the bytes.
    moved: HashMap<StaticId, Element>,
    /// The results of casts to `f16` that must be rounded, among others.
    pub rounded: HashSet<StaticId>,
}

impl Storage {
    pub fn of(partition: &Partition<'_>, is_signed: bool) -> Storage {
        let mut storage = Storage {
            signless: HashSet::new(),
            is_signed,
            moved: HashMap::new(),
            rounded: HashSet::new(),
        };
        let nodes = partition
            .nodes
            .iter()
            .map(|node| Node::new(node, partition.trace));
        add_signless(
            &mut nodes.clone(),
            &partition.outputs,
            &mut storage.signless,
        );
        add_rounded(
            nodes.clone().collect(),
            &partition.outputs,
            &mut storage.rounded,
        );
        // For each result that was moved, how each of its readers quantizes it.
        let mut readers: HashMap<StaticId, Vec<Option<Element>>> = HashMap::new();
        for node in nodes {
            for input in node.inputs() {
                if let Some(readers) = readers.get_mut(&input.id()) {
                    let quantizes = is_encoding(node) && input.id() == node.input(0).id();
                    readers.push(quantizes.then(|| storage.element(node, node.output())));
                }
            }
            if only_moves_floats(node) && !partition.outputs.contains(&node.output().id()) {
                readers.insert(node.output().id(), Vec::new());
            }
        }
        let with_one_reader = |(id, readers): (StaticId, Vec<Option<Element>>)| match readers[..] {
            [Some(element)] => Some((id, element)),
            _ => None,
        };
        storage.moved = readers.into_iter().filter_map(with_one_reader).collect();
        storage
    }

    /// How the `integers` of a `quantize` or a `dequantize` are stored: if possible, as the integer kernel takes them.
    fn element(&self, node: Node<'_>, integers: Value<'_>) -> Element {
        let affine = affine(node, integers.dtype()).expect("the role checked the parameters");
        quantized_element(match self.signless.contains(&integers.id()) {
            true => affine.with_sign(self.is_signed),
            false => affine,
        })
    }
}

fn only_moves_floats(node: Node<'_>) -> bool {
    let only_moves = matches!(
        node.op(),
        Op::Concat { .. }
            | Op::Pad { .. }
            | Op::Resize {
                interpolation: Interpolation::Nearest,
                ..
            }
    );
    only_moves && node.output().dtype() == DType::F32
}

/// An operand of a node that moves it: as bytes if the result is only quantized, and else with real numbers as `f32`.
pub fn to_move(builder: &mut Builder<'_>, node: Node<'_>, operand: Value<'_>) -> Result<View> {
    let stored = builder.stored(operand)?;
    Ok(
        match builder.target.storage.moved.get(&node.output().id()) {
            Some(&element) => builder.converted(&stored, element),
            None => builder.decoded(&stored),
        },
    )
}

fn concat(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    if !builder
        .target
        .storage
        .moved
        .contains_key(&node.output().id())
    {
        return match caches::appended(builder, node)? {
            Some(cache) => Ok(cache),
            None => movement::concat(builder, node),
        };
    }
    let filled = node.inputs().filter(|part| !part.is_empty());
    let parts = filled.map(|part| to_move(builder, node, part));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    Ok(movement::joined(builder, node, &parts))
}

/// Whether a node is a `quantize` or a `dequantize` whose bytes a view can stand for.
fn is_encoding(node: Node<'_>) -> bool {
    match *node.op() {
        Op::Quantize { to, .. } => node.input(0).is_real() && affine(node, to).is_some(),
        Op::Dequantize { to: DType::F32, .. } => affine(node, node.input(0).dtype()).is_some(),
        _ => false,
    }
}

fn add_signless<'a>(
    nodes: &mut dyn Iterator<Item = Node<'a>>,
    outputs: &[StaticId],
    signless: &mut HashSet<StaticId>,
) {
    for node in nodes {
        let unseen = usize::from(is_encoding(node));
        node.inputs_from(unseen)
            .for_each(|input| _ = signless.remove(&input.id()));
        if is_encoding(node) && matches!(node.op(), Op::Quantize { .. }) {
            signless.insert(node.output().id());
        }
        if let Some(body) = node.body() {
            add_signless(&mut node.body_nodes(), &body.outputs, signless);
        }
    }
    outputs.iter().for_each(|id| _ = signless.remove(id));
}

fn quantize(builder: &mut Builder<'_>, chain: &mut Expression, node: Node<'_>) -> Result<Operand> {
    chain.output = builder.target.storage.element(node, node.output());
    chain.operand(builder, node.input(0))
}

fn dequantize(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let bytes = builder.stored(node.input(0))?;
    Ok(View {
        element: builder.target.storage.element(node, node.input(0)),
        ..bytes
    })
}

fn dynamic_quantize(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Vec<View>> {
    let x = builder.input(node, 0)?;
    let axes = row_major(x.rank());
    let min = reduce(builder, &x, ReductionKind::Min, &axes).with_axes([]);
    let max = reduce(builder, &x, ReductionKind::Max, &axes).with_axes([]);
    let zero = Operand::Constant(0.0);

    let mut scale = Expression::new(&[]);
    let lowest = scale.apply(builder, Function::Binary(BinaryOp::Min), zero, &min);
    let highest = scale.apply(builder, Function::Binary(BinaryOp::Max), zero, &max);
    scale.push(
        Function::ScaleOfRange,
        &[lowest, highest, Operand::Constant(u8::MAX.into())],
    );
    let scale = scale.emit(builder);

    let mut zero_point = Expression::new(&[]);
    let lowest = zero_point.apply(builder, Function::Binary(BinaryOp::Min), zero, &min);
    let steps = zero_point.apply(builder, Function::DIV, lowest, &scale);
    zero_point.push(Function::Unary(UnaryOp::Abs), &[steps]);
    zero_point.output = quantized_element(PLAIN_BYTES);
    let zero_point = zero_point.emit(builder);

    let offset = builder.decoded(&zero_point);
    let mut y = Expression::new(&x.shape);
    let number = y.read(builder, &x);
    let steps = y.apply(builder, Function::DIV, number, &scale);
    let steps = y.push(Function::Unary(UnaryOp::Round), &[steps]);
    y.apply(builder, Function::ADD, steps, &offset);
    y.output = quantized_element(PLAIN_BYTES);
    Ok(vec![y.emit(builder), scale, zero_point])
}
