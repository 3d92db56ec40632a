//! Writing to disk so that a path always holds a whole file: the old one or the new.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile};

/// A temporary file that is to take the place of a path. Dropping it removes it.
#[derive(Debug)]
#[must_use = "the file only reaches its path through `commit`"]
pub struct StagedFile {
    target: PathBuf,
    file: NamedTempFile,
}

impl StagedFile {
    /// An empty file in the folder of `target`, which must be a plain file or nothing.
    pub fn beside(target: &Path) -> io::Result<StagedFile> {
        let name = target.file_name().filter(|_| fs::metadata(target).ok().is_none_or(|existing| existing.is_file()));
        let name = name.ok_or_else(|| io::Error::other("it is not a plain file"))?.to_string_lossy();
        let folder = target.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // It gets the usual permissions, which a temporary file would not.
        let file = Builder::new().prefix(&format!(".{name}.")).make_in(folder, |path| File::create_new(path));
        let advice = "give a path in a folder that exists and that you may write to";
        let file = file.map_err(|cause| io::Error::new(cause.kind(), format!("{cause}; {advice}")))?;
        Ok(StagedFile { target: target.into(), file })
    }

    /// The file, to write to.
    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Where it can be read from until it is committed.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The path that it is to take.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Puts the file at its path in one step, with the permissions of the one that it replaces.
    pub fn commit(self) -> io::Result<()> {
        // Waiting for the disk is only worth it when there is an old file to lose.
        if let Ok(existing) = fs::metadata(&self.target) {
            self.file().set_permissions(existing.permissions())?;
            self.file().sync_all()?;
        }
        self.file.persist(&self.target).map(drop).map_err(|error| error.error)
    }
}
