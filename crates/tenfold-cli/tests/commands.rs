//! The binary, as a user drives it.

mod files;
mod flags;
mod generate;
mod lossy;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use tenfold::Tensor;
use tenfold::tensor::files::{read_npy, write_npy};

const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/digits");

/// A folder with the digits example, a model of two inputs in the text form, and inputs for that.
struct Folder(TempDir);

struct Outcome {
    code: Option<i32>,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for name in ["model.onnx", "seven.npy"] {
            fs::copy(format!("{DIGITS}/{name}"), folder.0.path().join(name)).unwrap();
        }
        folder.write(
            "sub.txt",
            "a: f32[n]; b: f32[n]; same = identity a; gap = sub same, b; y = relu gap; return y",
        );
        write_npy(
            folder.0.path().join("big.npy"),
            &Tensor::vector(vec![5.0f32, 7.0]),
        )
        .unwrap();
        write_npy(
            folder.0.path().join("small=.npy"),
            &Tensor::vector(vec![1.0f32, 9.0]),
        )
        .unwrap();
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenfold"));
        command.args(line.split(' ')).current_dir(self.0.path());
        command
    }

    #[track_caller]
    fn exits(&self, code: i32, line: &str) -> Outcome {
        let output = self.command(line).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let outcome = Outcome {
            code: output.status.code(),
            out,
            err,
        };
        assert_eq!(outcome.code, Some(code), "{line}: {}", outcome.err);
        outcome
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.exits(0, line).out).unwrap()
    }
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    assert!(
        parts.iter().all(|part| text.contains(part)),
        "{parts:?} are not all in:\n{text}"
    );
}

#[test]
fn run_shows_a_prediction() {
    assert_holds(
        &Folder::new().exits(0, "run model.onnx seven.npy").out,
        &["probabilities: f32[1, 10]", "at [0, 7]"],
    );
}

#[test]
fn inputs_bind_by_position_and_by_name() {
    let folder = Folder::new();
    let expected = "y: f32[2]\n  [4, 0]\n  max 4 at [0], min 0, mean 2\n";
    for inputs in [
        "big.npy small=.npy",
        "b=small=.npy a=big.npy",
        "small=.npy a=big.npy",
    ] {
        assert_eq!(
            folder.exits(0, &format!("run sub.txt {inputs}")).out,
            expected
        );
    }
}

#[test]
fn outputs_are_written_in_either_format_and_read_again() {
    let folder = Folder::new();
    folder.exits(0, "run sub.txt big.npy small=.npy -o out --outputs y,gap");
    assert_eq!(
        read_npy(folder.0.path().join("out/output_1.npy")).unwrap(),
        Tensor::vector(vec![4.0f32, -2.0])
    );
    folder.exits(0, "run sub.txt big.npy small=.npy -o out --format pb");
    assert_holds(
        &folder.exits(0, "run sub.txt big.npy out/output_0.pb").out,
        &["[1, 7]"],
    );
}

#[test]
fn generated_inputs_are_announced_and_repeat() {
    let folder = Folder::new();
    let [first, second] = [(); 2].map(|()| folder.exits(0, "run model.onnx --dim batch=3"));
    assert_holds(&first.err, &["seeded random", "image f32[3, 1, 8, 8]"]);
    assert_eq!(first.out, second.out);
}

#[test]
fn help_has_examples_and_completions_know_the_flags() {
    assert_holds(
        &Folder::new().exits(0, "--help").out,
        &["Examples:", "tenfold optimize model.onnx"],
    );
    assert_holds(
        &Folder::new().exits(0, "completions bash").out,
        &["optimize", "--no-verify"],
    );
}

#[test]
fn a_refusal_exits_with_1_and_gives_its_cause() {
    let folder = Folder::new();
    folder.write(
        "endless.txt",
        "x: i64[]; y = loop _, true, x body { i: i64[]; c: bool[]; v: i64[]; return c, v }; return y",
    );
    for (line, cause) in [
        ("run missing.onnx", "missing.onnx"),
        ("run seven.npy", "not a model"),
        ("run model.onnx missing.npy", "missing.npy"),
        ("run model.onnx sub.txt", "is not a .npy"),
        (
            "run model.onnx big.npy",
            "input \"image\": expected f32[batch, 1, 8, 8], got f32[2]",
        ),
        (
            "run model.onnx seven.npy seven.npy",
            "takes 1 input, [\"image\"], but 2 were given",
        ),
        ("run model.onnx picture=seven.npy", "no input \"picture\""),
        ("run sub.txt big.npy", "input \"b\" is missing"),
        (
            "run sub.txt --outputs nothing",
            "no value is named \"nothing\"",
        ),
        ("run endless.txt --timeout 0.05", "time limit"),
        (
            "run model.onnx --dim batch=100 --max-memory 1K",
            "memory limit",
        ),
        ("optimize model.onnx -o out.zip", "writes only"),
    ] {
        assert_holds(&folder.exits(1, line).err, &[cause]);
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::new();
    for flag in [
        "-O4",
        "--threads 0",
        "--isa mmx",
        "--disable nothing",
        "--dim batch",
        "--timeout nan",
        "--max-memory x",
    ] {
        folder.exits(2, &format!("run model.onnx {flag}"));
    }
    folder.exits(2, "optimize model.onnx");
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Folder::new()
        .command("run model.onnx seven.npy")
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn bench_reports_times_and_a_profile() {
    let folder = Folder::new();
    let report = folder.json("bench model.onnx --runs 3 --json --profile");
    assert_eq!(report["runs"], 3);
    assert!(report["median_ms"].is_f64() && report["load_ms"].is_f64());
    let kernels = report["profile"]["kernels"].as_array().unwrap();
    let steps: u64 = kernels
        .iter()
        .map(|kernel| kernel["steps"].as_u64().unwrap())
        .sum();
    assert_eq!(
        steps as usize,
        report["profile"]["steps"].as_array().unwrap().len()
    );
    let text = folder
        .exits(
            0,
            "bench model.onnx seven.npy --runs 1 --profile --delegate reference",
        )
        .out;
    assert_holds(&text, &["GFLOP/s", "reference", "conv", "median"]);
}

#[test]
fn check_lists_every_fault() {
    let folder = Folder::new();
    assert_holds(
        &folder.exits(0, "check model.onnx").out,
        &["well formed", "input image: f32[batch, 1, 8, 8]"],
    );
    folder.write(
        "bad.txt",
        "x: f32[2]; a: f32[3] = neg x; b: i64[2] = exp x; return a, b",
    );
    assert_holds(
        &folder.exits(1, "check bad.txt").err,
        &["neg node", "exp node", "operator-types"],
    );
}

#[test]
fn passes_are_listed_chosen_printed_and_timed() {
    let folder = Folder::new();
    assert_holds(&folder.exits(0, "passes").out, &["remove_no_ops", "-O1"]);
    let nodes = |flags: &str| {
        folder.json(&format!("optimize sub.txt -o out.onnx --json {flags}"))["after"]["nodes"]
            .clone()
    };
    assert_eq!(
        [
            nodes("-O2"),
            nodes("-O0"),
            nodes("-O0 --enable remove_no_ops")
        ],
        [2, 3, 2]
    );
    let err = folder
        .exits(
            0,
            "run sub.txt --print-after remove_no_ops --time-passes --disable fuse_gelu",
        )
        .err;
    assert_holds(&err, &["sub a, b", "fold_constants"]);
    assert!(!err.contains("fuse_gelu"));
}

#[test]
fn optimize_verifies_at_two_sizes_and_may_replace_its_source() {
    let folder = Folder::new();
    let report = folder.json("optimize model.onnx seven.npy -o model.onnx --json");
    assert_eq!(
        [&report["verified"], &report["dropped_passes"]],
        [&json!(true), &json!([])]
    );
    assert_eq!(report["samples"], json!([{"batch": 1}, {"batch": 2}]));
    let outcome = folder.exits(0, "optimize model.onnx -o fixed.onnx --shape image=4,1,8,8");
    assert_holds(
        &outcome.out,
        &[
            "Conv",
            "all operators",
            "bytes of the file",
            "\nverified on 1 sample",
        ],
    );
    assert_eq!(outcome.err, "");
    assert_holds(
        &folder.exits(0, "check fixed.onnx").out,
        &["probabilities: f32[4, 10]"],
    );
    assert_eq!(
        folder.json("optimize model.onnx -o out.onnx --json --no-verify")["verified"],
        false
    );
}

#[test]
fn diff_names_the_first_value_where_models_part() {
    let folder = Folder::new();
    folder.exits(0, "optimize sub.txt -o out.onnx");
    assert_holds(
        &folder.exits(0, "diff sub.txt out.onnx").out,
        &["the same on 2 samples"],
    );
    folder.write(
        "add.txt",
        "a: f32[n]; b: f32[n]; same = identity a; gap = add same, b; y = relu gap; return y",
    );
    let err = folder
        .exits(1, "diff sub.txt add.txt big.npy small=.npy")
        .err;
    assert_holds(
        &err,
        &[
            "output \"y\"",
            "first part at \"gap\"",
            "element 1 is 16.0, not -2.0",
        ],
    );
}

#[test]
fn a_gpu_that_is_not_there_is_an_error_or_a_fallback() {
    let folder = Folder::new();
    let line = "run model.onnx seven.npy --delegate gpu --device no-such-card";
    let [strict, lenient] =
        [line, &format!("{line} --fall-back")].map(|line| folder.command(line).output().unwrap());
    assert_eq!(
        [strict.status.code(), lenient.status.code()],
        [Some(1), Some(0)]
    );
    assert!(String::from_utf8_lossy(&strict.stderr).contains("GPU"));
    assert!(String::from_utf8_lossy(&lenient.stderr).contains("warning: the CPU took over"));
    assert!(String::from_utf8_lossy(&lenient.stdout).contains("at [0, 7]"));
}

#[test]
fn a_graph_mode_program_is_compiled_for_its_input_files() {
    let folder = Folder::new();
    let source = "
from mindspore import nn, Parameter
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.gain = Parameter(2.0)
    def construct(self, a, unused=None, b=0):
        return (a - b) * self.gain if a.sum() > 0 else a
class Dense(nn.Dense):
    def __init__(self): super().__init__(2, 3)
";
    folder.write("net.py", source);
    folder.exits(0, "run net.py b=small=.npy big.npy -o out");
    assert_eq!(
        read_npy(folder.0.path().join("out/output_0.npy")).unwrap(),
        Tensor::vector(vec![8.0f32, -4.0])
    );
    folder.exits(0, "optimize net.py big.npy -o net.onnx");
    folder.exits(0, "diff net.py net.onnx big.npy");
    folder.exits(0, "bench net.py --input-type a=f32[2] --runs 1");

    assert!(
        folder
            .exits(0, "check net.py big.npy --class Dense")
            .out
            .contains("output output_0: f32[3]")
    );
    assert!(
        folder
            .exits(1, "run net.py big.npy --class Dense")
            .err
            .contains("would be random: weight, bias")
    );
    assert!(
        folder
            .exits(
                1,
                "check net.py --input-type a=f32[2] --input-type b=f32[3]"
            )
            .err
            .contains("net.py:8:17")
    );
    assert!(folder.exits(1, "check net.py").err.contains("--input-type"));
    assert!(
        folder
            .exits(1, "run model.onnx --weights big.npy")
            .err
            .contains("graph-mode")
    );
}

#[test]
fn paddle_takes_another_size_as_it_comes_and_tflite_by_a_flag() {
    let folder = Folder::new();
    let add = |source: &str, name: &str| {
        let crates = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
        fs::copy(
            format!("{crates}/{source}/{name}"),
            folder.0.path().join(name),
        )
        .unwrap();
    };
    add("tenfold-paddle/tests/models/pir", "quantized_layers.json");
    add(
        "tenfold-paddle/tests/models/pir",
        "quantized_layers.pdiparams",
    );
    add("tenfold-tflite/tests/models", "classifier.tflite");
    let input = Tensor::new(&[1, 8, 6, 3], vec![0.5f32; 144]).unwrap();
    write_npy(folder.0.path().join("x.npy"), &input).unwrap();

    let paddle = folder.exits(0, "run quantized_layers.json x.npy");
    assert!(paddle.out.contains("f32[1, 4, 4, 1]"), "{}", paddle.out);
    folder.exits(1, "run classifier.tflite x.npy");
    let shape = "--shape serving_default_image:0=1,8,6,3";
    let resized = folder.exits(0, &format!("run classifier.tflite x.npy {shape}"));
    folder.exits(
        0,
        &format!("optimize classifier.tflite -o narrow.tflite {shape}"),
    );
    assert_eq!(folder.exits(0, "run narrow.tflite x.npy").out, resized.out);
}
