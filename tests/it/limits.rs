//! The limits that stop a run, a fold and an endless loop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tenfold::ir::{Graph, Interruption, Module, Op, PassContext};
use tenfold::{
    Cancellation, Error, Interpreter, InterpreterError, Optimizer, Options, RunContext, Tensor,
    Verification,
};

use crate::{load, load_with, waves};

const ENDLESS: &str =
    "x: f32[1]; y = loop _, true, x body { i: i64[]; c: bool[]; a: f32[1]; b = sin a; return c, b }
    return y";

/// A product of two constants, whose fold takes long enough to look at the limits.
fn foldable() -> Module {
    let mut graph = Graph::new();
    let w = graph.add_constant(waves(&[200, 200], 0));
    let root = graph.root();
    let y = graph.at_end(root).op(Op::MatMul, &[w, w]).unwrap();
    graph.set_outputs(root, &[y]);
    Module::from_graph(graph)
}

fn stop<T>(outcome: Result<T, Error>) -> Option<Interruption> {
    outcome.err().map(|error| {
        error
            .interruption()
            .unwrap_or_else(|| panic!("{error}"))
            .clone()
    })
}

/// Says so only once, at the check after this many.
fn cancelled_after(checks: usize) -> RunContext {
    let count = Arc::new(AtomicUsize::new(0));
    RunContext::default().with_cancellation_check(move || count.fetch_add(1, Relaxed) == checks)
}

#[test]
fn a_run_stops_at_its_limits_and_the_next_one_works() {
    let mut interpreter = load("x: f32[n]; y = exp x; return y").interpreter();
    let x = waves(&[10_000], 0);
    let mut stop = |cx: RunContext| stop(interpreter.run([&x], &cx));
    let cancellation = Cancellation::default();
    cancellation.cancel();
    assert_eq!(
        stop(RunContext::default().with_timeout(Duration::ZERO)),
        Some(Interruption::Timeout)
    );
    assert_eq!(
        stop(RunContext::default().with_cancellation(&cancellation)),
        Some(Interruption::Cancelled)
    );
    assert!(matches!(
        stop(RunContext::default().with_memory_limit(1000)),
        Some(Interruption::MemoryLimit { .. })
    ));
    assert_eq!(stop(RunContext::default()), None);
}

#[test]
fn the_options_limit_each_run_anew() {
    let model = load_with(
        &Options::new().max_memory(50_000),
        "x: f32[n]; y = exp x; return y",
    );
    let kept = [(); 3].map(|()| model.run([waves(&[10_000], 0)]));
    assert!(kept.iter().all(Result::is_ok));
    assert!(matches!(
        stop(model.run([waves(&[20_000], 0)])),
        Some(Interruption::MemoryLimit { .. })
    ));
}

#[test]
fn a_kernel_s_scratch_space_counts_toward_the_memory_limit() {
    let text =
        "q: f32[1, 1, 2, 8]; k: f32[1, 1, n, 8]; y = attention q, k, k {scale: 1.0}; return y";
    let model = load_with(&Options::new().max_memory(1 << 20), text);
    let attend = |keys| stop(model.run([waves(&[1, 1, 2, 8], 0), waves(&[1, 1, keys, 8], 1)]));
    assert!(matches!(
        attend(50_000),
        Some(Interruption::MemoryLimit { .. })
    ));
    assert_eq!(attend(2000), None);
}

#[test]
fn another_thread_cancels_an_endless_loop() {
    let cancellation = Cancellation::default();
    let options = Options::new().limits(RunContext::default().with_cancellation(&cancellation));
    let model = load_with(&options, ENDLESS);
    let mut interpreter =
        Interpreter::from_bytes(ENDLESS.as_bytes().to_vec(), Some(options), None).unwrap();
    interpreter.allocate_tensors().unwrap();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| stop(model.run([Tensor::vector(vec![1.0f32])])));
        cancellation.cancel();
        assert_eq!(run.join().unwrap(), Some(Interruption::Cancelled));
    });
    assert!(matches!(
        interpreter.invoke(),
        Err(InterpreterError::FailedToInvoke(_))
    ));
}

#[test]
fn a_timeout_stops_a_fold_and_nothing_is_written() {
    let fold = tenfold::opt::passes()
        .into_iter()
        .find(|pass| pass.name() == "fold_constants")
        .unwrap();
    let folds = |cx| {
        fold.run(&mut foldable(), &PassContext::new().with_config(cx))
            .unwrap()
    };
    assert!(
        folds(RunContext::default()) && !folds(RunContext::default().with_timeout(Duration::ZERO))
    );

    let options = Options::new().timeout(Duration::ZERO);
    assert_eq!(stop(options.load(foldable())), Some(Interruption::Timeout));
    let folder = tempfile::tempdir().unwrap();
    let optimizer = Optimizer::new()
        .verification(Verification::new(options))
        .verify(false);
    let outcome = optimizer.write(foldable(), folder.path().join("model.onnx"));
    assert_eq!(stop(outcome), Some(Interruption::Timeout));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_fold_past_the_memory_limit_is_left_out() {
    let nodes = |options: Options| {
        let model = load_with(&options, "y = range 0.0, 1000.0, 1.0; return y");
        let graph = &model.module().functions[0].graph;
        graph.nodes(graph.root()).count()
    };
    assert_eq!(
        [Options::new(), Options::new().max_memory(1000)].map(nodes),
        [0, 1]
    );
}

/// A warm run of one of these makes at most four checks between its steps.
#[test]
fn one_long_step_is_stopped_in_its_course() {
    let cases = [
        ("x: f32[2048, 2048]; y = matmul x, x; return y", &[2048, 2048][..]),
        ("x: f32[1, 1, 12000, 32]; y = attention x, x, x {scale: 0.1}; return y", &[1, 1, 12000, 32]),
        (
            "x: f32[1, 16, 256, 256]; boxes = expand [0.0, 0.0, 255.0, 255.0], [1500, 4]; images = expand 0, [1500]
            y = roi_align x, boxes, images {kind: average, height: 1, width: 1}; return y",
            &[1, 16, 256, 256],
        ),
    ];
    for (text, shape) in cases {
        let mut interpreter = load_with(&Options::new().threads(1), text).interpreter();
        let x = waves(shape, 0);
        let whole = interpreter
            .run([&x], &RunContext::default())
            .unwrap()
            .into_vec();
        assert_eq!(
            stop(interpreter.run([&x], &cancelled_after(5))),
            Some(Interruption::Cancelled)
        );
        assert_eq!(
            interpreter
                .run([&x], &cancelled_after(usize::MAX))
                .unwrap()
                .into_vec(),
            whole
        );
    }
}
