//! Seeded inputs that a model accepts.

use tenfold_ir::{Datum, Function, Module, RunContext, TensorType, Type};
use tenfold_ops::EvalError;

use super::closeness::NanCount;
use super::filler::{Filler, Numbers};
use super::roles::Role;
use super::sizes::{Dimensions, Sizes, observed, required_inputs};
use super::{Engine, Inputs, Session};

/// After this many samples whose answers are empty or all NaN, other sizes are not likely to do better.
const MAX_BLANKS: usize = 6;

/// Seeded inputs on which a module's default entry point runs.
///
/// Indices lie within their tables, masks hold ones, and lengths are those of their sequences. Sizes for the dynamic
/// dimensions are tried until the model accepts some, so this runs it at least once.
pub fn generate_inputs(engine: &dyn Engine, module: &Module) -> Result<Inputs, EvalError> {
    let main = module
        .main()
        .ok_or_else(|| EvalError::new("the model has no entry point"))?;
    Ok(Sampler::new(module, main)
        .search(&mut *engine.load(module)?, None)?
        .inputs)
}

/// Inputs of one entry point, with the source's answers.
pub(super) struct Sample {
    pub entry: String,
    pub sizes: Sizes,
    pub inputs: Inputs,
    pub outputs: Vec<Datum>,
}

impl Sample {
    fn nans(&self) -> usize {
        NanCount::of(&self.outputs).nans
    }

    fn input(&self, name: &str) -> Option<&Datum> {
        let (_, datum) = self.inputs.iter().find(|(own, _)| own == name)?;
        Some(datum)
    }
}

/// The outputs of a run from the initial state. With variables, those of a second run follow, to show what was kept.
pub(super) fn answers(
    session: &mut dyn Session,
    runs: usize,
    entry: &str,
    inputs: &Inputs,
) -> Result<Vec<Datum>, EvalError> {
    session.reset();
    let mut outputs = Vec::new();
    for _ in 0..runs {
        outputs.extend(session.run(entry, inputs)?);
    }
    Ok(outputs)
}

/// The outputs of one run, unless it fails.
pub(super) fn run_once(
    mut session: Box<dyn Session + '_>,
    entry: &str,
    inputs: &Inputs,
) -> Option<Vec<Datum>> {
    answers(&mut *session, 1, entry, inputs).ok()
}

pub(super) fn runs_for(module: &Module) -> usize {
    if module.variables.is_empty() { 1 } else { 2 }
}

/// An input that a caller must give.
struct Input<'a> {
    name: &'a str,
    ty: &'a Type,
    role: Role,
}

impl Input<'_> {
    /// An input of fixed size may be a setting, for which the first sample shows a value that works.
    fn may_be_setting(&self, numbers: Numbers) -> bool {
        let Input { ty, role, .. } = self;
        ty.as_tensor().and_then(TensorType::static_shape).is_some()
            && role.length.is_none()
            && role.tables.iter().all(|table| table.as_usize().is_some())
            && !(role.is_switch && numbers == Numbers::Signed)
    }
}

pub(super) struct Sampler<'a> {
    function: &'a Function,
    runs: usize,
    pub dimensions: Dimensions<'a>,
    inputs: Vec<Input<'a>>,
}

impl<'a> Sampler<'a> {
    pub fn new(module: &Module, function: &'a Function) -> Self {
        let graph = &function.graph;
        let describe = |input| Input {
            name: graph.value(input).name().unwrap_or_default(),
            ty: graph.ty(input),
            role: Role::of(graph, input),
        };
        let inputs = required_inputs(graph).map(describe).collect();
        Sampler {
            function,
            runs: runs_for(module),
            dimensions: Dimensions::of(graph),
            inputs,
        }
    }

    /// Whether other inputs could take another path through the graph.
    pub fn needs_second_sample(&self) -> bool {
        self.dimensions.free().next().is_some()
            || self.inputs.iter().any(|input| input.role.is_switch)
    }

    pub fn run(&self, session: &mut dyn Session, inputs: Inputs) -> Result<Sample, EvalError> {
        let entry = self.function.name.clone();
        let sizes = observed(&self.function.graph, &inputs);
        Ok(Sample {
            outputs: answers(session, self.runs, &entry, &inputs)?,
            entry,
            sizes,
            inputs,
        })
    }

    /// The first candidate that runs. Given a first sample, it differs from that in as many sizes as it can.
    pub fn search(
        &self,
        session: &mut dyn Session,
        first: Option<&Sample>,
    ) -> Result<Sample, EvalError> {
        let candidates = self.dimensions.candidates(first.map(|first| &first.sizes));
        let mut first_error = None;
        let mut blanks = Vec::new();
        let rounds = [Numbers::Signed, Numbers::Positive, Numbers::ZeroIntegers];
        let round = |numbers| candidates.iter().map(move |sizes| (numbers, sizes));
        for (numbers, sizes) in rounds.into_iter().flat_map(round) {
            let mut attempt = |numbers| {
                let inputs = self.fill(sizes, numbers, first, &session.limits())?;
                self.run(session, inputs)
            };
            let mut sample = match attempt(numbers) {
                Ok(sample) => sample,
                Err(error) if error.interruption().is_some() => return Err(error),
                Err(error) => {
                    first_error.get_or_insert(error);
                    continue;
                }
            };
            if numbers == Numbers::Signed
                && sample.nans() > 0
                && let Ok(positive) = attempt(Numbers::Positive)
                && positive.nans() < sample.nans()
            {
                sample = positive;
            }
            // An image that is too small may shrink to nothing on its way, and then its answer shows nothing.
            if !NanCount::of(&sample.outputs).is_blank() {
                return Ok(sample);
            }
            blanks.push(sample);
            if blanks.len() == MAX_BLANKS {
                break;
            }
        }
        blanks.into_iter().next().ok_or_else(|| {
            first_error.unwrap_or_else(|| EvalError::new("there are no sizes to try"))
        })
    }

    fn fill(
        &self,
        sizes: &Sizes,
        numbers: Numbers,
        first: Option<&Sample>,
        cx: &RunContext,
    ) -> Result<Inputs, EvalError> {
        let seed = u64::from(first.is_some());
        let mut filler = Filler::new(seed, sizes, numbers, cx);
        let mut inputs = Inputs::new();
        for input @ &Input { name, ty, ref role } in &self.inputs {
            let earlier = first.and_then(|first| first.input(name));
            let datum = match earlier {
                Some(earlier) if input.may_be_setting(numbers) => earlier.clone(),
                _ => filler
                    .datum(ty, role, earlier)
                    .map_err(|error| error.at(format!("input {name:?}")))?,
            };
            inputs.push((name.into(), datum));
        }
        Ok(inputs)
    }
}
