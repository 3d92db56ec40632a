//! The step-by-step calls for any entry point. The interpreter's own are those of its default one.

use tenfold_ir::RunContext;
use tenfold_runtime as runtime;
use tenfold_tensor::{DType, Datum, DatumRef, Tensor};

use super::InterpreterError::*;
use super::error::Result;
use super::slots::{NamedTensor, Slots};
use super::{DEFAULT_ENTRY, Interpreter};
use crate::model::positional;
use crate::port::Key;
use crate::signature::Signature;
use crate::{PartialShape, Port, PortKey};

/// Runs one signature of an [`Interpreter`], which keeps its tensors. All signatures share the variables.
///
/// A tensor is found by the name that the signature gives it, or by its position in the graph's order.
#[derive(Debug)]
pub struct SignatureRunner<'a> {
    interpreter: &'a mut Interpreter,
    entry: usize,
}

impl Interpreter {
    /// The names of the model's entry points. The first is the one that [`invoke`](Self::invoke) runs.
    pub fn signature_keys(&self) -> Vec<&str> {
        self.slots
            .iter()
            .map(|slots| slots.signature.key.as_str())
            .collect()
    }

    /// A runner for one of the [`signature_keys`](Self::signature_keys).
    pub fn signature_runner(&mut self, key: &str) -> Result<SignatureRunner<'_>> {
        let Some(entry) = self
            .slots
            .iter()
            .position(|slots| slots.signature.key == key)
        else {
            let known = self
                .signature_keys()
                .into_iter()
                .map(String::from)
                .collect();
            let key = key.into();
            return Err(FailedToCreateSignatureRunner { key, known });
        };
        Ok(SignatureRunner {
            interpreter: self,
            entry,
        })
    }

    pub(super) fn default_runner(&mut self) -> SignatureRunner<'_> {
        SignatureRunner {
            interpreter: self,
            entry: DEFAULT_ENTRY,
        }
    }
}

impl SignatureRunner<'_> {
    /// The signature's name.
    pub fn signature_key(&self) -> &str {
        &self.signature().key
    }

    /// The names of its inputs.
    pub fn inputs(&self) -> Vec<&str> {
        names(&self.signature().aliases.inputs).collect()
    }

    /// The names of its outputs.
    pub fn outputs(&self) -> Vec<&str> {
        names(&self.signature().aliases.outputs).collect()
    }

    /// Its inputs as the file declares them, in the graph's order.
    pub fn input_ports(&self) -> &[Port] {
        &self.signature().inputs
    }

    /// Its outputs as the file declares them, in the graph's order.
    pub fn output_ports(&self) -> &[Port] {
        &self.signature().outputs
    }

    /// The position of an input in the graph's order.
    pub fn input_index(&self, name: &str) -> Result<usize> {
        self.input_position(name)
    }

    /// The position of an output in the graph's order.
    pub fn output_index(&self, name: &str) -> Result<usize> {
        self.output_position(name)
    }

    /// The shapes that its inputs have now, in the graph's order.
    pub fn input_shapes(&self) -> &[Vec<usize>] {
        &self.slots().shapes
    }

    /// The shapes that its outputs will have, once the tensors are allocated. One of unknown rank is `None`.
    pub fn output_shapes(&self) -> Result<Vec<Option<PartialShape>>> {
        let module = self.interpreter.model.module();
        let function = module
            .function(self.signature_key())
            .filter(|_| self.is_allocated())
            .ok_or(AllocateTensorsRequired)?;
        let inputs = Port::required_inputs(function);
        let shapes = self.input_shapes().iter().map(Vec::as_slice);
        let shape_of = |output: &Port| output.shape_for(inputs.iter().zip(shapes.clone()));
        Ok(Port::function_outputs(function)
            .iter()
            .map(shape_of)
            .collect())
    }

    /// Whether the tensors were allocated, and no input was resized since.
    pub fn is_allocated(&self) -> bool {
        self.slots().is_allocated
    }

    /// See [`Interpreter::resize_input`].
    pub fn resize_input(&mut self, input: impl PortKey, shape: &[usize]) -> Result<()> {
        let index = self.input_position(input)?;
        let takes_any_shape = self.interpreter.model.0.origin.is_litert();
        self.slots_mut().resize(index, shape, takes_any_shape)
    }

    /// See [`Interpreter::allocate_tensors`].
    pub fn allocate_tensors(&mut self) -> Result<()> {
        if !self.is_allocated() {
            self.interpreter
                .refit(self.entry)
                .map_err(|error| FailedToAllocateTensors(error.to_string()))?;
        }
        // LiteRT does nothing unless an input was resized, or has a size in bytes that it cannot know.
        let holds_strings = |port: &Port| port.ty.dtype() == Some(DType::String);
        if !self.is_allocated() || self.input_ports().iter().any(holds_strings) {
            self.reset_recurrent_state();
        }
        self.slots_mut().allocate()
    }

    /// See [`Interpreter::copy_to_input`].
    pub fn copy_to_input(&mut self, input: impl PortKey, data: &[u8]) -> Result<()> {
        let index = self.input_position(input)?;
        self.slots_mut().copy(index, data)
    }

    /// See [`Interpreter::set_input`].
    pub fn set_input(&mut self, input: impl PortKey, tensor: Tensor) -> Result<()> {
        let index = self.input_position(input)?;
        self.slots_mut().set(index, tensor)
    }

    /// Runs on the inputs as they are now.
    pub fn invoke(&mut self) -> Result<()> {
        let cx = self.interpreter.model.limits();
        let Interpreter { slots, inner, .. } = &mut *self.interpreter;
        slots[self.entry].outputs = None;
        let outputs = {
            let inputs = positional(slots[self.entry].arguments()?);
            run_entry(inner, slots, self.entry, &inputs, &cx)?
        };
        slots[self.entry].outputs = Some(outputs);
        Ok(())
    }

    /// Allocates the tensors, copies bytes into the inputs with these names, and runs.
    pub fn invoke_with<'n>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'n str, impl AsRef<[u8]>)>,
    ) -> Result<()> {
        self.allocate_tensors()?;
        for (name, data) in inputs {
            self.copy_to_input(name, data.as_ref())?;
        }
        self.invoke()
    }

    /// Runs on borrowed inputs rather than on its own tensors, within the limits of `cx`. The inputs and the outputs are
    /// in the graph's order.
    pub fn run<'i>(
        &mut self,
        inputs: impl IntoIterator<Item = impl Into<DatumRef<'i>>>,
        cx: &RunContext,
    ) -> Result<Vec<Datum>> {
        let Interpreter { slots, inner, .. } = &mut *self.interpreter;
        run_entry(inner, slots, self.entry, &positional(inputs), cx)
    }

    /// An input, once the tensors are allocated.
    pub fn input(&self, input: impl PortKey) -> Result<NamedTensor> {
        self.slots().input(self.input_position(input)?)
    }

    /// An output of the last [`invoke`](Self::invoke).
    pub fn output(&self, output: impl PortKey) -> Result<NamedTensor> {
        self.slots().output(self.output_position(output)?)
    }

    /// Resets its variable tensors. Resource variables and tables keep their values.
    pub(super) fn reset_recurrent_state(&mut self) {
        let Interpreter { slots, inner, .. } = &mut *self.interpreter;
        let own = &slots[self.entry].signature.variable_tensors;
        inner.reset_variables_where(&|name| own.contains(name));
    }

    fn input_position(&self, input: impl PortKey) -> Result<usize> {
        position(input.key(), "input", &self.signature().aliases.inputs)
    }

    fn output_position(&self, output: impl PortKey) -> Result<usize> {
        position(output.key(), "output", &self.signature().aliases.outputs)
    }

    fn slots(&self) -> &Slots {
        &self.interpreter.slots[self.entry]
    }

    fn slots_mut(&mut self) -> &mut Slots {
        &mut self.interpreter.slots[self.entry]
    }

    fn signature(&self) -> &Signature {
        &self.slots().signature
    }
}

fn names(aliases: &[(String, usize)]) -> impl Iterator<Item = &str> {
    aliases.iter().map(|(name, _)| name.as_str())
}

/// The slots check a position's range.
fn position(key: Key<'_>, kind: &'static str, aliases: &[(String, usize)]) -> Result<usize> {
    let name = match key {
        Key::Position(position) => return Ok(position),
        Key::Name(name) => name,
    };
    match aliases.iter().find(|(alias, _)| alias == name) {
        Some(&(_, position)) => Ok(position),
        None => Err(FailedToGetTensor {
            kind,
            name: name.into(),
            known: names(aliases).map(String::from).collect(),
        }),
    }
}

/// Leaves the default entry point selected.
fn run_entry(
    inner: &mut runtime::Interpreter,
    slots: &[Slots],
    entry: usize,
    inputs: &[DatumRef<'_>],
    cx: &RunContext,
) -> Result<Vec<Datum>> {
    let outputs = inner
        .select_entry(&slots[entry].signature.key)
        .and_then(|()| inner.run(inputs, cx));
    inner
        .select_entry(&slots[DEFAULT_ENTRY].signature.key)
        .and(outputs)
        .map_err(|error| FailedToInvoke(Box::new(error.into())))
}
