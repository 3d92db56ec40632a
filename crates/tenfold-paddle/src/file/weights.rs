//! The records of a `.pdiparams`, which have no names: they follow the sorted names of the program's weights.

use std::collections::HashSet;

use prost::Message;
use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{Tensor, Type};
use tenfold_tensor::{FileBytes, element_count};

use super::{dtype_of_code, proto};
use crate::Result;
use crate::error::refuse;
use crate::operators::is_quantizer;
use crate::program::Program;

/// A tensor for each of the program's weights, in their order.
pub fn weights(program: &Program, file: &FileBytes) -> Result<Vec<Tensor>> {
    let mut rest = file.clone();
    let retyped = rewritten_by_quantizers(program);
    let mut tensors = Vec::new();
    for name in &program.weights {
        let Some(tensor) = record(&mut rest) else {
            refuse!("the .pdiparams is damaged, or ends early, at the weight {name:?}");
        };
        let found = Type::tensor(tensor.dtype(), tensor.shape().iter().copied());
        if let Some(declared) = program
            .types
            .get(name)
            .into_iter()
            .flatten()
            .find(|ty| ty.conflicts_with(&found) && !retyped.contains(name.as_str()))
        {
            refuse!(
                "the .pdiparams is not this program's: the weight {name:?} is {declared}, but it holds {found}"
            );
        }
        tensors.push(tensor);
    }
    if !rest.is_empty() {
        refuse!(
            "the .pdiparams is not this program's: {} bytes follow its {} weights",
            rest.len(),
            tensors.len()
        );
    }
    Ok(tensors)
}

/// The variables that a quantizer may have given another type or shape, without a change to the type that the program
/// states: weights that became integers, scales and zero points.
fn rewritten_by_quantizers(program: &Program) -> HashSet<&str> {
    let mut names = HashSet::new();
    for operation in program.root.all_operations() {
        let is_quantizer = is_quantizer(&operation.operator);
        let inputs = operation.inputs.values().flatten().map(String::as_str);
        names.extend(inputs.filter(|name| is_quantizer || operation.steps_of(name).is_some()));
    }
    names
}

fn take(rest: &mut FileBytes, count: usize) -> Option<FileBytes> {
    let taken = rest.slice(0..count)?;
    *rest = rest.slice(count..rest.len())?;
    Some(taken)
}

fn number(rest: &mut FileBytes, width: usize) -> Option<usize> {
    take(rest, width)?
        .iter()
        .rev()
        .fold(0u64, |number, &byte| number << 8 | u64::from(byte))
        .try_into()
        .ok()
}

fn record(rest: &mut FileBytes) -> Option<Tensor> {
    number(rest, 4).filter(|&version| version == 0)?;
    // Levels of sequence offsets, which mean nothing for a weight.
    for _ in 0..number(rest, 8)? {
        let length = number(rest, 8)?;
        take(rest, length)?;
    }
    number(rest, 4).filter(|&version| version == 0)?;
    let length = number(rest, 4)?;
    let header = proto::Tensor::decode(&take(rest, length)?[..])
        .ok()
        .filter(|header| header.sizes.len() <= MAX_RANK)?;
    let shape: Vec<usize> = header
        .sizes
        .iter()
        .map(|&size| size.try_into().ok())
        .collect::<Option<_>>()?;
    let dtype = dtype_of_code(header.dtype)?;
    let data = take(rest, dtype.bytes_for(element_count(&shape).ok()?)?)?;
    Tensor::from_bytes(dtype, &shape, data).ok()
}
