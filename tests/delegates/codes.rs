//! Weights of a few bits with a scale for each block, and the products of experts.

use proptest::sample::select;
use tenfold_ir::Tensor;

use crate::harness::{Case, check, for_all};

#[test]
fn codes_of_every_width_match_in_either_order() {
    let dtypes = select(vec!["u2", "i2", "u4", "i4", "u8", "i8"]);
    // The depth and the block: whole blocks, a short last one, one for each column, and a depth that cannot be packed.
    let cuts = select(vec![
        (64usize, 16),
        (1120, 32),
        (96, 64),
        (1040, 1040),
        (36, 16),
    ]);
    let strategy = (
        dtypes,
        cuts,
        select(vec![1, 3, 7]),
        1..=70usize,
        proptest::bool::ANY,
    );
    for_all(
        48,
        strategy,
        |(dtype, (depth, block), rows, columns, is_by_column)| {
            let blocks = depth.div_ceil(block);
            let (shape, parameters, axis, oriented) = match is_by_column {
                true => ([columns, depth], [columns, blocks], 1, "transpose"),
                false => ([depth, columns], [blocks, columns], 0, "identity"),
            };
            let kernels = check(&format!(
            "x: f32[{rows}, {depth}]; w: {dtype}{shape:?}; ws: f32{parameters:?}; wz: {dtype}{parameters:?}
            d = dequantize w, ws, wz {{axis: {axis}, block_size: {block}}}; t = {oriented} d; y = matmul x, t; return y"
        ));
            assert_eq!(kernels, ["matmul"]);
        },
    );
}

#[test]
fn codes_without_blocks_match() {
    for (scales, axis) in [("[]", 0), ("[20]", 0), ("[48]", 1)] {
        check(&format!(
            "x: f32[2, 48]; w: i4[20, 48]; ws: f32{scales}
            d = dequantize w, ws {{axis: {axis}}}; t = transpose d; y = matmul x, t; return y"
        ));
    }
}

#[test]
fn codes_that_name_levels_match() {
    for (rows, columns) in [(1, 70), (3, 5), (9, 40)] {
        let kernels = check(&format!(
            "x: f32[{rows}, 96]; w: u4[{columns}, 96]; ws: f32[{columns}, 3]; wl: f32[16]
            d = dequantize_levels w, ws, wl {{block_size: 32}}; t = transpose d; y = matmul x, t; return y"
        ));
        assert_eq!(kernels, ["matmul"]);
    }
}

#[test]
fn each_row_takes_its_own_expert() {
    let experts = [
        "w: f32[3, 20, 32]; d = identity w",
        "w: f16[3, 20, 32]; d = cast w {to: f32}",
        "w: f32[3, 32, 20]; d = transpose w {perm: [0, 2, 1]}",
        "w: u4[3, 20, 32]; ws: f32[3, 20, 2]; d = dequantize w, ws {axis: 2, block_size: 16}",
        "w: i8[3, 20, 32]; ws: f32[3, 20, 8]; d = dequantize w, ws {axis: 2, block_size: 4}",
    ];
    for (weights, rows) in experts.into_iter().zip([1, 5, 9, 900, 2]) {
        let mut case = Case::new(&format!(
            "routes: i64[{rows}]; x: f32[{rows}, 32]; {weights}; y = routed_matmul x, d, routes; return y"
        ));
        case.inputs[0] =
            Tensor::vector((0..rows).map(|row: i64| row * row % 5 - 2).collect()).into();
        assert_eq!(case.check(), ["routed_matmul"]);
    }
}
