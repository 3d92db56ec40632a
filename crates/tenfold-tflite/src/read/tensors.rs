//! The types and the data of a file's tensors.

use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{DType, Dim, Quantization, Tensor, TensorType, Type};
use tenfold_tensor::{FileBytes, bf16, f16};

use super::Result;
use crate::ReadError;
use crate::error::refuse;
use crate::file::{self, Element};

pub fn dtype(tensor: &file::Tensor) -> Result<DType> {
    match tensor.element {
        Element::Data(dtype) => Ok(dtype),
        Element::Resource => refuse!(
            "tensor {:?} is a resource, where data is expected",
            tensor.name
        ),
        Element::Variant => refuse!(
            "tensor {:?} is a variant, which tenfold cannot represent",
            tensor.name
        ),
    }
}

pub fn shape(tensor: &file::Tensor) -> Result<Vec<usize>> {
    match tensor
        .shape
        .iter()
        .map(|&size| usize::try_from(size))
        .collect()
    {
        Ok(shape) if tensor.shape.len() <= MAX_RANK => Ok(shape),
        _ => refuse!(
            "tensor {:?} has a negative size or too many axes",
            tensor.name
        ),
    }
}

/// Converters also leave scales on floats, and scales of 0 on plain integers. Those mean nothing.
pub fn quantization(tensor: &file::Tensor) -> Option<Quantization> {
    let is_integer = matches!(tensor.element, Element::Data(dtype) if dtype.is_integer());
    let given = tensor
        .quantization
        .as_ref()
        .filter(|given| is_integer && given.scales != [0.0])?;
    // Old converters give a depthwise bias the axis of its weights.
    Some(Quantization {
        axis: if tensor.shape.len() == 1 {
            0
        } else {
            given.axis
        },
        ..given.clone()
    })
}

/// The type that the file states. Of an empty shape it may not say whether that is a scalar's or an unknown one.
pub fn declared_type(tensor: &file::Tensor, is_empty_scalar: bool) -> Result<Type> {
    let may_change = |axis| tensor.shape_signature.get(axis) == Some(&-1);
    let size = |(axis, size): (usize, usize)| {
        if may_change(axis) {
            Dim::UNKNOWN
        } else {
            size.into()
        }
    };
    let sizes: Vec<_> = shape(tensor)?.into_iter().enumerate().map(size).collect();
    let has_rank = is_empty_scalar || tensor.has_rank || !sizes.is_empty();
    let mut ty = TensorType::new(dtype(tensor)?, has_rank.then_some(sizes));
    ty.quantization = quantization(tensor).map(Into::into);
    Ok(ty.into())
}

/// The same rank and elements, with any sizes.
pub fn without_sizes(mut ty: Type) -> Type {
    if let Type::Tensor(tensor) = &mut ty {
        tensor
            .shape
            .iter_mut()
            .flatten()
            .for_each(|size| *size = Dim::UNKNOWN);
        tensor.elements = None;
    }
    ty
}

/// A tensor of the first elements of a buffer, which may be padded.
pub fn decode(dtype: DType, shape: &[usize], bytes: &FileBytes) -> Result<Tensor> {
    let count = tenfold_tensor::element_count(shape).map_err(ReadError::caused_by)?;
    if dtype == DType::String {
        let Some(strings) = strings(bytes) else {
            refuse!("its strings are damaged, or are not UTF-8")
        };
        return Tensor::new(shape, strings).map_err(ReadError::caused_by);
    }
    let Some(bytes) = dtype.bytes_for(count).and_then(|size| bytes.slice(0..size)) else {
        refuse!("its {} bytes are too few for {dtype}{shape:?}", bytes.len())
    };
    Tensor::from_bytes(dtype, shape, bytes).map_err(ReadError::caused_by)
}

fn strings(bytes: &[u8]) -> Option<Vec<String>> {
    let number = |index: usize| Some(u32::from_le_bytes(*bytes.as_chunks().0.get(index)?) as usize);
    let string =
        |index| String::from_utf8(bytes.get(number(index + 1)?..number(index + 2)?)?.into()).ok();
    (0..if bytes.is_empty() { 0 } else { number(0)? })
        .map(string)
        .collect()
}

pub fn scalar(value: f64, dtype: DType) -> Option<Tensor> {
    match dtype {
        DType::F16 => Some(Tensor::scalar(f16::from_f64(value))),
        DType::BF16 => Some(Tensor::scalar(bf16::from_f64(value))),
        DType::F32 => Some(Tensor::scalar(value as f32)),
        DType::F64 => Some(Tensor::scalar(value)),
        DType::Bool => Some(Tensor::scalar(value != 0.0)),
        _ if dtype.is_integer() => {
            let (low, high) = integer_range(dtype);
            integers(&[(value as i64).clamp(low, high)], &[], dtype)
        }
        _ => None,
    }
}

pub fn integer_range(dtype: DType) -> (i64, i64) {
    let high = (u64::MAX >> (64 - dtype.bits() + usize::from(dtype.is_signed_integer())))
        .min(i64::MAX as u64) as i64;
    (
        if dtype.is_signed_integer() {
            -high - 1
        } else {
            0
        },
        high,
    )
}

/// A tensor of an integer type, if that holds all the values.
pub fn integers(values: &[i64], shape: &[usize], dtype: DType) -> Option<Tensor> {
    let (low, high) = dtype.is_integer().then(|| integer_range(dtype))?;
    values
        .iter()
        .all(|value| (low..=high).contains(value))
        .then_some(())?;
    let packed = |pair: &[i64]| {
        pair.iter()
            .rev()
            .fold(0, |byte, &half| byte << 4 | half as u8 & 15)
    };
    let bytes: Vec<u8> = match dtype.size() {
        Some(size) => values
            .iter()
            .flat_map(|value| value.to_le_bytes().into_iter().take(size))
            .collect(),
        None => values.chunks(2).map(packed).collect(),
    };
    Tensor::from_bytes(dtype, shape, bytes).ok()
}

/// The transpose of `f32` weights of the permutation's rank.
pub fn transposed(tensor: &Tensor, perm: &[usize]) -> Option<Tensor> {
    let array = tensor
        .array_view::<f32>()
        .ok()
        .filter(|array| array.ndim() == perm.len())?
        .permuted_axes(perm);
    let mut elements = Vec::with_capacity(array.len());
    array.iter().for_each(|&element| elements.push(element));
    Tensor::new(array.shape(), elements).ok()
}
