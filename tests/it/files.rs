//! An open model and its files.

use std::fs;
use std::path::Path;

use tenfold::ir::{Module, Op};
use tenfold::{DType, Error, Interpreter, Model, Optimizer, Phase, RunContext, Tensor};

use crate::{DIGITS, waves};

const PADDLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../crates/tenfold-paddle/tests/models/pir"
);

/// A product with weights that are too large to be read into memory.
fn product() -> Module {
    let mut graph = tenfold::ir::Graph::new();
    let x = graph.add_input(
        graph.root(),
        "x",
        tenfold::ir::Type::tensor(DType::F32, [1, 300]),
    );
    let weights = graph.add_constant(waves(&[300, 300], 1));
    let y = graph
        .at_end(graph.root())
        .op(Op::MatMul, &[x, weights])
        .unwrap();
    graph.set_outputs(graph.root(), &[y]);
    Module::from_graph(graph)
}

fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn an_open_model_outlives_the_content_of_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let x = waves(&[1, 300], 2);
    for name in ["model.onnx", "model.tflite"] {
        let path = folder.path().join(name);
        Optimizer::new()
            .verify(false)
            .write(product(), &path)
            .unwrap();
        let expected = Model::open(&path).unwrap().run([&x]).unwrap().into_vec();
        let unused = Model::open(&path).unwrap();
        let module = tenfold::read(&path).unwrap();
        let length = path.metadata().unwrap().len() as usize;
        fs::write(&path, vec![0; length]).unwrap();
        assert_eq!(unused.run([&x]).unwrap().into_vec(), expected);
        fs::write(&path, []).unwrap();
        assert_eq!(
            tenfold::Options::new()
                .load(module)
                .unwrap()
                .run([&x])
                .unwrap()
                .into_vec(),
            expected
        );
    }
}

#[test]
fn a_resize_needs_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.tflite");
    Optimizer::new()
        .verify(false)
        .write(product(), &path)
        .unwrap();
    let mut interpreter = Interpreter::open(&path, None, None).unwrap();
    fs::write(&path, []).unwrap();
    interpreter.resize_input(0, &[2, 300]).unwrap();
    interpreter.allocate_tensors().unwrap();
    let mut unit_rows = vec![0f32; 600];
    unit_rows[0] = 1.0;
    unit_rows[301] = 1.0;
    let outputs = interpreter
        .run(
            [&Tensor::new(&[2, 300], unit_rows).unwrap()],
            &RunContext::default(),
        )
        .unwrap();
    assert_eq!(outputs.tensor(0).unwrap(), &waves(&[2, 300], 1));
}

#[test]
fn nothing_has_a_name_until_it_is_verified() {
    let folder = tempfile::tempdir().unwrap();
    let watched = folder.path().to_owned();
    let (sender, listings) = std::sync::mpsc::channel();
    let watch = move |phase| {
        if phase == Phase::RunningResult {
            sender.send(names_in(&watched)).unwrap();
        }
    };
    Optimizer::new()
        .on_progress(watch)
        .write(product(), folder.path().join("model.onnx"))
        .unwrap();
    assert!(listings.recv().unwrap().is_empty());
    assert_eq!(names_in(folder.path()), ["model.onnx"]);
}

#[test]
fn a_result_that_is_not_verified_does_not_replace_its_source() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    fs::copy(format!("{DIGITS}/model.onnx"), &path).unwrap();
    let verification = tenfold::Verification::new(tenfold::Options::new().max_memory(1));
    let outcome = Optimizer::new()
        .verification(verification)
        .write(tenfold::read(&path).unwrap(), &path);
    assert!(
        matches!(outcome, Err(Error::WouldReplaceUnverified(_))),
        "{outcome:?}"
    );
    assert_eq!(
        fs::read(path).unwrap(),
        fs::read(format!("{DIGITS}/model.onnx")).unwrap()
    );
}

#[cfg(unix)]
#[test]
fn paddle_weights_and_imports_may_be_links_only_into_the_models_folders() {
    use std::os::unix::fs::symlink;
    use tenfold::graphmode::{Program, Value};
    let blobs = tempfile::tempdir().unwrap();
    let snapshot = tempfile::tempdir().unwrap();
    let program = "from mindspore import nn\nfrom helper import K\nclass Net(nn.Cell):\n  def construct(self, x): return x * K";
    let files = [
        (
            "layers.json",
            fs::read(format!("{PADDLE}/layers.json")).unwrap(),
        ),
        (
            "layers.pdiparams",
            fs::read(format!("{PADDLE}/layers.pdiparams")).unwrap(),
        ),
        ("net.py", program.into()),
        ("helper.py", "K = 2".into()),
    ];
    for (number, (name, content)) in files.iter().enumerate() {
        let blob = blobs.path().join(number.to_string());
        fs::write(&blob, content).unwrap();
        symlink(blob, snapshot.path().join(name)).unwrap();
    }
    let read = || tenfold::read(snapshot.path().join("layers.json"));
    let compile = || {
        Program::from_file(snapshot.path().join("net.py"))
            .compile(&[Value::tensor(DType::F32, &[1])])
    };
    read().unwrap();
    compile().unwrap();

    // Once the models are files of their own, the blobs lie outside.
    for (name, content) in [&files[0], &files[2]] {
        fs::remove_file(snapshot.path().join(name)).unwrap();
        fs::write(snapshot.path().join(name), content).unwrap();
    }
    assert!(
        read()
            .unwrap_err()
            .to_string()
            .contains("leads out of the model's folder")
    );
    assert!(
        compile()
            .unwrap_err()
            .message()
            .contains("not in the program's folder")
    );
}
