//! Single values in `.pb` files, as ONNX's test data keeps them.

use std::io;
use std::path::Path;

use prost::Message;
use tenfold_ir::{DType, Datum, Tensor, Type};
use tenfold_tensor::files::{ModelFiles, StagedFile};

use crate::census::{self, Kind};
use crate::error::refuse;
use crate::tensors::{self, TensorSource};
use crate::{ReadError, proto, types};

/// Reads a `.pb` file. The file does not say what it holds, so `ty` does: a sequence, an optional, a map, or else a tensor.
pub fn read_datum(path: impl AsRef<Path>, ty: &Type) -> Result<Datum, ReadError> {
    let path = path.as_ref();
    let files = ModelFiles::open(path).map_err(ReadError::io(path))?;
    let kind = match ty {
        Type::Sequence(_) | Type::Optional(_) => Kind::Container,
        Type::Map(..) => Kind::Map,
        _ => Kind::Tensor,
    };
    census::check(kind, files.model())?;
    let bytes = files.model().to_bytes();
    let mut source = TensorSource::new(files);
    let container = || proto::Container::decode(bytes.clone()).map_err(ReadError::caused_by);
    let datum = match ty {
        Type::Sequence(_) => container()
            .and_then(|sequence| items(&sequence, &mut source))
            .map(Datum::Sequence),
        Type::Optional(_) => container().and_then(|container| optional(&container, &mut source)),
        Type::Map(_, values) => proto::Map::decode(bytes)
            .map_err(ReadError::caused_by)
            .and_then(|map| entries(map, values.dtype(), &mut source)),
        _ => proto::Tensor::decode(bytes)
            .map_err(ReadError::caused_by)
            .and_then(|tensor| source.dense(&tensor).map(Datum::Tensor)),
    };
    datum.map_err(|error| error.within(format_args!("{path:?}")))
}

fn items(container: &proto::Container, source: &mut TensorSource) -> Result<Vec<Datum>, ReadError> {
    if !container.maps.is_empty() || !container.sparse_tensors.is_empty() {
        refuse!("maps and sparse tensors cannot be read as items");
    }
    let mut all = Vec::new();
    for tensor in &container.tensors {
        all.push(source.dense(tensor)?.into());
    }
    for sequence in &container.sequences {
        all.push(Datum::Sequence(items(sequence, source)?));
    }
    for container in &container.optionals {
        all.push(optional(container, source)?);
    }
    Ok(all)
}

/// The file has a tensor for each value. Without any, the values get the declared type.
fn entries(
    map: proto::Map,
    declared: Option<DType>,
    source: &mut TensorSource,
) -> Result<Datum, ReadError> {
    let keys = match types::dtype(map.key_type)? {
        DType::String => Tensor::vector(map.string_keys),
        _ => Tensor::vector(map.keys),
    };
    let scalars = map.values.iter().flat_map(|values| &values.tensors);
    let scalars: Vec<_> = scalars
        .map(|tensor| source.dense(tensor))
        .collect::<Result<_, _>>()?;
    let dtype = scalars
        .first()
        .map(Tensor::dtype)
        .or(declared)
        .unwrap_or(DType::F32);
    if scalars.len() != keys.len()
        || scalars
            .iter()
            .any(|own| own.len() != 1 || own.dtype() != dtype)
    {
        refuse!("a map must have one number or string for each key, all of one type");
    }
    let values = if dtype == DType::String {
        let strings = scalars
            .iter()
            .flat_map(|own| own.as_slice::<String>().unwrap_or_default());
        Tensor::vector(strings.cloned().collect::<Vec<_>>())
    } else {
        let bytes: Vec<u8> = scalars.iter().flat_map(Tensor::bytes).copied().collect();
        Tensor::from_bytes(dtype, keys.shape(), bytes).map_err(ReadError::caused_by)?
    };
    Ok(Datum::Map(Box::new([keys, values])))
}

fn optional(container: &proto::Container, source: &mut TensorSource) -> Result<Datum, ReadError> {
    Ok(Datum::Optional(
        items(container, source)?.pop().map(Box::new),
    ))
}

/// Writes a tensor, a sequence or an optional as a `.pb` file, which appears whole or not at all.
pub fn write_datum(path: impl AsRef<Path>, datum: &Datum) -> io::Result<()> {
    stage_datum(path.as_ref(), datum)?.commit()
}

/// The same, short of putting the file at its path.
pub fn stage_datum(path: &Path, datum: &Datum) -> io::Result<StagedFile> {
    let bytes = match datum {
        Datum::Tensor(tensor) => tensors::encode("", tensor).encode_to_vec(),
        _ => container(datum)?.encode_to_vec(),
    };
    StagedFile::holding(path, |file| file.write_all(&bytes))
}

fn container(datum: &Datum) -> io::Result<proto::Container> {
    const NOTHING: i32 = 0;
    const TENSORS: i32 = 1;
    const SEQUENCES: i32 = 3;
    const MAPS: i32 = 4;
    const OPTIONALS: i32 = 5;
    let (items, kind) = match datum {
        Datum::Sequence(items) => (items.as_slice(), TENSORS),
        Datum::Optional(item) => (
            item.as_deref().map_or(&[][..], std::slice::from_ref),
            NOTHING,
        ),
        _ => {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "ONNX has no file for this kind of value",
            ));
        }
    };
    let mut all = proto::Container {
        kind,
        ..Default::default()
    };
    for item in items {
        match item {
            Datum::Tensor(tensor) => all.tensors.push(tensors::encode("", tensor)),
            Datum::Sequence(_) => all.sequences.push(container(item)?),
            Datum::Map(entries) => all.maps.push(map(&entries[0], &entries[1])?),
            _ => all.optionals.push(container(item)?),
        }
        all.kind = match item {
            Datum::Tensor(_) => TENSORS,
            Datum::Sequence(_) => SEQUENCES,
            Datum::Map(_) => MAPS,
            _ => OPTIONALS,
        };
    }
    Ok(all)
}

fn map(keys: &Tensor, values: &Tensor) -> io::Result<proto::Map> {
    let scalar =
        |bytes: &[u8]| Tensor::from_bytes(values.dtype(), &[], bytes.to_vec()).map(Datum::from);
    let values = values
        .bytes()
        .chunks(values.dtype().size().unwrap_or(1))
        .map(scalar)
        .collect::<Result<_, _>>();
    Ok(proto::Map {
        key_type: types::code(keys.dtype()),
        keys: keys.to_i64s().unwrap_or_default(),
        string_keys: keys.as_slice().unwrap_or_default().to_vec(),
        values: Some(container(&Datum::Sequence(
            values.map_err(io::Error::other)?,
        ))?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_is_read_from_its_message() {
        let entries = [
            Tensor::vector(vec![7i64, 2]),
            Tensor::vector(vec![0.5f32, 3.0]),
        ];
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("map.pb");
        std::fs::write(
            &path,
            map(&entries[0], &entries[1]).unwrap().encode_to_vec(),
        )
        .unwrap();
        let expected = Datum::Map(Box::new(entries));
        assert_eq!(
            read_datum(&path, &Type::of_datum(&expected)).unwrap(),
            expected
        );
    }
}
