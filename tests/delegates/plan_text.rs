//! What lowering makes of small graphs, as the text that `inspect --plan` prints.

use insta::assert_snapshot;
use tenfold_cpu::Isa;
use tenfold_ir::{RunContext, Tensor};

use crate::harness::Case;

/// The plans for inputs of zeros in these shapes.
fn plans(text: &str, shapes: &[&[usize]]) -> String {
    let zeros = |shape: &&[usize]| {
        Tensor::new(shape, vec![0f32; shape.iter().product()])
            .unwrap()
            .into()
    };
    let mut interpreter = Case::without_inputs(text).interpreter(Isa::best(), 1);
    interpreter.start_profile();
    interpreter
        .run(
            &Vec::from_iter(shapes.iter().map(zeros)),
            &RunContext::default(),
        )
        .unwrap();
    interpreter.take_profile().plans.join("\n")
}

#[test]
fn a_chain_follows_its_product() {
    let text = "x: f32[n, 2]; p = matmul x, f32[2, 3] [1, 2, 3, 4, 5, 6]; s = add p, [1.0, 2.0, 3.0]; y = relu s; return y";
    assert_snapshot!(plans(text, &[&[5, 2]]));
}

#[test]
fn moving_elements_costs_no_step() {
    let text = "x: f32[n, 8]; s = slice x, [1], [7], [1], [2]; t = transpose s; u = unsqueeze t, [0]; y = exp u; return y";
    assert_snapshot!(plans(text, &[&[5, 8]]));
}

#[test]
fn shape_arithmetic_is_left_to_binding() {
    let text = "x: f32[n, m]; s = shape x; last = slice s, [1], [2]; count = cast last {to: f32}
        target = concat [-1], last, [1] {axis: 0}; r = reshape x, target; y = div r, count; return y";
    assert_snapshot!(plans(text, &[&[5, 7]]));
}

#[test]
fn a_recurrent_layer_is_a_loop() {
    let text = "x: f32[t, 1, 2]; w = expand 0.5, [1, 3, 2]; r = expand 0.25, [1, 3, 3]
        y, h = recurrent x, w, r {cell: rnn}; return y";
    assert_snapshot!(plans(text, &[&[9, 1, 2]]));
}

#[test]
fn sizes_from_the_data_are_bound_when_they_are_needed() {
    let text = "x: f32[4]; low = less x, 1.0; a = compress x, low; high = greater x, -1.0; b = compress x, high
        both = concat a, b {axis: 0}; y = neg both; return y";
    assert_snapshot!(plans(text, &[&[4]]));
}
