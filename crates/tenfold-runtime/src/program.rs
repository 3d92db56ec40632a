//! A loaded module, with what all its callers share.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use tenfold_ir::{Module, Op};
use tenfold_ops::{CustomKernels, EvalError};

use crate::plan::{FunctionFacts, PlanCache};
use crate::{Delegate, RunError};

/// A module that is ready to run. It is immutable, and cloning it shares everything, plans included.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub module: Module,
    pub delegates: Vec<Arc<dyn Delegate>>,
    pub custom_kernels: CustomKernels,
    pub main: usize,
    pub facts: Vec<FunctionFacts>,
    pub plans: PlanCache,
    pub may_fall_back: bool,
    pub may_rewrite: bool,
    /// For each delegate, why it was given up.
    failures: Vec<OnceLock<EvalError>>,
}

impl Shared {
    /// Each delegate, unless it was given up.
    pub fn working_delegates(&self) -> impl Iterator<Item = Option<&dyn Delegate>> {
        self.delegates
            .iter()
            .zip(&self.failures)
            .map(|(delegate, failure)| failure.get().is_none().then_some(&**delegate))
    }

    /// How many delegates were given up.
    pub fn failure_count(&self) -> usize {
        self.failures
            .iter()
            .filter(|failure| failure.get().is_some())
            .count()
    }

    /// Gives up the delegates whose devices have failed, with the plans that use them. Says whether there are more of
    /// them now than `before`.
    pub fn give_up_failed(&self, before: usize) -> bool {
        for (delegate, known) in self.delegates.iter().zip(&self.failures) {
            delegate
                .failure()
                .into_iter()
                .for_each(|failure| _ = known.set(failure));
        }
        let has_failed = self.failure_count() > before;
        if has_failed {
            self.plans.clear();
        }
        has_failed
    }
}

/// Collects what a [`Program`] is made of.
#[must_use]
pub struct ProgramBuilder {
    module: Module,
    delegates: Vec<Arc<dyn Delegate>>,
    custom_kernels: CustomKernels,
    may_fall_back: bool,
    may_rewrite: bool,
}

impl Program {
    /// Starts a program for a module that the validator accepts.
    pub fn builder(module: Module) -> ProgramBuilder {
        ProgramBuilder {
            module,
            delegates: Vec::new(),
            custom_kernels: CustomKernels::default(),
            may_fall_back: false,
            may_rewrite: true,
        }
    }

    /// What it runs.
    pub fn module(&self) -> &Module {
        &self.0.module
    }

    /// Its delegates, in the order in which they are asked.
    pub fn delegates(&self) -> &[Arc<dyn Delegate>] {
        &self.0.delegates
    }

    /// Why delegates were given up, in a program that may [fall back](ProgramBuilder::fall_back).
    pub fn failures(&self) -> impl Iterator<Item = &EvalError> {
        self.0.failures.iter().filter_map(OnceLock::get)
    }
}

impl ProgramBuilder {
    /// Adds a delegate, which is offered what the earlier ones leave.
    pub fn delegate(mut self, delegate: Arc<dyn Delegate>) -> Self {
        self.delegates.push(delegate);
        self
    }

    /// Sets the kernels for opaque operators.
    pub fn custom_kernels(self, custom_kernels: CustomKernels) -> Self {
        ProgramBuilder {
            custom_kernels,
            ..self
        }
    }

    /// Whether a delegate whose device is missing, lost or out of memory is given up, and the run made again without it.
    /// By default that is an error.
    pub fn fall_back(self, may_fall_back: bool) -> Self {
        ProgramBuilder {
            may_fall_back,
            ..self
        }
    }

    /// Whether plans may leave out the rows that nothing reads. By default they may.
    pub fn rewrite(self, may_rewrite: bool) -> Self {
        ProgramBuilder {
            may_rewrite,
            ..self
        }
    }

    /// Fails if a delegate cannot be attached, or if the module has no entry point or has opaque operators without a
    /// kernel. The error names all of those.
    pub fn build(self) -> Result<Program, RunError> {
        let ProgramBuilder {
            module,
            delegates,
            custom_kernels,
            may_fall_back,
            may_rewrite,
        } = self;
        let main = module
            .functions
            .iter()
            .position(|function| function.is_entry)
            .ok_or(RunError::NoEntry)?;
        let unsupported = unsupported_operators(&module, &custom_kernels);
        if !unsupported.is_empty() {
            return Err(RunError::UnsupportedOperators(
                unsupported.into_iter().collect(),
            ));
        }
        let facts = module
            .functions
            .iter()
            .map(|function| FunctionFacts::new(&function.graph))
            .collect();
        let attach = |delegate: &Arc<dyn Delegate>| match delegate.attach() {
            Err(failure) if may_fall_back => Ok(OnceLock::from(failure)),
            outcome => outcome.map(|()| OnceLock::new()),
        };
        let (failures, plans) = (
            delegates.iter().map(attach).collect::<Result<_, _>>()?,
            PlanCache::default(),
        );
        Ok(Program(Arc::new(Shared {
            module,
            delegates,
            custom_kernels,
            main,
            facts,
            plans,
            may_fall_back,
            may_rewrite,
            failures,
        })))
    }
}

fn unsupported_operators(module: &Module, kernels: &CustomKernels) -> BTreeSet<String> {
    let describe = |op: &Op| {
        let name = match op {
            Op::Opaque { domain, name, .. } if !domain.is_empty() => format!("{domain}.{name}"),
            _ => op.name().into(),
        };
        let variant = op.unsupported_variant().map(|text| format!(" ({text})"));
        let text = name + &variant.unwrap_or_default();
        text.escape_debug().to_string()
    };
    let ops = module.unsupported_operators(|domain, name| kernels.contains(domain, name));
    ops.into_iter().map(describe).collect()
}
