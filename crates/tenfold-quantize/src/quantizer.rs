//! The steps from a float model to a written file.

use std::path::Path;
use std::time::{Duration, Instant};

use tenfold::ir::{Module, PassContext, ValueId};
use tenfold::{Model, Options, Target};

use crate::calibration::Bench;
use crate::judge::Judge;
use crate::layers::{self, Kind, Layer};
use crate::preparation::{main_graph, prepare};
use crate::rewrite::{self, Rewriter};
use crate::scheme::Scheme;
use crate::search::Search;
use crate::statistics::Statistics;
use crate::weights::Weights;
use crate::{Error, Precision, Report, Result, Samples, To, WiderLayer, balance};

const DEFAULT_BUDGET: f64 = 0.02;
const TIMED_RUNS: usize = 5;

/// Quantizes modules, and writes them once they are seen to stay within an error budget.
#[must_use]
pub struct Quantizer {
    to: To,
    max_error: Option<f64>,
    is_integer_only: bool,
    is_always_dynamic: bool,
    samples: Option<Samples>,
    options: Options,
    progress: Box<dyn Fn(Progress) + Send + Sync>,
}

/// How far a [`Quantizer`] has come with one part of its work.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What it is doing, in a few words.
    pub phase: &'static str,
    /// The steps that are done.
    pub done: usize,
    /// The steps of this phase.
    pub total: usize,
}

impl Default for Quantizer {
    fn default() -> Self {
        Quantizer::new()
    }
}

impl Quantizer {
    /// To 8 bits, and without samples only the weights.
    pub fn new() -> Self {
        Quantizer {
            to: To::Int8,
            max_error: None,
            is_integer_only: false,
            is_always_dynamic: false,
            samples: None,
            options: Options::new(),
            progress: Box::new(drop),
        }
    }

    /// Sets what most layers become.
    pub fn to(self, to: To) -> Self {
        Quantizer { to, ..self }
    }

    /// Sets the inputs to calibrate on. A quarter of them only measure the error.
    pub fn samples(self, samples: impl Into<Samples>) -> Self {
        Quantizer {
            samples: Some(samples.into()),
            ..self
        }
    }

    /// Sets the most relative L2 error that any output may have. It is 0.02 by default, and needs samples.
    pub fn max_error(self, max_error: f64) -> Self {
        Quantizer {
            max_error: Some(max_error),
            ..self
        }
    }

    /// Whether to leave no float operator, so that inputs and outputs are bytes too. Only TFLite and Circle can say so.
    pub fn integer_only(self, is_integer_only: bool) -> Self {
        Quantizer {
            is_integer_only,
            ..self
        }
    }

    /// Whether an ONNX file's dense layers multiply bytes even without samples, as `quantize_dynamic` has them do.
    #[doc(hidden)]
    pub fn always_dynamic(self, is_always_dynamic: bool) -> Self {
        Quantizer {
            is_always_dynamic,
            ..self
        }
    }

    /// Sets where the models are run. The dimensions and outputs that they fix apply to the file.
    pub fn options(self, options: Options) -> Self {
        Quantizer { options, ..self }
    }

    /// Calls `progress` at each step.
    pub fn on_progress(self, progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Quantizer {
            progress: Box::new(progress),
            ..self
        }
    }

    /// Writes the format that the path's extension names. The file appears whole or not at all, and never in the place of
    /// one that the source was read from.
    pub fn write(&self, source: Module, path: impl AsRef<Path>) -> Result<Report> {
        let path = path.as_ref();
        let target = Target::of(path)?;
        let scheme = Scheme {
            to: self.to,
            is_for_onnx: target == Target::Onnx,
            is_integer_only: self.is_integer_only,
            has_samples: self.samples.is_some(),
            is_always_dynamic: self.is_always_dynamic,
        };
        self.check(&source, path, scheme)?;
        let mut module = target.optimized(source, &self.options)?;
        prepare(&mut module, scheme)?;
        // The sizes and outputs are fixed by now, and the passes have run.
        let options = self.options.clone().without_interface();
        let mut plain = PassContext::new().with_opt_level(0);
        let model = plain
            .scope(|| options.load(module.clone()))
            .map_err(tenfold::Error::from)??;
        let generated = || Samples::from(Vec::from_iter(model.generate_inputs()));
        let generated = self.samples.is_none().then(generated);
        let samples = self
            .samples
            .as_ref()
            .or(generated.as_ref())
            .expect("one of them is there");
        let bench = Bench {
            model: &model,
            samples,
            progress: &*self.progress,
        };
        (0..samples.len()).try_for_each(|index| samples.check(index))?;
        if scheme.has_samples && scheme.ladder()[0] == Precision::Integer {
            balance::balance(&mut module, scheme, bench)?;
        }

        let graph = main_graph(&mut module).clone();
        let layers = layers::find(&graph);
        if layers.is_empty() {
            return Err(Error::Unsuitable(
                "the model has no layer with float32 weights to quantize".into(),
            ));
        }
        let units = layers::units(&layers);
        let statistics = Statistics::gather(&module, &layers, &units, scheme, bench, &options)?;
        let mut moments = vec![None; layers.len()];
        for (unit, own) in units.iter().zip(&statistics.moments) {
            unit.iter().for_each(|&index| moments[index] = own.as_ref());
        }
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(options.thread_count().unwrap_or(0))
            .build();
        let mut search = Search {
            module: &module,
            rewriter: Rewriter {
                graph: &graph,
                layers: &layers,
                scheme,
                ranges: &statistics.ranges,
                zero_points: &statistics.zero_points,
            },
            units: &units,
            weights: Weights::new(&layers, moments, scheme),
            judge: Judge::new(bench)?,
            bench,
            pool: &pool.map_err(|cause| {
                Error::Unsuitable(format!("no threads can be started: {cause}"))
            })?,
            work: statistics.work,
        };
        let budget = scheme
            .has_samples
            .then(|| self.max_error.unwrap_or(DEFAULT_BUDGET));
        let plan = match budget {
            Some(budget) => search.within(budget)?,
            None => vec![scheme.ladder()[0]; units.len()],
        };
        let mut quantized = search.module_for(&plan)?;
        if scheme.is_integer_only {
            rewrite::strip_borders(main_graph(&mut quantized));
        }

        bench.report("checking the file", 0, 1);
        let staged = target.stage(&quantized, Some(path))?;
        let (mut written, file_bytes) = staged.read_back(&quantized)?;
        if scheme.is_integer_only {
            refuse_floats(&mut written)?;
        }
        written.convert_inputs_from(model.module())?;
        let written = PassContext::new()
            .scope(|| options.load(written))
            .map_err(tenfold::Error::from)??;
        let (_, held_out) = samples.split();
        let verdict = search.judge.measure(&written, &held_out)?;
        if let Some(budget) = budget.filter(|&budget| verdict.error() > budget) {
            let cause = format!(
                "its error is {:.4}, and the budget is {budget}",
                verdict.error()
            );
            return Err(tenfold::Error::WrongFile(cause).into());
        }
        let times = match held_out.first() {
            Some(&sample) => Some([
                time(&model, samples, sample)?,
                time(&written, samples, sample)?,
            ]),
            None => None,
        };
        staged.commit()?;

        let names = model
            .outputs()
            .iter()
            .map(|port| port.name.clone())
            .filter(|_| times.is_some());
        let is_wider = |(layer, own): &(&Layer, Precision)| {
            *own != scheme.ladder()[0]
                && !(layer.kind == Kind::Table && own.bits() == scheme.ladder()[0].bits())
        };
        let wider = layers.iter().zip(search.precisions(&plan)).filter(is_wider);
        Ok(Report {
            file_bytes,
            samples: self.samples.as_ref().map_or(0, Samples::len),
            outputs: names.zip(verdict.deviations()).collect(),
            times,
            layers: layers.len(),
            wider: wider
                .map(|(layer, precision)| WiderLayer {
                    name: layer.name.clone(),
                    precision,
                })
                .collect(),
        })
    }

    fn check(&self, source: &Module, path: &Path, scheme: Scheme) -> Result<()> {
        let sources = &source.metadata.sources;
        if sources.is_model(path) || sources.is_other(path) {
            return Err(tenfold::Error::WouldDestroyInput(path.into()).into());
        }
        let cause = match self.samples.as_ref().map(Samples::len) {
            _ if source.functions.iter().filter(|own| own.is_entry).count() != 1 => {
                "only a model with one entry point can be quantized"
            }
            _ if self
                .max_error
                .is_some_and(|own| !(own > 0.0 && own.is_finite())) =>
            {
                "the most error must be a number above 0"
            }
            Some(0 | 1) => {
                "at least two samples are needed: one to calibrate on, and one to measure the error"
            }
            None if self.max_error.is_some() => "an error can be promised only with samples",
            None if self.is_integer_only => {
                "a model in integers alone needs samples, for the ranges of its values"
            }
            _ if self.is_integer_only && self.to != To::Int8 => {
                "a model in integers alone has 8 bits"
            }
            _ if self.is_integer_only && scheme.is_for_onnx => {
                "only TFLite and Circle can state the scales of integer inputs and outputs"
            }
            _ => return Ok(()),
        };
        Err(Error::Unsuitable(cause.into()))
    }
}

fn refuse_floats(written: &mut Module) -> Result<()> {
    let graph = main_graph(written);
    let is_float = |value: &ValueId| graph.ty(*value).dtype().is_some_and(|own| own.is_float());
    let mut nodes = graph.nodes(graph.root());
    let Some(node) = nodes.find(|&id| graph.node(id).inputs().iter().flatten().any(is_float))
    else {
        return Ok(());
    };
    Err(Error::Unsuitable(format!(
        "nothing was written, since the {} has no form in integers alone",
        graph.describe(node)
    )))
}

/// The median of some warm runs.
fn time(model: &Model, samples: &Samples, sample: usize) -> Result<Duration> {
    let inputs = samples.inputs(sample)?;
    let mut times = Vec::new();
    for _ in 0..TIMED_RUNS {
        let start = Instant::now();
        model.run_named(inputs.iter().map(|(name, datum)| (name.as_str(), datum)))?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[TIMED_RUNS / 2])
}
