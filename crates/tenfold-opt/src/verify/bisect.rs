//! Runs a pipeline without the passes that are found at fault.

use std::sync::{Arc, Mutex, PoisonError};

use tenfold_ir::{Instrument, Module, Pass, PassContext, PassError, Stage, WellFormedInstrument};

use super::{Verifier, VerifyError};

/// A pass that was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DroppedPass {
    /// Its name.
    pub name: String,
    /// What it did wrong.
    pub cause: String,
}

/// A pipeline with the validator around every pass, which leaves out those that break a module or change its answers.
pub struct GuardedPipeline<'a> {
    pipeline: &'a dyn Pass,
    context: PassContext,
    dropped: Vec<DroppedPass>,
}

impl<'a> GuardedPipeline<'a> {
    /// Guards a group of passes, which will run under `context`.
    pub fn new(pipeline: &'a dyn Pass, context: PassContext) -> Self {
        // The source is well formed, so what one pass is given has been checked as another's result.
        let context = context.with_instrument(Arc::new(
            WellFormedInstrument::new().skip_before().skip_unchanged(),
        ));
        GuardedPipeline {
            pipeline,
            context,
            dropped: Vec::new(),
        }
    }

    /// The passes that were found at fault, in that order.
    pub fn dropped(&self) -> &[DroppedPass] {
        &self.dropped
    }

    /// Optimizes a copy of a well-formed module. If a pass leaves it ill formed, this starts again without that pass.
    pub fn run(&mut self, source: &Module) -> Result<Module, PassError> {
        loop {
            let mut module = source.clone();
            match self.context.run(self.pipeline, &mut module) {
                Err(PassError::IllFormed {
                    pass,
                    stage: Stage::After,
                    violations,
                    ..
                }) if self.can_drop(&pass) => {
                    let cause = violations.first().map(ToString::to_string);
                    self.drop_pass(pass, cause.unwrap_or_default());
                }
                outcome => return outcome.map(|_| module),
            }
        }
    }

    /// Finds the pass after which the verifier's source first gives other answers, and leaves it out from now on. Says
    /// whether there was one. This runs the pipeline again, and the model once for each halving of its steps.
    pub fn drop_pass_at_fault(&mut self, verifier: &Verifier<'_>) -> Result<bool, PassError> {
        let history = Arc::new(History::default());
        self.context
            .clone()
            .with_instrument(history.clone())
            .run(self.pipeline, &mut verifier.source.clone())?;
        let steps = history.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fault = |module: &Module| match verifier.compare(module) {
            Err(VerifyError::Disagreement { cause, .. }) => Some(cause),
            _ => None,
        };
        let Some(mut cause) = steps.last().and_then(|(_, module)| fault(module)) else {
            return Ok(false);
        };
        let mut first_suspect = 0;
        let mut culprit = steps.len() - 1;
        while first_suspect < culprit {
            let middle = first_suspect.midpoint(culprit);
            match fault(&steps[middle].1) {
                Some(found) => {
                    culprit = middle;
                    cause = found;
                }
                None => first_suspect = middle + 1,
            }
        }
        let name = &steps[culprit].0;
        if !self.can_drop(name) {
            return Err(PassError::failed(
                name,
                format!("it changes the answers, and cannot be left out: {cause}"),
            ));
        }
        self.drop_pass(name.clone(), cause);
        Ok(true)
    }

    fn can_drop(&self, name: &str) -> bool {
        self.dropped.iter().all(|dropped| dropped.name != name)
    }

    fn drop_pass(&mut self, name: String, cause: String) {
        // Disabling does not stop a pass that another one requires.
        self.context = self
            .context
            .clone()
            .with_disabled(&name)
            .with_instrument(Arc::new(Refusal(name.clone())));
        self.dropped.push(DroppedPass { name, cause });
    }
}

/// Keeps the module after each pass that changed it. The copies share their tensors.
#[derive(Default)]
struct History(Mutex<Vec<(String, Module)>>);

impl Instrument for History {
    fn after_pass(&self, module: &Module, pass: &dyn Pass, changed: bool) -> Result<(), PassError> {
        if changed && !pass.is_group() {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((pass.name().into(), module.clone()));
        }
        Ok(())
    }
}

struct Refusal(String);

impl Instrument for Refusal {
    fn should_run(&self, _: &Module, pass: &dyn Pass) -> bool {
        pass.name() != self.0
    }
}
