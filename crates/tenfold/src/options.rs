//! How a model is prepared, and where it runs.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tenfold_cpu::{CpuDelegate, CpuOptions, Isa, Precision};
use tenfold_ir::{Module, PassContext, RunContext};
use tenfold_opt::{ApplyInterface, Interface, Purpose};
use tenfold_runtime::{CustomKernels, Delegate, Program, ProgramBuilder};
use tenfold_tensor::FileBytes;
use tenfold_tensor::files::ModelFiles;

use crate::check::require_well_formed;
use crate::origin::Origin;
use crate::resizing::Resizable;
use crate::signature::Signature;
use crate::source::read_files;
use crate::{Contents, Error, Model, Source};

/// How a model is prepared, and where it runs. The passes are those of [`PassContext::current`].
///
/// ```
/// # std::env::set_current_dir("../..")?;
/// let model = tenfold::Options::new().threads(2).dim("batch", 16).open("examples/digits/model.onnx")?;
/// assert_eq!(model.outputs()[0].ty.to_string(), "f32[16, 10]");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    cpu: CpuSettings,
    is_reference_only: bool,
    may_fall_back: bool,
    pub(crate) continues_random_streams: bool,
    pub(crate) stream_seed: Option<u64>,
    pub(crate) delegates: Vec<Arc<dyn Delegate>>,
    custom_kernels: CustomKernels,
    pub(crate) limits: RunContext,
    dims: Vec<(String, usize)>,
    allows_unknown_dims: bool,
    shapes: Vec<(String, Vec<usize>)>,
    outputs: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default)]
struct CpuSettings {
    threads: usize,
    isa: Option<String>,
    precision: Precision,
}

impl CpuSettings {
    /// The delegate that is offered what the caller's own leave.
    fn delegate(&self) -> Result<Arc<dyn Delegate>, Error> {
        let mut options = CpuOptions::default()
            .with_threads(self.threads)
            .with_precision(self.precision);
        if let Some(name) = &self.isa {
            let Some(&isa) = Isa::ALL.iter().find(|isa| isa.name() == name) else {
                return Err(Error::InvalidOption(format!(
                    "there is no instruction set {name:?}"
                )));
            };
            options = options.with_isa(isa);
        }
        match CpuDelegate::new(options) {
            Ok(delegate) => Ok(Arc::new(delegate)),
            Err(error) => Err(Error::InvalidOption(error.to_string())),
        }
    }
}

impl Options {
    /// The CPU delegate, on every core and with the machine's best instruction set.
    pub fn new() -> Self {
        Options::default()
    }

    /// The number of threads that one run may use, or 0 for one on each core. The results do not depend on it.
    pub fn threads(mut self, threads: usize) -> Self {
        self.cpu.threads = threads;
        self
    }

    /// The number of [`threads`](Self::threads), if one was chosen.
    pub fn thread_count(&self) -> Option<usize> {
        Some(self.cpu.threads).filter(|&threads| threads > 0)
    }

    /// The CPU's instruction set: `avx512`, `avx2-vnni`, `avx2`, `neon`, `simd128` or `portable`. One that the
    /// machine lacks is an error, and so is any with [`reference_only`](Self::reference_only).
    pub fn isa(mut self, name: &str) -> Self {
        self.cpu.isa = Some(name.into());
        self
    }

    /// Whether the CPU may multiply by weights of 4 or 8 bits in 8-bit integers, also where the model does not say so.
    /// That is about twice as fast, and moves each product's results by about half a percent.
    pub fn allow_precision_loss(mut self, is_allowed: bool) -> Self {
        self.cpu.precision = if is_allowed {
            Precision::Reduced
        } else {
            Precision::AsStated
        };
        self
    }

    /// For a comparison, in which the least difference before such a rounding would become a large one.
    pub(crate) fn with_full_precision(mut self) -> Self {
        self.cpu.precision = Precision::Full;
        self
    }

    /// Whether a delegate whose device is missing, lost or out of memory is given up, so that the CPU runs in its place.
    /// By default that is an error. [`Model::delegate_failures`] says whether it happened.
    pub fn fall_back(self, may_fall_back: bool) -> Self {
        Options {
            may_fall_back,
            ..self
        }
    }

    /// Whether to leave out the CPU delegate, so that the slow reference kernels run in its place.
    pub fn reference_only(self, is_reference_only: bool) -> Self {
        Options {
            is_reference_only,
            ..self
        }
    }

    /// Whether a random operator that has a seed of its own goes on from an earlier [`Model::run`], as in ONNX Runtime.
    /// By default it draws the same numbers in each run.
    pub fn continue_random_streams(mut self, continues: bool) -> Self {
        self.continues_random_streams = continues;
        self.stream_seed.take_if(|_| !continues);
        self
    }

    /// Makes the random streams [continue](Self::continue_random_streams), and starts those that have no seed of their own
    /// from this one. The runs of one thread then draw the same numbers each time that the model is opened.
    pub fn seed(mut self, seed: u64) -> Self {
        self.stream_seed = Some(seed);
        self.continue_random_streams(true)
    }

    /// Adds a delegate. Delegates are offered each node in the order in which they were added, and the CPU's is last.
    pub fn delegate(mut self, delegate: Arc<dyn Delegate>) -> Self {
        self.delegates.push(delegate);
        self
    }

    /// Sets the kernels for operators that tenfold does not know.
    pub fn custom_kernels(self, custom_kernels: CustomKernels) -> Self {
        Options {
            custom_kernels,
            ..self
        }
    }

    /// Stops the passes, and each run, after this much time. A run that is given a [`RunContext`] has only its limits.
    pub fn timeout(self, timeout: Duration) -> Self {
        Options {
            limits: self.limits.with_timeout(timeout),
            ..self
        }
    }

    /// Stops each such run rather than hold more than this many bytes of values, and leaves out a fold that needs more.
    pub fn max_memory(self, bytes: usize) -> Self {
        Options {
            limits: self.limits.with_memory_limit(bytes),
            ..self
        }
    }

    /// Replaces both of those limits by these, which may also have a way to cancel. They count anew for each run.
    pub fn limits(self, limits: RunContext) -> Self {
        Options { limits, ..self }
    }

    /// Fixes the dynamic dimension with this name.
    pub fn dim(mut self, name: &str, size: usize) -> Self {
        self.dims.push((name.into(), size));
        self
    }

    /// Lets [`dim`](Self::dim) name dimensions that no input has, as ONNX Runtime does. By default that is an error.
    pub fn allow_unknown_dims(mut self, is_allowed: bool) -> Self {
        self.allows_unknown_dims = is_allowed;
        self
    }

    /// Fixes the shape of an input. That of a TFLite, Circle or Paddle file may be another than the file declares.
    pub fn shape(mut self, input: &str, shape: &[usize]) -> Self {
        self.shapes.push((input.into(), shape.to_vec()));
        self
    }

    /// Makes the values with these names the outputs. They may lie anywhere in the graph's top level.
    pub fn outputs(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Options {
            outputs: Some(names.into_iter().map(Into::into).collect()),
            ..self
        }
    }

    /// Opens a model file of any format. Once it is open, the model no longer depends on its files.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Model, Error> {
        self.load_contents(Source::path(path).read()?)
    }

    /// Opens a model in memory.
    pub fn open_bytes(&self, bytes: impl Into<FileBytes>) -> Result<Model, Error> {
        self.load_contents(Source::bytes(bytes).read()?)
    }

    /// Opens a model whose file is held already. Those beside it are added to `files`, from which the model can then be
    /// opened again without the disk.
    pub fn open_files(&self, files: &mut ModelFiles) -> Result<Model, Error> {
        self.load_contents(read_files(files)?)
    }

    /// Validates and optimizes a module, and makes it ready to run.
    pub fn load(&self, module: Module) -> Result<Model, Error> {
        self.load_within(&PassContext::current(), module, None)
    }

    /// The same for what a [`Source`] held. Unlike a module alone, that can be read again for other input shapes.
    pub fn load_contents(&self, contents: Contents) -> Result<Model, Error> {
        let context = PassContext::current();
        let interface = context.config::<Interface>();
        let shapes = interface.into_iter().flat_map(Interface::shapes);
        let contents = contents.resized(shapes.chain(self.shapes()))?;
        self.load_within(&context, contents.module, contents.resizable)
    }

    /// The inputs whose shapes are fixed, with those shapes.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = (&str, &[usize])> {
        let shapes = self.shapes.iter();
        shapes.map(|(input, shape)| (input.as_str(), shape.as_slice()))
    }

    pub(crate) fn load_within(
        &self,
        context: &PassContext,
        module: Module,
        resizable: Option<Resizable>,
    ) -> Result<Model, Error> {
        let mut module = self.prepare_within(context.clone(), module)?;
        let signatures = Signature::all(&module);
        self.limit(context.clone())
            .with_config(Purpose::Run)
            .run(&tenfold_opt::pipeline(), &mut module)?;
        let origin = Origin {
            options: self.clone(),
            context: context.clone(),
            signatures,
            resizable,
        };
        let may_rewrite = context.opt_level() > 0;
        Ok(Model::new(self.program(module, may_rewrite)?, origin))
    }

    /// The context with these options' limits, unless it has its own.
    pub(crate) fn limit(&self, context: PassContext) -> PassContext {
        if context.config::<RunContext>().is_some() {
            context
        } else {
            context.with_config(self.limits.clone())
        }
    }

    pub(crate) fn without_fixed_sizes(self) -> Self {
        Options {
            dims: Vec::new(),
            shapes: Vec::new(),
            ..self
        }
    }

    /// For a module that has had its sizes fixed and its outputs chosen.
    #[doc(hidden)]
    pub fn without_interface(self) -> Self {
        Options {
            outputs: None,
            ..self.without_fixed_sizes()
        }
    }

    /// Validates a module, fixes its dimensions and chooses its outputs.
    pub(crate) fn prepare(&self, module: Module) -> Result<Module, Error> {
        self.prepare_within(PassContext::current(), module)
    }

    fn prepare_within(&self, context: PassContext, mut module: Module) -> Result<Module, Error> {
        require_well_formed(&module)?;
        if self.outputs.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::InvalidOption("the list of outputs is empty".into()));
        }
        let mut interface = context.config::<Interface>().cloned().unwrap_or_default();
        for (name, size) in &self.dims {
            interface = interface.with_dim(name, *size);
        }
        for (input, shape) in &self.shapes {
            interface = interface.with_shape(input, shape);
        }
        if let Some(outputs) = &self.outputs {
            interface = interface.with_outputs(outputs);
        }
        if interface != Interface::default() {
            if self.allows_unknown_dims {
                interface = interface.allowing_unknown_dims();
            }
            context
                .with_config(interface)
                .run(&ApplyInterface, &mut module)?;
        }
        Ok(module)
    }

    /// A program for a well-formed module, which no pass touches. The runtime has rewrites of its own.
    pub(crate) fn program(&self, module: Module, may_rewrite: bool) -> Result<Program, Error> {
        if self.is_reference_only && self.cpu.isa.is_some() {
            return Err(Error::InvalidOption(
                "the reference kernels have no instruction set to choose".into(),
            ));
        }
        let mut builder = self.builder(module, may_rewrite);
        for delegate in &self.delegates {
            builder = builder.delegate(delegate.clone());
        }
        if !self.is_reference_only {
            builder = builder.delegate(self.cpu.delegate()?);
        }
        Ok(builder.build()?)
    }

    /// The start of that, without delegates.
    pub(crate) fn builder(&self, module: Module, may_rewrite: bool) -> ProgramBuilder {
        Program::builder(module)
            .custom_kernels(self.custom_kernels.clone())
            .fall_back(self.may_fall_back)
            .rewrite(may_rewrite)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let delegates: Vec<_> = self.delegates.iter().map(|own| own.name()).collect();
        f.debug_struct("Options")
            .field("cpu", &self.cpu)
            .field("is_reference_only", &self.is_reference_only)
            .field("may_fall_back", &self.may_fall_back)
            .field("continues_random_streams", &self.continues_random_streams)
            .field("stream_seed", &self.stream_seed)
            .field("delegates", &delegates)
            .field("custom_kernels", &self.custom_kernels)
            .field("limits", &self.limits)
            .field("dims", &self.dims)
            .field("allows_unknown_dims", &self.allows_unknown_dims)
            .field("shapes", &self.shapes)
            .field("outputs", &self.outputs)
            .finish()
    }
}
