//! One plain kernel for each operator, and an evaluator made of them.
//!
//! These kernels say what an operator means. They fold constants, run whatever no delegate takes, and are what tuned
//! kernels are tested against. Sums are kept in `f64`, so they are the more exact side of such a comparison. Integer
//! arithmetic wraps.
//!
//! ```
//! use tenfold_ir::{BinaryOp, Op, RunContext, Tensor};
//!
//! let (a, b) = (Tensor::vector(vec![1.0f32, 2.0]), Tensor::scalar(0.5f32));
//! let inputs = [Some(a.into()), Some(b.into())];
//! let sum = tenfold_ops::evaluate(&Op::binary(BinaryOp::Add), &inputs, 1, &RunContext::default())?;
//! assert_eq!(sum, [Tensor::vector(vec![1.5f32, 2.5]).into()]);
//! # Ok::<(), tenfold_ops::EvalError>(())
//! ```
//!
//! [`evaluate`] applies one operator, [`run_node`] runs any node for a [`Host`], and an [`Evaluator`] runs a module.

mod arguments;
mod assembly;
mod control;
mod custom;
mod error;
mod evaluator;
mod kernels;
mod loops;
mod memo;
mod number;
mod schedule;
mod state;
mod strides;

#[doc(hidden)]
pub use control::{Host, run_node};
pub use custom::CustomKernels;
pub use error::EvalError;
pub use evaluator::Evaluator;
pub use kernels::evaluate;
#[doc(hidden)]
pub use kernels::{EinsumLabels, Label, Taps, edit_sequence, evaluate_with, resize_taps};
#[doc(hidden)]
pub use memo::Memo;
#[doc(hidden)]
pub use state::State;
