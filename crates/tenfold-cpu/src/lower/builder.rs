//! Collects a plan's buffers and steps, then places the buffers.

use std::collections::HashMap;

use tenfold_ir::{NodeId, RunContext, geometry};
use tenfold_kernels::{Cpu, Encoding, Function, StridedCopy};
use tenfold_runtime::{
    ArenaPlan, Constant, Lifetime, Partition, StaticId, StaticNode, StaticValue, Trace, Work,
};
use tenfold_tensor::{DType, Shape, Tensor, f16};

use super::expression::Expression;
use super::pending::{Buffers, Lines, Pending};
use super::{bands, quantized};
use crate::kernel::Kernel;
use crate::plan::{CpuPlan, Label, Output};
use crate::step::{Place, Region, Step};
use crate::view::{BufferId, Order, View, row_major};
use crate::weights::WeightCache;

pub struct Builder<'a> {
    pub cpu: &'a Cpu,
    pub weights: &'a WeightCache,
    pub cx: &'a RunContext,
    /// The node that the next steps are for.
    pub node: NodeId,
    partition: &'a Partition<'a>,
    /// The quantized values that nothing sees as integers, so that they may be stored with either sign.
    pub signless: Vec<bool>,
    buffers: Buffers,
    views: HashMap<StaticId, View>,
    /// Copies that were made to change a layout, which other readers share.
    copies: HashMap<(View, Order), View>,
    steps: Vec<Pending>,
}

impl<'a> Builder<'a> {
    pub fn new(
        partition: &'a Partition<'a>,
        cpu: &'a Cpu,
        weights: &'a WeightCache,
        cx: &'a RunContext,
    ) -> Self {
        let (node, views, copies) = (partition.nodes[0].source, HashMap::new(), HashMap::new());
        let mut builder = Builder {
            cpu,
            weights,
            cx,
            node,
            partition,
            signless: quantized::signless(partition),
            buffers: Vec::new(),
            views,
            copies,
            steps: Vec::new(),
        };
        for (index, &id) in partition.inputs.iter().enumerate() {
            let StaticValue { dtype, shape, .. } = builder.value(id);
            let view = builder.existing(Place::Input(index), *dtype, shape);
            builder.bind(id, view);
        }
        builder
    }

    pub fn trace(&self) -> &'a Trace {
        self.partition.trace
    }

    pub fn value(&self, id: StaticId) -> &'a StaticValue {
        &self.partition.trace[id]
    }

    pub fn output_shape(&self, node: &StaticNode) -> &'a Shape {
        &self.value(node.outputs[0]).shape
    }

    /// Whether a value leaves the partition, and so must end up row-major. The outputs are in order of their ids.
    pub fn is_output(&self, id: StaticId) -> bool {
        self.partition.outputs.binary_search(&id).is_ok()
    }

    pub fn bind(&mut self, id: StaticId, view: View) {
        debug_assert_eq!(view.shape, self.value(id).shape);
        let encoding = view.encoding.filter(|_| self.value(id).dtype.is_float());
        self.views.insert(id, View { encoding, ..view });
    }

    pub fn view(&mut self, id: StaticId) -> View {
        if let Some(view) = self.views.get(&id) {
            return view.clone();
        }
        let view = self.constant(
            self.value(id)
                .tensor()
                .cloned()
                .expect("a value is computed before it is read"),
        );
        self.bind(id, view.clone());
        view
    }

    /// An operand as it is stored, for a kernel that only moves it or that decodes it by itself.
    pub fn stored_input(&mut self, node: &StaticNode, index: usize) -> View {
        self.view(
            node.input(index)
                .expect("the type rule checked the operands"),
        )
    }

    /// An operand, with real numbers as `f32`.
    pub fn optional_input(&mut self, node: &StaticNode, index: usize) -> Option<View> {
        let view = self.view(node.input(index)?);
        Some(self.encoded(&view, None))
    }

    /// The same real numbers in another encoding. They are converted only if need be.
    pub fn encoded(&mut self, view: &View, encoding: Option<Encoding>) -> View {
        if view.encoding == encoding {
            return view.clone();
        }
        // What is only repeated is converted once.
        let distinct = (0..view.rank())
            .filter(|&axis| view.strides[axis] == 0)
            .fold(view.clone(), |view, axis| view.sliced(axis, 0, 1, 1));
        let mut expression = Expression::new(&distinct.shape);
        let number = expression.read(self, &distinct);
        expression.push(Function::Copy, &[number]);
        expression.output = encoding;
        expression.emit(self).broadcast(&view.shape)
    }

    /// An operand that the operator requires, with real numbers as `f32`.
    pub fn input(&mut self, node: &StaticNode, index: usize) -> View {
        self.optional_input(node, index)
            .expect("the type rule checked the operands")
    }

    /// An operand that is present and constant.
    pub fn known(&self, node: &StaticNode, index: usize) -> Option<&'a Tensor> {
        self.value(node.input(index)?).tensor()
    }

    /// An operand that the node's role requires to be constant.
    pub fn weight(&self, node: &StaticNode, index: usize) -> &'a Tensor {
        self.known(node, index)
            .expect("the node was taken because this operand is constant")
    }

    /// An anchor's weights, which may not be computed.
    pub fn own_weights(&self, node: &StaticNode) -> &'a Constant {
        node.input(1)
            .and_then(|id| self.value(id).constant.as_ref())
            .expect("an anchor has constant weights")
    }

    pub fn constant(&mut self, tensor: Tensor) -> View {
        self.existing(
            Place::Constant(tensor.clone()),
            tensor.dtype(),
            tensor.shape(),
        )
    }

    fn existing(&mut self, place: Place, dtype: DType, shape: &[usize]) -> View {
        let encoding = (dtype == DType::F16).then_some(Encoding::Half);
        View {
            encoding,
            ..self.add_buffer(place, dtype.bits() / 8, shape, &row_major(shape.len()))
        }
    }

    /// The one real number of a constant view that has just one.
    pub fn scalar(&self, view: &View) -> Option<f32> {
        let (Place::Constant(tensor), true) = (
            &self.buffers[view.buffer.0].0,
            view.bytes() == view.element_size,
        ) else {
            return None;
        };
        match tensor.dtype() {
            DType::F32 => Some(f32::from_ne_bytes(
                tensor.bytes().as_chunks().0[view.offset],
            )),
            DType::F16 => {
                Some(f16::from_ne_bytes(tensor.bytes().as_chunks().0[view.offset]).into())
            }
            _ => None,
        }
    }

    pub fn allocate(&mut self, element_size: usize, shape: &[usize], order: &[usize]) -> View {
        self.add_buffer(Place::Arena, element_size, shape, order)
    }

    /// A buffer for elements that are stored as those of `view` are.
    pub fn allocate_like(&mut self, view: &View, shape: &[usize], order: &[usize]) -> View {
        View {
            encoding: view.encoding,
            ..self.allocate(view.element_size, shape, order)
        }
    }

    pub fn reals(&mut self, encoding: Option<Encoding>, shape: &[usize], order: &[usize]) -> View {
        View {
            encoding,
            ..self.allocate(encoding.unwrap_or_default().size(), shape, order)
        }
    }

    pub fn floats(&mut self, shape: &[usize], order: &[usize]) -> View {
        self.allocate(size_of::<f32>(), shape, order)
    }

    fn add_buffer(
        &mut self,
        place: Place,
        element_size: usize,
        shape: &[usize],
        order: &[usize],
    ) -> View {
        let bytes = shape
            .iter()
            .fold(element_size, |bytes, &size| bytes.saturating_mul(size));
        self.buffers.push((
            place,
            Lifetime {
                bytes,
                first: usize::MAX,
                last: 0,
            },
        ));
        View::dense(BufferId(self.buffers.len() - 1), element_size, shape, order)
    }

    /// Adds a step, and gives its label to add to.
    pub fn emit(
        &mut self,
        name: &'static str,
        kernel: Kernel,
        inputs: &[&View],
        output: &View,
    ) -> &mut Label {
        let (index, mut bytes) = (self.steps.len(), 0u64);
        for view in inputs.iter().chain([&output]) {
            let lifetime = &mut self.buffers[view.buffer.0].1;
            (lifetime.first, lifetime.last) = (lifetime.first.min(index), index);
            bytes = bytes.saturating_add(view.bytes() as u64);
        }
        let start = |view: &View| (view.buffer, view.offset.saturating_mul(view.element_size));
        let label = Label {
            node: self.node,
            kernel: name,
            shape: output.shape.clone(),
            depth: 0,
            detail: String::new(),
            work: Work { flops: 0, bytes },
        };
        self.steps.push(Pending {
            kernel,
            inputs: inputs.iter().map(|view| start(view)).collect(),
            output: start(output),
            label,
            lines: None,
        });
        self.last_label()
    }

    pub fn last_label(&mut self) -> &mut Label {
        &mut self.steps.last_mut().expect("a step was emitted").label
    }

    /// Lets the last step be cut into bands.
    pub fn set_lines(&mut self, lines: Lines) {
        // The arithmetic of bands has room for any output that memory could hold.
        let is_modest =
            (lines.output_step as u64).saturating_mul(lines.window.output as u64) < 1 << 40;
        self.steps.last_mut().expect("a step was emitted").lines = is_modest.then_some(lines);
    }

    pub fn copy(&mut self, source: &View, target: &View) {
        if target.len() > 0 {
            let copy = StridedCopy::new(
                source.element_size,
                &target.shape,
                &source.strides,
                &target.strides,
            );
            self.emit("copy", Kernel::Copy(copy), &[source], target);
        }
    }

    /// The same elements with no gaps, in this order. They are copied only if need be.
    pub fn dense(&mut self, view: &View, order: &[usize]) -> View {
        if view.is_dense_in(order) {
            return view.clone();
        }
        let key = (view.clone(), Order::from_slice(order));
        if let Some(copy) = self.copies.get(&key) {
            return copy.clone();
        }
        let copy = self.allocate_like(view, &view.shape, order);
        self.copy(view, &copy);
        self.copies.insert(key, copy.clone());
        copy
    }

    pub fn row_major(&mut self, view: &View) -> View {
        self.dense(view, &row_major(view.rank()))
    }

    /// The same elements, with neighbours along `axis` next to each other.
    pub fn contiguous_along(&mut self, view: &View, axis: usize) -> View {
        if view.is_contiguous_along(axis) {
            return view.clone();
        }
        let order: Order = view
            .order()
            .into_iter()
            .filter(|&other| other != axis)
            .chain([axis])
            .collect();
        self.dense(view, &order)
    }

    pub fn reshape(&mut self, view: &View, shape: &[usize]) -> View {
        view.reshaped(shape)
            .or_else(|| self.row_major(view).reshaped(shape))
            .expect("a row-major array takes any shape")
    }

    pub fn finish(mut self) -> CpuPlan {
        let outputs = self
            .partition
            .outputs
            .iter()
            .enumerate()
            .map(|(index, &id)| self.place_output(index, id))
            .collect();
        let steps = bands::join(self.cpu, &mut self.buffers, self.steps);
        let in_arena = |(place, lifetime): &(Place, Lifetime)| match place {
            Place::Arena if lifetime.first <= lifetime.last => *lifetime,
            _ => Lifetime {
                bytes: 0,
                first: 0,
                last: 0,
            },
        };
        let arena = ArenaPlan::new(&self.buffers.iter().map(in_arena).collect::<Vec<_>>());
        let region = |(BufferId(buffer), offset): (BufferId, usize)| {
            let ((place, lifetime), start) = (&self.buffers[buffer], arena.offsets[buffer]);
            Region {
                place: place.clone(),
                bytes: start.saturating_add(offset)..start.saturating_add(lifetime.bytes),
            }
        };
        let steps = steps.into_iter().map(
            |Pending {
                 kernel,
                 inputs,
                 output,
                 label,
                 ..
             }| {
                (
                    Step {
                        kernel,
                        inputs: inputs.into_iter().map(region).collect(),
                        output: region(output),
                    },
                    label,
                )
            },
        );
        CpuPlan {
            cpu: self.cpu.clone(),
            steps: steps.collect(),
            arena_bytes: arena.bytes,
            outputs,
        }
    }

    /// Lets the steps that compute an output write straight to it, if it is a whole row-major buffer.
    fn place_output(&mut self, index: usize, id: StaticId) -> Output {
        let stored = self.view(id);
        let mut view = self.encoded(
            &stored,
            (self.value(id).dtype == DType::F16).then_some(Encoding::Half),
        );
        let ((place, lifetime), order) = (&self.buffers[view.buffer.0], row_major(view.rank()));
        if !(matches!(place, Place::Arena)
            && view.is_dense_in(&order)
            && view.bytes() == lifetime.bytes)
        {
            let copy = self.allocate(view.element_size, &view.shape, &order);
            self.copy(&view, &copy);
            view = copy;
        }
        self.buffers[view.buffer.0].0 = Place::Output(index);
        Output {
            dtype: self.value(id).dtype,
            bytes: view.bytes(),
            shape: view.shape,
        }
    }
}

/// The index of an axis that the type rule has accepted.
pub fn axis_of(axis: i64, view: &View) -> usize {
    geometry::axis_index(axis, view.rank()).expect("the type rule checked the axis")
}
