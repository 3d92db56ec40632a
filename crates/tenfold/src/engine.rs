//! Lets the verifier run modules on the runtime and its delegates.

use tenfold_ir::{Datum, Module, RunContext};
use tenfold_opt::verify::{self, Engine, Inputs, Session};
use tenfold_runtime::{self as runtime, EvalError, Program, RunError};

use crate::model::named;
use crate::{Error, Model};

/// Gives the limits of one run. A deadline starts when its context is made, so each run needs a new one.
pub(crate) type Limits<'a> = &'a dyn Fn() -> RunContext;

pub(crate) struct RuntimeEngine<'a> {
    /// Is told whether the runtime may rewrite the module.
    pub program: &'a dyn Fn(&Module, bool) -> Result<Program, Error>,
    pub limits: Limits<'a>,
}

struct RuntimeSession<'a> {
    interpreter: runtime::Interpreter,
    limits: Limits<'a>,
}

impl RuntimeEngine<'_> {
    fn session(
        &self,
        module: &Module,
        may_rewrite: bool,
    ) -> Result<Box<dyn Session + '_>, EvalError> {
        let program = (self.program)(module, may_rewrite).map_err(evaluation_error)?;
        let interpreter = runtime::Interpreter::new(&program);
        Ok(Box::new(RuntimeSession {
            interpreter,
            limits: self.limits,
        }))
    }
}

impl Engine for RuntimeEngine<'_> {
    fn load<'a>(&'a self, module: &'a Module) -> Result<Box<dyn Session + 'a>, EvalError> {
        self.session(module, true)
    }

    fn load_source<'a>(&'a self, module: &'a Module) -> Result<Box<dyn Session + 'a>, EvalError> {
        self.session(module, false)
    }
}

impl Session for RuntimeSession<'_> {
    fn reset(&mut self) {
        self.interpreter.reset(0);
    }

    fn limits(&self) -> RunContext {
        (self.limits)()
    }

    fn run(&mut self, entry: &str, inputs: &Inputs) -> Result<Vec<Datum>, EvalError> {
        let inputs = named(inputs.iter().map(|(name, datum)| (name.as_str(), datum)));
        let outputs = self
            .interpreter
            .select_entry(entry)
            .and_then(|()| self.interpreter.run_named(&inputs, &(self.limits)()));
        outputs.map_err(|error| evaluation_error(error.into()))
    }
}

fn evaluation_error(error: Error) -> EvalError {
    match error {
        Error::Run(RunError::Evaluation(error)) => error,
        other => EvalError::new(other.to_string()),
    }
}

impl Model {
    /// Seeded inputs on which the model runs: indices lie within their tables, masks hold ones, and dynamic dimensions
    /// have sizes that the graph accepts. Finding them takes at least one run, and all runs share the model's limits.
    pub fn generate_inputs(&self) -> Result<Vec<(String, Datum)>, Error> {
        let cx = self.limits();
        let engine = RuntimeEngine {
            program: &|_, _| Ok(self.0.program.clone()),
            limits: &|| cx.clone(),
        };
        Ok(verify::generate_inputs(&engine, self.module())?)
    }
}
