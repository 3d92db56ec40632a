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

use std::io::ErrorKind;
use std::path::Path;

pub use error::ReadError;
pub use file::{find_program, recognizes, weights_path};
use tenfold_ir::Module;
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::ModelFiles;

type Result<T, E = ReadError> = std::result::Result<T, E>;

const NEEDS_PATH: &str =
    "this Paddle program needs the weights of its .pdiparams file, so open it by its path";

/// Each operator that is read, with the format that has it under this name.
#[doc(hidden)]
pub fn known_operators() -> impl Iterator<Item = (&'static str, &'static str)> {
    operators::all().map(|((dialect, name), _)| {
        (
            if dialect == program::Dialect::Pir {
                ".json"
            } else {
                ".pdmodel"
            },
            name,
        )
    })
}

/// Reads a program's file, or [the one in a folder](find_program), with [the weights beside it](weights_path).
pub fn read(path: impl AsRef<Path>) -> Result<Module> {
    let path = find_program(path.as_ref())?;
    read_files(&mut ModelFiles::open(&path).map_err(|cause| ReadError::Io { path, cause })?)
}

/// Reads a program from its files, which gain that of its weights.
#[doc(hidden)]
pub fn read_files(files: &mut ModelFiles) -> Result<Module> {
    read_resized(files, &[])
}

/// The same as if some inputs, given by name, had other shapes than the program declares, which Paddle allows. A size
/// that the program leaves dynamic stays so.
#[doc(hidden)]
pub fn read_resized(files: &mut ModelFiles, shapes: &[(&str, &[usize])]) -> Result<Module> {
    let mut program = file::parse(files.model())?;
    for &(input, shape) in shapes {
        program.resize_input(input, shape);
    }
    let weights = if program.weights.is_empty() {
        FileBytes::default()
    } else {
        weights_beside(files)?
    };
    let mut module = lower::module(&program, file::weights(&program, &weights)?)?;
    module.metadata.sources = files.sources().clone();
    Ok(module)
}

fn weights_beside(files: &mut ModelFiles) -> Result<FileBytes> {
    if files.name().as_os_str().is_empty() {
        error::refuse!("{NEEDS_PATH}");
    }
    let location = weights_path(files.name());
    let path = files.path_beside(&location);
    match files.beside(&location) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            error::refuse!(
                "{path:?} is missing; it holds the model's weights, so put it beside the model"
            )
        }
        outcome => outcome.map_err(|cause| ReadError::Io { path, cause }),
    }
}

/// Reads a program in memory, with the content of its `.pdiparams` unless it has no weights.
pub fn read_bytes(program: &[u8], weights: Option<FileBytes>) -> Result<Module> {
    let program = file::parse(program)?;
    if weights.is_none() && !program.weights.is_empty() {
        error::refuse!("{NEEDS_PATH}");
    }
    lower::module(
        &program,
        file::weights(&program, &weights.unwrap_or_default())?,
    )
}
