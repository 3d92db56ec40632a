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
        kind if !kind.is_file() => Err(io::Error::other(
            "it is a pipe or a device, so copy it to a file",
        )),
        _ => File::open(path),
    }
}

/// The content that a file has now.
pub fn take(path: &Path) -> io::Result<FileBytes> {
    let mut file = open_plain(path)?;
    let before = file.metadata()?;
    let copy = (before.len() > MAX_MEMORY_BYTES)
        .then(|| copy_on_disk(path, &file, before.len()))
        .flatten();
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
    if let Ok(clone) = system::clone_into(real.parent()?, file) {
        return FileBytes::map_private(&clone).ok();
    }
    temporary_folders()
        .iter()
        .find_map(|folder| copy_into(folder, file, length).ok())
}

/// `/tmp` is often held in memory, where a copy would count against it for good.
fn temporary_folders() -> Vec<PathBuf> {
    if cfg!(unix) && env::var_os("TMPDIR").is_none() {
        vec!["/var/tmp".into(), env::temp_dir()]
    } else {
        vec![env::temp_dir()]
    }
}

/// Only one thread at a time can write to a file, so each copies a piece to a file of its own.
#[cfg(target_os = "linux")]
fn copy_into(folder: &Path, file: &File, length: u64) -> io::Result<FileBytes> {
    /// A piece is a multiple of this, and so of any size of page.
    const PIECE_UNIT: u64 = 2 << 20;
    /// More threads than this would only wait for memory.
    const MAX_PIECES: usize = 4;

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let piece_length = length
        .div_ceil(cores.min(MAX_PIECES) as u64)
        .next_multiple_of(PIECE_UNIT);
    let copy_piece = |number: u64| {
        let piece = tempfile::tempfile_in(folder)?;
        let start = number * piece_length;
        system::copy_range(file, start..length.min(start + piece_length), &piece)?;
        io::Result::Ok(piece)
    };
    let pieces = std::thread::scope(|scope| {
        let spawn =
            |number| std::thread::Builder::new().spawn_scoped(scope, move || copy_piece(number));
        let others = (1..length.div_ceil(piece_length))
            .map(spawn)
            .collect::<io::Result<Vec<_>>>()?;
        let mut pieces = vec![copy_piece(0)?];
        for thread in others {
            pieces.push(
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
        }
        io::Result::Ok(pieces)
    });
    FileBytes::map_private_pieces(&pieces?)
}

#[cfg(not(target_os = "linux"))]
fn copy_into(folder: &Path, mut file: &File, _: u64) -> io::Result<FileBytes> {
    let mut copy = tempfile::tempfile_in(folder)?;
    file.rewind()?;
    io::copy(&mut file, &mut copy)?;
    FileBytes::map_private(&copy)
}
