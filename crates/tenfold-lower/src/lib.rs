//! Turns a partition's nodes into a list of steps over buffers, for any delegate.
//!
//! Every value is a strided [`View`], so transposes, slices and most reshapes cost no step. Elementwise operators are
//! fused into [chains](Chain), behind the kernel that feeds them where there is one. A delegate is a [`Target`]: it says
//! which nodes it has kernels for, and how long a chain may be. The result is [plain data](Lowered) with open sizes.
//!
//! ```
//! use tenfold_lower::{BufferId, Element, View};
//! use tenfold_runtime::Size;
//!
//! let matrix = View::dense(BufferId(0), Element::FLOAT, &Size::all(&[2, 3]), &[0, 1]);
//! let transposed = matrix.permuted(&[1, 0]);
//! assert_eq!(transposed.strides, Size::all(&[1, 3]));
//! // Strides cannot flatten that, so a builder would copy it first.
//! assert!(transposed.reshaped(&Size::all(&[6])).is_none());
//! ```

mod arena;
mod builder;
mod chain;
mod expression;
mod fusion;
mod integer_sums;
mod lifetimes;
mod loops;
mod node;
pub mod operators;
mod plan;
mod target;
mod text;
mod view;
mod weights;

pub use arena::ArenaPlan;
pub use builder::Builder;
pub use chain::{Chain, Function, Link, Operand};
pub use expression::Expression;
pub use fusion::Tail;
pub use integer_sums::Rescaling;
pub use lifetimes::{Lifetime, lifetimes};
pub use loops::{Carried, Direction};
pub use node::{Node, Value};
pub use plan::{Action, Buffer, Loop, Lowered, Output, Place, Step, StoredConstant, Task};
pub use target::{Append, ChainLimit, Elementwise, Kernel, Role, Target};
pub use view::{Affine, BufferId, Element, Order, View, row_major};
pub use weights::WeightCache;

use tenfold_ir::RunContext;
use tenfold_runtime::{EvalError, Partition};

/// What lowering gives.
pub type Result<T> = std::result::Result<T, EvalError>;

/// Lowers nodes for which the target has roles, and gives the target back.
pub fn lower<T: Target>(
    partition: &Partition<'_>,
    target: T,
    cx: &RunContext,
) -> Result<(Lowered<T::Kernel>, T)> {
    let mut builder = Builder::new(partition, target, cx);
    builder.lower_nodes(&partition.nodes, &partition.outputs)?;
    builder.finish()
}
