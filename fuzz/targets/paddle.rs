//! A Paddle program, and its weights.

#![cfg_attr(fuzzing, no_main)]

/// What stands between the two files.
const SEPARATOR: &[u8] = b"\n#pdiparams\n";

fn check(bytes: &[u8]) -> Option<()> {
    let end = bytes
        .windows(SEPARATOR.len())
        .position(|window| window == SEPARATOR);
    let weights = end.map(|end| bytes[end + SEPARATOR.len()..].to_vec().into());
    tenfold_fuzz::exercise(
        tenfold_paddle::read_bytes(&bytes[..end.unwrap_or(bytes.len())], weights).ok()?,
    )
}

tenfold_fuzz::target!(check);
