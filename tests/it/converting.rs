//! Converting between formats, by the extension of the optimizer's output.

use std::path::Path;

use tenfold::Optimizer;
use tenfold::ir::Module;

use crate::waves;

fn weight(shape: &[usize]) -> String {
    format!(
        "const f32{shape:?} {:?}",
        waves(shape, 1).as_slice::<f32>().unwrap()
    )
}

/// The operators of the file, which must have been verified with every pass.
#[track_caller]
fn convert(source: Module, path: &Path) -> String {
    let report = Optimizer::new().write(source, path).unwrap();
    assert!(
        report.is_verified() && report.dropped_passes.is_empty(),
        "{report:?}"
    );
    report
        .after
        .operators
        .into_keys()
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_float_model_goes_from_tflite_to_circle_and_to_onnx() {
    let text = format!(
        "x: f32[n, 5, 5, 2]; w = {}; gain = {}; pads = const i64[8] [0, 1, 0, 0, 0, 2, 1, 0]
        p = pad x, pads {{mode: symmetric}}
        c = conv p, w {{window: {{layout: channels_last, padding: same_upper, dilations: [2, 2]}}}}
        scaled = mul c, gain; r = relu scaled
        from = const i64[1] [1]; to = const i64[1] [6]; axes = const i64[1] [1]; steps = const i64[1] [2]
        y = slice r, from, to, axes, steps; return y",
        weight(&[3, 2, 3, 3]),
        weight(&[3]),
    );
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let read = |name| tenfold::read(path(name)).unwrap();
    let builtins = "CONV_2D MIRROR_PAD STRIDED_SLICE";
    assert_eq!(convert(text.parse().unwrap(), &path("a.tflite")), builtins);
    assert_eq!(convert(read("a.tflite"), &path("b.circle")), builtins);
    assert_eq!(convert(read("b.circle"), &path("c.tflite")), builtins);
    for source in ["b.circle", "c.tflite"] {
        assert_eq!(
            convert(read(source), &path("d.onnx")),
            "Conv Gather Relu Slice Transpose"
        );
    }
}

#[test]
fn an_unknown_extension_is_refused_with_the_known_ones() {
    let error = Optimizer::new()
        .write("x: f32[1]; return x".parse().unwrap(), "model.pb")
        .unwrap_err();
    assert!(
        error
            .to_string()
            .ends_with("writes only .onnx, .tflite, .circle"),
        "{error}"
    );
}

#[test]
fn a_computed_zero_still_copies_a_size_in_tflite() {
    let text = "x: f32[a, b]; g: f32[n, m]; t = shape g; y = reshape x, t; return y";
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tflite");
    convert(text.parse().unwrap(), &path);
    let outputs = tenfold::Model::open(&path)
        .unwrap()
        .run([&waves(&[3, 4], 0), &waves(&[0, 4], 0)])
        .unwrap();
    assert_eq!(outputs.array::<f32>(0).unwrap().shape(), [3, 4]);
}
