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

mod model;
mod npy;
mod npy_header;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
mod npz;
mod places;
mod safetensors;
pub(crate) mod snapshot;
mod staged;
mod system;

use std::fs;
use std::path::{Path, PathBuf};

#[doc(hidden)]
pub use self::{
    model::ModelFiles,
    places::{Sources, find_beside, follow_links},
    snapshot::open_plain,
    staged::{FinishedFile, StagedFile, StagedModel},
};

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

fn attempt<T>(
    action: &'static str,
    path: &Path,
    job: impl FnOnce(&Path) -> Result<T, Cause>,
) -> Result<T, FileError> {
    job(path).map_err(|cause| FileError {
        action,
        path: path.to_owned(),
        cause: cause.to_string(),
    })
}

/// Reads a `.npy` file, in either axis order and either byte order. Byte strings must be UTF-8.
pub fn read_npy(path: impl AsRef<Path>) -> Result<Tensor, FileError> {
    attempt("read", path.as_ref(), |path| {
        npy::read(fs::read(path)?.into())
    })
}

/// Writes a `.npy` file, which appears whole or not at all. A tensor that NumPy cannot hold (`bf16`, `i4`, `u4`, or a
/// string that ends in a NUL) is refused.
pub fn write_npy(path: impl AsRef<Path>, tensor: &Tensor) -> Result<(), FileError> {
    attempt("write", path.as_ref(), |path| {
        Ok(npy::stage(path, tensor)?.commit()?)
    })
}

/// The same, short of putting the file at its path.
#[doc(hidden)]
pub fn stage_npy(path: &Path, tensor: &Tensor) -> Result<StagedFile, FileError> {
    attempt("write", path, |path| npy::stage(path, tensor))
}

/// Reads the arrays of a `.npz` file, stored or deflated, in the archive's order. The names lack the `.npy` suffix.
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub fn read_npz(path: impl AsRef<Path>) -> Result<Vec<(String, Tensor)>, FileError> {
    attempt("read", path.as_ref(), |path| {
        npz::read(&FileBytes::map(path)?)
    })
}

/// Reads a `.safetensors` file through [`FileBytes::map`]. The tensors come in the order of their data.
pub fn read_safetensors(path: impl AsRef<Path>) -> Result<Vec<(String, Tensor)>, FileError> {
    attempt("read", path.as_ref(), |path| {
        safetensors::read(&FileBytes::map(path)?)
    })
}
