//! NumPy's arrays and tenfold's tensors over the same memory.

#![allow(unsafe_code)]

use std::ptr;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API, npy_intp};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use tenfold::tensor::{Deferred, TensorError};
use tenfold::{DType, DatumRef, Tensor};

/// Stands for the kind of a type that is not NumPy's own, but comes from the package `ml_dtypes`.
const ML_DTYPES: u8 = 0;

/// Each element type with NumPy's name and kind.
const TYPES: [(DType, &str, u8); 20] = [
    (DType::F32, "float32", b'f'),
    (DType::I64, "int64", b'i'),
    (DType::U8, "uint8", b'u'),
    (DType::I8, "int8", b'i'),
    (DType::I32, "int32", b'i'),
    (DType::Bool, "bool", b'b'),
    (DType::F16, "float16", b'f'),
    (DType::F64, "float64", b'f'),
    (DType::I16, "int16", b'i'),
    (DType::U16, "uint16", b'u'),
    (DType::U32, "uint32", b'u'),
    (DType::U64, "uint64", b'u'),
    (DType::C64, "complex64", b'c'),
    (DType::C128, "complex128", b'c'),
    (DType::BF16, "bfloat16", ML_DTYPES),
    (DType::F8E4M3FN, "float8_e4m3fn", ML_DTYPES),
    (DType::F8E4M3FNUZ, "float8_e4m3fnuz", ML_DTYPES),
    (DType::F8E5M2, "float8_e5m2", ML_DTYPES),
    (DType::F8E5M2FNUZ, "float8_e5m2fnuz", ML_DTYPES),
    (DType::F8E8M0, "float8_e8m0fnu", ML_DTYPES),
];

/// NumPy's type for the elements. Strings are objects.
pub fn descriptor(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyArrayDescr>> {
    static KNOWN: [PyOnceLock<Py<PyArrayDescr>>; TYPES.len()] =
        [const { PyOnceLock::new() }; TYPES.len()];
    let Some(index) = TYPES.iter().position(|&(own, ..)| own == dtype) else {
        return match dtype {
            DType::String => Ok(PyArrayDescr::object(py)),
            _ => Err(PyTypeError::new_err(format!(
                "NumPy has no type for elements of {dtype}"
            ))),
        };
    };
    let find = || match TYPES[index] {
        (_, name, ML_DTYPES) => PyArrayDescr::new(py, py.import("ml_dtypes")?.getattr(name)?),
        (_, name, _) => PyArrayDescr::new(py, name),
    };
    Ok(KNOWN[index]
        .get_or_try_init(py, || find().map(Bound::unbind))?
        .bind(py)
        .clone())
}

/// An array whose memory a run can read as it is.
pub struct PlainArray<'py> {
    array: Bound<'py, PyUntypedArray>,
    dtype: DType,
}

impl<'py> PlainArray<'py> {
    /// `None` for anything but an aligned, row-major array of numbers in this machine's byte order.
    pub fn of(value: &Bound<'py, PyAny>) -> Option<Self> {
        let array = value
            .cast::<PyUntypedArray>()
            .ok()
            .filter(|array| array.is_c_contiguous() && array.is_aligned())?;
        let own = Some(array.dtype()).filter(|own| own.is_native_byteorder() != Some(false))?;
        let is_meant = |&&(dtype, name, kind): &&(DType, &str, u8)| match kind {
            ML_DTYPES => own
                .getattr("name")
                .and_then(|own| own.eq(name))
                .unwrap_or(false),
            _ => own.kind() == kind && dtype.size() == Some(own.itemsize()),
        };
        Some(PlainArray {
            array: array.clone(),
            dtype: TYPES.iter().find(is_meant)?.0,
        })
    }

    pub fn lend(&self) -> Result<DatumRef<'_>, TensorError> {
        let len = self.array.len() * self.dtype.bits() / 8;
        // SAFETY: a contiguous array has these bytes, and `self` keeps it alive. As with any extension that releases the
        // GIL, it is up to the caller not to change the array from another thread meanwhile.
        let bytes = unsafe {
            let start = (*npyffi::_PyArray_GET_ITEM_DATA(self.array.as_array_ptr()))
                .data
                .cast::<u8>();
            if len == 0 {
                &[]
            } else {
                std::slice::from_raw_parts(start, len)
            }
        };
        DatumRef::from_bytes(self.dtype, self.array.shape(), bytes)
    }
}

/// Keeps the elements of an array alive.
#[pyclass(frozen, module = "tenfold._native")]
struct Elements(Tensor);

/// The tensor behind a run's output that has come back as it was, if it could be a decoder's cache.
pub fn returned_cache(value: &Bound<'_, PyAny>) -> Option<Tensor> {
    const RANK: usize = 4;
    let array = value
        .cast::<PyUntypedArray>()
        .ok()
        .filter(|array| array.ndim() == RANK)?;
    let base = value.getattr(intern!(value.py(), "base")).ok()?;
    let Elements(tensor) = base.cast::<Elements>().ok()?.get();
    // SAFETY: it is a live array.
    let start = unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data };
    let Placement { bytes, strides } = Placement::of(tensor);
    let is_unchanged = start.cast_const().cast() == bytes.as_ptr()
        && array.shape() == tensor.shape()
        && strides.map_or(array.is_c_contiguous(), |strides| {
            array.strides() == strides
        })
        && array
            .dtype()
            .is_equiv_to(&descriptor(value.py(), tensor.dtype()).ok()?);
    is_unchanged.then(|| tensor.clone())
}

/// Where a tensor's elements lie.
struct Placement<'a> {
    bytes: &'a [u8],
    /// In bytes, for a cache that has grown in place. Any other tensor is row-major.
    strides: Option<Vec<npy_intp>>,
}

impl<'a> Placement<'a> {
    fn of(tensor: &'a Tensor) -> Self {
        let in_bytes = |&stride: &usize| (stride * tensor.dtype().bits() / 8) as npy_intp;
        match tensor.as_deferred().and_then(Deferred::strided) {
            Some((bytes, strides)) => Placement {
                bytes,
                strides: Some(strides.iter().map(in_bytes).collect()),
            },
            None => Placement {
                bytes: tensor.bytes(),
                strides: None,
            },
        }
    }
}

/// A writable array, whose elements are copied only if something else sees them, such as the model. A cache that has
/// grown in place is read-only instead, since it shares its memory with those of other steps.
pub fn to_array(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    let is_cache = Placement::of(&tensor).strides.is_some();
    let tensor = if is_cache {
        tensor
    } else {
        tensor.into_unshared()
    };
    let descriptor = descriptor(py, tensor.dtype())?;
    let owner = Bound::new(py, Elements(tensor))?;
    let shape = owner.get().0.shape();
    let Placement { bytes, mut strides } = Placement::of(&owner.get().0);
    let elements = bytes.as_ptr();
    // SAFETY: the sizes of a shape fit `npy_intp`, and NumPy only reads them. Elements that can be written are the
    // array's alone. All live as long as it does, since it gets their owner for its base.
    // Both calls take over the reference they are given.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descriptor.into_dtype_ptr(),
            shape.len() as _,
            shape.as_ptr().cast::<npy_intp>().cast_mut(),
            strides.as_mut().map_or(ptr::null_mut(), Vec::as_mut_ptr),
            elements.cast_mut().cast(),
            if is_cache { 0 } else { NPY_ARRAY_WRITEABLE },
            ptr::null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), owner.into_ptr()) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}
