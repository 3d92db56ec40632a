//! Integers and `f64`, and the kernels that serve every type.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use tenfold_cpu::Isa;
use tenfold_ir::{DType, RunContext, Tensor};

use crate::harness::{Case, for_all, laid_out, layouts};

const INTEGERS: [&str; 4] = ["u8", "i8", "i32", "i64"];

/// Requires that the delegate ran every node. Only `f64` may differ, by so much of the largest result.
fn check_within(case: &Case, share: f64) {
    let share = if case.text.contains("f64") {
        share
    } else {
        0.0
    };
    let kernels = case.compare_on_cpu(&|_, largest| share * largest.max(1.0));
    assert!(!kernels.contains(&"reference".into()), "{}", case.text);
}

/// Makes `a` a column and `b` a row of values at which arithmetic wraps. None of them is 0 in any type.
fn with_edges(dtype: &str, nodes: &str) -> Case {
    let edges = vec![
        1,
        -1,
        2,
        -3,
        7,
        8,
        31,
        32,
        63,
        64,
        100,
        127,
        -128,
        255,
        0x7fff_ffff,
        -0x7fff_ffff,
        -0x7fff_ff80,
        i64::MAX,
        i64::MIN + 1,
    ];
    let len = edges.len();
    let mut case = Case::new(&format!(
        "x: i64[{len}]; b = cast x {{to: {dtype}}}; a = unsqueeze b, [1]; {nodes}"
    ));
    case.inputs[0] = Tensor::vector(edges).into();
    case
}

#[test]
fn integer_arithmetic_wraps_as_the_reference_does() {
    let functions =
        "add sub mul div rem mod min max bit_and bit_or bit_xor shift_left shift_right less equal";
    for dtype in INTEGERS {
        for function in functions.split(' ') {
            let case = with_edges(dtype, &format!("y = {function} a, b; return y"));
            // The harness compares as `f64`, which would hide the low bits.
            assert_eq!(case.run(Isa::best(), 1).0, case.expected(), "{}", case.text);
            check_within(&case, 0.0);
        }
    }
    for dtype in ["i8", "i32", "i64", "f64"] {
        let nodes = "p = abs b; q = neg b; r = sign b; s = relu b; low = gather b, 3; high = gather b, 5
            t = clip b, low, high; u = clip b, low; v = clip b, _, high; return p, q, r, s, t, u, v";
        check_within(&with_edges(dtype, nodes), 0.0);
    }
}

#[test]
fn a_division_by_zero_is_an_error() {
    for (dtype, function) in INTEGERS.into_iter().zip(["div", "rem", "mod", "div"]) {
        let case = with_edges(
            dtype,
            &format!("zeros = sub a, b; y = {function} a, zeros; return y"),
        );
        let inputs = [(&case.inputs[0]).into()];
        let error = case
            .interpreter(Isa::best(), 2)
            .run(&inputs, &RunContext::default())
            .unwrap_err()
            .to_string();
        assert!(
            error.contains("integer division by zero") && error.contains("\"y\""),
            "{error}"
        );
    }
}

#[test]
fn casts_saturate_and_wrap_as_the_reference_does() {
    let numbers = [
        0.0,
        0.7,
        1.5,
        127.9,
        300.0,
        2049.0,
        2147483647.0,
        3e9,
        1e19,
        f64::INFINITY,
        f64::NAN,
    ];
    let signed = Vec::from_iter(numbers.into_iter().flat_map(|x| [x, -x]));
    let types = ["bool", "u8", "i8", "i32", "i64", "f32", "f64"];
    for (from, to) in types
        .into_iter()
        .flat_map(|from| types.map(|to| (from, to)))
        .chain([("i32", "f16"), ("bool", "f16")])
    {
        let mut case = Case::new(&format!(
            "x: f64[22]; a = cast x {{to: {from}}}; y = cast a {{to: {to}}}; return y"
        ));
        case.inputs[0] = Tensor::vector(signed.clone()).into();
        check_within(&case, 0.0);
    }
}

#[test]
fn functions_of_f64_stay_within_their_stated_errors() {
    let grid = (-4000..4000).map(|step| f64::from(step) * 0.187);
    let small = (-1000..5).map(|power| -1.37 * 2f64.powi(power));
    let x = Vec::from_iter(
        grid.chain(small)
            .chain([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]),
    );
    for (function, ulps) in [
        ("sqrt", 0.0),
        ("reciprocal", 0.0),
        ("exp", 2.0),
        ("sigmoid", 3.0),
        ("tanh", 4.0),
    ] {
        let mut case = Case::new(&format!("x: f64[{}]; y = {function} x; return y", x.len()));
        case.inputs[0] = Tensor::vector(x.clone()).into();
        let allowed =
            |expected: f64, _| ulps * f64::EPSILON * expected.abs().max(f64::MIN_POSITIVE);
        assert_eq!(case.compare_on_cpu(&allowed), ["typed_map"]);
    }
}

#[test]
fn functions_broadcast_in_any_layout() {
    let types = select(vec!["u8", "i32", "i64", "f64"]);
    for_all(24, (layouts(2, 1500), types), |((shape, order), dtype)| {
        // Long rows, or many short ones.
        let few = shape[0] % 9 + 1;
        let shape = if shape[0] % 2 == 0 {
            [few, shape[1]]
        } else {
            [shape[1], few]
        };
        let text = format!(
            "{}; b: {dtype}[{}, 1]; c: {dtype}[{}]; s = sub a, b; m = mul c, s; l = less m, a; y = where l, m, b; return y",
            laid_out("a", dtype, &shape, &order),
            shape[0],
            shape[1]
        );
        check_within(&Case::new(&text), 0.0);
    });
}

#[test]
fn reductions_match_over_any_axes() {
    let kinds = select(vec!["sum", "mean", "min", "max", "prod"]);
    let types = select(vec!["u8", "i32", "i64", "f64"]);
    let axes = subsequence(vec![0, 1, -1], 1..=3);
    for_all(
        60,
        (layouts(3, 11), kinds, types, axes),
        |((shape, order), kind, dtype, axes)| {
            let x = laid_out("x", dtype, &shape, &order);
            check_within(
                &Case::new(&format!("{x}; y = reduce_{kind} x, {axes:?}; return y")),
                1e-14,
            );
        },
    );
}

/// Lines that are longer than a group of vectors, and more of them side by side than one strip has.
const LINES: [[usize; 3]; 4] = [[3, 1, 2], [5, 77, 1], [2, 9, 600], [150, 40, 3]];

#[test]
fn running_totals_match_to_the_bit() {
    let types = select(vec!["i32", "i64", "f32", "f64"]);
    for_all(
        32,
        (select(&LINES[..]), types, any::<[bool; 2]>()),
        |(shape, dtype, [exclusive, reverse])| {
            let flags = format!("exclusive: {exclusive}, reverse: {reverse}");
            check_within(
                &Case::new(&format!(
                    "x: {dtype}{shape:?}; y = cumsum x, -2 {{{flags}}}; return y"
                )),
                0.0,
            );
            check_within(
                &Case::new(&format!(
                    "x: f32{shape:?}; y = cumulate x, 1 {{kind: reduce_prod, {flags}}}; return y"
                )),
                0.0,
            );
        },
    );
}

#[test]
fn extremes_are_found_among_ties_and_nans() {
    let types = select(vec!["u8", "i32", "i64", "f32", "f64"]);
    let kinds = select(vec!["min", "max"]);
    for_all(
        48,
        (select(&LINES[..]), types, kinds, any::<bool>()),
        |(shape, dtype, kind, last)| {
            // As floats, 0 / 0 gives NaNs, and the other quotients tie often.
            let text = format!(
            "a: i32{shape:?}; b: i32{shape:?}; p = cast a {{to: f32}}; q = cast b {{to: f32}}; r = div p, q
            x = cast r {{to: {dtype}}}; y = arg_reduce x {{kind: arg_{kind}, axis: 1, last: {last}}}; return y"
        );
            check_within(&Case::new(&text), 0.0);
        },
    );
}

#[test]
fn products_match_to_the_bit() {
    let types = select(vec!["i32", "i64", "f64"]);
    let depths = select(vec![1, 7, 300]);
    for_all(
        20,
        (types, 1..11, depths, 1..20),
        |(dtype, rows, depth, columns)| {
            let text = format!(
            "a: {dtype}[2, 1, {rows}, {depth}]; b: {dtype}[3, {depth}, {columns}]; y = matmul a, b
            c: {dtype}[{depth}, {rows}]; w: {dtype}[{columns}, {depth}]; d: {dtype}[{columns}]
            z = gemm c, w, d {{transpose_a: true, transpose_b: true}}; return y, z"
        );
            check_within(&Case::new(&text), 0.0);
        },
    );
    check_within(
        &Case::new("a: f64[300, 40]; b: f64[40]; y = matmul a, b; return y"),
        0.0,
    );
}

#[test]
fn scatters_combine_and_gathers_pick_any_type() {
    for (dtype, combine) in [DType::U8, DType::I32, DType::I64, DType::F32, DType::F64]
        .into_iter()
        .flat_map(|dtype| ["replace", "add", "mul", "min", "max"].map(|combine| (dtype, combine)))
    {
        let case = Case::new(&format!(
            "x: {dtype}[4, 19]; i: i64[6, 19]; u: {dtype}[6, 19]; rows: i64[6, 1]; few: i32[3, 5]
            e = scatter_elements x, i, u {{axis: 0, combine: {combine}}}; n = scatter_nd x, rows, u {{combine: {combine}}}
            g = gather_elements x, few {{axis: 1}}; return e, n, g"
        ));
        let kernels = case.compare_on_cpu(&|_, _| 1e-6);
        assert!(!kernels.contains(&"reference".into()), "{}", case.text);
    }
}
