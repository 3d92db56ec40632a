//! Runs networks on a GPU: through Metal on Apple hardware, and through Vulkan or DirectX 12 elsewhere.
//!
//! ```
//! use std::sync::Arc;
//!
//! use tenfold_gpu::{GpuDelegate, GpuOptions};
//! use tenfold_ir::{RunContext, Tensor};
//! use tenfold_runtime::{Interpreter, Program};
//!
//! let gpu = Arc::new(GpuDelegate::new(GpuOptions::default()));
//! // Without `fall_back`, a machine that has no GPU gives an error here.
//! let program = Program::builder("x: f32[n]; y = relu x; return y".parse()?).delegate(gpu).fall_back(true).build()?;
//! let x = Tensor::vector(vec![1.0f32, -2.0]);
//! let outputs = Interpreter::new(&program).run(&[x.into()], &RunContext::default())?;
//! assert_eq!(outputs, [Tensor::vector(vec![1.0f32, 0.0]).into()]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod adapters;
mod binding;
mod blueprint;
mod chains;
mod delegate;
mod device;
mod functions;
mod kernel;
mod lower;
mod options;
mod plan;
mod shader;
mod stopwatch;
#[cfg(test)]
mod tests;
mod transfer;
mod waiting;

pub use adapters::{Adapter, AdapterKind, adapters};
pub use delegate::{GpuDelegate, MetalDelegate};
pub use options::{GpuOptions, WaitType};

use tenfold_lower::Result;
