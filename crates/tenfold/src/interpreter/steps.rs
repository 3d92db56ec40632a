//! Running step by step, as TensorFlow Lite does: resize, allocate, copy in, invoke and read out.

use tenfold_ir::{Pass, PassContext, RunContext};
use tenfold_opt::{ApplyInterface, Interface};
use tenfold_runtime as runtime;
use tenfold_tensor::{DType, Datum, DatumRef, Tensor};

use super::slots::{NamedTensor, Result, Slots, admits};
use super::{Interpreter, InterpreterError};
use crate::formats::InputShape;
use crate::model::positional;
use crate::{Error, Model};

impl Interpreter {
    /// The number of inputs that have no default.
    pub fn input_tensor_count(&self) -> usize {
        self.slots[0].signature.inputs.len()
    }

    /// The number of outputs.
    pub fn output_tensor_count(&self) -> usize {
        self.slots[0].signature.outputs.len()
    }

    /// Gives an input another shape, after which the tensors must be allocated again. A dynamic size starts as the
    /// file says, or else as 1. The inputs of a TFLite or Circle model may take any shape, and those of other formats
    /// one that their type admits.
    pub fn resize_input(&mut self, index: usize, shape: &[usize]) -> Result<()> {
        self.resize_at(0, index, shape)
    }

    /// Checks the model at the inputs' shapes, and fills new and resized inputs with zeros. It is due after the
    /// interpreter is made and after a resize, and then it resets recurrent state.
    pub fn allocate_tensors(&mut self) -> Result<()> {
        self.allocate_at(0)
    }

    /// Copies exactly as many little-endian bytes into an input as it holds.
    pub fn copy_to_input(&mut self, index: usize, data: &[u8]) -> Result<()> {
        self.slots[0].copy(index, data)
    }

    /// Makes a tensor of an input's element type and shape its value. Nothing is copied, and it may hold strings.
    pub fn set_input(&mut self, index: usize, tensor: Tensor) -> Result<()> {
        self.slots[0].set(index, tensor)
    }

    /// Runs on the inputs as they are now.
    pub fn invoke(&mut self) -> Result<()> {
        self.invoke_at(0)
    }

    /// An input, once the tensors are allocated.
    pub fn input(&self, index: usize) -> Result<NamedTensor> {
        self.slots[0].input(index)
    }

    /// An output of the last [`invoke`](Self::invoke).
    pub fn output(&self, index: usize) -> Result<NamedTensor> {
        self.slots[0].output(index)
    }

    pub(super) fn resize_at(&mut self, entry: usize, index: usize, shape: &[usize]) -> Result<()> {
        self.slots[entry].resize(index, shape, self.model.0.origin.resizable.is_some())
    }

    pub(super) fn allocate_at(&mut self, entry: usize) -> Result<()> {
        if !self.slots[entry].is_allocated {
            self.fit_model(entry)
                .map_err(|error| InterpreterError::FailedToAllocateTensors(error.to_string()))?;
        }
        // LiteRT does nothing unless an input was resized, or has a size in bytes that it cannot know.
        let inputs = &self.slots[entry].signature.inputs;
        if !self.slots[entry].is_allocated
            || inputs
                .iter()
                .any(|port| port.ty.dtype() == Some(DType::String))
        {
            self.reset_state_of(entry);
        }
        self.slots[entry].allocate()
    }

    /// Resets an entry point's variable tensors. Resource variables and tables keep their values.
    pub(super) fn reset_state_of(&mut self, entry: usize) {
        let own = &self.slots[entry].signature.variable_tensors;
        self.inner.reset_variables_where(&|name| own.contains(name));
    }

    pub(super) fn invoke_at(&mut self, entry: usize) -> Result<()> {
        let Interpreter {
            slots,
            inner,
            model,
            ..
        } = self;
        slots[entry].outputs = None;
        let outputs = run_entry(
            inner,
            slots,
            entry,
            &positional(slots[entry].arguments()?),
            &model.limits(),
        );
        slots[entry].outputs = Some(outputs.map_err(InterpreterError::FailedToInvoke)?);
        Ok(())
    }

    /// Reads the model anew if it was optimized for other shapes than an entry point's inputs have.
    fn fit_model(&mut self, entry: usize) -> std::result::Result<(), Error> {
        let (origin, shapes) = (&self.model.0.origin, &self.slots[entry].shapes);
        if origin.signatures[entry]
            .inputs
            .iter()
            .zip(shapes)
            .all(|(port, shape)| admits(port, shape))
        {
            return check_shapes(&self.model, entry, shapes);
        }
        // The shapes of another entry point count once they are allocated.
        let mut resized = Vec::new();
        for (_, slots) in self
            .slots
            .iter()
            .enumerate()
            .filter(|(at, slots)| *at == entry || slots.is_allocated)
        {
            let inputs = slots.signature.inputs.iter().zip(&slots.shapes);
            let changed = inputs.filter(|(port, shape)| !admits(port, shape));
            resized.extend(changed.map(|(port, shape)| -> InputShape<'_> {
                (&slots.signature.key, &port.name, shape)
            }));
        }
        let model = origin.load_resized(&resized)?;
        check_shapes(&model, entry, shapes)?;
        let mut inner = runtime::Interpreter::new(&model.0.program);
        inner.continue_from(&self.inner);
        (self.model, self.inner) = (model, inner);
        Ok(())
    }
}

/// Leaves the default entry point selected.
pub(super) fn run_entry(
    inner: &mut runtime::Interpreter,
    slots: &[Slots],
    entry: usize,
    inputs: &[DatumRef<'_>],
    cx: &RunContext,
) -> std::result::Result<Vec<Datum>, Box<Error>> {
    let outputs = inner
        .select_entry(&slots[entry].signature.key)
        .and_then(|()| inner.run(inputs, cx));
    inner
        .select_entry(&slots[0].signature.key)
        .and(outputs)
        .map_err(|error| Box::new(error.into()))
}

/// Applies the type rules to the sizes that an entry point's dynamic dimensions get.
fn check_shapes(
    model: &Model,
    entry: usize,
    shapes: &[Vec<usize>],
) -> std::result::Result<(), Error> {
    let signature = &model.0.origin.signatures[entry];
    let inputs = signature.inputs.iter().zip(shapes);
    let dynamic = inputs.filter(|(port, _)| {
        port.ty
            .as_tensor()
            .is_some_and(|ty| ty.static_shape().is_none())
    });
    let interface = dynamic.fold(Interface::default(), |all, (port, shape)| {
        all.with_shape(&port.name, shape)
    });
    if interface != Interface::default() {
        let mut module = model.module().clone();
        module
            .functions
            .retain(|function| function.name == signature.key);
        ApplyInterface.run(&mut module, &PassContext::new().with_config(interface))?;
    }
    Ok(())
}
