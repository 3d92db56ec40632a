//! Running step by step, as TensorFlow Lite does: resize, allocate, copy in, invoke and read out.

use tenfold_tensor::Tensor;

use super::error::Result;
use super::{DEFAULT_ENTRY, Interpreter, NamedTensor};

impl Interpreter {
    /// The number of inputs that have no default.
    pub fn input_tensor_count(&self) -> usize {
        self.slots[DEFAULT_ENTRY].signature.inputs.len()
    }

    /// The number of outputs.
    pub fn output_tensor_count(&self) -> usize {
        self.slots[DEFAULT_ENTRY].signature.outputs.len()
    }

    /// Gives an input another shape, after which the tensors must be allocated again. A dynamic size starts as the
    /// file says, or else as 1. The inputs of a TFLite or Circle model may take any shape, and those of other formats
    /// one that their type admits.
    pub fn resize_input(&mut self, index: usize, shape: &[usize]) -> Result<()> {
        self.default_runner().resize_input(index, shape)
    }

    /// Checks the model at the inputs' shapes, and fills new and resized inputs with zeros. It is due after the
    /// interpreter is made and after a resize, and then it resets recurrent state.
    pub fn allocate_tensors(&mut self) -> Result<()> {
        self.default_runner().allocate_tensors()
    }

    /// Copies exactly as many little-endian bytes into an input as it holds.
    pub fn copy_to_input(&mut self, index: usize, data: &[u8]) -> Result<()> {
        self.default_runner().copy_to_input(index, data)
    }

    /// Makes a tensor of an input's element type and shape its value. Nothing is copied, and it may hold strings.
    pub fn set_input(&mut self, index: usize, tensor: Tensor) -> Result<()> {
        self.default_runner().set_input(index, tensor)
    }

    /// Runs on the inputs as they are now.
    pub fn invoke(&mut self) -> Result<()> {
        self.default_runner().invoke()
    }

    /// An input, once the tensors are allocated.
    pub fn input(&self, index: usize) -> Result<NamedTensor> {
        self.slots[DEFAULT_ENTRY].input(index)
    }

    /// An output of the last [`invoke`](Self::invoke).
    pub fn output(&self, index: usize) -> Result<NamedTensor> {
        self.slots[DEFAULT_ENTRY].output(index)
    }
}
