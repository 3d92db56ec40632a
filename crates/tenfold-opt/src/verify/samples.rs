//! Seeded inputs that a model accepts.

use fastrand::Rng;
use tenfold_ir::{DType, Datum, Function, Module, Op, RunContext, Tensor, Type};
use tenfold_ops::EvalError;

use super::closeness::count_nans;
use super::roles::Role;
use super::sizes::{Dimensions, Sizes, observed, required_inputs, size_of};
use super::{Engine, Inputs, Session};

/// A file may declare any size, and generating an input takes several times its memory.
const MAX_ELEMENTS: usize = 1 << 27;
const ELEMENTS_PER_CHECK: usize = 1 << 16;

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
    /// The number of NaNs in the answers, and of all their elements.
    pub fn nans(&self) -> (usize, usize) {
        self.outputs
            .iter()
            .map(count_nans)
            .fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
    }

    fn is_blank(&self) -> bool {
        matches!(self.nans(), (nans, all) if nans == all)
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
    Ok((0..runs)
        .map(|_| session.run(entry, inputs))
        .collect::<Result<Vec<_>, _>>()?
        .concat())
}

pub(super) fn runs_for(module: &Module) -> usize {
    if module.variables.is_empty() { 1 } else { 2 }
}

/// How freely numbers without a known role are chosen. Later ones suit more graphs, and show fewer faults.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Numbers {
    Signed,
    Positive,
    ZeroIntegers,
}

pub(super) struct Sampler<'a> {
    function: &'a Function,
    runs: usize,
    pub dimensions: Dimensions<'a>,
    inputs: Vec<(&'a str, &'a Type, Role)>,
}

impl<'a> Sampler<'a> {
    pub fn new(module: &Module, function: &'a Function) -> Self {
        let graph = &function.graph;
        let describe = |input| {
            (
                graph.value(input).name().unwrap_or_default(),
                graph.ty(input),
                Role::of(graph, input),
            )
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
            || self.inputs.iter().any(|(.., role)| role.is_switch)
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
        for (numbers, sizes) in rounds
            .iter()
            .flat_map(|&numbers| candidates.iter().map(move |sizes| (numbers, sizes)))
        {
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
            if numbers == Numbers::Signed && sample.nans().0 > 0 {
                let positive = attempt(Numbers::Positive).ok();
                sample = positive
                    .filter(|positive| positive.nans().0 < sample.nans().0)
                    .unwrap_or(sample);
            }
            // An image that is too small may shrink to nothing on its way, and then its answer shows nothing.
            if !sample.is_blank() {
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
        let mut filler = Filler {
            rng: Rng::with_seed(first.is_some().into()),
            sizes,
            numbers,
            room: MAX_ELEMENTS,
            cx,
        };
        let mut inputs = Inputs::new();
        for &(name, ty, ref role) in &self.inputs {
            let earlier = first
                .and_then(|first| first.inputs.iter().find(|given| given.0 == name))
                .map(|given| &given.1);
            // An input of fixed size may be a setting, and the first sample shows one that works.
            let is_setting = ty
                .as_tensor()
                .is_some_and(|tensor| tensor.static_shape().is_some())
                && role.length.is_none()
                && role.tables.iter().all(|table| table.as_usize().is_some())
                && !(role.is_switch && numbers == Numbers::Signed);
            let datum = match earlier {
                Some(earlier) if is_setting => earlier.clone(),
                _ => filler
                    .datum(ty, role, earlier)
                    .map_err(|error| error.at(format!("input {name:?}")))?,
            };
            inputs.push((name.into(), datum));
        }
        Ok(inputs)
    }
}

struct Filler<'a> {
    rng: Rng,
    sizes: &'a Sizes,
    numbers: Numbers,
    room: usize,
    cx: &'a RunContext,
}

impl Filler<'_> {
    fn datum(
        &mut self,
        ty: &Type,
        role: &Role,
        earlier: Option<&Datum>,
    ) -> Result<Datum, EvalError> {
        let (dtype, dims) = match (ty, ty.dtype(), ty.shape()) {
            (Type::Optional(inner), ..) => {
                return Ok(Datum::Optional(Some(self.datum(inner, role, None)?.into())));
            }
            (Type::Sequence(inner), ..) => {
                return (0..3)
                    .map(|_| self.datum(inner, role, None))
                    .collect::<Result<_, _>>()
                    .map(Datum::Sequence);
            }
            (_, Some(dtype), Some(dims)) => (dtype, dims),
            _ => {
                return Err(EvalError::new(format!(
                    "its type, {ty}, says too little to generate one"
                )));
            }
        };
        let unnamed = self.sizes.values().copied().max().unwrap_or(2);
        let shape: Vec<usize> = dims
            .iter()
            .map(|dim| size_of(dim, self.sizes).unwrap_or(unnamed))
            .collect();
        let len = shape.iter().copied().fold(1, usize::saturating_mul);
        self.room = self
            .room
            .checked_sub(len)
            .ok_or_else(|| EvalError::new(format!("{shape:?} is too large to generate")))?;

        let width = shape.last().copied().unwrap_or(1);
        let table = role
            .tables
            .iter()
            .map(|table| size_of(table, self.sizes).unwrap_or(1).max(1))
            .min();
        let length = role
            .length
            .as_ref()
            .and_then(|length| size_of(length, self.sizes));
        let switch = role.is_switch.then(|| {
            let on = role.tested_for.unwrap_or(1);
            let was = earlier.and_then(|earlier| earlier.as_tensor()?.to_i64s().ok());
            if was == Some(vec![on]) {
                on / 2 - i64::from(on == 0)
            } else {
                on
            }
        });
        let cx = self.cx;
        let mut element = |index: usize| match (switch, length, table) {
            (Some(value), ..) => value as f64,
            // A second sample pads its last sequence, or nothing would show that a mask is ignored.
            _ if role.is_mask => f64::from(earlier.is_none() || width == 1 || index + 1 < len),
            (_, Some(length), _) => length.min(table.map_or(usize::MAX, |table| table - 1)) as f64,
            _ if role.is_positions => (index % width % table.unwrap_or(width)) as f64,
            (.., Some(table)) => self.rng.u64(0..table as u64) as f64,
            _ if role.is_reshape_target && index + 1 == len => -1.0,
            _ if role.is_reshape_target => 1.0,
            _ => self.number(dtype, len),
        };
        let mut elements = RunContext::default().vec_with_capacity(len)?;
        for start in (0..len).step_by(ELEMENTS_PER_CHECK) {
            cx.check()?;
            elements.extend((start..len.min(start + ELEMENTS_PER_CHECK)).map(&mut element));
        }
        let tensor = Tensor::new(&shape, elements)?;
        let cast = tenfold_ops::evaluate(
            &Op::Cast { to: dtype },
            &[Some(tensor.into())],
            1,
            &RunContext::default(),
        );
        Ok(cast?.remove(0))
    }

    fn number(&mut self, dtype: DType, len: usize) -> f64 {
        match (dtype, self.numbers) {
            (DType::Bool, _) => self.rng.bool().into(),
            (_, Numbers::Signed) if dtype.is_float() => 4.0 * self.rng.f64() - 2.0,
            _ if dtype.is_float() => 0.1 + 0.8 * self.rng.f64(),
            (DType::U8 | DType::I8, Numbers::Signed) => self.rng.u8(..).into(),
            // A few integers are likely counts or sizes.
            (_, Numbers::Signed) => self.rng.u8(1..=if len > 16 { 100 } else { 3 }).into(),
            (_, Numbers::Positive) => 1.0,
            (_, Numbers::ZeroIntegers) => 0.0,
        }
    }
}
