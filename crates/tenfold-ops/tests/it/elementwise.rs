//! Functions of elements, and casts.

use crate::{check, check_all, check_fails};

#[test]
fn functions_of_one_element() {
    check_all(&[
        (
            "round f32[5] [0.5, 1.5, 2.5, -0.6, -2.5]",
            "f32[5] [0, 2, 2, -1, -2]",
        ),
        ("sign i8[3] [-128, 0, 5]", "i8[3] [-1, 0, 1]"),
        ("abs i8[2] [-128, -3]", "i8[2] [-128, 3]"),
        ("relu f32[3] [-1, nan, 2]", "f32[3] [0, nan, 2]"),
        ("sigmoid f32[3] [-1000, 0, 1000]", "f32[3] [0, 0.5, 1]"),
        ("softplus f32[2] [0, 1000]", "f32[2] [0.6931472, 1000]"),
        ("gelu f32[2] [1, -1]", "f32[2] [0.8413447, -0.15865526]"),
        ("gelu_tanh 1.0", "0.841192"),
        ("hard_swish f32[3] [-4, 1.5, 4]", "f32[3] [0, 1.125, 4]"),
        ("bit_not u8[2] [0, 15]", "u8[2] [255, 240]"),
        ("is_nan f16[2] [nan, inf]", "bool[2] [true, false]"),
        ("elu f32[2] [-1, 2] {alpha: 2.0}", "f32[2] [-1.2642411, 2]"),
        ("clip f32[3] [-5, nan, 5], 0.0, 1.0", "f32[3] [0, nan, 1]"),
        ("clip [0, 9], 5, 2", "[2, 2]"),
    ]);
}

#[test]
fn operands_broadcast() {
    check_all(&[
        (
            "sub i64[2, 1] [10, 20], [1, 2, 3]",
            "i64[2, 3] [9, 8, 7, 19, 18, 17]",
        ),
        (
            "sub [1, 2, 3], i64[2, 1] [10, 20]",
            "i64[2, 3] [-9, -8, -7, -19, -18, -17]",
        ),
        ("add f32[0, 1] [], f32[2] [1, 2]", "f32[0, 2] []"),
        (
            "where bool[2, 1] [true, false], [1, 2], 0",
            "i64[2, 2] [1, 2, 0, 0]",
        ),
        (
            "where bool[4] [true, true, false, true], [1, 2, 3, 4], [5, 6, 7, 8]",
            "[1, 2, 7, 4]",
        ),
        (
            "xor bool[2, 1] [true, false], bool[2] [true, false]",
            "bool[2, 2] [false, true, true, false]",
        ),
    ]);
}

#[test]
fn integers_wrap_and_stay_exact() {
    check_all(&[
        ("add u8[1] [200], u8[1] [100]", "u8[1] [44]"),
        ("add 9007199254740993, 2", "9007199254740995"),
        (
            "div [-7, 7, -9223372036854775808], [2, -2, -1]",
            "[-3, -3, -9223372036854775808]",
        ),
        ("mod [-7, 7, 6], [3, -3, -3]", "[2, -2, 0]"),
        ("rem [-7, 7], [3, -3]", "[-1, 1]"),
        (
            "pow [3, 2, -1], [39, -1, -3]",
            "[4052555153018976267, 0, -1]",
        ),
        ("shift_left u8[2] [129, 1], u8[2] [1, 200]", "u8[2] [2, 0]"),
    ]);
    check_fails("y = div [1, 2], [1, 0]", "division by zero");
}

#[test]
fn nans_spread_and_compare_false() {
    check_all(&[
        (
            "max f32[3] [nan, 1, 2], f32[3] [1, nan, 3]",
            "f32[3] [nan, nan, 3]",
        ),
        ("min f32[2] [nan, 1], f32[2] [1, nan]", "f32[2] [nan, nan]"),
        (
            "greater_equal f32[3] [nan, 1, 0], 1.0",
            "bool[3] [false, true, false]",
        ),
        (
            r#"equal string[2] ["a", "b"], string[1] ["b"]"#,
            "bool[2] [false, true]",
        ),
    ]);
}

#[test]
fn casts() {
    check_all(&[
        (
            "cast f32[3] [-1.9, 1.9, -inf] {to: i32}",
            "i32[3] [-1, 1, -2147483648]",
        ),
        ("cast [200, -1] {to: i8}", "i8[2] [-56, -1]"),
        (
            "cast f32[3] [0, 0.25, nan] {to: bool}",
            "bool[3] [false, true, true]",
        ),
        ("cast i4[3] hex \"780f\" {to: f32}", "f32[3] [-8, 7, -1]"),
        ("cast [1, 15, 2] {to: u4}", "u4[3] hex \"f102\""),
        (
            r#"cast string[3] ["1e2", "-INF", "NaN"] {to: f32}"#,
            "f32[3] [100, -inf, nan]",
        ),
        (
            r#"cast string[1] ["9007199254740993"] {to: i64}"#,
            "[9007199254740993]",
        ),
        (
            "cast f32[2] [0.5, inf] {to: string}",
            r#"string[2] ["0.5", "INF"]"#,
        ),
    ]);
    check_fails(r#"y = cast string[1] ["x"] {to: f32}"#, "is not a number");
}

#[test]
fn half_floats_round_once() {
    // Just above the midpoint of 2048 and 2050, by less than an `f32` holds.
    check(
        "y = cast f64[1] [2049.00000001] {to: f16}",
        &["f16[1] [2050]"],
    );
    check("y = reduce_sum f16[3] [2048, 1, 1]", &["f16[1] [2050]"]);
}
