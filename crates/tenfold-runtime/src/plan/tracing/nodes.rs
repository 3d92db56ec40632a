//! Finds the sizes of a node's results, and computes those results that are known before a run.

use smallvec::SmallVec;
use tenfold_ir::{Dim, Op, TensorType, Type, ValueId};
use tenfold_ops::EvalError;
use tenfold_tensor::Tensor;

use super::{Kind, Tracer};
use crate::plan::key::LEAST_OPEN_SIZE;
use crate::plan::settle::settle;
use crate::sizes::{Contents, Form, Tape, output_shapes};
use crate::trace::Runner;
use crate::{ConcreteNode, Constant, Size, Sizes, StaticNode, StaticValue};

/// Larger values that follow from sizes are computed in each run, since every binding would hold its own.
const MAX_TABLE_BITS: usize = 8 * (256 << 10);

type Results = SmallVec<[StaticValue; 2]>;

fn is_small(value: &StaticValue) -> bool {
    value.sizes.iter().product::<Size>() <= MAX_TABLE_BITS / value.dtype.bits().max(1)
}

impl Tracer<'_> {
    pub(super) fn fold_or_trace(
        &mut self,
        mut node: StaticNode,
        reads_only_weights: bool,
    ) -> Result<(), EvalError> {
        let outputs = self.graph.node(node.source).outputs();
        let types =
            ConcreteNode::traced(&node, outputs.len(), &self.trace, self.cx).output_types()?;
        self.trace.has_quantization |= matches!(
            node.op,
            Op::Quantize { .. }
                | Op::Dequantize { .. }
                | Op::MatMulInteger
                | Op::ConvInteger { .. }
        );

        let is_sized = |ty: &Type| ty.as_tensor().and_then(TensorType::static_shape).is_some();
        let results = types
            .iter()
            .all(is_sized)
            .then(|| self.results(&node, &types))
            .transpose()?;
        let gives_tensors = types.iter().all(|ty| ty.as_tensor().is_some());
        let reads_sizes = matches!(node.op, Op::Shape { .. } | Op::Size);
        let reads_known = node
            .inputs
            .iter()
            .flatten()
            .all(|&id| self.trace[id].is_known());

        match results {
            _ if reads_only_weights && gives_tensors => {
                self.fold_weights(&node, results.as_deref())?
            }
            Some(results) if reads_sizes || (reads_known && results.iter().all(is_small)) => {
                self.fold(&node, results)?
            }
            Some(results) => {
                self.nodes.extend(settle(&mut self.trace, &mut node)?);
                node.runner = self.appending(&node).map_or(Runner::Any, Runner::Append);
                self.push(node, results);
            }
            None => self.add_unsized(node),
        }
        Ok(())
    }

    /// Adds a node that is left to run.
    pub(super) fn push(&mut self, mut node: StaticNode, results: Results) {
        for (&output, result) in self.graph.node(node.source).outputs().iter().zip(results) {
            let local = self.add(result, Kind::Tensor);
            self.locals.insert(output, local);
            node.outputs.push(local.id);
        }
        self.nodes.push(node);
    }

    /// Where an operand is open, the type rule goes on the tape. So each new size is checked as the first one was.
    fn results(&mut self, node: &StaticNode, types: &[Type]) -> Result<Results, EvalError> {
        let traced = output_shapes(types)?;
        let numbers = match Form::of(node, types.len(), &self.trace, Contents::Parameters) {
            Some(form) => Tape::with(|tape| {
                tape.rule(
                    "a size",
                    form,
                    |node| output_shapes(&node.output_types()?),
                    &traced,
                )
            }),
            None => Size::all(&traced),
        };
        let mut numbers = numbers.into_iter();
        let mut results = Results::new();
        for (ty, &output) in types.iter().zip(self.graph.node(node.source).outputs()) {
            let rank = numbers.next().map_or(0, Size::pinned);
            let declared = self
                .graph
                .ty(output)
                .shape()
                .filter(|declared| declared.len() == rank);
            let sizes: Sizes = (numbers.by_ref().take(rank).enumerate())
                .map(|(axis, size)| {
                    self.simplest(size, declared.map(|declared| &declared[axis]), node)
                })
                .collect();
            results.extend(ty.dtype().map(|dtype| StaticValue::new(dtype, sizes)));
        }
        Ok(results)
    }

    /// Guesses that a new size is fixed, or is an earlier one. A guard checks the guess, so a wrong one only costs a plan.
    fn simplest(&mut self, size: Size, declared: Option<&Dim>, node: &StaticNode) -> Size {
        let traced = size.traced();
        if size.slot().is_none() {
            return size;
        }
        let looks_fixed = match declared {
            Some(dim) => dim.as_usize().is_some(),
            None => {
                let mut given = node
                    .inputs
                    .iter()
                    .flatten()
                    .flat_map(|&id| &self.trace[id].sizes);
                given.any(|own| own.as_fixed() == Some(traced))
            }
        };
        if looks_fixed || size < LEAST_OPEN_SIZE as usize {
            return Size::new(size.pinned());
        }
        let earliest = *self
            .open_sizes
            .entry(traced)
            .or_insert(size.never_below(LEAST_OPEN_SIZE));
        size.assume(earliest);
        earliest
    }

    /// Computes results that are constants, or tables if anything that the node reads is open.
    fn fold(&mut self, node: &StaticNode, results: Results) -> Result<(), EvalError> {
        let reads_sizes = matches!(node.op, Op::Shape { .. } | Op::Size);
        if !reads_sizes {
            node.inputs
                .iter()
                .flatten()
                .try_for_each(|&id| self.trace[id].compute(self.cx))?;
        }
        let traced = ConcreteNode::traced(node, results.len(), &self.trace, self.cx).evaluate()?;
        let outputs = self.graph.node(node.source).outputs();
        let is_fixed = outputs
            .iter()
            .zip(&traced)
            .all(|(&output, tensor)| self.is_always(output, tensor));
        let values: Results =
            match Form::of(node, results.len(), &self.trace, Contents::All).filter(|_| !is_fixed) {
                Some(form) => {
                    let tables = Tape::with(|tape| tape.evaluate(form, traced));
                    let with_table = |(value, table)| StaticValue {
                        table: Some(table),
                        ..value
                    };
                    results.into_iter().zip(tables).map(with_table).collect()
                }
                None => traced.into_iter().map(StaticValue::from).collect(),
            };
        for (&output, value) in outputs.iter().zip(values) {
            let local = self.add(value, Kind::Tensor);
            self.locals.insert(output, local);
        }
        Ok(())
    }

    /// Whether a value's type says that it has these elements in every run.
    fn is_always(&self, value: ValueId, tensor: &Tensor) -> bool {
        let ty = self.graph.ty(value);
        let has_fixed_shape = ty.as_tensor().and_then(TensorType::static_shape).is_some();
        has_fixed_shape
            && ty
                .integers()
                .is_some_and(|integers| tensor.to_i64s().is_ok_and(|own| own == integers))
    }

    fn fold_weights(
        &mut self,
        node: &StaticNode,
        results: Option<&[StaticValue]>,
    ) -> Result<(), EvalError> {
        let outputs = self.graph.node(node.source).outputs();
        let constants = self
            .facts
            .weights(node.source, || self.derive_weights(node, results))?;
        for (index, (&output, constant)) in outputs.iter().zip(constants).enumerate() {
            let typed = match results {
                Some(results) => results[index].clone(),
                None => constant.tensor(self.cx)?.clone().into(),
            };
            let local = self.add(
                StaticValue {
                    constant: Some(constant),
                    ..typed
                },
                Kind::Weight,
            );
            self.locals.insert(output, local);
        }
        Ok(())
    }

    /// A large result is left for later where a delegate may do without it.
    fn derive_weights(
        &self,
        node: &StaticNode,
        results: Option<&[StaticValue]>,
    ) -> Result<Vec<Constant>, EvalError> {
        let operands = Vec::from_iter(
            node.inputs
                .iter()
                .map(|input| self.trace[(*input)?].constant.clone()),
        );
        let outputs = self.graph.node(node.source).outputs().len();
        if let (Some([only]), Some(constant)) =
            (results, Constant::derive(&node.op, operands.clone()))
        {
            if only.shape.iter().product::<usize>() <= TensorType::MAX_TRACKED_ELEMENTS {
                constant.tensor(self.cx)?;
            }
            return Ok(vec![constant]);
        }
        let tensors = match node.op {
            Op::Shape { .. } | Op::Size => {
                ConcreteNode::traced(node, outputs, &self.trace, self.cx).evaluate()?
            }
            _ => crate::constant::evaluate(&node.op, &operands, outputs, self.cx)?,
        };
        Ok(tensors.into_iter().map(Constant::from).collect())
    }
}
