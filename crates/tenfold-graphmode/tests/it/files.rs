use std::fs;
use std::path::Path;

use tenfold_graphmode::{Program, Value, Weights};
use tenfold_ir::{DType, RunContext, Tensor};
use tenfold_ops::Evaluator;
use tenfold_tensor::files::read_npy;

use crate::{network, run_program};

fn field(tag: u8, content: &[u8]) -> Vec<u8> {
    [&[tag << 3 | 2, content.len() as u8], content].concat()
}

/// A checkpoint's entry for a vector of `length` floats, of which it holds these.
fn entry(name: &str, length: u8, values: &[f32]) -> Vec<u8> {
    let data: Vec<u8> = values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    let tensor = [vec![8, length], field(2, b"Float32"), field(3, &data)].concat();
    field(1, &[field(1, name.as_bytes()), field(2, &tensor)].concat())
}

fn refusal(init: &str, construct: &str, weights: Option<Weights>) -> String {
    let program = weights.into_iter().fold(
        Program::from_source(network(init, construct)),
        Program::weights,
    );
    program
        .compile(&[Value::tensor(DType::F32, &[1])])
        .unwrap_err()
        .message()
        .into()
}

#[test]
fn a_checkpoint_may_have_slices_scalars_and_a_checksum() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("weights.ckpt");
    let body = [
        entry("w", 2, &[2.0]),
        entry("w", 2, &[3.0]),
        entry("b", 0, &[0.5]),
        entry("step", 1, &[9.0]),
    ]
    .concat();
    let mut bytes = [
        &body[..],
        b"crc_num",
        &[0; 6],
        &crc32fast::hash(&body).to_be_bytes(),
    ]
    .concat();
    fs::write(&path, &bytes).unwrap();
    let source = network(
        "self.w, self.b = Parameter(ops.ones(2)), Parameter(0.0)",
        "return x * self.w + self.b",
    );
    let program = Program::from_source(source).weights(Weights::read(&path).unwrap());
    assert_eq!(run_program(&program, &[2.0]), "f32[2] [4.5, 6.5]");
    assert_eq!(
        program
            .compile(&[Value::tensor(DType::F32, &[1])])
            .unwrap()
            .surplus_weights,
        ["step"]
    );

    bytes[20] ^= 1;
    let damaged = folder.path().join("damaged.ckpt");
    fs::write(&damaged, &bytes).unwrap();
    assert!(
        Weights::read(&damaged)
            .unwrap_err()
            .message()
            .contains("checksum")
    );
}

#[test]
fn a_checkpoint_that_mindspore_saved_gives_mindspores_result() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved");
    let weights = Weights::read(folder.join("weights.ckpt")).unwrap();
    let program = Program::from_file(folder.join("model.py")).weights(weights);
    let compiled = program.compile(&[Value::tensor(DType::F32, &[4])]).unwrap();
    assert_eq!(compiled.surplus_weights, ["epoch_num", "note"]);

    let x = Tensor::vector(vec![1f32, -2.0, 0.5, -3.0]);
    let outputs = Evaluator::new(&compiled.module).run(vec![x.into()], &RunContext::default());
    let found = outputs.unwrap()[0].as_tensor().unwrap().to_f64s().unwrap();
    let expected = read_npy(folder.join("output.npy"))
        .unwrap()
        .to_f64s()
        .unwrap();
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found / expected - 1.0).abs() < 1e-5,
            "{found} is not {expected}"
        );
    }
}

#[test]
fn a_tensor_that_is_assigned_to_a_parameter_is_only_its_first_value() {
    let source = network(
        "self.w = Parameter(ops.ones(1))\nself.w = ops.ones(1) * 3",
        "return x * self.w",
    );
    assert_eq!(
        run_program(&Program::from_source(source.clone()), &[2.0]),
        "f32[1] [6.0]"
    );
    let weights = [("w", Tensor::vector(vec![5f32]))].into_iter().collect();
    assert_eq!(
        run_program(&Program::from_source(source).weights(weights), &[2.0]),
        "f32[1] [10.0]"
    );
}

#[test]
fn every_kind_of_line_break_is_a_line_feed_in_a_string() {
    let source = network(
        "self.text = \"\"\"a\nb\"\"\"",
        "return self.text.split('\\n')[0] == 'a', len(self.text)",
    );
    for line_break in ["\n", "\r\n", "\r"] {
        let program = Program::from_source(source.replace('\n', line_break));
        assert_eq!(run_program(&program, &[0.0]), "bool[] [1]; i64[] [11]");
    }
}

#[test]
fn every_misfit_is_in_one_message() {
    let weights = [
        ("fc.bias", Tensor::vector(vec![0f32; 3])),
        ("old", Tensor::scalar(0f32)),
    ]
    .into_iter()
    .collect();
    let expected = "the weights do not fit the network\nmissing: fc.weight f32[2, 1]\nmisshapen: fc.bias is f32[3], not f32[2]\nsurplus: old";
    assert_eq!(
        refusal("self.fc = nn.Dense(1, 2)", "return x", Some(weights)),
        expected
    );
}

#[test]
fn parameters_have_mindspores_names() {
    let init = "
self.p = Parameter(1.0, name='own')
self.late = nn.CellList()
self.late.append(nn.PReLU())
self.early = nn.SequentialCell(nn.ReLU(), nn.PReLU())
self.early.append(nn.PReLU())";
    let message = refusal(init, "return x", Some(Weights::default()));
    let names: Vec<_> = message
        .lines()
        .skip(1)
        .filter_map(|line| line.split(' ').nth(1))
        .collect();
    assert_eq!(names, ["own", "0.w", "early.1.w", "early.2.w"]);
}

#[test]
fn random_values_are_refused_only_if_the_result_needs_them() {
    assert!(
        refusal("self.fc = nn.Dense(1, 2)", "return self.fc(x)", None)
            .contains("random: fc.weight, fc.bias")
    );
    assert!(
        refusal(
            "self.all = [nn.Dense(1, 2)]",
            "return self.all[0](x)",
            Some(Weights::default())
        )
        .contains("plain list")
    );
    assert_eq!(
        crate::run(
            "self.fc, self.p = nn.Dense(1, 2), Parameter(3.0)",
            "return x * self.p",
            &[2.0]
        ),
        "f32[1] [6.0]"
    );
}

#[test]
fn sibling_modules_and_packages_are_imported() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("src")).unwrap();
    let files = [
        (
            "model.py",
            "\u{feff}from src.blocks import Scale as S\r\ndef make():\r\n\treturn S()\r\n",
        ),
        (
            "src/blocks.py",
            "import mindspore.nn\nfrom .config import *\nclass Scale(mindspore.nn.Cell):\n  def construct(self, x): return x * K",
        ),
        ("src/config.py", "K = 4"),
    ];
    files
        .iter()
        .for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    assert_eq!(
        run_program(
            &Program::from_file(folder.path().join("model.py")).class("make"),
            &[2.0]
        ),
        "f32[1] [8.0]"
    );
}

#[cfg(unix)]
#[test]
fn a_link_out_of_the_folder_is_not_followed() {
    let folder = tempfile::tempdir().unwrap();
    let elsewhere = tempfile::tempdir().unwrap();
    fs::write(elsewhere.path().join("other.py"), "K = 1").unwrap();
    std::os::unix::fs::symlink(
        elsewhere.path().join("other.py"),
        folder.path().join("other.py"),
    )
    .unwrap();
    fs::write(
        folder.path().join("model.py"),
        "import other\nrange(other.K)",
    )
    .unwrap();
    let error = Program::from_file(folder.path().join("model.py"))
        .compile(&[])
        .unwrap_err();
    assert!(
        error
            .message()
            .contains("'other', which is not in the program's folder"),
        "{error}"
    );
}
