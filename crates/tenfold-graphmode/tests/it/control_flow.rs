use crate::{result, run};

#[test]
fn a_branch_that_is_not_taken_is_not_compiled() {
    assert_eq!(
        run(
            "",
            "if x.ndim == 2:\n    return missing\nreturn x + 1",
            &[1.0]
        ),
        "f32[1] [2.0]"
    );
}

#[test]
fn an_early_return_leaves_the_other_path_static() {
    let body = "if x.sum() < 0:\n    return -x\nelse:\n    k = 1\nreturn x * (10, 20)[k]";
    assert_eq!(run("", body, &[-2.0]), "f32[1] [2.0]");
    assert_eq!(run("", body, &[2.0]), "f32[1] [40.0]");
}

#[test]
fn an_int_that_differs_by_path_is_computed() {
    let body =
        "k = 2 if x[0] > 0 else 1\nreturn k + 1, isinstance(k, int), x[:k], (x, x * 2, x * 3)[k]";
    assert_eq!(
        run("", body, &[1.0, 2.0]),
        "i64[] [3]; bool[] [1]; f32[2] [1.0, 2.0]; f32[2] [3.0, 6.0]"
    );
    assert_eq!(
        run("", body, &[-1.0, 2.0]),
        "i64[] [2]; bool[] [1]; f32[1] [-1.0]; f32[2] [-2.0, 4.0]"
    );
}

#[test]
fn break_continue_and_else_follow_tensors() {
    let body = "
total = x[0] * 0
for v in x:
    if v < 0:
        continue
    if v > 9:
        break
    total = total + v
else:
    total = -total
return total";
    assert_eq!(run("", body, &[1.0, -5.0, 2.0, 10.0, 4.0]), "f32[] [3.0]");
    assert_eq!(run("", body, &[1.0, -5.0, 2.0]), "f32[] [-3.0]");
    assert_eq!(run("", body, &[1.0; 100]), "f32[] [-100.0]");
}

#[test]
fn an_endless_loop_returns_from_within() {
    let body = "n = 0\nwhile True:\n    x = x / 2\n    n += 1\n    if x < 1:\n        return x, n";
    assert_eq!(run("", body, &[12.0]), "f32[1] [0.75]; i64[] [4]");
    assert_eq!(run("", body, &[1.0]), "f32[1] [0.5]; i64[] [1]");
}

#[test]
fn loops_nest_and_count_to_a_computed_bound() {
    let body = "total = 0\nfor i in range(int(x[0])):\n    j = 0\n    while j < i:\n        j += 1\n        total += j\nreturn total";
    assert_eq!(run("", body, &[4.0]), "i64[] [10]");
    assert_eq!(run("", body, &[0.0]), "i64[] [0]");
}

#[test]
fn a_change_in_place_reaches_aliases_through_branches_and_loops() {
    let body = "a = x * 1\nb = a\nif x > 1:\n    a += 10\nwhile a < 5:\n    a *= 2\nreturn b";
    assert_eq!(run("", body, &[2.0]), "f32[1] [12.0]");
    assert_eq!(run("", body, &[1.0]), "f32[1] [8.0]");
}

#[test]
fn a_raise_fires_only_if_it_is_reached() {
    let body = "while x < 100:\n    if x < 0:\n        raise ValueError('negative')\n    x = x * 10\nreturn x";
    assert_eq!(run("", body, &[2.0]), "f32[1] [200.0]");
    let message = run("", body, &[-2.0]);
    assert!(
        message.contains("ValueError: negative, raised at model.py:11:17"),
        "{message}"
    );
}

#[test]
fn paths_that_disagree_are_an_error_only_if_the_name_is_read() {
    let branches = "if x[0] > 0:\n    y, z = x, x\nelse:\n    y = x.astype(ms.int32)\nreturn ";
    assert!(result("", &format!("{branches}x")).is_ok());
    assert_eq!(
        result("", &format!("{branches}y")).unwrap_err().class(),
        "TypeError"
    );
    assert_eq!(
        result("", &format!("{branches}z")).unwrap_err().class(),
        "UnboundLocalError"
    );
    let changing = "while x.sum() > 0:\n    x = x.astype(ms.int32) - 1\nreturn x";
    assert_eq!(result("", changing).unwrap_err().class(), "TypeError");
}
