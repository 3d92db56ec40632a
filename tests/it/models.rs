//! Opening and running a model, and what goes wrong with that.

use std::sync::Arc;

use tenfold::ir::PassContext;
use tenfold::ndarray::array;
use tenfold::runtime::{EvalError, Partition, Plan, StaticNode, Trace};
use tenfold::tensor::files::read_npy;
use tenfold::{CustomKernels, DatumRef, Delegate, Error, Model, Options, RunContext, Tensor};

use crate::{DIGITS, load, load_with, waves};

#[test]
fn the_digits_model_reads_a_seven_from_a_path_and_from_bytes() {
    let path = format!("{DIGITS}/model.onnx");
    let seven = read_npy(format!("{DIGITS}/seven.npy")).unwrap();
    let reference = Options::new().reference_only(true).open(&path);
    for model in [
        Model::open(&path),
        Model::from_bytes(std::fs::read(&path).unwrap()),
        reference,
    ] {
        let outputs = model
            .unwrap()
            .run([&seven.to_array::<f32>().unwrap()])
            .unwrap();
        assert!(outputs.array::<f32>("probabilities").unwrap()[[0, 7]] > 0.99);
    }
}

#[test]
fn arrays_of_any_layout_and_type_go_in_by_position_or_by_name() {
    let model = load("x: f32[n, 2]; i: i64[k]; y = gather x, i; return y");
    let x = array![[1.0f32, 2.0], [3.0, 4.0]];
    let i = array![1i64];
    let by_position = model
        .run([DatumRef::from(x.t()), DatumRef::from(&i)])
        .unwrap();
    assert_eq!(
        by_position.array::<f32>(0).unwrap(),
        array![[2.0, 4.0]].into_dyn()
    );
    let by_name = model
        .run_named([("i", DatumRef::from(&i)), ("x", DatumRef::from(&x))])
        .unwrap();
    assert_eq!(
        by_name.array::<f32>("y").unwrap(),
        array![[3.0, 4.0]].into_dyn()
    );
    assert_eq!(
        by_name.get("z").unwrap_err().to_string(),
        r#"the model has no output "z"; it gives ["y"]"#
    );
    assert!(by_name.get(1).is_err() && by_name.array::<i32>(0).is_err());
}

#[test]
fn a_wrong_input_is_named_with_what_was_expected_and_what_came() {
    let model = load("left: f32[n, 3]; right: f32[n, 3]; y = add left, right; return y");
    let good = waves(&[2, 3], 0);
    let beside_good =
        |name, tensor: Tensor| model.run_named([("left", good.clone()), (name, tensor)]);
    let cases: [(_, &[&str]); 7] = [
        (
            beside_good("rihgt", good.clone()),
            &["\"rihgt\"", "\"right\""],
        ),
        (
            model.run([&good]),
            &["takes 2", "\"right\"", "1 were given"],
        ),
        (
            model.run_named([("left", &good)]),
            &["\"right\"", "missing", "f32[n, 3]"],
        ),
        (
            beside_good("right", Tensor::new(&[2, 3], vec![0i64; 6]).unwrap()),
            &["\"right\"", "f32[n, 3]", "i64[2, 3]"],
        ),
        (
            beside_good("right", waves(&[6], 0)),
            &["\"right\"", "f32[n, 3]", "f32[6]", "rank"],
        ),
        (
            beside_good("right", waves(&[2, 4], 0)),
            &["\"right\"", "f32[n, 3]", "f32[2, 4]", "axis 1"],
        ),
        (
            beside_good("right", waves(&[1, 3], 0)),
            &["\"right\"", "f32[1, 3]", "\"left\""],
        ),
    ];
    for (outcome, parts) in cases {
        let message = outcome.unwrap_err().to_string();
        assert!(parts.iter().all(|part| message.contains(part)), "{message}");
    }
    assert!(model.run([&good, &good]).is_ok());
}

#[test]
fn the_usual_mistakes_in_an_input_come_with_their_way_out() {
    let model = load("x: f32[n, 3, 4, 5]; y = neg x; return y");
    let message = |x: Tensor| model.run([x]).unwrap_err().to_string();
    assert!(
        message(Tensor::new(&[1, 3, 4, 5], vec![0f64; 60]).unwrap())
            .contains(r#"astype("float32")"#)
    );
    assert!(message(waves(&[3, 4, 5], 0)).contains("add a batch axis"));
    assert!(
        message(waves(&[2, 4, 5, 3], 0)).contains("channels first: transpose it by [0, 3, 1, 2]")
    );
    assert!(
        message(waves(&[2, 5, 3, 4], 0)).contains("channels last: transpose it by [0, 2, 3, 1]")
    );
    assert!(message(waves(&[2, 3, 4, 6], 0)).ends_with("axis 3 has size 6, not 5"));
}

#[test]
fn what_is_no_model_is_refused_with_its_cause() {
    let open = |bytes: &[u8]| Model::from_bytes(bytes.to_vec()).unwrap_err();
    assert!(matches!(
        Model::open("no/such/model.onnx"),
        Err(Error::Open { .. })
    ));
    assert!(matches!(open(b"\x07\x00"), Error::UnknownFormat));
    let mistakes: [(&[u8], &str); 8] = [
        (b"", "empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00",
            "git lfs pull",
        ),
        (b"\xef\xbb\xbf\n<!DOCTYPE html>", "web page"),
        (b"PK\x03\x04\x00\x00", "torch.onnx.export"),
        (b"\x80\x02\x8a\x0a\x6c", "pickle"),
        (b"\x89HDF\r\n", "Keras"),
        (b"\x40\x01\0\0\0\0\0\0{\"w\":", "safetensors"),
        (b"\x93NUMPY\x01\x00", "NumPy array"),
    ];
    for (bytes, advice) in mistakes {
        assert!(open(bytes).to_string().contains(advice), "{}", open(bytes));
    }
    assert!(matches!(open(b"version https://example"), Error::Text(_)));
    assert!(matches!(
        open(&std::fs::read(format!("{DIGITS}/model.onnx")).unwrap()[..100]),
        Error::Onnx(_)
    ));
    assert!(matches!(
        open(b"x: f32[2]; y: f32[3] = neg x; return y"),
        Error::IllFormed(_)
    ));
}

#[test]
fn the_current_pass_context_chooses_the_passes() {
    let nodes = || {
        let model = load("x: f32[n]; a = identity x; y = neg a; return y");
        let graph = &model.module().functions[0].graph;
        graph.nodes(graph.root()).count()
    };
    assert_eq!(nodes(), 1);
    assert_eq!(
        PassContext::new().with_opt_level(0).scope(nodes).unwrap(),
        2
    );
}

#[test]
fn dimensions_can_be_fixed() {
    let text = "a: f32[n, k]; b: f32[n, 2]; y = concat a, b {axis: 1}; return y";
    let output = |options: Options| {
        let model = options.open_bytes(text.as_bytes().to_vec());
        model.map_or_else(
            |error| error.to_string(),
            |model| model.outputs()[0].ty.to_string(),
        )
    };
    assert_eq!(output(Options::new().dim("k", 3)), "f32[n, 5]");
    assert_eq!(output(Options::new().shape("a", &[4, 1])), "f32[4, 3]");
    assert!(output(Options::new().dim("m", 3)).contains("the dynamic ones are [k, n]"));
    assert!(
        output(Options::new().dim("n", 3).shape("b", &[4, 2])).contains("cannot be both 3 and 4")
    );
    assert!(output(Options::new().shape("b", &[4, 5])).contains("cannot have shape [4, 5]"));
    assert!(output(Options::new().shape("b", &[4])).contains("cannot have shape [4]"));
}

const WITH_OPAQUE: &str =
    r#"x: f32[n]; a = neg x; y: f32[n] = opaque a {domain: "mine", name: "Same"}; return y"#;

#[test]
fn an_unknown_operator_is_refused_cut_off_or_given_a_kernel() {
    let x = Tensor::vector(vec![2.0f32]);
    assert!(
        Model::from_bytes(WITH_OPAQUE.as_bytes().to_vec())
            .unwrap_err()
            .to_string()
            .contains("mine.Same")
    );
    let mut kernels = CustomKernels::default();
    kernels.insert("mine", "Same", |_, inputs, _| {
        Ok(inputs.iter().flatten().cloned().collect())
    });
    for (options, name) in [
        (Options::new().outputs(["a"]), "a"),
        (Options::new().custom_kernels(kernels), "y"),
    ] {
        let outputs = load_with(&options, WITH_OPAQUE).run([&x]).unwrap();
        assert_eq!(
            *outputs.tensor(name).unwrap(),
            Tensor::vector(vec![-2.0f32])
        );
    }
}

#[test]
fn an_interpreter_keeps_state_and_a_model_does_not() {
    let model = load(
        r#"variable total: f32[] = 0.0
        x: f32[]; old: f32[] = read_variable {variable: "total"}; y = add old, x
        assign_variable y {variable: "total"}; return y"#,
    );
    let one = Tensor::scalar(1.0f32);
    let cx = RunContext::default();
    let mut interpreter = model.interpreter();
    let value =
        |outputs: Result<tenfold::Outputs, Error>| outputs.unwrap().array::<f32>(0).unwrap().sum();
    assert_eq!([(); 2].map(|()| value(model.run([&one]))), [1.0, 1.0]);
    assert_eq!(
        [(); 2].map(|()| value(interpreter.run([&one], &cx))),
        [1.0, 2.0]
    );
    interpreter.reset(0);
    assert_eq!(value(interpreter.run([&one], &cx)), 1.0);
}

struct Idle;

impl Delegate for Idle {
    fn name(&self) -> &str {
        "idle"
    }

    fn takes(&self, _: &StaticNode, _: &Trace) -> bool {
        false
    }

    fn compile(&self, _: &Partition<'_>, _: &RunContext) -> Result<Box<dyn Plan>, EvalError> {
        Err(EvalError::new("it took nothing"))
    }
}

#[test]
fn the_cpu_delegate_runs_last_and_is_not_listed() {
    for (options, listed, running) in [
        (Options::new(), 0, "cpu"),
        (Options::new().delegate(Arc::new(Idle)), 1, "cpu"),
        (Options::new().reference_only(true), 0, "reference"),
    ] {
        let mut interpreter = load_with(&options, "x: f32[n]; y = exp x; return y").interpreter();
        assert_eq!(interpreter.delegates().map_or(0, <[_]>::len), listed);
        interpreter.start_profile();
        interpreter
            .run([waves(&[100], 0)], &RunContext::default())
            .unwrap();
        assert_eq!(interpreter.take_profile().steps[0].delegate, running);
    }
    assert!(matches!(
        Options::new()
            .isa("mmx")
            .open(format!("{DIGITS}/model.onnx")),
        Err(Error::InvalidOption(_))
    ));
}
