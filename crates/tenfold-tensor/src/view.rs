//! The borrowed tensor.

use crate::element::Stored;
use crate::storage::{Elements, Storage};
use crate::tensor::{check_byte_count, check_element_count};
use crate::{DType, Element, Shape, Tensor, TensorError};

/// A row-major array whose elements someone else owns. They are always aligned.
#[derive(Clone, Debug)]
pub struct TensorView<'a> {
    dtype: DType,
    shape: Shape,
    elements: Elements<'a>,
}

impl<'a> TensorView<'a> {
    /// Borrows `elements`.
    pub fn new<T: Element>(shape: &[usize], elements: &'a [T]) -> Result<Self, TensorError> {
        check_element_count(shape, elements.len())?;
        Ok(TensorView::from_parts(T::DTYPE, shape, T::lend(elements)))
    }

    /// Borrows little-endian bytes, which must be aligned for the type. A `bool` is 0 or 1.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &'a [u8]) -> Result<Self, TensorError> {
        check_byte_count(dtype, shape, bytes.len())?;
        let alignment = match dtype {
            DType::C64 | DType::C128 => dtype.bits() / 16,
            _ => dtype.size().unwrap_or(1),
        };
        let is_aligned = bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(alignment);
        if dtype == DType::String || !is_aligned || (dtype == DType::Bool && !are_bools(bytes)) {
            return Err(TensorError::InvalidBytes(dtype));
        }
        Ok(TensorView::from_parts(dtype, shape, Elements::Bytes(bytes)))
    }

    pub(crate) fn from_parts(dtype: DType, shape: &[usize], elements: Elements<'a>) -> Self {
        TensorView {
            dtype,
            shape: Shape::from_slice(shape),
            elements,
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The elements' little-endian bytes. Strings have none.
    pub fn bytes(&self) -> &'a [u8] {
        match self.elements {
            Elements::Bytes(bytes) => bytes,
            Elements::Strings(_) => &[],
        }
    }

    /// The elements.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T], TensorError> {
        if self.dtype != T::DTYPE {
            return Err(TensorError::WrongType {
                expected: T::DTYPE,
                found: self.dtype,
            });
        }
        T::read(self.elements).ok_or(TensorError::InvalidBytes(self.dtype))
    }

    /// Copies the elements into a tensor.
    pub fn to_tensor(&self) -> Tensor {
        let storage = match self.elements {
            Elements::Bytes(bytes) => Storage::from_vec(bytes.to_vec()),
            Elements::Strings(strings) => String::store(strings.to_vec()),
        };
        Tensor::from_storage(self.dtype, &self.shape, storage)
    }
}

/// Whether each byte is 0 or 1. It never stops early, and so can be vectorized.
pub(crate) fn are_bools(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |bits, byte| bits | byte) <= 1
}
