//! Single values in `.pb` files, as ONNX's test data keeps them.

use std::io;
use std::path::Path;

use prost::Message;
use tenfold_ir::{Datum, Tensor, Type};
use tenfold_tensor::files::{ModelFiles, StagedFile};

use crate::census::{self, Kind};
use crate::error::refuse;
use crate::tensors::{self, TensorSource};
use crate::{ReadError, proto, types};

/// Reads a `.pb` file. The file does not say what it holds, so `ty` does: a sequence, an optional, or else a tensor.
pub fn read_datum(path: impl AsRef<Path>, ty: &Type) -> Result<Datum, ReadError> {
    let path = path.as_ref();
    let files = ModelFiles::open(path).map_err(ReadError::io(path))?;
    let is_container = matches!(ty, Type::Sequence(_) | Type::Optional(_));
    census::check(
        if is_container {
            Kind::Container
        } else {
            Kind::Tensor
        },
        files.model(),
    )?;
    let bytes = files.model().to_bytes();
    let mut source = TensorSource::new(files);
    let container = || proto::Container::decode(bytes.clone()).map_err(ReadError::caused_by);
    let datum = match ty {
        Type::Sequence(_) => container()
            .and_then(|sequence| items(&sequence, &mut source))
            .map(Datum::Sequence),
        Type::Optional(_) => container().and_then(|container| optional(&container, &mut source)),
        _ => proto::Tensor::decode(bytes)
            .map_err(ReadError::caused_by)
            .and_then(|tensor| source.dense(&tensor).map(Datum::Tensor)),
    };
    datum.map_err(|error| error.within(format_args!("{path:?}")))
}

fn items(container: &proto::Container, source: &mut TensorSource) -> Result<Vec<Datum>, ReadError> {
    if !container.maps.is_empty() || !container.sparse_tensors.is_empty() {
        refuse!("maps and sparse tensors cannot be read as values");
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
