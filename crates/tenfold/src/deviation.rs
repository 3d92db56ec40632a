//! How far a lossy model's answers lie from its source's.

use std::collections::HashMap;
use std::iter::Sum;

use tenfold_ir::layout::moved_name;
use tenfold_ir::{Function, Module, Op, PassContext, Type, ValueId};
use tenfold_tensor::Tensor;

use crate::{Error, Model, Verification};

/// The sums that compare some numbers with those that they should be. Those of several samples add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Deviation {
    expected: f64,
    found: f64,
    product: f64,
    difference: f64,
}

/// What [`Verification::measure`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Deviations {
    /// Each output, by the source's name for it.
    pub outputs: Vec<(String, Deviation)>,
    /// The inner values that both models have a name for, in the source's order, if they were asked for.
    pub layers: Vec<(String, Deviation)>,
}

impl Deviation {
    /// Each tensor comes with its type, which may have a scale. Another shape, or another NaN or infinity, is an infinite
    /// error.
    pub fn between(expected: (&Tensor, &Type), found: (&Tensor, &Type)) -> Deviation {
        let mut sums = Deviation::default();
        let numbers = real_numbers(expected).zip(real_numbers(found));
        let Some((wanted, got)) = numbers.filter(|_| expected.0.shape() == found.0.shape()) else {
            sums.difference = if expected.0 == found.0 {
                0.0
            } else {
                f64::INFINITY
            };
            return sums;
        };
        for (a, b) in wanted.into_iter().zip(got) {
            if a.is_finite() && b.is_finite() {
                sums.expected += a * a;
                sums.found += b * b;
                sums.product += a * b;
                sums.difference += (a - b) * (a - b);
            } else if a != b && !(a.is_nan() && b.is_nan()) {
                sums.difference = f64::INFINITY;
            }
        }
        sums
    }

    /// The L2 norm of the difference, over that of the expected numbers.
    pub fn error(self) -> f64 {
        if self.difference == 0.0 {
            0.0
        } else {
            (self.difference / self.expected).sqrt()
        }
    }

    /// The cosine of the angle between the two. It is 1 if they are equal, and 0 if only one is all zeros.
    pub fn cosine(self) -> f64 {
        match (self.expected * self.found).sqrt() {
            _ if self.difference == 0.0 => 1.0,
            0.0 => 0.0,
            lengths => self.product / lengths,
        }
    }

    /// The sum of the squares of the expected numbers.
    pub fn signal(self) -> f64 {
        self.expected
    }

    /// The sum of the squares of the differences.
    pub fn noise(self) -> f64 {
        self.difference
    }
}

impl Sum for Deviation {
    fn sum<I: Iterator<Item = Deviation>>(all: I) -> Deviation {
        all.fold(Deviation::default(), |a, b| Deviation {
            expected: a.expected + b.expected,
            found: a.found + b.found,
            product: a.product + b.product,
            difference: a.difference + b.difference,
        })
    }
}

fn real_numbers((tensor, ty): (&Tensor, &Type)) -> Option<Vec<f64>> {
    let mut numbers = tensor.to_f64s().ok()?;
    if let Some(own) = ty.as_tensor().and_then(|ty| ty.quantization.as_ref()) {
        let run: usize = tensor.shape().iter().skip(own.axis + 1).product();
        let parameters = own.scales.iter().zip(&own.zero_points).cycle();
        for (run, (&scale, &zero_point)) in numbers.chunks_mut(run.max(1)).zip(parameters) {
            run.iter_mut()
                .for_each(|code| *code = (*code - zero_point as f64) * f64::from(scale));
        }
    }
    Some(numbers)
}

impl Verification {
    /// Measures how far `other`'s answers lie from `source`'s, on one sample. Inputs and outputs are matched by their places,
    /// and may have other element types. `with_layers` also compares the inner values.
    pub fn measure(
        &self,
        source: Module,
        other: Module,
        with_layers: bool,
    ) -> Result<Deviations, Error> {
        let mut source = self.options.prepare(source)?;
        let mut other = self.options.prepare(other)?;
        let converted = other.convert_inputs_from(&source);
        converted.map_err(|cause| Error::InvalidOption(cause.to_string()))?;
        let count = |module: &Module| module.main().map_or(0, |main| main.output_names.len());
        let outputs = count(&source);
        if outputs != count(&other) {
            let cause = format!(
                "one model has {outputs} outputs, and the other {}",
                count(&other)
            );
            return Err(Error::InvalidOption(cause));
        }
        if let Some((first, second)) = main_of(&mut source)
            .zip(main_of(&mut other))
            .filter(|_| with_layers)
        {
            expose_namesakes(first, second);
        }

        let options = self.options.clone().without_interface();
        let load = |module| {
            PassContext::new()
                .with_opt_level(0)
                .scope(|| options.load(module))?
        };
        let (first, second) = (load(source)?, load(other)?);
        let inputs = self
            .inputs
            .clone()
            .map_or_else(|| first.generate_inputs(), Ok)?;
        let run = |model: &Model| {
            let place = |name: &str| first.inputs().iter().position(|port| port.name == name);
            let own = |name: &'_ String| {
                place(name).map_or(name.clone(), |place| model.inputs()[place].name.clone())
            };
            let names = Vec::from_iter(inputs.iter().map(|(name, _)| own(name)));
            model.run_named(
                names
                    .iter()
                    .map(String::as_str)
                    .zip(inputs.iter().map(|(_, datum)| datum)),
            )
        };
        let (expected, found) = (run(&first)?, run(&second)?);
        let mut deviations = Deviations {
            outputs: Vec::new(),
            layers: Vec::new(),
        };
        for (place, (port, own)) in first.outputs().iter().zip(second.outputs()).enumerate() {
            let (expected, found) = (expected.tensor(place)?, found.tensor(place)?);
            let deviation = (
                port.name.clone(),
                Deviation::between((expected, &port.ty), (found, &own.ty)),
            );
            if place < outputs {
                deviations.outputs.push(deviation);
            } else if expected.shape() == found.shape() {
                deviations.layers.push(deviation);
            }
        }
        Ok(deviations)
    }
}

fn main_of(module: &mut Module) -> Option<&mut Function> {
    module
        .functions
        .iter_mut()
        .find(|function| function.is_entry)
}

/// The computed values that have names and stand for real numbers.
fn named_values(function: &Function) -> Vec<(String, ValueId)> {
    let graph = &function.graph;
    let results = graph
        .nodes(graph.root())
        .flat_map(|node| graph.node(node).outputs());
    let is_real = |value: &&ValueId| {
        graph
            .ty(**value)
            .as_tensor()
            .is_some_and(|ty| ty.dtype.is_float() || ty.quantization.is_some())
    };
    let named = |&value: &ValueId| Some((graph.value(value).name()?.into(), value));
    results.filter(is_real).filter_map(named).collect()
}

/// Adds each value that both have a name for to their outputs, in the first's layout.
fn expose_namesakes(first: &mut Function, second: &mut Function) {
    let mut theirs = HashMap::new();
    for (name, value) in named_values(second) {
        if let Some((own, perm)) = moved_name(&name) {
            theirs.entry(own.to_owned()).or_insert((value, Some(perm)));
        }
        theirs.insert(name, (value, None));
    }
    let mut outputs = [&first, &second].map(|function| function.graph.outputs().to_vec());
    for (name, value) in named_values(first) {
        let Some((mut other, perm)) = theirs
            .remove(&name)
            .filter(|_| !first.output_names.contains(&name))
        else {
            continue;
        };
        if perm.is_some() {
            let graph = &mut second.graph;
            let Ok(moved) = graph
                .at_end(graph.root())
                .op(Op::Transpose { perm }, &[other])
            else {
                continue;
            };
            if let (Type::Tensor(mut ty), Some(own)) =
                (graph.ty(moved).clone(), graph.ty(other).as_tensor())
            {
                ty.quantization = own.quantization.clone();
                graph.set_type(moved, ty.into());
            }
            other = moved;
        }
        outputs[0].push(value);
        outputs[1].push(other);
        second
            .output_names
            .push(format!("{name} of {}", outputs[1].len()));
        first.output_names.push(name);
    }
    for (function, outputs) in [first, second].into_iter().zip(outputs) {
        function.graph.set_outputs(function.graph.root(), &outputs);
    }
}
