//! Shows that a changed module still gives its source's answers, and finds the pass at fault when it does not.
//!
//! ```
//! use tenfold_ir::Module;
//! use tenfold_opt::verify::{ReferenceEngine, Verifier};
//!
//! let source: Module = "x: f32[n]; y = add x, x; return y".parse()?;
//! let verifier = Verifier::new(&ReferenceEngine, &source, None)?;
//! assert!(verifier.compare(&"x: f32[n]; y = mul x, 2.0; return y".parse()?).is_ok());
//! assert!(verifier.compare(&"x: f32[n]; y = mul x, x; return y".parse()?).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bisect;
mod closeness;
mod engine;
mod filler;
mod jitter;
mod noise;
mod parting;
mod pieces;
mod roles;
mod samples;
mod sizes;
#[cfg(test)]
mod tests;
mod verifier;

pub use bisect::{DroppedPass, GuardedPipeline};
pub use engine::{Engine, Inputs, ReferenceEngine, Session};
pub use parting::Parting;
pub use samples::generate_inputs;
pub use verifier::{Agreement, Verifier, VerifyError};
