//! Collects a plan's buffers and steps. An elementwise operator joins the chain of the last step that it depends on.

use std::collections::HashMap;

use tenfold_ir::{NodeId, Op, RunContext};
use tenfold_runtime::{Constant, Partition, StaticId, StaticNode, StaticValue, Trace};
use tenfold_tensor::{Shape, Tensor};

use super::kernel::Kernel;
use super::placement::{self, Buffer, Lowered};
use super::step::Step;
use crate::Result;
use crate::device::Device;
use crate::shader::Shader;
use crate::transfer::{self, Download, Upload};
use crate::view::{BufferId, Element, Storage, View, row_major};
use crate::weights::WeightCache;

const MAX_CHAIN: usize = 32;

pub struct Builder<'a> {
    pub device: &'a Device,
    pub cx: &'a RunContext,
    pub trace: &'a Trace,
    /// The node that the next steps are for.
    pub node: NodeId,
    partition: &'a Partition<'a>,
    weights: &'a WeightCache,
    /// How often each value is read, by nodes or from outside.
    reads: HashMap<StaticId, usize>,
    views: HashMap<StaticId, View>,
    buffers: Vec<Buffer>,
    steps: Vec<Step>,
    uploads: Vec<Upload>,
}

impl<'a> Builder<'a> {
    pub fn new(
        partition: &'a Partition<'a>,
        device: &'a Device,
        weights: &'a WeightCache,
        cx: &'a RunContext,
    ) -> Self {
        let mut reads = HashMap::new();
        for &id in partition
            .nodes
            .iter()
            .flat_map(|node| node.inputs.iter().flatten())
            .chain(&partition.outputs)
        {
            *reads.entry(id).or_default() += 1;
        }
        let (trace, node, (views, buffers, steps, uploads)) = (
            partition.trace,
            partition.nodes[0].source,
            Default::default(),
        );
        Builder {
            device,
            cx,
            trace,
            node,
            partition,
            weights,
            reads,
            views,
            buffers,
            steps,
            uploads,
        }
    }

    pub fn output_shape(&self, node: &StaticNode) -> &'a Shape {
        &self.trace[node.outputs[0]].shape
    }

    /// An operand that the operator requires.
    pub fn value(&self, node: &StaticNode, index: usize) -> &'a StaticValue {
        &self.trace[node
            .input(index)
            .expect("the type rule checked the operands")]
    }

    pub fn input(&mut self, node: &StaticNode, index: usize) -> Result<View> {
        Ok(self
            .optional_input(node, index)?
            .expect("the type rule checked the operands"))
    }

    pub fn optional_input(&mut self, node: &StaticNode, index: usize) -> Result<Option<View>> {
        let Some(id) = node.input(index) else {
            return Ok(None);
        };
        let StaticValue {
            constant,
            dtype,
            shape,
            ..
        } = &self.trace[id];
        Ok(Some(match (self.views.get(&id), constant) {
            (Some(view), _) => view.clone(),
            (None, Some(constant)) => self.constant(constant, None, Element::of(*dtype))?,
            (None, None) => {
                let view = self.upload(id, shape, None);
                self.views.entry(id).or_insert(view).clone()
            }
        }))
    }

    /// An operand that picks from an axis of this size. The device computes no integers, so they come from outside.
    pub fn indices(&mut self, node: &StaticNode, index: usize, size: usize) -> Result<View> {
        let (value, id) = (
            self.value(node, index),
            node.input(index)
                .expect("the type rule checked the operands"),
        );
        match &value.constant {
            Some(constant) => {
                self.table(transfer::checked_indices(constant.tensor(self.cx)?, size)?)
            }
            None => Ok(self.upload(id, &value.shape, Some((size, self.node)))),
        }
    }

    fn upload(&mut self, id: StaticId, shape: &[usize], indexed: Option<(usize, NodeId)>) -> View {
        let input = self
            .partition
            .inputs
            .binary_search(&id)
            .expect("what no node computes is an input");
        let (dtype, buffer) = (self.trace[id].dtype, BufferId(self.buffers.len()));
        self.uploads.push(Upload {
            input,
            dtype,
            len: shape.iter().product(),
            buffer,
            indexed,
        });
        self.allocate(
            if indexed.is_some() {
                Element::Float
            } else {
                Element::of(dtype)
            },
            shape,
            &row_major(shape.len()),
        )
    }

    pub fn table(&mut self, tensor: Tensor) -> Result<View> {
        self.constant(&tensor.into(), None, Element::Float)
    }

    /// A constant with its axes in `order` in memory, or else as the file stores it.
    pub fn constant(
        &mut self,
        constant: &Constant,
        order: Option<&[usize]>,
        element: Element,
    ) -> Result<View> {
        if let Some((Op::Transpose { perm: Some(perm) }, [Some(stored)])) = constant.derivation() {
            let order = order.map(|order| Shape::from_iter(order.iter().map(|&axis| perm[axis])));
            return Ok(self
                .constant(stored, order.as_deref(), element)?
                .permuted(perm));
        }
        let tensor = constant.tensor(self.cx)?;
        if tensor.len() == 1 {
            return Ok(View::number(tensor.to_f64s()?[0] as f32).broadcast(tensor.shape()));
        }
        let order = order.map_or_else(|| row_major(tensor.rank()), Shape::from_slice);
        let constant = Some(self.weights.get_or_upload(
            self.device,
            (tensor, &order, element),
            self.cx,
        )?);
        let view = self.allocate(element, tensor.shape(), &order);
        self.buffers.last_mut().expect("it was just added").constant = constant;
        Ok(view)
    }

    pub fn allocate(&mut self, element: Element, shape: &[usize], order: &[usize]) -> View {
        self.buffers.push(Buffer {
            len: shape.iter().product(),
            ..Buffer::default()
        });
        View::dense(
            Storage::Buffer(BufferId(self.buffers.len() - 1), element),
            shape,
            order,
        )
    }

    /// Records a node's results, and that it has read its operands.
    pub fn bind(&mut self, node: &StaticNode, results: Vec<View>) {
        for (&id, view) in node.outputs.iter().zip(results) {
            debug_assert_eq!(view.shape, self.trace[id].shape);
            view.buffer()
                .into_iter()
                .for_each(|own| self.buffers[own.0].awaited += self.reads.get(&id).unwrap_or(&0));
            self.views.insert(id, view);
        }
        for buffer in node
            .inputs
            .iter()
            .flatten()
            .filter_map(|id| self.views.get(id)?.buffer())
        {
            self.buffers[buffer.0].awaited = self.buffers[buffer.0].awaited.saturating_sub(1);
        }
    }

    fn start(&mut self, kernel: Kernel, shape: &[usize], order: &[usize]) -> usize {
        self.steps.push(Step::new(kernel, self.node, shape, order));
        self.steps.len() - 1
    }

    fn start_chain(
        &mut self,
        name: &'static str,
        shape: &[usize],
        order: &[usize],
        in_quads: bool,
    ) -> usize {
        let mut shader = Shader::default();
        shader.add("fn compute(item: i32) -> f32 { return 0.0; }");
        self.start(
            Kernel::for_each_of(name, shader, shape.iter().product(), in_quads),
            shape,
            order,
        )
    }

    /// Makes `code` the next variable of a step's chain, with `view` as its place in memory.
    fn assign(&mut self, index: usize, view: View, code: &str) -> View {
        let (step, Storage::Buffer(buffer, element)) = (&mut self.steps[index], view.storage)
        else {
            unreachable!("a step writes to a buffer")
        };
        step.push((buffer, element), code);
        step.kernel
            .shader
            .reads
            .iter()
            .for_each(|read| self.buffers[read.buffer.0].is_read = true);
        self.buffers[buffer.0].writer = Some(index);
        view
    }

    fn push(&mut self, step: usize, element: Element, code: &str) -> View {
        let (shape, order) = (
            self.steps[step].shape.clone(),
            self.steps[step].order.clone(),
        );
        let view = self.allocate(element, &shape, &order);
        self.assign(step, view, code)
    }

    /// Adds a step whose kernel counts the elements of its result with their axes in `order`.
    pub fn emit(&mut self, kernel: Kernel, shape: &[usize], order: &[usize]) -> View {
        let element = kernel.element;
        let step = self.start(kernel, shape, order);
        self.push(step, element, "f32(value)")
    }

    /// Computes each element of `shape` from those of the operands, which broadcast to it.
    pub fn map(
        &mut self,
        shape: &[usize],
        operands: &[&View],
        code: impl FnOnce(&[String]) -> String,
    ) -> View {
        let operands = Vec::from_iter(operands.iter().map(|operand| operand.broadcast(shape)));
        let index = self.host(&operands).unwrap_or_else(|| {
            let is_whole = |view: &&View| {
                view.shape
                    .iter()
                    .zip(&view.strides)
                    .all(|(&size, &stride)| size == 1 || stride > 0)
            };
            let order = operands
                .iter()
                .find(is_whole)
                .map_or_else(|| row_major(shape.len()), View::order);
            self.start_chain(
                "elementwise",
                shape,
                &order,
                shape.iter().product::<usize>() % 4 == 0,
            )
        });
        let step = &mut self.steps[index];
        step.kernel.flops = step.kernel.flops.saturating_add(shape.iter().product());
        let code = code(&Vec::from_iter(
            operands.iter().map(|operand| step.operand(operand)),
        ));
        self.push(index, Element::Float, &code)
    }

    /// The last step that the operands depend on, if a function of them can join its chain.
    fn host(&self, operands: &[View]) -> Option<usize> {
        let writer = |view: &View| self.buffers[view.buffer()?.0].writer;
        let index = operands.iter().filter_map(writer).max()?;
        let step = &self.steps[index];
        let (own, others): (Vec<_>, Vec<_>) = operands
            .iter()
            .partition(|view| writer(view) == Some(index));
        let is_in_place = own
            .iter()
            .all(|view| **view == View::dense(view.storage, &step.shape, &step.order));
        let may_be_stored = step
            .values
            .iter()
            .filter(|(own, _)| self.buffers[own.0].is_read || self.buffers[own.0].awaited > 0);
        // One more for the result, and one for an operand that its own operator reads again.
        let bindings = step.kernel.shader.reads.len()
            + others.iter().filter_map(|view| view.buffer()).count()
            + may_be_stored.count()
            + 2;
        (is_in_place
            && step.target.is_none()
            && step.values.len() < MAX_CHAIN
            && bindings <= self.device.max_bindings)
            .then_some(index)
    }

    /// Fills a part of a buffer.
    pub fn copy(&mut self, source: &View, target: &View) {
        let order = target.order();
        let index = self.start_chain("copy", &target.shape, &order, false);
        self.steps[index].target = Some(target.clone());
        let code = self.steps[index].kernel.shader.load(source, &order, "i");
        self.assign(index, target.clone(), &code);
    }

    fn row_major_copy(&mut self, view: &View) -> View {
        let element = if let Storage::Buffer(_, element) = view.storage {
            element
        } else {
            Element::Float
        };
        let mut shader = Shader::default();
        let offset = shader.offset(&view.axes(0..view.rank()), "item");
        let value = shader.stored_at(view, &offset);
        shader.add(&format!(
            "fn compute(item: i32) -> {} {{ return {value}; }}",
            element.dtype()
        ));
        self.emit(
            Kernel {
                element,
                ..Kernel::for_each("copy", shader, view.len())
            },
            &view.shape,
            &row_major(view.rank()),
        )
    }

    pub fn reshape(&mut self, view: &View, shape: &[usize]) -> View {
        view.reshaped(shape)
            .or_else(|| self.row_major_copy(view).reshaped(shape))
            .expect("a row-major array takes any shape")
    }

    fn download(&mut self, id: StaticId) -> Download {
        let mut view = self.views[&id].clone();
        let is_row_major =
            view.strides == View::dense(view.storage, &view.shape, &row_major(view.rank())).strides;
        if !is_row_major
            || view
                .buffer()
                .is_none_or(|buffer| self.buffers[buffer.0].constant.is_some())
        {
            view = self.row_major_copy(&view);
        }
        let buffer = view.buffer().expect("a number was copied to a buffer");
        self.buffers[buffer.0].is_read = true;
        Download {
            dtype: self.trace[id].dtype,
            shape: view.shape,
            buffer,
            offset: view.offset,
        }
    }

    pub fn finish(mut self) -> Lowered {
        let downloads = self
            .partition
            .outputs
            .iter()
            .map(|&id| self.download(id))
            .collect();
        let ends = [self.partition.nodes[0].source, self.node];
        placement::place(
            self.buffers,
            self.steps,
            self.uploads,
            downloads,
            ends,
            self.device.max_flops_at_once(),
        )
    }
}
