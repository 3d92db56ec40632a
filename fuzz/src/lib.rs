//! What the fuzz targets share. An error is a good outcome for them: only a panic, an abort or a hang is a find.

use std::time::Duration;

use tenfold::ir::{Module, PassContext, Type, validate};
use tenfold::node::NodeGraph;
use tenfold::{Model, Options};
use tenfold_tflite::Dialect;

/// Larger inputs would only make the fuzzer slow.
const MAX_INPUT_ELEMENTS: usize = 1 << 15;

/// Makes a function of bytes a target. Built without `cargo fuzz`, it replays the files that its arguments name.
#[macro_export]
macro_rules! target {
    ($function:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            let _ = $function(bytes);
        });

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            std::env::args_os()
                .skip(1)
                .try_for_each(|path| std::fs::read(path).map(|bytes| _ = $function(&bytes)))
        }
    };
}

/// Takes a module through validation, the passes, both kinds of kernel, the node view and every writer.
pub fn exercise(module: Module) -> Option<()> {
    let violations = validate(&module);
    if let Some(violation) = violations.first() {
        drop(violation.to_string());
        return None;
    }
    module
        .functions
        .iter()
        .for_each(|function| drop(NodeGraph::of(function)));
    let options = Options::new()
        .threads(1)
        .timeout(Duration::from_millis(100))
        .max_memory(16 << 20);
    let plain = PassContext::new()
        .with_opt_level(0)
        .scope(|| options.clone().reference_only(true).load(module.clone()));
    let has_run = matches!(plain, Ok(Ok(model)) if run(&model));
    let model = options.load(module).ok()?;
    // The passes may bring to light a fault that would have failed every run.
    let violations = validate(model.module());
    assert!(
        !has_run || violations.is_empty(),
        "the passes broke the module: {violations:?}"
    );
    run(&model);
    drop(tenfold::onnx::to_bytes(model.module()));
    drop(tenfold_tflite::to_bytes(model.module(), Dialect::Circle));
    Some(())
}

fn run(model: &Model) -> bool {
    model
        .inputs()
        .iter()
        .all(|port| elements(&port.ty) <= MAX_INPUT_ELEMENTS)
        && model.generate_inputs().is_ok()
}

fn elements(ty: &Type) -> usize {
    match ty {
        Type::Sequence(item) | Type::Optional(item) => elements(item),
        _ => ty
            .shape()
            .into_iter()
            .flatten()
            .map(|size| size.as_usize().unwrap_or(4))
            .fold(1, usize::saturating_mul),
    }
}
