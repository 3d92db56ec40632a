//! One caller's arenas, state and tensors.

mod error;
mod refit;
mod runner;
mod slots;
mod steps;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tenfold_ir::RunContext;
use tenfold_runtime::{self as runtime, Delegate, Profile};
use tenfold_tensor::{DatumRef, FileBytes};

pub use self::error::InterpreterError;
pub use self::runner::SignatureRunner;
pub use self::slots::NamedTensor;
use self::slots::Slots;
use crate::model::{named, positional};
use crate::{Error, Model, Options, Outputs, Source};

/// The position of the default entry point among an interpreter's slots.
const DEFAULT_ENTRY: usize = 0;

type Delegates = Vec<Arc<dyn Delegate>>;

/// Runs a [`Model`] of any format for one caller. Variables and random numbers carry on from one run to the next.
///
/// It has the calls of TensorFlow Lite's interpreter, which work on tensors that it holds:
///
/// ```
/// use tenfold::{Interpreter, Options};
///
/// let model = b"x: i8[n]; y = neg x; return y".to_vec();
/// let mut interpreter = Interpreter::from_bytes(model, Some(Options::new().threads(2)), None)?;
/// interpreter.resize_input(0, &[2])?;
/// interpreter.allocate_tensors()?;
/// interpreter.copy_to_input(0, &[1, 2])?;
/// interpreter.invoke()?;
/// assert_eq!(interpreter.output(0)?.tensor.as_slice::<i8>()?, [-1, -2]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// [`run`](Self::run) does the same in one call, on borrowed inputs and within limits.
pub struct Interpreter {
    model: Model,
    inner: runtime::Interpreter,
    options: Option<Options>,
    delegates: Option<Delegates>,
    /// One for each entry point, the default one first.
    slots: Vec<Slots>,
}

impl Interpreter {
    /// Opens a model file for this interpreter alone. To share a model, see [`Model::interpreter`]. `delegates` are
    /// offered each node in order, after any that the options hold and before the CPU's.
    pub fn open(
        path: impl AsRef<Path>,
        options: Option<Options>,
        delegates: Option<Vec<Arc<dyn Delegate>>>,
    ) -> Result<Self, InterpreterError> {
        Interpreter::create(&Source::path(path), options, delegates)
    }

    /// The same for a model in memory.
    pub fn from_bytes(
        bytes: impl Into<FileBytes>,
        options: Option<Options>,
        delegates: Option<Vec<Arc<dyn Delegate>>>,
    ) -> Result<Self, InterpreterError> {
        Interpreter::create(&Source::bytes(bytes), options, delegates)
    }

    fn create(
        source: &Source,
        options: Option<Options>,
        delegates: Option<Delegates>,
    ) -> Result<Self, InterpreterError> {
        let contents = source
            .read()
            .map_err(|error| InterpreterError::FailedToLoadModel(error.into()))?;
        let mut with_delegates = options.clone().unwrap_or_default();
        with_delegates
            .delegates
            .extend(delegates.iter().flatten().cloned());
        let model = with_delegates
            .load_contents(contents)
            .map_err(|error| InterpreterError::FailedToCreateInterpreter(error.into()))?;
        Ok(Interpreter {
            options,
            delegates,
            ..Interpreter::new(&model)
        })
    }

    pub(crate) fn new(model: &Model) -> Self {
        let origin = &model.0.origin;
        Interpreter {
            model: model.clone(),
            inner: runtime::Interpreter::new(&model.0.program),
            options: Some(origin.options.clone()),
            delegates: Some(origin.options.delegates.clone())
                .filter(|delegates| !delegates.is_empty()),
            slots: origin.signatures.iter().map(Slots::new).collect(),
        }
    }

    /// What it runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The options as they were given, to it or to its [`Model`].
    pub fn options(&self) -> Option<&Options> {
        self.options.as_ref()
    }

    /// The delegates as they were given, to it or to its [`Model`]. The CPU's is not among them.
    pub fn delegates(&self) -> Option<&[Arc<dyn Delegate>]> {
        self.delegates.as_deref()
    }

    /// Runs within the limits of `cx`, with a value for each input that has no default, in order.
    pub fn run<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = impl Into<DatumRef<'a>>>,
        cx: &RunContext,
    ) -> Result<Outputs, Error> {
        let values = self.inner.run(&positional(inputs), cx)?;
        Ok(self.model.outputs_from(values))
    }

    /// Runs within the limits of `cx`, with inputs given by name.
    pub fn run_named<'a, 'n>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'n str, impl Into<DatumRef<'a>>)>,
        cx: &RunContext,
    ) -> Result<Outputs, Error> {
        let values = self.inner.run_named(&named(inputs), cx)?;
        Ok(self.model.outputs_from(values))
    }

    /// Gives the variables their initial values, and starts the random numbers again from `seed`.
    pub fn reset(&mut self, seed: u64) {
        self.inner.reset(seed);
    }

    /// Gives the variables their initial values, recurrent state included. The random numbers go on.
    pub fn reset_variable_tensors(&mut self) {
        self.inner.reset_variables();
    }

    /// Resets the variable tensors of a TFLite model's default entry point alone, as LiteRT's call for that does.
    /// In any other format it resets all variables.
    pub fn reset_as_litert(&mut self) {
        if self.model.0.origin.is_litert() {
            self.default_runner().reset_recurrent_state()
        } else {
            self.reset_variable_tensors()
        }
    }

    /// Makes later runs record their steps, until [`take_profile`](Self::take_profile).
    pub fn start_profile(&mut self) {
        self.inner.start_profile();
    }

    /// Ends the recording, and gives it.
    pub fn take_profile(&mut self) -> Profile {
        self.inner.take_profile()
    }
}

impl fmt::Debug for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interpreter")
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
