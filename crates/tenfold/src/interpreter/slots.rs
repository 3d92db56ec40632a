//! The input and output tensors that an interpreter holds for one entry point.

use std::sync::Arc;

use tenfold_ir::{Quantization, RunContext};
use tenfold_runtime::EvalError;
use tenfold_tensor::{DType, Datum, Tensor, element_count};

use super::InterpreterError::{self, *};
use super::error::Result;
use crate::signature::Signature;
use crate::{Error, Port};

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

pub(super) struct Slots {
    pub signature: Arc<Signature>,
    /// The shape of each input.
    pub shapes: Vec<Vec<usize>>,
    /// The inputs that were allocated and not resized since.
    inputs: Vec<Option<Tensor>>,
    pub is_allocated: bool,
    /// Those of the last run, unless an input was resized since.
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
    let count = element_count(shape)?;
    // It makes an allocation that the system refuses an error.
    let cx = RunContext::default();
    if dtype == DType::String {
        let strings = cx
            .filled_vec(count, String::new())
            .map_err(EvalError::from)?;
        return Ok(Tensor::new(shape, strings)?);
    }
    let size = dtype.bytes_for(count).unwrap_or(usize::MAX);
    let bytes = cx.filled_vec(size, 0u8).map_err(EvalError::from)?;
    Ok(Tensor::from_bytes(dtype, shape, bytes)?)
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
        if port.ty.dtype().is_none() || !(is_free || port.admits(shape)) {
            return Err(fail(format!(
                "it is {}, and cannot have shape {shape:?}",
                port.ty
            )));
        }
        if self.shapes[index] != shape {
            self.shapes[index] = shape.to_vec();
            self.inputs[index] = None;
            self.is_allocated = false;
            self.outputs = None;
        }
        Ok(())
    }

    /// Inputs that keep their shape keep their data. The others hold zeros.
    pub fn allocate(&mut self) -> Result<()> {
        for (index, port) in self.signature.inputs.iter().enumerate() {
            let dtype = port.ty.dtype().ok_or_else(|| wrong_type(port))?;
            if self.inputs[index].is_none() {
                let tensor = zeros(dtype, &self.shapes[index])
                    .map_err(|error| FailedToAllocateTensors(error.to_string()))?;
                self.inputs[index] = Some(tensor);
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
        let tensor = Tensor::from_bytes(dtype, shape, data.to_vec()).map_err(|error| {
            let cause = error.to_string();
            FailedToCopyDataToInputTensor { index, cause }
        })?;
        self.set(index, tensor)
    }

    pub fn set(&mut self, index: usize, tensor: Tensor) -> Result<()> {
        let port = port(&self.signature.inputs, index)?;
        let fail = |cause| FailedToCopyDataToInputTensor { index, cause };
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
        let tensor = datum.as_tensor().ok_or_else(|| wrong_type(port))?;
        Ok(named(port, tensor))
    }
}
