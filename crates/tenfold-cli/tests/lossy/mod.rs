//! Quantizing, converting, and comparing what differs on purpose.

use std::fs;

use tenfold::Tensor;
use tenfold::tensor::files::{read_npy, write_npy};

use crate::{Folder, assert_holds};

/// With the seven, moved along by some pixels, as samples.
fn with_samples() -> Folder {
    let folder = Folder::new();
    let samples = folder.0.path().join("samples");
    fs::create_dir(&samples).unwrap();
    let seven = read_npy(folder.0.path().join("seven.npy")).unwrap();
    for shift in 0..12 {
        let mut pixels = seven.as_slice::<f32>().unwrap().to_vec();
        pixels.rotate_left(shift * 5);
        write_npy(
            samples.join(format!("{shift}.npy")),
            &Tensor::new(seven.shape(), pixels).unwrap(),
        )
        .unwrap();
    }
    folder.write("samples/._0.npy", "what macOS leaves");
    folder
}

#[test]
fn a_quantized_file_is_compared_across_types() {
    let folder = with_samples();
    let report = folder.json(
        "quantize model.onnx --samples samples -o q.tflite --integer-only --max-error 0.3 --json",
    );
    assert!(report["error"].as_f64().unwrap() <= 0.3 && report["samples"] == 12);
    let compared = folder
        .exits(
            0,
            "diff model.onnx q.tflite seven.npy --max-error 0.3 --layers",
        )
        .out;
    let errors = compared
        .lines()
        .filter_map(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok());
    let errors = Vec::from_iter(errors);
    assert!(
        errors.len() > 2 && errors.iter().all(|&error| error < 0.1),
        "{compared}"
    );
    assert_holds(
        &folder
            .exits(1, "diff model.onnx q.tflite seven.npy --max-error 1e-9")
            .err,
        &["\"probabilities\" has an error of"],
    );
    assert_holds(
        &folder
            .exits(0, "inspect model.onnx seven.npy --against q.tflite --svg -")
            .out,
        &["error 0."],
    );
}

#[test]
fn quantize_names_a_bad_sample_and_spares_its_source() {
    let folder = with_samples();
    assert_holds(
        &folder.exits(0, "quantize model.onnx -o w.onnx").err,
        &["only the weights"],
    );
    assert_holds(
        &folder.exits(1, "quantize model.onnx -o model.onnx").err,
        &["nothing was written"],
    );
    fs::copy(
        folder.0.path().join("big.npy"),
        folder.0.path().join("samples/big.npy"),
    )
    .unwrap();
    assert_holds(
        &folder
            .exits(1, "quantize model.onnx --samples samples -o q.onnx")
            .err,
        &["big.npy"],
    );
}

#[test]
fn a_graph_is_cut_at_its_start() {
    let outcome = Folder::new().exits(0, "run sub.txt big.npy --inputs gap");
    assert_holds(&outcome.out, &["[5, 7]"]);
}

#[test]
fn images_may_have_their_channels_last_in_both_directions() {
    let folder = Folder::new();
    folder.exits(0, "optimize model.onnx -o m.tflite --channels-last");
    assert_holds(&folder.exits(0, "check m.tflite").out, &[", 8, 8, 1]"]);
    assert_holds(
        &folder.exits(1, "run sub.txt --channels-last").err,
        &["no convolution"],
    );
    let convolutions = "w = const f32[2, 2, 1, 1] [1, 2, 3, 4]; a = conv x, w {window: {layout: channels_last}}; b = tanh a; \
        c = conv b, w {window: {layout: channels_last}}; y = add c, a; return y";
    folder.write("last.txt", &format!("x: f32[1, 3, 3, 2]; {convolutions}"));
    let report = folder.json("optimize last.txt -o m.onnx --json");
    assert_eq!(report["after"]["operators"]["Transpose"], 2, "{report}");
}

#[test]
fn quantize_fixes_sizes_as_other_commands_do() {
    let folder = with_samples();
    folder.exits(
        0,
        "quantize model.onnx --samples samples -o q.onnx --dim batch=1 --max-error 0.3",
    );
    assert_holds(&folder.exits(0, "check q.onnx").out, &["f32[1, 1, 8, 8]"]);
}
