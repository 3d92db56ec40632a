//! Python's values as a run's inputs, and its outputs as Python's values.

use numpy::{PyArray1, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use tenfold::ir::Type;
use tenfold::{DType, Datum, DatumRef, Tensor};

use crate::arrays::{PlainArray, descriptor, to_array};
use crate::errors::{self, InputError};

pub enum Input<'py> {
    Borrowed(PlainArray<'py>),
    Owned(Datum),
}

impl<'py> Input<'py> {
    /// `ty` is what the model declares. It gives the numbers of a list their type, and tells a list from a sequence.
    pub fn new(name: &str, value: &Bound<'py, PyAny>, ty: &Type) -> PyResult<Self> {
        let owned = |value: &Bound<'py, PyAny>, ty| {
            Ok::<_, PyErr>(Input::new(name, value, ty)?.lend(name)?.to_datum())
        };
        Ok(match (ty, PlainArray::of(value)) {
            (Type::Optional(_), _) if value.is_none() => Input::Owned(Datum::Optional(None)),
            (Type::Optional(inner), _) => {
                Input::Owned(Datum::Optional(Some(Box::new(owned(value, inner)?))))
            }
            (Type::Map(key, inner), _) => Input::Owned(map(name, value, *key, inner)?),
            (_, Some(array)) => Input::Borrowed(array),
            (Type::Sequence(inner), _)
                if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() =>
            {
                let items = value.try_iter()?.map(|item| owned(&item?, inner));
                Input::Owned(Datum::Sequence(items.collect::<PyResult<_>>()?))
            }
            _ => Input::converted(name, value, ty)?,
        })
    }

    fn converted(name: &str, value: &Bound<'py, PyAny>, ty: &Type) -> PyResult<Self> {
        let py = value.py();
        let wanted = ty.dtype().and_then(|dtype| descriptor(py, dtype).ok());
        let array = py
            .import("tenfold._arrays")?
            .call_method1("as_plain_array", (name, value, wanted))?;
        if let Some(plain) = PlainArray::of(&array) {
            return Ok(Input::Borrowed(plain));
        }
        let array = array.cast::<PyUntypedArray>()?;
        let Ok(strings) = array
            .call_method0("ravel")?
            .call_method0("tolist")?
            .extract::<Vec<String>>()
        else {
            let cause = format!(
                "input {name:?}: expected {ty}, got an array of {}",
                array.dtype()
            );
            return Err(InputError::new_err(cause));
        };
        let tensor = Tensor::new(array.shape(), strings).map_err(errors::of)?;
        Ok(Input::Owned(tensor.into()))
    }

    pub fn lend(&self, name: &str) -> PyResult<DatumRef<'_>> {
        match self {
            Input::Borrowed(array) => array
                .lend()
                .map_err(|cause| InputError::new_err(format!("input {name:?}: {cause}"))),
            Input::Owned(datum) => Ok(datum.into()),
        }
    }
}

/// A dictionary. As in ONNX Runtime, it may be the one item of a list or an array.
fn map(name: &str, value: &Bound<'_, PyAny>, key: DType, inner: &Type) -> PyResult<Datum> {
    let is_wrapped = !value.is_instance_of::<PyDict>() && value.len().is_ok_and(|len| len == 1);
    let value = if is_wrapped {
        value.get_item(0)?
    } else {
        value.clone()
    };
    let Ok(entries) = value.cast::<PyDict>() else {
        return Err(InputError::new_err(format!(
            "input {name:?}: expected one dictionary"
        )));
    };
    let list = |items: Bound<'_, PyList>, dtype| match dtype {
        DType::String => items
            .extract::<Vec<String>>()
            .map(Tensor::vector)
            .map_err(|_| {
                InputError::new_err(format!("input {name:?}: expected strings, got {items}"))
            }),
        _ => typed_tensor(name, &items, &Type::unranked(dtype)),
    };
    let keys = list(entries.keys(), key)?;
    let values = list(entries.values(), inner.dtype().unwrap_or(DType::F32))?;
    Ok(Datum::Map(Box::new([keys, values])))
}

/// A copy of an array.
pub fn owned_tensor(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    typed_tensor(name, value, &Type::Unknown)
}

fn typed_tensor(name: &str, value: &Bound<'_, PyAny>, ty: &Type) -> PyResult<Tensor> {
    let datum = Input::new(name, value, ty)?.lend(name)?.to_datum();
    datum
        .as_tensor()
        .cloned()
        .ok_or_else(|| InputError::new_err(format!("input {name:?} is not an array")))
}

pub fn outputs(py: Python<'_>, values: Vec<Datum>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    values.into_iter().map(|datum| output(py, datum)).collect()
}

fn output(py: Python<'_>, datum: Datum) -> PyResult<Bound<'_, PyAny>> {
    match datum {
        Datum::Tensor(tensor) if tensor.dtype() == DType::String => {
            let strings = tensor.as_slice::<String>().map_err(errors::of)?;
            let objects = strings
                .iter()
                .map(|text| PyString::new(py, text).into_any().unbind());
            PyArray1::from_iter(py, objects).call_method1("reshape", (tensor.shape(),))
        }
        Datum::Tensor(tensor) => to_array(py, tensor),
        Datum::Sequence(items) => Ok(PyList::new(py, outputs(py, items)?)?.into_any()),
        Datum::Optional(Some(inner)) => output(py, *inner),
        Datum::Map(map) => {
            let [keys, values] = map.map(|side| output(py, side.into())?.call_method0("tolist"));
            let entries = PyDict::new(py);
            for (key, value) in keys?.try_iter()?.zip(values?.try_iter()?) {
                entries.set_item(key?, value?)?;
            }
            Ok(entries.into_any())
        }
        _ => Ok(py.None().into_bound(py)),
    }
}
