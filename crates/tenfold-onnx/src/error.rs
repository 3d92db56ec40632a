//! Why a file could not be read or written.

use std::io;
use std::path::{Path, PathBuf};

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The model, or a file of its weights, could not be opened.
    #[error("cannot read {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The bytes are not ONNX, break one of its rules, or use something that tenfold cannot represent.
    #[error("{0}")]
    Refused(String),
}

impl ReadError {
    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> ReadError {
        move |cause| ReadError::Io {
            path: path.into(),
            cause,
        }
    }

    /// Says where in the model the fault lies.
    pub(crate) fn within(self, place: impl std::fmt::Display) -> ReadError {
        match self {
            ReadError::Refused(cause) => ReadError::Refused(format!("{place}: {cause}")),
            other => other,
        }
    }

    pub(crate) fn caused_by(cause: impl std::fmt::Display) -> ReadError {
        ReadError::Refused(cause.to_string())
    }
}

/// Why a model could not be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WriteError {
    /// A file could not be written. What was at the path is still there.
    #[error("cannot write {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The model's path.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The module holds something that ONNX, at the module's operator set, cannot say.
    #[error("{0}")]
    Inexpressible(String),
}

tenfold_ir::write_error_conversions!(WriteError);

macro_rules! inexpressible {
    ($($cause:tt)*) => { return Err($crate::WriteError::Inexpressible(format!($($cause)*))) };
}

macro_rules! refuse {
    ($($cause:tt)*) => { return Err($crate::ReadError::Refused(format!($($cause)*)).into()) };
}

pub(crate) use {inexpressible, refuse};
