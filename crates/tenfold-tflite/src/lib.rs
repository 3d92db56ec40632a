//! Reads and writes TFLite and Circle models.
//!
//! ```
//! use tenfold_ir::{DType, Graph, Module, Op, Type, UnaryOp};
//! use tenfold_tflite::Dialect;
//!
//! let mut graph = Graph::new();
//! let x = graph.add_input(graph.root(), "x", Type::tensor(DType::F32, [1, 3]));
//! let y = graph.at_end(graph.root()).op(Op::unary(UnaryOp::Relu), &[x])?;
//! graph.set_outputs(graph.root(), &[y]);
//!
//! let bytes = tenfold_tflite::to_bytes(&Module::from_graph(graph), Dialect::Circle)?;
//! assert_eq!(Dialect::of(&bytes), Some(Dialect::Circle));
//! let graph = &tenfold_tflite::read_bytes(bytes)?.functions[0].graph;
//! assert_eq!(graph.ty(graph.outputs()[0]).to_string(), "f32[1, 3]");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod calibration;
mod error;
mod file;
mod kept;
mod read;
mod resizing;
mod write;

pub use error::{ReadError, WriteError};
pub use file::{Dialect, Signature, recognizes};
#[doc(hidden)]
pub use kept::default_shape;
pub use kept::signatures;
#[doc(hidden)]
pub use read::{
    ListedSubgraph, ListedTensor, is_variable_tensor, known_operators, list_tensors,
    with_all_outputs,
};
pub use read::{read, read_bytes, read_resized};
#[doc(hidden)]
pub use write::{operator_counts, stage};
pub use write::{to_bytes, write};
