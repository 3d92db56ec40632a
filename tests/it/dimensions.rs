//! One name for different sizes, as exporters write it.

use tenfold::ir::Module;
use tenfold::{Model, Options};

use crate::waves;

/// A model that gives its inputs' sizes, where the file calls every one of them `n`.
fn file() -> Vec<u8> {
    let text =
        "a: f32[n, n]; b: f32[n]; s = shape a; t = shape b; y = concat s, t {axis: 0}; return y";
    tenfold::onnx::to_bytes(&text.parse::<Module>().unwrap()).unwrap()
}

#[test]
fn axes_with_one_name_may_differ() {
    let model = Model::from_bytes(file()).unwrap();
    let outputs = model.run([&waves(&[2, 3], 0), &waves(&[4], 0)]).unwrap();
    assert_eq!(
        outputs.array::<i64>("y").unwrap().as_slice().unwrap(),
        [2, 3, 4]
    );
    assert_eq!(model.inputs()[0].ty.to_string(), "f32[n, n]");
    assert_eq!(model.inputs()[1].dimension_names, [Some("n".into())]);
}

#[test]
fn a_name_fixes_every_axis_that_has_it_and_a_shape_its_own_first() {
    let types = |options: Options| {
        let model = options.open_bytes(file()).unwrap();
        model
            .inputs()
            .iter()
            .map(|input| input.ty.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(types(Options::new().dim("n", 5)), ["f32[5, 5]", "f32[5]"]);
    assert_eq!(
        types(Options::new().shape("b", &[5])),
        ["f32[5, 5]", "f32[5]"]
    );
    assert_eq!(
        types(Options::new().shape("a", &[2, 3])),
        ["f32[2, 3]", "f32[n]"]
    );
}
