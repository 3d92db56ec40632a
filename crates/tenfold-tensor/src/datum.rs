//! Anything that a model takes or gives.

use crate::{DType, Tensor, TensorError, TensorView};

/// Anything that a model takes or gives. Cloning shares the tensors' elements.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Datum {
    /// A tensor.
    Tensor(Tensor),
    /// A list of values of one type, whose shapes may differ.
    Sequence(Vec<Datum>),
    /// A value that may be absent.
    Optional(Option<Box<Datum>>),
    /// A map to numbers: a vector of keys, and a vector with the value of each.
    Map(Box<[Tensor; 2]>),
}

impl Datum {
    /// The tensor, if this is one.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Datum::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }
}

impl From<Tensor> for Datum {
    fn from(tensor: Tensor) -> Self {
        Datum::Tensor(tensor)
    }
}

/// An input to a run. Making one copies no elements.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum DatumRef<'a> {
    /// The caller's own memory.
    Borrowed(TensorView<'a>),
    /// A value that the run may keep or hand back.
    Shared(Datum),
}

impl<'a> DatumRef<'a> {
    /// A tensor of little-endian bytes. They are copied only if they are not aligned, or if a true `bool` is not 1.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &'a [u8]) -> Result<Self, TensorError> {
        match TensorView::from_bytes(dtype, shape, bytes) {
            Err(TensorError::InvalidBytes(_)) => {
                Tensor::from_bytes(dtype, shape, bytes.to_vec()).map(Into::into)
            }
            view => view.map(Into::into),
        }
    }

    /// The tensor, if this is one.
    pub fn view(&self) -> Option<TensorView<'_>> {
        match self {
            DatumRef::Borrowed(view) => Some(view.clone()),
            DatumRef::Shared(datum) => datum.as_tensor().map(Tensor::view),
        }
    }

    /// A value that outlives the borrow. Only borrowed elements are copied.
    pub fn to_datum(&self) -> Datum {
        match self {
            DatumRef::Borrowed(view) => view.to_tensor().into(),
            DatumRef::Shared(datum) => datum.clone(),
        }
    }
}

impl<'a> From<TensorView<'a>> for DatumRef<'a> {
    fn from(view: TensorView<'a>) -> Self {
        DatumRef::Borrowed(view)
    }
}

impl From<Datum> for DatumRef<'_> {
    fn from(datum: Datum) -> Self {
        DatumRef::Shared(datum)
    }
}

impl From<&Datum> for DatumRef<'_> {
    fn from(datum: &Datum) -> Self {
        DatumRef::Shared(datum.clone())
    }
}

impl From<Tensor> for DatumRef<'_> {
    fn from(tensor: Tensor) -> Self {
        DatumRef::Shared(tensor.into())
    }
}

impl From<&Tensor> for DatumRef<'_> {
    fn from(tensor: &Tensor) -> Self {
        tensor.clone().into()
    }
}
