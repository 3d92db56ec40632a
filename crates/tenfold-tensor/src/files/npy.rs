//! The elements of a `.npy` file.

use std::iter;
use std::path::Path;

use super::npy_header::{self, Header, Item};
use super::{Cause, StagedFile};
use crate::{FileBytes, Tensor, element_count};

pub fn read(file: FileBytes) -> Result<Tensor, Cause> {
    let Header {
        item,
        is_big_endian,
        is_fortran_order,
        shape,
        data_offset,
    } = npy_header::decode(&file)?;
    let count = element_count(&shape)?;
    if item.size() == 0 && count > 0 {
        // Such a file could claim any number of strings without growing.
        return Err("strings of width 0 are not supported".into());
    }
    let data_end = count
        .saturating_mul(item.size())
        .saturating_add(data_offset);
    let mut data = file.slice(data_offset..data_end).ok_or_else(|| {
        let expected = count as u128 * item.size() as u128;
        let found = file.len() - data_offset;
        format!("shape {shape:?} takes {expected} bytes, but only {found} follow the header")
    })?;

    if is_fortran_order {
        data = to_row_major(&data, &shape, item.size()).into();
    }
    if is_big_endian {
        let mut swapped = data.to_vec();
        swapped
            .chunks_exact_mut(item.word_size())
            .for_each(<[u8]>::reverse);
        data = swapped.into();
    }
    let decode_string = match item {
        Item::Number(dtype) => return Ok(Tensor::from_bytes(dtype, &shape, data)?),
        Item::Utf32 { .. } => decode_utf32,
        Item::ByteString { .. } => decode_utf8,
    };
    let strings = data
        .chunks_exact(item.size().max(1))
        .enumerate()
        .map(|(index, bytes)| {
            let mut text = decode_string(bytes)
                .ok_or_else(|| format!("string {index} is not valid Unicode text"))?;
            text.truncate(text.trim_end_matches('\0').len());
            Ok(text)
        });
    Ok(Tensor::new(
        &shape,
        strings.collect::<Result<Vec<String>, Cause>>()?,
    )?)
}

fn decode_utf32(bytes: &[u8]) -> Option<String> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| char::from_u32(u32::from_le_bytes(word)))
        .collect()
}

fn decode_utf8(bytes: &[u8]) -> Option<String> {
    String::from_utf8(bytes.to_vec()).ok()
}

fn to_row_major(column_major: &[u8], shape: &[usize], item_size: usize) -> Vec<u8> {
    // Axes of size 1 move nothing, and a header can list thousands.
    let dims: Vec<usize> = shape.iter().copied().filter(|&dim| dim != 1).collect();
    let mut row_major = vec![0; column_major.len()];
    for (position, item) in column_major.chunks_exact(item_size.max(1)).enumerate() {
        // The first axis is the lowest digit of the position there, and the highest here.
        let (target, _) = dims.iter().fold((0, position), |(target, rest), dim| {
            (target * dim + rest % dim, rest / dim)
        });
        row_major[target * item_size..][..item_size].copy_from_slice(item);
    }
    row_major
}

pub fn stage(path: &Path, tensor: &Tensor) -> Result<StagedFile, Cause> {
    let strings = tensor.as_slice::<String>().ok();
    if let Some(index) = strings
        .unwrap_or_default()
        .iter()
        .position(|text| text.ends_with('\0'))
    {
        return Err(format!("string {index} ends in a NUL, which NumPy would drop").into());
    }
    let width = strings
        .unwrap_or_default()
        .iter()
        .map(|text| text.chars().count())
        .fold(1, usize::max);
    let item = if strings.is_some() {
        Item::Utf32 { width }
    } else {
        Item::Number(tensor.dtype())
    };
    let header = npy_header::encode(item, tensor.shape())?;

    let staged = StagedFile::holding(path, |file| {
        file.write_all(&header)?;
        file.write_all(tensor.bytes())?;
        for text in strings.unwrap_or_default() {
            for character in text.chars().chain(iter::repeat('\0')).take(width) {
                file.write_all(&u32::from(character).to_le_bytes())?;
            }
        }
        Ok(())
    });
    Ok(staged?)
}
