//! The settings that passes run under, and each thread's stack of them.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::{Instrument, Pass, PassError};
use crate::Module;

/// Registers a type as a setting that a [`PassContext`] can hold. The type is its own key, so a key that is not
/// registered, or a value of the wrong type, does not compile:
///
/// ```compile_fail,E0277
/// tenfold_ir::PassContext::new().with_config("fold.budget");
/// ```
pub trait PassConfig: Any + fmt::Debug + Send + Sync {}

/// Which passes run, with what settings, and under which instruments. Clone one to extend it.
#[derive(Clone)]
pub struct PassContext {
    opt_level: u8,
    required: BTreeSet<String>,
    disabled: BTreeSet<String>,
    instruments: Vec<Arc<dyn Instrument>>,
    config: BTreeMap<TypeId, Arc<dyn PassConfig>>,
}

thread_local! {
    static STACK: RefCell<Vec<PassContext>> = const { RefCell::new(Vec::new()) };
}

/// Pops the stack when dropped, so that a panic leaves no stale context behind.
struct Pushed;

impl Drop for Pushed {
    fn drop(&mut self) {
        drop(STACK.with_borrow_mut(Vec::pop));
    }
}

impl Default for PassContext {
    fn default() -> Self {
        PassContext::new()
    }
}

impl PassContext {
    /// Level 2 and nothing else. It inherits nothing from the current context.
    pub fn new() -> PassContext {
        let (required, disabled, instruments, config) = Default::default();
        PassContext {
            opt_level: 2,
            required,
            disabled,
            instruments,
            config,
        }
    }

    /// A copy of this thread's innermost context, or a new one outside any [`scope`](Self::scope).
    pub fn current() -> PassContext {
        STACK
            .with_borrow(|stack| stack.last().cloned())
            .unwrap_or_default()
    }

    /// Enables the passes up to this level.
    pub fn with_opt_level(self, opt_level: u8) -> Self {
        PassContext { opt_level, ..self }
    }

    /// Enables a pass whatever its level, unless it is also disabled.
    pub fn with_required(mut self, pass: impl Into<String>) -> Self {
        self.required.insert(pass.into());
        self
    }

    /// Disables a pass.
    pub fn with_disabled(mut self, pass: impl Into<String>) -> Self {
        self.disabled.insert(pass.into());
        self
    }

    /// Appends an instrument.
    pub fn with_instrument(mut self, instrument: Arc<dyn Instrument>) -> Self {
        self.instruments.push(instrument);
        self
    }

    /// Sets the setting of this type.
    pub fn with_config<T: PassConfig>(mut self, value: T) -> Self {
        self.config.insert(TypeId::of::<T>(), Arc::new(value));
        self
    }

    /// The highest level of the passes that are enabled.
    pub fn opt_level(&self) -> u8 {
        self.opt_level
    }

    /// The names of the required passes.
    pub fn required(&self) -> impl Iterator<Item = &str> {
        self.required.iter().map(String::as_str)
    }

    /// The names of the disabled passes.
    pub fn disabled(&self) -> impl Iterator<Item = &str> {
        self.disabled.iter().map(String::as_str)
    }

    /// The instruments, in the order in which their hooks are called.
    pub fn instruments(&self) -> &[Arc<dyn Instrument>] {
        &self.instruments
    }

    /// The setting of this type, if it was set.
    pub fn config<T: PassConfig>(&self) -> Option<&T> {
        let value: &dyn Any = &**self.config.get(&TypeId::of::<T>())?;
        value.downcast_ref()
    }

    /// Whether a [`Sequential`](super::Sequential) runs this pass.
    pub fn is_enabled(&self, pass: &dyn Pass) -> bool {
        !self.disabled.contains(pass.name())
            && (self.required.contains(pass.name()) || self.opt_level >= pass.level())
    }

    /// Makes this the thread's current context while `work` runs. If an instrument fails to enter or to exit, the
    /// context is left with none.
    pub fn scope<T>(&mut self, work: impl FnOnce() -> T) -> Result<T, PassError> {
        self.enter().inspect_err(|_| self.instruments.clear())?;
        STACK.with_borrow_mut(|stack| stack.push(self.clone()));
        let pushed = Pushed;
        let result = work();
        drop(pushed);
        let exited = self
            .instruments
            .iter()
            .try_for_each(|instrument| instrument.exit());
        exited
            .inspect_err(|_| self.instruments.clear())
            .map(|()| result)
    }

    fn enter(&self) -> Result<(), PassError> {
        self.instruments
            .iter()
            .enumerate()
            .try_for_each(|(index, instrument)| {
                instrument.enter().inspect_err(|_| {
                    // The failure to enter is the one to report, whatever the exits say.
                    self.instruments[..index]
                        .iter()
                        .rev()
                        .for_each(|entered| drop(entered.exit()));
                })
            })
    }

    /// Runs a pass between the instruments' hooks, whether or not it is enabled, and says whether the module changed.
    pub fn run(&self, pass: &dyn Pass, module: &mut Module) -> Result<bool, PassError> {
        if !self.required.contains(pass.name()) {
            let refusals = self
                .instruments
                .iter()
                .filter(|instrument| !instrument.should_run(module, pass))
                .count();
            if refusals > 0 {
                return Ok(false);
            }
        }
        self.instruments
            .iter()
            .try_for_each(|instrument| instrument.before_pass(module, pass))?;
        let changed = pass.run(module, self)?;
        self.instruments
            .iter()
            .try_for_each(|instrument| instrument.after_pass(module, pass, changed))?;
        Ok(changed)
    }
}

impl fmt::Debug for PassContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PassContext")
            .field("opt_level", &self.opt_level)
            .field("required", &self.required)
            .field("disabled", &self.disabled)
            .field("instruments", &self.instruments.len())
            .field("config", &self.config.values())
            .finish()
    }
}
