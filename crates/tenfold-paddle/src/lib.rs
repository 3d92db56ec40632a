//! Reads PaddlePaddle's inference models: a `.pdmodel` or Paddle 3's `.json`, with its `.pdiparams`.
//!
//! ```
//! let program = r##"{"base_code": {"magic": "pir", "version": 4}, "program": {"regions": [{"blocks": [{"ops": [
//!     {"#": "1.data", "A": [{"N": "name", "AT": {"#": "0.a_str", "D": "x"}}],
//!      "O": [{"%": 1, "TT": {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [2, 3]]}}]},
//!     {"#": "1.relu", "I": [{"%": 1}], "O": [{"%": 2}]},
//!     {"#": "1.fetch", "I": [{"%": 2}], "A": [{"N": "col", "AT": {"#": "0.a_i32", "D": 0}}]}
//! ]}]}]}}"##;
//! let module = tenfold_paddle::read_bytes(program.as_bytes(), None)?;
//! let graph = &module.functions[0].graph;
//! assert_eq!(graph.ty(graph.outputs()[0]).to_string(), "f32[2, 3]");
//! # Ok::<(), tenfold_paddle::ReadError>(())
//! ```
//!
//! Every known operator becomes common ones, so the module can be written in any format. An unknown one stays opaque,
//! in the domain `paddle`.

#![forbid(unsafe_code)]

mod error;
mod file;
mod lower;
mod operators;
mod program;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use error::ReadError;
pub use file::{find_program, recognizes, weights_path};
use tenfold_ir::Module;
use tenfold_tensor::FileBytes;

type Result<T, E = ReadError> = std::result::Result<T, E>;

/// Each operator that is read, with the format that has it under this name.
#[doc(hidden)]
pub fn known_operators() -> impl Iterator<Item = (&'static str, &'static str)> {
    operators::all()
        .map(|((dialect, name), _)| (if dialect == program::Dialect::Pir { ".json" } else { ".pdmodel" }, name))
}

/// Reads a program's file, or [the one in a folder](find_program), with [the weights beside it](weights_path). They
/// point into the mapped file.
pub fn read(path: impl AsRef<Path>) -> Result<Module> {
    let map = |path: &Path| FileBytes::map(path).map_err(|cause| ReadError::Io { path: path.into(), cause });
    let path = find_program(path.as_ref())?;
    let program = file::parse(&map(&path)?)?;
    let beside = weights_path(&path);
    let weights = match program.weights.is_empty() {
        true => FileBytes::default(),
        false if beside.exists() => map(&beside)?,
        false => error::refuse!("{beside:?} is missing; it holds the model's weights, so put it beside the model"),
    };
    lower::module(&program, file::weights(&program, &weights)?)
}

/// Reads a program in memory, with the content of its `.pdiparams` unless it has no weights.
pub fn read_bytes(program: &[u8], weights: Option<FileBytes>) -> Result<Module> {
    let program = file::parse(program)?;
    if weights.is_none() && !program.weights.is_empty() {
        error::refuse!("this Paddle program needs the weights of its .pdiparams file, so open it by its path");
    }
    lower::module(&program, file::weights(&program, &weights.unwrap_or_default())?)
}
