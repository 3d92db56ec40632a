//! Weights of a few bits with a scale for each block, and the products of experts.

use proptest::sample::select;
use tenfold_cpu::Isa;
use tenfold_ir::{DType, Datum, Tensor};

use crate::harness::{Case, check, filled, for_all};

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
        select(vec![1, 3, 7, 11]),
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

fn product_with_rounding(
    dtype: &str,
    [rows, depth, columns]: [usize; 3],
    block: usize,
    zero_points: &str,
) -> Case {
    let blocks = depth / block;
    Case::new(&format!(
        "x: f32[{rows}, {depth}]; w: {dtype}[{columns}, {depth}]; ws: f32[{columns}, {blocks}]
        wz: {dtype}[{columns}, {blocks}]; wb: f32[{columns}]
        d = dequantize w, ws{zero_points} {{axis: 1, block_size: {block}, allows_rounding: true}}; t = transpose d
        p = matmul x, t; s = add p, wb; y = abs s; return y"
    ))
}

#[test]
fn products_that_may_round_are_exact_where_there_is_nothing_to_round() {
    let cuts = select(vec![(32usize, 32), (192, 64), (1120, 32)]);
    let kinds = (
        select(vec!["u4", "i4", "u8", "i8"]),
        select(vec!["", ", wz"]),
    );
    for_all(
        40,
        (kinds, cuts, 1..=10usize, 1..=150usize),
        |((dtype, zero_points), (depth, block), rows, columns)| {
            let mut case = product_with_rounding(dtype, [rows, depth, columns], block, zero_points);
            // Each 32 floats are whole multiples of a step of their own, and reach 127 of those.
            let levels = filled(7, DType::I8, &[rows, depth]).to_i64s().unwrap();
            let float = |(index, level): (usize, i64)| {
                let level = if index % 32 == 5 {
                    -127
                } else {
                    level.max(-127)
                };
                level as f32 / (1 << (index / 32 % 5)) as f32
            };
            let floats = levels.into_iter().enumerate().map(float).collect();
            case.inputs[0] = Tensor::new(&[rows, depth], floats).unwrap().into();
            assert_eq!(case.check(), ["rounded_matmul"]);
        },
    );
}

fn floats(outputs: &[Datum]) -> Vec<f64> {
    outputs[0].as_tensor().unwrap().to_f64s().unwrap()
}

#[test]
fn rounding_costs_under_a_percent_and_keeps_a_nan_in_its_row() {
    let mut case = product_with_rounding("i4", [3, 256, 40], 32, "");
    let mut x = Vec::from_iter(floats(&case.inputs).into_iter().map(|x| x as f32));
    x[2 * 256 + 77] = f32::NAN;
    case.inputs[0] = Tensor::new(&[3, 256], x).unwrap().into();
    let expected = floats(&case.expected());
    for isa in Isa::available() {
        let got = floats(&case.run(isa, 1).0);
        let error: f64 = got
            .iter()
            .zip(&expected[..80])
            .map(|(a, b)| (a - b).powi(2))
            .sum();
        let size: f64 = expected[..80].iter().map(|b| b * b).sum();
        assert!((1e-4..1e-2).contains(&(error / size).sqrt()), "{isa}");
        assert!(got[80..].iter().all(|sum| sum.is_nan()), "{isa}");
    }
}

#[test]
fn each_of_a_few_rows_gets_the_bits_that_it_gets_alone() {
    let halves = "w: bf16[700, 70]; t = cast w {to: f32}";
    let codes = "w: u4[70, 704]; ws: f32[70, 22]; d = dequantize w, ws {axis: 1, block_size: 32ROUNDING}; t = transpose d";
    let weights = [
        (700, "w: f32[700, 70]; t = identity w".to_string()),
        (700, halves.into()),
        (704, codes.replace("ROUNDING", "")),
        (704, codes.replace("ROUNDING", ", allows_rounding: true")),
    ];
    for (depth, weights) in weights {
        let case = |rows: usize| {
            Case::new(&format!(
                "x: f32[{rows}, {depth}]; {weights}; y = matmul x, t; return y"
            ))
        };
        for isa in Isa::available() {
            let alone = floats(&case(1).run(isa, 1).0);
            for rows in [2, 4, 7, 8] {
                assert_eq!(
                    floats(&case(rows).run(isa, 2).0)[..70],
                    alone,
                    "{isa}: {rows} rows, {weights}"
                );
            }
        }
    }
}
