//! Fuses a product of two matrices with the sum that follows it.

use tenfold_ir::{BinaryOp, DType, NodeId, Op};

use super::{Builtin, ROUNDING};
use crate::driver::{Rewriter, apply};
use crate::queries::require;

pub(super) const PASS: Builtin = Builtin {
    level: ROUNDING,
    description: "Fuses a product of two matrices with the sum that follows it",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    rw.either_way(node, BinaryOp::Add)
        .find_map(|(product, bias)| {
            let inner = rw.private_producer(product)?;
            let op = match *rw.op(inner) {
                Op::MatMul => Op::Gemm {
                    alpha: 1.0,
                    beta: 1.0,
                    transpose_a: false,
                    transpose_b: false,
                },
                Op::Gemm {
                    alpha,
                    transpose_a,
                    transpose_b,
                    ..
                } if rw.input(inner, 2).is_none() => Op::Gemm {
                    alpha,
                    beta: 1.0,
                    transpose_a,
                    transpose_b,
                },
                _ => return None,
            };
            let a = rw.input(inner, 0)?;
            let b = rw.input(inner, 1)?;
            require(rw.rank(a)? == 2 && rw.rank(b)? == 2 && rw.fits_within(bias, product))?;
            require(matches!(rw.ty(product).dtype()?, DType::F32 | DType::F64))?;
            // Engines find an integer product by the `dequantize` nodes before it.
            require(
                ![a, b]
                    .iter()
                    .filter_map(|&x| rw.producer(x))
                    .any(|x| matches!(rw.op(x), Op::Dequantize { .. })),
            )?;
            rw.rewrite(node, op, &[a, b, bias])
        })
}
