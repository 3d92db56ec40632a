//! Finds a model's format from its content, and reads it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use tenfold_ir::Module;
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::{ModelFiles, open_plain};

use crate::interpreter::Aliases;
use crate::{Error, mistakes};

/// Reads a model file as it is: neither validated nor optimized. The module no longer depends on its files. A Paddle
/// model's folder may stand for its file.
pub fn read(path: impl AsRef<Path>) -> Result<Module, Error> {
    Ok(open(path.as_ref())?.0)
}

/// What a model's file is, apart from the model in it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileInfo {
    /// The name of its format, such as `ONNX`.
    pub format: &'static str,
    /// Its size, with that of a Paddle model's `.pdiparams`.
    pub bytes: u64,
}

impl FileInfo {
    /// Looks at the file that [`read`] would read.
    pub fn of(path: impl AsRef<Path>) -> Result<FileInfo, Error> {
        let path = find(path.as_ref())?;
        let (start, bytes) = start_and_size(&path).map_err(|cause| Error::Open {
            path: path.clone(),
            cause,
        })?;
        #[cfg(feature = "graphmode")]
        if crate::is_program(&path) {
            return Ok(FileInfo {
                format: "graph-mode Python",
                bytes,
            });
        }
        let format = Format::of(&start)?;
        let beside = match format {
            #[cfg(feature = "paddle")]
            Format::Paddle => tenfold_paddle::weights_path(&path)
                .metadata()
                .map_or(0, |file| file.len()),
            _ => 0,
        };
        Ok(FileInfo {
            format: format.name(&start),
            bytes: bytes + beside,
        })
    }

    /// The same for a model in memory.
    #[doc(hidden)]
    pub fn of_bytes(bytes: &[u8]) -> Result<FileInfo, Error> {
        Ok(FileInfo {
            format: Format::of(bytes)?.name(bytes),
            bytes: bytes.len() as u64,
        })
    }
}

/// As much of a file as tells its format, and the size of all of it.
fn start_and_size(path: &Path) -> std::io::Result<(Vec<u8>, u64)> {
    let file = open_plain(path)?;
    let mut start = Vec::new();
    (&file).take(4096).read_to_end(&mut start)?;
    // The key that marks a Paddle program may lie anywhere in its JSON.
    if start.trim_ascii_start().starts_with(b"{") {
        (&file).read_to_end(&mut start)?;
    }
    Ok((start, file.metadata()?.len()))
}

/// The model's own file.
fn find(path: &Path) -> Result<PathBuf, Error> {
    #[cfg(feature = "paddle")]
    let path = tenfold_paddle::find_program(path)?;
    Ok(path.to_path_buf())
}

/// Takes the content of a model's own file. Reading the model adds the files beside it.
pub fn model_files(path: &Path) -> Result<ModelFiles, Error> {
    let path = find(path)?;
    ModelFiles::open(&path).map_err(|cause| Error::Open { path, cause })
}

/// Also gives the file, if [`read_resized`] can read it.
pub(crate) fn open(path: &Path) -> Result<(Module, Option<FileBytes>), Error> {
    #[cfg(feature = "graphmode")]
    if crate::is_program(path) {
        return Ok((crate::graph_mode::read(path)?, None));
    }
    read_files(&mut model_files(path)?)
}

/// The same for files that are held already.
pub(crate) fn read_files(files: &mut ModelFiles) -> Result<(Module, Option<FileBytes>), Error> {
    let bytes = files.model().clone();
    let (mut module, resizable): (Module, _) = match Format::of(&bytes)? {
        Format::Text => (
            str::from_utf8(&bytes)
                .map_err(|_| Error::UnknownFormat)?
                .parse()
                .map_err(Error::Text)?,
            None,
        ),
        #[cfg(feature = "onnx")]
        Format::Onnx => (tenfold_onnx::read_files(files)?, None),
        #[cfg(feature = "paddle")]
        Format::Paddle => (tenfold_paddle::read_files(files)?, None),
        #[cfg(feature = "tflite")]
        Format::Tflite => (tenfold_tflite::read_bytes(bytes.clone())?, Some(bytes)),
    };
    module.metadata.sources = files.sources().clone();
    Ok((module, resizable))
}

/// The names of an entry point and of one of its inputs, with a shape for that input.
pub(crate) type InputShape<'a> = (&'a str, &'a str, &'a [usize]);

#[cfg(feature = "tflite")]
pub(crate) fn read_resized(bytes: FileBytes, shapes: &[InputShape<'_>]) -> Result<Module, Error> {
    Ok(tenfold_tflite::read_resized(bytes, shapes)?)
}

#[cfg(not(feature = "tflite"))]
pub(crate) fn read_resized(_: FileBytes, _: &[InputShape<'_>]) -> Result<Module, Error> {
    Err(Error::UnknownFormat)
}

/// The names that a file's signatures give to the inputs and outputs of an entry point.
#[cfg(feature = "tflite")]
pub(crate) fn aliases(module: &Module) -> BTreeMap<String, [Aliases; 2]> {
    let signatures = tenfold_tflite::signatures(module).into_iter();
    signatures
        .map(|signature| (signature.key, [signature.inputs, signature.outputs]))
        .collect()
}

#[cfg(not(feature = "tflite"))]
pub(crate) fn aliases(_: &Module) -> BTreeMap<String, [Aliases; 2]> {
    BTreeMap::new()
}

#[cfg(feature = "tflite")]
pub(crate) use tenfold_tflite::{default_shape, is_variable_tensor};

#[cfg(not(feature = "tflite"))]
pub(crate) fn default_shape(_: &Module, _: &str, _: &str) -> Option<Vec<usize>> {
    None
}

#[cfg(not(feature = "tflite"))]
pub(crate) fn is_variable_tensor(_: &str) -> bool {
    false
}

/// Reads a model in memory, which cannot refer to other files.
pub fn read_bytes(bytes: impl Into<FileBytes>) -> Result<Module, Error> {
    Ok(read_files(&mut bytes.into().into())?.0)
}

enum Format {
    Text,
    #[cfg(feature = "onnx")]
    Onnx,
    #[cfg(feature = "paddle")]
    Paddle,
    #[cfg(feature = "tflite")]
    Tflite,
}

impl Format {
    #[cfg_attr(not(feature = "tflite"), allow(unused_variables))]
    fn name(&self, bytes: &[u8]) -> &'static str {
        match self {
            Format::Text => "text form",
            #[cfg(feature = "onnx")]
            Format::Onnx => "ONNX",
            #[cfg(feature = "paddle")]
            Format::Paddle => "Paddle",
            #[cfg(feature = "tflite")]
            Format::Tflite => match tenfold_tflite::Dialect::of(bytes) {
                Some(tenfold_tflite::Dialect::Circle) => "Circle",
                _ => "TFLite",
            },
        }
    }

    fn of(bytes: &[u8]) -> Result<Format, Error> {
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        match (bytes, mistakes::advice(bytes)) {
            #[cfg(feature = "tflite")]
            _ if tenfold_tflite::recognizes(bytes) => Ok(Format::Tflite),
            (_, Some(advice)) => Err(Error::NotAModel(advice)),
            #[cfg(feature = "paddle")]
            _ if tenfold_paddle::recognizes(bytes) => Ok(Format::Paddle),
            _ if bytes.iter().take(256).all(is_text) => Ok(Format::Text),
            // Protobuf has no magic number, but a model's first field is a number or has a length.
            #[cfg(feature = "onnx")]
            ([tag @ 8..=255, ..], _) if matches!(tag & 7, 0 | 2) => Ok(Format::Onnx),
            _ => Err(Error::UnknownFormat),
        }
    }
}
