//! The files that `tenfold run -o` writes: all of them or none, and never among those of an earlier run.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use tenfold::tensor::files::{self, StagedFile};
use tenfold::{Datum, Error, Model, Outputs};

use crate::Result;
use crate::inputs::refuse_to_destroy;
use crate::terminal::warn;

/// A staged file stays open, and a process may have only so many.
const MAX_OPEN: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Npy,
    Pb,
}

impl Format {
    fn file_name(self, index: usize) -> String {
        match self {
            Format::Npy => format!("output_{index}.npy"),
            Format::Pb => format!("output_{index}.pb"),
        }
    }

    /// The format and the position of the output that would get this name.
    fn of_file_name(name: &str) -> Option<(Format, usize)> {
        let (number, _) = name.strip_prefix("output_")?.split_once('.')?;
        let index = number.parse().ok()?;
        let format = [Format::Npy, Format::Pb]
            .into_iter()
            .find(|format| format.file_name(index) == name)?;
        Some((format, index))
    }
}

pub struct OutputFiles<'a> {
    folder: &'a Path,
    format: Format,
}

impl<'a> OutputFiles<'a> {
    /// Refuses a folder in which the model's outputs would destroy an input, or be mixed with others.
    pub fn new(
        folder: &'a Path,
        format: Format,
        model: &Model,
        inputs: &[PathBuf],
    ) -> Result<Self> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut existing: Vec<_> = entries
            .filter_map(|entry| Format::of_file_name(entry.file_name().to_str()?))
            .collect();
        existing.sort_by_key(|&(_, index)| index);
        let (alike, others): (Vec<_>, Vec<_>) =
            existing.into_iter().partition(|&(own, _)| own == format);
        for (_, index) in alike {
            let path = folder.join(format.file_name(index));
            if index >= model.outputs().len() {
                let cause =
                    "would be left among this run's outputs: remove it, or give another folder";
                return Err(format!("nothing was written, since {path:?} {cause}").into());
            }
            refuse_to_destroy(&path, &model.module().metadata.sources, inputs)?;
        }
        if let Some(&(other, index)) = others.first() {
            let path = folder.join(other.file_name(index));
            warn(&format!("{path:?} is not of this run, and stays"));
        }
        Ok(OutputFiles { folder, format })
    }

    pub fn write(&self, outputs: &Outputs) -> Result {
        let folder = self.folder;
        fs::create_dir_all(folder)
            .map_err(|cause| format!("cannot make the folder {folder:?}: {cause}"))?;
        let outputs: Vec<_> = outputs.iter().enumerate().collect();
        let mut finished = Vec::new();
        for batch in outputs.chunks(MAX_OPEN) {
            let staged = batch
                .iter()
                .map(|&(index, (name, datum))| self.stage(index, name, datum));
            for file in staged.collect::<Result<Vec<_>>>()? {
                let path = file.target().to_owned();
                finished.push((file.finish().map_err(Error::writing(&path))?, path));
            }
        }
        for (file, path) in finished {
            file.commit().map_err(Error::writing(&path))?;
        }
        Ok(())
    }

    fn stage(&self, index: usize, name: &str, datum: &Datum) -> Result<StagedFile> {
        let path = self.folder.join(self.format.file_name(index));
        match (self.format, datum) {
            (Format::Pb, _) => {
                Ok(tenfold::onnx::stage_datum(&path, datum).map_err(Error::writing(&path))?)
            }
            (Format::Npy, Datum::Tensor(tensor)) => Ok(files::stage_npy(&path, tensor)?),
            (Format::Npy, _) => {
                Err(format!("output {name:?} is not a tensor, so it needs --format pb").into())
            }
        }
    }
}
