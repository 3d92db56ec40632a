//! What each input of a decoder means. Exporters tell that only by its name.

use tenfold::Port;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Tokens,
    /// Ones, for the cached tokens and the new ones.
    Mask,
    /// Those of the new tokens.
    Positions,
    /// Whether there is a cache, in a file that has a branch for each case.
    HasCache,
    /// How many of the last positions get scores.
    ScoredPositions,
    /// The encoder's result.
    Encoded,
    /// Ones, for the encoder's positions.
    EncodedMask,
    /// The tensor of the cache with this number.
    Past(usize),
}

/// A tensor of the cache.
pub struct Slot {
    pub past: Port,
    /// The output that replaces it.
    pub present: String,
}

impl Slot {
    /// `None` for an input of another kind.
    pub fn of(port: &Port) -> Option<Slot> {
        let name = &port.name;
        let rest = name
            .strip_prefix("past_key_values")
            .or_else(|| name.strip_prefix("past"))?;
        Some(Slot {
            past: port.clone(),
            present: format!("present{rest}"),
        })
    }

    /// Whether it follows from the encoder's result alone, and so is made once.
    pub fn is_of_encoder(&self) -> bool {
        self.present.contains(".encoder.")
    }

    /// The axis that has a row for each token, unless it is a state of fixed size.
    pub fn token_axis(&self) -> Option<usize> {
        let dims = self.past.ty.shape()?;
        let is_open = |&axis: &usize| axis > 0 && dims[axis].as_usize().is_none();
        [dims.len().checked_sub(2)?, dims.len() - 1]
            .into_iter()
            .find(is_open)
    }
}

impl Role {
    /// `None` for an input that may be left out.
    pub fn of(port: &Port, slots: &[Slot]) -> Result<Option<Role>> {
        if let Some(slot) = slots.iter().position(|slot| slot.past.name == port.name) {
            return Ok(Some(Role::Past(slot)));
        }
        Ok(Some(match port.name.as_str() {
            "input_ids" | "decoder_input_ids" => Role::Tokens,
            "attention_mask" | "decoder_attention_mask" => Role::Mask,
            "position_ids" | "cache_position" => Role::Positions,
            "use_cache_branch" => Role::HasCache,
            "num_logits_to_keep" => Role::ScoredPositions,
            "encoder_hidden_states" => Role::Encoded,
            "encoder_attention_mask" => Role::EncodedMask,
            _ if port.has_default => return Ok(None),
            name => {
                return Err(Error::Unsuitable(format!(
                    "this model does not generate text from tokens alone: it also takes {name:?}"
                )));
            }
        }))
    }
}

/// A tensor of an input's type that holds these numbers along its last axis. They repeat along any axis of fixed size.
pub fn filled(
    port: &Port,
    numbers: impl Iterator<Item = usize> + Clone,
) -> Result<tenfold::Tensor> {
    use tenfold::{DType, Tensor};

    let dims = port.ty.shape().unwrap_or_default();
    let mut shape = match port.ty.rank() {
        Some(_) => Vec::from_iter(dims.iter().map(|dim| dim.as_usize().unwrap_or(1))),
        None => vec![1, 1],
    };
    if let Some(last) = shape.last_mut() {
        *last = numbers.clone().count();
    }
    let len = tenfold::tensor::element_count(&shape)?;
    if len > MAX_INPUT_LEN {
        return Err(Error::Unsuitable(format!(
            "input {:?} would have {len} elements",
            port.name
        )));
    }
    let all = numbers.cycle().take(len);
    Ok(match port.ty.dtype() {
        Some(DType::I32) => Tensor::new(&shape, all.map(|number| number as i32).collect()),
        Some(DType::F32) => Tensor::new(&shape, all.map(|number| number as f32).collect()),
        Some(DType::Bool) => Tensor::new(&shape, all.map(|number| number != 0).collect()),
        _ => Tensor::new(&shape, all.map(|number| number as i64).collect()),
    }?)
}

/// The most elements of an input that is made up from a file's declared sizes.
pub const MAX_INPUT_LEN: usize = 1 << 26;
