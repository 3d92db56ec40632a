//! Finds a model's format from its content.

use std::fmt;

use crate::Error;

/// A file whose first this many bytes are all printable is taken for text.
const TEXT_PROBE_BYTES: usize = 256;

/// A format that this build reads. It prints as its usual name, such as `ONNX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Format {
    Text,
    #[cfg(feature = "onnx")]
    Onnx,
    #[cfg(feature = "paddle")]
    Paddle,
    #[cfg(feature = "tflite")]
    Tflite,
    #[cfg(feature = "tflite")]
    Circle,
    #[cfg(feature = "graphmode")]
    GraphMode,
}

impl Format {
    /// The format of a model's own file. A graph-mode program has no mark of its own, and counts as text here.
    pub fn of(bytes: &[u8]) -> Result<Format, Error> {
        #[cfg(feature = "tflite")]
        if tenfold_tflite::recognizes(bytes) {
            return Ok(match tenfold_tflite::Dialect::of(bytes) {
                Some(tenfold_tflite::Dialect::Circle) => Format::Circle,
                _ => Format::Tflite,
            });
        }
        if let Some(advice) = advice(bytes) {
            return Err(Error::NotAModel(advice));
        }
        #[cfg(feature = "paddle")]
        if tenfold_paddle::recognizes(bytes) {
            return Ok(Format::Paddle);
        }
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        if bytes.iter().take(TEXT_PROBE_BYTES).all(is_text) {
            return Ok(Format::Text);
        }
        #[cfg(feature = "onnx")]
        if bytes.first().copied().is_some_and(is_protobuf_tag) {
            return Ok(Format::Onnx);
        }
        Err(Error::UnknownFormat)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Format::Text => "text form",
            #[cfg(feature = "onnx")]
            Format::Onnx => "ONNX",
            #[cfg(feature = "paddle")]
            Format::Paddle => "Paddle",
            #[cfg(feature = "tflite")]
            Format::Tflite => "TFLite",
            #[cfg(feature = "tflite")]
            Format::Circle => "Circle",
            #[cfg(feature = "graphmode")]
            Format::GraphMode => "graph-mode Python",
        })
    }
}

/// Protobuf has no magic number, but a model's first field is a number or has a length.
#[cfg(feature = "onnx")]
fn is_protobuf_tag(tag: u8) -> bool {
    const VARINT: u8 = 0;
    const LENGTH_DELIMITED: u8 = 2;
    let field = tag >> 3;
    let wire_type = tag & 0b111;
    field > 0 && matches!(wire_type, VARINT | LENGTH_DELIMITED)
}

/// What a file is and what to do about it, if it is one of those that people take for models.
fn advice(bytes: &[u8]) -> Option<&'static str> {
    let text = bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .trim_ascii_start();
    let starts_with = |start: &str| {
        text.get(..start.len())
            .is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
    };
    Some(match bytes {
        [] => "the file is empty: its download or export may have failed",
        _ if starts_with("version https://git-lfs") => {
            "this is a Git LFS pointer, not the model itself: fetch that with `git lfs pull`"
        }
        _ if starts_with("<!doctype html") || starts_with("<html") => {
            "this is a web page, not a model: download the file itself, by its raw or `resolve` link"
        }
        [b'P', b'K', 3, 4, ..] => {
            "this is a zip archive, as PyTorch and Keras save: unpack it, or export the model with \
             `torch.onnx.export` or Keras's `model.export(path, format=\"onnx\")`"
        }
        [0x80, 2, 0x8a | b'}' | b'c', ..]
        | [0x80, 3, b'}' | b'c', ..]
        | [0x80, 4 | 5, 0x95, ..] => {
            "this is a Python pickle, as PyTorch and scikit-learn save: export the model with `torch.onnx.export` or \
             skl2onnx"
        }
        [0x89, b'H', b'D', b'F', ..] => {
            "this is a Keras HDF5 file: export the model with `model.export(path, format=\"onnx\")`"
        }
        [_, _, _, _, b'O', b'R', b'T', b'M', ..] => {
            "this is an `.ort` file, ONNX Runtime's own format: use the `.onnx` file that it was converted from"
        }
        [b'G', b'G', b'U', b'F', ..] => {
            "this is a GGUF file, which holds no graph: use the model's ONNX export"
        }
        [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] => {
            "this is a safetensors file, which holds weights but no graph: use the model's ONNX export"
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => {
            "this is a NumPy array, not a model: name the model first, and its inputs after it"
        }
        _ => return None,
    })
}
