//! Optimizes a module into a file, and shows that the file gives the source's answers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenfold_ir::{Graph, Module, NodeId, Op, Pass, PassContext, Sequential, validate};
use tenfold_opt::verify::{DroppedPass, GuardedPipeline, Verifier, VerifyError};
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::ModelFiles;

use crate::target::Target;
use crate::{Error, Options, Verdict, Verification, formats};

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

/// What an [`Optimizer`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The source.
    pub before: Census,
    /// The file.
    pub after: Census,
    /// The size of the file, with its side file if it has one.
    pub file_bytes: u64,
    /// Whether the file gives the source's answers. One that is found to differ is never written.
    pub verdict: Verdict,
    /// The passes that were found at fault.
    pub dropped_passes: Vec<DroppedPass>,
    /// The side files of the model that was written over. They are left as they are, and the new one does not use them.
    pub unused_files: Vec<PathBuf>,
}

/// What a module is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Census {
    /// How often each of the target format's operators occurs. A source that only the passes make fit for that format
    /// is counted in the graph's own operators.
    pub operators: BTreeMap<String, usize>,
    /// The size of its constants and of its inputs' defaults.
    pub weight_bytes: u64,
}

impl Report {
    /// Whether the file was shown to give the source's answers.
    pub fn is_verified(&self) -> bool {
        matches!(self.verdict, Verdict::Same(_))
    }
}

impl Census {
    fn of(module: &Module, target: Target) -> Census {
        let weights = |graph: &Graph| {
            let tensors = graph
                .values()
                .filter_map(|value| graph.constant(value).or_else(|| graph.default_of(value)));
            tensors
                .map(|tensor| tensor.bytes().len() as u64)
                .sum::<u64>()
        };
        let weight_bytes = module
            .functions
            .iter()
            .map(|function| weights(&function.graph))
            .sum();
        let operators = target.operator_counts(module).unwrap_or_else(|_| {
            let mut counts = BTreeMap::new();
            for graph in module.functions.iter().map(|function| &function.graph) {
                let names = graph
                    .nodes(graph.root())
                    .map(|node| graph.node(node).op().name());
                names.for_each(|name| *counts.entry(name.into()).or_default() += 1);
            }
            counts
        });
        Census {
            operators,
            weight_bytes,
        }
    }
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
        Ok(self.write_to(source, Target::of(path)?, Some(path))?.0)
    }

    /// The same in any format, and without a path to memory. It also gives the content of the model's file.
    pub(crate) fn write_to(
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
            return self.write_checked(
                &source,
                target,
                path,
                Err("verification was switched off".into()),
            );
        }
        (self.progress)(Phase::RunningSource);
        self.verification.with_verifier(&source, |verifier| {
            self.write_checked(&source, target, path, verifier)
        })
    }

    fn write_checked(
        &self,
        source: &Module,
        target: Target,
        path: Option<&Path>,
        verifier: Result<&Verifier<'_>, String>,
    ) -> Result<(Report, FileBytes), Error> {
        let context = self
            .verification
            .options
            .limit(target.restrict(PassContext::current()));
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
                file_bytes: files
                    .others()
                    .values()
                    .chain([files.model()])
                    .map(|file| file.len() as u64)
                    .sum(),
                verdict,
                dropped_passes: pipeline.dropped().to_vec(),
                unused_files: staged.commit()?,
            };
            return Ok((report, files.model().clone()));
        }
    }
}

fn read_back(mut files: ModelFiles, written: &Module) -> Result<Module, Error> {
    let (mut module, _) =
        formats::read_files(&mut files).map_err(|error| Error::WrongFile(error.to_string()))?;
    if let Some(violation) = validate(&module).first() {
        return Err(Error::WrongFile(violation.to_string()));
    }
    // A file does not keep the identities of random operators, but it keeps their order.
    for (function, written) in module.functions.iter_mut().zip(&written.functions) {
        for ((node, _), (_, written_stream)) in random_nodes(&function.graph)
            .into_iter()
            .zip(random_nodes(&written.graph))
        {
            let mut op = function.graph.node(node).op().clone();
            if let Op::Random { stream, .. } = &mut op {
                *stream = written_stream;
            }
            function.graph.set_op(node, op);
        }
    }
    Ok(module)
}

fn random_nodes(graph: &Graph) -> Vec<(NodeId, usize)> {
    let with_stream = |node| match *graph.node(node).op() {
        Op::Random { stream, .. } => Some((node, stream)),
        _ => None,
    };
    graph
        .nodes_within(graph.root())
        .filter_map(with_stream)
        .collect()
}
