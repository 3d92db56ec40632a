//! The operators that need more than their operands: bodies, calls, variables, randomness and custom kernels.

use tenfold_ir::{BlockId, Datum, Graph, Node, NodeId, Op, RunContext};

use crate::arguments::{Arguments, as_tensor, only_element};
use crate::error::{Result, fail};
use crate::kernels::random;
use crate::loops::{Along, Scan, run_loop};
use crate::{CustomKernels, EvalError, State, evaluate};

/// What an engine gives [`run_node`], so that control flow means the same in every engine.
pub trait Host {
    /// The limits of the run.
    fn context(&self) -> &RunContext;

    /// The caller's variables and random streams.
    fn state(&mut self) -> &mut State;

    /// The kernels for opaque operators.
    fn custom_kernels(&self) -> &CustomKernels;

    /// Runs a body of the node, which sees the values around it.
    fn run_body(
        &mut self,
        body: BlockId,
        arguments: Vec<Datum>,
    ) -> std::result::Result<Vec<Datum>, EvalError>;

    /// Runs a function of the module.
    fn call(
        &mut self,
        function: &str,
        arguments: Vec<Datum>,
    ) -> std::result::Result<Vec<Datum>, EvalError>;
}

/// Runs any node of a well-formed graph, and gives one value for each of its outputs. An error names the node.
pub fn run_node(
    graph: &Graph,
    node: NodeId,
    inputs: &[Option<Datum>],
    host: &mut dyn Host,
) -> std::result::Result<Vec<Datum>, EvalError> {
    let expected = graph.node(node).outputs().len();
    let counted = |outputs: Vec<Datum>| match outputs.len() {
        found if found == expected => Ok(outputs),
        found => fail!("expected {expected} outputs, but {found} were computed"),
    };
    dispatch(graph, graph.node(node), inputs, host)
        .and_then(counted)
        .map_err(|error| error.at(graph.describe(node)))
}

fn dispatch(
    graph: &Graph,
    node: &Node,
    inputs: &[Option<Datum>],
    host: &mut dyn Host,
) -> Result<Vec<Datum>> {
    let op = node.op();
    match op {
        Op::ReadVariable { variable } => Ok(vec![host.state().read(variable)?]),
        Op::AssignVariable { variable } => {
            let [Some(value)] = inputs else {
                fail!("expected one value to assign")
            };
            host.state().assign(variable, value.clone())?;
            Ok(Vec::new())
        }
        &Op::Random {
            distribution,
            a,
            b,
            stream,
            seed,
            ..
        } => {
            let generator = host.state().next_draw(stream, seed);
            let args = Arguments::check(op, inputs, 1, host.context())?;
            let numbers = random::draw(&args, generator, distribution, a.into(), b.into())?;
            Ok(vec![numbers.into()])
        }
        Op::If => {
            let [then, otherwise] = bodies(node)?;
            let [Some(condition)] = inputs else {
                fail!("expected one condition")
            };
            let holds = integer(condition, host)? != 0;
            host.run_body(if holds { then } else { otherwise }, Vec::new())
        }
        Op::Loop => {
            let [body] = bodies(node)?;
            run_loop(graph, body, inputs, host)
        }
        Op::Scan {
            scanned,
            input_axes,
            reverse_inputs,
            output_axes,
            reverse_outputs,
        } => {
            let [body] = bodies(node)?;
            let scan = Scan {
                body,
                scanned: *scanned,
                inputs: Along {
                    axes: input_axes,
                    reversed: reverse_inputs,
                },
                outputs: Along {
                    axes: output_axes,
                    reversed: reverse_outputs,
                },
            };
            scan.run(graph, present(inputs), host)
        }
        Op::Call { function } => host.call(function, present(inputs)),
        Op::Composite { .. } => {
            let [body] = bodies(node)?;
            host.run_body(body, present(inputs))
        }
        Op::Opaque {
            domain,
            name,
            attributes,
        } => match host.custom_kernels().get(domain, name) {
            Some(kernel) => kernel(attributes, inputs, host.context()),
            None => fail!("operator {name:?} of domain {domain:?} has no kernel"),
        },
        _ => evaluate(op, inputs, node.outputs().len(), host.context()),
    }
}

fn bodies<const N: usize>(node: &Node) -> Result<[BlockId; N]> {
    match node.bodies().try_into() {
        Ok(bodies) => Ok(bodies),
        Err(_) => fail!("expected {N} bodies, found {}", node.bodies().len()),
    }
}

pub(crate) fn present(inputs: &[Option<Datum>]) -> Vec<Datum> {
    inputs.iter().flatten().cloned().collect()
}

pub(crate) fn integer(datum: &Datum, host: &dyn Host) -> Result<i64> {
    only_element(as_tensor(datum)?, host.context())
}
