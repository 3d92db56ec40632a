//! Bodies, calls, state, randomness and the limits of a run.

use std::time::Duration;

use tenfold_ir::{Datum, Interruption, Module, RunContext, Tensor};
use tenfold_ops::{CustomKernels, Evaluator};

use crate::{check, check_fails, run};

fn floats(datum: &Datum) -> Vec<f64> {
    datum.as_tensor().unwrap().to_f64s().unwrap()
}

#[test]
fn only_the_chosen_branch_runs() {
    check(
        "x = neg 2; y = if false then { a = div x, 0; return a } else { return x }; z = neg x",
        &["-2", "2"],
    );
}

#[test]
fn loops_stop_at_the_count_or_the_condition() {
    let nodes = |count: i64| {
        format!(
            "two = add 1, 1
            y, z = loop {count}, true, 1 body {{ i: i64[]; c: bool[]; v: i64[]; n = mul v, two; go = less n, 8; return go, n, i }}"
        )
    };
    check(&nodes(2), &["4", "[0, 1]"]);
    check(&nodes(100), &["8", "[0, 1, 2]"]);
    check(&nodes(0), &["1", "i64[0] []"]);
}

#[test]
fn scans_follow_their_axes_and_directions() {
    let nodes = "y, z = scan [0, 0], i64[2, 2] [1, 2, 3, 4] {scanned: 1, input_axes: [1], reverse_inputs: [true], output_axes: [-1]}
        body { s: i64[2]; x: i64[2]; n = add s, x; return n, n }";
    check(
        &nodes.replace('\n', " "),
        &["[3, 7]", "i64[2, 2] [2, 3, 4, 7]"],
    );
}

#[test]
fn calls_run_functions_to_a_bounded_depth() {
    check(
        r#"function twice { x: i64[]; y = add x, x; return y }; y: i64[] = call 4 {function: "twice"}"#,
        &["8"],
    );
    let endless = r#"function f { y: i64[] = call {function: "f"}; return y }; y: i64[] = call {function: "f"}"#;
    check_fails(endless, "nest more than");
}

#[test]
fn variables_outlive_a_run() {
    let text = r#"variable v: f32[] = 1.0
        a: f32[] = read_variable {variable: "v"}; b = add a, a; assign_variable b {variable: "v"}; return b"#;
    let module: Module = text.parse().unwrap();
    let mut evaluator = Evaluator::new(&module);
    let mut next = || floats(&evaluator.run(Vec::new(), &RunContext::default()).unwrap()[0]);
    assert_eq!([next(), next()], [[2.0], [4.0]]);
}

#[test]
fn random_numbers_depend_on_the_seed_the_stream_and_the_draw() {
    let draws = |text: &str, seed| {
        let module: Module = text.parse().unwrap();
        let mut evaluator = Evaluator::new(&module).with_seed(seed);
        [(); 2].map(|()| floats(&evaluator.run(Vec::new(), &RunContext::default()).unwrap()[0]))
    };
    let text = "y = random [4] {distribution: uniform, stream: 1}; return y";
    let [first, second] = draws(text, 0);
    assert_ne!(first, second);
    assert_ne!(first, draws(text, 1)[0]);
    assert_ne!(first, draws(&text.replace("stream: 1", "stream: 2"), 0)[0]);
    assert_eq!(
        [first, second],
        draws(
            &format!("other = random [9] {{distribution: normal, stream: 0}}; {text}"),
            0
        )
    );
    let seeded = text.replace("stream", "seed: 3.0, stream");
    assert_eq!(draws(&seeded, 0), draws(&seeded, 1));
}

#[test]
fn random_numbers_have_their_distribution() {
    let draw = |attributes: &str| {
        floats(
            &run(&format!(
                "y = random [10000] {{{attributes}, stream: 0}}; return y"
            ))
            .unwrap()[0],
        )
    };
    assert!(
        draw("distribution: uniform, dtype: bf16")
            .iter()
            .all(|x| (0.0..1.0).contains(x))
    );
    let normal = draw("distribution: normal, a: 5.0, b: 2.0");
    let moment = |power| normal.iter().map(|x| (x - 5.0).powi(power)).sum::<f64>() / 1e4;
    // Four standard errors each.
    assert!(
        moment(1).abs() < 0.08 && (moment(2) - 4.0).abs() < 0.23,
        "{} {}",
        moment(1),
        moment(2)
    );
}

#[test]
fn opaque_operators_need_a_custom_kernel() {
    let node = r#"y: i64[] = opaque 3 {domain: "mine", name: "Same"}"#;
    check_fails(node, r#"operator "Same" of domain "mine" has no kernel"#);
    let module: Module = format!("{node}; return y").parse().unwrap();
    let mut kernels = CustomKernels::default();
    kernels.insert("mine", "Same", |_, inputs, _| {
        Ok(inputs.iter().flatten().cloned().collect())
    });
    let outputs = Evaluator::new(&module)
        .with_custom_kernels(kernels)
        .run(Vec::new(), &RunContext::default());
    assert_eq!(outputs.unwrap(), [Tensor::scalar(3i64).into()]);
}

fn stop(text: &str, cx: RunContext) -> Option<Interruption> {
    Evaluator::new(&text.parse().unwrap())
        .run(Vec::new(), &cx)
        .err()
        .map(|error| error.interruption().unwrap().clone())
}

#[test]
fn an_endless_loop_stops_at_the_deadline() {
    let text = "y = loop _, true, 0 body { i: i64[]; c: bool[]; v: i64[]; return c, v }; return y";
    assert_eq!(
        stop(
            text,
            RunContext::default().with_timeout(Duration::from_millis(5))
        ),
        Some(Interruption::Timeout)
    );
}

#[test]
fn only_live_values_count_against_the_memory_limit() {
    let limit = || RunContext::default().with_memory_limit(10_000);
    let chain = "a = expand 1.0, [1000]; b = neg a; c = neg b; d = neg c; e = neg d";
    assert_eq!(stop(&format!("{chain}; return e"), limit()), None);
    assert!(matches!(
        stop(&format!("{chain}; return a, e"), limit()),
        Some(Interruption::MemoryLimit { .. })
    ));
    assert!(matches!(
        RunContext::default().filled_vec(1 << 60, 0u8),
        Err(Interruption::OutOfMemory { .. })
    ));
}
