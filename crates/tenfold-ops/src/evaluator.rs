//! Runs a module on the reference kernels, one node at a time.

use std::collections::HashMap;

use tenfold_ir::{BlockId, Datum, Definition, Graph, Module, Reservation, RunContext, ValueId};

use crate::arguments::bytes_held;
use crate::error::fail;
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

#[derive(Debug)]
struct Schedule<'m> {
    graph: &'m Graph,
    /// For each node, the values of its block that nothing after it reads.
    last_read: Vec<Vec<ValueId>>,
}

impl<'m> Schedule<'m> {
    fn new(graph: &'m Graph) -> Self {
        let mut last_reader = vec![None; graph.values().len()];
        for id in graph.nodes_within(graph.root()) {
            let node = graph.node(id);
            for &value in node
                .inputs()
                .iter()
                .flatten()
                .chain(&graph.captures(id))
                .chain(node.outputs())
            {
                if home(graph, value) == Some(node.block()) {
                    last_reader[value.index()] = Some(id);
                }
            }
        }
        let bodies = graph
            .nodes_within(graph.root())
            .flat_map(|node| graph.node(node).bodies().iter().copied());
        for block in bodies.chain([graph.root()]) {
            for &value in graph
                .block(block)
                .outputs()
                .iter()
                .filter(|&&value| home(graph, value) == Some(block))
            {
                last_reader[value.index()] = None;
            }
        }
        let mut last_read = vec![Vec::new(); graph.node_bound()];
        for (value, reader) in graph.values().zip(last_reader) {
            reader
                .into_iter()
                .for_each(|node| last_read[node.index()].push(value));
        }
        Schedule { graph, last_read }
    }
}

/// The block that defines a value.
fn home(graph: &Graph, value: ValueId) -> Option<BlockId> {
    match *graph.value(value).definition() {
        Definition::Input(block, _) => Some(block),
        Definition::Output(node, _) => Some(graph.node(node).block()),
        _ => None,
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
        if arguments.len() != block.inputs().len() {
            fail!(
                "expected {} inputs, found {}",
                block.inputs().len(),
                arguments.len()
            );
        }
        // Whoever passes an argument accounts for it.
        let arguments = arguments
            .into_iter()
            .map(|argument| (argument, Reservation::default()));
        self.frame()
            .values
            .extend(block.inputs().iter().copied().zip(arguments));
        for node in graph.nodes(id) {
            self.cx.check()?;
            let frame = self.frame();
            let inputs = graph
                .node(node)
                .inputs()
                .iter()
                .map(|input| input.map(|value| frame.get(value)).transpose());
            let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
            for (&value, datum) in graph
                .node(node)
                .outputs()
                .iter()
                .zip(run_node(graph, node, &inputs, self)?)
            {
                let held = self.cx.reserve(bytes_held(&datum));
                let held = held.map_err(|limit| EvalError::from(limit).at(graph.describe(node)))?;
                self.frame().values.insert(value, (datum, held));
            }
            for value in &last_read[node.index()] {
                self.frame().values.remove(value);
            }
        }
        let frame = self.frame();
        let results = block
            .outputs()
            .iter()
            .map(|&value| frame.get(value))
            .collect();
        for value in block
            .outputs()
            .iter()
            .chain(block.inputs())
            .filter(|&&value| home(graph, value) == Some(id))
        {
            frame.values.remove(value);
        }
        results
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
