//! What can go wrong.

use tenfold::ir::expr::BuildError;
use tenfold::tensor::TensorError;

/// Why nothing was written. The message names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A sample cannot be read, or does not suit the model.
    #[error("sample {name:?} cannot be used: {cause}")]
    Sample {
        /// The name that it was given.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The model or the settings do not allow it.
    #[error("{0}")]
    Unsuitable(String),
    /// No choice of precisions keeps the error within the budget.
    #[error(
        "nothing was written, since the best error reached is {reached:.4}, which is not safely within the budget of \
         {budget}. The layers most to blame are {layers:?}"
    )]
    OverBudget {
        /// The least error that was measured.
        reached: f64,
        /// The most that was allowed.
        budget: f64,
        /// The most sensitive ones first.
        layers: Vec<String>,
    },
    /// A model could not be run or written.
    #[error(transparent)]
    Model(#[from] tenfold::Error),
}

impl From<TensorError> for Error {
    fn from(error: TensorError) -> Error {
        Error::Model(error.into())
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Error {
        Error::Unsuitable(format!("a layer cannot be quantized: {error}"))
    }
}
