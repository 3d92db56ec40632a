//! Operators that move, pick or make elements.

use tenfold_ir::{DType, Datum, Op, RunContext, Tensor};
use tenfold_tensor::FileBytes;

use crate::{check, check_all, check_fails};

#[test]
fn rearranging() {
    check_all(&[
        (
            "transpose i64[2, 3] [1, 2, 3, 4, 5, 6]",
            "i64[3, 2] [1, 4, 2, 5, 3, 6]",
        ),
        (
            "transpose u4[2, 3] hex \"214365\"",
            "u4[3, 2] hex \"415263\"",
        ),
        (
            r#"expand string[2, 1] ["a", "b"], [2]"#,
            r#"string[2, 2] ["a", "a", "b", "b"]"#,
        ),
        (
            "tile i64[2, 1] [1, 2], [2, 2]",
            "i64[4, 2] [1, 1, 2, 2, 1, 1, 2, 2]",
        ),
        (
            "concat i64[2, 1] [1, 2], i64[2, 0] [], i64[2, 2] [3, 4, 5, 6] {axis: -1}",
            "i64[2, 3] [1, 3, 4, 2, 5, 6]",
        ),
        (
            "slice [0, 1, 2, 3, 4], [-1], [-100], [0], [-2]",
            "[4, 2, 0]",
        ),
        (
            "slice i64[2, 2] [1, 2, 3, 4], [1], [2], [0], [9223372036854775807]",
            "i64[1, 2] [3, 4]",
        ),
        ("shape f32[2, 0, 3] [] {start: -2}", "[0, 3]"),
        (
            "trilu i64[2, 3] [1, 2, 3, 4, 5, 6], 1",
            "i64[2, 3] [0, 2, 3, 0, 0, 6]",
        ),
        (
            "trilu i64[2, 2] [1, 2, 3, 4] {upper: false}",
            "i64[2, 2] [1, 0, 3, 4]",
        ),
        (
            "reverse_sequence i64[2, 3] [1, 2, 3, 4, 5, 6], [2, 3] {batch_axis: 0, time_axis: 1}",
            "i64[2, 3] [2, 1, 3, 6, 5, 4]",
        ),
    ]);
    check("y, z = split [1, 2, 3] {axis: 0}", &["[1, 2]", "[3]"]);
}

#[test]
fn blocks_move_between_depth_and_space() {
    let x = "i64[1, 8, 1, 1] [0, 1, 2, 3, 4, 5, 6, 7]";
    for (order, moved) in [
        ("dcr", "0, 2, 4, 6, 1, 3, 5, 7"),
        ("crd", "0, 1, 2, 3, 4, 5, 6, 7"),
    ] {
        let attributes = format!("{{block: 2, order: {order}}}");
        let nodes =
            format!("y = depth_to_space {x} {attributes}; z = space_to_depth y {attributes}");
        check(&nodes, &[&format!("i64[1, 2, 2, 2] [{moved}]"), x]);
    }
}

#[test]
fn padding() {
    check_all(&[
        (
            "pad i64[1, 2] [1, 2], [1, 0, 0, 1], 9",
            "i64[2, 3] [9, 9, 9, 1, 2, 9]",
        ),
        (
            "pad [1, 2, 3], [4, 1] {mode: reflect}",
            "[1, 2, 3, 2, 1, 2, 3, 2]",
        ),
        ("pad [1, 2, 3], [2, 0] {mode: edge}", "[1, 1, 1, 2, 3]"),
        ("pad [1, 2, 3], [-1, 2] {mode: wrap}", "[2, 3, 2, 3]"),
        ("pad i64[0] [], [1, 1]", "[0, 0]"),
    ]);
}

#[test]
fn gathers_and_scatters() {
    check_all(&[
        (
            "gather i64[2, 3] [1, 2, 3, 4, 5, 6], [-1, 0] {axis: 1}",
            "i64[2, 2] [3, 1, 6, 4]",
        ),
        (
            "gather_elements i64[2, 2] [1, 2, 3, 4], i64[2, 2] [0, 0, 1, 0] {axis: 1}",
            "i64[2, 2] [1, 1, 4, 3]",
        ),
        (
            "gather_nd i64[2, 2] [1, 2, 3, 4], i64[2, 1] [1, 0]",
            "i64[2, 2] [3, 4, 1, 2]",
        ),
        (
            "gather_nd i64[2, 2] [1, 2, 3, 4], i64[2, 1] [1, 0] {batch_dims: 1}",
            "[2, 3]",
        ),
        (
            "scatter_elements [1, 2, 3], [0, -3], [10, 20] {combine: add}",
            "[31, 2, 3]",
        ),
        (
            "scatter_nd i64[2, 2] [1, 2, 3, 4], i64[2, 1] [1, 1], i64[2, 2] [5, 6, 7, 8]",
            "i64[2, 2] [1, 2, 7, 8]",
        ),
        (
            "non_zero f32[2, 2] [0, 0.5, nan, 0]",
            "i64[2, 2] [0, 1, 1, 0]",
        ),
        (
            "compress i64[2, 2] [1, 2, 3, 4], bool[3] [false, true, true]",
            "[2, 3]",
        ),
    ]);
}

#[test]
fn an_index_out_of_range_names_its_node() {
    check_fails(
        "y = gather [1, 2], 2",
        r#"gather node that gives "y": index 2 is out of range for size 2"#,
    );
    check_fails(
        "y = gather_elements [1, 2], [-3]",
        "index -3 is out of range",
    );
    check_fails(
        "y = scatter_nd [1, 2], i64[1, 1] [5], [0]",
        "index 5 is out of range",
    );
}

#[test]
fn sources() {
    check_all(&[
        ("range 10, 3, -3", "[10, 7, 4]"),
        ("range 1.0, 2.0, 0.25", "f32[4] [1, 1.25, 1.5, 1.75]"),
        (
            "one_hot [0, -1, 5], 2, f32[2] [-1, 1]",
            "f32[3, 2] [1, -1, -1, 1, -1, -1]",
        ),
        ("fill [2, 1] {value: i8[1] [7]}", "i8[2, 1] [7, 7]"),
    ]);
}

#[test]
fn sequences_and_optionals() {
    let nodes = "s = split_to_sequence [1, 2, 3], 2; t = sequence_insert s, [9], -1; u = sequence_erase t, 0
        y = concat_from_sequence u {axis: 0}; z = sequence_length t; w = sequence_at t, 0";
    check(nodes, &["[9, 3]", "3", "[1, 2]"]);
    check(
        "o = make_optional [1]; y = has_value o; z = unwrap o",
        &["true", "[1]"],
    );
    check_fails(
        "s = make_sequence [1]; y = sequence_at s, 1",
        "index 1 is out of range",
    );
}

#[test]
fn unaligned_tables_are_read_and_reshapes_share_them() {
    let bytes: Vec<u8> = [0]
        .into_iter()
        .chain([1.0f32, 2.0, 3.0].into_iter().flat_map(f32::to_le_bytes))
        .collect();
    let table = Tensor::from_bytes(
        DType::F32,
        &[3],
        FileBytes::from(bytes).slice(1..13).unwrap(),
    )
    .unwrap();
    let apply = |op, operand: Vec<i64>| {
        let inputs = [
            Some(table.clone().into()),
            Some(Tensor::vector(operand).into()),
        ];
        tenfold_ops::evaluate(&op, &inputs, 1, &RunContext::default())
            .unwrap()
            .remove(0)
    };
    assert_eq!(
        apply(Op::Gather { axis: 0 }, vec![2, 0]),
        Datum::from(Tensor::vector(vec![3.0f32, 1.0]))
    );
    let reshaped = apply(Op::Reshape { allow_zero: false }, vec![1, 3]);
    assert_eq!(
        reshaped.as_tensor().unwrap().bytes().as_ptr(),
        table.bytes().as_ptr()
    );
}

#[test]
fn flags_past_the_end_of_an_axis_choose_nothing() {
    let nodes = "c = compress [1, 2], [false, true, true] {axis: 0}; y = reshape c, [1, 1]";
    super::check(nodes, &["i64[1, 1] [2]"]);
}
