//! Writing to disk, so that a path always holds a whole model: the old one or the new.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};
use tenfold_ir::{Module, Tensor};
use tenfold_tensor::files::{StagedFile, StagedModel, follow_links};

use super::graphs::SMALL_BYTES;
use super::{MAX_MESSAGE_BYTES, Result, model};
use crate::error::inexpressible;
use crate::{WriteError, proto};

/// Writes a well-formed module to a path, at the operator set of its source. The file appears whole or not at all.
///
/// Past 2 GB the weights go to a side file, under a name that no file has yet: `model.onnx.data`, or else
/// `model.onnx.1.data` and so on. The side files of a model that it replaces stay, since a copy of that may use them.
pub fn write(module: &Module, path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    stage(module, path)?.commit().map_err(failure(path))
}

/// The same, short of putting the files at their paths.
pub fn stage(module: &Module, path: &Path) -> Result<StagedModel> {
    stage_within(module, path, MAX_MESSAGE_BYTES)
}

fn failure(path: &Path) -> impl Fn(io::Error) -> WriteError {
    move |cause| WriteError::Io {
        path: path.into(),
        cause,
    }
}

fn stage_within(module: &Module, path: &Path, max_bytes: usize) -> Result<StagedModel> {
    let (mut model, weights) = model(module)?;
    let sources = &module.metadata.sources;
    let mut side_file = None;
    if model.encoded_len() > max_bytes {
        side_file = Some(
            stage_side_file(&mut model, &weights, path)
                .map_err(failure(path))?
                .made_from(sources),
        );
    }
    if model.encoded_len() > MAX_MESSAGE_BYTES {
        inexpressible!("the model is past 2 GB even without its weights");
    }
    let file = StagedFile::holding(path, |out| write_model(model, &weights, out))
        .map_err(failure(path))?;
    Ok(StagedModel {
        model: file.made_from(sources),
        side_file,
    })
}

fn stage_side_file(
    model: &mut proto::Model,
    weights: &HashMap<String, Tensor>,
    path: &Path,
) -> io::Result<StagedFile> {
    let real = follow_links(path)?;
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    // A reader that comes through a link looks beside the link first.
    let is_taken = |location: &str| {
        [path, &real]
            .iter()
            .any(|own| own.with_file_name(location).symlink_metadata().is_ok())
    };
    let mut location = format!("{name}.data");
    for number in 1.. {
        if !is_taken(&location) {
            break;
        }
        location = format!("{name}.{number}.data");
    }
    StagedFile::holding(&real.with_file_name(&location), |out| {
        move_weights_out(model, weights, &location, out)
    })
}

/// Writes the elements of one tensor, and lets the system have their pages back.
fn write_weight(out: &mut dyn Write, bytes: &[u8], source: Option<&Tensor>) -> io::Result<()> {
    out.write_all(bytes)?;
    source.inspect(|tensor| tensor.release_pages());
    Ok(())
}

fn move_weights_out(
    model: &mut proto::Model,
    weights: &HashMap<String, Tensor>,
    location: &str,
    out: &mut dyn Write,
) -> io::Result<()> {
    // Engines map a weight straight from the file only if it starts a page.
    const ALIGNMENT: usize = 4096;
    let mut end = 0usize;
    for tensor in model
        .graph
        .iter_mut()
        .flat_map(|graph| &mut graph.initializers)
    {
        let Some(raw) = tensor.raw.take_if(|raw| raw.len() > SMALL_BYTES) else {
            continue;
        };
        let offset = end.next_multiple_of(ALIGNMENT);
        out.write_all(&[0; ALIGNMENT][..offset - end])?;
        write_weight(out, &raw, weights.get(&tensor.name))?;
        end = offset + raw.len();
        let entries = [
            ("location", location.into()),
            ("offset", offset.to_string()),
            ("length", raw.len().to_string()),
        ];
        tensor.external = entries
            .map(|(key, value)| proto::Property {
                key: key.into(),
                value: value.into(),
            })
            .into();
        tensor.location = proto::EXTERNAL;
    }
    Ok(())
}

/// Writes a message without its last field, then the start of that field, whose `length` bytes are to follow.
fn write_head(
    out: &mut dyn Write,
    message: &impl Message,
    field: Option<(u32, usize)>,
) -> io::Result<()> {
    let mut bytes = message.encode_to_vec();
    if let Some((tag, length)) = field {
        encode_key(tag, WireType::LengthDelimited, &mut bytes);
        encode_varint(length as u64, &mut bytes);
    }
    out.write_all(&bytes)
}

/// Encoding the whole message would copy every weight into one buffer. Fields may come in any order, so the graph is
/// written last in the model, the initializers last in the graph, and the elements last in each of those.
fn write_model(
    mut model: proto::Model,
    weights: &HashMap<String, Tensor>,
    out: &mut dyn Write,
) -> io::Result<()> {
    const GRAPH: u32 = 7;
    const INITIALIZER: u32 = 5;
    const RAW_DATA: u32 = 9;
    let mut graph = model.graph.take().unwrap_or_default();
    write_head(out, &model, Some((GRAPH, graph.encoded_len())))?;
    let initializers = std::mem::take(&mut graph.initializers);
    write_head(out, &graph, None)?;
    for mut tensor in initializers {
        write_head(out, &(), Some((INITIALIZER, tensor.encoded_len())))?;
        let raw = tensor.raw.take();
        write_head(out, &tensor, raw.as_ref().map(|raw| (RAW_DATA, raw.len())))?;
        write_weight(out, &raw.unwrap_or_default(), weights.get(&tensor.name))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tenfold_ir::{BinaryOp, DType, Graph, Op, Type};

    use super::*;

    fn weight(value: f32) -> Tensor {
        Tensor::vector(vec![value; 2000])
    }

    fn adding(value: f32) -> Module {
        let mut graph = Graph::new();
        let x = graph.add_input(graph.root(), "x", Type::tensor(DType::F32, [2000]));
        let w = graph.add_constant(weight(value));
        let y = graph
            .at_end(graph.root())
            .op(Op::binary(BinaryOp::Add), &[x, w])
            .unwrap();
        graph.set_outputs(graph.root(), &[y]);
        Module::from_graph(graph)
    }

    fn weight_in(path: &Path) -> Tensor {
        let graph = crate::read(path).unwrap().functions.remove(0).graph;
        graph
            .values()
            .find_map(|value| graph.constant(value).cloned())
            .unwrap()
    }

    fn listing(folder: &Path) -> Vec<String> {
        let entries = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        entries
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    #[test]
    fn writing_over_a_model_keeps_its_side_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("m.onnx");
        let backup = folder.path().join("m.bak");
        stage_within(&adding(1.0), &path, 0)
            .unwrap()
            .commit()
            .unwrap();
        fs::copy(&path, &backup).unwrap();
        stage_within(&adding(2.0), &path, 0)
            .unwrap()
            .commit()
            .unwrap();
        assert_eq!(
            crate::side_files(&path),
            [path.canonicalize().unwrap().with_file_name("m.onnx.1.data")].into()
        );
        write(&crate::read(&path).unwrap(), &path).unwrap();
        assert_eq!(
            listing(folder.path()),
            ["m.bak", "m.onnx", "m.onnx.1.data", "m.onnx.data"]
        );
        assert_eq!(
            (weight_in(&backup), weight_in(&path)),
            (weight(1.0), weight(2.0))
        );
    }

    #[test]
    fn nothing_is_seen_until_the_commit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("m.onnx");
        stage_within(&adding(1.0), &path, 0)
            .unwrap()
            .commit()
            .unwrap();
        let staged = stage_within(&adding(2.0), &path, 0).unwrap();
        let graph = crate::read_files(&mut staged.files().unwrap())
            .unwrap()
            .functions
            .remove(0)
            .graph;
        assert_eq!(
            graph.values().find_map(|value| graph.constant(value)),
            Some(&weight(2.0))
        );
        assert_eq!(listing(folder.path()), ["m.onnx", "m.onnx.data"]);
        assert_eq!(weight_in(&path), weight(1.0));
    }

    #[test]
    fn a_path_that_cannot_hold_a_model_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        for path in [
            folder.path().to_owned(),
            folder.path().join("missing/m.onnx"),
        ] {
            assert!(matches!(
                write(&adding(1.0), path),
                Err(WriteError::Io { .. })
            ));
        }
        assert!(listing(folder.path()).is_empty());
    }
}
