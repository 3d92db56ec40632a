//! What a decoder remembers of the tokens that it has seen.

use tenfold::tensor::element_count;
use tenfold::{DType, Tensor};

use crate::ports::{MAX_INPUT_LEN, Slot};
use crate::settings::Settings;
use crate::{Error, Result};

#[derive(Clone, Default)]
pub struct Cache {
    pub tokens: Vec<u32>,
    /// One for each [`Slot`].
    pub tensors: Vec<Tensor>,
}

impl Cache {
    pub fn empty(slots: &[Slot], settings: &Settings) -> Result<Cache> {
        Ok(Cache {
            tokens: Vec::new(),
            tensors: slots
                .iter()
                .map(|slot| blank(slot, settings))
                .collect::<Result<_>>()?,
        })
    }

    /// As much of it as serves a prompt, whose last token must be left to feed. `None` if nothing does.
    pub fn for_prompt(mut self, prompt: &[u32], slots: &[Slot]) -> Option<Cache> {
        let pairs = self.tokens.iter().zip(prompt.split_last()?.1);
        let common = pairs
            .take_while(|(cached, wanted)| cached == wanted)
            .count();
        if (1..self.tokens.len()).contains(&common) {
            for (tensor, slot) in self.tensors.iter_mut().zip(slots) {
                // A state of fixed size, or a window that has moved on, cannot go back.
                let axis = slot
                    .token_axis()
                    .filter(|&axis| tensor.shape().get(axis) == Some(&self.tokens.len()))?;
                *tensor = first_rows(tensor, axis, common)?;
            }
            self.tokens.truncate(common);
        }
        (common > 0).then_some(self)
    }
}

/// No rows, or zeros for a state of fixed size.
fn blank(slot: &Slot, settings: &Settings) -> Result<Tensor> {
    let port = &slot.past;
    let unknown = || {
        Error::Unsuitable(format!(
            "the shape of {:?} before the first token is not known",
            port.name
        ))
    };
    let dims = port.ty.shape().ok_or_else(unknown)?;
    let size = |axis: usize| match (dims[axis].as_usize(), axis, dims.len()) {
        (Some(size), ..) => Some(size),
        _ if Some(axis) == slot.token_axis() => Some(0),
        (_, 0, _) => Some(1),
        (_, 1, 4) => settings.cache_heads(),
        (_, 3, 4) => settings.head_size(),
        _ => None,
    };
    let shape: Vec<usize> = (0..dims.len())
        .map(size)
        .collect::<Option<_>>()
        .ok_or_else(unknown)?;
    let dtype = port.ty.dtype().unwrap_or(DType::F32);
    let len = Some(element_count(&shape)?).filter(|&len| len <= MAX_INPUT_LEN);
    let bytes = len
        .and_then(|len| dtype.bytes_for(len))
        .ok_or_else(unknown)?;
    Ok(Tensor::from_bytes(dtype, &shape, vec![0; bytes])?)
}

fn first_rows(tensor: &Tensor, axis: usize, rows: usize) -> Option<Tensor> {
    let mut shape = tensor.shape().to_vec();
    let row_bytes = shape[axis + 1..].iter().product::<usize>() * tensor.dtype().size()?;
    let matrices = tensor.bytes().chunks((shape[axis] * row_bytes).max(1));
    let kept = Vec::from_iter(matrices.map(|matrix| &matrix[..rows * row_bytes])).concat();
    shape[axis] = rows;
    Tensor::from_bytes(tensor.dtype(), &shape, kept).ok()
}
