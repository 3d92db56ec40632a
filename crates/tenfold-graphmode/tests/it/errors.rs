use crate::result;

#[test]
fn a_message_marks_the_place_and_the_calls() {
    let error = result(
        "self.f = lambda v: v.reshape(2, -1)",
        "return 1 + self.f(x)",
    )
    .unwrap_err();
    let expected = "\
ValueError: [3] cannot be reshaped to [2, -1]
model.py:7:28: in <lambda>, calling reshape
  |
7 | self.f = lambda v: v.reshape(2, -1)
  |                    ^^^^^^^^^^^^^^^^
model.py:9:20: called from Net.construct
  |
9 | return 1 + self.f(x)
  |            ^^^^^^^^^";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn a_mark_stays_under_its_place_after_wide_and_escaped_characters() {
    let error = result("", "return ('形\u{1b}[2J\u{9b}\u{202e}', missing)").unwrap_err();
    let expected = r"
9 | return ('形\u{1b}[2J\u{9b}\u{202e}', missing)
  |                                      ^^^^^^^";
    assert!(error.to_string().ends_with(expected), "{error}");
}

#[test]
fn a_run_that_fails_at_an_index_names_the_statement() {
    let message = crate::run("", "return x[x.astype(ms.int32)]", &[4.0]);
    assert!(message.contains("model.py:9:9"), "{message}");
}

#[test]
fn a_mistake_has_mindspores_class() {
    let cases = [
        ("x + 'a'", "TypeError"),
        ("x @ x.astype(ms.int32)", "TypeError"),
        ("range(x[0].astype(ms.int32))", "TypeError"),
        ("(lambda a: a)()", "TypeError"),
        ("(lambda a, b=1: a)()", "RuntimeError"),
        ("x @ x[:2]", "RuntimeError"),
        ("x + x[:2]", "ValueError"),
        ("x.sum(1)", "ValueError"),
        ("1 if x else 2", "ValueError"),
        ("{}['k']", "ValueError"),
        ("x.shape()", "ValueError"),
        ("x[0, 0]", "IndexError"),
        ("x[3]", "IndexError"),
        ("y", "NameError"),
        ("self.y", "AttributeError"),
        ("(", "SyntaxError"),
    ];
    for (expression, class) in cases {
        let error = result("", &format!("return {expression}")).unwrap_err();
        assert_eq!(
            (error.class(), error.trace().is_empty()),
            (class, false),
            "{error}"
        );
    }
}

#[test]
fn what_is_not_supported_is_named() {
    let cases = [
        ("with x: pass", "'with'"),
        ("import socket\nsocket.socket()", "'socket'"),
        ("open('f')", "'open'"),
        ("native.len(())", "'native'"),
        ("ops.fft(x)", "'fft'"),
        ("nn.Conv2d(1, 1, 1, data_format='NHWC')", "'NHWC'"),
        ("ops.softmax(x, colour=1)", "'colour'"),
        ("self.p += 1", "changing a parameter"),
        ("self.count = self.count + 1", "'count'"),
        ("self.log.append(1)", "'log'"),
        ("2 ** 64", "64 bits"),
    ];
    for (statement, cause) in cases {
        let error = result(
            "self.p, self.count, self.log = Parameter(1.0), 0, []",
            statement,
        )
        .unwrap_err();
        assert!(
            error.message().contains(cause) && error.message().contains("supported"),
            "{error}"
        );
    }
}

#[test]
fn a_files_text_cannot_steer_a_terminal() {
    let message = result("", "raise ValueError('\u{1b}[2J\\x07')")
        .unwrap_err()
        .to_string();
    assert!(
        message.starts_with(r"ValueError: \u{1b}[2J\u{7}") && !message.contains('\u{1b}'),
        "{message}"
    );
}
