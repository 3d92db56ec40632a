//! Finds a model's format from its content, and reads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tenfold_ir::Module;
use tenfold_tensor::FileBytes;

use crate::interpreter::Aliases;
use crate::{Error, mistakes};

/// Reads a model file as it is: neither validated nor optimized. Its weights point into the mapped file. A Paddle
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
    #[cfg_attr(not(any(feature = "graphmode", feature = "paddle")), allow(unused_variables))]
    pub fn of(path: impl AsRef<Path>) -> Result<FileInfo, Error> {
        let (path, bytes) = map(path.as_ref())?;
        #[cfg(feature = "graphmode")]
        if crate::is_program(&path) {
            return Ok(FileInfo { format: "graph-mode Python", bytes: bytes.len() as u64 });
        }
        let (format, beside) = match Format::of(&bytes)? {
            Format::Text => ("text form", 0),
            #[cfg(feature = "onnx")]
            Format::Onnx => ("ONNX", 0),
            #[cfg(feature = "paddle")]
            Format::Paddle => ("Paddle", tenfold_paddle::weights_path(&path).metadata().map_or(0, |file| file.len())),
            #[cfg(feature = "tflite")]
            Format::Tflite => match tenfold_tflite::Dialect::of(&bytes) {
                Some(tenfold_tflite::Dialect::Circle) => ("Circle", 0),
                _ => ("TFLite", 0),
            },
        };
        Ok(FileInfo { format, bytes: bytes.len() as u64 + beside })
    }

    /// The files that a copy of the model needs, its own first: each one's place in the copy's folder, and where it is
    /// now. The modules that a graph-mode program imports are not among them.
    #[doc(hidden)]
    pub fn parts(path: impl AsRef<Path>) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
        let (path, bytes) = map(path.as_ref())?;
        let named = |path: PathBuf| (PathBuf::from(path.file_name().unwrap_or_default()), path);
        let beside = match Format::of(&bytes) {
            #[cfg(feature = "onnx")]
            Ok(Format::Onnx) => tenfold_onnx::side_files(&path)?.into_iter().collect(),
            #[cfg(feature = "paddle")]
            Ok(Format::Paddle) => {
                Vec::from_iter(Some(tenfold_paddle::weights_path(&path)).filter(|file| file.exists()).map(named))
            }
            _ => Vec::new(),
        };
        Ok([vec![named(path)], beside].concat())
    }
}

/// The model's file, and its content.
fn map(path: &Path) -> Result<(PathBuf, FileBytes), Error> {
    #[cfg(feature = "paddle")]
    let path = &tenfold_paddle::find_program(path)?;
    Ok((path.into(), FileBytes::map(path).map_err(|cause| Error::Open { path: path.into(), cause })?))
}

/// Also gives the file, if [`read_resized`] can read it.
pub(crate) fn open(path: &Path) -> Result<(Module, Option<FileBytes>), Error> {
    #[cfg(feature = "graphmode")]
    if crate::is_program(path) {
        return Ok((crate::graph_mode::read(path)?, None));
    }
    let (_, bytes) = map(path)?;
    match Format::of(&bytes)? {
        // Its external data lies beside it.
        #[cfg(feature = "onnx")]
        Format::Onnx => Ok((tenfold_onnx::read(path)?, None)),
        #[cfg(feature = "paddle")]
        Format::Paddle => Ok((tenfold_paddle::read(path)?, None)),
        _ => Ok((read_bytes(bytes.clone())?, if_resizable(bytes))),
    }
}

/// The names of an entry point and of one of its inputs, with a shape for that input.
pub(crate) type InputShape<'a> = (&'a str, &'a str, &'a [usize]);

/// The file, if its format lets inputs take other shapes than it declares.
pub(crate) fn if_resizable(bytes: FileBytes) -> Option<FileBytes> {
    match Format::of(&bytes).ok()? {
        #[cfg(feature = "tflite")]
        Format::Tflite => Some(bytes),
        _ => None,
    }
}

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
    signatures.map(|signature| (signature.key, [signature.inputs, signature.outputs])).collect()
}

#[cfg(not(feature = "tflite"))]
pub(crate) fn aliases(_: &Module) -> BTreeMap<String, [Aliases; 2]> {
    BTreeMap::new()
}

/// The same for a model in memory, which cannot refer to other files.
pub fn read_bytes(bytes: impl Into<FileBytes>) -> Result<Module, Error> {
    let bytes = bytes.into();
    match Format::of(&bytes)? {
        Format::Text => str::from_utf8(&bytes).map_err(|_| Error::UnknownFormat)?.parse().map_err(Error::Text),
        #[cfg(feature = "onnx")]
        Format::Onnx => Ok(tenfold_onnx::read_bytes(bytes)?),
        #[cfg(feature = "paddle")]
        Format::Paddle => Ok(tenfold_paddle::read_bytes(&bytes, None)?),
        #[cfg(feature = "tflite")]
        Format::Tflite => Ok(tenfold_tflite::read_bytes(bytes)?),
    }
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
