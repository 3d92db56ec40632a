//! Makes a file give every tensor that it computes, for a caller who wants to look inside.

use std::collections::HashSet;

use tenfold_tensor::FileBytes;

use super::{Result, find_positions};
use crate::error::refuse;
use crate::file::{self, Element, Layout, MAX_FLATBUFFER_BYTES, Subgraph};

/// The same file, in which the computed tensors of each entry point follow its outputs.
pub fn with_all_outputs(bytes: &FileBytes) -> Result<FileBytes> {
    let mut model = file::parse(bytes)?;
    let mut entries = vec![0];
    for (signature, subgraph) in &mut model.signatures.clone() {
        find_positions(signature, &mut model.subgraphs[*subgraph])?;
        entries.push(*subgraph);
    }
    for entry in entries {
        model.subgraphs.get_mut(entry).into_iter().for_each(expose);
    }
    let mut exposed = Vec::new();
    let layout = Layout::of(&model, MAX_FLATBUFFER_BYTES);
    if !layout.is_ok_and(|layout| layout.write(&mut exposed).is_ok()) {
        refuse!("the model is too large to give all its tensors");
    }
    Ok(exposed.into())
}

fn expose(subgraph: &mut Subgraph) {
    let mut given: HashSet<usize> = subgraph.outputs.iter().copied().collect();
    for operator in &subgraph.operators {
        for &index in &operator.outputs {
            let is_data = matches!(subgraph.tensors[index].element, Element::Data(_));
            if is_data && given.insert(index) {
                subgraph.outputs.push(index);
            }
        }
    }
}
