//! Finds the files in a model's folder.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use serde_json::Value;
use tenfold::tensor::files::open_plain;

use crate::{Error, Result};

/// The names of a decoder's file before its variant, the preferred ones first.
const DECODERS: [&str; 3] = ["decoder_model_merged", "model", "decoder_model"];
/// The one of those that leaves the cache to a second file.
const FIRST_DECODER: &str = DECODERS[2];
const LATER_DECODER: &str = "decoder_with_past_model";
const ENCODER: &str = "encoder_model";

pub struct Folder(PathBuf);

pub struct ModelPaths {
    pub encoder: Option<PathBuf>,
    /// The decoder for an empty cache, if that is a file of its own.
    pub first: Option<PathBuf>,
    pub decoder: PathBuf,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Folder> {
        match path.metadata() {
            Ok(kind) if kind.is_dir() => Ok(Folder(path.into())),
            Ok(_) => Err(Error::in_file(
                path,
                "it is a file: give the folder that also has the model's tokenizer.json",
            )),
            Err(cause) => Err(Error::in_file(path, cause)),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// A file's text, or `None` if there is no such file.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        let path = self.path(name);
        match open_plain(&path).and_then(io::read_to_string) {
            Ok(text) if text.starts_with("version https://git-lfs") => Err(Error::in_file(
                &path,
                "it is only a pointer of Git LFS: run `git lfs pull`",
            )),
            Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').into())),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::in_file(&path, cause)),
        }
    }

    /// A file's settings, which are null if there is no such file.
    pub fn json(&self, name: &str) -> Result<Value> {
        let Some(text) = self.text(name)? else {
            return Ok(Value::Null);
        };
        match serde_json::from_str(&text) {
            Ok(settings @ Value::Object(_)) => Ok(settings),
            Ok(_) => Err(Error::in_file(&self.path(name), "it holds no JSON object")),
            Err(cause) => Err(Error::in_file(&self.path(name), cause)),
        }
    }

    /// `stated` is the file that the folder's settings name.
    pub fn models(&self, variant: Option<&str>, stated: Option<&str>) -> Result<ModelPaths> {
        let files = self.onnx_files();
        let find = |stem: &str| files.iter().find(|path| stem_of(path) == stem).cloned();
        let stated = stated.and_then(|name| find(stem_of(Path::new(name))));
        if let (None, Some(decoder)) = (variant, stated) {
            return Ok(ModelPaths {
                encoder: None,
                first: None,
                decoder,
            });
        }
        let suffix = self.suffix(&files, variant)?;
        let find = |name: &str| find(&format!("{name}{suffix}"));
        let (name, decoder) = DECODERS
            .into_iter()
            .find_map(|name| Some((name, find(name)?)))
            .expect("the suffix is that of a decoder");
        let encoder = find(ENCODER);
        Ok(
            match find(LATER_DECODER).filter(|_| name == FIRST_DECODER) {
                Some(later) => ModelPaths {
                    encoder,
                    first: Some(decoder),
                    decoder: later,
                },
                None => ModelPaths {
                    encoder,
                    first: None,
                    decoder,
                },
            },
        )
    }

    fn onnx_files(&self) -> Vec<PathBuf> {
        let entries = [self.0.clone(), self.path("onnx")]
            .into_iter()
            .flat_map(std::fs::read_dir);
        let paths = entries.flatten().flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|own| own == "onnx"))
            .collect()
    }

    /// What the files' names end with: that of the wanted variant, else nothing, else that of the only one.
    fn suffix(&self, files: &[PathBuf], variant: Option<&str>) -> Result<String> {
        let suffix_of = |path: &PathBuf| {
            let suffix = DECODERS
                .into_iter()
                .find_map(|name| stem_of(path).strip_prefix(name))?;
            (suffix.is_empty() || suffix.starts_with('_')).then(|| suffix.to_string())
        };
        let suffixes = BTreeSet::from_iter(files.iter().filter_map(suffix_of));
        let wanted = match (variant, suffixes.first()) {
            (Some(variant), _) => format!("_{variant}"),
            (None, Some(only)) if suffixes.len() == 1 => only.clone(),
            (None, _) => String::new(),
        };
        if suffixes.contains(&wanted) {
            return Ok(wanted);
        }
        let others = Vec::from_iter(
            suffixes
                .iter()
                .filter_map(|suffix| suffix.strip_prefix('_')),
        );
        let cause = match (suffixes.is_empty(), others.is_empty()) {
            (true, _) => {
                "it has no model.onnx or decoder_model_merged.onnx, nor has a folder onnx in it. \
                Weights for PyTorch must be exported first, as `optimum-cli export onnx` does"
                    .into()
            }
            (_, true) => format!("it has no model{wanted}.onnx, and no variants"),
            (_, false) => format!(
                "it has no model{wanted}.onnx: choose a variant among {}",
                others.join(", ")
            ),
        };
        Err(Error::in_file(&self.0, cause))
    }
}

fn stem_of(path: &Path) -> &str {
    path.file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or_default()
}
