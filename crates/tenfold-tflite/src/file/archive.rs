//! The zip of label files that may end a model. Its offsets count from the start of the whole file.

const END_MARK: &[u8] = b"PK\x05\x06";
const END_SIZE: usize = 22;
const ENTRY_MARK: &[u8] = b"PK\x01\x02";
const ENTRY_SIZE: usize = 46;

fn number(bytes: &[u8], start: usize, size: usize) -> Option<usize> {
    Some(
        bytes
            .get(start..start + size)?
            .iter()
            .rev()
            .fold(0, |sum, &byte| sum << 8 | usize::from(byte)),
    )
}

/// Where the zip's directory starts, and where each of its offsets is stored. The first is the directory's own.
fn directory(file: &[u8]) -> Option<(usize, Vec<usize>)> {
    let last = file.len().checked_sub(END_SIZE)?;
    let is_end = |&start: &usize| {
        file[start..].starts_with(END_MARK) && number(file, start + 20, 2) == Some(last - start)
    };
    let end = (last.saturating_sub(u16::MAX.into())..=last)
        .rev()
        .find(is_end)?;
    let start = end.checked_sub(number(file, end + 12, 4)?)?;
    let mut entry = start;
    let mut places = vec![end + 16];
    while entry < end {
        file[entry..].starts_with(ENTRY_MARK).then_some(())?;
        places.push(entry + 42);
        entry += ENTRY_SIZE
            + [28, 30, 32]
                .iter()
                .map(|field| number(file, entry + field, 2))
                .sum::<Option<usize>>()?;
    }
    (entry == end).then_some((start, places))
}

fn with_offsets(zip: &[u8], change: impl Fn(usize) -> Option<usize>) -> Option<Vec<u8>> {
    let mut changed = zip.to_vec();
    for place in directory(zip)?.1 {
        let offset = u32::try_from(change(number(zip, place, 4)?)?).ok()?;
        changed[place..place + 4].copy_from_slice(&offset.to_le_bytes());
    }
    Some(changed)
}

/// The zip that ends a file, as a file of its own.
pub fn detach(file: &[u8]) -> Option<Vec<u8>> {
    let (start, places) = directory(file)?;
    let first = places
        .iter()
        .filter_map(|&place| number(file, place, 4))
        .min()?;
    let zip = &file[start.checked_sub(number(file, places[0], 4)? - first)?..];
    with_offsets(zip, |offset| offset.checked_sub(first))
}

/// A detached zip as it must be to start at `position` of a file, unless its offsets cannot reach that far.
pub fn placed_at(zip: &[u8], position: usize) -> Option<Vec<u8>> {
    with_offsets(zip, |offset| offset.checked_add(position))
}
