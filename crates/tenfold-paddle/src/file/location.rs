//! Where a model's files lie.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tenfold_tensor::FileBytes;

use crate::error::refuse;
use crate::{ReadError, Result, recognizes};

/// The program in a folder, or the path itself if it is no folder. Where one model is there in both formats, this is
/// the `.json`.
pub fn find_program(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let unreadable = |cause| ReadError::Io {
        path: path.into(),
        cause,
    };
    let mut programs = BTreeMap::new();
    for entry in path.read_dir().map_err(unreadable)? {
        let file = entry.map_err(unreadable)?.path();
        let has_extension =
            |wanted: &str| file.is_file() && file.extension().is_some_and(|own| own == wanted);
        // Tokenizers and configurations are JSON too.
        if has_extension("json") && FileBytes::map(&file).is_ok_and(|bytes| recognizes(&bytes)) {
            programs.insert(weights_path(&file), file);
        } else if has_extension("pdmodel") {
            programs.entry(weights_path(&file)).or_insert(file);
        }
    }
    match &Vec::from_iter(programs.into_values())[..] {
        [only] => Ok(only.clone()),
        [] => refuse!("{path:?} is a directory, and holds no Paddle model"),
        several => refuse!("{path:?} holds several Paddle models, so name one of {several:?}"),
    }
}

/// Where the weights of the program at this path are: beside it, with the extension `.pdiparams`.
pub fn weights_path(program: &Path) -> PathBuf {
    program.with_extension("pdiparams")
}
