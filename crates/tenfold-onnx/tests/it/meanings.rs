//! Old and rare operators, on numbers that can be checked by eye. An opaque node is written as it stands, which lets a
//! test state any ONNX node.

use tenfold_ir::{Datum, Tensor, Type};

use super::{are_close, run, through_onnx};

#[rustfmt::skip]
const CASES: &[(i64, &str, &str, &str, &[f64])] = &[
    (11, "Softmax", "f32[1, 2, 2] [0, 0, 0, 0]", "", &[0.25; 4]),
    (13, "Softmax", "f32[1, 2, 2] [0, 0, 0, 0]", "axis: 1", &[0.5; 4]),
    (11, "Hardmax", "f32[1, 2, 2] [0, 3, 3, 1]", "", &[0.0, 1.0, 0.0, 0.0]),
    (13, "Hardmax", "f32[2, 2] [0, 3, 3, 1]", "axis: 0", &[0.0, 1.0, 1.0, 0.0]),
    (7, "Upsample", "[1.0, 2.0]", "scales: [2.0]", &[1.0, 1.0, 2.0, 2.0]),
    (9, "Upsample", "[1.0, 2.0], [2.0]", "mode: \"linear\"", &[1.0, 1.5, 2.0, 2.0]),
    (10, "Resize", "[1.0, 2.0, 3.0, 4.0], [0.6]", "", &[1.0, 3.0]),
    (9, "Slice", "[1, 2, 3]", "starts: [1], ends: [9]", &[2.0, 3.0]),
    (9, "Pad", "[1.0]", "pads: [1, 0], value: 7.0", &[7.0, 1.0]),
    (9, "Clip", "[-3.0, 3.0]", "max: 1.0", &[-3.0, 1.0]),
    (9, "Dropout", "[1.0, 2.0]", "ratio: 0.5", &[1.0, 2.0]),
    (13, "Mean", "1.0, [2.0, 5.0], 3.0", "", &[2.0, 3.0]),
    (13, "Selu", "[2.0, -100.0]", "alpha: 2.0, gamma: 3.0", &[6.0, -6.0]),
    (13, "Celu", "[2.0, -100.0]", "alpha: 2.0", &[2.0, -2.0]),
    (13, "Softsign", "[3.0, -1.0]", "", &[0.75, -0.5]),
    (13, "Shrink", "[-2.0, 0.5, 2.0]", "bias: 1.5", &[-0.5, 0.0, 0.5]),
    (13, "ThresholdedRelu", "[1.0, 2.0]", "", &[0.0, 2.0]),
    (13, "IsInf", "[-inf, inf, nan]", "detect_negative: 0", &[0.0, 1.0, 0.0]),
    (13, "LpNormalization", "f32[2, 2] [3, 4, 0, 0]", "", &[0.6, 0.8, 0.0, 0.0]),
    (18, "LpPool", "f32[1, 1, 3] [3, 4, 2]", "kernel_shape: [2], strides: [2], ceil_mode: 1", &[5.0, 2.0]),
    (13, "MeanVarianceNormalization", "[1.0, 5.0]", "axes: [0]", &[-1.0, 1.0]),
    (13, "EyeLike", "i64[2, 2] [5, 5, 5, 5]", "k: 1", &[0.0, 1.0, 0.0, 0.0]),
    (15, "Bernoulli", "[0.0, 1.0]", "", &[0.0, 1.0]),
    (18, "GroupNormalization", "f32[1, 2, 1] [1, 5], [2.0], [1.0]", "num_groups: 1, epsilon: 0.0", &[-1.0, 3.0]),
    (13, "QLinearMatMul", "u8[1, 2] [3, 5], 0.5, u8[] 1, u8[2, 1] [2, 4], 2.0, u8[] 0, 4.0, u8[] 10", "", &[15.0]),
    (13, "NegativeLogLikelihoodLoss", "f32[2, 2] [-1, -2, -3, -4], [1, 7]", "ignore_index: 7", &[2.0]),
    (23, "Attention", "f32[1, 1, 2, 1] [0, 0], f32[1, 1, 2, 1] [0, 0], f32[1, 1, 2, 1] [2, 4]", "is_causal: 1", &[2.0, 3.0]),
    (23, "Attention", "f32[1, 1, 1, 1] [0], f32[1, 1, 1, 1] [0], f32[1, 1, 1, 1] [2], bool[1, 1] [false]", "", &[0.0]),
    (23, "RotaryEmbedding", "f32[1, 1, 1, 2] [1, 2], f32[1, 1, 1] [0], f32[1, 1, 1] [1]", "", &[-2.0, 1.0]),
    (24, "Swish", "[0.0, 100.0]", "", &[0.0, 100.0]),
    (29, "Log1p", "[0.0, 0.25, 3.0]", "", &[0.0, 0.223_143_55, 1.386_294_4]),
    (29, "Expm1", "[0.0, 0.25, -inf]", "", &[0.0, 0.284_025_42, -1.0]),
    (29, "Gemm", "[1.0, 2.0], f32[2, 1] [3, 4], 1.0", "alpha: 2.0", &[23.0]),
    (21, "Cast", "[1.0625, 1.1875, 500.0, -inf]", "to: 17", &[1.0, 1.25, 448.0, -448.0]),
    (21, "Cast", "[464.0, 57344.0, 61439.0]", "to: 19, saturate: 0", &[448.0, 57344.0, 57344.0]),
    (24, "Cast", "[1.0, 1.25, 3.0]", "to: 24, round_mode: \"nearest\"", &[1.0, 1.0, 4.0]),
    (24, "Cast", "[1.0, 1.25, 3.0]", "to: 24, round_mode: \"down\"", &[1.0, 1.0, 2.0]),
    (25, "Cast", "[-2.0, 1.5, 3.0]", "to: 26", &[-2.0, 1.0, 0.0]),
    (21, "IsNaN", "f8e4m3fn[2] hex \"7f7e\"", "", &[1.0, 0.0]),
    (21, "IsInf", "f8e5m2[2] hex \"7c7b\"", "", &[1.0, 0.0]),
    (23, "QuantizeLinear", "[5.0, -100.0], [2.0, 4.0]", "axis: 0, output_dtype: 23", &[2.0, -6.0]),
    (24, "DequantizeLinear", "f4e2m1[3] hex \"f203\", f8e8m0[2] hex \"807e\"",
        "axis: 0, block_size: 2, output_dtype: 1", &[2.0, -12.0, 0.75]),
    (26, "BitCast", "[1.0]", "to: 6", &[1_065_353_216.0]),
    (26, "CumProd", "[2, 3, 4], 0", "reverse: 1, exclusive: 1", &[12.0, 4.0, 1.0]),
    (29, "LogCumSumExp", "[1000.0, 1000.0, 0.0]", "", &[1000.0, 1_000.693_1, 1_000.693_1]),
    (29, "ScatterElements", "[-4, 1], [0, 0], [-2, -1]", "reduction: \"mean\"", &[-3.0, 1.0]),
    (24, "TensorScatter", "f32[1, 3] [1, 2, 3], f32[1, 2] [8, 9], [2]", "axis: 1, mode: \"circular\"", &[9.0, 2.0, 8.0]),
    (29, "Pack", "u8[3] [1, 2, 3]", "bits: 5", &[65.0, 12.0]),
    (29, "Unpack", "u8[1] [7], 2", "radix: 3, group_size: 5", &[1.0, 2.0]),
    (29, "CausalConvWithState", "f32[1, 1, 2] [1, 2], f32[1, 1, 2] [10, 1], _, f32[1, 1, 1] [5]", "", &[51.0, 12.0]),
    (29, "GroupedMatMul", "f32[2, 1] [1, 2], f32[3, 1, 1] [3, 4, 5], i64[2, 2] [2, 0, 0, 0]", "", &[5.0, 3.0, 6.0, 6.0]),
    (29, "LinearAttention", "f32[1, 2, 1] [1, 2], f32[1, 2, 1] [1, 1], f32[1, 2, 1] [4, 6], _, _, f32[1, 2, 1] [0.5, 0.5]",
        "q_num_heads: 1, kv_num_heads: 1, update_rule: \"delta\"", &[2.0, 8.0]),
    (21, "Multinomial", "f32[1, 3] [-inf, 0, -inf]", "sample_size: 2", &[1.0, 1.0]),
    // MT19937 with the seed 0 starts with 0.549, 0.715, 0.603 and 0.545.
    (21, "Dropout", "[1.0, 1.0, 1.0, 1.0], 0.6, true", "seed: 0", &[0.0, 2.5, 2.5, 0.0]),
    (20, "RegexFullMatch", "string[3] [\"ab\", \"abc\", \"c\"]", "pattern: \"a|ab|c\"", &[1.0, 0.0, 1.0]),

    // What ONNX Runtime gives where the standard is silent or says otherwise.
    (20, "RegexFullMatch", "string[3] [\"ÉCOLE\", \"école\", \"ecole\"]", "pattern: \"(?i)école\"", &[1.0, 1.0, 0.0]),
    (20, "RegexFullMatch", "string[3] [\"é3\", \"é٣\", \"33\"]", r#"pattern: "\\pL\\d""#, &[1.0, 0.0, 0.0]),
    (13, "Clip", "[inf, -inf], 0.0", "", &[f32::MAX as f64, 0.0]),
    (13, "Shrink", "[nan, 2.0]", "", &[0.0, 2.0]),
    (13, "Slice", "[1, 2, 3], [-1], [9223372036854775807], _, [-1]", "", &[3.0, 2.0, 1.0]),
    (13, "Slice", "[1, 2, 3], i32[1] [1], i32[1] [2147483647], _, i32[1] [-1]", "", &[2.0, 1.0]),
    (13, "ReduceMean", "f32[2, 0] []", "axes: [1]", &[0.0, 0.0]),
    (13, "ArgMax", "[1.0, nan, 3.0]", "", &[2.0]),
    (13, "NonZero", "5.0", "", &[0.0]),
    (13, "ConvTranspose", "f32[1, 1, 2] [1, 2], f32[1, 1, 1] [3]", "strides: [2], auto_pad: \"SAME_UPPER\"", &[3.0, 0.0, 6.0]),
    (20, "GridSample", "f32[1, 1, 1, 4] [1, 2, 3, 4], f32[1, 1, 2, 2] [-1.5, 0, 1.5, 0]",
        "mode: \"nearest\", padding_mode: \"reflection\"", &[2.0, 4.0]),
    (20, "AffineGrid", "f32[1, 2, 3] [1, 0, 0, 0, 1, 0], [1, 1, 1, 2]", "align_corners: 1", &[-1.0, 1.0, 1.0, 1.0]),
];

#[test]
fn each_operator_has_the_meaning_of_its_operator_set_and_is_written_back_as_one_node() {
    for &(opset, name, operands, attributes, expected) in CASES {
        let text = format!(
            "y = opaque {operands} {{name: {name:?}, attributes: {{{attributes}}}}}; return y"
        );
        let (_, module) = through_onnx(opset, &text);
        assert_eq!(
            tenfold_onnx::operator_counts(&module)
                .unwrap()
                .values()
                .sum::<usize>(),
            1,
            "{text}"
        );
        let again = tenfold_onnx::read_bytes(tenfold_onnx::to_bytes(&module).unwrap()).unwrap();
        for module in [module, again] {
            let (_, found) = run(&module, Vec::new()).remove(0);
            assert!(are_close(&found, expected), "{text} gives {found:?}");
        }
    }
}

#[test]
fn values_survive_a_pb_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("value.pb");
    let any = || Box::new(Type::Unknown);
    let words = Datum::from(Tensor::vector(vec![String::from("a"), String::new()]));
    let list = Datum::Sequence(vec![
        Tensor::scalar(1i8).into(),
        Tensor::vector::<i8>(vec![]).into(),
    ]);
    for (datum, ty) in [
        (words, Type::Unknown),
        (list.clone(), Type::Sequence(any())),
        (Datum::Optional(Some(Box::new(list))), Type::Optional(any())),
        (Datum::Optional(None), Type::Optional(any())),
    ] {
        tenfold_onnx::write_datum(&path, &datum).unwrap();
        assert_eq!(tenfold_onnx::read_datum(&path, &ty).unwrap(), datum);
    }
}

#[test]
fn results_near_zero_keep_their_digits() {
    let cases = [
        ("Log1p", "f64[] 1e-20", 1e-20),
        ("Expm1", "f64[] 1e-12", 1e-12),
        ("LogSoftmax", "f64[2] [0, -50]", -(-50f64).exp()),
    ];
    for (name, x, expected) in cases {
        let (_, module) = through_onnx(29, &format!("y = opaque {x} {{name: {name:?}}}; return y"));
        assert!(
            (run(&module, Vec::new())[0].1[0] / expected - 1.0).abs() < 1e-9,
            "{name}"
        );
    }
}

#[test]
fn weights_in_blocks_are_unpacked_low_half_first() {
    let sizes = "N: 1, block_size: 2";
    for (operands, attributes, expected) in [
        (
            "u8[1, 2, 1] [169, 7], [1.0, 0.5]",
            "K: 3, bits: 4",
            1.0 + 20.0 - 50.0,
        ),
        (
            "u8[1, 2, 1] [169, 7], [1.0, 0.5], u8[1] [81]",
            "K: 3, bits: 4",
            8.0 + 90.0 + 100.0,
        ),
        (
            "u8[1, 2, 2] [129, 130, 127, 0], [1.0, 0.5], _, _, [0.25]",
            "K: 3, bits: 8",
            -28.75,
        ),
    ] {
        let node = format!(
            "domain: \"com.microsoft\", name: \"MatMulNBits\", attributes: {{{attributes}, {sizes}}}"
        );
        let text = format!(
            "opset \"com.microsoft\" 1; y = opaque f32[1, 3] [1, 10, 100], {operands} {{{node}}}; return y"
        );
        let (_, module) = through_onnx(17, &text);
        assert_eq!(
            tenfold_onnx::operator_counts(&module)
                .unwrap()
                .values()
                .sum::<usize>(),
            1,
            "{text}"
        );
        assert_eq!(run(&module, Vec::new())[0].1, [expected], "{text}");
    }
}

/// The outputs of a model in the text form, after a way through a file and back, and another.
fn outputs(opset: i64, text: &str) -> Vec<Datum> {
    let (_, module) = through_onnx(opset, text);
    let again = tenfold_onnx::read_bytes(tenfold_onnx::to_bytes(&module).unwrap()).unwrap();
    tenfold_ops::Evaluator::new(&again)
        .run(Vec::new(), &Default::default())
        .unwrap()
}

#[test]
fn strings_are_joined_cut_and_filtered() {
    for (name, operands, attributes, expected) in [
        (
            "StringConcat",
            r#"string[2] ["a", "b"], string[] "!""#,
            "",
            &["a!", "b!"][..],
        ),
        (
            "StringSplit",
            r#"string[2] [" a  b c", ""]"#,
            "maxsplit: 1",
            &["a", "b c", "", ""],
        ),
        (
            "StringSplit",
            r#"string[1] ["a\tb c d "]"#,
            "maxsplit: 1",
            &["a\tb", "c d"],
        ),
        (
            "StringNormalizer",
            r#"string[1] ["straße"]"#,
            r#"case_change_action: "UPPER""#,
            &["STRAßE"],
        ),
        (
            "Cast",
            "[0.1, 1e-7, 123456789.0, -inf]",
            "to: 8",
            &["0.1", "1e-07", "1.2345679e+08", "-INF"],
        ),
        (
            "StringSplit",
            r#"string[1] ["a--b"]"#,
            r#"delimiter: "-""#,
            &["a", "", "b"],
        ),
        (
            "StringNormalizer",
            r#"string[2] ["The", "end"]"#,
            r#"stopwords: ["the"], case_change_action: "UPPER""#,
            &["END"],
        ),
        (
            "StringNormalizer",
            r#"string[1] ["the"]"#,
            r#"stopwords: ["the"]"#,
            &[""],
        ),
    ] {
        let found = outputs(
            20,
            &format!(
                "y = opaque {operands} {{name: {name:?}, attributes: {{{attributes}}}}}; return y"
            ),
        );
        assert_eq!(
            found[0].as_tensor().unwrap().as_slice::<String>().unwrap(),
            expected
        );
    }
}

#[test]
fn a_mapped_body_may_read_values_from_outside() {
    for other in ["x", "outer"] {
        let text = format!(
            "outer = neg [3]; s = make_sequence [1], [2]
            y: sequence<i64[1]> = opaque s {{name: \"SequenceMap\", attributes: {{body: {{body: 0}}}}}} \
                body {{ x: i64[1]; p = mul x, {other}; return p }}
            return y"
        );
        let expected = if other == "x" { [1i64, 4] } else { [-3, -6] };
        assert_eq!(
            outputs(17, &text),
            [Datum::Sequence(
                expected.map(|y| Tensor::vector(vec![y]).into()).into()
            )]
        );
    }
}

#[test]
fn zip_map_gives_a_map_for_each_row() {
    let node =
        r#"{domain: "ai.onnx.ml", name: "ZipMap", attributes: {classlabels_int64s: [7, 9]}}"#;
    let found = outputs(
        17,
        &format!("opset \"ai.onnx.ml\" 1; y = opaque f32[2, 2] [1, 2, 3, 4] {node}; return y"),
    );
    let map = |row: [f32; 2]| {
        Datum::Map(Box::new([
            Tensor::vector(vec![7i64, 9]),
            Tensor::vector(row.into()),
        ]))
    };
    assert_eq!(
        found,
        [Datum::Sequence(vec![map([1.0, 2.0]), map([3.0, 4.0])])]
    );
}

#[test]
fn a_packed_block_has_its_low_halves_first() {
    let block = format!("u8[18] hex \"0040{}\"", "a1".repeat(16));
    let text = format!(
        r#"y = opaque {block} {{name: "DequantizePacked", attributes: {{format: "gguf:q4_0", shape: [32]}}}}; return y"#
    );
    assert_eq!(
        outputs(29, &text),
        [Tensor::vector([[-14f32; 16], [4.0; 16]].concat()).into()]
    );
}

/// A node of another domain, its operands and attributes, and the first output that ONNX Runtime gives.
#[rustfmt::skip]
const EXTENSIONS: &[(&str, &str, &str, &str, &[f64])] = &[
    ("ai.onnx.ml", "FeatureVectorizer", "f32[1, 2, 2] [1, 2, 3, 4]", "inputdimensions: [3]", &[1.0, 2.0, 3.0]),
    ("ai.onnx.ml", "Imputer", "f32[1, 2, 3] [0, 0, 0, 0, 9, 0]", "imputed_value_floats: [1.0, 2.0]", &[1.0, 2.0, 1.0, 2.0, 9.0, 2.0]),
    ("ai.onnx.ml", "LabelEncoder", "[1.0, nan]", "keys_floats: [1.0, 1.0, nan], values_int64s: [5, 6, 7]", &[5.0, -1.0]),
    ("ai.onnx.ml", "OneHotEncoder", "[nan, 0.0]", "cats_int64s: [0, 0]", &[0.0, 0.0, 0.0, 1.0]),
    ("ai.onnx.ml", "LinearRegressor", "[2.0]", "coefficients: [3.0], post_transform: \"LOGISTIC\"", &[6.0]),
    ("ai.onnx.ml", "TreeEnsembleRegressor", "[0.0]",
        "nodes_treeids: [0], nodes_nodeids: [0], nodes_featureids: [0], nodes_values: [0.0], nodes_modes: [\"LEAF\"], \
         nodes_truenodeids: [0], nodes_falsenodeids: [0], target_treeids: [0], target_nodeids: [0], target_ids: [0], \
         target_weights: [1.0], n_targets: 2, base_values: [0.5, 0.5]", &[1.5, 0.0]),
    ("ai.onnx.ml", "TreeEnsembleClassifier", "[0.0]",
        "nodes_treeids: [0], nodes_nodeids: [0], nodes_featureids: [0], nodes_values: [0.0], nodes_modes: [\"LEAF\"], \
         nodes_truenodeids: [0], nodes_falsenodeids: [0], class_treeids: [0], class_nodeids: [0], class_ids: [1], \
         class_weights: [-1.0], classlabels_int64s: [3, 7, 9]", &[7.0]),
    ("com.microsoft", "QLinearAveragePool", "u8[1, 1, 3] [8, 8, 8], 1.0, u8[] 0, 1.0, u8[] 0",
        "kernel_shape: [2], strides: [2], ceil_mode: 1, count_include_pad: 1", &[8.0, 4.0]),
    ("com.microsoft", "Attention", "f16[1, 2, 1] [1, 3], f16[1, 3] [1, 1, 1], f16[3] [0, 0, 0], i32[1, 2] [0, 0]",
        "num_heads: 1, mask_filter_value: -3e38", &[2.0, 2.0]),
];

#[test]
fn extensions_have_the_meaning_of_their_engine() {
    for &(domain, name, operands, attributes, expected) in EXTENSIONS {
        let node = format!(
            "opaque {operands} {{domain: {domain:?}, name: {name:?}, attributes: {{{attributes}}}}}"
        );
        let version = if domain == "ai.onnx.ml" { 3 } else { 1 };
        let (_, module) = through_onnx(
            17,
            &format!("opset {domain:?} {version}; y = {node}; return y"),
        );
        let (_, found) = run(&module, Vec::new()).remove(0);
        assert!(are_close(&found, expected), "{node} gives {found:?}");
    }
}

#[test]
fn a_first_prompt_counts_on_from_its_first_position() {
    let keys = |positions: &str| {
        let operands = "f32[1, 2, 2] [1, 0, 1, 0], f32[1, 2, 2] [1, 0, 1, 0], f32[1, 2, 2] [1, 2, 3, 4], _, _, \
            i32[1] [1], i32[] 2, f32[3, 1] [1, 2, 3], f32[3, 1] [0, 0, 0]";
        let node = "domain: \"com.microsoft\", name: \"GroupQueryAttention\", \
            attributes: {num_heads: 1, kv_num_heads: 1, do_rotary: 1}";
        let text = format!(
            "opset \"com.microsoft\" 1; y, k = opaque {operands}, i64[1, 2] {positions} {{{node}}}"
        );
        run(
            &through_onnx(17, &format!("{text}; return k")).1,
            Vec::new(),
        )
        .remove(0)
        .1
    };
    assert_eq!(keys("[1, 0]"), [2.0, 0.0, 3.0, 0.0]);
}

#[test]
fn an_empty_list_squeezes_every_axis() {
    let found = outputs(
        13,
        r#"y = opaque f32[1, 2, 1] [1, 2], i64[0] [] {name: "Squeeze"}; return y"#,
    );
    assert_eq!(found[0].as_tensor().unwrap().shape(), [2]);
}

#[test]
fn parts_of_size_one_lose_their_axis() {
    let node = r#"opaque [1.0, 2.0], 1 {name: "SplitToSequence", attributes: {keepdims: 0}}"#;
    let parts = [1f32, 2.0].map(|part| Tensor::scalar(part).into());
    assert_eq!(
        outputs(17, &format!("y = {node}; return y")),
        [Datum::Sequence(parts.into())]
    );
}

#[test]
fn a_loop_without_a_turn_has_the_declared_shape() {
    let text = "x: f32[n, m]; count: i64[]
        y = loop count, true body { i: i64[]; c: bool[]; row: f32[4] = gather x, i; return c, row }; return y";
    let (_, module) = through_onnx(17, text);
    assert_eq!(
        tenfold_onnx::operator_counts(&module)
            .unwrap()
            .values()
            .sum::<usize>(),
        2
    );
    let again = tenfold_onnx::read_bytes(tenfold_onnx::to_bytes(&module).unwrap()).unwrap();
    for (count, width, expected) in [(0i64, 4, [0, 4]), (1, 3, [1, 3])] {
        let inputs = vec![
            Tensor::new(&[1, width], vec![1f32; width]).unwrap().into(),
            Tensor::scalar(count).into(),
        ];
        assert_eq!(run(&again, inputs)[0].0, expected);
    }
}

#[test]
fn a_hidden_size_that_the_weights_do_not_show_is_kept() {
    let node = r#"opaque x, w, w {name: "RNN", attributes: {hidden_size: 5}}"#;
    let (_, module) = through_onnx(
        17,
        &format!("x: f32[3, 2, 5]; w: f32[1, a, b]; y = {node}; return y"),
    );
    let again = tenfold_onnx::read_bytes(tenfold_onnx::to_bytes(&module).unwrap()).unwrap();
    assert!(again.to_string().contains("hidden_size: 5"));
}

#[test]
fn a_phase_is_a_number_where_terms_cancel() {
    let text = r#"s: f32[1, 1, 4, 2] = opaque f32[1, 6, 1] [1, 1, 1, 1, 1, 1], 1, _, 6 {name: "STFT"}
        real = gather s, 0 {axis: 3}; imaginary = gather s, 1 {axis: 3}; slope = div imaginary, real
        y = atan slope; return y"#;
    let phases = outputs(17, text)[0].as_tensor().unwrap().to_f64s().unwrap();
    assert!(
        phases.len() == 4 && phases.iter().all(|phase| phase.is_finite()),
        "{phases:?}"
    );
}

#[test]
fn a_negative_real_bin_has_a_phase_of_plus_pi() {
    let text = r#"y = opaque f32[1, 2, 1] [-1, -3], 1, _, 2 {name: "STFT"}; return y"#;
    let (_, bins) = run(&through_onnx(17, text).1, Vec::new()).remove(0);
    assert_eq!(bins, [-4.0, f32::MIN_POSITIVE.into(), 2.0, 0.0]);
}
