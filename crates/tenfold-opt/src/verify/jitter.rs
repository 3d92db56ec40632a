//! Moves numbers by their last bits, to learn how much rounding alone changes a model's answers.

use fastrand::Rng;
use tenfold_ir::{Datum, Module, Tensor};

use super::Inputs;

/// Smaller tensors are often scales, exponents or bounds, whose exact values matter.
const MIN_ELEMENTS: usize = 16;

/// Whether a quantized value tips over to its neighbour is chance, so one draw can miss what rounding does.
pub(super) const DRAWS: u8 = 8;

fn jittered(tensor: &Tensor, draw: u8, rng: &mut Rng) -> Option<Tensor> {
    let size = tensor
        .dtype()
        .size()
        .filter(|_| tensor.dtype().is_float() && tensor.len() >= MIN_ELEMENTS)?;
    // A sum in another order is off by a few units in the last place. In half precision one is coarse enough.
    let reach = if size < 4 { 1 } else { 1 << (draw / 2) };
    let mut bytes = tensor.bytes().to_vec();
    // A low byte of 0 or 255 marks whole numbers, infinities and the largest values, which no rounding produced.
    for low in bytes
        .iter_mut()
        .step_by(size)
        .filter(|low| !matches!(low, 0 | 255))
    {
        *low = low.saturating_add_signed(rng.i8(-reach..=reach));
    }
    Tensor::from_bytes(tensor.dtype(), tensor.shape(), bytes).ok()
}

pub(super) fn jittered_module(module: &Module, draw: u8) -> Module {
    let mut module = module.clone();
    let mut rng = Rng::with_seed(2 * u64::from(draw));
    for graph in module
        .functions
        .iter_mut()
        .map(|function| &mut function.graph)
    {
        for value in graph.values() {
            if let Some(tensor) = graph
                .constant(value)
                .and_then(|tensor| jittered(tensor, draw, &mut rng))
            {
                let moved = graph.add_constant(tensor);
                graph.replace_uses(value, moved);
            }
        }
    }
    module
}

pub(super) fn jittered_inputs(inputs: &Inputs, draw: u8) -> Inputs {
    let mut rng = Rng::with_seed(2 * u64::from(draw) + 1);
    let mut moved = |datum: &Datum| {
        datum
            .as_tensor()
            .and_then(|tensor| jittered(tensor, draw, &mut rng))
            .map(Datum::from)
    };
    inputs
        .iter()
        .map(|(name, datum)| (name.clone(), moved(datum).unwrap_or_else(|| datum.clone())))
        .collect()
}
