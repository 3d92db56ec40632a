//! The hooks that a context calls around its scope and around each pass.

use super::{Pass, PassError};
use crate::Module;

/// Watches or steers passes. A context calls each hook on all of its instruments, in their order.
#[allow(
    unused_variables,
    reason = "the defaults do nothing, and the names document the hooks"
)]
pub trait Instrument: Send + Sync {
    /// Called before the context becomes the current one.
    fn enter(&self) -> Result<(), PassError> {
        Ok(())
    }

    /// Called once the context is no longer the current one.
    fn exit(&self) -> Result<(), PassError> {
        Ok(())
    }

    /// One `false` skips the pass and its other hooks. It is not asked of a pass that the context requires.
    fn should_run(&self, module: &Module, pass: &dyn Pass) -> bool {
        true
    }

    /// Called before each pass.
    fn before_pass(&self, module: &Module, pass: &dyn Pass) -> Result<(), PassError> {
        Ok(())
    }

    /// Called after each pass that did not fail, with what the pass said of its work.
    fn after_pass(&self, module: &Module, pass: &dyn Pass, changed: bool) -> Result<(), PassError> {
        Ok(())
    }
}
