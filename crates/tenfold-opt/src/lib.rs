//! The passes that make a graph smaller and faster: constant folding, shape arithmetic, rewrites and fusions.
//!
//! ```
//! let text = "x: f32[n, 4]; a = identity x; s = sigmoid a; y = mul a, s; return y";
//! let mut module: tenfold_ir::Module = text.parse()?;
//! tenfold_opt::optimize(&mut module)?;
//! assert_eq!(module.functions[0].graph.to_string(), "x: f32[n, 4]\ny: f32[n, 4] = silu x\nreturn y\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The current [`PassContext`](tenfold_ir::PassContext) chooses the passes, and holds the settings [`Purpose`] and
//! [`FoldBudget`].

mod copy;
mod cutting;
mod driver;
mod interface;
mod passes;
mod patterns;
mod queries;
mod scoped;
mod settings;
mod side_by_side;
pub mod verify;

pub use interface::{ApplyInterface, Interface};
pub use passes::{FoldSparseToDensePass, optimize, passes, pipeline};
pub use settings::{FoldBudget, Purpose};
#[doc(hidden)]
pub use side_by_side::side_by_side;
