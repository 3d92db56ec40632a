//! Writing to disk so that a path always holds a whole file: the old one or the new.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use super::places::{Sources, folder_of, follow_links};
use super::{ModelFiles, system};
use crate::FileBytes;

/// A file that is to take the place of a path. It has no name until then, so even a process that is killed leaves
/// nothing behind.
#[derive(Debug)]
#[must_use = "the file only reaches its path through `commit`"]
pub struct StagedFile {
    /// With its links followed.
    target: PathBuf,
    file: File,
    /// The permissions that a new file must not get.
    withheld: u32,
}

/// A whole file under a hidden name, which only has to be renamed. Dropping it removes it.
#[derive(Debug)]
#[must_use = "the file only reaches its path through `commit`"]
pub struct FinishedFile {
    target: PathBuf,
    hidden: TempPath,
}

/// A model that is written but not yet in its place.
#[derive(Debug)]
#[must_use = "the model only reaches its path through `commit`"]
pub struct StagedModel {
    /// Its own file.
    pub model: StagedFile,
    /// Its weights, if they are too large for that. No file has their name yet.
    pub side_file: Option<StagedFile>,
}

impl StagedFile {
    /// An empty file for `target`, which must be nothing or a plain file that may be written. A link stays a link.
    pub fn beside(target: &Path) -> io::Result<StagedFile> {
        let target = follow_links(target)?;
        let existing = target.metadata().ok();
        if target.file_name().is_none()
            || existing
                .as_ref()
                .is_some_and(|existing| !existing.is_file())
        {
            return Err(io::Error::other("it is not a plain file"));
        }
        if existing.is_some() {
            // A rename would not ask whether the file is protected.
            File::options().write(true).open(&target)?;
        }
        let folder = folder_of(&target);
        let file = system::create_unnamed(folder).or_else(|_| tempfile::tempfile_in(folder));
        let advice = "give a path in a folder that exists and that you may write to";
        let file =
            file.map_err(|cause| io::Error::new(cause.kind(), format!("{cause}; {advice}")))?;
        Ok(StagedFile {
            target,
            file,
            withheld: 0,
        })
    }

    /// The same, with what `write` writes.
    pub fn holding(
        target: &Path,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<StagedFile> {
        let staged = StagedFile::beside(target)?;
        let mut out = BufWriter::with_capacity(1 << 16, &staged.file);
        write(&mut out)?;
        out.flush()?;
        drop(out);
        Ok(staged)
    }

    /// Keeps a new file from those who may not read what it was made from, as `cp` does.
    pub fn made_from(self, sources: &Sources) -> StagedFile {
        let modes = sources
            .paths()
            .filter_map(|path| path.metadata().ok())
            .map(|file| access::mode(&file));
        let closed_classes = |mode: u32| {
            [0o070, 0o007]
                .into_iter()
                .filter(|class| mode & class == 0)
                .sum::<u32>()
        };
        StagedFile {
            withheld: modes
                .map(closed_classes)
                .fold(0, |all, classes| all | classes),
            ..self
        }
    }

    /// The path that it is to take, with its links followed.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// Does all that can fail before the rename. The file gets the owner and the permissions of the one it replaces.
    pub fn finish(self) -> io::Result<FinishedFile> {
        let existing = self.target.metadata().ok();
        let mut names = Builder::new();
        names.prefix(".tenfold-");
        self.settle(&self.file, existing.as_ref())?;
        let hidden = match names.make_in(folder_of(&self.target), |path| {
            system::give_name(&self.file, path)
        }) {
            Ok(named) => named.into_temp_path(),
            // Where an unnamed file cannot get a name, it is copied to a file that has one.
            Err(_) => {
                let withheld = existing.as_ref().map_or(self.withheld, |_| 0o077);
                let mut copy = names.make_in(folder_of(&self.target), |path| {
                    access::create(path, withheld)
                })?;
                (&self.file).rewind()?;
                io::copy(&mut &self.file, copy.as_file_mut())?;
                self.settle(copy.as_file(), existing.as_ref())?;
                copy.into_temp_path()
            }
        };
        Ok(FinishedFile {
            target: self.target,
            hidden,
        })
    }

    /// Puts the file at its path in one step.
    pub fn commit(self) -> io::Result<()> {
        self.finish()?.commit()
    }

    fn settle(&self, file: &File, existing: Option<&Metadata>) -> io::Result<()> {
        let Some(existing) = existing else {
            return access::withhold(file, self.withheld);
        };
        access::keep_owner(file, existing)?;
        system::copy_attributes(&self.target, file);
        if file.metadata()?.permissions() != existing.permissions() {
            file.set_permissions(existing.permissions())?;
        }
        // Waiting for the disk is only worth it when there is an old file to lose.
        file.sync_all()
    }

    fn name(&self) -> PathBuf {
        self.target.file_name().unwrap_or_default().into()
    }
}

impl FinishedFile {
    /// Puts the file at its path in one step.
    pub fn commit(self) -> io::Result<()> {
        self.hidden
            .persist(self.target)
            .map_err(|error| error.error)
    }
}

impl StagedModel {
    /// What was written, to read it back.
    pub fn files(&self) -> io::Result<ModelFiles> {
        let content = |staged: &StagedFile| {
            FileBytes::map_private(&staged.file).map(|bytes| (staged.name(), bytes))
        };
        let (name, model) = content(&self.model)?;
        Ok(ModelFiles::in_memory(
            name,
            model,
            self.side_file.as_ref().map(content).transpose()?,
        ))
    }

    /// Puts the model at its path in one step, after its side file.
    pub fn commit(self) -> io::Result<()> {
        let Some(side_file) = self.side_file else {
            return self.model.commit();
        };
        let replaced = self.model.target.metadata().ok();
        side_file.settle(&side_file.file, replaced.as_ref())?;
        let side_file = side_file.finish()?;
        let model = self.model.finish()?;
        side_file
            .hidden
            .persist_noclobber(side_file.target)
            .map_err(|error| error.error)?;
        model.commit()
    }
}

#[cfg(unix)]
mod access {
    use std::fs::{File, Metadata, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
    use std::path::Path;

    pub fn mode(file: &Metadata) -> u32 {
        file.mode()
    }

    pub fn create(path: &Path, withheld: u32) -> io::Result<File> {
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o666 & !withheld)
            .open(path)
    }

    pub fn withhold(file: &File, withheld: u32) -> io::Result<()> {
        let mode = file.metadata()?.mode();
        if mode & withheld != 0 {
            // A file system without permissions refuses this, and has none to give away.
            _ = file.set_permissions(Permissions::from_mode(mode & !withheld));
        }
        Ok(())
    }

    pub fn keep_owner(file: &File, existing: &Metadata) -> io::Result<()> {
        let own = file.metadata()?;
        if own.uid() == existing.uid() && own.gid() == existing.gid() {
            return Ok(());
        }
        let cause =
            "replacing it would change its owner or group, so remove it first or give another path";
        fchown(file, Some(existing.uid()), Some(existing.gid()))
            .map_err(|error| io::Error::new(error.kind(), cause))
    }
}

/// Elsewhere a file takes its rights from its folder.
#[cfg(not(unix))]
mod access {
    use std::fs::{File, Metadata};
    use std::io;
    use std::path::Path;

    pub fn mode(_: &Metadata) -> u32 {
        0o666
    }

    pub fn create(path: &Path, _: u32) -> io::Result<File> {
        File::create_new(path)
    }

    pub fn withhold(_: &File, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn keep_owner(_: &File, _: &Metadata) -> io::Result<()> {
        Ok(())
    }
}
