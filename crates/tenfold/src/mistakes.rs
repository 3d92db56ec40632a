//! Files that people take for models.

/// What the file is and what to do about it, if it is one of them.
pub fn advice(bytes: &[u8]) -> Option<&'static str> {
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
