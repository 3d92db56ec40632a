//! Models that Paddle exported, against the answers that it gave. `models/generate.py` makes them.

use std::path::{Path, PathBuf};

use tenfold_ir::{Datum, RunContext, Tensor, validate};
use tenfold_ops::Evaluator;
use tenfold_tensor::files::read_npz;

fn model(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/models")
        .join(name)
}

fn agrees(found: &Tensor, expected: &Tensor) -> bool {
    let is_close = |(a, b): (f64, f64)| {
        a == b
            || a.is_nan() && b.is_nan()
            || b.is_finite() && (a - b).abs() <= 1e-5 + 1e-4 * b.abs()
    };
    let values_agree = || match expected.dtype().is_float() {
        true => found
            .to_f64s()
            .unwrap()
            .into_iter()
            .zip(expected.to_f64s().unwrap())
            .all(is_close),
        false => found == expected,
    };
    found.dtype() == expected.dtype() && found.shape() == expected.shape() && values_agree()
}

fn check(family: &str) {
    for path in [
        format!("pir/{family}.json"),
        format!("legacy/{family}.pdmodel"),
    ]
    .map(|name| model(&name))
    {
        let module = tenfold_paddle::read(&path).unwrap();
        assert_eq!(validate(&module).first().map(ToString::to_string), None);
        let mut arrays = read_npz(path.with_extension("npz")).unwrap();
        let graph = &module.functions[0].graph;
        let mut take = |name| {
            arrays
                .remove(
                    arrays
                        .iter()
                        .position(|(own, _)| Some(&**own) == name)
                        .unwrap(),
                )
                .1
                .into()
        };
        let inputs = graph
            .inputs()
            .iter()
            .map(|&input| take(graph.value(input).name()))
            .collect();
        let outputs = Evaluator::new(&module)
            .run(inputs, &RunContext::default())
            .unwrap();
        assert_eq!(outputs.len(), arrays.len());
        for (found, (case, expected)) in outputs.iter().zip(&arrays) {
            let Datum::Tensor(found) = found else {
                panic!("{case} is no tensor")
            };
            assert!(
                agrees(found, expected),
                "{path:?}, {case}: {:?}, expected {:?}",
                found.to_f64s(),
                expected.to_f64s()
            );
        }
    }
}

macro_rules! families {
    ($($family:ident)*) => {$(
        #[test]
        fn $family() {
            check(stringify!($family));
        }
    )*};
}

families!(elementwise windows layers movement detection control edges open_ranks);
families!(changing_ranks rare regions quantized quantized_layers);

#[test]
fn a_run_is_refused_if_a_rank_that_an_operator_needs_is_not_the_stated_one() {
    for name in ["pir/stated_ranks.json", "legacy/stated_ranks.pdmodel"] {
        let module = tenfold_paddle::read(model(name)).unwrap();
        let run = |batch: usize| {
            let image = Tensor::new(&[batch, 2, 3, 3], vec![0f32; batch * 18]).unwrap();
            Evaluator::new(&module).run(vec![image.into()], &RunContext::default())
        };
        assert_eq!(run(2).unwrap()[0].as_tensor().unwrap().shape(), [2, 18]);
        assert!(
            run(1)
                .unwrap_err()
                .to_string()
                .contains("squeeze meets a dynamic size of 1")
        );
    }
}

#[test]
fn a_folder_stands_for_the_one_model_in_it() {
    let folder = tempfile::tempdir().unwrap();
    let add =
        |source: &str, name: &str| std::fs::copy(model(source), folder.path().join(name)).unwrap();
    let refusal = || tenfold_paddle::read(folder.path()).unwrap_err().to_string();
    std::fs::write(folder.path().join("tokenizer.json"), "{}").unwrap();
    assert!(refusal().contains("holds no Paddle model"));
    add("legacy/layers.pdmodel", "inference.pdmodel");
    assert!(refusal().contains("inference.pdiparams"));
    add("legacy/layers.pdiparams", "inference.pdiparams");
    assert!(tenfold_paddle::read(folder.path()).is_ok());
    add("pir/control.json", "other.json");
    assert!(refusal().contains("several"));
}

#[test]
fn weights_must_be_the_programs_own() {
    let [program, weights] = ["legacy/layers.pdmodel", "legacy/layers.pdiparams"]
        .map(|name| std::fs::read(model(name)).unwrap());
    let refusal = |weights: Option<Vec<u8>>| {
        tenfold_paddle::read_bytes(&program, weights.map(Into::into))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(None).contains("needs the weights"));
    assert!(refusal(Some(weights[..weights.len() - 1].to_vec())).contains("ends early"));
    assert!(refusal(Some([&weights[..], &[0]].concat())).contains("1 bytes follow"));
}

/// Changes digits in JSON and small bytes in protobuf, so that many of the files still parse.
#[test]
fn a_damaged_program_is_read_or_refused_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(7);
    let rounds = std::env::var("DAMAGE_ROUNDS").map_or(8, |rounds| rounds.parse().unwrap());
    let mut refused = 0;
    for family in ["windows", "layers", "movement", "detection", "control"] {
        for (name, range) in [
            (format!("pir/{family}.json"), b'0'..=b'9'),
            (format!("legacy/{family}.pdmodel"), 0..=7),
        ] {
            let bytes = std::fs::read(model(&name)).unwrap();
            let weights = std::fs::read(model(&name).with_extension("pdiparams")).ok();
            let places: Vec<usize> = (0..bytes.len())
                .filter(|&place| range.contains(&bytes[place]))
                .collect();
            for _ in 0..rounds {
                let mut damaged = bytes.clone();
                (0..2).for_each(|_| {
                    damaged[places[random.usize(..places.len())]] = random.u8(range.clone())
                });
                let outcome = tenfold_paddle::read_bytes(&damaged, weights.clone().map(Into::into));
                refused += usize::from(!outcome.is_ok_and(|module| validate(&module).is_empty()));
            }
        }
    }
    assert!(refused > rounds, "only {refused} were refused");
}
