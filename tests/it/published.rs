//! What published Paddle and TFLite files need of the whole stack. The files are those of their readers' tests.

use tenfold::tensor::files::read_npz;
use tenfold::{Model, Options, RunContext, Tensor};

use crate::waves;

const PADDLE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../crates/tenfold-paddle/tests/models"
);
const TFLITE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../crates/tenfold-tflite/tests/models"
);

/// The arrays beside a Paddle model that are named after its inputs.
fn recorded_inputs(model: &Model, path: &str) -> Vec<Tensor> {
    let arrays = read_npz(std::path::Path::new(path).with_extension("npz")).unwrap();
    let named = |name: &str| {
        arrays
            .iter()
            .find(|(own, _)| own == name)
            .unwrap()
            .1
            .clone()
    };
    model
        .inputs()
        .iter()
        .map(|port| named(&port.name))
        .collect()
}

fn assert_close(found: &Tensor, expected: &Tensor) {
    assert_eq!(found.shape(), expected.shape());
    let [found, expected] = [found, expected].map(|own| own.to_f64s().unwrap());
    let is_close = |(a, b): (&f64, &f64)| {
        a == b || (a - b).abs() <= 1e-5 + 1e-4 * b.abs() || a.is_nan() && b.is_nan()
    };
    assert!(
        found.iter().zip(&expected).all(is_close),
        "{found:?}, expected {expected:?}"
    );
}

fn outputs(model: &Model, inputs: &[Tensor]) -> Vec<Tensor> {
    let outputs = model.run(inputs).unwrap().into_vec();
    outputs
        .iter()
        .map(|own| own.as_tensor().unwrap().clone())
        .collect()
}

#[test]
fn each_quantized_form_of_paddle_runs_on_the_integer_kernel() {
    for (name, layers) in [
        ("legacy/quantized_layers.pdmodel", 4),
        ("pir/quantized_layers.json", 3),
    ] {
        let path = format!("{PADDLE}/{name}");
        let model = Model::open(&path).unwrap();
        let inputs = recorded_inputs(&model, &path);
        let mut interpreter = model.interpreter();
        interpreter.start_profile();
        interpreter.run(&inputs, &RunContext::default()).unwrap();
        let plans = interpreter.take_profile().plans.concat();
        assert_eq!(plans.matches("= integer_conv(").count(), layers, "{plans}");
    }
}

#[test]
fn quantized_models_detectors_and_rare_operators_of_paddle_convert_to_onnx() {
    for family in ["quantized_layers", "regions", "rare", "changing_ranks"] {
        let path = format!("{PADDLE}/legacy/{family}.pdmodel");
        let source = Model::open(&path).unwrap();
        let onnx = tenfold::onnx::to_bytes(&tenfold::read(&path).unwrap()).unwrap();
        let inputs = recorded_inputs(&source, &path);
        let converted = outputs(&Model::from_bytes(onnx).unwrap(), &inputs);
        for (found, expected) in converted.iter().zip(&outputs(&source, &inputs)) {
            assert_close(found, expected);
        }
    }
}

#[test]
fn a_paddle_model_takes_another_size_than_it_declares_unless_its_shape_is_fixed() {
    for name in [
        "legacy/quantized_layers.pdmodel",
        "pir/quantized_layers.json",
    ] {
        let path = format!("{PADDLE}/{name}");
        let model = Model::open(&path).unwrap();
        assert_eq!(model.inputs()[0].ty.shape().unwrap()[2].as_usize(), Some(4));
        let fixed = Options::new()
            .shape("features", &[1, 8, 6, 5])
            .open(&path)
            .unwrap();
        let taller = [waves(&[1, 8, 6, 5], 0)];
        let results = outputs(&model, &taller);
        assert_eq!(results[0].shape(), [1, 4, 4, 3]);
        assert_eq!(results, outputs(&fixed, &taller));

        let others = [waves(&[2, 8, 3, 3], 0)];
        assert_eq!(outputs(&model, &others)[0].shape(), [2, 4, 1, 1]);
        assert!(fixed.run(&others).is_err());
        assert!(model.run([&waves(&[8, 4, 4], 0)]).is_err());
    }
}

#[test]
fn a_shape_resizes_a_fixed_tflite_input_as_an_interpreter_does() {
    let path = format!("{TFLITE}/classifier.tflite");
    let declared = Model::open(&path).unwrap();
    let images = [waves(&[2, 12, 10, 3], 0)];
    assert!(declared.run(&images).is_err());

    let mut interpreter = declared.interpreter();
    interpreter.resize_input(0, images[0].shape()).unwrap();
    interpreter.allocate_tensors().unwrap();
    interpreter.set_input(0, images[0].clone()).unwrap();
    interpreter.invoke().unwrap();

    let options = Options::new().shape(&declared.inputs()[0].name, images[0].shape());
    let resized = options.open(&path).unwrap();
    assert_eq!(resized.outputs()[0].ty.to_string(), "f32[2, 5]");
    assert_eq!(
        outputs(&resized, &images),
        [interpreter.output(0).unwrap().tensor]
    );
}

#[test]
fn custom_operators_and_narrow_weights_of_tflite_convert_to_onnx() {
    for name in [
        "landmarks",
        "rotations",
        "int4_blocks",
        "int2_channels",
        "narrow_rows",
    ] {
        let path = format!("{TFLITE}/{name}.tflite");
        let onnx = tenfold::onnx::to_bytes(&tenfold::read(&path).unwrap()).unwrap();
        let arrays = read_npz(format!("{TFLITE}/{name}.npz")).unwrap();
        let recorded = |role| {
            let own = arrays.iter().filter(|(name, _)| name.starts_with(role));
            Vec::from_iter(own.map(|(_, tensor)| tensor.clone()))
        };
        let converted = outputs(&Model::from_bytes(onnx).unwrap(), &recorded("input"));
        for (found, expected) in converted.iter().zip(&recorded("output")) {
            assert_close(found, expected);
        }
    }
}
