//! Runs a module on the reference kernels, one node at a time.

use std::collections::HashMap;

use tenfold_ir::{BlockId, Datum, Graph, Module, NodeId, Reservation, RunContext, ValueId};

use crate::arguments::bytes_held;
use crate::error::fail;
use crate::schedule::{Schedule, defining_block};
use crate::{CustomKernels, EvalError, Host, State, run_node};

/// How deeply calls and bodies may nest, together. Each level takes room on the stack.
const MAX_DEPTH: usize = 128;

/// Runs the functions of a well-formed module on the reference kernels. Variables keep their values between runs.
#[derive(Debug)]
pub struct Evaluator<'m> {
    module: &'m Module,
    functions: HashMap<&'m str, Schedule<'m>>,
    state: State,
    custom_kernels: CustomKernels,
}

impl<'m> Evaluator<'m> {
    /// An evaluator with the seed 0 and no custom kernels.
    pub fn new(module: &'m Module) -> Self {
        let functions = module
            .functions
            .iter()
            .map(|f| (f.name.as_str(), Schedule::new(&f.graph)))
            .collect();
        Evaluator {
            module,
            functions,
            state: State::new(module, 0),
            custom_kernels: CustomKernels::default(),
        }
    }

    /// Starts from a fresh [`State`] with this seed.
    pub fn with_seed(self, seed: u64) -> Self {
        Evaluator {
            state: State::new(self.module, seed),
            ..self
        }
    }

    /// Runs opaque operators with these kernels.
    pub fn with_custom_kernels(self, custom_kernels: CustomKernels) -> Self {
        Evaluator {
            custom_kernels,
            ..self
        }
    }

    /// Runs the default entry point on one value for each of its inputs.
    pub fn run(&mut self, arguments: Vec<Datum>, cx: &RunContext) -> Result<Vec<Datum>, EvalError> {
        let Some(main) = self.module.main() else {
            fail!("the module has no entry point")
        };
        self.run_function(&main.name, arguments, cx)
    }

    /// Runs the function with this name on one value for each of its inputs.
    pub fn run_function(
        &mut self,
        name: &str,
        arguments: Vec<Datum>,
        cx: &RunContext,
    ) -> Result<Vec<Datum>, EvalError> {
        let Evaluator {
            functions,
            state,
            custom_kernels,
            ..
        } = self;
        Run {
            functions,
            state,
            custom_kernels,
            cx,
            frames: Vec::new(),
            depth: 0,
        }
        .call(name, arguments)
    }
}

/// The live values of one call.
struct Frame<'a> {
    schedule: &'a Schedule<'a>,
    values: HashMap<ValueId, (Datum, Reservation)>,
}

impl Frame<'_> {
    fn get(&self, value: ValueId) -> Result<Datum, EvalError> {
        match (self.schedule.graph.constant(value), self.values.get(&value)) {
            (Some(constant), _) => Ok(constant.clone().into()),
            (_, Some((datum, _))) => Ok(datum.clone()),
            _ => fail!("value #{} is read before it is computed", value.index()),
        }
    }
}

struct Run<'a> {
    functions: &'a HashMap<&'a str, Schedule<'a>>,
    state: &'a mut State,
    custom_kernels: &'a CustomKernels,
    cx: &'a RunContext,
    frames: Vec<Frame<'a>>,
    depth: usize,
}

impl<'a> Run<'a> {
    fn frame(&mut self) -> &mut Frame<'a> {
        self.frames
            .last_mut()
            .expect("a block runs only within a call")
    }

    fn run_block(&mut self, id: BlockId, arguments: Vec<Datum>) -> Result<Vec<Datum>, EvalError> {
        let Schedule { graph, last_read } = self.frame().schedule;
        let block = graph.block(id);
        let expected = block.inputs().len();
        if arguments.len() != expected {
            fail!("expected {expected} inputs, found {}", arguments.len());
        }
        for (&input, argument) in block.inputs().iter().zip(arguments) {
            // Whoever passes an argument accounts for it.
            let entry = (argument, Reservation::default());
            self.frame().values.insert(input, entry);
        }
        for node in graph.nodes(id) {
            self.cx.check()?;
            self.step(graph, node)?;
            for value in &last_read[node.index()] {
                self.frame().values.remove(value);
            }
        }
        let frame = self.frame();
        let results = block.outputs().iter().map(|&value| frame.get(value));
        let results = results.collect();
        for &value in block.outputs().iter().chain(block.inputs()) {
            if defining_block(graph, value) == Some(id) {
                frame.values.remove(&value);
            }
        }
        results
    }

    fn step(&mut self, graph: &Graph, id: NodeId) -> Result<(), EvalError> {
        let node = graph.node(id);
        let mut inputs = Vec::with_capacity(node.inputs().len());
        for input in node.inputs() {
            inputs.push(input.map(|value| self.frame().get(value)).transpose()?);
        }
        let results = run_node(graph, id, &inputs, self)?;
        for (&value, datum) in node.outputs().iter().zip(results) {
            let held = self.cx.reserve(bytes_held(&datum));
            let held = held.map_err(|limit| EvalError::from(limit).at(graph.describe(id)))?;
            self.frame().values.insert(value, (datum, held));
        }
        Ok(())
    }
}

impl Host for Run<'_> {
    fn context(&self) -> &RunContext {
        self.cx
    }

    fn state(&mut self) -> &mut State {
        self.state
    }

    fn custom_kernels(&self) -> &CustomKernels {
        self.custom_kernels
    }

    fn run_body(&mut self, body: BlockId, arguments: Vec<Datum>) -> Result<Vec<Datum>, EvalError> {
        if self.depth == MAX_DEPTH {
            fail!("calls and bodies nest more than {MAX_DEPTH} deep");
        }
        self.depth += 1;
        let results = self.run_block(body, arguments);
        self.depth -= 1;
        results
    }

    fn call(&mut self, function: &str, arguments: Vec<Datum>) -> Result<Vec<Datum>, EvalError> {
        let Some(schedule) = self.functions.get(function) else {
            fail!("there is no function {function:?}")
        };
        self.frames.push(Frame {
            schedule,
            values: HashMap::new(),
        });
        let results = self.run_body(schedule.graph.root(), arguments);
        self.frames.pop();
        results
    }
}
