//! Tensors to and from their messages.

use std::io;
use std::path::Path;
use tenfold_ir::limits::MAX_RANK;

use bytes::Bytes;
use tenfold_tensor::files::ModelFiles;
use tenfold_tensor::{DType, FileBytes, Tensor, element_count};

use crate::error::refuse;
use crate::{ReadError, proto, types};

/// The bytes that a model's sparse tensors may take in all, once they are dense.
const MAX_DENSE_BYTES: usize = 1 << 30;

/// Makes tensors that point into a model's file, or into the files beside it.
pub struct TensorSource {
    pub files: ModelFiles,
    has_read_side_files: bool,
    dense_bytes: usize,
}

fn shape(dims: &[i64]) -> Result<Vec<usize>, ReadError> {
    let shape = dims
        .iter()
        .map(|&dim| usize::try_from(dim).ok())
        .collect::<Option<Vec<_>>>();
    let Some(shape) = shape else {
        refuse!("the shape {dims:?} has a negative size")
    };
    if shape.len() > MAX_RANK {
        refuse!(
            "a rank of {} is over the limit of {}",
            shape.len(),
            MAX_RANK
        );
    }
    Ok(shape)
}

/// The first `width` bytes of each number.
fn packed<const N: usize>(
    numbers: impl ExactSizeIterator<Item = [u8; N]>,
    width: usize,
) -> FileBytes {
    let mut bytes = Vec::with_capacity(numbers.len() * width);
    for number in numbers {
        bytes.extend_from_slice(&number[..width]);
    }
    bytes.into()
}

pub fn strings(texts: &[Bytes]) -> Result<Vec<String>, ReadError> {
    let string = |text: &Bytes| str::from_utf8(text).map(String::from);
    texts
        .iter()
        .map(string)
        .collect::<Result<_, _>>()
        .map_err(|_| ReadError::caused_by("a string is not UTF-8"))
}

impl TensorSource {
    pub fn new(files: ModelFiles) -> Self {
        TensorSource {
            files,
            has_read_side_files: false,
            dense_bytes: 0,
        }
    }

    pub fn has_read_side_files(&self) -> bool {
        self.has_read_side_files
    }

    pub fn dense(&mut self, tensor: &proto::Tensor) -> Result<Tensor, ReadError> {
        self.decode(tensor)
            .map_err(|error| error.within(format_args!("tensor {:?}", tensor.name)))
    }

    fn decode(&mut self, tensor: &proto::Tensor) -> Result<Tensor, ReadError> {
        let dtype = types::dtype(tensor.dtype)?;
        let shape = shape(&tensor.dims)?;
        let width = dtype.size().unwrap_or(1);
        let bytes = match (&tensor.raw, dtype) {
            _ if tensor.segment.is_some() => refuse!("tensors in segments are not supported"),
            (_, DType::String) => {
                return Tensor::new(&shape, strings(&tensor.strings)?)
                    .map_err(ReadError::caused_by);
            }
            _ if tensor.location == proto::EXTERNAL => {
                let count = element_count(&shape).map_err(ReadError::caused_by)?;
                self.external(
                    &tensor.external,
                    dtype.bytes_for(count).unwrap_or(usize::MAX),
                )?
            }
            (Some(raw), _) if !raw.is_empty() => self.files.model().adopt(raw.clone()),
            (_, DType::F32 | DType::C64) => {
                packed(tensor.floats.iter().map(|x| x.to_le_bytes()), 4)
            }
            (_, DType::F64 | DType::C128) => {
                packed(tensor.doubles.iter().map(|x| x.to_le_bytes()), 8)
            }
            (_, DType::F6E2M3 | DType::F6E3M2) => {
                let codes: Vec<u8> = tensor.int32s.iter().map(|&code| code as u8).collect();
                return Tensor::from_codes(dtype, &shape, &codes).map_err(ReadError::caused_by);
            }
            (_, DType::I64) => packed(tensor.int64s.iter().map(|x| x.to_le_bytes()), width),
            (_, DType::U32 | DType::U64) => {
                packed(tensor.uint64s.iter().map(|x| x.to_le_bytes()), width)
            }
            _ => packed(tensor.int32s.iter().map(|x| x.to_le_bytes()), width),
        };
        Tensor::from_bytes(dtype, &shape, bytes).map_err(ReadError::caused_by)
    }

    fn external(
        &mut self,
        entries: &[proto::Property],
        size: usize,
    ) -> Result<FileBytes, ReadError> {
        let mut location = "";
        let mut offset = 0;
        let mut length = size;
        for proto::Property { key, value } in entries {
            let Ok(text) = str::from_utf8(value) else {
                refuse!("the external data's {key:?} is not UTF-8")
            };
            match (key.as_str(), text.parse::<usize>()) {
                ("location", _) => location = text,
                ("offset", Ok(number)) => offset = number,
                ("length", Ok(number)) => length = number,
                ("checksum" | "basepath", _) => {}
                _ => refuse!("the external data's {key:?} cannot be {text:?}"),
            }
        }
        let file = self.side_file(location)?;
        match offset
            .checked_add(length)
            .and_then(|end| file.slice(offset..end))
        {
            Some(bytes) => Ok(bytes),
            None => refuse!(
                "{length} bytes at offset {offset} lie outside {location:?}, which has {}",
                file.len()
            ),
        }
    }

    fn side_file(&mut self, location: &str) -> Result<FileBytes, ReadError> {
        self.has_read_side_files = true;
        let cause = match self.files.beside(Path::new(location)) {
            Ok(bytes) => return Ok(bytes),
            Err(cause) => cause,
        };
        let advice = match cause.kind() {
            io::ErrorKind::InvalidInput => {
                refuse!("cannot read the external data at {location:?}: {cause}")
            }
            io::ErrorKind::NotFound => "; it holds the model's weights, so put it beside the model",
            _ => "",
        };
        let cause = io::Error::new(cause.kind(), format!("{cause}{advice}"));
        Err(ReadError::Io {
            path: self.files.path_beside(Path::new(location)),
            cause,
        })
    }

    pub fn sparse(&mut self, sparse: &proto::SparseTensor) -> Result<Tensor, ReadError> {
        let Some(values) = &sparse.values else {
            refuse!("a sparse tensor has no values")
        };
        let values = self.dense(values)?;
        let shape = shape(&sparse.dims)?;
        let indices = sparse
            .indices
            .as_ref()
            .map(|indices| self.dense(indices))
            .transpose()?;
        let indices = indices
            .map_or(Ok(Vec::new()), |indices| indices.to_i64s())
            .map_err(ReadError::caused_by)?;
        let Some(width) = values.dtype().size() else {
            refuse!("a sparse tensor cannot be {}", values.dtype())
        };
        let count = element_count(&shape).map_err(ReadError::caused_by)?;
        self.dense_bytes = self.dense_bytes.saturating_add(count.saturating_mul(width));
        if self.dense_bytes > MAX_DENSE_BYTES {
            refuse!("the sparse tensors take more than {MAX_DENSE_BYTES} bytes when dense");
        }
        // Each value has one flat index, or one index for each axis.
        let axes = if indices.len() == values.len() {
            &[count][..]
        } else {
            &shape
        };
        if indices.len() != values.len() * axes.len() {
            refuse!(
                "a sparse tensor has {} indices for {} values",
                indices.len(),
                values.len()
            );
        }
        let mut bytes = vec![0; count * width];
        for (index, value) in indices
            .chunks(axes.len().max(1))
            .zip(values.bytes().chunks(width))
        {
            let position = index
                .iter()
                .zip(axes)
                .try_fold(0, |position, (&index, &size)| {
                    usize::try_from(index)
                        .ok()
                        .filter(|&index| index < size)
                        .map(|index| position * size + index)
                });
            let Some(position) = position else {
                refuse!("the sparse index {index:?} lies outside {shape:?}")
            };
            bytes[position * width..][..width].copy_from_slice(value);
        }
        Tensor::from_bytes(values.dtype(), &shape, bytes).map_err(ReadError::caused_by)
    }
}

struct SharedElements(Tensor);

impl AsRef<[u8]> for SharedElements {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

/// A message that shares the tensor's elements.
pub fn encode(name: &str, tensor: &Tensor) -> proto::Tensor {
    let strings = tensor.as_slice::<String>().ok();
    proto::Tensor {
        name: name.into(),
        dims: tensor.shape().iter().map(|&dim| dim as i64).collect(),
        dtype: types::code(tensor.dtype()),
        raw: strings
            .is_none()
            .then(|| Bytes::from_owner(SharedElements(tensor.clone()))),
        strings: strings
            .into_iter()
            .flatten()
            .map(|string| string.clone().into())
            .collect(),
        ..Default::default()
    }
}

/// The bound that a `Clip` of floats has by default: the largest finite number of the type in which it is computed.
pub fn default_bound(dtype: DType, opset: i64) -> Option<f64> {
    match dtype {
        DType::F16 if opset >= 12 => Some(tenfold_tensor::f16::MAX.into()),
        DType::BF16 => Some(tenfold_tensor::bf16::MAX.into()),
        DType::F32 => Some(f32::MAX.into()),
        DType::F64 => Some(f64::MAX),
        _ => None,
    }
}
