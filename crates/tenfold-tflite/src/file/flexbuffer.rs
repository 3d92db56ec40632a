//! Reading a FlexBuffer map of numbers, in which most custom operators keep their options.

use std::collections::HashMap;

const MAP: u8 = 9;
/// No operator has more options, nor longer names for them.
const MAX_ENTRIES: usize = 256;
const MAX_KEY_BYTES: usize = 256;

/// The entries that are numbers or flags, or nothing if the bytes are no map.
pub fn numbers(bytes: &[u8]) -> Option<HashMap<&str, f64>> {
    let [.., kind, root_width] = *bytes else {
        return None;
    };
    let root_width = usize::from(root_width);
    let values = follow(bytes, bytes.len().checked_sub(2 + root_width)?, root_width)
        .filter(|_| kind >> 2 == MAP)?;
    let width = 1 << (kind & 3);
    let header = values.checked_sub(3 * width)?;
    let keys = follow(bytes, header, width)?;
    let key_width = usize::try_from(unsigned(bytes, header + width, width)?)
        .ok()
        .filter(|&width| width <= 8)?;
    let count = usize::try_from(unsigned(bytes, header + 2 * width, width)?)
        .ok()
        .filter(|&n| n <= MAX_ENTRIES)?;

    let mut entries = HashMap::new();
    for index in 0..count {
        let key = bytes.get(follow(bytes, keys + index * key_width, key_width)?..)?;
        let key =
            str::from_utf8(&key[..key.iter().take(MAX_KEY_BYTES).position(|&byte| byte == 0)?])
                .ok()?;
        let bits = unsigned(bytes, values + index * width, width)?;
        let unused = 64 - 8 * width as u32;
        let number = match (bytes.get(values + count * width + index)? >> 2, width) {
            (1, _) => ((bits << unused).cast_signed() >> unused) as f64,
            (2 | 26, _) => bits as f64,
            (3, 4) => f32::from_bits(bits as u32).into(),
            (3, 8) => f64::from_bits(bits),
            _ => continue,
        };
        entries.insert(key, number);
    }
    Some(entries)
}

fn unsigned(bytes: &[u8], start: usize, width: usize) -> Option<u64> {
    let field = bytes
        .get(start..)?
        .get(..width)
        .filter(|_| matches!(width, 1 | 2 | 4 | 8))?;
    Some(
        field
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)),
    )
}

/// Offsets point backwards.
fn follow(bytes: &[u8], start: usize, width: usize) -> Option<usize> {
    start.checked_sub(unsigned(bytes, start, width)?.try_into().ok()?)
}
