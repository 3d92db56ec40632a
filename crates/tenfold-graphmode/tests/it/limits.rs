use crate::result;

fn refusal(init: &str, construct: &str) -> String {
    let error = result(init, construct).unwrap_err();
    format!("{}: {}", error.class(), error.message())
}

#[test]
fn endless_work_is_stopped() {
    assert!(
        refusal("", "while True:\n    pass")
            .starts_with("LimitError: the program takes over 200000 steps")
    );
    assert!(
        refusal(
            "try:\n    while True: pass\nexcept Exception:\n    pass",
            "pass"
        )
        .starts_with("LimitError")
    );
    assert!(refusal("", "return self.construct(x)").starts_with("RecursionError"));
    assert!(
        refusal("", "return self.construct(x - 1) if x[0] > 0 else x")
            .contains("conditions on tensors nest")
    );
}

#[test]
fn deep_nesting_is_refused() {
    assert!(
        refusal(
            "",
            &format!("return {}1{}", "(".repeat(500), ")".repeat(500))
        )
        .starts_with("SyntaxError")
    );
    assert!(refusal("", &format!("return 1{}", "+1".repeat(20_000))).contains("tokens deep"));
    assert!(refusal("", &format!("return x{}", "()".repeat(3_500))).contains("nests over"));
    assert!(refusal("a = []\na.append(a)\nrepr(a)", "pass").contains("nests over"));
    assert!(
        refusal("", "t = ()\nfor i in range(20000):\n    t = (t,)\nreturn t")
            .contains("result nests")
    );
}

#[test]
fn huge_values_are_refused_before_they_are_made() {
    for value in [
        "[0] * 10 ** 12",
        "'a' * 10 ** 12",
        "range(10 ** 12)",
        "np.ones(10 ** 11).sum().item()",
        "ops.unstack(ops.ones(10 ** 11))",
    ] {
        assert!(refusal(value, "pass").starts_with("LimitError"), "{value}");
    }
    assert!(refusal("s = 'ab'\nwhile True:\n    s += s", "pass").starts_with("LimitError"));
}
