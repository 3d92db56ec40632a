//! The types and the data of a file's tensors.

use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{DType, Dim, Quantization, Tensor, TensorType, Type};
use tenfold_tensor::FileBytes;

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
        for size in tensor.shape.iter_mut().flatten() {
            *size = Dim::UNKNOWN;
        }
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
