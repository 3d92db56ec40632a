//! The format that a model is written in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tenfold_ir::{Module, PassContext};
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::{ModelFiles, StagedModel};
#[cfg(feature = "tflite")]
use tenfold_tflite::Dialect;

use super::read_back::read_back;
use crate::source::total_bytes;
use crate::{Error, Options};

/// A format that this build writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Target {
    #[cfg(feature = "onnx")]
    Onnx,
    #[cfg(feature = "tflite")]
    Tflite,
    #[cfg(feature = "tflite")]
    Circle,
}

const EXTENSIONS: &[(&str, Target)] = &[
    #[cfg(feature = "onnx")]
    ("onnx", Target::Onnx),
    #[cfg(feature = "tflite")]
    ("tflite", Target::Tflite),
    #[cfg(feature = "tflite")]
    ("circle", Target::Circle),
];

/// A model that is written but not yet in its place.
#[doc(hidden)]
pub enum Staged<'a> {
    OnDisk(StagedModel, &'a Path),
    InMemory(FileBytes),
}

impl Target {
    /// The format with this extension: `onnx`, `tflite` or `circle`.
    pub fn from_extension(extension: &str) -> Option<Target> {
        EXTENSIONS
            .iter()
            .find(|(own, _)| extension.eq_ignore_ascii_case(own))
            .map(|&(_, target)| target)
    }

    /// The format that a path's extension names.
    pub fn of(path: &Path) -> Result<Target, Error> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        Target::from_extension(&extension).ok_or_else(|| {
            let known: Vec<_> = EXTENSIONS
                .iter()
                .map(|(own, _)| format!(".{own}"))
                .collect();
            let known = known.join(", ");
            Error::InvalidOption(format!(
                "cannot write {path:?}: this build of tenfold writes only {known}"
            ))
        })
    }

    /// The context without the fusions that the format has no operator for, and would pay for in nodes.
    pub(super) fn restrict(self, context: PassContext) -> PassContext {
        let passes: &[&str] = match self {
            #[cfg(feature = "onnx")]
            Target::Onnx => &["fuse_group_norm"],
            #[cfg(feature = "tflite")]
            Target::Tflite => &["fuse_attention", "fuse_layer_norm", "fuse_rms_norm"],
            #[cfg(feature = "tflite")]
            Target::Circle => &["fuse_attention", "fuse_layer_norm", "fuse_group_norm"],
        };
        passes
            .iter()
            .copied()
            .fold(context, PassContext::with_disabled)
    }

    /// A module after the passes that suit the format, at the sizes and outputs that the options fix.
    #[doc(hidden)]
    pub fn optimized(self, source: Module, options: &Options) -> Result<Module, Error> {
        let mut module = options.prepare(source)?;
        options
            .limit(self.restrict(PassContext::current()))
            .run(&tenfold_opt::pipeline(), &mut module)?;
        Ok(module)
    }

    /// Without a path it is written to memory.
    #[doc(hidden)]
    pub fn stage<'a>(self, module: &Module, path: Option<&'a Path>) -> Result<Staged<'a>, Error> {
        Ok(match path {
            Some(path) => Staged::OnDisk(self.stage_on_disk(module, path)?, path),
            None => Staged::InMemory(self.to_bytes(module)?),
        })
    }

    fn stage_on_disk(self, module: &Module, path: &Path) -> Result<StagedModel, Error> {
        Ok(match self {
            #[cfg(feature = "onnx")]
            Target::Onnx => tenfold_onnx::stage(module, path)?,
            #[cfg(feature = "tflite")]
            Target::Tflite => tenfold_tflite::stage(module, path, Dialect::Tflite)?,
            #[cfg(feature = "tflite")]
            Target::Circle => tenfold_tflite::stage(module, path, Dialect::Circle)?,
        })
    }

    fn to_bytes(self, module: &Module) -> Result<FileBytes, Error> {
        Ok(match self {
            #[cfg(feature = "onnx")]
            Target::Onnx => tenfold_onnx::to_bytes(module)?.into(),
            #[cfg(feature = "tflite")]
            Target::Tflite => tenfold_tflite::to_bytes(module, Dialect::Tflite)?.into(),
            #[cfg(feature = "tflite")]
            Target::Circle => tenfold_tflite::to_bytes(module, Dialect::Circle)?.into(),
        })
    }

    pub(super) fn operator_counts(self, module: &Module) -> Result<BTreeMap<String, usize>, Error> {
        Ok(match self {
            #[cfg(feature = "onnx")]
            Target::Onnx => tenfold_onnx::operator_counts(module)?,
            #[cfg(feature = "tflite")]
            Target::Tflite => tenfold_tflite::operator_counts(module, Dialect::Tflite)?,
            #[cfg(feature = "tflite")]
            Target::Circle => tenfold_tflite::operator_counts(module, Dialect::Circle)?,
        })
    }
}

impl Staged<'_> {
    /// What was written, to read it back.
    pub fn files(&self) -> Result<ModelFiles, Error> {
        match self {
            Staged::OnDisk(staged, path) => staged.files().map_err(Error::writing(path)),
            Staged::InMemory(bytes) => Ok(bytes.clone().into()),
        }
    }

    /// The module that the file holds, and the file's size.
    pub fn read_back(&self, written: &Module) -> Result<(Module, u64), Error> {
        let files = self.files()?;
        Ok((read_back(files.clone(), written)?, total_bytes(&files)))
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
        staged.commit().map_err(Error::writing(path))?;
        Ok(unused)
    }
}
