//! The input and output tensors that an interpreter holds for one entry point.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenfold_ir::{Dim, Function, Graph, Module, Op, Quantization, RunContext, Type};
use tenfold_tensor::{DType, Datum, Tensor, element_count};

use super::InterpreterError::{self, *};
use crate::{Error, Port, formats};

pub(super) type Result<T> = std::result::Result<T, InterpreterError>;

/// An input or an output of an [`Interpreter`](crate::Interpreter), as it was when it was asked for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NamedTensor {
    /// Its name in the model.
    pub name: String,
    /// Its element type, shape and data.
    pub tensor: Tensor,
    /// What its integers stand for, if the model says so.
    pub quantization: Option<Arc<Quantization>>,
}

/// An entry point as the file declares it, before any pass. Inputs that have a default are left out.
pub(crate) struct Signature {
    pub key: String,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// The names under which a signature runner finds the inputs and the outputs, with their positions.
    pub aliases: [Aliases; 2],
    /// The shape of each input until it is resized.
    pub default_shapes: Vec<Vec<usize>>,
    /// The variables that allocating resets: the recurrent state of a TFLite subgraph.
    pub variable_tensors: BTreeSet<String>,
}

pub(crate) type Aliases = Vec<(String, usize)>;

impl Signature {
    pub fn all(module: &Module) -> Vec<Arc<Signature>> {
        let mut declared = formats::aliases(module);
        let own_names = |ports: &[Port]| {
            ports
                .iter()
                .map(|port| port.name.clone())
                .zip(0..)
                .collect()
        };
        let signature = |function: &Function| {
            let mut inputs = Port::function_inputs(function);
            inputs.retain(|input| !input.has_default);
            let outputs = Port::function_outputs(function);
            let aliases = declared
                .remove(&function.name)
                .unwrap_or_else(|| [own_names(&inputs), own_names(&outputs)]);
            let key = function.name.clone();
            let default_shapes = inputs
                .iter()
                .map(|input| default_shape(module, &key, input))
                .collect();
            let variable_tensors = variable_tensors(&function.graph);
            Arc::new(Signature {
                key,
                inputs,
                outputs,
                aliases,
                default_shapes,
                variable_tensors,
            })
        };
        module
            .functions
            .iter()
            .filter(|function| function.is_entry)
            .map(signature)
            .collect()
    }
}

/// A dynamic size starts as the file says, or else as 1.
fn default_shape(module: &Module, entry: &str, input: &Port) -> Vec<usize> {
    let dims = input.ty.shape().unwrap_or_default();
    let is_dynamic = dims.iter().any(|dim| dim.as_usize().is_none());
    let stated = is_dynamic
        .then(|| formats::default_shape(module, entry, &input.name))
        .flatten()
        .unwrap_or_default();
    let size =
        |(axis, dim): (usize, &Dim)| dim.as_usize().or(stated.get(axis).copied()).unwrap_or(1);
    dims.iter().enumerate().map(size).collect()
}

fn variable_tensors(graph: &Graph) -> BTreeSet<String> {
    let read_variable = |node| match graph.node(node).op() {
        Op::ReadVariable { variable } if formats::is_variable_tensor(variable) => {
            Some(variable.clone())
        }
        _ => None,
    };
    graph
        .nodes_within(graph.root())
        .filter_map(read_variable)
        .collect()
}

pub(super) struct Slots {
    pub signature: Arc<Signature>,
    /// The shape of each input.
    pub shapes: Vec<Vec<usize>>,
    /// The inputs that were allocated and not resized since.
    inputs: Vec<Option<Tensor>>,
    pub is_allocated: bool,
    pub outputs: Option<Vec<Datum>>,
}

fn port(ports: &[Port], index: usize) -> Result<&Port> {
    ports.get(index).ok_or(InvalidTensorIndex {
        index,
        max_index: ports.len().checked_sub(1),
    })
}

fn wrong_type(port: &Port) -> InterpreterError {
    InvalidTensorDataType {
        name: port.name.clone(),
        found: port.ty.to_string(),
    }
}

fn named(port: &Port, tensor: &Tensor) -> NamedTensor {
    let quantization = port.ty.as_tensor().and_then(|ty| ty.quantization.clone());
    NamedTensor {
        name: port.name.clone(),
        tensor: tensor.clone(),
        quantization,
    }
}

fn zeros(dtype: DType, shape: &[usize]) -> std::result::Result<Tensor, Error> {
    let (count, cx) = (element_count(shape)?, RunContext::default());
    let too_large = |cause| Error::from(tenfold_runtime::EvalError::from(cause));
    Ok(match dtype {
        DType::String => Tensor::new(
            shape,
            cx.filled_vec(count, String::new()).map_err(too_large)?,
        )?,
        _ => {
            let bytes = cx
                .filled_vec(dtype.bytes_for(count).unwrap_or(usize::MAX), 0u8)
                .map_err(too_large)?;
            Tensor::from_bytes(dtype, shape, bytes)?
        }
    })
}

/// Whether an input's declared type admits this shape.
pub(super) fn admits(port: &Port, shape: &[usize]) -> bool {
    port.ty.dtype().is_none_or(|dtype| {
        !port
            .ty
            .conflicts_with(&Type::tensor(dtype, shape.iter().copied()))
    })
}

impl Slots {
    pub fn new(signature: &Arc<Signature>) -> Slots {
        let shapes = signature.default_shapes.clone();
        let inputs = vec![None; signature.inputs.len()];
        Slots {
            signature: signature.clone(),
            shapes,
            inputs,
            is_allocated: false,
            outputs: None,
        }
    }

    /// With `is_free`, the shape need not fit the declared one.
    pub fn resize(&mut self, index: usize, shape: &[usize], is_free: bool) -> Result<()> {
        let port = port(&self.signature.inputs, index)?;
        let fail = |cause| FailedToResizeInputTensor { index, cause };
        element_count(shape).map_err(|error| fail(error.to_string()))?;
        if port.ty.dtype().is_none() || !(is_free || admits(port, shape)) {
            return Err(fail(format!(
                "it is {}, and cannot have shape {shape:?}",
                port.ty
            )));
        }
        if self.shapes[index] != shape {
            (self.shapes[index], self.inputs[index]) = (shape.to_vec(), None);
            (self.is_allocated, self.outputs) = (false, None);
        }
        Ok(())
    }

    /// Inputs that keep their shape keep their data. The others hold zeros.
    pub fn allocate(&mut self) -> Result<()> {
        for ((port, shape), input) in self
            .signature
            .inputs
            .iter()
            .zip(&self.shapes)
            .zip(&mut self.inputs)
        {
            let dtype = port.ty.dtype().ok_or_else(|| wrong_type(port))?;
            if input.is_none() {
                *input = Some(
                    zeros(dtype, shape)
                        .map_err(|error| FailedToAllocateTensors(error.to_string()))?,
                );
            }
        }
        self.is_allocated = true;
        Ok(())
    }

    pub fn copy(&mut self, index: usize, data: &[u8]) -> Result<()> {
        let port = port(&self.signature.inputs, index)?;
        let dtype = port
            .ty
            .dtype()
            .filter(|&dtype| dtype != DType::String)
            .ok_or_else(|| wrong_type(port))?;
        let shape = &self.shapes[index];
        let required = element_count(shape)
            .ok()
            .and_then(|count| dtype.bytes_for(count))
            .unwrap_or(usize::MAX);
        if data.len() != required {
            return Err(InvalidTensorDataCount {
                provided: data.len(),
                required,
            });
        }
        let tensor = Tensor::from_bytes(dtype, shape, data.to_vec());
        self.set(
            index,
            tensor.map_err(|error| FailedToCopyDataToInputTensor {
                index,
                cause: error.to_string(),
            })?,
        )
    }

    pub fn set(&mut self, index: usize, tensor: Tensor) -> Result<()> {
        let (port, fail) = (port(&self.signature.inputs, index)?, |cause| {
            FailedToCopyDataToInputTensor { index, cause }
        });
        if !self.is_allocated {
            return Err(fail(AllocateTensorsRequired.to_string()));
        }
        if port.ty.dtype() != Some(tensor.dtype()) {
            return Err(wrong_type(port));
        }
        if self.shapes[index] != tensor.shape() {
            return Err(fail(format!(
                "its shape is {:?}, not {:?}",
                self.shapes[index],
                tensor.shape()
            )));
        }
        self.inputs[index] = Some(tensor);
        Ok(())
    }

    pub fn arguments(&self) -> Result<impl Iterator<Item = &Tensor>> {
        self.is_allocated
            .then(|| self.inputs.iter().flatten())
            .ok_or(AllocateTensorsRequired)
    }

    pub fn input(&self, index: usize) -> Result<NamedTensor> {
        let port = port(&self.signature.inputs, index)?;
        let tensor = self.inputs[index].as_ref().filter(|_| self.is_allocated);
        Ok(named(port, tensor.ok_or(AllocateTensorsRequired)?))
    }

    pub fn output(&self, index: usize) -> Result<NamedTensor> {
        let port = port(&self.signature.outputs, index)?;
        let datum = self
            .outputs
            .as_ref()
            .and_then(|outputs| outputs.get(index))
            .ok_or(InvokeInterpreterRequired)?;
        Ok(named(
            port,
            datum.as_tensor().ok_or_else(|| wrong_type(port))?,
        ))
    }
}
