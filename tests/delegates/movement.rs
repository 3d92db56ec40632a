//! Views, copies, gathers and resizing.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tenfold_cpu::Isa;
use tenfold_ir::{RunContext, Tensor};

use crate::harness::{Case, check_exact, for_all, laid_out, layouts, orders};

pub fn dtypes() -> impl Strategy<Value = &'static str> {
    select(vec!["f32", "f32", "u8", "i16", "i64"])
}

#[test]
fn transposes_match() {
    for_all(60, (layouts(3, 40), dtypes()), |((shape, order), dtype)| {
        check_exact(&format!(
            "{}; return x",
            laid_out("x", dtype, &shape, &order)
        ));
    });
    check_exact("x: f32[300, 259]; y = transpose x; return y");
}

#[test]
fn views_cost_nothing() {
    let text = "x: f32[2, 6, 8]; a = reshape x, [2, 6, 2, 4]; b = transpose a {perm: [0, 2, 1, 3]}; c = slice b, [1], [5], [2], [2]
        d = unsqueeze c, [0]; e = expand d, [3, 1, 1, 1, 1]; y = neg e; return y";
    assert_eq!(check_exact(text), ["elementwise"]);
}

#[test]
fn reshapes_of_any_view_match() {
    for_all(
        150,
        (layouts(4, 4), orders(4), 0..4usize, any::<bool>()),
        |((shape, order), shuffled, merged, is_broadcast)| {
            let mut target: Vec<usize> = shuffled.iter().map(|&axis| shape[axis]).collect();
            target[(merged + 1) % 4] *= std::mem::replace(&mut target[merged], 1);
            let own = [0, 1, 2, 3].map(|axis| {
                if is_broadcast && axis == merged {
                    1
                } else {
                    shape[axis]
                }
            });
            check_exact(&format!(
                "{}; e = expand x, {shape:?}; y = reshape e, {target:?}; return y",
                laid_out("x", "f32", &own, &order)
            ));
        },
    );
}

#[test]
fn slices_match() {
    let ranges = vec((-9..9i64, -9..9i64, select(vec![1, 2, 3, -1, -2])), 3);
    for_all(
        150,
        (layouts(3, 8), dtypes(), ranges),
        |((shape, order), dtype, ranges)| {
            let [starts, ends, steps] = [0, 1, 2].map(|part| {
                Vec::from_iter(ranges.iter().map(|&(a, b, step)| {
                    [
                        if step > 0 { a.min(-1) } else { a.max(0) },
                        if step > 0 { b.max(1) + 4 } else { b.min(0) - 5 },
                        step,
                    ][part]
                }))
            });
            let x = laid_out("x", dtype, &shape, &order);
            Case::new(&format!(
                "{x}; y = slice x, {starts:?}, {ends:?}, [0, -2, 2], {steps:?}; return y"
            ))
            .compare(|_, _| 0.0);
        },
    );
}

#[test]
fn joining_splitting_and_tiling_match() {
    for_all(
        60,
        (layouts(3, 20), orders(3), dtypes(), 0..3usize),
        |((shape, order), other, dtype, axis)| {
            let (mut empty, size) = (shape.clone(), shape[axis]);
            empty[axis] = 0;
            let (a, b) = (
                laid_out("a", dtype, &shape, &order),
                laid_out("b", dtype, &shape, &other),
            );
            check_exact(&format!(
            "{a}; {b}; w: {dtype}{shape:?}; e: {dtype}{empty:?}; c = concat e, a, w, b {{axis: {axis}}}
            p, q = split c, [1, {}] {{axis: {axis}}}; t = tile p, [2, 1, 3]; return q, t, c, c",
            3 * size - 1
        ));
        },
    );
}

#[test]
fn pads_match() {
    let modes = select(vec!["constant", "reflect", "symmetric", "edge", "wrap"]);
    for_all(
        80,
        (layouts(3, 6), dtypes(), modes, vec(0..4usize, 6)),
        |((shape, order), dtype, mode, pads)| {
            let x = laid_out(
                "x",
                dtype,
                &shape.iter().map(|size| size + 3).collect::<Vec<_>>(),
                &order,
            );
            check_exact(&format!(
                "{x}; w: {dtype}[]; y = pad x, {pads:?}, w {{mode: {mode}}}; z = pad x, [1, 2], _, [-2]; return y, z"
            ));
        },
    );
}

#[test]
fn blocks_move_between_depth_and_space() {
    for (op, order) in ["depth_to_space", "space_to_depth"]
        .into_iter()
        .flat_map(|op| [(op, "dcr"), (op, "crd")])
    {
        for layout in ["channels_first", "channels_last"] {
            check_exact(&format!(
                "x: f32[2, 8, 6, 12]; y = {op} x {{block: 2, order: {order}, layout: {layout}}}; return y"
            ));
        }
    }
}

#[test]
fn an_output_that_the_caller_keeps_is_never_written_again() {
    let case = Case::new("x: f32[8192]; y = neg x; return y");
    let mut interpreter = case.interpreter(Isa::best(), 1);
    let mut run = |value: f32| {
        interpreter
            .run(
                &[Tensor::vector(vec![value; 8192]).into()],
                &RunContext::default(),
            )
            .unwrap()
    };
    let kept = run(1.0);
    drop(run(2.0));
    assert_eq!(
        [run(3.0), kept],
        [-3.0f32, -1.0].map(|value| vec![Tensor::vector(vec![value; 8192]).into()])
    );
}
