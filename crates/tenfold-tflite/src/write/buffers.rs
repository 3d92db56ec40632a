//! The bytes of constants, each of which a file holds once.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use tenfold_ir::Tensor;
use tenfold_tensor::FileBytes;

use super::{Result, inexpressible};

/// Finds the buffer for each constant.
#[derive(Default)]
pub struct Buffers(HashMap<Content, usize>);

impl Buffers {
    /// The index of a tensor's bytes among a model's buffers, to which they are added if they are new.
    pub fn index(&mut self, tensor: &Tensor, buffers: &mut Vec<FileBytes>) -> Result<usize> {
        let bytes = match tensor.as_slice::<String>() {
            Ok(strings) => packed(strings)?.into(),
            Err(_) => tensor.shared_bytes(),
        };
        let index = self.0.entry(Content(bytes.clone())).or_insert_with(|| {
            buffers.push(bytes);
            buffers.len() - 1
        });
        Ok(*index)
    }
}

/// A constant's bytes. Equal ones share a buffer, such as the weights of several signatures.
struct Content(FileBytes);

impl PartialEq for Content {
    fn eq(&self, other: &Content) -> bool {
        *self.0 == *other.0
    }
}

impl Eq for Content {}

impl Hash for Content {
    /// A sample of the bytes tells weights apart.
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.0.len());
        self.0
            .chunks(16)
            .step_by(self.0.len() / 4096 + 1)
            .for_each(|piece| state.write(piece));
    }
}

/// The number of strings, where each starts and the last ends, and then their bytes.
fn packed(strings: &[String]) -> Result<Vec<u8>> {
    let mut numbers = vec![strings.len(), 4 * (strings.len() + 2)];
    for text in strings {
        numbers.push(numbers[numbers.len() - 1] + text.len());
    }
    let Ok(numbers) = numbers
        .into_iter()
        .map(i32::try_from)
        .collect::<Result<Vec<_>, _>>()
    else {
        inexpressible!("a tensor of strings cannot pass 2 GB");
    };
    Ok(numbers
        .into_iter()
        .flat_map(i32::to_le_bytes)
        .chain(strings.iter().flat_map(|text| text.bytes()))
        .collect())
}
