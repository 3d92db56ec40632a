//! A source's answers on a few samples, and the comparison of other modules with them.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use tenfold_ir::{Datum, Function, Module, Symbol};
use tenfold_ops::EvalError;

use super::closeness::{NanCount, gap};
use super::jitter::{DRAWS, jittered_inputs, jittered_module};
use super::noise::{CEILING_WITH_PIECES, Judgement, judge};
use super::samples::{Sample, Sampler, answers, runs_for};
use super::{Engine, Inputs, Session};

/// Why a module was not shown to agree with its source.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// The source does not run on the inputs that the caller gave.
    #[error(transparent)]
    GivenInputs(EvalError),
    /// No comparison could be made, for this reason.
    #[error("{0}")]
    Inconclusive(String),
    /// The module fails where the source runs, or gives other answers.
    #[error("{cause}")]
    #[non_exhaustive]
    Disagreement {
        /// Which sample shows it, counted from 0.
        sample: usize,
        /// The output and the element that differ, or the failure.
        cause: String,
    },
}

/// What a comparison that found no fault has covered.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Agreement {
    /// The largest absolute difference between two elements.
    pub largest_difference: f64,
    /// The outputs that were out of tolerance, and passed because rounding moves the source's own about as far. Each has
    /// its largest difference, as a share of its Euclidean length.
    pub within_noise: BTreeMap<String, f64>,
    /// For each sample, the size of each dynamic dimension.
    pub samples: Vec<Vec<(String, usize)>>,
    /// The dynamic dimensions for which no second size was found that the source accepts.
    pub unvaried: Vec<String>,
}

/// Compares modules with a source. The source runs once on each sample, however many modules are compared.
pub struct Verifier<'a> {
    pub(super) engine: &'a dyn Engine,
    pub(super) source: &'a Module,
    pub(super) samples: Vec<Sample>,
    unvaried: Vec<String>,
    /// For each draw and sample, the source's outputs once its numbers are jittered. They are found only when needed.
    jittered: [OnceCell<Vec<Vec<Datum>>>; DRAWS as usize],
}

impl<'a> Verifier<'a> {
    /// Runs each entry point of `source` at two sizes of every dynamic dimension. The first sample of the default entry
    /// point is `inputs`, if there are any, and the others are generated.
    pub fn new(
        engine: &'a dyn Engine,
        source: &'a Module,
        mut inputs: Option<Inputs>,
    ) -> Result<Self, VerifyError> {
        let mut session = engine.load_source(source).map_err(inconclusive)?;
        let mut samples = Vec::new();
        let mut unvaried = Vec::new();
        for function in entries(source) {
            let sampler = Sampler::new(source, function);
            let first = first_sample(&sampler, &mut *session, inputs.take())?;
            let second = sampler
                .needs_second_sample()
                .then(|| sampler.search(&mut *session, Some(&first)).ok())
                .flatten();
            let is_unvaried = |symbol: &&Symbol| {
                second
                    .as_ref()
                    .is_none_or(|second| second.sizes.get(symbol) == first.sizes.get(symbol))
            };
            let free = sampler.dimensions.free();
            unvaried.extend(free.filter(is_unvaried).map(Symbol::to_string));
            samples.push(first);
            samples.extend(second);
        }
        if samples.is_empty() {
            return Err(inconclusive("the model has no entry point"));
        }
        let count = NanCount::of(samples.iter().flat_map(|sample| &sample.outputs));
        if count.is_blank() && count.elements > 0 {
            return Err(inconclusive(
                "the model gives nothing but NaN on these inputs",
            ));
        }
        Ok(Verifier {
            engine,
            source,
            samples,
            unvaried,
            jittered: Default::default(),
        })
    }

    /// Runs `module` on the samples. Entry points are matched in order, and outputs by name or else in order.
    pub fn compare(&self, module: &Module) -> Result<Agreement, VerifyError> {
        let failure = |sample: usize, error: EvalError| match error.interruption() {
            Some(_) => inconclusive(error),
            None => VerifyError::Disagreement {
                sample,
                cause: format!("it fails where the source runs: {error}"),
            },
        };
        let mut session = self
            .engine
            .load(module)
            .map_err(|error| failure(0, error))?;
        let mut largest_difference = 0.0f64;
        let mut within_noise = BTreeMap::new();
        let mut unsteady = None;
        for (index, sample) in self.samples.iter().enumerate() {
            let disagreement = |cause| VerifyError::Disagreement {
                sample: index,
                cause,
            };
            let (source, function) = self.counterparts(sample, module).map_err(disagreement)?;
            let runs = runs_for(self.source);
            let outputs = answers(&mut *session, runs, &function.name, &sample.inputs)
                .map_err(|error| failure(index, error))?;
            let names = &source.output_names;
            let found_names = &function.output_names;
            if outputs.len() != sample.outputs.len() {
                return Err(disagreement(format!(
                    "{} outputs became {}",
                    names.len(),
                    found_names.len()
                )));
            }
            let order: Option<Vec<_>> = names
                .iter()
                .map(|name| found_names.iter().position(|found| found == name))
                .collect();
            let by_pieces = OnceCell::new();
            for (position, expected) in sample.outputs.iter().enumerate() {
                let output = position % names.len();
                let start_of_run = position - output;
                let counterpart = order.as_ref().map_or(output, |order| order[output]);
                let found = &outputs[start_of_run + counterpart];
                let differs = |how| disagreement(format!("in output {:?}, {how}", names[output]));
                let gap = gap(expected, found).map_err(differs)?;
                largest_difference = largest_difference.max(gap.largest);
                let Some(excess) = gap.excess else { continue };
                let moved = (0..DRAWS)
                    .filter_map(|draw| self.jittered_outputs(draw).get(index)?.get(position));
                let share = match judge(expected, found, moved) {
                    Judgement::Different => return Err(differs(excess)),
                    Judgement::Noise(share) => share,
                    Judgement::Unsteady { noise, difference } => {
                        let pieces_agree = || self.agrees_piece_by_piece(module, sample);
                        let is_excused = difference <= CEILING_WITH_PIECES
                            && *by_pieces.get_or_init(pieces_agree);
                        if !is_excused {
                            unsteady.get_or_insert((index, &names[output], noise));
                        }
                        difference
                    }
                };
                let largest = within_noise.entry(names[output].clone()).or_insert(share);
                *largest = share.max(*largest);
            }
        }
        if let Some((sample, output, share)) = unsteady {
            return Err(self.compare_where_steady(module, sample, output, share));
        }
        let sizes = |sample: &Sample| {
            sample
                .sizes
                .iter()
                .map(|(symbol, &size)| (symbol.to_string(), size))
                .collect()
        };
        Ok(Agreement {
            largest_difference,
            within_noise,
            samples: self.samples.iter().map(sizes).collect(),
            unvaried: self.unvaried.clone(),
        })
    }

    /// A sample's entry point in the source and in `module`.
    pub(super) fn counterparts<'m>(
        &self,
        sample: &Sample,
        module: &'m Module,
    ) -> Result<(&'a Function, &'m Function), String> {
        let pair = entries(self.source)
            .zip(entries(module))
            .find(|(source, _)| source.name == sample.entry);
        pair.ok_or_else(|| format!("entry point {:?} is gone", sample.entry))
    }

    /// An output that is too unsteady to judge by cannot show that a module is right. A value before it may show a fault.
    fn compare_where_steady(
        &self,
        module: &Module,
        sample: usize,
        output: &str,
        share: f64,
    ) -> VerifyError {
        match self.steady_parting(module, &self.samples[sample]) {
            Some(parting) => {
                let cause = format!(
                    "on the way to output {output:?}, in {:?}, {}",
                    parting.value, parting.cause
                );
                VerifyError::Disagreement { sample, cause }
            }
            None => VerifyError::Inconclusive(format!(
                "output {output:?} differs, but is too unsteady to judge by: \
                 rounding alone moves the source's own by {share:.1e} of its size"
            )),
        }
    }

    fn jittered_outputs(&self, draw: u8) -> &[Vec<Datum>] {
        self.jittered[usize::from(draw)]
            .get_or_init(|| self.run_jittered(self.source, &self.samples, draw))
    }

    /// For each sample, the outputs of the source or of a part of it. A run that fails has none.
    pub(super) fn run_jittered(
        &self,
        source: &Module,
        samples: &[Sample],
        draw: u8,
    ) -> Vec<Vec<Datum>> {
        let module = jittered_module(source, draw);
        let Ok(mut session) = self.engine.load_source(&module) else {
            return Vec::new();
        };
        let run = |sample: &Sample| {
            let inputs = jittered_inputs(&sample.inputs, draw);
            answers(&mut *session, runs_for(&module), &sample.entry, &inputs).unwrap_or_default()
        };
        samples.iter().map(run).collect()
    }
}

fn inconclusive(reason: impl ToString) -> VerifyError {
    VerifyError::Inconclusive(reason.to_string())
}

/// Runs the source on the caller's inputs, or else on generated ones.
fn first_sample(
    sampler: &Sampler<'_>,
    session: &mut dyn Session,
    given: Option<Inputs>,
) -> Result<Sample, VerifyError> {
    let Some(inputs) = given else {
        let unsuited = |error| inconclusive(format!("no generated inputs suit the model: {error}"));
        return sampler.search(session, None).map_err(unsuited);
    };
    sampler
        .run(session, inputs)
        .map_err(|error| match error.interruption() {
            Some(_) => inconclusive(error),
            None => VerifyError::GivenInputs(error),
        })
}

fn entries(module: &Module) -> impl Iterator<Item = &Function> {
    module.functions.iter().filter(|function| function.is_entry)
}
