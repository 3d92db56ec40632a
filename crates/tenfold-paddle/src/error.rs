//! Why a model could not be read.

use tenfold_ir::expr::BuildError;

/// Why a model could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The program, its weights or its folder could not be opened.
    #[error("cannot read {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: std::path::PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The files are damaged, or are not those of one Paddle model.
    #[error("{0}")]
    Refused(String),
    /// An operation breaks its operator's rules, or is a variant that tenfold does not read.
    #[error("`{operation}`: {cause}")]
    #[non_exhaustive]
    Operation {
        /// The operation, as Paddle prints it.
        operation: String,
        /// What is wrong with it.
        cause: String,
    },
}

impl From<BuildError> for ReadError {
    fn from(error: BuildError) -> ReadError {
        ReadError::Refused(error.to_string())
    }
}

macro_rules! refuse {
    ($($cause:tt)*) => { return Err($crate::ReadError::Refused(format!($($cause)*))) };
}

pub(crate) use refuse;
