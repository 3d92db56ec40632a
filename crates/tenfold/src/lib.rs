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
//! | read a model together with what it needs, such as a graph-mode program's weights | [`Source`] |
//! | list a model's faults | [`check()`] |
//! | summarize, list or draw a model | [`Inspection`] |
//! | choose passes | [`ir::PassContext`], whose current scope applies to every model opened within it |
//! | work on the graph itself | [`read`], [`ir`] and [`node`] |
//!
//! The cargo features `onnx`, `tflite`, `paddle`, `svg`, `graphmode`, `gpu`, `json` and `ndarray` are on by default.

mod check;
mod deviation;
mod engine;
mod error;
mod format;
#[cfg(feature = "graphmode")]
mod graph_mode;
mod inspection;
mod interpreter;
mod litert;
mod model;
#[cfg(any(feature = "onnx", feature = "tflite"))]
mod optimizer;
mod options;
mod origin;
mod outputs;
mod port;
mod resizing;
mod signature;
mod source;
#[doc(hidden)]
pub mod text;
#[cfg(feature = "json")]
mod timeline;
mod verification;

pub use check::{Checked, check};
pub use deviation::{Deviation, Deviations};
pub use error::Error;
pub use format::Format;
#[cfg(feature = "graphmode")]
pub use graph_mode::parse_input_type;
pub use inspection::{FunctionView, Inspection};
pub use interpreter::{Interpreter, InterpreterError, NamedTensor, SignatureRunner};
pub use model::Model;
#[cfg(any(feature = "onnx", feature = "tflite"))]
#[doc(hidden)]
pub use optimizer::Staged;
#[cfg(any(feature = "onnx", feature = "tflite"))]
pub use optimizer::{Census, Optimizer, Phase, Report, Target};
pub use options::Options;
pub use outputs::Outputs;
pub use port::{DeclaredSize, PartialShape, Port, PortKey};
pub use source::{Contents, FileInfo, Source, model_files, read, read_bytes};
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
#[cfg(feature = "json")]
pub use timeline::Timeline;
pub use verification::{Verdict, Verification};
