//! Tokens, hashes and maps, with the results of ONNX Runtime 1.32.

use tenfold_ir::{Datum, RunContext, Tensor};

use super::through_onnx;

fn result(text: &str, inputs: Vec<Datum>) -> Tensor {
    let (_, module) = through_onnx(21, &format!("{text}; return y"));
    let outputs = tenfold_ops::Evaluator::new(&module).run(inputs, &RunContext::default());
    outputs.unwrap()[0].as_tensor().unwrap().clone()
}

fn strings(all: &[&str]) -> Tensor {
    Tensor::vector(all.iter().map(|&text| text.to_owned()).collect::<Vec<_>>())
}

#[rustfmt::skip]
const TOKENS: &[(&str, &[&str])] = &[
    (r#"mark: 0, mincharnum: 1, tokenexp: "a|ab|abc""#, &["ab", "abc", "a", "#"]),
    (r#"mark: 0, mincharnum: 3, tokenexp: "[a-z]+""#, &["abc", "#"]),
    (r#"mark: 1, mincharnum: 1, separators: [" ", ","]"#, &["\u{2}", "ab", "abc", "\u{3}", "\u{2}", "éa", "\u{3}", "#"]),
    (r#"mark: 0, mincharnum: 1, separators: [""]"#, &["a", "b", ",", " ", "a", "b", "c", "é", "a", "#", "#", "#", "#", "#"]),
    (r#"mark: 1, mincharnum: 1, tokenexp: "z""#, &[]),
];

#[test]
fn tokens_are_the_longest_matches_or_what_lies_between() {
    for (attributes, expected) in TOKENS {
        let node = format!(
            r##"domain: "com.microsoft", name: "Tokenizer", attributes: {{pad_value: "#", {attributes}}}"##
        );
        let tokens = result(
            &format!("x: string[2]; y = opaque x {{{node}}}"),
            vec![strings(&["ab, abc", "éa"]).into()],
        );
        assert_eq!(tokens.shape(), [2, expected.len() / 2], "{attributes}");
        assert_eq!(tokens.as_slice::<String>().unwrap(), *expected);
    }
}

#[test]
fn strings_and_numbers_are_hashed() {
    let node = r#"domain: "com.microsoft", name: "MurmurHash3""#;
    let signed = format!("x: string[1]; y = opaque x {{{node}, attributes: {{positive: 0}}}}");
    assert_eq!(
        result(&signed, vec![strings(&["foo"]).into()]),
        Tensor::vector(vec![-156_908_512i32])
    );
    let unsigned = format!("y = opaque i32[1] [3] {{{node}}}");
    assert_eq!(
        result(&unsigned, Vec::new()),
        Tensor::vector(vec![847_579_505u32])
    );
}

#[rustfmt::skip]
const MAPS: &[(&str, &str, &[f32])] = &[
    ("DictVectorizer", "int64_vocabulary: [3, 9, 1]", &[0.5, 0.0, 2.0]),
    ("CastMap", "", &[2.0, 0.5]),
    ("CastMap", r#"map_form: "SPARSE", max_map: 4"#, &[0.0, 2.0, 0.0, 0.5]),
];

#[test]
fn a_map_becomes_a_row() {
    let map = Datum::Map(Box::new([
        Tensor::vector(vec![3i64, 1]),
        Tensor::vector(vec![0.5f32, 2.0]),
    ]));
    for (name, attributes, expected) in MAPS {
        let node = format!(r#"domain: "ai.onnx.ml", name: {name:?}, attributes: {{{attributes}}}"#);
        let row = result(
            &format!("x: map<i64, f32[]>; y = opaque x {{{node}}}"),
            vec![map.clone()],
        );
        assert_eq!(
            row,
            Tensor::new(&[1, expected.len()], expected.to_vec()).unwrap()
        );
    }
}

#[test]
fn a_token_that_would_repeat_a_run_gets_no_score() {
    let node = r#"domain: "com.microsoft", name: "NGramRepeatBlock", attributes: {ngram_size: 2}"#;
    let scores = result(
        &format!("y = opaque i64[1, 4] [1, 2, 0, 1], f32[1, 3] [4, 5, 6] {{{node}}}"),
        Vec::new(),
    );
    assert_eq!(
        scores.as_slice::<f32>().unwrap(),
        [4.0, 5.0, f32::NEG_INFINITY]
    );
}
