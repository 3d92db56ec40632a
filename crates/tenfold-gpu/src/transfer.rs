//! Converts tensors to what the device stores, and back.

use std::borrow::Cow;

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{NodeId, Op, RunContext};
use tenfold_lower::BufferId;
use tenfold_runtime::EvalError;
use tenfold_tensor::{DType, Shape, Tensor};

use crate::Result;

/// Those of every element that is uploaded, computed or downloaded in a run.
pub const ELEMENT_BYTES: usize = 4;

/// An `f32` also holds `f16`, `bool` and integers of up to 16 bits exactly.
pub fn stored_as(dtype: DType) -> DType {
    if dtype == DType::I32 {
        DType::I32
    } else {
        DType::F32
    }
}

pub struct Upload {
    /// Its position among the partition's inputs.
    pub input: usize,
    pub dtype: DType,
    pub len: usize,
    pub buffer: BufferId,
    /// For indices: the size of the axis that they pick from, and the node that does.
    pub indexed: Option<(usize, NodeId)>,
}

pub struct Download {
    pub dtype: DType,
    pub shape: Shape,
    pub buffer: BufferId,
}

pub fn apply(op: Op, tensor: Tensor, cx: &RunContext) -> Result<Tensor> {
    let results = tenfold_ops::evaluate(&op, &[Some(tensor.into())], 1, cx)?;
    results
        .first()
        .and_then(|result| result.as_tensor())
        .cloned()
        .ok_or_else(|| EvalError::new("expected a tensor"))
}

pub fn cast(tensor: Tensor, to: DType, cx: &RunContext) -> Result<Tensor> {
    if tensor.dtype() == to {
        Ok(tensor)
    } else {
        apply(Op::Cast { to }, tensor, cx)
    }
}

/// Indices into an axis of this size, none of them negative, as floats. A shader could not report a wrong one.
pub fn checked_indices(indices: &Tensor, size: usize) -> Result<Tensor> {
    let checked = |index: i64| {
        let position = axis_index(index, size).map(|position| position as f32);
        position.ok_or_else(|| {
            EvalError::new(format!(
                "index {index} is out of range for an axis of size {size}"
            ))
        })
    };
    Ok(Tensor::new(
        indices.shape(),
        indices
            .to_i64s()?
            .into_iter()
            .map(checked)
            .collect::<Result<_>>()?,
    )?)
}

impl Upload {
    pub fn encode<'a>(&self, bytes: &'a [u8], cx: &RunContext) -> Result<Cow<'a, [u8]>> {
        let tensor = || Tensor::from_bytes(self.dtype, &[self.len], bytes.to_vec());
        let encoded = match self.indexed {
            Some((size, _)) => checked_indices(&tensor()?, size)?,
            None if self.dtype == stored_as(self.dtype) => return Ok(bytes.into()),
            None => cast(tensor()?, DType::F32, cx)?,
        };
        Ok(encoded.bytes().to_vec().into())
    }
}

impl Download {
    pub fn bytes(&self) -> usize {
        ELEMENT_BYTES * self.shape.iter().product::<usize>()
    }

    pub fn decode(&self, bytes: &[u8], cx: &RunContext) -> Result<Tensor> {
        cast(
            Tensor::from_bytes(stored_as(self.dtype), &self.shape, bytes.to_vec())?,
            self.dtype,
            cx,
        )
    }
}
