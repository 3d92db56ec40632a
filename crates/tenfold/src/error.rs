//! Why a model could not be opened, run or written.

use std::io;
use std::path::{Path, PathBuf};

use tenfold_ir::{Interruption, ParseError, PassError, Violation};
use tenfold_runtime::{EvalError, RunError};
use tenfold_tensor::TensorError;

/// Why a model could not be opened, run or written. Each message holds its whole cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Error {
    #[error("cannot open {path:?}: {cause}")]
    #[non_exhaustive]
    Open { path: PathBuf, cause: io::Error },
    #[error("cannot write {path:?}: {cause}")]
    #[non_exhaustive]
    Write { path: PathBuf, cause: io::Error },
    #[error(
        "nothing was written, since {0:?} is one of the files that were read: give another path"
    )]
    WouldDestroyInput(PathBuf),
    #[error(
        "nothing was written, since the result would replace its source but is not verified: {0}. Give another path, \
         or switch verification off"
    )]
    WouldReplaceUnverified(String),
    #[error("this is not a model in a format that this build of tenfold reads")]
    UnknownFormat,
    #[error("{0}")]
    NotAModel(&'static str),
    #[error("this is text, but not a model in the text form: {0}")]
    Text(ParseError),
    #[cfg(feature = "onnx")]
    #[error(transparent)]
    Onnx(#[from] tenfold_onnx::ReadError),
    #[cfg(feature = "onnx")]
    #[error(transparent)]
    OnnxWrite(#[from] tenfold_onnx::WriteError),
    #[cfg(feature = "paddle")]
    #[error(transparent)]
    Paddle(#[from] tenfold_paddle::ReadError),
    #[cfg(feature = "tflite")]
    #[error(transparent)]
    Tflite(#[from] tenfold_tflite::ReadError),
    #[cfg(feature = "tflite")]
    #[error(transparent)]
    TfliteWrite(#[from] tenfold_tflite::WriteError),
    #[cfg(feature = "graphmode")]
    #[error(transparent)]
    GraphMode(#[from] tenfold_graphmode::Error),
    #[error("a program is compiled for the types of its inputs, and {0} has none")]
    UntypedInput(String),
    #[error(
        "nothing was written, since the file would not match the source although no pass is at fault: {0}"
    )]
    WrongFile(String),
    #[error("the model is ill formed:{}", indented_lines(.0))]
    IllFormed(Vec<Violation>),
    #[error("{0}")]
    InvalidOption(String),
    #[error(transparent)]
    Pass(#[from] PassError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error("the model has no output {key}; it gives {known:?}")]
    #[non_exhaustive]
    UnknownOutput { key: String, known: Vec<String> },
    #[error("output {0:?} is not a tensor")]
    NotATensor(String),
    #[error(transparent)]
    Tensor(#[from] TensorError),
}

fn indented_lines(violations: &[Violation]) -> String {
    violations
        .iter()
        .map(|violation| format!("\n  {violation}"))
        .collect()
}

impl Error {
    /// Makes a failure to write this file an [`Error::Write`].
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Error {
        move |cause| Error::Write {
            path: path.into(),
            cause,
        }
    }

    /// The limit that stopped a run or the passes, if one did.
    pub fn interruption(&self) -> Option<&Interruption> {
        match self {
            Error::Run(error) => error.interruption(),
            Error::Pass(PassError::Interrupted(interruption)) => Some(interruption),
            _ => None,
        }
    }
}

impl From<EvalError> for Error {
    fn from(error: EvalError) -> Self {
        Error::Run(error.into())
    }
}
