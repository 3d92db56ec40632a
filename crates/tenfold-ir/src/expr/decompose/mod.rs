//! Operators spelled out in simpler ones.
//!
//! A reader uses these for what its format has and the graph lacks, and a writer for the reverse. Each does one step:
//! [`swish`] may give a `silu`, which a writer then replaces by [`silu`].

mod activations;
mod arrays;
mod attention;
mod elementwise;
mod layers;
mod sampling;

pub use activations::*;
pub use arrays::*;
pub use attention::*;
pub use elementwise::*;
pub use layers::*;
pub use sampling::*;
