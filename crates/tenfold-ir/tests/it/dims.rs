//! Symbolic sizes and shapes, held against plain integers.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tenfold_ir::{Dim, Graph, Namesakes, Symbol, Type};

fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// The values of `n` and `m` at which expressions are tried.
const POINTS: [(i64, i64); 8] = [
    (0, 0),
    (0, 1),
    (1, 0),
    (1, 1),
    (2, 5),
    (3, 1),
    (6, 6),
    (13, 4),
];

fn at(dim: &Dim, (n, m): (i64, i64)) -> Option<i64> {
    dim.substitute(&|symbol| match symbol {
        Symbol::Named(name) => Dim::from(if **name == *"n" { n } else { m }),
        _ => Dim::UNKNOWN,
    })
    .as_i64()
}

/// An expression, with its value at each point. A division by 0 has none.
fn expression() -> impl Strategy<Value = (Dim, [Option<i64>; 8])> {
    let leaf = prop_oneof![
        Just((Dim::named("n"), POINTS.map(|point| Some(point.0)))),
        Just((Dim::named("m"), POINTS.map(|point| Some(point.1)))),
        (-4i64..7).prop_map(|value| (value.into(), [Some(value); 8])),
    ];
    leaf.prop_recursive(4, 12, 2, |inner| {
        (0..6usize, inner.clone(), inner).prop_map(|(op, (a, left), (b, right))| {
            let floor_div = |a: i64, b: i64| (b != 0).then(|| (a as f64 / b as f64).floor() as i64);
            let plain = |a, b| {
                [
                    Some(a + b),
                    Some(a - b),
                    Some(a * b),
                    floor_div(a, b),
                    Some(a.min(b)),
                    Some(a.max(b)),
                ][op]
            };
            let dim = [
                &a + &b,
                &a - &b,
                &a * &b,
                a.floor_div(&b),
                a.min(&b),
                a.max(&b),
            ][op]
                .clone();
            (
                dim,
                std::array::from_fn(|index| plain(left[index]?, right[index]?)),
            )
        })
    })
}

/// Statements that compute `y` from `x: f32[1, n, m]` and its sizes `n` and `m`.
fn statements() -> impl Strategy<Value = String> {
    let index = || {
        let literal = prop_oneof![-5i64..6, Just(i64::MAX), Just(i64::MIN)]
            .prop_map(|index| format!("[{index}]"));
        prop_oneof![3 => literal, 2 => prop::sample::select(&["n", "m", "gap", "before"][..]).prop_map(String::from)]
    };
    let slice = (index(), index(), prop::sample::select(&[-3, -1, 1, 2][..]))
        .prop_map(|(start, end, step)| format!("y = slice x, {start}, {end}, [1], [{step}]"));
    let pool = (1..4, 1..4, 0..4, 0..4, any::<bool>()).prop_map(
        |(kernel, stride, before, after, ceil)| {
            let window = format!("{{strides: [{stride}], pads: [{before}, {after}]}}");
            format!(
                "y = pool x {{kind: max, kernel: [{kernel}], window: {window}, ceil_mode: {ceil}}}"
            )
        },
    );
    let operators = [
        "add",
        "sub",
        "mul",
        "div",
        "mod",
        "rem",
        "min",
        "max",
        "equal",
        "less",
        "greater_equal",
    ];
    let arithmetic = (prop::sample::select(operators.to_vec()), index(), index())
        .prop_map(|(operator, a, b)| format!("y = {operator} {a}, {b}"));
    let range = (index(), index(), -2..3)
        .prop_map(|(start, limit, step)| format!("y = range {start}, {limit}, {step}"));
    let broadcast = (index(), index())
        .prop_map(|(start, end)| format!("s = slice x, {start}, {end}, [1]; y = add s, x"));
    let size = || prop::sample::select(&["n", "m", "gap", "both", "[-1]", "[0]", "[1]"][..]);
    let reshape = (
        size(),
        size(),
        size(),
        prop::sample::select(&["identity r", "add r, x", "add r, t"][..]),
    )
        .prop_map(|(a, b, c, last)| {
            let target = format!("both = mul n, m; to = concat {a}, {b}, {c} {{axis: 0}}");
            format!("{target}; r = reshape x, to; t = transpose x; y = {last}")
        });
    prop_oneof![4 => reshape, 3 => slice, 1 => pool, 2 => arithmetic, 1 => range, 1 => broadcast]
}

fn type_of_y(n: &str, m: &str, statements: &str) -> Option<Type> {
    let sizes = "n = shape x {start: 1, end: 2}; m = shape x {start: 2}; gap = sub n, m; before = sub [-1], m";
    let graph: Graph = format!("x: f32[1, {n}, {m}]; {sizes}; {statements}; return y")
        .parse()
        .ok()?;
    Some(graph.ty(graph.outputs()[0]).clone())
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn expressions_agree_with_integers((a, left) in expression(), (b, right) in expression()) {
        for (index, point) in POINTS.into_iter().enumerate() {
            let Some((left, right)) = left[index].zip(right[index]) else { continue };
            prop_assert!(a.is_unknown() || at(&a, point) == Some(left), "{a} at {point:?} is not {left}");
            prop_assert!(a.lower_bound().is_none_or(|bound| bound <= left));
            prop_assert!(!a.is_at_least(&b) || left >= right);
            prop_assert!(!a.provably_differs(&b) || left != right);
            prop_assert!(a != b || left == right);
        }
    }

    #[test]
    fn symbolic_types_hold_at_every_size(statements in statements()) {
        let symbolic = type_of_y("n", "m", &statements);
        for (n, m) in POINTS {
            let Some(exact) = type_of_y(&n.to_string(), &m.to_string(), &statements) else { continue };
            let symbolic = symbolic.as_ref().expect("what can run is not refused");
            for (claimed, exact) in [(symbolic.shape(), exact.shape()), (symbolic.elements(), exact.elements())] {
                for (claimed, exact) in claimed.unwrap_or_default().iter().zip(exact.unwrap_or_default()) {
                    let both = at(claimed, (n, m)).zip(exact.as_i64());
                    prop_assert!(both.is_none_or(|(a, b)| a == b), "{claimed} is not {exact} at {n}, {m}");
                }
            }
        }
    }
}

#[test]
fn what_is_plain_to_see_is_proved() {
    let n = Dim::named("n");
    let m = Dim::named("m");
    assert_eq!(
        (&(&n * &m) * &12.into()).floor_div(&(&m * &4.into())),
        &n * &3.into()
    );
    assert_eq!(n.min(&m).min(&n), n.min(&m));
    assert!((&n + &1.into()).provably_differs(&n.min(&m)));
    assert!((&Dim::from(i64::MAX) + &1.into()).is_unknown());
}

#[test]
fn each_use_of_a_name_is_a_size_of_its_own() {
    let mut names = Namesakes::default();
    let declared = ["n", "n", "n'2", "n"];
    let sizes = declared.map(|name| names.next(name));
    for (index, size) in sizes.iter().enumerate() {
        assert!(!sizes[..index].contains(size));
        assert_eq!(size.declared(), Dim::named(declared[index]));
    }
    assert!((&sizes[0] - &sizes[1]).declared().is_unknown());
}
