//! Optimizes a module into a file, and shows that the file gives the source's answers.

mod read_back;
mod report;
mod target;

use std::path::Path;
use std::sync::Arc;

use tenfold_ir::{Module, Pass, PassContext, Sequential};
use tenfold_opt::verify::{GuardedPipeline, Verifier, VerifyError};
use tenfold_tensor::FileBytes;

use self::read_back::read_back;
pub use self::report::{Census, Report};
pub use self::target::{Staged, Target};
use crate::source::total_bytes;
use crate::{Error, Options, Verdict, Verification};

/// Optimizes modules under [`PassContext::current`], with the validator around every pass, and writes them.
///
/// The file is read back and compared with the source before it takes its name. A pass that breaks the graph or
/// changes the answers is found and left out. A model that cannot be run is still written, as not verified, but
/// not over the file that it was read from. No other file that it was read from is ever written over.
///
/// ```
/// # std::env::set_current_dir("../..")?;
/// # let folder = tempfile::tempdir()?;
/// # let target = folder.path().join("small.onnx");
/// let report = tenfold::Optimizer::new().write(tenfold::read("examples/digits/model.onnx")?, target)?;
/// assert!(report.is_verified());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Optimizer {
    pipeline: Sequential,
    verification: Verification,
    verifies: bool,
    progress: Box<dyn Fn(Phase) + Send + Sync>,
}

/// What an [`Optimizer`] is doing. After bisecting, it goes back to optimizing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Phase {
    Validating,
    RunningSource,
    Optimizing,
    Writing,
    RunningResult,
    Bisecting,
}

impl Default for Optimizer {
    fn default() -> Self {
        Optimizer::new()
    }
}

impl Optimizer {
    /// The default pipeline, verified on generated inputs with the default [`Options`].
    pub fn new() -> Self {
        let verification = Verification::new(Options::new());
        Optimizer {
            pipeline: tenfold_opt::pipeline(),
            verification,
            verifies: true,
            progress: Box::new(drop),
        }
    }

    /// Adds a pass to the end of each round of the pipeline.
    pub fn pass(self, pass: Arc<dyn Pass>) -> Self {
        Optimizer {
            pipeline: self.pipeline.then(pass),
            ..self
        }
    }

    /// Sets on what and where the models are run. The dimensions and outputs that its options fix apply to the file, and
    /// their limits to the passes.
    pub fn verification(self, verification: Verification) -> Self {
        Optimizer {
            verification,
            ..self
        }
    }

    /// Whether to run the models at all. The validator runs either way.
    pub fn verify(self, verifies: bool) -> Self {
        Optimizer { verifies, ..self }
    }

    /// Calls `progress` as each phase starts.
    pub fn on_progress(self, progress: impl Fn(Phase) + Send + Sync + 'static) -> Self {
        Optimizer {
            progress: Box::new(progress),
            ..self
        }
    }

    /// Writes the optimized module in the format that the path's extension names. The file appears whole or not at all.
    pub fn write(&self, source: Module, path: impl AsRef<Path>) -> Result<Report, Error> {
        let path = path.as_ref();
        self.write_as(source, Target::of(path)?, path)
    }

    /// The same in this format, whatever the path's extension.
    pub fn write_as(
        &self,
        source: Module,
        target: Target,
        path: impl AsRef<Path>,
    ) -> Result<Report, Error> {
        let (report, _) = self.write_to(source, target, Some(path.as_ref()))?;
        Ok(report)
    }

    /// Gives the content of that file, and writes none.
    pub fn write_to_memory(
        &self,
        source: Module,
        target: Target,
    ) -> Result<(Report, FileBytes), Error> {
        self.write_to(source, target, None)
    }

    fn write_to(
        &self,
        source: Module,
        target: Target,
        path: Option<&Path>,
    ) -> Result<(Report, FileBytes), Error> {
        if let Some(path) = path.filter(|path| source.metadata.sources.is_other(path)) {
            return Err(Error::WouldDestroyInput(path.into()));
        }
        (self.progress)(Phase::Validating);
        let source = self.verification.options.prepare(source)?;
        if !self.verifies {
            let reason = "verification was switched off".into();
            return self.write_checked(&source, target, path, Err(reason));
        }
        (self.progress)(Phase::RunningSource);
        self.verification.with_verifier(&source, |verifier| {
            self.write_checked(&source, target, path, verifier)
        })
    }

    /// Starts again without each pass that is found at fault. `verifier` may be the reason why there is none.
    fn write_checked(
        &self,
        source: &Module,
        target: Target,
        path: Option<&Path>,
        verifier: Result<&Verifier<'_>, String>,
    ) -> Result<(Report, FileBytes), Error> {
        let context = target.restrict(PassContext::current());
        let context = self.verification.options.limit(context);
        let mut pipeline = GuardedPipeline::new(&self.pipeline, context);
        loop {
            (self.progress)(Phase::Optimizing);
            let optimized = pipeline.run(source)?;
            (self.progress)(Phase::Writing);
            let staged = target.stage(&optimized, path)?;
            let files = staged.files()?;
            let verdict = match &verifier {
                Ok(verifier) => {
                    (self.progress)(Phase::RunningResult);
                    match verifier.compare(&read_back(files.clone(), &optimized)?) {
                        Ok(agreement) => Verdict::Same(agreement),
                        Err(VerifyError::Disagreement { cause, .. }) => {
                            (self.progress)(Phase::Bisecting);
                            if pipeline.drop_pass_at_fault(verifier)? {
                                continue;
                            }
                            return Err(Error::WrongFile(cause));
                        }
                        Err(reason) => Verdict::Unknown(reason.to_string()),
                    }
                }
                Err(reason) => Verdict::Unknown(reason.clone()),
            };
            self.verification.check_cancellation()?;
            let replaces_source = path.is_some_and(|path| source.metadata.sources.is_model(path));
            if let Verdict::Unknown(reason) = &verdict
                && replaces_source
                && self.verifies
            {
                return Err(Error::WouldReplaceUnverified(reason.clone()));
            }
            let report = Report {
                before: Census::of(source, target),
                after: Census::of(&optimized, target),
                file_bytes: total_bytes(&files),
                verdict,
                dropped_passes: pipeline.dropped().to_vec(),
                unused_files: staged.commit()?,
            };
            return Ok((report, files.model().clone()));
        }
    }
}
