//! Quantizes small seeded networks, and measures the written files on inputs that the quantizer has not seen.

use std::path::PathBuf;

use tempfile::TempDir;
use tenfold::ir::Module;
use tenfold::opt::verify::Inputs;
use tenfold::{DType, Deviation, Options, Port, Tensor, Verification};
use tenfold_quantize::{Error, Precision, Quantizer, Report, To};

/// Numbers from -1 to 1.
fn numbers(seed: u64, len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| 2.0 * random.f32() - 1.0).collect()
}

fn weight(name: &str, shape: &[usize]) -> String {
    let seed = name.bytes().map(u64::from).sum();
    format!(
        "{name} = const f32{shape:?} {:?}",
        numbers(seed, shape.iter().product())
    )
}

fn network(input: &str, weights: &[(&str, &[usize])], nodes: &str) -> Module {
    let weights = Vec::from_iter(weights.iter().map(|(name, shape)| weight(name, shape)));
    format!("x: f32{input}; {}; {nodes}; return y", weights.join("; "))
        .parse()
        .unwrap()
}

fn convolutional() -> Module {
    network(
        "[n, 4, 4, 4]",
        &[
            ("a", &[8, 4, 3, 3]),
            ("ab", &[8]),
            ("d", &[8, 1, 3, 3]),
            ("fc", &[5, 8]),
            ("fb", &[5]),
        ],
        "c = conv x, a, ab {window: {pads: [1, 1, 1, 1]}}; r = relu c
        e = conv r, d {groups: 8, window: {pads: [1, 1, 1, 1]}}; s = add e, r; t = relu s
        p = global_pool t {kind: average}; f = flatten p; y = gemm f, fc, fb {transpose_b: true}",
    )
}

fn dense() -> Module {
    network(
        "[n, 64]",
        &[("a", &[64, 32]), ("ab", &[32]), ("second", &[32, 16])],
        "p = matmul x, a; s = add p, ab; g = gelu s; y = matmul g, second",
    )
}

/// Neighbours are alike, as in real data, and one feature is far larger than the rest.
fn sample(module: &Module, seed: u64) -> Inputs {
    let port = &Port::inputs_of(module)[0];
    let shape = Vec::from_iter(
        port.ty
            .shape()
            .unwrap()
            .iter()
            .map(|size| size.as_usize().unwrap_or(6)),
    );
    let noise = numbers(1000 + seed, shape.iter().product::<usize>() + 8);
    let mut all = Vec::from_iter(noise.windows(9).map(|near| near.iter().sum::<f32>()));
    if shape.len() == 2 {
        all.iter_mut()
            .step_by(64)
            .for_each(|own| *own = *own * 5.0 + 40.0);
    }
    vec![("x".into(), Tensor::new(&shape, all).unwrap().into())]
}

fn with_samples(module: &Module) -> Quantizer {
    Quantizer::new().samples(Vec::from_iter((0..24).map(|seed| sample(module, seed))))
}

struct Written {
    report: Report,
    path: PathBuf,
    /// On other inputs.
    error: f64,
    _folder: TempDir,
}

fn write(quantizer: Quantizer, module: &Module, name: &str) -> Result<Written, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    let outcome = quantizer.write(module.clone(), &path);
    assert_eq!(
        folder.path().read_dir().unwrap().count(),
        usize::from(outcome.is_ok())
    );
    let report = outcome?;
    let measure = |seed| {
        let verification = Verification::new(Options::new()).inputs(sample(module, seed));
        verification
            .measure(module.clone(), tenfold::read(&path).unwrap(), false)
            .unwrap()
            .outputs[0]
            .1
    };
    let error = (100..106).map(measure).sum::<Deviation>().error();
    Ok(Written {
        report,
        path,
        error,
        _folder: folder,
    })
}

#[test]
fn every_format_meets_the_budget_in_integers() {
    for module in [convolutional(), dense()] {
        for name in ["m.onnx", "m.tflite", "m.circle"] {
            let written = write(with_samples(&module).max_error(0.05), &module, name).unwrap();
            assert!(
                written.report.wider.is_empty(),
                "{name}: {:?}",
                written.report
            );
            assert!(
                (1e-4..0.05).contains(&written.error),
                "{name}: {}",
                written.error
            );
        }
    }
}

#[test]
fn a_tighter_budget_widens_layers() {
    let module = convolutional();
    let loose = write(with_samples(&module).max_error(0.05), &module, "m.onnx").unwrap();
    let budget = 0.6 * loose.error;
    let tight = write(with_samples(&module).max_error(budget), &module, "m.onnx").unwrap();
    assert!(!tight.report.wider.is_empty() && tight.report.error().unwrap() <= budget);
    assert!(tight.error < 0.75 * loose.error);
}

#[test]
fn a_layer_that_bytes_would_ruin_gets_halves() {
    // The large layer hardly shows in the output.
    let module = network(
        "[n, 64]",
        &[("a", &[64, 32]), ("second", &[32, 4]), ("small", &[64, 4])],
        "r = tanh x; p = matmul r, a; t = tanh p; q = matmul t, second; u = tanh q
        faint = mul u, 1e-4; s = matmul x, small; y = add s, faint",
    );
    for name in ["m.onnx", "m.tflite"] {
        let written = write(with_samples(&module).max_error(5e-4), &module, name).unwrap();
        let wider = Vec::from_iter(written.report.wider.iter().map(|own| own.precision));
        assert_eq!(wider, [Precision::Weights16], "{name}");
        assert!(written.error < 5e-4, "{name}: {}", written.error);
    }
}

#[test]
fn a_budget_out_of_reach_writes_nothing_and_blames_layers() {
    let module = dense();
    let Err(Error::OverBudget {
        reached, layers, ..
    }) = write(with_samples(&module).max_error(1e-6), &module, "m.onnx")
    else {
        panic!("it was not refused for its budget");
    };
    assert!(reached > 1e-6 && layers.len() == 2, "{reached} {layers:?}");
}

#[test]
fn samples_let_four_bit_weights_make_up_for_each_other() {
    let module = network(
        "[n, 64]",
        &[("a", &[64, 32]), ("ab", &[32])],
        "p = matmul x, a; y = add p, ab",
    );
    for name in ["m.onnx", "m.tflite"] {
        let plain = write(Quantizer::new().to(To::Int4), &module, name).unwrap();
        let calibrated = write(
            with_samples(&module).to(To::Int4).max_error(0.5),
            &module,
            name,
        )
        .unwrap();
        assert!(
            calibrated.error < 0.5 * plain.error,
            "{} and {}",
            calibrated.error,
            plain.error
        );
        assert!(plain.report.samples == 0 && calibrated.report.file_bytes < 64 * 32 * 4 / 3);
    }
}

#[test]
fn weights_that_would_overflow_halves_stay_floats() {
    let large = "y = matmul p, f32[2, 1] [1e6, 1] @large";
    let module = network(
        "[n, 64]",
        &[("a", &[64, 2])],
        &format!("p0 = matmul x, a; p = tanh p0; {large}"),
    );
    let written = write(Quantizer::new().to(To::F16), &module, "m.onnx").unwrap();
    let wider = Vec::from_iter(
        written
            .report
            .wider
            .iter()
            .map(|own| (own.name.as_str(), own.precision)),
    );
    assert_eq!(wider, [("large", Precision::Float)]);
    assert!(written.error < 0.01);
}

#[test]
fn integers_alone_leave_no_float_or_name_what_would() {
    let module = convolutional();
    let written = write(
        with_samples(&module).integer_only(true).max_error(0.05),
        &module,
        "m.tflite",
    )
    .unwrap();
    let read = tenfold::read(&written.path).unwrap();
    let ports = [Port::inputs_of(&read), Port::outputs_of(&read)].concat();
    assert!(ports.iter().all(|port| port.ty.dtype() == Some(DType::I8)) && written.error < 0.05);

    let module = network("[n, 64]", &[("a", &[64, 8])], "p = matmul x, a; y = neg p");
    let error = write(
        with_samples(&module).integer_only(true).max_error(0.5),
        &module,
        "m.tflite",
    )
    .err()
    .unwrap();
    assert!(error.to_string().contains("no form in integers"), "{error}");
}

#[test]
fn a_faulty_sample_or_setting_gets_its_cause() {
    let module = dense();
    let with_last = |tensor: Tensor| {
        Quantizer::new().samples(vec![
            sample(&module, 0),
            sample(&module, 1),
            vec![("x".into(), tensor.into())],
        ])
    };
    for (quantizer, cause) in [
        (
            with_last(Tensor::new(&[1, 64], vec![f32::NAN; 64]).unwrap()),
            "sample \"2\" cannot be used: its input \"x\" holds NaN",
        ),
        (
            with_last(Tensor::new(&[1, 3], vec![0f32; 3]).unwrap()),
            "sample \"2\" cannot be used",
        ),
        (
            Quantizer::new().samples(vec![sample(&module, 0)]),
            "at least two samples",
        ),
        (Quantizer::new().max_error(0.1), "only with samples"),
        (with_samples(&module).max_error(f64::NAN), "above 0"),
        (
            with_samples(&module).integer_only(true),
            "only TFLite and Circle",
        ),
    ] {
        let error = write(quantizer, &module, "m.onnx")
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_value_that_keeps_its_name_keeps_its_meaning() {
    for module in [convolutional(), dense()] {
        let written = write(with_samples(&module).max_error(0.05), &module, "m.onnx").unwrap();
        let verification = Verification::new(Options::new()).inputs(sample(&module, 100));
        let quantized = tenfold::read(&written.path).unwrap();
        let layers = verification
            .measure(module, quantized, true)
            .unwrap()
            .layers;
        let is_close = |(_, own): &(String, Deviation)| own.error() < 0.05;
        assert!(
            layers.len() > 1 && layers.iter().all(is_close),
            "{layers:?}"
        );
    }
}
