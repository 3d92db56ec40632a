//! Collects a plan's buffers and steps.

use std::collections::HashMap;

use tenfold_ir::{NodeId, RunContext};
use tenfold_runtime::{Partition, Size, StaticId, Trace};
use tenfold_tensor::{DType, Tensor, f16};

use crate::{
    Action, Buffer, BufferId, Element, Expression, Function, Lowered, Node, Order, Output, Place,
    Rescaling, Result, Step, StoredConstant, Target, Task, Value, View, row_major,
};

/// A copy that was made to change a layout, which other readers share.
pub(crate) struct KnownCopy {
    source: View,
    order: Order,
    copy: View,
    /// The step that makes it.
    pub step: usize,
}

/// A plan under construction.
pub struct Builder<'a, T: Target> {
    /// What it is for.
    pub target: T,
    /// The limits of the run that is being planned.
    pub cx: &'a RunContext,
    /// The node that the next steps are for.
    pub(crate) node: NodeId,
    pub(crate) plan: Lowered<T::Kernel>,
    partition: &'a Partition<'a>,
    views: HashMap<StaticId, View>,
    /// For each output that extends an input, that input's number.
    extended: HashMap<StaticId, usize>,
    /// By the buffers of their sources.
    pub(crate) copies: HashMap<BufferId, Vec<KnownCopy>>,
    /// By the results of their products.
    pub(crate) rescalings: HashMap<StaticId, Rescaling<'a>>,
}

impl<'a, T: Target> Builder<'a, T> {
    pub(crate) fn new(partition: &'a Partition<'a>, target: T, cx: &'a RunContext) -> Self {
        let plan = Lowered {
            buffers: Vec::new(),
            constants: Vec::new(),
            steps: Vec::new(),
            loops: Vec::new(),
            outputs: Vec::new(),
        };
        let node = partition.nodes[0].source;
        Builder {
            target,
            cx,
            node,
            plan,
            partition,
            views: HashMap::new(),
            extended: HashMap::new(),
            copies: HashMap::new(),
            rescalings: HashMap::new(),
        }
    }

    pub(crate) fn trace(&self) -> &'a Trace {
        self.partition.trace
    }

    /// The order for a new value: row-major if it leaves the partition, and otherwise the one that it would have.
    pub(crate) fn order_for(&self, value: Value<'_>, natural: Order) -> Order {
        let is_output = self.partition.outputs.binary_search(&value.id()).is_ok();
        if is_output {
            row_major(value.rank())
        } else {
            natural
        }
    }

    /// Says where a value lies.
    pub fn define(&mut self, value: Value<'_>, mut view: View) {
        debug_assert_eq!(view.rank(), value.rank());
        // The integers of a `quantize` stand for themselves.
        view.element.affine.take_if(|_| !value.dtype().is_float());
        self.views.insert(value.id(), view);
    }

    /// A value as it is stored, for a kernel that only moves it or that decodes it by itself.
    pub fn stored(&mut self, value: Value<'_>) -> Result<View> {
        if let Some(view) = self.views.get(&value.id()) {
            return Ok(view.clone());
        }
        let view = match value.constant() {
            Some(constant) => self.constant(constant.tensor(self.cx)?.clone()),
            None => self.partition_input(value, T::stored_as(value.dtype())),
        };
        self.define(value, view.clone());
        Ok(view)
    }

    /// A new buffer for a value that comes from outside, in which the target holds it as `dtype`.
    pub fn partition_input(&mut self, value: Value<'_>, dtype: DType) -> View {
        let index = self
            .partition
            .inputs
            .binary_search(&value.id())
            .expect("what no node computes is an input");
        self.add_buffer(
            Place::Input(index),
            Element::plain(dtype),
            value.shape(),
            &row_major(value.rank()),
        )
    }

    /// The buffer of an output that starts with an input, for a target that can let the two share their memory. Steps
    /// are to write only the rest. `None` unless `past` is a held input of the partition, and `whole` one of its outputs.
    pub fn extending(
        &mut self,
        past: Value<'_>,
        whole: Value<'_>,
        order: &[usize],
    ) -> Option<View> {
        self.trace()[past.id()].is_held.then_some(())?;
        let input = self.partition.inputs.binary_search(&past.id()).ok()?;
        let output = self.partition.outputs.binary_search(&whole.id()).ok()?;
        self.extended.insert(whole.id(), input);
        let element = Element::plain(whole.dtype());
        Some(self.add_buffer(Place::Output(output), element, whole.shape(), order))
    }

    /// An operand that the operator requires, with real numbers as `f32`.
    pub fn input(&mut self, node: Node<'_>, index: usize) -> Result<View> {
        let stored = self.stored(node.input(index))?;
        Ok(self.decoded(&stored))
    }

    /// The same for one that may be absent.
    pub fn optional_input(&mut self, node: Node<'_>, index: usize) -> Result<Option<View>> {
        node.optional(index)
            .map(|_| self.input(node, index))
            .transpose()
    }

    /// The elements of a value that its node's role requires to be constant.
    pub fn weight<'v>(&self, value: Value<'v>) -> Result<&'v Tensor> {
        value
            .constant()
            .expect("the node was taken because this operand is constant")
            .tensor(self.cx)
    }

    /// The same elements, with real numbers as `f32`.
    pub fn decoded(&mut self, view: &View) -> View {
        if view.element.is_encoded() {
            self.converted(view, Element::FLOAT)
        } else {
            view.clone()
        }
    }

    /// The same real numbers, stored in this way. They are converted only if need be.
    pub fn converted(&mut self, view: &View, element: Element) -> View {
        if view.element == element {
            return view.clone();
        }
        let distinct = view.without_repeats();
        let mut expression = Expression::new(&distinct.shape);
        let number = expression.read(self, &distinct);
        expression.push(Function::Copy, &[number]);
        expression.output = element;
        expression.emit(self).broadcast(&view.shape)
    }

    /// A buffer that holds a tensor.
    pub fn constant(&mut self, tensor: Tensor) -> View {
        let dtype = T::stored_as(tensor.dtype());
        let order = row_major(tensor.rank());
        self.constant_as(StoredConstant { tensor, order }, dtype)
    }

    /// The same in another order or type, for a target that copies its constants anyway.
    pub fn constant_as(&mut self, constant: StoredConstant, dtype: DType) -> View {
        let place = Place::Constant(self.plan.constants.len());
        let view = self.add_buffer(
            place,
            Element::plain(dtype),
            &Size::all(constant.tensor.shape()),
            &constant.order,
        );
        self.plan.constants.push(constant);
        view
    }

    /// The one real number of a constant view that has just one.
    pub fn scalar(&self, view: &View) -> Option<f32> {
        let Place::Constant(index) = self.plan.buffers[view.buffer.0].place else {
            return None;
        };
        let StoredConstant { tensor, order } = &self.plan.constants[index];
        let is_real = matches!(view.element.dtype, DType::F32 | DType::F16);
        (is_real && order.is_sorted() && view.strides.iter().all(|&stride| stride == 0))
            .then_some(())?;
        let offset = view.offset.as_fixed()?;
        match tensor.dtype() {
            DType::F32 => Some(f32::from_ne_bytes(tensor.bytes().as_chunks().0[offset])),
            DType::F16 => Some(f16::from_ne_bytes(tensor.bytes().as_chunks().0[offset]).into()),
            _ if tensor.len() == 1 => Some(tensor.to_f64s().ok()?[0] as f32),
            _ => None,
        }
    }

    /// A scratch buffer, with no gaps, in this order.
    pub fn allocate(&mut self, element: Element, shape: &[Size], order: &[usize]) -> View {
        self.add_buffer(Place::Scratch, element, shape, order)
    }

    /// The same for `f32`.
    pub fn floats(&mut self, shape: &[Size], order: &[usize]) -> View {
        self.allocate(Element::FLOAT, shape, order)
    }

    fn add_buffer(
        &mut self,
        place: Place,
        element: Element,
        shape: &[Size],
        order: &[usize],
    ) -> View {
        self.plan.buffers.push(Buffer {
            place,
            element,
            len: shape.iter().product(),
        });
        View::dense(BufferId(self.plan.buffers.len() - 1), element, shape, order)
    }

    /// Adds a step without a chain.
    pub fn emit(&mut self, task: Task<T::Kernel>, output: &View) {
        self.plan.steps.push(Step {
            node: self.node,
            task,
            chain: Vec::new(),
            extras: Vec::new(),
            output: output.clone(),
        });
    }

    /// Fills a part of a buffer.
    pub fn copy(&mut self, source: &View, target: &View) {
        if !target.is_empty() {
            self.emit(Task::of(Action::Copy).reading([source]), target);
        }
    }

    /// Fills `output` with parts that follow each other along an axis, one copy for each.
    pub fn copy_parts(&mut self, parts: &[View], axis: usize, output: &View) {
        let targets = output.parts(axis, parts.iter().map(|part| part.shape[axis]));
        parts
            .iter()
            .zip(&targets)
            .for_each(|(part, target)| self.copy(part, target));
    }

    /// The same elements in a new buffer.
    pub fn copied(&mut self, view: &View, order: &[usize]) -> View {
        let copy = self.allocate(view.element, &view.shape, order);
        self.copy(view, &copy);
        copy
    }

    /// The same elements with no gaps, in this order. They are copied only if need be.
    pub fn dense(&mut self, view: &View, order: &[usize]) -> View {
        if view.is_dense_in(order) {
            return view.clone();
        }
        let mut known = self.copies.get(&view.buffer).into_iter().flatten();
        if let Some(known) = known.find(|known| *known.order == *order && known.source == *view) {
            return known.copy.clone();
        }
        let step = self.plan.steps.len();
        let copy = self.copied(view, order);
        let known = KnownCopy {
            source: view.clone(),
            order: order.into(),
            copy: copy.clone(),
            step,
        };
        self.copies.entry(view.buffer).or_default().push(known);
        copy
    }

    /// The same, row by row.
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

    /// The same elements in another shape. They are copied only if need be.
    pub fn reshape(&mut self, view: &View, shape: &[Size]) -> View {
        let reshaped = view
            .reshaped(shape)
            .or_else(|| self.row_major(view).reshaped(shape));
        reshaped.expect("a row-major array takes any shape")
    }

    pub(crate) fn finish(mut self) -> Result<(Lowered<T::Kernel>, T)> {
        for &id in &self.partition.outputs {
            self.place_output(Value::new(id, self.trace()))?;
        }
        Ok((self.plan, self.target))
    }

    fn place_output(&mut self, value: Value<'_>) -> Result<()> {
        let stored = self.stored(value)?;
        let extends = self.extended.get(&value.id()).copied();
        let view = match extends {
            Some(_) => stored,
            None => self.in_own_buffer(value, stored),
        };
        self.plan.buffers[view.buffer.0].place = Place::Output(self.plan.outputs.len());
        self.plan.outputs.push(Output {
            dtype: value.dtype(),
            shape: view.shape,
            buffer: view.buffer,
            extends,
        });
        Ok(())
    }

    /// An output as a whole row-major scratch buffer. If it is one already, the steps that compute it write straight to it.
    fn in_own_buffer(&mut self, value: Value<'_>, mut view: View) -> View {
        if value.is_real() {
            view = self.converted(&view, Element::plain(T::stored_as(value.dtype())));
        }
        let buffer = self.plan.buffers[view.buffer.0];
        let order = row_major(view.rank());
        if buffer.place == Place::Scratch && view.is_dense_in(&order) && view.len() == buffer.len {
            return view;
        }
        self.copied(&view, &order)
    }
}
