//! From files to a program and its weights.

mod elements;
mod legacy;
mod location;
mod pir;
pub mod proto;
mod weights;

pub use elements::{dtype_of_code, dtype_of_name};
pub use location::{find_program, weights_path};
pub use weights::weights;

use crate::Result;
use crate::error::refuse;
use crate::program::{Dialect, Program};

/// A program holds no weights, and takes many times its size once it is parsed.
const MAX_PROGRAM_BYTES: usize = 128 << 20;

/// Whether these bytes start as a Paddle program of either format does.
pub fn recognizes(bytes: &[u8]) -> bool {
    dialect(bytes).is_some()
}

fn dialect(bytes: &[u8]) -> Option<Dialect> {
    const KEY: &[u8] = b"\"base_code\"";
    // Protobuf has no magic number, but a program starts with its first block, and that with its index, 0.
    if let [0x0a, rest @ ..] = bytes
        && let Some(length) = rest.iter().take(10).position(|byte| byte & 0x80 == 0)
        && rest[length + 1..].starts_with(&[0x08, 0x00, 0x10])
    {
        return Some(Dialect::Legacy);
    }
    let is_object = bytes.trim_ascii_start().starts_with(b"{");
    (is_object && bytes.windows(KEY.len()).any(|window| window == KEY)).then_some(Dialect::Pir)
}

pub fn parse(bytes: &[u8]) -> Result<Program> {
    if bytes.len() > MAX_PROGRAM_BYTES {
        refuse!(
            "the program takes {} bytes, and the limit is {} MiB",
            bytes.len(),
            MAX_PROGRAM_BYTES >> 20
        );
    }
    match dialect(bytes) {
        Some(Dialect::Legacy) => legacy::parse(bytes),
        Some(Dialect::Pir) => pir::parse(bytes),
        None => refuse!("this is not a Paddle program"),
    }
}
