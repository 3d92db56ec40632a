//! What can go wrong.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use tenfold::tensor::{TensorError, printable};

/// Why a folder could not be opened, or text not be generated. The message names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file is missing, or does not hold what its name says.
    #[error("cannot read {}: {}", printable(&path.to_string_lossy()), printable(cause))]
    File {
        /// The file or the folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The model does not generate text, or not in a way that is known.
    #[error("{}", printable(.0))]
    Unsuitable(String),
    /// The prompt or a setting does not suit the model.
    #[error("{}", printable(.0))]
    Request(String),
    /// The prompt is longer than the model can take.
    #[error("the prompt has {tokens} tokens, but the model's context holds only {context}")]
    TooLong {
        /// Those of the prompt.
        tokens: usize,
        /// The most that the model takes.
        context: usize,
    },
    /// A model could not be opened, or its run failed.
    #[error(transparent)]
    Model(#[from] tenfold::Error),
}

impl Error {
    pub(crate) fn in_file(path: &Path, cause: impl Display) -> Error {
        Error::File {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

impl From<TensorError> for Error {
    fn from(error: TensorError) -> Error {
        Error::Model(error.into())
    }
}
