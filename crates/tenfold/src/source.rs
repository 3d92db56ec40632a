//! Where a model comes from, and reading it.

use std::path::{Path, PathBuf};

use tenfold_ir::Module;
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::ModelFiles;

#[cfg(feature = "graphmode")]
use crate::graph_mode::ProgramOptions;
use crate::resizing::Resizable;
use crate::{Error, Format};

/// Reads a model file as it is: neither validated nor optimized. The module no longer depends on its files. A Paddle
/// model's folder may stand for its file.
pub fn read(path: impl AsRef<Path>) -> Result<Module, Error> {
    Ok(Source::path(path).read()?.module)
}

/// Reads a model in memory, which cannot refer to other files.
pub fn read_bytes(bytes: impl Into<FileBytes>) -> Result<Module, Error> {
    Ok(Source::bytes(bytes).read()?.module)
}

/// Takes the content of a model's own file, or of the one in a Paddle model's folder.
/// [`Options::open_files`](crate::Options::open_files) adds the files beside it.
pub fn model_files(path: &Path) -> Result<ModelFiles, Error> {
    #[cfg(feature = "paddle")]
    let path = &tenfold_paddle::find_program(path)?;
    ModelFiles::open(path).map_err(|cause| Error::Open {
        path: path.into(),
        cause,
    })
}

/// A model of any format that is yet to be read, with all that reading it needs.
///
/// ```
/// # std::env::set_current_dir("../..")?;
/// let contents = tenfold::Source::path("examples/digits/model.onnx").read()?;
/// assert_eq!(contents.file.format.to_string(), "ONNX");
/// let model = tenfold::Options::new().load(contents.module)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Source {
    pub(crate) location: Location,
    #[cfg(feature = "graphmode")]
    pub(crate) program: ProgramOptions,
}

#[derive(Clone, Debug)]
pub(crate) enum Location {
    Path(PathBuf),
    Memory(Box<ModelFiles>),
}

/// What a [`Source`] holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Contents {
    /// The model, neither validated nor optimized.
    pub module: Module,
    /// The file that it was in.
    pub file: FileInfo,
    /// What the user should be told, such as weights that a program has no use for.
    pub warnings: Vec<String>,
    /// The files, if their format lets inputs take other shapes than it declares.
    pub(crate) resizable: Option<Resizable>,
}

/// What a model's file is, apart from the model in it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FileInfo {
    /// Its format.
    pub format: Format,
    /// Its size, with that of a Paddle model's `.pdiparams`.
    pub bytes: u64,
    /// The size of all files that were read, such as external data.
    pub total_bytes: u64,
}

impl FileInfo {
    pub(crate) fn new(format: Format, bytes: u64, module: &Module) -> FileInfo {
        let paths = module.metadata.sources.paths();
        let bytes_on_disk: u64 = paths
            .flat_map(std::fs::metadata)
            .map(|file| file.len())
            .sum();
        FileInfo {
            format,
            bytes,
            total_bytes: bytes.max(bytes_on_disk),
        }
    }
}

impl Source {
    /// A model's file, a Paddle model's folder, or a graph-mode program.
    pub fn path(path: impl AsRef<Path>) -> Source {
        Source::at(Location::Path(path.as_ref().into()))
    }

    /// A model in memory, which cannot refer to other files.
    pub fn bytes(bytes: impl Into<FileBytes>) -> Source {
        Source::files(bytes.into().into())
    }

    /// A model whose files are held already.
    pub fn files(files: ModelFiles) -> Source {
        Source::at(Location::Memory(Box::new(files)))
    }

    fn at(location: Location) -> Source {
        Source {
            location,
            #[cfg(feature = "graphmode")]
            program: ProgramOptions::default(),
        }
    }

    /// Reads the model, or compiles the program.
    pub fn read(&self) -> Result<Contents, Error> {
        #[cfg(feature = "graphmode")]
        if let Some(contents) = self.compile_if_program()? {
            return Ok(contents);
        }
        match &self.location {
            Location::Path(path) => read_files(&mut model_files(path)?),
            Location::Memory(files) => read_files(&mut files.clone()),
        }
    }
}

/// Adds to `files` those that the model names as lying beside it.
pub(crate) fn read_files(files: &mut ModelFiles) -> Result<Contents, Error> {
    let format = Format::of(files.model())?;
    let mut module: Module = match format {
        #[cfg(feature = "onnx")]
        Format::Onnx => tenfold_onnx::read_files(files)?,
        #[cfg(feature = "paddle")]
        Format::Paddle => tenfold_paddle::read_files(files)?,
        #[cfg(feature = "tflite")]
        Format::Tflite | Format::Circle => tenfold_tflite::read_bytes(files.model().clone())?,
        #[cfg(feature = "graphmode")]
        Format::GraphMode => return Err(Error::UnknownFormat),
        Format::Text => {
            let text = str::from_utf8(files.model()).map_err(|_| Error::UnknownFormat)?;
            text.parse().map_err(Error::Text)?
        }
    };
    module.metadata.sources = files.sources().clone();
    let bytes = match format {
        #[cfg(feature = "paddle")]
        Format::Paddle => total_bytes(files),
        _ => files.model().len() as u64,
    };
    let resizable = match format {
        #[cfg(feature = "tflite")]
        Format::Tflite | Format::Circle => Some(Resizable::Litert(files.model().clone())),
        #[cfg(feature = "paddle")]
        Format::Paddle => Some(Resizable::Paddle(Box::new(files.clone()))),
        _ => None,
    };
    Ok(Contents {
        file: FileInfo::new(format, bytes, &module),
        module,
        warnings: Vec::new(),
        resizable,
    })
}

/// The size of a model's file and of those beside it.
#[cfg(any(feature = "onnx", feature = "paddle", feature = "tflite"))]
pub(crate) fn total_bytes(files: &ModelFiles) -> u64 {
    let all = files.others().values().chain([files.model()]);
    all.map(|file| file.len() as u64).sum()
}
