//! Holds a plan that was made at one set of sizes, and bound to another, against one that was made there.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenfold_ir::{Datum, Dim, Module, RunContext, Type};
use tenfold_runtime::{Delegate, Interpreter, Program};

use crate::harness::{Case, filled};

/// A case with more elements is only run at its own sizes.
const MAX_RESIZED_LEN: usize = 20_000;

/// The same graph, with no size declared anywhere.
fn opened(module: &Module) -> Module {
    let mut module = module.clone();
    let graph = &mut module.functions[0].graph;
    for value in graph.values() {
        if let (None, Some(dtype), Some(rank)) = (
            graph.constant(value),
            graph.ty(value).dtype(),
            graph.ty(value).rank(),
        ) {
            graph.set_type(value, Type::tensor(dtype, vec![Dim::UNKNOWN; rank]));
        }
    }
    module
}

/// The inputs with each size `from` made `to`.
fn resized(inputs: &[Datum], from: usize, to: usize) -> Vec<Datum> {
    let resized = |(seed, input): (usize, &Datum)| {
        let tensor = input.as_tensor().unwrap();
        let shape = Vec::from_iter(
            tensor
                .shape()
                .iter()
                .map(|&size| if size == from { to } else { size }),
        );
        if shape == tensor.shape() {
            input.clone()
        } else {
            filled(seed, tensor.dtype(), &shape).into()
        }
    };
    inputs.iter().enumerate().map(resized).collect()
}

/// A plan must give the same bits, or the same error, whichever sizes it has seen before. `growths` make the other sizes.
pub fn check(
    case: &Case,
    delegates: &[Arc<dyn Delegate>],
    growths: &[fn(usize) -> usize],
) -> Vec<Datum> {
    let load = || {
        let builder = Program::builder(opened(&case.module));
        Interpreter::new(
            &delegates
                .iter()
                .cloned()
                .fold(builder, |builder, own| builder.delegate(own))
                .build()
                .unwrap(),
        )
    };
    let run = |interpreter: &mut Interpreter, inputs: &[Datum]| {
        let outputs = interpreter.run(
            &Vec::from_iter(inputs.iter().map(Into::into)),
            &RunContext::default(),
        );
        outputs.map_err(|error| error.to_string())
    };
    let mut used = load();
    let first =
        run(&mut used, &case.inputs).unwrap_or_else(|error| panic!("{error}, in {}", case.text));

    let tensors = || case.inputs.iter().filter_map(Datum::as_tensor);
    let sizes = BTreeSet::from_iter(
        tensors()
            .flat_map(|tensor| tensor.shape())
            .copied()
            .filter(|&size| size > 1),
    );
    for size in sizes
        .into_iter()
        .filter(|_| tensors().all(|tensor| tensor.len() <= MAX_RESIZED_LEN))
    {
        for grown in growths.iter().map(|grow| grow(size)) {
            let inputs = resized(&case.inputs, size, grown);
            let is_same = run(&mut used, &inputs) == run(&mut load(), &inputs);
            assert!(
                is_same,
                "a plan made at {size} is wrong at {grown}, in {}",
                case.text
            );
        }
    }
    first
}
