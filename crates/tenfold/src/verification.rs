//! Compares two modules' answers, at the speed of the delegates.

use std::time::Duration;

use tenfold_ir::Module;
use tenfold_opt::verify::{Agreement, Inputs, Parting, Verifier, VerifyError};

use crate::engine::RuntimeEngine;
use crate::{Error, Options};

/// Generated inputs may keep a loop from ever ending.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// On what and where two modules are run, to compare their answers. No pass touches either.
///
/// ```
/// use tenfold::{Options, Verdict, Verification};
///
/// let source = "x: f32[n]; a = neg x; b = relu a; y = neg b; return y".parse()?;
/// let other = "x: f32[n]; a = neg x; b = abs a; y = neg b; return y".parse()?;
/// let verdict = Verification::new(Options::new()).compare(source, other)?;
/// assert!(matches!(verdict, Verdict::Different { parting: Some(parting), .. } if parting.value == "b"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Verification {
    pub(crate) options: Options,
    pub(crate) inputs: Option<Inputs>,
}

/// What a comparison found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// The answers agree.
    Same(Agreement),
    /// The second module fails where the first runs, or gives other answers.
    #[non_exhaustive]
    Different {
        /// The output and the element that differ, or the failure.
        cause: String,
        /// The first value that both have a name for, and that differs.
        parting: Option<Parting>,
    },
    /// No comparison was made, or the source is too unsteady to judge by. This is the reason.
    Unknown(String),
}

impl Verdict {
    /// Why the answers were not shown to agree, if they were not.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Verdict::Same(_) => None,
            Verdict::Different { cause, .. } => Some(cause),
            Verdict::Unknown(reason) => Some(reason),
        }
    }
}

impl Verification {
    /// Runs as `options` say, on generated inputs. A run that passes their limits, or five minutes if they have no
    /// timeout, leaves the verdict unknown.
    pub fn new(options: Options) -> Self {
        Verification {
            options,
            inputs: None,
        }
    }

    /// Takes these inputs as the first sample. They pin no dimension: a second sample has other sizes.
    pub fn inputs(self, inputs: Inputs) -> Self {
        Verification {
            inputs: Some(inputs),
            ..self
        }
    }

    /// Validates both modules, and compares their answers. It fails if the given inputs do not suit `source`.
    pub fn compare(&self, source: Module, other: Module) -> Result<Verdict, Error> {
        let source = self.options.prepare(source)?;
        let other = self.options.prepare(other)?;
        self.with_verifier(&source, |verifier| {
            let verifier = match verifier {
                Ok(verifier) => verifier,
                Err(reason) => return Ok(Verdict::Unknown(reason)),
            };
            Ok(match verifier.compare(&other) {
                Ok(agreement) => Verdict::Same(agreement),
                Err(VerifyError::Disagreement { sample, cause, .. }) => Verdict::Different {
                    cause,
                    parting: verifier.first_parting(&other, sample),
                },
                Err(reason) => Verdict::Unknown(reason.to_string()),
            })
        })
    }

    /// A run that is cancelled stops all the work, where any other limit only leaves the verdict unknown.
    #[cfg(any(feature = "onnx", feature = "tflite"))]
    pub(crate) fn check_cancellation(&self) -> Result<(), Error> {
        match self.options.limits.renewed().check() {
            Err(cause @ tenfold_ir::Interruption::Cancelled) => {
                Err(tenfold_runtime::EvalError::from(cause).into())
            }
            _ => Ok(()),
        }
    }

    /// Lends `work` a verifier for `source`, or the reason why there can be none.
    pub(crate) fn with_verifier<T>(
        &self,
        source: &Module,
        work: impl FnOnce(Result<&Verifier<'_>, String>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let given = &self.options.limits;
        let timeout = given.timeout().unwrap_or(DEFAULT_TIMEOUT);
        let limits = || given.renewed().with_timeout(timeout);
        let program = |module: &Module, may_rewrite| {
            self.options
                .clone()
                .with_full_precision()
                .program(module.clone(), may_rewrite)
        };
        let engine = RuntimeEngine {
            program: &program,
            limits: &limits,
        };
        match Verifier::new(&engine, source, self.inputs.clone()) {
            Ok(verifier) => work(Ok(&verifier)),
            Err(VerifyError::GivenInputs(error)) => Err(error.into()),
            Err(reason) => work(Err(reason.to_string())),
        }
    }
}
