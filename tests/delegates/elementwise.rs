//! Elementwise functions, alone and in chains.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tenfold_ir::Tensor;

use crate::harness::{Case, check, check_exact, for_all, laid_out, layouts, orders};

const ULP: f64 = f32::EPSILON as f64;

/// A fine grid, every magnitude, and the values that are not numbers.
fn sweep() -> Vec<f32> {
    let grid = (-6000..6000)
        .map(|step| step as f32 * 0.001_71)
        .chain((-1100..1100).map(|step| step as f32 * 0.1));
    let magnitudes =
        (-120..127).flat_map(|power| [1.37, -1.37].map(|factor| factor * 2f32.powi(power)));
    grid.chain(magnitudes)
        .chain([-0.0, 0.5, 1.5, -2.5, f32::INFINITY, f32::NAN])
        .collect()
}

#[test]
fn functions_stay_within_their_stated_errors() {
    // The error allowed is so many units in the last place, plus an absolute part. A GPU's own functions are rougher.
    let exact = [
        "abs x",
        "neg x",
        "ceil x",
        "floor x",
        "trunc x",
        "round x",
        "sqrt x",
        "reciprocal x",
        "relu x",
        "clip x, -1.0, 2.0",
        "leaky_relu x {alpha: 0.1}",
    ];
    let close = [
        ("exp x", 2.0, 2e-45),
        ("tanh x", 3.0, 0.0),
        ("erf x", 3.0, 0.0),
        ("sigmoid x", 3.0, 2e-38),
        ("silu x", 4.0, 2e-36),
        ("gelu x", 2.0, 1.5e-7),
        ("gelu_tanh x", 3.0, 1e-7),
        ("elu x {alpha: 2.0}", 2.0, 0.0),
        ("hard_swish x", 2.0, 3e-7),
        ("rsqrt x", 2.0, 0.0),
        ("log x", 2.0, 0.0),
        ("sin x", 2.0, 0.0),
        ("cos x", 2.0, 0.0),
        ("softplus x", 3.0, 2e-45),
        ("tan x", 2.0, 0.0),
        ("sinh x", 2.0, 0.0),
        ("cosh x", 2.0, 0.0),
        ("asin x", 3.0, 0.0),
        ("acos x", 3.0, 0.0),
        ("atan x", 3.0, 0.0),
        ("hard_sigmoid x {alpha: 0.2, beta: 0.5}", 2.0, 1e-7),
        ("pow x, 2.0", 1.0, 2e-45),
        ("pow x, 3.0", 2.0, 3e-45),
        ("pow x, 0.5", 1.0, 0.0),
        ("pow x, 1.7", 2.0, 2e-45),
    ];
    let x = Tensor::vector(sweep());
    for (node, ulps, absolute) in exact.map(|node| (node, 0.0, 0.0)).into_iter().chain(close) {
        let mut case = Case::new(&format!("x: f32[{}]; y = {node}; return y", x.len()));
        case.inputs[0] = x.clone().into();
        let on_cpu = |expected: f64, _| ulps * ULP * expected.abs() + absolute;
        assert_eq!(
            case.compare_apart(&on_cpu, &|expected, _| 2e-5 * expected.abs() + 3e-7),
            ["elementwise"]
        );
    }
}

#[test]
fn mish_is_as_precise_as_its_parts() {
    let x = Tensor::vector(sweep());
    let mut case = Case::new(&format!(
        "x: f32[{}]; s = softplus x; t = tanh s; y = mul x, t; return y",
        x.len()
    ));
    case.inputs[0] = x.into();
    case.compare_on_cpu(&|expected, _| 5.0 * ULP * expected.abs() + 2e-36);
}

#[test]
fn powers_follow_the_rules_for_signs_zeros_and_infinities() {
    let numbers = [
        0.0,
        1e-42,
        0.5,
        1.0,
        2.0,
        3.0,
        10.0,
        7.25,
        16_777_215.0,
        3e38,
        f32::INFINITY,
        f32::NAN,
    ];
    let signed = Vec::from_iter(numbers.into_iter().flat_map(|x| [x, -x]));
    let mut case = Case::new("a: f32[24, 1]; b: f32[24]; y = pow a, b; return y");
    case.inputs = vec![
        Tensor::new(&[24, 1], signed.clone()).unwrap().into(),
        Tensor::vector(signed).into(),
    ];
    // Whole powers of small integers are exact.
    let on_cpu = |power: f64, _| {
        if power.fract() == 0.0 && power.abs() < 1e7 {
            0.0
        } else {
            ULP * power.abs() + 2e-45
        }
    };
    case.compare_on_cpu(&on_cpu);
}

#[test]
fn a_power_of_a_half_is_not_a_root_at_the_ends() {
    let mut case = Case::new("x: f32[3]; p = pow x, 0.5; y = reciprocal p; return p, y");
    case.inputs[0] = Tensor::vector(vec![f32::NEG_INFINITY, -0.0, -4.0]).into();
    case.check();
}

#[test]
fn a_nan_on_either_side_survives_min_and_max() {
    let mut case = Case::new("a: f32[2]; b: f32[2]; y = min a, b; z = max a, b; return y, z");
    case.inputs = [[f32::NAN, 1.0], [1.0, f32::NAN]]
        .map(|pair| Tensor::vector(pair.to_vec()).into())
        .into();
    case.check();
}

#[test]
fn chains_broadcast_in_any_layout() {
    let functions = select(vec!["add", "sub", "mul", "min", "max", "prelu"]);
    let links = vec((functions, any::<[proptest::sample::Index; 2]>()), 1..24);
    for_all(
        120,
        (
            layouts(3, 21),
            vec((any::<[bool; 3]>(), orders(3)), 1..11),
            links,
        ),
        |((shape, order), others, links)| {
            let mut lines = vec![laid_out("v0", "f32", &shape, &order)];
            for (kept, order) in &others {
                let own = [0, 1, 2].map(|axis| if kept[axis] { shape[axis] } else { 1 });
                lines.push(laid_out(&format!("v{}", lines.len()), "f32", &own, order));
            }
            for (function, [a, b]) in &links {
                let (next, first) = (
                    lines.len(),
                    if a.index(4) > 0 {
                        lines.len() - 1
                    } else {
                        a.index(lines.len())
                    },
                );
                lines.push(format!("v{next} = {function} v{first}, v{}", b.index(next)));
            }
            check(&format!(
                "{}; return v{}, v{}",
                lines.join("; "),
                lines.len() - 1,
                lines.len() / 2
            ));
        },
    );
}

#[test]
fn a_chain_is_one_pass_over_any_length() {
    for len in [1, 15, 16, 17, 1023, 1025, 70_001] {
        let text = format!(
            "x: f32[{len}]; z: f32[{len}]; a = mul x, 3.0; b = sigmoid a; c = mul a, b; y = add c, z; return y"
        );
        assert_eq!(check(&text), ["elementwise"]);
    }
}

#[test]
fn batch_norm_matches() {
    for (shape, layout) in [
        ([2, 5, 3, 4], "channels_first"),
        ([2, 3, 4, 5], "channels_last"),
    ] {
        check(&format!(
            "x: f32{shape:?}; ws: f32[5]; wb: f32[5]; wm: f32[5]; wv: f32[5]
            y = batch_norm x, ws, wb, wm, wv {{epsilon: 1.5, layout: {layout}}}; return y"
        ));
    }
}

#[test]
fn comparisons_selections_and_casts_match() {
    let comparisons = select(vec![
        "equal",
        "less",
        "less_equal",
        "greater",
        "greater_equal",
    ]);
    for_all(
        60,
        (
            layouts(2, 300),
            select(vec!["f32", "i32", "i64"]),
            comparisons,
        ),
        |((shape, order), dtype, comparison)| {
            let a = laid_out("a", dtype, &[shape[0] % 20 + 1, shape[1]], &order);
            check_exact(&format!("{a}; b: {dtype}[{}]; p: bool[{}, 1]; c = {comparison} a, b; n = not c; o = or n, p; d = and c, p
            s = where o, a, b; f = cast s {{to: f32}}; g = cast d {{to: f32}}; t = cast g {{to: bool}}; i = cast t {{to: i64}}; return f, i", shape[1], shape[0] % 20 + 1));
        },
    );
}
