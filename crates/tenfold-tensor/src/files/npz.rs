//! `.npz` files: zip archives of `.npy` files.

use std::io::{Cursor, Read};

use zip::ZipArchive;

use super::{Cause, npy};
use crate::Tensor;

pub fn read(file: &[u8]) -> Result<Vec<(String, Tensor)>, Cause> {
    let mut archive = ZipArchive::new(Cursor::new(file))?;
    // Members that share their compressed bytes would let a small archive expand without bound.
    let mut unclaimed = file.len() as u64;
    let mut tensors = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index(index)?;
        unclaimed = unclaimed
            .checked_sub(member.compressed_size())
            .ok_or("the members are larger than the archive")?;
        if member.is_dir() {
            continue;
        }
        let file_name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let name = file_name.strip_suffix(".npy").unwrap_or(&file_name);
        let tensor = read_member(member).map_err(|cause| format!("array `{name}`: {cause}"))?;
        tensors.push((name.to_owned(), tensor));
    }
    Ok(tensors)
}

/// The buffer grows with the bytes that really come, whatever size the archive declares.
fn read_member(mut member: impl Read) -> Result<Tensor, Cause> {
    let mut bytes = Vec::new();
    member.read_to_end(&mut bytes)?;
    npy::read(bytes.into())
}
