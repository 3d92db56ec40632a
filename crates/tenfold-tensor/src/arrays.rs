//! Conversions to and from `ndarray`.
//!
//! `ndarray` bounds a shape exactly as [`element_count`](crate::element_count) does, so an array always converts.

use ndarray::{Array, ArrayBase, ArrayD, ArrayView, ArrayViewD, Data, Dimension};

use crate::{DatumRef, Element, Shape, Tensor, TensorError, TensorView};

impl Tensor {
    /// Borrows the elements as an array, aligned as [`as_slice`](Self::as_slice) aligns them.
    ///
    /// ```
    /// use tenfold_tensor::{Tensor, ndarray::array};
    ///
    /// let tensor = Tensor::from(array![[1, 2], [3, 4]]);
    /// assert_eq!(tensor.array_view::<i32>()?[[1, 0]], 3);
    /// # Ok::<(), tenfold_tensor::TensorError>(())
    /// ```
    pub fn array_view<T: Element>(&self) -> Result<ArrayViewD<'_, T>, TensorError> {
        ArrayView::from_shape(self.shape(), self.as_slice()?)
            .map_err(|_| TensorError::TooLarge(self.shape().to_vec()))
    }

    /// Copies the elements into an array.
    pub fn to_array<T: Element>(&self) -> Result<ArrayD<T>, TensorError> {
        Ok(self.array_view()?.to_owned())
    }
}

fn copy_in_logical_order<T: Element, D: Dimension>(array: &ArrayView<'_, T, D>) -> Tensor {
    Tensor::from_storage(
        T::DTYPE,
        array.shape(),
        T::store(array.iter().cloned().collect()),
    )
}

/// Takes over the elements of an array in standard layout, and copies those of any other.
impl<T: Element, D: Dimension> From<Array<T, D>> for Tensor {
    fn from(array: Array<T, D>) -> Self {
        if !array.is_standard_layout() {
            return copy_in_logical_order(&array.view());
        }
        let shape = Shape::from_slice(array.shape());
        let len = array.len();
        // An array that was sliced in place still owns the elements that were cut off.
        let (mut elements, first) = array.into_raw_vec_and_offset();
        elements.drain(..first.unwrap_or(0));
        elements.truncate(len);
        Tensor::from_storage(T::DTYPE, &shape, T::store(elements))
    }
}

impl<T: Element, D: Dimension> From<Array<T, D>> for DatumRef<'_> {
    fn from(array: Array<T, D>) -> Self {
        Tensor::from(array).into()
    }
}

/// Borrows a view in standard layout, and copies any other.
impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for DatumRef<'a> {
    fn from(array: ArrayView<'a, T, D>) -> Self {
        match array.to_slice() {
            Some(elements) => {
                TensorView::from_parts(T::DTYPE, array.shape(), T::lend(elements)).into()
            }
            None => copy_in_logical_order(&array).into(),
        }
    }
}

/// Borrows an array in standard layout, and copies any other.
impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> From<&'a ArrayBase<S, D>> for DatumRef<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}
