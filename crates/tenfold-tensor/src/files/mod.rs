//! Tensor files: `.npy`, `.npz` and `.safetensors`.
//!
//! ```
//! use tenfold_tensor::{Tensor, files};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("scores.npy");
//! let scores = Tensor::vector(vec![0.25f32, 0.75]);
//! files::write_npy(&path, &scores)?;
//! assert_eq!(files::read_npy(&path)?, scores);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod npy;
mod npy_header;
mod npz;
mod safetensors;
mod staged;

use std::fs;
use std::path::{Path, PathBuf};

#[doc(hidden)]
pub use staged::StagedFile;

use crate::{FileBytes, Tensor, printable};

/// Why a tensor file could not be read or written. The message names the file and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action} {}: {}", printable(&path.to_string_lossy()), printable(cause))]
pub struct FileError {
    action: &'static str,
    path: PathBuf,
    cause: String,
}

impl FileError {
    /// The file at fault.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

type Cause = Box<dyn std::error::Error>;

fn attempt<T>(action: &'static str, path: &Path, job: impl FnOnce(&Path) -> Result<T, Cause>) -> Result<T, FileError> {
    job(path).map_err(|cause| FileError { action, path: path.to_owned(), cause: cause.to_string() })
}

/// Reads a `.npy` file, in either axis order and either byte order. Byte strings must be UTF-8.
///
/// The file is not mapped, so it may be overwritten while the tensor lives.
pub fn read_npy(path: impl AsRef<Path>) -> Result<Tensor, FileError> {
    attempt("read", path.as_ref(), |path| npy::read(fs::read(path)?.into()))
}

/// Writes a `.npy` file. A tensor that NumPy cannot hold (`bf16`, `i4`, `u4`, or a string that ends in a NUL) is
/// refused before the file is touched.
pub fn write_npy(path: impl AsRef<Path>, tensor: &Tensor) -> Result<(), FileError> {
    attempt("write", path.as_ref(), |path| npy::write(path, tensor))
}

/// Reads the arrays of a `.npz` file, stored or deflated, in the archive's order. The names lack the `.npy` suffix.
pub fn read_npz(path: impl AsRef<Path>) -> Result<Vec<(String, Tensor)>, FileError> {
    attempt("read", path.as_ref(), |path| npz::read(&FileBytes::map(path)?))
}

/// Maps a `.safetensors` file, on the terms of [`FileBytes::map`]. The tensors point into it and come in the order of
/// their data.
pub fn read_safetensors(path: impl AsRef<Path>) -> Result<Vec<(String, Tensor)>, FileError> {
    attempt("read", path.as_ref(), |path| safetensors::read(&FileBytes::map(path)?))
}
