//! `.safetensors` files.

use safetensors::tensor::{Dtype, SafeTensors, TensorInfo};

use super::Cause;
use crate::{DType, FileBytes, Tensor};

pub fn read(file: &FileBytes) -> Result<Vec<(String, Tensor)>, Cause> {
    let (header_length, metadata) = SafeTensors::read_metadata(file)?;
    let data = file
        .slice(size_of::<u64>() + header_length..file.len())
        .ok_or("the file ends inside its header")?;
    let mut entries: Vec<_> = metadata.tensors().into_iter().collect();
    // Empty tensors can share an offset, so the name breaks ties.
    entries.sort_by_cached_key(|(name, info)| (info.data_offsets, name.clone()));
    let named_tensor = |(name, info)| match locate(&data, info) {
        Ok(tensor) => Ok((name, tensor)),
        Err(cause) => Err(format!("tensor `{name}`: {cause}").into()),
    };
    entries.into_iter().map(named_tensor).collect()
}

fn locate(data: &FileBytes, info: &TensorInfo) -> Result<Tensor, Cause> {
    let dtype = match info.dtype {
        Dtype::BOOL => DType::Bool,
        Dtype::U8 => DType::U8,
        Dtype::I8 => DType::I8,
        Dtype::U16 => DType::U16,
        Dtype::I16 => DType::I16,
        Dtype::U32 => DType::U32,
        Dtype::I32 => DType::I32,
        Dtype::U64 => DType::U64,
        Dtype::I64 => DType::I64,
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::BF16,
        Dtype::F32 => DType::F32,
        Dtype::F64 => DType::F64,
        Dtype::C64 => DType::C64,
        other => return Err(format!("element type {other} is not supported").into()),
    };
    let (start, end) = info.data_offsets;
    Ok(Tensor::from_bytes(
        dtype,
        &info.shape,
        data.slice(start..end)
            .ok_or("its data lies outside the file")?,
    )?)
}
