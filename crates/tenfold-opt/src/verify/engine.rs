//! What the verifier runs modules on.

use tenfold_ir::{Datum, Module, RunContext};
use tenfold_ops::{EvalError, Evaluator};

/// Values for the inputs of an entry point, by name. Those that have a default may be left out.
pub type Inputs = Vec<(String, Datum)>;

/// Runs modules as they are, without optimizing them.
pub trait Engine {
    /// Makes a module ready to run, or says why it cannot be.
    fn load<'a>(&'a self, module: &'a Module) -> Result<Box<dyn Session + 'a>, EvalError>;

    /// The same for a module whose answers count as right. An engine that rewrites what it runs leaves this one alone.
    fn load_source<'a>(&'a self, module: &'a Module) -> Result<Box<dyn Session + 'a>, EvalError> {
        self.load(module)
    }
}

/// A module that an [`Engine`] has loaded.
pub trait Session {
    /// Gives the variables their initial values, and starts the random numbers again.
    fn reset(&mut self);

    /// Runs the entry point with this name.
    fn run(&mut self, entry: &str, inputs: &Inputs) -> Result<Vec<Datum>, EvalError>;

    /// The limits of a run that starts now. Their time also bounds the making of its inputs.
    fn limits(&self) -> RunContext {
        RunContext::default()
    }
}

/// The engine made of the reference kernels. Its runs have no limits.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferenceEngine;

struct ReferenceSession<'a> {
    module: &'a Module,
    evaluator: Evaluator<'a>,
}

impl Engine for ReferenceEngine {
    fn load<'a>(&'a self, module: &'a Module) -> Result<Box<dyn Session + 'a>, EvalError> {
        Ok(Box::new(ReferenceSession {
            module,
            evaluator: Evaluator::new(module),
        }))
    }
}

impl Session for ReferenceSession<'_> {
    fn reset(&mut self) {
        self.evaluator = Evaluator::new(self.module);
    }

    fn run(&mut self, entry: &str, inputs: &Inputs) -> Result<Vec<Datum>, EvalError> {
        let function = self.module.function(entry);
        let graph = &function
            .ok_or_else(|| EvalError::new(format!("there is no entry point {entry:?}")))?
            .graph;
        let argument = |&input| {
            let name = graph.value(input).name().unwrap_or_default();
            let given = inputs
                .iter()
                .find(|(given, _)| given == name)
                .map(|(_, datum)| datum.clone());
            let datum = given.or_else(|| Some(graph.default_of(input)?.clone().into()));
            datum.ok_or_else(|| EvalError::new(format!("input {name:?} is missing")))
        };
        let arguments = graph
            .inputs()
            .iter()
            .map(argument)
            .collect::<Result<_, _>>()?;
        self.evaluator
            .run_function(entry, arguments, &RunContext::default())
    }
}
