//! The tuned CPU delegate.
//!
//! It chooses a SIMD kernel for each step that `tenfold-lower` makes of a partition. For each set of sizes it then
//! makes those kernels, joins neighbours that gain from it into bands, and places the buffers in one arena.
//!
//! ```
//! use std::sync::Arc;
//!
//! use tenfold_cpu::{CpuDelegate, CpuOptions};
//! use tenfold_ir::{RunContext, Tensor};
//! use tenfold_runtime::{Interpreter, Program};
//!
//! let module = "x: f32[n, 2]; p = matmul x, f32[2, 1] [1, -1]; y = relu p; return y".parse()?;
//! let cpu = CpuDelegate::new(CpuOptions::default().with_threads(2))?;
//! let program = Program::builder(module).delegate(Arc::new(cpu)).build()?;
//!
//! let x = Tensor::new(&[2, 2], vec![5.0f32, 2.0, 2.0, 5.0])?;
//! let outputs = Interpreter::new(&program).run(&[x.into()], &RunContext::default())?;
//! assert_eq!(outputs, [Tensor::new(&[2, 1], vec![3.0f32, 0.0])?.into()]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bind;
mod cache;
mod delegate;
mod functions;
mod indexed;
mod kernel;
mod lower;
mod method;
mod number;
mod outputs;
mod plan;
mod region;
mod scatters;
mod shared_rows;
mod typed_functions;
mod weights;

pub use delegate::{CpuDelegate, CpuOptions, Precision, UnavailableIsa};
pub use tenfold_kernels::Isa;
