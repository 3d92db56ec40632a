//! Why a tensor could not be made or read.

use crate::DType;

/// Why a tensor could not be made or read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum TensorError {
    #[error("shape {shape:?} holds {expected} elements, but {found} were given")]
    #[non_exhaustive]
    ElementCount {
        shape: Vec<usize>,
        expected: usize,
        found: usize,
    },
    #[error("{dtype}{shape:?} takes {expected} bytes, but {found} were given")]
    #[non_exhaustive]
    ByteCount {
        dtype: DType,
        shape: Vec<usize>,
        expected: usize,
        found: usize,
    },
    #[error("shape {0:?} is too large to address")]
    TooLarge(Vec<usize>),
    /// Two tensors do not follow each other in memory along an axis.
    #[error(
        "a tensor of shape {more:?} cannot be appended to one of shape {shape:?} along axis {axis}"
    )]
    #[non_exhaustive]
    CannotAppend {
        shape: Vec<usize>,
        more: Vec<usize>,
        axis: usize,
    },
    #[error("expected elements of type {expected}, found {found}")]
    #[non_exhaustive]
    WrongType { expected: DType, found: DType },
    #[error("elements of type {found} cannot be read as {wanted}")]
    #[non_exhaustive]
    NotConvertible { wanted: &'static str, found: DType },
    #[error("the bytes are not aligned for {0}, or are not valid values of it")]
    InvalidBytes(DType),
}
