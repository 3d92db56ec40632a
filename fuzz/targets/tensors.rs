//! Files of inputs and of weights.

#![cfg_attr(fuzzing, no_main)]

use std::fs;
use std::sync::LazyLock;

use tempfile::TempDir;
use tenfold::graphmode::Weights;
use tenfold::ir::Type;
use tenfold::onnx::read_datum;
use tenfold::tensor::files;

static FOLDER: LazyLock<TempDir> =
    LazyLock::new(|| tempfile::tempdir().expect("there is a temporary folder"));

fn check(bytes: &[u8]) {
    let path = FOLDER.path().join("input");
    fs::write(&path, bytes).expect("the temporary folder can be written");
    drop(files::read_npy(&path));
    drop(files::read_npz(&path));
    drop(files::read_safetensors(&path));
    drop(Weights::read(&path));
    for ty in [
        Type::Unknown,
        Type::Sequence(Type::Unknown.into()),
        Type::Optional(Type::Unknown.into()),
    ] {
        drop(read_datum(&path, &ty));
    }
}

tenfold_fuzz::target!(check);
