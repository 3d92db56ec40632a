//! What is said of the nodes that stay opaque.

use super::through_onnx;

const MIXTURE: &str = r#"a = opaque x, x, x, _, x {domain: "com.microsoft", name: "MoE", attributes: {activation_type: "relu2"}}"#;

fn blamed(text: &str, has_kernel: fn(&str, &str) -> bool) -> Vec<String> {
    let (_, module) = through_onnx(21, &format!("x: f32[2, 2]; {text}"));
    let ops = module.unsupported_operators(has_kernel);
    let describe = |op: &tenfold_ir::Op| {
        format!(
            "{} {}",
            op.name(),
            op.unsupported_variant().unwrap_or("itself")
        )
    };
    ops.into_iter().map(describe).collect()
}

#[test]
fn the_variant_is_named_and_what_follows_it_is_not_blamed() {
    let text = format!(r#"{MIXTURE}; y = opaque a {{name: "Mish"}}; return y"#);
    assert_eq!(
        blamed(&text, |_, _| false),
        ["MoE with activation_type=relu2"]
    );
    let untyped = format!("Mish {}", tenfold_ir::Op::UNTYPED_VARIANT);
    assert_eq!(blamed(&text, |_, name| name == "MoE"), [untyped]);
}

#[test]
fn an_unknown_attribute_of_an_extension_is_named() {
    let text =
        r#"y = opaque x {domain: "com.microsoft", name: "Gelu", attributes: {gain: 2}}; return y"#;
    assert_eq!(blamed(text, |_, _| false), ["Gelu with the attribute gain"]);
}

#[test]
fn the_reason_is_not_written() {
    let text = format!("x: f32[2, 2]; {MIXTURE}; return a");
    let bytes = tenfold_onnx::to_bytes(&through_onnx(21, &text).1).unwrap();
    let file = String::from_utf8_lossy(&bytes);
    assert!(file.contains("relu2") && !file.contains(tenfold_ir::Op::VARIANT_KEY));
}
