//! Why a file could not be read or written.

use std::io;
use std::path::PathBuf;

use tenfold_ir::expr::BuildError;

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The model could not be opened.
    #[error("cannot read {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The bytes are not such a model, break one of its rules, or use something that tenfold cannot represent.
    #[error("{0}")]
    Refused(String),
}

impl From<BuildError> for ReadError {
    fn from(error: BuildError) -> ReadError {
        ReadError::Refused(error.to_string())
    }
}

impl ReadError {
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
    /// The file could not be written. What was at the path is still there.
    #[error("cannot write {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The model's path.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The module holds something that the format cannot say.
    #[error("{0}")]
    Inexpressible(String),
}

tenfold_ir::write_error_conversions!(WriteError);

macro_rules! inexpressible {
    ($($cause:tt)*) => { return Err($crate::WriteError::Inexpressible(format!($($cause)*))) };
}

macro_rules! refuse {
    ($($cause:tt)*) => { return Err($crate::ReadError::Refused(format!($($cause)*))) };
}

pub(crate) use {inexpressible, refuse};
