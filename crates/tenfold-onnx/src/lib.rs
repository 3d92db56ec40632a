//! Reads ONNX models into tenfold's graph, and writes them back. Weights point into a mapped copy of the file.
//!
//! ```
//! let module: tenfold_ir::Module = "x: f32[batch, 3]; y = relu x; return y".parse()?;
//! let bytes = tenfold_onnx::to_bytes(&module)?;
//! assert_eq!(tenfold_onnx::read_bytes(bytes)?.functions[0].output_names, ["y"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`read()`] and [`write()`] do the same with files, and also handle weights that lie beside the model.

mod census;
mod datum;
mod engine;
mod error;
mod header;
mod names;
mod proto;
mod read;
mod tensors;
mod types;
mod write;

#[doc(hidden)]
pub use datum::stage_datum;
pub use datum::{read_datum, write_datum};
pub use error::{ReadError, WriteError};
pub use header::Header;
#[doc(hidden)]
pub use read::{known_operators, read_files};
pub use read::{read, read_bytes};
#[doc(hidden)]
pub use types::{code as element_code, dtype as element_type};
#[doc(hidden)]
pub use write::{operator_counts, side_files, stage};
pub use write::{to_bytes, write};
