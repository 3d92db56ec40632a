//! A chain under construction, with the views that it reads.

use smallvec::SmallVec;
use tenfold_kernels::{Axis, Chain, Elementwise, Encoding, Epilogue, Function, Operand};
use tenfold_tensor::Shape;

use super::Builder;
use super::pending::Lines;
use crate::kernel::Kernel;
use crate::view::{Order, View, row_major};

pub struct Expression {
    shape: Shape,
    chain: Chain,
    /// Each is broadcast to `shape`.
    inputs: Vec<View>,
    /// How its result is stored.
    pub output: Option<Encoding>,
}

impl Expression {
    pub fn new(shape: &[usize]) -> Self {
        Expression {
            shape: shape.into(),
            chain: Chain::default(),
            inputs: Vec::new(),
            output: None,
        }
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn read(&mut self, builder: &Builder<'_>, view: &View) -> Operand {
        if let Some(value) = builder.scalar(view) {
            return Operand::Constant(value);
        }
        let view = view.broadcast(&self.shape);
        Operand::Input(
            self.inputs
                .iter()
                .position(|known| *known == view)
                .unwrap_or_else(|| {
                    self.inputs.push(view);
                    self.inputs.len() - 1
                }),
        )
    }

    pub fn push(&mut self, function: Function, operands: &[Operand]) -> Operand {
        self.chain.push(function, operands)
    }

    /// Appends `function(operand, view)`.
    pub fn apply(
        &mut self,
        builder: &Builder<'_>,
        function: Function,
        operand: Operand,
        view: &View,
    ) -> Operand {
        let other = self.read(builder, view);
        self.push(function, &[operand, other])
    }

    /// The layout of the first input that is not broadcast, so that a layout lasts from layer to layer.
    pub fn natural_order(&self) -> Order {
        self.inputs
            .iter()
            .find(|input| !input.is_broadcast())
            .map_or_else(|| row_major(self.shape.len()), View::order)
    }

    /// Runs it as a step of its own, with a result in the layout of its inputs.
    pub fn emit(self, builder: &mut Builder<'_>) -> View {
        let order = self.natural_order();
        self.emit_in(builder, &order)
    }

    pub fn emit_in(self, builder: &mut Builder<'_>, order: &[usize]) -> View {
        let output = builder.reals(self.output, &self.shape, order);
        let inputs: SmallVec<[View; 4]> = self
            .inputs
            .iter()
            .map(|input| input.permuted(order))
            .collect();
        let arrays: SmallVec<[_; 4]> = inputs
            .iter()
            .map(|input| (input.encoding.unwrap_or_default(), input.strides.as_slice()))
            .collect();
        let kernel = Elementwise::new(
            &self.chain,
            &output.permuted(order).shape,
            &arrays,
            self.output.unwrap_or_default(),
        );
        let (inputs, cycles): (Vec<_>, _) = (inputs.iter().collect(), kernel.cycles());
        let label = builder.emit("elementwise", Kernel::Elementwise(kernel), &inputs, &output);
        label.work.flops = (self.chain.len() as u64).saturating_mul(output.len() as u64);
        if let Some(axis) = order.iter().position(|&axis| self.shape[axis] > 1) {
            builder.set_lines(Lines::along(axis, &inputs, &output.permuted(order), cycles));
        }
        output
    }

    /// Runs it as the epilogue of a kernel that reads `input` along `axes`, and writes a matrix of `columns` in `order`.
    pub fn emit_encoded_after(
        self,
        builder: &mut Builder<'_>,
        (name, input, axes): (&'static str, &View, &[Axis]),
        (order, columns): (&[usize], usize),
        depth: usize,
        kernel: impl FnOnce(Epilogue, Encoding) -> Kernel,
    ) -> View {
        let matrix = [self.shape.iter().product::<usize>() / columns, columns];
        let extras: Vec<View> = self
            .inputs
            .iter()
            .map(|extra| builder.reshape(&extra.permuted(order), &matrix))
            .collect();
        let arrays: Vec<_> = extras
            .iter()
            .map(|extra| {
                (
                    extra.encoding.unwrap_or_default(),
                    [extra.strides[0], extra.strides[1]],
                )
            })
            .collect();
        let epilogue = Epilogue::new(&self.chain, &arrays);
        let (chain_cycles, weights) = (
            epilogue.cycles_per_vector(),
            depth * columns * input.element_size,
        );
        let kernel = kernel(epilogue, self.output.unwrap_or_default());
        let (output, cycles) = (
            builder.reals(self.output, &self.shape, order),
            kernel.cycles_per_vector(depth),
        );
        let inputs: Vec<&View> = [input].into_iter().chain(&extras).collect();
        builder
            .emit(name, kernel, &inputs, &output)
            .sums(depth, weights);
        if let (Some(cycles), Some(window)) = (cycles, Axis::lines(axes).map(|index| axes[index])) {
            let extras = extras
                .iter()
                .map(|extra| (extra, extra.strides[0] * (matrix[0] / window.output)));
            let cycles = (matrix[0] * columns.div_ceil(builder.cpu.lanes()))
                .saturating_mul(cycles + chain_cycles);
            let lines = Lines::new(
                window,
                [(input, window.step)].into_iter().chain(extras),
                &output,
                cycles,
            );
            builder.set_lines(Lines { weights, ..lines });
        }
        output
    }

    /// The same for a kernel that only writes `f32`.
    pub fn emit_after(
        mut self,
        builder: &mut Builder<'_>,
        input: (&'static str, &View, &[Axis]),
        output: (&[usize], usize),
        depth: usize,
        kernel: impl FnOnce(Epilogue) -> Kernel,
    ) -> View {
        let encoding = self.output.take();
        let floats = self.emit_encoded_after(builder, input, output, depth, |epilogue, _| {
            kernel(epilogue)
        });
        builder.encoded(&floats, encoding)
    }
}
