//! The format that a model is written in, which its path's extension names.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use tenfold_ir::{Module, PassContext};
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::{ModelFiles, StagedModel};
#[cfg(feature = "tflite")]
use tenfold_tflite::Dialect;

use crate::Error;

#[derive(Clone, Copy)]
pub enum Target {
    #[cfg(feature = "onnx")]
    Onnx,
    #[cfg(feature = "tflite")]
    Tflite(Dialect),
}

const TARGETS: &[(&str, Target)] = &[
    #[cfg(feature = "onnx")]
    ("onnx", Target::Onnx),
    #[cfg(feature = "tflite")]
    ("tflite", Target::Tflite(Dialect::Tflite)),
    #[cfg(feature = "tflite")]
    ("circle", Target::Tflite(Dialect::Circle)),
];

/// A model that is written but not yet in its place.
pub enum Staged<'a> {
    OnDisk(StagedModel, &'a Path),
    InMemory(FileBytes),
}

impl Target {
    pub fn of(path: &Path) -> Result<Target, Error> {
        let extension = path.extension().unwrap_or_default();
        let found = TARGETS
            .iter()
            .find(|(name, _)| extension.eq_ignore_ascii_case(name));
        found.map(|&(_, target)| target).ok_or_else(|| {
            let known = TARGETS
                .iter()
                .map(|(name, _)| format!(".{name}"))
                .collect::<Vec<_>>()
                .join(", ");
            Error::InvalidOption(format!(
                "cannot write {path:?}: this build of tenfold writes only {known}"
            ))
        })
    }

    /// The context without the fusions that the format has no operator for, and would pay for in nodes.
    pub fn restrict(self, context: PassContext) -> PassContext {
        let passes: &[&str] = match self {
            #[cfg(feature = "onnx")]
            Target::Onnx => &[],
            #[cfg(feature = "tflite")]
            Target::Tflite(Dialect::Circle) => &["fuse_attention", "fuse_layer_norm"],
            #[cfg(feature = "tflite")]
            Target::Tflite(_) => &["fuse_attention", "fuse_layer_norm", "fuse_rms_norm"],
        };
        passes
            .iter()
            .fold(context, |context, &pass| context.with_disabled(pass))
    }

    /// Without a path it is written to memory.
    pub fn stage<'a>(self, module: &Module, path: Option<&'a Path>) -> Result<Staged<'a>, Error> {
        Ok(match (self, path) {
            #[cfg(feature = "onnx")]
            (Target::Onnx, Some(path)) => Staged::OnDisk(tenfold_onnx::stage(module, path)?, path),
            #[cfg(feature = "onnx")]
            (Target::Onnx, None) => Staged::InMemory(tenfold_onnx::to_bytes(module)?.into()),
            #[cfg(feature = "tflite")]
            (Target::Tflite(dialect), Some(path)) => {
                Staged::OnDisk(tenfold_tflite::stage(module, path, dialect)?, path)
            }
            #[cfg(feature = "tflite")]
            (Target::Tflite(dialect), None) => {
                Staged::InMemory(tenfold_tflite::to_bytes(module, dialect)?.into())
            }
        })
    }

    pub fn operator_counts(self, module: &Module) -> Result<BTreeMap<String, usize>, Error> {
        Ok(match self {
            #[cfg(feature = "onnx")]
            Target::Onnx => tenfold_onnx::operator_counts(module)?,
            #[cfg(feature = "tflite")]
            Target::Tflite(dialect) => tenfold_tflite::operator_counts(module, dialect)?,
        })
    }
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Write {
        path: path.into(),
        cause,
    }
}

impl Staged<'_> {
    /// What was written, to read it back.
    pub fn files(&self) -> Result<ModelFiles, Error> {
        match self {
            Staged::OnDisk(staged, path) => staged.files().map_err(failure(path)),
            Staged::InMemory(bytes) => Ok(bytes.clone().into()),
        }
    }

    /// Puts the model in its place, and gives the side files of the one that it replaces.
    pub fn commit(self) -> Result<Vec<PathBuf>, Error> {
        let Staged::OnDisk(staged, path) = self else {
            return Ok(Vec::new());
        };
        #[cfg(feature = "onnx")]
        let unused = tenfold_onnx::side_files(path).into_iter().collect();
        #[cfg(not(feature = "onnx"))]
        let unused = Vec::new();
        staged.commit().map_err(failure(path))?;
        Ok(unused)
    }
}
