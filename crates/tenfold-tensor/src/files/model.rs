//! The files that a model is made of.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{self, Path, PathBuf};

use super::places::{Sources, find_beside};
use crate::FileBytes;

/// The content of a model's file, and of those beside it that a reader has asked for. Reading the model from it again
/// needs no disk, and gives the same model whatever has become of the files.
#[derive(Clone, Debug, Default)]
pub struct ModelFiles {
    name: PathBuf,
    model: FileBytes,
    /// By the location that the model gives.
    beside: BTreeMap<PathBuf, FileBytes>,
    /// Where the model lay, if it came from disk.
    path: Option<PathBuf>,
    /// Many locations may lead to one file, which is read once.
    by_real_path: HashMap<PathBuf, FileBytes>,
    sources: Sources,
}

impl ModelFiles {
    /// Reads a model's own file.
    pub fn open(path: &Path) -> io::Result<ModelFiles> {
        let files = ModelFiles::in_memory(
            path.file_name().unwrap_or_default().into(),
            FileBytes::map(path)?,
            [],
        );
        Ok(ModelFiles {
            path: Some(path::absolute(path)?),
            sources: Sources::of(path),
            ..files
        })
    }

    /// A model with its file's name, and with the files beside it under their locations.
    pub fn in_memory(
        name: PathBuf,
        model: FileBytes,
        beside: impl IntoIterator<Item = (PathBuf, FileBytes)>,
    ) -> Self {
        ModelFiles {
            name,
            model,
            beside: beside.into_iter().collect(),
            ..ModelFiles::default()
        }
    }

    /// The same files with an edited model.
    pub fn with_model(self, model: FileBytes) -> Self {
        ModelFiles { model, ..self }
    }

    /// The same with more files beside it, under their locations.
    pub fn with_beside(mut self, more: impl IntoIterator<Item = (PathBuf, FileBytes)>) -> Self {
        self.beside.extend(more);
        self
    }

    /// For a model in memory, whose other files are to be read from a folder.
    pub fn in_folder(self, folder: &Path) -> Self {
        let path = Some(folder.join("model in memory"));
        ModelFiles { path, ..self }
    }

    /// The name of the model's file, without its folder.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// The content of the model's own file.
    pub fn model(&self) -> &FileBytes {
        &self.model
    }

    /// The other files that are held, by location.
    pub fn others(&self) -> &BTreeMap<PathBuf, FileBytes> {
        &self.beside
    }

    /// Where they were read from.
    pub fn sources(&self) -> &Sources {
        &self.sources
    }

    /// The content of a file that the model names, on the terms of [`find_beside`].
    pub fn beside(&mut self, location: &Path) -> io::Result<FileBytes> {
        if let Some(bytes) = self.beside.get(location) {
            return Ok(bytes.clone());
        }
        let Some(model) = &self.path else {
            let cause = match cfg!(target_family = "wasm") {
                true => {
                    "it is not among the files that were given, in JavaScript as `externalData`"
                }
                false => "a model in memory has no files beside it, so open it by its path",
            };
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        };
        let real = find_beside(model, location)?;
        if !self.by_real_path.contains_key(&real) {
            self.by_real_path
                .insert(real.clone(), FileBytes::map(&real)?);
            self.sources.add(&real);
        }
        let bytes = &self.by_real_path[&real];
        self.beside.insert(location.into(), bytes.clone());
        Ok(bytes.clone())
    }

    /// Where a file with this location is first looked for, for a message.
    pub fn path_beside(&self, location: &Path) -> PathBuf {
        self.path
            .as_ref()
            .unwrap_or(&self.name)
            .with_file_name(location)
    }
}

impl From<FileBytes> for ModelFiles {
    fn from(model: FileBytes) -> Self {
        ModelFiles::default().with_model(model)
    }
}
