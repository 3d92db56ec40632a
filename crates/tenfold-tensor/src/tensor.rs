//! The shared, immutable tensor.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use crate::deferred::{Deferred, DeferredElements};
use crate::storage::{Elements, Growing, Storage};
use crate::{DType, Element, FileBytes, TensorError, TensorView, bf16, f16};

/// The sizes of a tensor's dimensions. It allocates nothing up to rank 6.
pub type Shape = smallvec::SmallVec<[usize; 6]>;

/// The number of elements in a shape. The dimensions that are not 0 must have a product that fits an `isize`, so
/// that strides and partial products of an accepted shape cannot overflow.
pub fn element_count(shape: &[usize]) -> Result<usize, TensorError> {
    let product = shape.iter().try_fold(1isize, |product, &dim| {
        product.checked_mul(dim.max(1).try_into().ok()?)
    });
    match product {
        Some(_) => Ok(shape.iter().product()),
        None => Err(TensorError::TooLarge(shape.to_vec())),
    }
}

pub(crate) fn check_element_count(shape: &[usize], found: usize) -> Result<(), TensorError> {
    match element_count(shape)? {
        expected if expected == found => Ok(()),
        expected => Err(TensorError::ElementCount {
            shape: shape.to_vec(),
            expected,
            found,
        }),
    }
}

pub(crate) fn check_byte_count(
    dtype: DType,
    shape: &[usize],
    found: usize,
) -> Result<(), TensorError> {
    match dtype
        .bytes_for(element_count(shape)?)
        .ok_or_else(|| TensorError::TooLarge(shape.to_vec()))?
    {
        expected if expected == found => Ok(()),
        expected => Err(TensorError::ByteCount {
            dtype,
            shape: shape.to_vec(),
            expected,
            found,
        }),
    }
}

/// An immutable array in row-major order. Cloning and reshaping share the elements.
///
/// Two tensors are equal when their types, shapes and bits are: a NaN equals itself, and 0.0 differs from -0.0.
#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    shape: Shape,
    storage: Arc<Storage>,
}

impl Tensor {
    /// Takes over `elements`, without a copy.
    pub fn new<T: Element>(shape: &[usize], elements: Vec<T>) -> Result<Self, TensorError> {
        check_element_count(shape, elements.len())?;
        Ok(Tensor::from_storage(T::DTYPE, shape, T::store(elements)))
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(element: T) -> Self {
        Tensor::from_storage(T::DTYPE, &[], T::store(vec![element]))
    }

    /// A tensor of rank 1.
    pub fn vector<T: Element>(elements: Vec<T>) -> Self {
        Tensor::from_storage(T::DTYPE, &[elements.len()], T::store(elements))
    }

    /// Points at little-endian bytes, which need not be aligned. Any byte but 0 is a true `bool`.
    pub fn from_bytes(
        dtype: DType,
        shape: &[usize],
        bytes: impl Into<FileBytes>,
    ) -> Result<Self, TensorError> {
        if dtype == DType::String {
            return Err(TensorError::InvalidBytes(dtype));
        }
        let bytes = bytes.into();
        check_byte_count(dtype, shape, bytes.len())?;
        if dtype == DType::Bool && !crate::view::are_bools(&bytes) {
            return Tensor::new(shape, bytes.iter().map(|&byte| byte != 0).collect());
        }
        Ok(Tensor::from_storage(
            dtype,
            shape,
            Storage::from_bytes(bytes),
        ))
    }

    /// A tensor of numbers that are put in row-major order only when they are first asked for.
    #[doc(hidden)]
    pub fn deferred(
        dtype: DType,
        shape: &[usize],
        source: Box<dyn Deferred>,
    ) -> Result<Self, TensorError> {
        if dtype.size().is_none() || dtype == DType::Bool {
            return Err(TensorError::InvalidBytes(dtype));
        }
        let len = dtype.bytes_for(element_count(shape)?);
        let elements = DeferredElements {
            source,
            dtype,
            shape: shape.into(),
            len: len.ok_or_else(|| TensorError::TooLarge(shape.to_vec()))?,
            row_major: Default::default(),
        };
        Ok(Tensor::from_storage(
            dtype,
            shape,
            Storage::Deferred(Box::new(elements)),
        ))
    }

    /// What it was [made from](Self::deferred), unless it has another type or shape by now.
    #[doc(hidden)]
    pub fn as_deferred(&self) -> Option<&dyn Deferred> {
        let Storage::Deferred(own) = &*self.storage else {
            return None;
        };
        (own.dtype == self.dtype && own.shape == self.shape).then_some(&*own.source)
    }

    pub(crate) fn from_storage(dtype: DType, shape: &[usize], storage: Storage) -> Self {
        Tensor {
            dtype,
            shape: Shape::from_slice(shape),
            storage: Arc::new(storage),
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

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether a dimension is 0.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The same elements in another shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self, TensorError> {
        check_element_count(shape, self.len())?;
        Ok(Tensor {
            dtype: self.dtype,
            shape: Shape::from_slice(shape),
            storage: self.storage.clone(),
        })
    }

    /// Adds slices at the end of an axis before which all have size 1. Elements must be whole bytes.
    ///
    /// It keeps room for more, so that many calls take time in proportion to what they add. Elements that another tensor
    /// shares are copied first. After an error it is as it was.
    pub fn append(&mut self, more: &Tensor, axis: usize) -> Result<(), TensorError> {
        if more.dtype != self.dtype || self.dtype.size().is_none() {
            return Err(TensorError::WrongType {
                expected: self.dtype,
                found: more.dtype,
            });
        }
        let mut shape = self.shape.clone();
        let is_outermost = axis < shape.len() && shape[..axis].iter().all(|&size| size == 1);
        let agrees = |other: usize| other == axis || shape[other] == more.shape[other];
        if !is_outermost || more.rank() != shape.len() || !(0..shape.len()).all(agrees) {
            return Err(TensorError::CannotAppend {
                shape: shape.to_vec(),
                more: more.shape.to_vec(),
                axis,
            });
        }
        shape[axis] += more.shape[axis];
        element_count(&shape)?;
        let too_large = |_| TensorError::TooLarge(shape.to_vec());
        if let Some(Storage::Growing(growing)) = Arc::get_mut(&mut self.storage) {
            growing.extend(more.bytes()).map_err(too_large)?;
        } else {
            let mut growing = Growing::default();
            [self.bytes(), more.bytes()]
                .into_iter()
                .try_for_each(|bytes| growing.extend(bytes))
                .map_err(too_large)?;
            self.storage = Arc::new(Storage::Growing(growing));
        }
        self.shape = shape;
        Ok(())
    }

    /// The same bytes, shared, as elements of another type in another shape. `bool` and strings cannot be made so.
    pub fn bitcast(&self, dtype: DType, shape: &[usize]) -> Result<Self, TensorError> {
        if self.dtype == DType::String || matches!(dtype, DType::String | DType::Bool) {
            return Err(TensorError::InvalidBytes(dtype));
        }
        check_byte_count(dtype, shape, self.bytes().len())?;
        Ok(Tensor {
            dtype,
            shape: shape.into(),
            storage: self.storage.clone(),
        })
    }

    /// The elements' little-endian bytes, which may be unaligned. Strings have none. This copies only for a decoder's
    /// cache that has grown in place, and only once.
    pub fn bytes(&self) -> &[u8] {
        match self.storage.elements() {
            Elements::Bytes(bytes) => bytes,
            Elements::Strings(_) => &[],
        }
    }

    /// The same bytes, as a handle that keeps them alive.
    #[doc(hidden)]
    pub fn shared_bytes(&self) -> FileBytes {
        match &*self.storage {
            Storage::Bytes { bytes, .. } => bytes.clone(),
            Storage::Growing(_) | Storage::Deferred(_) => self.bytes().to_vec().into(),
            Storage::Strings(_) => FileBytes::default(),
        }
    }

    /// The elements. Unaligned bytes are copied once, and the copy is kept with the tensor.
    pub fn as_slice<T: Element>(&self) -> Result<&[T], TensorError> {
        if self.dtype != T::DTYPE {
            return Err(TensorError::WrongType {
                expected: T::DTYPE,
                found: self.dtype,
            });
        }
        T::read(self.storage.aligned_elements(align_of::<T>()))
            .ok_or(TensorError::InvalidBytes(self.dtype))
    }

    /// Borrows the tensor, aligned as [`as_slice`](Self::as_slice) aligns it.
    pub fn view(&self) -> TensorView<'_> {
        let alignment = self.dtype.size().unwrap_or(1).min(align_of::<u64>());
        TensorView::from_parts(
            self.dtype,
            &self.shape,
            self.storage.aligned_elements(alignment),
        )
    }

    /// The same with row-major elements that nothing else sees, so that another language may be let write to them.
    #[doc(hidden)]
    #[must_use]
    pub fn into_unshared(self) -> Tensor {
        if self.is_shared() || matches!(*self.storage, Storage::Deferred(_)) {
            self.view().to_tensor()
        } else {
            self
        }
    }

    /// The elements of an integer or `bool` tensor. A `u64` past `i64::MAX` saturates.
    pub fn to_i64s(&self) -> Result<Vec<i64>, TensorError> {
        Ok(match self.dtype {
            DType::U2 | DType::I2 | DType::U4 | DType::I4 => self.narrow_integers(),
            DType::Bool | DType::U8 => self.convert::<u8, _>(i64::from),
            DType::I8 => self.convert::<i8, _>(i64::from),
            DType::U16 => self.convert::<u16, _>(i64::from),
            DType::I16 => self.convert::<i16, _>(i64::from),
            DType::U32 => self.convert::<u32, _>(i64::from),
            DType::I32 => self.convert::<i32, _>(i64::from),
            DType::U64 => self.convert::<u64, _>(|x| x.try_into().unwrap_or(i64::MAX)),
            DType::I64 => self.convert::<i64, _>(|x| x),
            found => {
                return Err(TensorError::NotConvertible {
                    wanted: "integers",
                    found,
                });
            }
        })
    }

    /// The elements of a float, integer or `bool` tensor, each as the nearest `f64`.
    pub fn to_f64s(&self) -> Result<Vec<f64>, TensorError> {
        if let Some(numbers) = self.widened_minifloats() {
            return Ok(numbers);
        }
        Ok(match self.dtype {
            DType::F16 => self.convert::<f16, _>(f64::from),
            DType::BF16 => self.convert::<bf16, _>(f64::from),
            DType::F32 => self.convert::<f32, _>(f64::from),
            DType::F64 => self.convert::<f64, _>(|x| x),
            DType::U64 => self.convert::<u64, _>(|x| x as f64),
            found => {
                let integers = self.to_i64s().map_err(|_| TensorError::NotConvertible {
                    wanted: "numbers",
                    found,
                })?;
                integers.into_iter().map(|x| x as f64).collect()
            }
        })
    }

    fn convert<T: bytemuck::Pod, U>(&self, convert: impl Fn(T) -> U) -> Vec<U> {
        self.bytes()
            .chunks_exact(size_of::<T>())
            .map(|bytes| convert(bytemuck::pod_read_unaligned(bytes)))
            .collect()
    }

    /// Whether another tensor has the same elements, or they lie in a mapped file. Whoever gave them as
    /// [bytes](Self::from_bytes), or took them [so](Self::shared_bytes), is not counted.
    #[doc(hidden)]
    pub fn is_shared(&self) -> bool {
        Arc::strong_count(&self.storage) > 1 || self.is_mapped()
    }

    /// Whether its elements lie in a mapped file.
    #[doc(hidden)]
    pub fn is_mapped(&self) -> bool {
        matches!(&*self.storage, Storage::Bytes { bytes, .. } if bytes.is_mapped())
    }

    /// For a tensor in a mapped file, see [`FileBytes::release_pages`]. Any other stays as it is.
    pub fn release_pages(&self) {
        if let Storage::Bytes { bytes, .. } = &*self.storage {
            bytes.release_pages();
        }
    }

    /// This tensor's identity, which does not keep its elements alive.
    #[doc(hidden)]
    pub fn downgrade(&self) -> WeakTensor {
        WeakTensor {
            dtype: self.dtype,
            shape: self.shape.clone(),
            storage: Arc::downgrade(&self.storage),
        }
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        (self.dtype, &self.shape) == (other.dtype, &other.shape)
            && (Arc::ptr_eq(&self.storage, &other.storage)
                || self.storage.elements() == other.storage.elements())
    }
}

impl Eq for Tensor {}

/// Only the first bytes count, so that hashing a model's weights does not read them all.
impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let bytes = self.bytes();
        (self.dtype, &self.shape, &bytes[..bytes.len().min(256)]).hash(state);
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape())?;
        if self.len() > 64 {
            return Ok(());
        }
        match (self.as_slice::<String>(), self.to_i64s(), self.to_f64s()) {
            (Ok(strings), ..) => write!(f, " {strings:?}"),
            (_, Ok(integers), _) => write!(f, " {integers:?}"),
            (.., Ok(floats)) => write!(f, " {floats:?}"),
            _ => Ok(()),
        }
    }
}

/// A cache key for things derived from a tensor. Clones of one tensor give equal keys.
#[derive(Clone, Debug)]
pub struct WeakTensor {
    dtype: DType,
    shape: Shape,
    storage: Weak<Storage>,
}

impl WeakTensor {
    /// Whether a tensor with these elements still exists.
    pub fn is_alive(&self) -> bool {
        self.storage.strong_count() > 0
    }
}

impl PartialEq for WeakTensor {
    fn eq(&self, other: &Self) -> bool {
        self.dtype == other.dtype
            && self.shape == other.shape
            && self.storage.ptr_eq(&other.storage)
    }
}

impl Eq for WeakTensor {}

impl Hash for WeakTensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.storage.as_ptr().hash(state);
    }
}
