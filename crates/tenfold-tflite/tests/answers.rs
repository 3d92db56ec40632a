//! Files that the real tools made, against their engines' answers. The scripts in `models` make them.

use std::path::{Path, PathBuf};

use tenfold_ir::{DType, Module, RunContext, Tensor, validate};
use tenfold_ops::Evaluator;
use tenfold_tensor::files::read_npz;
use tenfold_tflite::{Dialect, ListedTensor};

fn model(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/models");
    folder.join(name)
}

fn agrees(found: &Tensor, expected: &Tensor) -> bool {
    let (Ok(numbers), Ok(wanted)) = (found.as_slice::<f32>(), expected.as_slice::<f32>()) else {
        return found == expected;
    };
    let is_close = |(a, b): (&f32, &f32)| a == b || (a - b).abs() <= 1e-5 + 1e-4 * b.abs();
    found.shape() == expected.shape() && numbers.iter().zip(wanted).all(is_close)
}

/// Makes the recorded runs, one after another.
fn assert_answers(module: &Module, name: &str) {
    assert_eq!(validate(module).first().map(ToString::to_string), None);
    let arrays = read_npz(model(name).with_extension("npz")).unwrap();
    let of_run = |role: &str, run: usize| {
        let prefix = format!("{role} {run} ");
        let own = arrays.iter().filter(|(name, _)| name.starts_with(&prefix));
        Vec::from_iter(own.map(|(_, tensor)| tensor.clone()))
    };
    let mut evaluator = Evaluator::new(module);
    for run in (0..).take_while(|&run| run == 0 || !of_run("input", run).is_empty()) {
        let inputs = of_run("input", run).into_iter().map(Into::into).collect();
        let outputs = evaluator.run(inputs, &RunContext::default()).unwrap();
        let expected = of_run("output", run);
        assert_eq!(outputs.len(), expected.len());
        for (place, (found, expected)) in outputs.iter().zip(&expected).enumerate() {
            let found = found.as_tensor().unwrap();
            let [numbers, wanted] = [found, expected].map(Tensor::to_f64s);
            assert!(
                agrees(found, expected),
                "run {run}, output {place}: {numbers:?}, expected {wanted:?}"
            );
        }
    }
}

/// The file gives its answers, and so does the one that is written from it.
fn check(name: &str) {
    let bytes = std::fs::read(model(name)).unwrap();
    let dialect = Dialect::of(&bytes).unwrap();
    let module = tenfold_tflite::read_bytes(bytes).unwrap();
    assert_answers(&module, name);
    let written = tenfold_tflite::to_bytes(&module, dialect).unwrap();
    assert_answers(&tenfold_tflite::read_bytes(written).unwrap(), name);
}

macro_rules! models {
    ($extension:literal: $($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(concat!(stringify!($name), ".", $extension));
        }
    )*};
}

models!("tflite": multi_add classifier history draws);
models!("tflite": int4_blocks int4_channels int2_channels narrow_rows);
models!("tflite": elementwise gathers scatters windows bits cases growth rotations landmarks);
models!("circle": block);

#[test]
fn weights_in_blocks_are_written_as_they_came_in_either_format() {
    let name = "int4_blocks.tflite";
    let module = tenfold_tflite::read(model(name)).unwrap();
    for dialect in [Dialect::Tflite, Dialect::Circle] {
        let written = tenfold_tflite::to_bytes(&module, dialect).unwrap();
        let listed = tenfold_tflite::list_tensors(&written.clone().into()).unwrap();
        let is_nibbles = |tensor: &&ListedTensor| tensor.dtype == Some(DType::I4);
        assert_eq!(listed[0].tensors.iter().filter(is_nibbles).count(), 2);
        assert_answers(&tenfold_tflite::read_bytes(written).unwrap(), name);
    }
}

#[test]
fn a_case_is_written_as_one_operator() {
    let module = tenfold_tflite::read(model("cases.tflite")).unwrap();
    let counts = tenfold_tflite::operator_counts(&module, Dialect::Tflite).unwrap();
    assert_eq!(
        (counts["STABLEHLO_CASE"], counts.values().sum::<usize>()),
        (1, 5)
    );
}

#[test]
fn a_damaged_file_is_read_or_refused_without_a_panic() {
    let mut refused = 0;
    for name in [
        "gathers",
        "scatters",
        "windows",
        "bits",
        "narrow_rows",
        "landmarks",
    ] {
        let bytes = std::fs::read(model(name).with_extension("tflite")).unwrap();
        // Small numbers are axes, sizes and indices.
        let places = (0..bytes.len()).filter(|&place| (1..=5).contains(&bytes[place]));
        for (turn, place) in places.step_by(5).enumerate() {
            let mut damaged = bytes.clone();
            damaged[place] = [0, 3, 127, 255][turn % 4];
            refused += usize::from(tenfold_tflite::read_bytes(damaged).is_err());
        }
    }
    assert!(refused > 0);
}
