//! A file's tensors under their own indices, by which the callers of LiteRT know them.

use tenfold_ir::{DType, Quantization, Tensor};
use tenfold_tensor::FileBytes;

use super::{Result, find_positions, tensors};
use crate::file;

/// The tensors of one subgraph.
#[derive(Clone, Debug)]
pub struct ListedSubgraph {
    /// The signatures that run it.
    pub signature_keys: Vec<String>,
    /// All of its tensors.
    pub tensors: Vec<ListedTensor>,
    /// The indices of its entry point's inputs.
    pub inputs: Vec<usize>,
    /// The indices of its entry point's outputs.
    pub outputs: Vec<usize>,
}

/// A tensor as the file states it.
#[derive(Clone, Debug)]
pub struct ListedTensor {
    /// It may be empty, or another's too.
    pub name: String,
    /// `None` for a handle.
    pub dtype: Option<DType>,
    /// Its shape until an input is resized.
    pub shape: Vec<i32>,
    /// The same with -1 for the sizes that may change, or nothing.
    pub shape_signature: Vec<i32>,
    /// What its integers stand for.
    pub quantization: Option<Quantization>,
    /// The elements of a dense constant.
    pub constant: Option<Tensor>,
}

/// Lists the tensors of a file's subgraphs.
pub fn list_tensors(bytes: &FileBytes) -> Result<Vec<ListedSubgraph>> {
    let mut model = file::parse(bytes)?;
    let mut keys = vec![Vec::new(); model.subgraphs.len()];
    for (signature, subgraph) in &mut model.signatures {
        find_positions(signature, &mut model.subgraphs[*subgraph])?;
        keys[*subgraph].push(signature.key.clone());
    }
    let list = |(subgraph, signature_keys): (file::Subgraph, _)| ListedSubgraph {
        signature_keys,
        tensors: subgraph
            .tensors
            .iter()
            .map(|tensor| listed(tensor, &model.buffers[tensor.buffer]))
            .collect(),
        inputs: subgraph.inputs,
        outputs: subgraph.outputs,
    };
    Ok(model.subgraphs.into_iter().zip(keys).map(list).collect())
}

fn listed(tensor: &file::Tensor, buffer: &FileBytes) -> ListedTensor {
    // Strings would be copied for each tensor that shares their buffer.
    let is_plain =
        |dtype: &DType| !buffer.is_empty() && tensor.sparsity.is_none() && *dtype != DType::String;
    let dtype = tensors::dtype(tensor).ok();
    let decode = |dtype| tensors::decode(dtype, &tensors::shape(tensor).ok()?, buffer).ok();
    ListedTensor {
        name: tensor.name.clone(),
        dtype,
        shape: tensor.shape.clone(),
        shape_signature: tensor.shape_signature.clone(),
        quantization: tensors::quantization(tensor),
        constant: dtype.filter(is_plain).and_then(decode),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::file::{Layout, MAX_FLATBUFFER_BYTES, Model, Subgraph};

    #[test]
    fn tensors_keep_their_indices_and_an_input_its_default_shape() {
        let weight = file::Tensor {
            name: "w".into(),
            shape: vec![1],
            buffer: 1,
            ..Default::default()
        };
        let input = file::Tensor {
            name: "x".into(),
            shape: vec![8, 3],
            shape_signature: vec![-1, 3],
            ..Default::default()
        };
        let subgraph = Subgraph {
            tensors: vec![weight, input],
            inputs: vec![1],
            outputs: vec![0],
            ..Default::default()
        };
        let buffers = vec![FileBytes::default(), 2.5f32.to_le_bytes().to_vec().into()];
        let model = Model {
            buffers,
            subgraphs: vec![subgraph],
            ..Model::default()
        };
        let mut bytes = Vec::new();
        Layout::of(&model, MAX_FLATBUFFER_BYTES)
            .unwrap()
            .write(&mut bytes)
            .unwrap();

        let listed = list_tensors(&bytes.clone().into()).unwrap().remove(0);
        assert_eq!((listed.inputs, listed.outputs), (vec![1], vec![0]));
        assert_eq!(
            listed.tensors[0].constant,
            Some(Tensor::vector(vec![2.5f32]))
        );
        assert_eq!(
            crate::default_shape(&crate::read_bytes(bytes).unwrap(), "main", "x"),
            Some(vec![8, 3])
        );
    }
}
