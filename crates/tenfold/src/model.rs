//! A loaded model, which any number of threads may run.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;
use tenfold_ir::{Module, RunContext};
use tenfold_runtime::{self as runtime, Profile, Program, RunError};
use tenfold_tensor::{Datum, DatumRef, FileBytes};

use crate::origin::Origin;
use crate::resizing::undeclared;
use crate::signature::Signature;
use crate::{Error, Interpreter, Options, Outputs, Port};

/// The most interpreters that a model keeps for later calls. Each holds its arenas.
const MAX_IDLE: usize = 16;

/// The most models that one keeps for inputs of other shapes than its file declares. Each holds its packed weights.
const MAX_RESIZED: usize = 4;

/// Up to this many inputs are passed on without an allocation.
const INLINE_INPUTS: usize = 8;

/// A model that is validated, optimized and ready to run. It is `Send + Sync`, and its clones share everything.
///
/// Each [`run`](Self::run) starts from the initial variables, and a random operator without a seed draws other numbers
/// in each. An [`Interpreter`] keeps its variables between runs, and can be given a seed.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub program: Program,
    pub origin: Origin,
    inputs: Vec<Port>,
    outputs: Arc<[Port]>,
    idle: Mutex<Vec<runtime::Interpreter>>,
    /// How many interpreters have started from the options' seed.
    seeded: AtomicU64,
    /// The newest is first.
    resized: Mutex<Vec<Model>>,
}

impl Model {
    /// Opens a model file with the default [`Options`].
    pub fn open(path: impl AsRef<Path>) -> Result<Model, Error> {
        Options::new().open(path)
    }

    /// Opens a model in memory with the default [`Options`].
    pub fn from_bytes(bytes: impl Into<FileBytes>) -> Result<Model, Error> {
        Options::new().open_bytes(bytes)
    }

    pub(crate) fn new(program: Program, origin: Origin) -> Model {
        let inputs = Port::inputs_of(program.module());
        let outputs = Port::outputs_of(program.module()).into();
        Model(Arc::new(Shared {
            program,
            origin,
            inputs,
            outputs,
            idle: Mutex::default(),
            seeded: AtomicU64::new(0),
            resized: Mutex::default(),
        }))
    }

    /// What it takes.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// What it gives.
    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }

    /// Makes inputs fit that are given as ONNX Runtime's callers may give them. A lone element serves as a scalar, any value
    /// as an optional, and an optional that is left out is empty.
    pub fn adapt<'a, 'n>(&'n self, inputs: &mut Vec<(&'n str, DatumRef<'a>)>) {
        let may_differ = |port: &&Port| port.ty.rank() == Some(0) || port.is_optional();
        for port in self.inputs().iter().filter(may_differ) {
            match inputs.iter_mut().find(|(name, _)| *name == port.name) {
                Some((_, value)) => port.adapt(value),
                None if port.is_optional() && !port.has_default => {
                    inputs.push((&port.name, Datum::Optional(None).into()))
                }
                None => {}
            }
        }
    }

    /// The optimized module that it runs.
    pub fn module(&self) -> &Module {
        self.0.program.module()
    }

    /// A model of another module, which no pass touches. It shares this one's delegates, and so what they have packed.
    #[doc(hidden)]
    pub fn beside(&self, module: Module) -> Result<Model, Error> {
        let Origin {
            options, context, ..
        } = &self.0.origin;
        let origin = Origin {
            options: options.clone(),
            context: context.clone(),
            signatures: Signature::all(&module),
            resizable: None,
        };
        let delegates = self.0.program.delegates().iter().cloned();
        let builder = delegates.fold(options.builder(module, true), |builder, delegate| {
            builder.delegate(delegate)
        });
        Ok(Model::new(builder.build()?, origin))
    }

    /// Why delegates were given up, if it may [fall back](Options::fall_back).
    pub fn delegate_failures(&self) -> impl Iterator<Item = &runtime::EvalError> {
        self.0.program.failures()
    }

    /// A new interpreter, with arenas and state of its own.
    pub fn interpreter(&self) -> Interpreter {
        Interpreter::new(self)
    }

    /// Runs with a value for each input that has no default, in order. Arrays and tensors are borrowed, not copied. To
    /// mix element types, convert each to a [`DatumRef`] first.
    pub fn run<'a>(
        &self,
        inputs: impl IntoIterator<Item = impl Into<DatumRef<'a>>>,
    ) -> Result<Outputs, Error> {
        let inputs = positional(inputs);
        let names = self.inputs().iter().map(|port| port.name.as_str());
        self.for_inputs(names.zip(&inputs))?
            .with_interpreter(&|interpreter| interpreter.run(&inputs, &self.limits()))
    }

    /// Runs with inputs given by name, in any order.
    pub fn run_named<'a, 'n>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, impl Into<DatumRef<'a>>)>,
    ) -> Result<Outputs, Error> {
        self.run_named_within(inputs, &self.limits())
    }

    /// The same within the limits of `cx`, in place of its own.
    pub fn run_named_within<'a, 'n>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, impl Into<DatumRef<'a>>)>,
        cx: &RunContext,
    ) -> Result<Outputs, Error> {
        let inputs = named(inputs);
        self.for_inputs(inputs.iter().map(|(name, input)| (*name, input)))?
            .with_interpreter(&|interpreter| interpreter.run_named(&inputs, cx))
    }

    /// The same, with a record of its steps.
    pub fn run_profiled<'a, 'n>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, impl Into<DatumRef<'a>>)>,
        cx: &RunContext,
    ) -> Result<(Outputs, Profile), Error> {
        let inputs = named(inputs);
        let profile = Cell::new(Profile::default());
        let model = self.for_inputs(inputs.iter().map(|(name, input)| (*name, input)))?;
        let outputs = model.with_interpreter(&|interpreter| {
            interpreter.start_profile();
            let values = interpreter.run_named(&inputs, cx);
            profile.set(interpreter.take_profile());
            values
        })?;
        Ok((outputs, profile.take()))
    }

    /// The model that runs these inputs. That is this one, unless it is a Paddle model and they have other shapes than
    /// its file declares. Its own runs choose so by themselves, and an [`Interpreter`]'s do not.
    pub fn for_inputs<'a>(
        &self,
        inputs: impl IntoIterator<Item = (&'a str, &'a DatumRef<'a>)>,
    ) -> Result<Cow<'_, Model>, Error> {
        if !self.0.origin.takes_any_shape() {
            return Ok(Cow::Borrowed(self));
        }
        let view = |(name, input): (&'a str, &'a DatumRef<'a>)| Some((name, input.view()?));
        let views: SmallVec<[_; INLINE_INPUTS]> = inputs.into_iter().filter_map(view).collect();
        let shapes = || views.iter().map(|(name, view)| (*name, view.shape()));
        if shapes().all(|(name, shape)| self.admits(name, shape)) {
            return Ok(Cow::Borrowed(self));
        }
        let mut resized = self
            .0
            .resized
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let fits = |model: &&Model| shapes().all(|(name, shape)| model.admits(name, shape));
        if let Some(model) = resized.iter().find(fits) {
            return Ok(Cow::Owned(model.clone()));
        }
        let shapes = undeclared(self.module(), shapes());
        let model = self.0.origin.load_resized(&shapes)?;
        resized.insert(0, model.clone());
        resized.truncate(MAX_RESIZED);
        Ok(Cow::Owned(model))
    }

    /// Another rank is left for the run to refuse, since that is a caller's slip more often than not.
    fn admits(&self, input: &str, shape: &[usize]) -> bool {
        let mut ports = self.inputs().iter().filter(|port| port.name == input);
        ports.all(|port| port.ty.rank() != Some(shape.len()) || port.admits(shape))
    }

    /// The limits that its [`Options`] set for a run that starts now.
    pub fn limits(&self) -> RunContext {
        self.0.origin.options.limits.renewed()
    }

    pub(crate) fn outputs_from(&self, values: Vec<Datum>) -> Outputs {
        Outputs {
            ports: self.0.outputs.clone(),
            values,
        }
    }

    fn with_interpreter(
        &self,
        run: &dyn Fn(&mut runtime::Interpreter) -> Result<Vec<Datum>, RunError>,
    ) -> Result<Outputs, Error> {
        let idle = self.idle().pop();
        let mut interpreter = idle.unwrap_or_else(|| self.new_interpreter());
        let values = run(&mut interpreter);
        if self.0.origin.options.continues_random_streams {
            interpreter.reset_variables();
        } else {
            interpreter.start_afresh();
        }
        let mut idle = self.idle();
        if idle.len() < MAX_IDLE {
            idle.push(interpreter);
        }
        Ok(self.outputs_from(values?))
    }

    /// Those that run side by side must not draw the same numbers, so each gets another seed.
    fn new_interpreter(&self) -> runtime::Interpreter {
        let mut interpreter = runtime::Interpreter::new(&self.0.program);
        if let Some(seed) = self.0.origin.options.stream_seed {
            let earlier = self.0.seeded.fetch_add(1, Relaxed);
            interpreter.reset(seed ^ earlier.reverse_bits());
        }
        interpreter
    }

    fn idle(&self) -> MutexGuard<'_, Vec<runtime::Interpreter>> {
        self.0.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}

pub(crate) fn positional<'a>(
    inputs: impl IntoIterator<Item = impl Into<DatumRef<'a>>>,
) -> SmallVec<[DatumRef<'a>; INLINE_INPUTS]> {
    inputs.into_iter().map(Into::into).collect()
}

pub(crate) fn named<'a, 'n>(
    inputs: impl IntoIterator<Item = (&'n str, impl Into<DatumRef<'a>>)>,
) -> SmallVec<[(&'n str, DatumRef<'a>); INLINE_INPUTS]> {
    inputs
        .into_iter()
        .map(|(name, input)| (name, input.into()))
        .collect()
}
