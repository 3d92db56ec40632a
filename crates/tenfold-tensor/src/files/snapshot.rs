//! Private copies of files, which no other program can change or cut.
//!
//! A copy is a file without a name, not memory, so that the system can take its pages back once the weights in them are
//! packed. They cannot simply be freed, since another size of input may call for another packing.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use super::system;
use crate::FileBytes;

/// Up to this size, making and mapping a file costs more than it saves.
const MAX_MEMORY_BYTES: u64 = 256 << 10;

/// Opens a file to read, unless it is a folder, or a pipe whose writer that would wait for.
pub fn open_plain(path: &Path) -> io::Result<File> {
    match path.metadata()? {
        kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        kind if !kind.is_file() => Err(io::Error::other("it is a pipe or a device, so copy it to a file")),
        _ => File::open(path),
    }
}

/// The content that a file has now.
pub fn take(path: &Path) -> io::Result<FileBytes> {
    let mut file = open_plain(path)?;
    let before = file.metadata()?;
    let copy = (before.len() > MAX_MEMORY_BYTES).then(|| copy_on_disk(path, &file, before.len())).flatten();
    let bytes = match copy {
        Some(bytes) => bytes,
        None => {
            let mut content = Vec::new();
            file.rewind()?;
            file.read_to_end(&mut content)?;
            content.into()
        }
    };
    let after = file.metadata()?;
    if after.len() != before.len() || after.modified().ok() != before.modified().ok() {
        return Err(io::Error::other("it changed while it was read"));
    }
    Ok(bytes)
}

fn copy_on_disk(path: &Path, file: &File, length: u64) -> Option<FileBytes> {
    let real = path.canonicalize().ok()?;
    let copy = system::clone_into(real.parent()?, file).ok();
    let copy = copy.or_else(|| temporary_folders().iter().find_map(|folder| copy_into(folder, file, length).ok()))?;
    FileBytes::map_private(&copy).ok()
}

/// `/tmp` is often held in memory, where a copy would count against it for good.
fn temporary_folders() -> Vec<PathBuf> {
    if cfg!(unix) && env::var_os("TMPDIR").is_none() {
        vec!["/var/tmp".into(), env::temp_dir()]
    } else {
        vec![env::temp_dir()]
    }
}

fn copy_into(folder: &Path, mut file: &File, length: u64) -> io::Result<File> {
    let mut copy = tempfile::tempfile_in(folder)?;
    system::reserve(&copy, length)?;
    file.rewind()?;
    if io::copy(&mut file.take(length), &mut copy)? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(copy)
}
