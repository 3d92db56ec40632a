//! The text form reads back what it prints, and says where a bad text is wrong.

use tenfold_ir::{DType, Dim, Graph, Module, Op, Tensor, Type};

/// Every construct of the grammar, as the printer writes it.
const EVERYTHING: &str = r#"tenfold 1
opset "" 17
opset "my.domain" 1
property "author" "a \"b\"\n\u{1b}"
property "author" "again"
format_data "onnx.doc" hex "00ff10"
variable count: i64[] = 0
variable "odd name": sequence<f32[*]>
entry main -> (first, "return") {
  x: f32[n, "batch size", ?3, ?]
  "a/b": f32[2] = default [-0.0, nan]
  q: u8[2, 3] quantized([0.5, bits(2143289345)], [3, -4], 0)
  table: map<string, optional<resource>>
  %0: unknown
  s: i64[4]{n, -2*n*n + div(n + 1, 2) - 7, min(n, ?3), -9223372036854775808} = shape x @"node 1"
  w = const f16[2, 1] [1.5, -inf]
  w#1: i8[1] quantized([1.0], [0], 0) = const i8[1] [-128]
  a: f32[], "_": f32[] = opaque w, _, w#1, string[1] ["é\t"], i4[3] hex "2103", 1e-7, [true] {name: "Op", attributes: {a: _, b: [1, 2.0, false], "c d": word "nan", e: hex "", f: f64[] 0.1, g: {h: plain}}} body {
    return
  } body {
    i: i64[]
    return i, x
  }
  assign_variable 3 {variable: "count"}
  y: f32[] = if true then {
    a#1: f32[] = reduce_mean a {keep_dims: false}
    return a#1
  } else {
    return a
  }
  p: f32[1] = pool x {kind: max, kernel: [2], window: {strides: [2]}}
  late: f32[] = neg later
  later: f32[] = neg gone
  %1 = const u64[] 18446744073709551615
  gone: f32[] = missing
  return y, y
}
function "f g" pure {
  return f32[0] []
}
"#;

#[test]
fn every_construct_prints_as_it_was_read() {
    assert_eq!(
        EVERYTHING.parse::<Module>().unwrap().to_string(),
        EVERYTHING
    );
}

#[test]
fn a_bare_graph_is_the_entry_point_and_its_types_are_inferred() {
    let text = "x: f32[n, 2]; w = const f32[2] [1, 2] // weights\n a = add x, w; y = softmax a {axis: 0}; return y";
    insta::assert_snapshot!(text.parse::<Module>().unwrap(), @r"
    tenfold 1
    entry main {
      x: f32[n, 2]
      w = const [1.0, 2.0]
      a: f32[n, 2] = add x, w
      y: f32[n, 2] = softmax a {axis: 0}
      return y
    }
    ");
}

#[test]
fn constants_of_every_type_keep_their_bits() {
    let mut state = 1u32;
    let mut byte = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        // Bytes of all ones make NaNs with payloads.
        if state >> 30 == 0 {
            0xff
        } else {
            (state >> 16) as u8
        }
    };
    for &dtype in DType::ALL.iter().filter(|&&dtype| dtype != DType::String) {
        for shape in [&[][..], &[0], &[1], &[3], &[2, 3], &[64], &[65]].repeat(20) {
            let bytes: Vec<u8> = (0..dtype.bytes_for(shape.iter().product()).unwrap())
                .map(|_| byte())
                .collect();
            let tensor = Tensor::from_bytes(dtype, shape, bytes).unwrap();
            let mut graph = Graph::new();
            let constant = graph.add_constant(tensor.clone());
            graph.set_outputs(graph.root(), &[constant]);
            let read: Graph = graph.to_string().parse().unwrap();
            assert_eq!(read.constant(read.outputs()[0]), Some(&tensor), "{graph}");
        }
    }
}

#[test]
fn a_value_may_be_named_like_any_word_of_the_grammar() {
    let words = "_ return then else body true inf nan const missing default entry tenfold f32 hex quantized add %0 a#1 é";
    for name in words.split(' ') {
        let mut graph = Graph::new();
        let mut value = graph.add_input(
            graph.root(),
            name,
            Type::tensor(DType::F32, [Dim::named(name)]),
        );
        for _ in 0..2 {
            value = graph
                .at_end(graph.root())
                .op(Op::Identity, &[value])
                .unwrap();
            graph.set_name(value, name);
        }
        graph.set_outputs(graph.root(), &[value]);
        let read: Module = graph.to_string().parse().unwrap();
        assert_eq!(read.functions[0].graph.to_string(), graph.to_string());
        assert_eq!(read.functions[0].output_names, [name]);
    }
}

#[test]
fn fresh_symbols_avoid_those_of_the_text() {
    let mut graph: Graph = "x: f32[4]; a = non_zero x; y: f32[?0, ?7]; return a"
        .parse()
        .unwrap();
    let stated = graph.ty(graph.inputs()[1]).shape().unwrap().to_vec();
    assert!(!stated.contains(&graph.ty(graph.outputs()[0]).shape().unwrap()[1]));
    assert!((0..20).all(|_| !stated.contains(&graph.fresh_symbol())));
}

#[test]
fn an_abridged_text_leaves_out_large_constants_and_is_refused() {
    let module: Module = format!(
        "w = const u8[100] hex \"{}\"; return w, [1]",
        "ab".repeat(100)
    )
    .parse()
    .unwrap();
    let text = module.abridged().to_string();
    assert!(
        text.contains("w = const u8[100] ...\n  return w, [1]"),
        "{text}"
    );
    assert!(
        text.parse::<Module>()
            .unwrap_err()
            .cause
            .contains("abridged")
    );
}

#[test]
fn errors_give_line_column_and_cause() {
    let texts = [
        "tenfold 2",
        "x: f32[2]\ny = neg z\nreturn y",
        "return z",
        "x: f32[2]; x: f32[3]",
        "x: f33[2]",
        "x: f32[2]; y = frobnicate x",
        "x: f32[2]; y = softmax x {axes: 1}",
        "x: f32[2]; y = softmax x {axis: 0, axis: 0}",
        "x: f32[2]; a: f32[1], b = split x {axis: 0}",
        "w = const f32[3] [1, 2]",
        "w = const u8[1] [256]",
        "w = const u8[1] hex \"0\"",
        "\"é\": f32[2] \u{1b}",
        "x: f32[2]; return x; y = neg x",
        "entry main { return",
        "property \"a\\q\" \"b",
    ];
    let errors: Vec<_> = texts
        .iter()
        .map(|text| text.parse::<Module>().unwrap_err().to_string())
        .collect();
    insta::assert_snapshot!(errors.join("\n"), @r#"
    line 1, column 9: this is version 2 of the text form, not 1
    line 2, column 9: this value is not defined yet
    line 1, column 8: this value is never defined
    line 1, column 12: this value is already defined
    line 1, column 4: expected a type, found `f33`
    line 1, column 16: there is no operator "frobnicate"
    line 1, column 16: softmax has no attribute "axes"
    line 1, column 36: this attribute is given twice
    line 1, column 12: state the types of all of a node's outputs, or of none
    line 1, column 11: shape [3] holds 3 elements, but 2 were given
    line 1, column 18: expected an element of type u8, found `256`
    line 1, column 21: expected pairs of hexadecimal digits
    line 1, column 13: unexpected character '\u{1b}'
    line 1, column 22: expected the end of the text, found `y`
    line 1, column 20: expected `}`, found the end of the text
    line 1, column 16: the string is never closed
    "#);
}

#[test]
fn deep_nesting_is_an_error() {
    let starts = [
        ("x: ", "sequence<"),
        ("x: f32[", "min("),
        ("x: f32[", "-"),
        ("y = neg {a: ", "["),
        ("", "if true then {"),
    ];
    for (start, repeated) in starts {
        let error = format!("{start}{}", repeated.repeat(10_000))
            .parse::<Module>()
            .unwrap_err();
        assert!(error.cause.contains("deep"), "{error}");
    }
}

#[test]
fn damaged_text_is_refused_or_reads_back_and_validates_without_a_panic() {
    let boundaries: Vec<_> = EVERYTHING
        .char_indices()
        .map(|(offset, _)| offset)
        .collect();
    let mut accepted = 0;
    for cut in boundaries
        .windows(4)
        .flat_map(|window| [window[0]..window[1], window[0]..window[3]])
    {
        let text = format!("{}{}", &EVERYTHING[..cut.start], &EVERYTHING[cut.end..]);
        if let Ok(module) = text.parse::<Module>() {
            let printed = module.to_string();
            assert_eq!(printed.parse::<Module>().unwrap().to_string(), printed);
            assert!(!tenfold_ir::validate(&module).is_empty());
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}
