//! Copies of a graph that share their products.

use tenfold_ir::{Datum, Module, RunContext, Tensor};
use tenfold_ops::Evaluator;
use tenfold_opt::side_by_side;

use crate::harness::parse;

fn run(module: &Module, inputs: &[Datum]) -> Vec<Datum> {
    Evaluator::new(module)
        .run(inputs.to_vec(), &RunContext::default())
        .unwrap()
}

#[test]
fn each_copy_gets_its_own_answer_from_shared_products() {
    let module = parse(
        "x: f32[1, n, 4]; w: f32[4, 3]; wg: f32[5, 3]; wb: f32[5]; p = matmul x, w; \
        t = transpose p {perm: [0, 2, 1]}; own = matmul p, t; \
        rows = squeeze p, [0]; g = gemm rows, wg, wb {transpose_b: true}; return own, g",
    );
    let inputs = [1, 3, 2].map(|rows: usize| {
        let numbers = (0..rows * 4).map(|index| (index + rows) as f32);
        Datum::from(Tensor::new(&[1, rows, 4], numbers.collect()).unwrap())
    });
    let joined = side_by_side(&module, inputs.len());
    let alone = inputs.chunks(1).flat_map(|input| run(&module, input));
    assert_eq!(run(&joined, &inputs), Vec::from_iter(alone));
    let count = |operator: &str| joined.to_string().matches(operator).count();
    assert_eq!(
        [count("= matmul "), count("= gemm ")],
        [1 + inputs.len(), 1]
    );
}
