//! The helper that every test of a pass runs under.

use std::sync::Arc;

use crate::{PassContext, PassError, WellFormedInstrument};

/// Runs a test with the validator around every pass.
///
/// It appends a [`WellFormedInstrument`] to a copy of the current context, whose level, required and disabled passes,
/// config and other instruments stay as they are.
///
/// ```
/// use tenfold_ir::{Module, PassContext, Sequential, testing::Checked};
///
/// let mut ill_formed: Module = "x: f32[2]; y: i64[2] = neg x; return y".parse()?;
/// let mut test = || PassContext::current().run(&Sequential::new([]), &mut ill_formed);
/// assert!(Checked::new().run(&mut test).is_err());
/// assert!(Checked::new().skip_before().skip_after().run(&mut test).is_ok());
/// # Ok::<(), tenfold_ir::ParseError>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Checked(WellFormedInstrument);

impl Checked {
    /// Checks before and after each pass.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves out the check before each pass, for a test whose input is ill formed.
    pub fn skip_before(self) -> Self {
        Checked(self.0.skip_before())
    }

    /// Leaves out the check after each pass, for a test whose result is ill formed.
    pub fn skip_after(self) -> Self {
        Checked(self.0.skip_after())
    }

    /// Runs `test` with the extended context as the current one.
    pub fn run<T>(self, test: impl FnOnce() -> Result<T, PassError>) -> Result<T, PassError> {
        PassContext::current()
            .with_instrument(Arc::new(self.0))
            .scope(test)?
    }
}
