//! A loaded model, which any number of threads may run.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;
use tenfold_ir::{Function, Module, RunContext, Type};
use tenfold_runtime::{self as runtime, Program, RunError};
use tenfold_tensor::{Datum, DatumRef, FileBytes};

use crate::origin::Origin;
use crate::{Error, Interpreter, Options, Outputs};

/// The most arenas that a model keeps for later calls.
const MAX_IDLE: usize = 16;

/// A model that is validated, optimized and ready to run. It is `Send + Sync`, and its clones share everything.
///
/// Each [`run`](Self::run) starts from the initial variables, and a random operator without a seed draws other numbers
/// in each. An [`Interpreter`] keeps its variables between runs, and can be given a seed.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub program: Program,
    pub origin: Origin,
    inputs: Vec<Port>,
    outputs: Arc<[Port]>,
    idle: Mutex<Vec<runtime::Interpreter>>,
}

/// An input or an output of a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// What is known of its type and shape. Dimensions with one name need not be equal.
    pub ty: Type,
    /// The same with a symbol for each size, from which an output's shape can be computed.
    #[doc(hidden)]
    pub exact_type: Type,
    /// The name that an ONNX file declares for each dimension. It is empty for other formats.
    pub dimension_names: Vec<Option<String>>,
    /// Whether it is an input that a run may leave out.
    pub has_default: bool,
}

impl Port {
    /// The inputs of a module's default entry point.
    pub fn inputs_of(module: &Module) -> Vec<Port> {
        named_dimensions(
            module,
            module.main().map(Port::function_inputs).unwrap_or_default(),
        )
    }

    /// The outputs of a module's default entry point.
    pub fn outputs_of(module: &Module) -> Vec<Port> {
        named_dimensions(
            module,
            module
                .main()
                .map(Port::function_outputs)
                .unwrap_or_default(),
        )
    }

    /// The inputs of any function.
    #[doc(hidden)]
    pub fn function_inputs(Function { graph, .. }: &Function) -> Vec<Port> {
        let port = |&input| Port {
            name: graph.value(input).name().unwrap_or_default().into(),
            ty: graph.ty(input).declared(),
            exact_type: graph.ty(input).clone(),
            dimension_names: Vec::new(),
            has_default: graph.default_of(input).is_some(),
        };
        graph.inputs().iter().map(port).collect()
    }

    /// The outputs of any function.
    #[doc(hidden)]
    pub fn function_outputs(
        Function {
            graph,
            output_names,
            ..
        }: &Function,
    ) -> Vec<Port> {
        let port = |(name, &output): (&String, _)| Port {
            name: name.clone(),
            ty: graph.ty(output).declared(),
            exact_type: graph.ty(output).clone(),
            dimension_names: Vec::new(),
            has_default: false,
        };
        output_names.iter().zip(graph.outputs()).map(port).collect()
    }
}

#[cfg(feature = "onnx")]
fn named_dimensions(module: &Module, mut ports: Vec<Port>) -> Vec<Port> {
    let declared = tenfold_onnx::Header::of(module).dimension_names;
    for port in &mut ports {
        let fits = |names: &&Vec<_>| port.ty.rank().is_none_or(|rank| rank == names.len());
        port.dimension_names = declared
            .get(&port.name)
            .filter(fits)
            .cloned()
            .unwrap_or_default();
    }
    ports
}

#[cfg(not(feature = "onnx"))]
fn named_dimensions(_: &Module, ports: Vec<Port>) -> Vec<Port> {
    ports
}

impl Model {
    /// Opens a model file with the default [`Options`].
    pub fn open(path: impl AsRef<Path>) -> Result<Model, Error> {
        Options::new().open(path)
    }

    /// Opens a model in memory with the default [`Options`].
    pub fn from_bytes(bytes: impl Into<FileBytes>) -> Result<Model, Error> {
        Options::new().open_bytes(bytes)
    }

    pub(crate) fn new(program: Program, origin: Origin) -> Model {
        let (inputs, outputs) = (
            Port::inputs_of(program.module()),
            Port::outputs_of(program.module()).into(),
        );
        Model(Arc::new(Shared {
            program,
            origin,
            inputs,
            outputs,
            idle: Mutex::default(),
        }))
    }

    /// What it takes.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// What it gives.
    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }

    /// The optimized module that it runs.
    pub fn module(&self) -> &Module {
        self.0.program.module()
    }

    /// Why delegates were given up, if it may [fall back](Options::fall_back).
    pub fn delegate_failures(&self) -> impl Iterator<Item = &runtime::EvalError> {
        self.0.program.failures()
    }

    /// A new interpreter, with arenas and state of its own.
    pub fn interpreter(&self) -> Interpreter {
        Interpreter::new(self)
    }

    /// Runs with a value for each input that has no default, in order. Arrays and tensors are borrowed, not copied. To
    /// mix element types, convert each to a [`DatumRef`] first.
    pub fn run<'a>(
        &self,
        inputs: impl IntoIterator<Item = impl Into<DatumRef<'a>>>,
    ) -> Result<Outputs, Error> {
        let inputs = positional(inputs);
        self.with_interpreter(&|interpreter| interpreter.run(&inputs, &self.limits()))
    }

    /// Runs with inputs given by name, in any order.
    pub fn run_named<'a, 'n>(
        &self,
        inputs: impl IntoIterator<Item = (&'n str, impl Into<DatumRef<'a>>)>,
    ) -> Result<Outputs, Error> {
        let inputs = named(inputs);
        self.with_interpreter(&|interpreter| interpreter.run_named(&inputs, &self.limits()))
    }

    /// The limits that its [`Options`] set for a run that starts now.
    pub fn limits(&self) -> RunContext {
        self.0.origin.options.limits.renewed()
    }

    pub(crate) fn outputs_from(&self, values: Vec<Datum>) -> Outputs {
        Outputs {
            ports: self.0.outputs.clone(),
            values,
        }
    }

    fn with_interpreter(
        &self,
        run: &dyn Fn(&mut runtime::Interpreter) -> Result<Vec<Datum>, RunError>,
    ) -> Result<Outputs, Error> {
        let idle = self.idle().pop();
        let mut interpreter = idle.unwrap_or_else(|| runtime::Interpreter::new(&self.0.program));
        let values = run(&mut interpreter);
        interpreter.start_afresh();
        let mut idle = self.idle();
        if idle.len() < MAX_IDLE {
            idle.push(interpreter);
        }
        Ok(self.outputs_from(values?))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<runtime::Interpreter>> {
        self.0.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}

pub(crate) fn positional<'a>(
    inputs: impl IntoIterator<Item = impl Into<DatumRef<'a>>>,
) -> SmallVec<[DatumRef<'a>; 8]> {
    inputs.into_iter().map(Into::into).collect()
}

pub(crate) fn named<'a, 'n>(
    inputs: impl IntoIterator<Item = (&'n str, impl Into<DatumRef<'a>>)>,
) -> SmallVec<[(&'n str, DatumRef<'a>); 8]> {
    inputs
        .into_iter()
        .map(|(name, input)| (name, input.into()))
        .collect()
}
