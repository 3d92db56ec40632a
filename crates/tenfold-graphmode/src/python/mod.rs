//! An evaluator of Python in which a tensor stands for a value of the graph that is being built.

mod assignment;
mod attributes;
mod calls;
mod classes;
mod containers;
mod expressions;
mod imports;
mod missing;
mod numbers;
mod operators;
mod scopes;
mod statements;
mod text;
mod val;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

pub use calls::Arguments;
use calls::{Code, Function};
use classes::Class;
use imports::ModuleInfo;
use ruff_python_ast::name::Name;
use ruff_text_size::TextRange;
use scopes::Scope;
pub use scopes::{Journal, Place};
use tenfold_ir::{BlockId, Graph, ValueId};
use tenfold_tensor::files::Sources;
pub use val::{ClassId, FunctionId, Items, ScopeId, TensorId, Val};

use crate::fault::{Fault, Result};
use crate::limits;
use crate::source::{File, Span};
use crate::tensors::{Statics, TensorSlot};

/// A function, class body or module that is being evaluated.
#[derive(Clone)]
pub struct Frame {
    name: Rc<str>,
    /// The statement that is being evaluated.
    pub span: Span,
    pub scope: ScopeId,
    module: ScopeId,
    is_library: bool,
    /// The class whose body holds this code.
    class: Option<ClassId>,
    /// The first argument, for `super()`.
    receiver: Option<Val>,
    /// The names declared `global` or `nonlocal`, with the scopes that hold them.
    outer_names: BTreeMap<Name, ScopeId>,
    /// The exception that an `except` clause is handling.
    handling: Option<Box<Fault>>,
    /// What a generator has yielded so far.
    yielded: Option<Items>,
}

pub struct Machine {
    pub files: Vec<File>,
    pub graph: Graph,
    /// Where new nodes go: the top level, or the body that is being built.
    pub block: BlockId,
    pub statics: Statics,
    pub tensors: Vec<TensorSlot>,
    /// One for each body of graph control flow that is being built.
    pub journals: Vec<Journal>,
    /// The `raise` statements that wait for a run to reach them.
    pub raises: Vec<Fault>,
    /// The random numbers that were drawn before `construct`, and where.
    pub early_draws: Vec<(ValueId, Option<Span>)>,
    /// Whether `construct` has been entered. Before that, the rules are Python's own.
    pub is_compiling: bool,
    pub frame: Frame,
    callers: Vec<Frame>,
    scopes: Vec<Scope>,
    classes: Vec<Class>,
    functions: Vec<Function>,
    codes: HashMap<Span, Rc<Code>>,
    modules: BTreeMap<String, ScopeId>,
    module_infos: BTreeMap<ScopeId, ModuleInfo>,
    /// The file whose neighbours may be imported.
    program: Option<PathBuf>,
    /// The files that were read.
    pub sources: Sources,
    steps: u64,
    max_steps: u64,
    started: Instant,
    nesting: usize,
}

/// The scope of the builtins, around every module.
const BUILTINS: ScopeId = ScopeId(0);
/// A scope that no program can name, for state that control flow must join like any variable.
pub const HIDDEN: ScopeId = ScopeId(1);

impl Frame {
    fn new(name: Rc<str>, file: usize, scope: ScopeId, module: ScopeId, is_library: bool) -> Frame {
        let span = Span {
            file,
            range: TextRange::default(),
        };
        let outer_names = BTreeMap::new();
        Frame {
            name,
            span,
            scope,
            module,
            is_library,
            class: None,
            receiver: None,
            outer_names,
            handling: None,
            yielded: None,
        }
    }
}

impl Machine {
    pub fn new(program: Option<PathBuf>, max_steps: u64) -> Machine {
        let graph = Graph::new();
        Machine {
            files: Vec::new(),
            block: graph.root(),
            graph,
            statics: Statics::default(),
            tensors: Vec::new(),
            journals: Vec::new(),
            raises: Vec::new(),
            early_draws: Vec::new(),
            is_compiling: false,
            frame: Frame::new("".into(), 0, HIDDEN, HIDDEN, true),
            callers: Vec::new(),
            scopes: vec![Scope::default(), Scope::default()],
            classes: Vec::new(),
            functions: Vec::new(),
            codes: HashMap::new(),
            modules: BTreeMap::new(),
            module_infos: BTreeMap::new(),
            sources: program.as_deref().map(Sources::of).unwrap_or_default(),
            program,
            steps: 0,
            max_steps,
            started: Instant::now(),
            nesting: 0,
        }
    }

    /// Whether graph mode's rules hold here, rather than Python's. The library always has Python's.
    pub fn is_graph_code(&self) -> bool {
        self.is_compiling && !self.frame.is_library
    }

    /// The same, for the code that called the current library function.
    pub fn is_called_by_graph_code(&self) -> bool {
        self.is_compiling && self.callers.last().is_none_or(|caller| !caller.is_library)
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        let earlier = self.steps;
        self.steps += steps as u64;
        if earlier >> 12 != self.steps >> 12 {
            let allowed =
                limits::TIME.mul_f64((self.max_steps as f64 / limits::STEPS as f64).max(1.0));
            if self.started.elapsed() > allowed {
                return Err(Fault::limit(format!(
                    "the program takes over {} s to compile",
                    allowed.as_secs()
                )));
            }
        }
        if self.steps > self.max_steps {
            let limit = self.max_steps;
            return Err(Fault::limit(format!(
                "the program takes over {limit} steps to compile; does a loop not end?"
            )));
        }
        Ok(())
    }

    /// Pays for a container or string before it is made, so that the steps also bound the memory.
    pub fn allocate(&mut self, items: usize) -> Result<()> {
        if items > limits::ITEMS {
            return Err(Fault::limit(format!(
                "a container or string would have over {} items",
                limits::ITEMS
            )));
        }
        self.spend(items)
    }

    /// Does one step of work that may recurse.
    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Machine) -> Result<T>) -> Result<T> {
        self.spend(1)?;
        if self.nesting >= limits::NESTING {
            return Err(Fault::limit(format!(
                "the program or a value nests over {} deep",
                limits::NESTING
            )));
        }
        self.nesting += 1;
        let outcome = work(self);
        self.nesting -= 1;
        outcome
    }

    fn within<T>(
        &mut self,
        frame: Frame,
        work: impl FnOnce(&mut Machine) -> Result<T>,
    ) -> Result<T> {
        if self.callers.len() >= limits::CALL_DEPTH {
            let mut fault = Fault::limit(format!("calls nest over {} deep", limits::CALL_DEPTH));
            fault.class = "RecursionError".into();
            return Err(fault);
        }
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        let outcome = work(self);
        if let Some(caller) = self.callers.pop() {
            self.frame = caller;
        }
        outcome
    }

    /// Adds this place to a fault's trace, unless a narrower one of the same call is there.
    fn traced(&self, mut fault: Box<Fault>, range: TextRange) -> Box<Fault> {
        if self.frame.is_library {
            if fault.trace.is_empty()
                && !self
                    .frame
                    .name
                    .split('.')
                    .any(|part| part.starts_with(['_', '<']))
            {
                fault.callee = Some(self.frame.name.to_string());
            }
        } else if self.callers.len() < fault.traced_depth {
            fault.traced_depth = self.callers.len();
            fault.trace.push((
                Span {
                    file: self.frame.span.file,
                    range,
                },
                self.frame.name.to_string(),
            ));
        }
        fault
    }

    /// `model.py:LINE:COLUMN` without the file's folder, which an exported model should not reveal.
    pub fn short_place(&mut self, span: Span) -> Result<String> {
        self.spend(usize::from(span.range.start()) / 64)?;
        let place = self.files[span.file].locate(span.range, String::new());
        let name = std::path::Path::new(&place.file)
            .file_name()
            .unwrap_or_default();
        Ok(format!(
            "{}:{}:{}",
            name.display(),
            place.line,
            place.column
        ))
    }

    /// The statement of the program itself that is being evaluated.
    pub fn program_span(&self) -> Option<Span> {
        self.program_frame().map(|frame| frame.span)
    }

    /// The module that holds that statement.
    pub fn program_module(&self) -> Val {
        self.program_frame()
            .map_or(Val::None, |frame| Val::Module(frame.module))
    }

    fn program_frame(&self) -> Option<&Frame> {
        let mut frames = std::iter::once(&self.frame).chain(self.callers.iter().rev());
        frames.find(|frame| !frame.is_library)
    }
}
