//! `tenfold inspect`, as a user drives it.

use std::process::Command;

use serde_json::{Value, json};

const DIGITS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../examples/digits/model.onnx"
);
const BRANCHES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../tenfold-paddle/tests/models/pir/control.json"
);

/// What it prints, or else its complaint.
fn inspect(model: &str, flags: &[&str]) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_tenfold"))
        .args(["inspect", model])
        .args(flags)
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if output.status.success() {
        Ok(out)
    } else {
        Err(err)
    }
}

fn inspect_text(text: &str, flags: &[&str]) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    inspect(file.path().to_str().unwrap(), flags)
}

fn document(model: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&inspect(model, &[flags, &["--json"]].concat()).unwrap()).unwrap()
}

#[test]
fn the_overview_fits_a_screen() {
    let overview = inspect(DIGITS, &[]).unwrap();
    for part in [
        "ONNX, opset",
        "probabilities: f32[batch, 10]",
        "FLOP × batch",
        "unsupported  nothing",
    ] {
        assert!(overview.contains(part), "{part} is not in {overview}");
    }
    assert!(overview.lines().count() <= 24);
    assert!(
        inspect(DIGITS, &["--dim", "batch=2"])
            .unwrap()
            .contains("probabilities: f32[2, 10]")
    );
}

#[test]
fn the_listing_has_a_line_for_each_operation() {
    let listing = inspect_text(
        "x: f32[n, 3]; y = softmax x {axis: 0}; return y",
        &["--text"],
    )
    .unwrap();
    let operation = "  {y=[y]} = softmax(x=[x])  # softmax_0: f32[n, 3]; axis = 0";
    assert_eq!(
        Vec::from_iter(listing.lines()),
        [
            "function main",
            "  input x: f32[n, 3]",
            operation,
            "  output y = y"
        ]
    );
}

#[test]
fn bodies_are_nested_in_every_view() {
    let listing = inspect(BRANCHES, &["--text"]).unwrap();
    assert!(
        listing.contains("\n    then()\n") && listing.contains("\n        then()\n"),
        "{listing}"
    );
    assert!(
        inspect(BRANCHES, &["--dot"])
            .unwrap()
            .contains("subgraph cluster_0")
    );
    let document = document(BRANCHES, &[]);
    assert_eq!(
        [
            &document["format"],
            &document["functions"][0]["bodies"][0]["name"]
        ],
        ["Paddle", "then"]
    );
}

#[test]
fn faults_are_shown_and_do_not_stop_it() {
    let broken = "x: f32[2]; y: i64[2] = neg x; return y";
    assert!(inspect_text(broken, &[]).unwrap().contains("\nfaults "));
    assert!(
        inspect_text(broken, &["--optimized"])
            .unwrap_err()
            .contains("ill formed")
    );
}

#[test]
fn a_profile_gives_times_and_delegates() {
    let document = document(DIGITS, &["--profile", "--delegate", "reference"]);
    let operations = document["functions"][0]["operations"].as_array().unwrap();
    let conv = operations
        .iter()
        .find(|operation| operation["operator"] == "conv")
        .unwrap();
    assert_eq!(
        (&conv["delegate"], conv["ms"].as_f64().unwrap() > 0.0),
        (&json!("reference"), true)
    );
}

#[test]
fn the_plans_are_those_of_a_profiled_run() {
    let options = tenfold::Options::new().threads(1).dim("batch", 2);
    let model = options.open(DIGITS).unwrap();
    let inputs = model.generate_inputs().unwrap();
    let mut interpreter = model.interpreter();
    interpreter.start_profile();
    interpreter.run([&inputs[0].1], &model.limits()).unwrap();
    let plans = interpreter.take_profile().plans.join("\n");

    let printed = inspect(DIGITS, &["--plan", "--threads", "1", "--dim", "batch=2"]).unwrap();
    assert!(
        printed.split_whitespace().eq(plans.split_whitespace()),
        "{printed}"
    );
    assert!(
        printed.contains("= conv(9x16) t0[2, 10, 10, 1]"),
        "{printed}"
    );
    let stopped = inspect(DIGITS, &["--plan", "--max-memory", "1"]).unwrap_err();
    assert!(stopped.contains("memory limit"), "{stopped}");
    let misused = inspect(DIGITS, &["--plan", "--json"]).unwrap_err();
    assert!(misused.contains("cannot be used with"), "{misused}");
}

#[test]
fn a_picture_is_written_whole_or_around_one_node() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.svg");
    let boxes = |flags: &[&str]| {
        inspect(
            DIGITS,
            &[&["--svg", path.to_str().unwrap()], flags].concat(),
        )?;
        Ok::<_, String>(
            std::fs::read_to_string(&path)
                .unwrap()
                .matches("class=\"node")
                .count(),
        )
    };
    assert_eq!(
        boxes(&["--around", "probabilities", "--radius", "1"]),
        Ok(3)
    );
    assert!(boxes(&[]).unwrap() > 5);
    assert!(
        boxes(&["--around", "nowhere"])
            .unwrap_err()
            .contains("\"nowhere\"")
    );
}

#[test]
fn no_view_lets_a_name_reach_the_terminal() {
    let name = r#""a\u{1b}[2J\u{9b}\u{202e}""#;
    let model =
        format!("x: f32[{name}]; {name}: f32[2] = opaque x {{name: {name}}}; return {name}");
    for flags in [&[][..], &["--text"], &["--dot"], &["--json"]] {
        let shown = inspect_text(&model, flags).unwrap();
        assert!(
            shown.contains("[2J") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{shown:?}"
        );
    }
    let document: Value =
        serde_json::from_str(&inspect_text(&model, &["--json"]).unwrap()).unwrap();
    assert_eq!(document["unsupported"], json!(["a\u{1b}[2J\u{9b}\u{202e}"]));
}
