//! MindSpore's `.ckpt`: protobuf messages back to back, and perhaps a checksum.

use bytes::Bytes;
use prost::Message;
use tenfold_tensor::{DType, FileBytes, Tensor};

#[derive(Message)]
struct Checkpoint {
    #[prost(message, repeated, tag = "1")]
    entries: Vec<Entry>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    tensor: Option<Stored>,
}

#[derive(Message)]
struct Stored {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    dims: Vec<i64>,
    #[prost(string, tag = "2")]
    dtype: String,
    #[prost(bytes = "bytes", tag = "3")]
    data: Bytes,
}

/// The tensors, which point into the file. An entry that holds no numbers, such as a string, has `None`.
pub fn read(file: &FileBytes) -> Result<Vec<(String, Option<Tensor>)>, String> {
    let checkpoint = Checkpoint::decode(without_checksum(file.to_bytes())?);
    let entries = checkpoint
        .map_err(|cause| format!("it is not a MindSpore checkpoint: {cause}"))?
        .entries;
    // A large tensor is stored in slices, each with the whole shape.
    let named = |slices: &[Entry]| Ok((slices[0].name.clone(), joined(slices, file)?));
    entries
        .chunk_by(|a, b| a.name == b.name)
        .map(named)
        .collect()
}

fn without_checksum(bytes: Bytes) -> Result<Bytes, String> {
    const MARK: &[u8] = b"crc_num";
    let start = bytes.len().saturating_sub(MARK.len() + 10);
    let Some(stored) = bytes[start..].strip_prefix(MARK) else {
        return Ok(bytes);
    };
    if stored
        .iter()
        .fold(0u128, |sum, &byte| sum << 8 | u128::from(byte))
        != crc32fast::hash(&bytes[..start]).into()
    {
        return Err("its checksum does not match, so it is damaged".into());
    }
    Ok(bytes.slice(..start))
}

fn joined(slices: &[Entry], file: &FileBytes) -> Result<Option<Tensor>, String> {
    let Some((stored, dtype)) = slices[0]
        .tensor
        .as_ref()
        .and_then(|stored| Some((stored, dtype(&stored.dtype)?)))
    else {
        return Ok(None);
    };
    let data = match slices {
        [_] => file.adopt(stored.data.clone()),
        _ => slices
            .iter()
            .flat_map(|slice| &slice.tensor)
            .map(|part| &part.data[..])
            .collect::<Vec<_>>()
            .concat()
            .into(),
    };
    let is_scalar = stored.dims == [0] && !data.is_empty();
    let shape = stored
        .dims
        .iter()
        .filter(|_| !is_scalar)
        .map(|&size| usize::try_from(size));
    let name = &slices[0].name;
    let shape: Vec<usize> = shape
        .collect::<Result<_, _>>()
        .map_err(|_| format!("{name:?} has a negative size"))?;
    Tensor::from_bytes(dtype, &shape, data)
        .map(Some)
        .map_err(|cause| format!("{name:?}: {cause}"))
}

fn dtype(name: &str) -> Option<DType> {
    let prefixes = [
        ("BFloat", "bf"),
        ("Float", "f"),
        ("UInt", "u"),
        ("Int", "i"),
        ("Bool", "bool"),
    ];
    let short = prefixes
        .iter()
        .find_map(|(long, short)| Some(format!("{short}{}", name.strip_prefix(long)?)))?;
    DType::from_name(&short).filter(|dtype| dtype.size().is_some())
}
