//! The interpreter's step-by-step calls for any entry point, with tensors found by name.

use tenfold_ir::RunContext;
use tenfold_tensor::{Datum, DatumRef, Tensor};

use super::slots::{Aliases, NamedTensor, Signature};
use super::steps::run_entry;
use super::{Interpreter, InterpreterError, SignatureRunnerError};
use crate::Port;
use crate::model::positional;

type Result<T> = std::result::Result<T, SignatureRunnerError>;

/// Runs one signature of an [`Interpreter`], which keeps its tensors. All signatures share the variables.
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
        let keys = self.signature_keys();
        let entry = keys.iter().position(|&known| known == key).ok_or_else(|| {
            let known = keys.iter().map(|&known| known.into()).collect();
            SignatureRunnerError::FailedToCreateSignatureRunner {
                key: key.into(),
                known,
            }
        })?;
        Ok(SignatureRunner {
            interpreter: self,
            entry,
        })
    }
}

fn position(kind: &'static str, aliases: &Aliases, name: &str) -> Result<usize> {
    aliases
        .iter()
        .find(|(alias, _)| alias == name)
        .map(|&(_, position)| position)
        .ok_or_else(|| {
            let known = aliases.iter().map(|(alias, _)| alias.clone()).collect();
            SignatureRunnerError::FailedToGetTensor {
                kind,
                name: name.into(),
                known,
            }
        })
}

impl SignatureRunner<'_> {
    /// The signature's name.
    pub fn signature_key(&self) -> &str {
        &self.signature().key
    }

    /// The names of its inputs.
    pub fn inputs(&self) -> Vec<&str> {
        self.signature().aliases[0]
            .iter()
            .map(|(alias, _)| alias.as_str())
            .collect()
    }

    /// The names of its outputs.
    pub fn outputs(&self) -> Vec<&str> {
        self.signature().aliases[1]
            .iter()
            .map(|(alias, _)| alias.as_str())
            .collect()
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
        position("input", &self.signature().aliases[0], name)
    }

    /// The position of an output in the graph's order.
    pub fn output_index(&self, name: &str) -> Result<usize> {
        position("output", &self.signature().aliases[1], name)
    }

    /// The shapes of its inputs, in the graph's order.
    #[doc(hidden)]
    pub fn input_shapes(&self) -> &[Vec<usize>] {
        &self.interpreter.slots[self.entry].shapes
    }

    /// Makes the next allocation count as one after a resize.
    #[doc(hidden)]
    pub fn deallocate(&mut self) {
        self.interpreter.slots[self.entry].is_allocated = false;
    }

    /// Resizes the inputs, in the graph's order, and allocates the tensors.
    pub fn prepare_for(&mut self, shapes: &[Vec<usize>]) -> Result<()> {
        for (index, shape) in shapes.iter().enumerate() {
            self.interpreter.resize_at(self.entry, index, shape)?;
        }
        self.allocate_tensors()
    }

    /// Runs on borrowed inputs rather than on its own tensors, within the limits of `cx`. The inputs and the outputs are
    /// in the graph's order.
    pub fn run<'i>(
        &mut self,
        inputs: impl IntoIterator<Item = impl Into<DatumRef<'i>>>,
        cx: &RunContext,
    ) -> Result<Vec<Datum>> {
        let Interpreter { slots, inner, .. } = &mut *self.interpreter;
        run_entry(inner, slots, self.entry, &positional(inputs), cx).map_err(|cause| {
            SignatureRunnerError::FailedToInvokeSignature {
                key: self.signature_key().into(),
                cause,
            }
        })
    }

    /// See [`Interpreter::resize_input`].
    pub fn resize_input(&mut self, name: &str, shape: &[usize]) -> Result<()> {
        Ok(self
            .interpreter
            .resize_at(self.entry, self.input_index(name)?, shape)?)
    }

    /// See [`Interpreter::allocate_tensors`].
    pub fn allocate_tensors(&mut self) -> Result<()> {
        Ok(self.interpreter.allocate_at(self.entry)?)
    }

    /// See [`Interpreter::copy_to_input`].
    pub fn copy_to_input(&mut self, name: &str, data: &[u8]) -> Result<()> {
        let index = self.input_index(name)?;
        Ok(self.interpreter.slots[self.entry].copy(index, data)?)
    }

    /// See [`Interpreter::set_input`].
    pub fn set_input(&mut self, name: &str, tensor: Tensor) -> Result<()> {
        let index = self.input_index(name)?;
        Ok(self.interpreter.slots[self.entry].set(index, tensor)?)
    }

    /// Runs on the inputs as they are now.
    pub fn invoke(&mut self) -> Result<()> {
        self.interpreter
            .invoke_at(self.entry)
            .map_err(|error| match error {
                InterpreterError::FailedToInvoke(cause) => {
                    SignatureRunnerError::FailedToInvokeSignature {
                        key: self.signature_key().into(),
                        cause,
                    }
                }
                other => other.into(),
            })
    }

    /// Allocates the tensors, copies bytes into the inputs with these names, and runs.
    pub fn invoke_with<'n>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'n str, impl AsRef<[u8]>)>,
    ) -> Result<()> {
        self.allocate_tensors()?;
        inputs
            .into_iter()
            .try_for_each(|(name, data)| self.copy_to_input(name, data.as_ref()))?;
        self.invoke()
    }

    /// An input, once the tensors are allocated.
    pub fn input(&self, name: &str) -> Result<NamedTensor> {
        Ok(self.interpreter.slots[self.entry].input(self.input_index(name)?)?)
    }

    /// An output of the last [`invoke`](Self::invoke).
    pub fn output(&self, name: &str) -> Result<NamedTensor> {
        Ok(self.interpreter.slots[self.entry].output(self.output_index(name)?)?)
    }

    fn signature(&self) -> &Signature {
        &self.interpreter.slots[self.entry].signature
    }
}
