//! Optimizing into a file, with a pass that is wrong on purpose.

use std::sync::Arc;

use tenfold::ir::{BinaryOp, Module, Op, Pass, PassContext, PassError};
use tenfold::runtime::{EvalError, Partition, Plan, StaticNode, Trace};
use tenfold::{Delegate, RunContext};
use tenfold::{Model, Optimizer, Options, Tensor, Verdict, Verification};

use crate::waves;

/// Takes subtraction to commute.
struct SwapOperands;

impl Pass for SwapOperands {
    fn name(&self) -> &str {
        "swap_operands"
    }

    fn run(&self, module: &mut Module, _: &PassContext) -> Result<bool, PassError> {
        let graph = &mut module.functions[0].graph;
        let is_unsorted = |&node: &_| {
            let node = graph.node(node);
            *node.op() == Op::binary(BinaryOp::Sub) && node.input(0) > node.input(1)
        };
        let Some(node) = graph.nodes(graph.root()).find(is_unsorted) else {
            return Ok(false);
        };
        graph.set_inputs(
            node,
            &[graph.node(node).input(1), graph.node(node).input(0)],
        );
        Ok(true)
    }
}

fn module(text: &str) -> Module {
    text.parse().unwrap()
}

#[test]
fn a_wrong_pass_is_named_and_left_out_and_the_file_is_right() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    let source = module(
        "x: f32[n]; same = identity x; square = mul same, same; y = sub square, x; return y",
    );
    let report = Optimizer::new()
        .pass(Arc::new(SwapOperands))
        .write(source, &path)
        .unwrap();

    assert_eq!(
        report
            .dropped_passes
            .iter()
            .map(|pass| &pass.name)
            .collect::<Vec<_>>(),
        ["swap_operands"]
    );
    assert!(report.is_verified());
    assert_eq!(
        report.after.operators.keys().collect::<Vec<_>>(),
        ["Mul", "Sub"]
    );
    let outputs = Model::open(&path)
        .unwrap()
        .run([Tensor::vector(vec![3.0f32])])
        .unwrap();
    assert_eq!(*outputs.tensor("y").unwrap(), Tensor::vector(vec![6.0f32]));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_model_that_cannot_run_is_written_as_not_verified() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    let mut source = module(
        r#"x: f32[n]; a = identity x; y: f32[n] = opaque a {domain: "mine", name: "Op"}; return y"#,
    );
    source.metadata.opsets.insert("mine".into(), 1);
    let report = Optimizer::new().write(source, &path).unwrap();
    assert!(
        matches!(&report.verdict, Verdict::Unknown(reason) if reason.contains("mine.Op")),
        "{report:?}"
    );
    assert_eq!(report.after.operators.keys().collect::<Vec<_>>(), ["Op"]);
    assert!(tenfold::read(path).is_ok());
}

#[test]
fn random_operators_draw_the_same_numbers_after_an_earlier_one_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    let source = module(
        "x: f32[4]; unused = random [4] {distribution: uniform, stream: 0}
        noise = random [4] {distribution: normal, stream: 1}; y = add x, noise; return y",
    );
    let report = Optimizer::new()
        .write(source, folder.path().join("model.onnx"))
        .unwrap();
    assert!(
        report.is_verified() && report.dropped_passes.is_empty(),
        "{report:?}"
    );
}

#[test]
fn inputs_that_do_not_fit_leave_the_old_file_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    std::fs::write(&path, "old").unwrap();
    let verification =
        Verification::new(Options::new()).inputs(vec![("x".into(), waves(&[2, 2], 0).into())]);
    let outcome = Optimizer::new()
        .verification(verification)
        .write(module("x: f32[n]; y = neg x; return y"), &path);
    assert!(
        outcome
            .unwrap_err()
            .to_string()
            .contains("expected f32[n], got f32[2, 2]")
    );
    assert_eq!(std::fs::read(path).unwrap(), b"old");
}

/// Takes nothing, and notes the rows of each product that it is offered.
#[derive(Default)]
struct RowCounter(std::sync::Mutex<Vec<usize>>);

impl Delegate for RowCounter {
    fn name(&self) -> &str {
        "counter"
    }

    fn takes(&self, node: &StaticNode, trace: &Trace) -> bool {
        if node.op == tenfold::ir::Op::MatMul {
            self.0.lock().unwrap().push(trace[node.outputs[0]].shape[0]);
        }
        false
    }

    fn compile(&self, _: &Partition<'_>, _: &RunContext) -> Result<Box<dyn Plan>, EvalError> {
        unreachable!("it takes nothing")
    }
}

#[test]
fn the_runtime_rewrites_neither_a_source_nor_a_model_at_level_0() {
    let text = "x: f32[8, 4]; w: f32[4, 4]; p = matmul x, w; y = gather p, 7; return y";
    let module = || text.parse::<tenfold::ir::Module>().unwrap();
    let rows = |work: &dyn Fn(Options)| {
        let counter = std::sync::Arc::new(RowCounter::default());
        work(Options::new().delegate(counter.clone()));
        let mut rows = counter.0.lock().unwrap().clone();
        rows.dedup();
        rows
    };
    let inputs = [crate::waves(&[8, 4], 0), crate::waves(&[4, 4], 1)];
    let run = |options: Options| drop(options.load(module()).unwrap().run(&inputs).unwrap());
    assert_eq!(rows(&run), [1]);
    assert_eq!(
        rows(&|options| tenfold::ir::PassContext::new()
            .with_opt_level(0)
            .scope(|| run(options))
            .unwrap()),
        [8]
    );
    assert_eq!(
        rows(&|options| drop(
            Verification::new(options)
                .compare(module(), module())
                .unwrap()
        )),
        [8, 1]
    );
}
