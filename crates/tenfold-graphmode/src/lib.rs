//! Compiles a MindSpore network from its Python source to a graph, as MindSpore's graph mode does. No Python is needed.
//!
//! What is known at compile time is decided there, type checks included, and the rest becomes the graph.
//!
//! ```
//! use tenfold_graphmode::{Class, Program, Value};
//! use tenfold_ir::DType;
//!
//! let source = "
//! from mindspore import nn, Tensor
//!
//! class Net(nn.Cell):
//!     def construct(self, x):
//!         return x.sum(axis=1) / 2, isinstance(x, (int, Tensor))
//! ";
//! let compiled = Program::from_source(source).compile(&[Value::tensor(DType::I32, &[4, 3])])?;
//! assert_eq!(compiled.result, Value::Tuple(vec![Value::tensor(DType::F32, &[4]), Value::Bool(true)]));
//!
//! // A question about types needs no Python.
//! assert!(Value::Bool(true).is_instance(&Class::Int.into())?);
//! assert_eq!(tenfold_graphmode::promote(DType::I64, DType::F16), Some(DType::F16));
//! # Ok::<(), tenfold_graphmode::Error>(())
//! ```
//!
//! A program can reach nothing but the Python files in its own folder, and its time and memory are bounded.

mod error;
mod fault;
mod flow;
mod library;
mod limits;
mod natives;
mod network;
mod program;
mod python;
mod session;
mod source;
mod tensors;
mod value;
mod weights;

pub use error::{Error, Location};
#[doc(hidden)]
pub use library::known_operators;
pub use program::{Compiled, Program};
pub use tensors::promote;
pub use value::{Class, Value};
pub use weights::Weights;
