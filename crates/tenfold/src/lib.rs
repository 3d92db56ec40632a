//! Opens a trained neural network, optimizes it and runs it, in pure Rust.
//!
//! ```
//! # std::env::set_current_dir("../..")?;
//! let model = tenfold::Model::open("examples/digits/model.onnx")?;
//! let outputs = model.run([&tenfold::ndarray::Array4::<f32>::zeros((1, 1, 8, 8))])?;
//! let probabilities = outputs.array::<f32>("probabilities")?;
//! # assert_eq!(probabilities.shape(), [1, 10]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | run a model, from any number of threads | [`Model`] |
//! | choose threads, delegates or fixed sizes | [`Options`] |
//! | keep state between runs, limit or profile a run, or use the calls of TensorFlow Lite | [`Interpreter`] |
//! | write a smaller file that is shown to give the same answers | [`Optimizer`] |
//! | compare two models | [`Verification`] |
//! | choose passes | [`ir::PassContext`], whose current scope applies to every model opened within it |
//! | work on the graph itself | [`read`] and [`ir`] |
//! | list or draw a graph | [`node`] |
//!
//! The cargo features `onnx`, `tflite`, `paddle`, `svg`, `graphmode`, `gpu` and `ndarray` are on by default.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod engine;
mod error;
mod formats;
#[cfg(feature = "graphmode")]
mod graph_mode;
mod interpreter;
mod mistakes;
mod model;
#[cfg(any(feature = "onnx", feature = "tflite"))]
mod optimizer;
mod options;
mod origin;
mod outputs;
#[cfg(any(feature = "onnx", feature = "tflite"))]
mod target;
mod verification;

pub use error::Error;
#[doc(hidden)]
pub use formats::model_files;
pub use formats::{FileInfo, read, read_bytes};
#[cfg(feature = "graphmode")]
use graph_mode::is_program;
pub use interpreter::{
    Interpreter, InterpreterError, NamedTensor, SignatureRunner, SignatureRunnerError,
};
pub use model::{Model, Port};
#[cfg(any(feature = "onnx", feature = "tflite"))]
pub use optimizer::{Census, Optimizer, Phase, Report};
pub use options::Options;
pub use outputs::{OutputKey, Outputs};
#[cfg(feature = "gpu")]
pub use tenfold_gpu::{self as gpu, GpuDelegate, MetalDelegate};
#[cfg(feature = "graphmode")]
pub use tenfold_graphmode as graphmode;
pub use tenfold_ir::{self as ir, Cancellation, RunContext};
pub use tenfold_node as node;
#[cfg(feature = "onnx")]
pub use tenfold_onnx as onnx;
pub use tenfold_opt as opt;
pub use tenfold_runtime::{self as runtime, CustomKernels, Delegate};
#[cfg(feature = "ndarray")]
pub use tenfold_tensor::ndarray;
pub use tenfold_tensor::{self as tensor, DType, Datum, DatumRef, Tensor};
#[cfg(feature = "tflite")]
#[doc(hidden)]
pub use tenfold_tflite as tflite;
pub use verification::{Verdict, Verification};
