//! The instrument that runs the validator around each pass.

use super::{Instrument, Pass, PassError, Stage};
use crate::Module;
use crate::validate::{validate, validate_structure};

/// Validates the module before and after each pass, and fails with [`PassError::IllFormed`] on a fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WellFormedInstrument {
    skips_before: bool,
    skips_after: bool,
    skips_types: bool,
    skips_unchanged: bool,
}

impl WellFormedInstrument {
    /// Checks every rule, on both sides of every pass.
    pub fn new() -> Self {
        Self::default()
    }

    /// Does not check what a pass is given.
    pub fn skip_before(self) -> Self {
        WellFormedInstrument {
            skips_before: true,
            ..self
        }
    }

    /// Does not check what a pass gives.
    pub fn skip_after(self) -> Self {
        WellFormedInstrument {
            skips_after: true,
            ..self
        }
    }

    /// Checks only the structure.
    pub fn skip_types(self) -> Self {
        WellFormedInstrument {
            skips_types: true,
            ..self
        }
    }

    /// Does not check after a pass that says that it changed nothing. With [`skip_before`](Self::skip_before), on a
    /// module that is known to be well formed, this checks each state of the module once.
    pub fn skip_unchanged(self) -> Self {
        WellFormedInstrument {
            skips_unchanged: true,
            ..self
        }
    }

    fn check(&self, module: &Module, pass: &dyn Pass, stage: Stage) -> Result<(), PassError> {
        let violations = if self.skips_types {
            validate_structure(module)
        } else {
            validate(module)
        };
        if violations.is_empty() {
            return Ok(());
        }
        Err(PassError::IllFormed {
            pass: pass.name().into(),
            stage,
            violations,
            module: module.abridged().to_string(),
        })
    }
}

impl Instrument for WellFormedInstrument {
    fn before_pass(&self, module: &Module, pass: &dyn Pass) -> Result<(), PassError> {
        if self.skips_before {
            Ok(())
        } else {
            self.check(module, pass, Stage::Before)
        }
    }

    fn after_pass(&self, module: &Module, pass: &dyn Pass, changed: bool) -> Result<(), PassError> {
        let is_skipped = self.skips_after || (self.skips_unchanged && !changed);
        if is_skipped {
            Ok(())
        } else {
            self.check(module, pass, Stage::After)
        }
    }
}
