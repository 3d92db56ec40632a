//! A pass that runs other passes in order.

use std::sync::Arc;

use super::{Pass, PassContext, PassError};
use crate::{Module, RunContext};

/// Runs, in order, those of its passes that the context enables. It is itself a pass, of level 0.
#[derive(Clone)]
pub struct Sequential {
    name: String,
    passes: Vec<Arc<dyn Pass>>,
    max_rounds: usize,
    extend_context: Option<fn(PassContext) -> PassContext>,
}

impl Sequential {
    /// Runs each pass once, under the name `sequential`.
    pub fn new(passes: impl IntoIterator<Item = Arc<dyn Pass>>) -> Sequential {
        Sequential {
            name: "sequential".into(),
            passes: passes.into_iter().collect(),
            max_rounds: 1,
            extend_context: None,
        }
    }

    /// Gives it another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Sequential {
            name: name.into(),
            ..self
        }
    }

    /// Goes round until every pass has run since the last change, or for `max_rounds`.
    pub fn until_stable(self, max_rounds: usize) -> Self {
        Sequential { max_rounds, ..self }
    }

    /// Hands its passes an extended copy of the context, made anew for each run. They can share state through it.
    #[doc(hidden)]
    pub fn extending_context(self, extend: fn(PassContext) -> PassContext) -> Self {
        Sequential {
            extend_context: Some(extend),
            ..self
        }
    }

    /// Appends a pass.
    pub fn then(mut self, pass: Arc<dyn Pass>) -> Self {
        self.passes.push(pass);
        self
    }

    /// Its passes.
    pub fn passes(&self) -> &[Arc<dyn Pass>] {
        &self.passes
    }
}

impl Pass for Sequential {
    fn name(&self) -> &str {
        &self.name
    }

    fn is_group(&self) -> bool {
        true
    }

    fn run(&self, module: &mut Module, context: &PassContext) -> Result<bool, PassError> {
        let extended = self.extend_context.map(|extend| extend(context.clone()));
        let context = extended.as_ref().unwrap_or(context);
        let enabled: Vec<_> = self
            .passes
            .iter()
            .filter(|&pass| context.is_enabled(&**pass))
            .collect();
        let mut ever_changed = false;
        let mut idle_passes = 0;
        for pass in enabled
            .iter()
            .cycle()
            .take(enabled.len().saturating_mul(self.max_rounds))
        {
            let mut changed = false;
            for step in pass.required().iter().chain([*pass]) {
                changed |= context.run(&**step, module)?;
                context.config().map_or(Ok(()), RunContext::check)?;
            }
            ever_changed |= changed;
            idle_passes = if changed { 0 } else { idle_passes + 1 };
            if idle_passes == enabled.len() {
                break;
            }
        }
        Ok(ever_changed)
    }
}
