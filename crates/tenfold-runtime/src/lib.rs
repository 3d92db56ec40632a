//! Runs a module on delegates.
//!
//! A [`Program`] is immutable and shared. Each caller runs it through an [`Interpreter`] of its own. The first run at
//! a new set of input shapes makes a plan: shape arithmetic is done once, known branches are chosen, and what is left
//! is divided among the [`Delegate`]s. What none of them takes falls to the reference kernels.
//!
//! ```
//! use tenfold_ir::{RunContext, Tensor};
//! use tenfold_runtime::{Interpreter, Program};
//!
//! let program = Program::builder("x: f32[n]; y = neg x; return y".parse()?).build()?;
//! let x = Tensor::vector(vec![1.0f32, -2.0]);
//! let outputs = Interpreter::new(&program).run(&[x.into()], &RunContext::default())?;
//! assert_eq!(outputs, [Tensor::vector(vec![-1.0f32, 2.0]).into()]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod constant;
mod delegate;
mod error;
mod execute;
mod inputs;
mod interpreter;
mod memory;
mod operands;
mod plan;
mod profile;
mod program;
#[cfg(test)]
mod tests;
mod trace;

pub use constant::Constant;
pub use delegate::{Call, Delegate, Partition, Plan};
pub use error::RunError;
pub use interpreter::Interpreter;
#[doc(hidden)]
pub use memory::{ArenaPlan, Lifetime};
#[doc(hidden)]
pub use operands::{BlockMoves, SliceRange};
pub use profile::{Profile, Refusal, StepProfile, Work};
pub use program::{Program, ProgramBuilder};
pub use tenfold_ops::{CustomKernels, EvalError};
pub use trace::{StaticId, StaticNode, StaticValue, Trace};
