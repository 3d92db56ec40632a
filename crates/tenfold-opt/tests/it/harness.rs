//! Runs a pass under the validator, and compares the module's outputs before and after.

use std::collections::HashMap;

use tenfold_ir::testing::Checked;
use tenfold_ir::{DType, Datum, Dim, Module, Op, Pass, PassContext, RunContext, Symbol, Tensor};
use tenfold_ops::{CustomKernels, EvalError, Evaluator};
use tenfold_opt::Purpose;

pub const UNCHANGED: &str = "unchanged";

/// Seeded numbers.
pub struct Numbers(pub u64);

impl Numbers {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn tensor(&mut self, dtype: DType, shape: &[usize], is_wild: bool) -> Tensor {
        const WILD: [f64; 5] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 3e38];
        let element = |_| match dtype {
            DType::Bool => self.below(2) as f64,
            _ if !dtype.is_float() => self.below(600) as f64 - 300.0,
            _ if is_wild && self.below(3) == 0 => WILD[self.below(WILD.len())],
            _ => self.below(4000) as f64 / 1000.0 - 2.0,
        };
        let wide = Tensor::new(shape, (0..shape.iter().product()).map(element).collect()).unwrap();
        let cast = tenfold_ops::evaluate(
            &Op::Cast { to: dtype },
            &[Some(wide.into())],
            1,
            &RunContext::default(),
        );
        cast.unwrap()[0].as_tensor().unwrap().clone()
    }
}

/// Parses a module in which an input named `w…` stands for a constant of seeded numbers.
pub fn parse(text: &str) -> Module {
    let mut numbers = Numbers(1);
    let weight = |statement: &str| match statement.trim().split_once(": ") {
        Some((name, ty)) if name.starts_with('w') && !statement.contains('=') => {
            let graph: tenfold_ir::Graph = statement.parse().unwrap();
            let own = graph.ty(graph.inputs()[0]).as_tensor().unwrap();
            let tensor = numbers.tensor(own.dtype, &own.static_shape().unwrap(), false);
            format!("{name} = const {ty} {:?}", tensor.to_f64s().unwrap())
        }
        _ => statement.into(),
    };
    text.split(';')
        .map(weight)
        .collect::<Vec<_>>()
        .join(";")
        .parse()
        .unwrap()
}

/// The nodes that the pass with this name, or the `pipeline`, leaves.
#[track_caller]
pub fn check(pass: &str, text: &str) -> String {
    let before = parse(text);
    let found = tenfold_opt::passes()
        .into_iter()
        .find(|own| own.name() == pass);
    let pass = found.unwrap_or_else(|| {
        assert_eq!(pass, "pipeline");
        std::sync::Arc::new(tenfold_opt::pipeline())
    });
    let after = run_and_compare(&*pass, &before);
    if after.to_string() == before.to_string() {
        UNCHANGED.into()
    } else {
        summary(&after)
    }
}

/// The same, for a module that is run at once.
#[track_caller]
pub fn check_for_running(pass: &str, text: &str) -> String {
    PassContext::current()
        .with_config(Purpose::Run)
        .scope(|| check(pass, text))
        .unwrap()
}

#[track_caller]
pub fn run_and_compare(pass: &dyn Pass, before: &Module) -> Module {
    let mut after = before.clone();
    let mut run = || {
        Checked::new()
            .run(|| PassContext::current().run(pass, &mut after))
            .unwrap_or_else(|error| panic!("{error}\n{before}"))
    };
    let changed = run();
    assert!(
        !run(),
        "{} is not done after one run on\n{before}",
        pass.name()
    );
    assert_eq!(
        changed,
        after.to_string() != before.to_string(),
        "{} misreports its work on\n{before}",
        pass.name()
    );
    let is_exact = if pass.is_group() {
        PassContext::current().opt_level() < 2
    } else {
        pass.level() < 2
    };
    compare(before, &after, is_exact);
    after
}

/// Symbols take the sizes 0 to 3, all the same one for the seeds below 4.
fn inputs(module: &Module, seed: u64, is_wild: bool) -> Vec<Datum> {
    let graph = &module.main().unwrap().graph;
    let mut numbers = Numbers(seed);
    let symbols = graph
        .inputs()
        .iter()
        .flat_map(|&input| graph.ty(input).shape().unwrap())
        .flat_map(Dim::symbols);
    let sizes: HashMap<Symbol, usize> = symbols
        .map(|symbol| {
            (
                symbol,
                if seed < 4 {
                    seed as usize
                } else {
                    numbers.below(4)
                },
            )
        })
        .collect();
    let input = |&input| {
        let size = |dim: &Dim| {
            dim.substitute(&|symbol| sizes[symbol].into())
                .as_usize()
                .unwrap()
        };
        let shape: Vec<_> = graph.ty(input).shape().unwrap().iter().map(size).collect();
        Datum::from(numbers.tensor(graph.ty(input).dtype().unwrap(), &shape, is_wild))
    };
    graph.inputs().iter().map(input).collect()
}

fn evaluate(module: &Module, inputs: &[Datum]) -> Result<Vec<Datum>, EvalError> {
    Evaluator::new(module)
        .with_custom_kernels(kernels())
        .run(inputs.to_vec(), &RunContext::default())
}

/// Whether the module runs when all symbols are 2.
pub fn runs(module: &Module) -> bool {
    evaluate(module, &inputs(module, 2, false)).is_ok()
}

/// An exact pass must keep every bit, on NaNs, infinities and zeros too.
#[track_caller]
fn compare(before: &Module, after: &Module, is_exact: bool) {
    let mut compared = 0;
    for seed in 0..16 {
        let inputs = inputs(before, seed, is_exact && seed % 2 == 1);
        let Ok(expected) = evaluate(before, &inputs) else {
            continue;
        };
        let found = evaluate(after, &inputs)
            .unwrap_or_else(|error| panic!("{error} on {inputs:?}\n{before}\n{after}"));
        for (expected, found) in expected.iter().zip(&found) {
            let expected = expected.as_tensor().unwrap();
            let found = found.as_tensor().unwrap();
            assert!(
                agree(expected, found, is_exact),
                "{expected:?} became {found:?} on {inputs:?}\n{before}\n{after}"
            );
        }
        compared += 1;
    }
    assert!(compared > 0, "this module never runs:\n{before}");
}

fn kernels() -> CustomKernels {
    let mut kernels = CustomKernels::default();
    kernels.insert("", "Echo", |_, inputs, _| {
        Ok(inputs.iter().flatten().cloned().collect())
    });
    kernels
}

fn agree(expected: &Tensor, found: &Tensor, is_exact: bool) -> bool {
    if !expected.dtype().is_float()
        || (expected.dtype(), expected.shape()) != (found.dtype(), found.shape())
    {
        return expected == found;
    }
    let tolerance = if expected.dtype().bits() == 16 {
        1e-2
    } else {
        1e-4
    };
    expected
        .to_f64s()
        .unwrap()
        .into_iter()
        .zip(found.to_f64s().unwrap())
        .all(|(a, b)| {
            a.to_bits() == b.to_bits()
                || (a.is_nan() && b.is_nan())
                || (!is_exact && (a - b).abs() <= tolerance * (1.0 + a.abs()))
        })
}

/// The entry point's statements, without its inputs and without the elements of long constants.
fn summary(module: &Module) -> String {
    let graph = &module.main().unwrap().graph;
    let shorten = |line: &str| match line.split_once(" = const ") {
        Some((name, tensor)) if line.len() > 60 => {
            let ty = tensor
                .split_once("] ")
                .map_or(format!("[{}]", tensor.split(',').count()), |(ty, _)| {
                    format!("{ty}]")
                });
            format!("{name} = const {ty} ...")
        }
        _ => line.into(),
    };
    graph
        .to_string()
        .lines()
        .skip(graph.inputs().len())
        .map(shorten)
        .collect::<Vec<_>>()
        .join("\n")
}
