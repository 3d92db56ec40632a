//! Recurrent layers.

use tenfold_ir::Tensor;

use crate::harness::{Case, check};

#[test]
fn each_cell_matches() {
    for (cell, gates) in [("rnn", 5), ("gru", 15), ("gru_linear_before_reset", 15)] {
        for (direction, count, rest) in [("forward", 1, ""), ("both", 2, ", wb, _, h")] {
            check(&format!(
                "x: f32[3, 2, 4]; w: f32[{count}, {gates}, 4]; wr: f32[{count}, {gates}, 5]
                wb: f32[{count}, {}]; h: f32[{count}, 2, 5]
                y, yh = recurrent x, w, wr{rest} {{cell: {cell}, direction: {direction}}}; return y, yh",
                2 * gates
            ));
        }
    }
}

#[test]
fn sequences_of_any_length_share_a_batch() {
    for (cell, gates, last) in [("rnn", 5, "yh"), ("gru", 15, "yh"), ("lstm", 20, "yh, yc")] {
        let mut case = Case::new(&format!(
            "n: i32[4]; x: f32[3, 4, 2]; w: f32[2, {gates}, 2]; wr: f32[2, {gates}, 5]; h: f32[2, 4, 5]
            y, {last} = recurrent x, w, wr, _, n, h {{cell: {cell}, direction: both}}; return y, {last}"
        ));
        case.inputs[0] = Tensor::vector(vec![2, 0, 3, 1]).into();
        case.check();
    }
}
