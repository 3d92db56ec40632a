//! Where files really lie, once links are followed.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

/// The folder that holds a path.
pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Finds what a model names as lying beside it, such as its weights or a module that it imports.
///
/// That must resolve to a place under the model's folder, or under that of the resolved model. The second keeps a cache
/// working that links all of a model's files to blobs with other names.
pub fn find_beside(model: &Path, location: &Path) -> io::Result<PathBuf> {
    let outside = |cause| io::Error::new(io::ErrorKind::InvalidInput, cause);
    let goes_down = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if location.as_os_str().is_empty() || !location.components().all(goes_down) {
        return Err(outside("it is not inside the model's folder"));
    }
    let given_folder = folder_of(model).canonicalize()?;
    let real_folder = folder_of(&follow_links(model)?).canonicalize()?;
    // A link to the model alone has its other files beside the target.
    let real = given_folder
        .join(location)
        .canonicalize()
        .or_else(|_| real_folder.join(location).canonicalize())?;
    if !real.starts_with(given_folder) && !real.starts_with(real_folder) {
        return Err(outside(
            "it is a link that leads out of the model's folder, so copy the file there",
        ));
    }
    Ok(real)
}

/// The end of a chain of links, which need not exist.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MAX_LINKS: usize = 40;
    let mut end = path.to_owned();
    for _ in 0..MAX_LINKS {
        if !end.is_symlink() {
            return Ok(end);
        }
        end = folder_of(&end).join(fs::read_link(&end)?);
    }
    Err(io::Error::other("it is a loop of links"))
}

/// Whether two paths lead to one existing file.
pub fn is_same_file(first: &Path, second: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        path.metadata().ok().map(|file| (file.dev(), file.ino()))
    };
    #[cfg(not(unix))]
    let identity = |path: &Path| path.canonicalize().ok();
    identity(first).is_some_and(|own| Some(own) == identity(second))
}

/// The files that a module was read from, which a writer must not destroy. They are no part of what the module means,
/// so all are equal.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    model: Option<PathBuf>,
    others: Vec<PathBuf>,
}

impl Sources {
    /// Those of a model in this file.
    pub fn of(model: &Path) -> Sources {
        Sources {
            model: model.canonicalize().ok(),
            others: Vec::new(),
        }
    }

    /// Adds a file that was read with the model.
    pub fn add(&mut self, path: &Path) {
        self.others.extend(path.canonicalize());
    }

    /// All of them.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.model.iter().chain(&self.others)
    }

    /// Whether a path leads to the model's own file.
    pub fn is_model(&self, path: &Path) -> bool {
        self.model
            .as_ref()
            .is_some_and(|model| is_same_file(model, path))
    }

    /// Whether a path leads to another of them.
    pub fn is_other(&self, path: &Path) -> bool {
        self.others.iter().any(|other| is_same_file(other, path))
    }
}

impl PartialEq for Sources {
    fn eq(&self, _: &Sources) -> bool {
        true
    }
}

impl Eq for Sources {}
