//! `generate`, on a model whose next token follows from the sum of those before it.

use std::fs;

use serde_json::json;
use tenfold::Tensor;
use tenfold::tensor::files::write_npy;

use crate::{Folder, assert_holds};

const SUMMING: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../tenfold-generate/tests/summing"
);

fn summing() -> Folder {
    let folder = Folder::new();
    for entry in fs::read_dir(SUMMING).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().replace(".txt", ".onnx");
        fs::copy(entry.path(), folder.0.path().join(name)).unwrap();
    }
    folder
}

#[test]
fn a_prompt_is_answered_as_text_or_as_json() {
    let folder = summing();
    assert_eq!(
        folder.exits(0, "generate . one --max-tokens 3").out,
        "seven three six\n"
    );
    assert_eq!(
        folder
            .exits(0, "generate . one --max-tokens 1 --system one")
            .out,
        "nine\n"
    );
    write_npy(folder.0.path().join("ids.npy"), &Tensor::vector(vec![1i64])).unwrap();
    let answer = folder.json("generate . --ids ids.npy --max-tokens 3 --json");
    assert_eq!(answer["ids"], json!([2, 4, 8]));
    assert_eq!(answer["text"], " two four eight");
}

#[test]
fn without_a_prompt_each_line_is_a_turn() {
    let folder = summing();
    folder.write("turns", "one\r\n\r\ntwo\r\n");
    let turns = fs::File::open(folder.0.path().join("turns")).unwrap();
    let output = folder
        .command("generate . --max-tokens 2")
        .stdin(turns)
        .output();
    assert_eq!(output.unwrap().stdout, b"seven three\ntwo four\n");
}

#[test]
fn a_cut_answer_and_a_bad_setting_are_told() {
    let folder = summing();
    assert_holds(&folder.exits(0, "generate . one").err, &["context is full"]);
    assert_holds(&folder.exits(1, "generate . one --top-p 2").err, &["top-p"]);
    assert_holds(
        &folder.exits(1, "generate model.onnx one").err,
        &["give the folder"],
    );
}
