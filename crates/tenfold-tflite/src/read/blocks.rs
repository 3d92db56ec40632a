//! Weights with a scale for each block of a row. Those scales are a tensor of their own in the file, and here they
//! become one more operand of the operator's composite, as do zero points.

use tenfold_ir::expr::Expr;
use tenfold_ir::{Attribute, DType, Op};

use super::Result;
use super::call::Call;
use crate::error::refuse;
use crate::file::{self, Blocks, Operator, Options};

/// The attribute with the size of a block, which a composite has if its last operands are the blocks' parameters.
pub const BLOCK_SIZE: &str = "block_size_of_weights";
/// The attribute with the place of the scales among the operands. Any zero points follow them.
pub const SCALES_OPERAND: &str = "scales_operand";

/// The place of the weights among the operands of the operators that take them in blocks.
pub const WEIGHTS: usize = 1;

/// The blocks of an operator's weights, if they have any.
pub fn of<'t>(operator: &Operator, tensors: &'t [file::Tensor]) -> Result<Option<&'t Blocks>> {
    let takes_blocks = matches!(
        operator.code.builtin_name(),
        Some("FULLY_CONNECTED" | "EMBEDDING_LOOKUP")
    );
    let mut found = None;
    for (place, tensor) in operator.inputs.iter().enumerate() {
        let Some(blocks) = tensor.and_then(|tensor| tensors[tensor].blocks.as_ref()) else {
            continue;
        };
        if !takes_blocks || place != WEIGHTS {
            refuse!(
                "only the weights of FULLY_CONNECTED and EMBEDDING_LOOKUP may be quantized in blocks"
            );
        }
        found = Some(blocks);
    }
    if operator
        .outputs
        .iter()
        .any(|&own| tensors[own].blocks.is_some())
    {
        refuse!("its result is quantized in blocks, which only a constant may be");
    }
    Ok(found)
}

/// What a composite says of them.
pub fn attributes(operator: &Operator, blocks: &Blocks) -> Options {
    let fields = [
        (BLOCK_SIZE, blocks.size),
        (SCALES_OPERAND, scales_operand(operator)),
    ];
    let field = |(name, value): (&str, usize)| (name.into(), Attribute::Int(value as i64));
    fields.into_iter().map(field).collect()
}

/// It lies past the place of a bias, even if the operator has none.
pub fn scales_operand(operator: &Operator) -> usize {
    operator.inputs.len().max(WEIGHTS + 2)
}

/// The numbers that the weights stand for: all their rows, or those at some indices.
pub fn dequantized<'c>(
    call: &Call<'c>,
    blocks: &Blocks,
    rows: Option<Expr<'c>>,
) -> Result<Expr<'c>> {
    let weights = call.stored(WEIGHTS)?;
    let size = blocks.size as i64;
    let depth = weights.fixed_size(1)?;
    if weights.rank()? != 2 || depth % size != 0 {
        refuse!(
            "its weights are {}, expected rows of whole blocks of {size}",
            weights.ty()
        );
    }
    let picked = |x: Expr<'c>| rows.map_or(x, |rows| x.gather(0, rows));
    let by_block = |x: Expr<'c>| match x.ty().rank() {
        Some(2) => picked(x),
        _ => picked(x.reshape(&[-1, depth / size])),
    };
    let first = scales_operand(call.operator);
    let scales = by_block(call.stored(first)?).cast(DType::F32);
    let zero_points = call.stored(first + 1).ok().map(by_block);
    let op = Op::Dequantize {
        to: DType::F32,
        axis: 1,
        block_size: blocks.size,
        allows_rounding: false,
    };
    // Few rows may as well be bytes, which more kernels take.
    let levels = match rows {
        Some(_) if weights.dtype().size().is_none() => picked(weights).cast(DType::I8),
        _ => picked(weights),
    };
    let zero_points = zero_points.map(|own| own.cast(levels.dtype()));
    Ok(levels.apply_optional(op, &[Some(scales), zero_points]))
}
