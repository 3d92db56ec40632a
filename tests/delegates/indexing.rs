//! Gathers, scatters, ranking and trees.

use proptest::sample::select;
use tenfold_cpu::Isa;
use tenfold_ir::{RunContext, Tensor};

use crate::harness::{Case, check, check_exact, for_all, laid_out, layouts};
use crate::movement::dtypes;

#[test]
fn gathers_match() {
    for_all(
        60,
        (layouts(3, 6), dtypes(), select(vec!["i32", "i64"]), 0..3),
        |((shape, order), dtype, index, axis)| {
            let shape: Vec<_> = shape.iter().map(|size| size + 2).collect();
            let (x, axis) = (
                laid_out("x", dtype, &shape, &order),
                format!("{{axis: {axis}}}"),
            );
            check_exact(&format!(
                "{x}; w: {dtype}{shape:?}; i: {index}[2, 5]; a = gather x, i {axis}; b = gather w, i {axis}; c = gather x, -2 {axis}; return a, b, c"
            ));
        },
    );
}

#[test]
fn tuples_of_indices_gather_and_scatter_slices() {
    for_all(
        40,
        (
            layouts(3, 4),
            dtypes(),
            select(vec!["i32", "i64"]),
            1..=3usize,
        ),
        |((shape, order), dtype, index, arity)| {
            let shape: Vec<_> = shape.iter().map(|size| size + 2).collect();
            let (x, slices) = (
                laid_out("x", dtype, &shape, &order),
                [&[2, 3], &shape[arity..]].concat(),
            );
            check_exact(&format!(
                "{x}; i: {index}[2, 3, {arity}]; u: {dtype}{slices:?}; g = gather_nd x, i; s = scatter_nd x, i, u; return g, s"
            ));
        },
    );
}

#[test]
fn single_elements_are_gathered_and_scattered() {
    for_all(
        40,
        (
            layouts(3, 40),
            select(vec!["i32", "i64"]),
            0..3usize,
            1..9usize,
        ),
        |((mut shape, order), index, axis, count)| {
            shape[axis] += 2;
            let (x, mut indices) = (laid_out("x", "f32", &shape, &order), shape);
            indices[axis] = count;
            check(&format!(
                "{x}; i: {index}{indices:?}; u: f32{indices:?}; g = gather_elements x, i {{axis: {axis}}}
            s = scatter_elements x, i, u {{axis: {axis}}}; t = scatter_elements x, i, u {{axis: {axis}, combine: add}}
            return g, s, t"
            ));
        },
    );
}

#[test]
fn an_index_out_of_range_is_an_error_that_names_the_node() {
    let nodes = [
        "gather x, i",
        "gather_nd x, i",
        "gather_elements x, i",
        "scatter_nd x, i, u",
        "scatter_elements x, i, u",
    ];
    for (node, index) in nodes
        .into_iter()
        .flat_map(|node| [3, -4, i64::MIN, i64::MAX].map(|index| (node, index)))
    {
        let case = Case::new(&format!(
            "x: f32[3, 1]; i: i64[2, 1]; u: f32[2, 1]; y = {node}; return y"
        ));
        let indices = Tensor::new(&[2, 1], vec![0, index]).unwrap();
        let inputs = [
            (&case.inputs[0]).into(),
            indices.into(),
            (&case.inputs[2]).into(),
        ];
        let message = case
            .interpreter(Isa::best(), 1)
            .run(&inputs, &RunContext::default())
            .unwrap_err()
            .to_string();
        let cause = format!("index {index} is out of range for an axis of size 3");
        assert!(
            message.contains(&cause) && message.contains("\"y\""),
            "{message}"
        );
    }
}

#[test]
fn the_best_elements_come_in_order_among_ties_and_nans() {
    let shapes = select(vec![
        ([3, 1], 1),
        ([2, 7], 1),
        ([150, 3], 0),
        ([9, 3000], 1),
    ]);
    for_all(
        40,
        (shapes, 0.0..1.0f64, select(vec![true, false])),
        |((shape, axis), share, largest)| {
            let count = 1 + (share.powi(4) * shape[axis] as f64) as usize;
            let mut case = Case::new(&format!(
                "x: f32{shape:?}; v, i = top_k x, [{count}] {{axis: {axis}, largest: {largest}}}; return v, i"
            ));
            case.check();
            let odd = [
                0.0,
                -0.0,
                f32::NAN,
                1.0,
                f32::NEG_INFINITY,
                -f32::NAN,
                -1.0,
                f32::INFINITY,
                0.0,
                1.0,
                0.5,
            ];
            case.inputs[0] = Tensor::new(
                &shape,
                odd.into_iter().cycle().take(shape[0] * shape[1]).collect(),
            )
            .unwrap()
            .into();
            case.check();
        },
    );
}

#[test]
fn trees_share_their_rows_among_the_threads() {
    let kernels = check(
        "x: f32[37, 2]
        y = forest x, i32[2] [0, 1], i32[2, 4] [0, 1, 1, -1, 1, 4, -2, -3], f64[2] [0.1, -0.2], i32[4] [0, 1, 2, 3], \
        i32[3] [0, 1, 1], f64[3] [1, 2, 4] {targets: 2}; return y",
    );
    assert_eq!(kernels, ["forest"]);
}
