//! Sparse constants, which stay as they are stored behind a composite that spreads them out.

use std::collections::BTreeMap;

use tenfold_ir::{Attribute, Op, Tensor};
use tenfold_tensor::FileBytes;

use super::{Result, tensors};
use crate::ReadError;
use crate::error::refuse;
use crate::file::{self, Level, Sparsity};
use tenfold_ir::expr::Expr;
use tenfold_ir::expr::ExprBuilder;

/// The dense form of a sparse constant. It is `implicit` if no DENSIFY operator of the file asks for it.
pub fn densify<'c>(
    builder: &'c ExprBuilder,
    tensor: &file::Tensor,
    sparsity: &Sparsity,
    bytes: &FileBytes,
    implicit: bool,
) -> Result<Expr<'c>> {
    let dtype = tensors::dtype(tensor)?;
    let shape = tensors::shape(tensor)?;
    let size = tenfold_tensor::element_count(&shape).map_err(ReadError::caused_by)?;
    let Some(positions) = positions(&shape, sparsity, bytes.len().saturating_mul(2)) else {
        refuse!(
            "the sparse layout of tensor {:?} does not fit its shape and data",
            tensor.name
        )
    };
    let values = builder.constant(tensors::decode(dtype, &[positions.len()], bytes)?);
    let body = builder.block::<ReadError>(|| {
        let values = builder.input(values.ty());
        let rest = [builder.list(&[size as i64]), values, values.number(0.0)];
        let flat = builder
            .constant(Tensor::vector(positions))
            .apply(Op::SparseToDense, &rest);
        Ok(vec![flat.reshape_to(builder.list(
            &shape.iter().map(|&size| size as i64).collect::<Vec<_>>(),
        ))])
    })?;
    let list = |items: &[i32]| {
        Attribute::List(
            items
                .iter()
                .map(|&item| Attribute::Int(item.into()))
                .collect(),
        )
    };
    let level = |level: &Level| match level {
        Level::Dense(size) => Attribute::Int((*size).into()),
        Level::Compressed { segments, indices } => Attribute::List(
            [segments, indices]
                .map(|list| Attribute::Tensor(Tensor::vector(list.clone())))
                .into(),
        ),
    };
    let attributes = BTreeMap::from([
        ("shape".into(), list(&tensor.shape)),
        ("traversal_order".into(), list(&sparsity.traversal_order)),
        ("block_map".into(), list(&sparsity.block_map)),
        (
            "levels".into(),
            Attribute::List(sparsity.levels.iter().map(level).collect()),
        ),
        ("implicit".into(), Attribute::Bool(implicit)),
    ]);
    let op = Op::Composite {
        domain: "tflite".into(),
        name: "DENSIFY".into(),
        attributes,
    };
    Ok(builder.outputs(builder.add(op, &[Some(values)], &[body], 1))[0])
}

/// How many segments and indices a layout lists.
pub fn entries(sparsity: &Sparsity) -> usize {
    let listed = |level: &Level| match level {
        Level::Dense(_) => 0,
        Level::Compressed { segments, indices } => segments.len() + indices.len(),
    };
    sparsity.levels.iter().map(listed).sum()
}

/// The size and the stride of each axis that is traversed: the tensor's, counted in blocks, then those in a block.
fn traversed_axes(shape: &[usize], sparsity: &Sparsity) -> Option<Vec<(usize, usize)>> {
    let mut axes = Vec::new();
    let mut stride = 1usize;
    for &size in shape.iter().rev() {
        axes.push((size, stride));
        stride = stride.checked_mul(size)?;
    }
    axes.reverse();
    (sparsity.block_map.len() <= shape.len()).then_some(())?;
    for &split in &sparsity.block_map {
        let level = sparsity
            .traversal_order
            .iter()
            .position(|&axis| axis as usize == axes.len())?;
        let Level::Dense(block) = *sparsity.levels.get(level)? else {
            return None;
        };
        let (size, stride) = axes[..shape.len()].get_mut(split as usize)?;
        let block = usize::try_from(block)
            .ok()
            .filter(|&block| size.checked_rem(block) == Some(0))?;
        let inner = (block, *stride);
        *size /= block;
        *stride = stride.checked_mul(block)?;
        axes.push(inner);
    }
    let mut order = sparsity.traversal_order.clone();
    order.sort_unstable();
    (order.into_iter().eq(0..axes.len() as i32) && sparsity.levels.len() == axes.len())
        .then_some(axes)
}

/// Where each stored value lies in the flattened tensor, if the layout is sound and has at most `most` of them.
fn positions(shape: &[usize], sparsity: &Sparsity, most: usize) -> Option<Vec<i64>> {
    let axes = traversed_axes(shape, sparsity)?;
    let most = most.max(entries(sparsity));
    let mut starts = vec![0];
    for (level, &axis) in sparsity.levels.iter().zip(&sparsity.traversal_order) {
        let (size, stride) = axes[axis as usize];
        let mut next = Vec::new();
        match level {
            Level::Dense(stated) => {
                (*stated as usize == size && starts.len().checked_mul(size)? <= most)
                    .then_some(())?;
                next.extend(
                    starts
                        .iter()
                        .flat_map(|start| (0..size).map(move |index| start + index * stride)),
                );
            }
            Level::Compressed { segments, indices } => {
                (segments.len() == starts.len() + 1 && segments[0] == 0).then_some(())?;
                for (start, bounds) in starts.iter().zip(segments.windows(2)) {
                    for &index in indices.get(bounds[0] as usize..bounds[1] as usize)? {
                        next.push(
                            start + Some(index as usize).filter(|&index| index < size)? * stride,
                        );
                    }
                }
            }
        }
        starts = next;
    }
    Some(starts.into_iter().map(|position| position as i64).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(indices: Vec<i32>) -> Sparsity {
        let levels = vec![
            Level::Dense(2),
            Level::Compressed {
                segments: vec![0, 1, 3],
                indices,
            },
            Level::Dense(2),
        ];
        Sparsity {
            traversal_order: vec![0, 1, 2],
            block_map: vec![1],
            levels,
        }
    }

    #[test]
    fn blocks_land_where_their_indices_say() {
        assert_eq!(
            positions(&[2, 6], &blocks(vec![1, 0, 2]), 6),
            Some(vec![2, 3, 6, 7, 10, 11])
        );
    }

    #[test]
    fn a_block_outside_its_axis_is_refused() {
        assert_eq!(positions(&[2, 6], &blocks(vec![3, 0, 2]), 6), None);
    }
}
