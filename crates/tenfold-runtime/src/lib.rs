//! Runs a module on delegates.
//!
//! A [`Program`] is immutable and shared. Each caller runs it through an [`Interpreter`] of its own. The first run makes
//! a plan: shape arithmetic is set apart, known branches are chosen, and what is left is divided among the
//! [`Delegate`]s. What none of them takes falls to the reference kernels. The plan leaves dynamic [sizes](Size) open, so
//! that a run at other sizes only binds their numbers.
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
mod plan;
mod profile;
mod program;
mod sizes;
mod slices;
#[cfg(test)]
mod tests;
mod trace;

pub use constant::Constant;
pub use delegate::{Call, Delegate, Partition, Plan};
pub use error::RunError;
pub use interpreter::Interpreter;
pub use profile::{Profile, Refusal, StepProfile, Work};
pub use program::{Program, ProgramBuilder};
pub use sizes::{ConcreteNode, ConcreteOperand, Numbers, Rule, Size, SizeNames, Sizes};
pub use slices::SliceRange;
pub use tenfold_ops::{CustomKernels, EvalError};
pub use trace::{Body, StaticId, StaticNode, StaticValue, Trace};
