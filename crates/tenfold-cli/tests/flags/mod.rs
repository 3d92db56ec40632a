//! No flag is dropped in silence.

use crate::{Folder, assert_holds};

#[test]
fn a_flag_that_has_no_effect_is_warned_of() {
    let folder = Folder::new();
    for (line, flag) in [
        ("run model.onnx seven.npy --format pb", "--format"),
        ("run model.onnx seven.npy --fall-back", "--fall-back"),
        (
            "run model.onnx seven.npy --allow-precision-loss",
            "--allow-precision-loss",
        ),
        (
            "diff model.onnx model.onnx --allow-precision-loss",
            "--allow-precision-loss",
        ),
        (
            "run model.onnx seven.npy --delegate reference --isa portable",
            "--isa",
        ),
        (
            "run model.onnx seven.npy -O0 --print-after fold_shapes",
            "--print-after fold_shapes",
        ),
        (
            "optimize model.onnx -o out.tflite --enable fuse_attention",
            "--enable fuse_attention",
        ),
        (
            "optimize model.onnx seven.npy -o out.onnx --no-verify",
            "INPUT",
        ),
        (
            "optimize model.onnx -o out.onnx --no-verify --threads 1",
            "--threads",
        ),
        ("inspect model.onnx -O1", "-O"),
        ("inspect model.onnx --timeout 1", "--timeout"),
        (
            "inspect model.onnx --optimized --delegate gpu",
            "--delegate",
        ),
    ] {
        assert_holds(
            &folder.exits(0, line).err,
            &[&format!("warning: {flag} has no effect")],
        );
    }
    assert_eq!(
        folder
            .exits(
                0,
                "run model.onnx seven.npy -O0 --enable fold_shapes --threads 1"
            )
            .err,
        ""
    );
    assert_holds(
        &folder
            .exits(1, "inspect model.onnx --optimized --timeout 0")
            .err,
        &["the passes were stopped"],
    );
}

#[test]
fn random_numbers_repeat_only_with_a_seed() {
    let folder = Folder::new();
    let model = "size = const i64[1] [8]; y = random size {distribution: uniform, dtype: f32, a: 0.0, b: 1.0, stream: 0}";
    folder.write("random.txt", &format!("{model}; return y"));
    let draw = |line| folder.exits(0, line).out;
    assert_ne!(draw("run random.txt"), draw("run random.txt"));
    assert_eq!(
        draw("run random.txt --seed 1"),
        draw("run random.txt --seed 1")
    );
}
