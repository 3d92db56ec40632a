//! Computes each symbolic size once, from the earliest value that has it, which is mostly an input of the graph.
//! Shape arithmetic then holds no activation alive, and that of all layers merges.

use tenfold_ir::{
    BlockId, CompareOp, DType, Definition, Dim, Module, NodeId, Op, PassContext, Tensor, Use,
    ValueId,
};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, for_each_graph};
use crate::queries::require;
use crate::scoped::Scoped;

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Computes each symbolic size once, from the earliest value that has it",
    run,
};

fn run(module: &mut Module, context: &PassContext) -> bool {
    for_each_graph(module, context, &mut |rw| {
        let mut known = Known::default();
        let bodies = rw
            .nodes_within(rw.root())
            .flat_map(|node| rw.node(node).bodies().iter().copied());
        for block in bodies.chain([rw.root()]) {
            for &input in rw.block(block).inputs() {
                known.note_sizes(rw, block, input);
            }
        }
        rw.sweep(&mut |rw, node| {
            known.share(rw, node);
            let block = rw.node(node).block();
            for &output in rw.node(node).outputs() {
                known.note_sizes(rw, block, output);
            }
            Some(())
        });
    })
}

/// A dimension that is not unknown, and so equals itself.
#[derive(Clone, PartialEq, Hash)]
struct Size(Dim);

impl Eq for Size {}

impl Size {
    fn is_symbolic(&self) -> bool {
        self.0.as_i64().is_none()
    }
}

/// All there is to know of a small integer tensor.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Contents {
    dtype: DType,
    shape: tenfold_tensor::Shape,
    elements: Vec<Size>,
}

impl Contents {
    fn of(rw: &Rewriter<'_>, value: ValueId) -> Option<Contents> {
        let ty = rw.ty(value).as_tensor()?;
        let elements = sizes(ty.elements.as_ref()?)?;
        Some(Contents {
            dtype: ty.dtype,
            shape: ty.static_shape()?,
            elements,
        })
    }

    fn integers(shape: &[usize], elements: &[Size]) -> Contents {
        Contents {
            dtype: DType::I64,
            shape: shape.into(),
            elements: elements.into(),
        }
    }
}

fn sizes(dims: &[Dim]) -> Option<Vec<Size>> {
    dims.iter()
        .map(|dim| (!dim.is_unknown()).then(|| Size(dim.clone())))
        .collect()
}

fn exists(rw: &Rewriter<'_>, value: ValueId) -> bool {
    !matches!(rw.value(value).definition(), Definition::Missing)
}

/// How to get some elements of a vector.
enum Piece {
    Constant(Vec<i64>),
    Vector(ValueId),
    Scalar(ValueId),
    Axis(ValueId, usize),
}

#[derive(Default)]
struct Known {
    values: Scoped<Contents, ValueId>,
    /// The earliest value that has a size, and the axis on which it does.
    carriers: Scoped<Size, (ValueId, usize)>,
    /// The earliest value that has a shape.
    shapes: Scoped<Vec<Size>, ValueId>,
}

impl Known {
    fn note_sizes(&mut self, rw: &Rewriter<'_>, block: BlockId, value: ValueId) {
        let Some(shape) = rw.shape(value).and_then(sizes) else {
            return;
        };
        let is_dynamic = shape.iter().any(Size::is_symbolic);
        if !exists(rw, value) || !is_dynamic || self.with_shape(rw, block, &shape).is_some() {
            return;
        }
        for (axis, size) in shape.iter().enumerate() {
            if size.is_symbolic() && self.carrier(rw, block, size).is_none() {
                self.carriers.insert(block, size.clone(), (value, axis));
            }
        }
        self.shapes.insert(block, shape, value);
    }

    fn carrier(&self, rw: &Rewriter<'_>, block: BlockId, size: &Size) -> Option<(ValueId, usize)> {
        self.carriers
            .get(rw, block, size, |(value, _)| exists(rw, value))
    }

    fn with_shape(&self, rw: &Rewriter<'_>, block: BlockId, shape: &Vec<Size>) -> Option<ValueId> {
        self.shapes.get(rw, block, shape, |value| exists(rw, value))
    }

    fn value(&self, rw: &Rewriter<'_>, block: BlockId, contents: &Contents) -> Option<ValueId> {
        self.values
            .get(rw, block, contents, |value| exists(rw, value))
    }

    fn share(&mut self, rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
        let output = rw.output(node)?;
        let block = rw.node(node).block();
        let contents = Contents::of(rw, output)?;
        require(rw.node(node).bodies().is_empty() && !rw.has_effect(node))?;
        require(contents.elements.iter().any(Size::is_symbolic))?;
        if let Some(earlier) = self.value(rw, block, &contents)
            && earlier != output
        {
            return rw.replace(node, &[earlier]);
        }
        if contents.dtype == DType::I64 && contents.shape.len() <= 1 {
            self.reroot(rw, node, &contents);
        }
        self.values.insert(block, contents, output);
        Some(())
    }

    /// Computes a node's sizes from the earliest values that have them.
    fn reroot(&mut self, rw: &mut Rewriter<'_>, node: NodeId, contents: &Contents) -> Option<()> {
        let block = rw.node(node).block();
        if let (Op::Shape { .. }, Some(first)) =
            (rw.op(node), self.with_shape(rw, block, &contents.elements))
        {
            require(rw.input(node, 0) != Some(first))?;
            return rw.rewrite(node, WHOLE_SHAPE, &[first]);
        }
        if let [Size(size)] = &contents.elements[..]
            && let Some((first, fallback)) = size.as_or()
            && (*rw.op(node) == Op::Where
                || self.choose(rw, node, contents, first, &fallback).is_some())
        {
            return Some(());
        }
        let carried: Option<Vec<_>> = contents
            .elements
            .iter()
            .map(|size| self.carrier(rw, block, size))
            .collect();
        if let Some(carried) =
            carried.filter(|carried| carried.iter().all(|(value, _)| *value == carried[0].0))
        {
            let carrier = carried[0].0;
            let axes = carried.iter().map(|&(_, axis)| axis as i64).collect();
            // One step of arithmetic is cheaper than reading a shape.
            require(
                !matches!(rw.op(node), Op::Binary { .. }) && !reads_shape_of(rw, node, carrier),
            )?;
            let axes = Tensor::new(&contents.shape, axes).ok()?;
            let operands = [self.shape_of(rw, node, carrier), rw.add_constant(axes)];
            return rw.rewrite(node, Op::Gather { axis: 0 }, &operands);
        }
        require(contents.elements.len() > 1 && is_roundabout(rw, node))?;
        let pieces = self.pieces(rw, block, &contents.elements)?;
        let parts: Vec<_> = pieces
            .into_iter()
            .map(|piece| self.build(rw, node, piece))
            .collect();
        rw.rewrite(node, Op::Concat { axis: 0 }, &parts)
    }

    /// Computes a size that a `reshape` chose, where its result is there only to be measured.
    fn choose(
        &mut self,
        rw: &mut Rewriter<'_>,
        node: NodeId,
        contents: &Contents,
        first: Dim,
        fallback: &Dim,
    ) -> Option<()> {
        let block = rw.node(node).block();
        let measures = |place| matches!(place, Use::Input(reader, _) if matches!(rw.op(reader), Op::Shape { .. }));
        let (measured, _) = self.carrier(rw, block, &contents.elements[0])?;
        require(rw.value(measured).uses().all(measures))?;
        let fallback = Tensor::new(&contents.shape, vec![fallback.as_i64()?]).ok()?;
        let (carrier, axis) = self.carrier(rw, block, &Size(first))?;
        let axis = Tensor::new(&contents.shape, vec![axis as i64]).ok()?;

        let operands = [self.shape_of(rw, node, carrier), rw.add_constant(axis)];
        let first = self.insert(rw, node, Op::Gather { axis: 0 }, &operands);
        let zero = rw.add_constant(Tensor::scalar(0i64));
        let is_zero = rw.insert(node, Op::compare(CompareOp::Equal), &[first, zero]);
        let fallback = rw.add_constant(fallback);
        rw.rewrite(node, Op::Where, &[is_zero, fallback, first])
    }

    fn pieces(&self, rw: &Rewriter<'_>, block: BlockId, elements: &[Size]) -> Option<Vec<Piece>> {
        let piece = |run: &[Size]| {
            if let Some(constants) = run.iter().map(|size| size.0.as_i64()).collect() {
                return Some(Piece::Constant(constants));
            }
            let with_shape =
                |shape: &[usize]| self.value(rw, block, &Contents::integers(shape, run));
            let from_shape = || {
                self.carrier(rw, block, &run[0])
                    .map(|(value, axis)| Piece::Axis(value, axis))
            };
            with_shape(&[1])
                .map(Piece::Vector)
                .or_else(|| with_shape(&[]).map(Piece::Scalar))
                .or_else(from_shape)
        };
        elements
            .chunk_by(|a, b| !a.is_symbolic() && !b.is_symbolic())
            .map(piece)
            .collect()
    }

    fn build(&mut self, rw: &mut Rewriter<'_>, before: NodeId, piece: Piece) -> ValueId {
        let (op, operand, index) = match piece {
            Piece::Constant(integers) => return rw.add_integers(&integers),
            Piece::Vector(vector) => return vector,
            Piece::Scalar(scalar) => (Op::Unsqueeze, scalar, 0),
            Piece::Axis(carrier, axis) => (
                Op::Gather { axis: 0 },
                self.shape_of(rw, before, carrier),
                axis as i64,
            ),
        };
        let index = rw.add_integers(&[index]);
        self.insert(rw, before, op, &[operand, index])
    }

    fn shape_of(&mut self, rw: &mut Rewriter<'_>, before: NodeId, carrier: ValueId) -> ValueId {
        let contents = rw
            .shape(carrier)
            .and_then(sizes)
            .map(|shape| Contents::integers(&[shape.len()], &shape));
        let known =
            contents.and_then(|contents| self.value(rw, rw.node(before).block(), &contents));
        let is_direct = |&shape: &ValueId| rw.producer_with(shape, &WHOLE_SHAPE).is_some();
        known
            .filter(is_direct)
            .unwrap_or_else(|| self.insert(rw, before, WHOLE_SHAPE, &[carrier]))
    }

    fn insert(
        &mut self,
        rw: &mut Rewriter<'_>,
        before: NodeId,
        op: Op,
        inputs: &[ValueId],
    ) -> ValueId {
        let value = rw.insert(before, op, inputs);
        if let Some(contents) = Contents::of(rw, value) {
            self.values.insert(rw.node(before).block(), contents, value);
        }
        value
    }
}

const WHOLE_SHAPE: Op = Op::Shape {
    start: 0,
    end: None,
};

/// Whether a node takes its elements straight from the shape of `carrier`, or of a value of the same shape.
fn reads_shape_of(rw: &Rewriter<'_>, node: NodeId, carrier: ValueId) -> bool {
    let shape = match rw.op(node) {
        Op::Gather { .. } => rw.input(node, 0).and_then(|shape| rw.producer(shape)),
        _ => Some(node),
    };
    let measured = shape
        .filter(|&shape| matches!(rw.op(shape), Op::Shape { .. }))
        .and_then(|shape| rw.input(shape, 0));
    measured.is_some_and(|measured| measured == carrier || rw.have_same_shape(measured, carrier))
}

/// Whether a vector comes from shuffling other vectors, where one `concat` would do.
fn is_roundabout(rw: &Rewriter<'_>, node: NodeId) -> bool {
    let op = rw.op(node);
    op.is_reshape() || matches!(op, Op::Where | Op::Slice | Op::Cast { .. })
}
