//! Seeded random graphs with dynamic sizes must compute the same once optimized, written and read back.
//!
//! `TENFOLD_RANDOM_GRAPHS=20000` runs more of them.

#![cfg(feature = "onnx")]

mod generator;
mod motifs;
mod random;

use random::Random;
use tenfold_ir::{Datum, Dim, Module, RunContext, Symbol, Tensor, Type, validate};

/// The values of the symbols `n` and `m`.
const SIZES: [(usize, usize); 4] = [(2, 5), (1, 1), (3, 2), (0, 3)];

fn size_at(dim: &Dim, (n, m): (usize, usize)) -> Option<usize> {
    let value_of = |symbol: &Symbol| match symbol {
        Symbol::Named(name) => Dim::from(if **name == *"n" { n } else { m }),
        _ => Dim::UNKNOWN,
    };
    dim.substitute(&value_of).as_usize()
}

fn input(ty: &Type, sizes: (usize, usize), random: &mut Random) -> Datum {
    let shape: Vec<usize> = ty
        .shape()
        .unwrap()
        .iter()
        .map(|dim| size_at(dim, sizes).unwrap())
        .collect();
    Tensor::new(
        &shape,
        (0..shape.iter().product())
            .map(|_| random.float())
            .collect(),
    )
    .unwrap()
    .into()
}

fn run(module: &Module, inputs: &[Datum]) -> Result<Vec<Tensor>, String> {
    let outputs = tenfold_ops::Evaluator::new(module).run(inputs.into(), &RunContext::default());
    Ok(outputs
        .map_err(|error| error.to_string())?
        .iter()
        .filter_map(Datum::as_tensor)
        .cloned()
        .collect())
}

fn compare(expected: &Tensor, found: &Tensor) -> Result<(), String> {
    let a = expected.to_f64s().unwrap();
    let b = found.to_f64s().unwrap();
    // Rewrites need not keep where an infinity or a NaN turns up.
    let is_finite = a.iter().all(|x| x.is_finite());
    let tolerance = 1e-3 * a.iter().fold(1.0, |largest, x| x.abs().max(largest));
    let is_close = !is_finite || a.iter().zip(&b).all(|(a, b)| (a - b).abs() <= tolerance);
    match is_close && (expected.dtype(), expected.shape()) == (found.dtype(), found.shape()) {
        true => Ok(()),
        false => Err(format!("expected {expected:?}, found {found:?}")),
    }
}

/// The type rules take a computed size in a `reshape` target as that size, although a 0 there copies the input's.
fn breaks_reshape_assumption(source: &Module, inputs: &[Datum]) -> bool {
    let mut probe = source.clone();
    let graph = &mut probe.functions[0].graph;
    let reshapes = graph
        .nodes(graph.root())
        .map(|node| graph.node(node))
        .filter(|node| node.op().name() == "reshape");
    let mut targets = Vec::new();
    let mut are_copies = Vec::new();
    for node in reshapes.filter(|node| graph.constant(node.input(1).unwrap()).is_none()) {
        let [x, target] = [0, 1].map(|index| node.input(index).unwrap());
        let pairs = graph
            .ty(x)
            .shape()
            .unwrap_or_default()
            .iter()
            .zip(graph.ty(target).elements().unwrap_or_default());
        are_copies.push(pairs.map(|(size, asked)| size == asked).collect::<Vec<_>>());
        targets.push(target);
    }
    graph.set_outputs(graph.root(), &targets);
    run(&probe, inputs)
        .unwrap()
        .iter()
        .zip(are_copies)
        .any(|(target, is_copy)| {
            target
                .to_i64s()
                .unwrap()
                .iter()
                .enumerate()
                .any(|(axis, &size)| size == 0 && is_copy.get(axis) != Some(&true))
        })
}

fn round_trip(optimized: &Module) -> Result<Module, String> {
    let bytes = tenfold_onnx::to_bytes(optimized).map_err(|error| error.to_string())?;
    let read = tenfold_onnx::read_bytes(bytes).map_err(|error| error.to_string())?;
    validate(&read)
        .first()
        .map_or(Ok(read), |violation| Err(violation.to_string()))
}

/// Gives the number of sizes at which the graph ran.
fn check(text: &str, random: &mut Random) -> Result<usize, String> {
    let source: Module = text.parse().unwrap();
    let graph = &source.functions[0].graph;
    let mut optimized = source.clone();
    let mut runs = 0;
    let outcome = tenfold_opt::optimize(&mut optimized).map_err(|error| error.to_string());
    let read = outcome.and_then(|_| round_trip(&optimized));
    for sizes in SIZES {
        let inputs: Vec<_> = graph
            .inputs()
            .iter()
            .map(|&value| input(graph.ty(value), sizes, random))
            .collect();
        // A graph need not suit every size: a window may not fit, for one.
        let Ok(expected) = run(&source, &inputs) else {
            continue;
        };
        if breaks_reshape_assumption(&source, &inputs) {
            continue;
        }
        let explain = |cause: String| format!("at {sizes:?}: {cause}\n{}", optimized.abridged());
        let found = read
            .clone()
            .and_then(|read| run(&read, &inputs))
            .map_err(explain)?;
        for ((expected, found), &output) in expected.iter().zip(&found).zip(graph.outputs()) {
            compare(expected, found).map_err(explain)?;
            let mut claims = graph
                .ty(output)
                .shape()
                .unwrap_or_default()
                .iter()
                .zip(expected.shape());
            if claims.any(|(dim, &size)| size_at(dim, sizes).is_some_and(|claimed| claimed != size))
            {
                return Err(explain(format!(
                    "{:?} is not {}",
                    expected.shape(),
                    graph.ty(output)
                )));
            }
        }
        runs += 1;
    }
    Ok(runs)
}

#[test]
fn random_graphs_compute_the_same_after_a_round_trip() {
    let count = std::env::var("TENFOLD_RANDOM_GRAPHS").map_or(200, |count| count.parse().unwrap());
    let mut runs = 0;
    let mut failures = Vec::new();
    for seed in 0..count {
        let mut random = Random::new(seed as u64);
        let text = generator::graph(&mut random);
        match check(&text, &mut random) {
            Ok(sizes) => runs += sizes,
            Err(cause) => failures.push(format!("seed {seed}:\n{text}\n{cause}")),
        }
    }
    failures.sort_by_key(String::len);
    assert!(
        failures.is_empty(),
        "{} failed, shortest first:\n{}",
        failures.len(),
        failures[..failures.len().min(8)].join("\n")
    );
    assert!(
        runs > 2 * count,
        "only {runs} runs of {count} graphs were compared"
    );
}
