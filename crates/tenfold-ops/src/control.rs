//! The operators that need more than their operands: bodies, calls, variables, randomness and custom kernels.

use tenfold_ir::{BlockId, Datum, Graph, Node, NodeId, Op, Reservation, RunContext, Tensor, Type};
use tenfold_tensor::Shape;

use crate::arguments::{Arguments, as_tensor, bytes_held, only_element, resolve_axis};
use crate::assembly::Assembly;
use crate::error::{Result, fail};
use crate::kernels::{movement, random};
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
    match (node.op(), node.bodies(), inputs) {
        (Op::ReadVariable { variable }, ..) => Ok(vec![host.state().read(variable)?]),
        (Op::AssignVariable { variable }, _, [Some(value)]) => host
            .state()
            .assign(variable, value.clone())
            .map(|()| Vec::new()),
        (
            op @ &Op::Random {
                distribution,
                a,
                b,
                stream,
                seed,
                ..
            },
            ..,
        ) => {
            let generator = host.state().next_draw(stream, seed);
            let arguments = Arguments::check(op, inputs, 1, host.context())?;
            Ok(vec![
                random::draw(&arguments, generator, distribution, a.into(), b.into())?.into(),
            ])
        }
        (Op::If, &[then, otherwise], [Some(condition)]) => {
            let body = if integer(condition, host)? != 0 {
                then
            } else {
                otherwise
            };
            host.run_body(body, Vec::new())
        }
        (Op::Loop, &[body], _) => run_loop(graph, body, inputs, host),
        (
            Op::Scan {
                scanned,
                input_axes,
                reverse_inputs,
                output_axes,
                reverse_outputs,
            },
            &[body],
            _,
        ) => {
            let along_inputs = Along(input_axes, reverse_inputs);
            let along_outputs = Along(output_axes, reverse_outputs);
            run_scan(
                graph,
                body,
                present(inputs),
                *scanned,
                (along_inputs, along_outputs),
                host,
            )
        }
        (Op::Call { function }, ..) => host.call(function, present(inputs)),
        (Op::Composite { .. }, &[body], _) => host.run_body(body, present(inputs)),
        (
            Op::Opaque {
                domain,
                name,
                attributes,
            },
            ..,
        ) => match host.custom_kernels().get(domain, name) {
            Some(kernel) => kernel(attributes, inputs, host.context()),
            None => fail!("operator {name:?} of domain {domain:?} has no kernel"),
        },
        (op, ..) => evaluate(op, inputs, node.outputs().len(), host.context()),
    }
}

fn present(inputs: &[Option<Datum>]) -> Vec<Datum> {
    inputs.iter().flatten().cloned().collect()
}

fn integer(datum: &Datum, host: &dyn Host) -> Result<i64> {
    only_element(as_tensor(datum)?, host.context())
}

fn run_loop(
    graph: &Graph,
    body: BlockId,
    inputs: &[Option<Datum>],
    host: &mut dyn Host,
) -> Result<Vec<Datum>> {
    let operand = |index: usize| inputs.get(index).and_then(Option::as_ref);
    let count = operand(0).map_or(Ok(i64::MAX), |count| integer(count, host))?;
    let mut condition = operand(1)
        .cloned()
        .unwrap_or_else(|| Tensor::scalar(true).into());
    let mut carried = present(inputs.get(2..).unwrap_or_default());
    let mut steps = Steps::new(graph, body, 1 + carried.len())?;
    for iteration in 0..count {
        if integer(&condition, host)? == 0 {
            break;
        }
        let arguments = [Tensor::scalar(iteration).into(), condition]
            .into_iter()
            .chain(carried)
            .collect();
        carried = steps.run(arguments, host)?;
        condition = carried.remove(0);
    }
    carried.extend(steps.stack(Along(&[], &[]), host.context())?);
    Ok(carried)
}

/// The axis of each scanned value, and whether it is walked backward.
#[derive(Clone, Copy)]
struct Along<'a>(&'a [i64], &'a [bool]);

impl Along<'_> {
    fn axis(self, index: usize, rank: usize) -> Result<usize> {
        resolve_axis(self.0.get(index).copied().unwrap_or(0), rank)
    }

    fn is_reversed(self, index: usize) -> bool {
        self.1.get(index).copied().unwrap_or(false)
    }
}

fn run_scan(
    graph: &Graph,
    body: BlockId,
    mut state: Vec<Datum>,
    scanned: usize,
    (along_inputs, along_outputs): (Along<'_>, Along<'_>),
    host: &mut dyn Host,
) -> Result<Vec<Datum>> {
    let scanned = state.split_off(state.len().saturating_sub(scanned));
    let mut sequences = Vec::new();
    for (index, datum) in scanned.iter().enumerate() {
        let tensor = as_tensor(datum)?;
        sequences.push((
            tensor,
            along_inputs.axis(index, tensor.rank())?,
            along_inputs.is_reversed(index),
        ));
    }
    let lengths: Vec<usize> = sequences
        .iter()
        .map(|&(tensor, axis, _)| tensor.shape()[axis])
        .collect();
    let length = lengths.first().copied().unwrap_or(0);
    if lengths.iter().any(|&other| other != length) {
        fail!("the scanned inputs differ in length: {lengths:?}");
    }
    let mut steps = Steps::new(graph, body, state.len())?;
    for step in 0..length {
        for &(tensor, axis, is_reversed) in &sequences {
            let position = if is_reversed { length - 1 - step } else { step };
            state.push(movement::slice_at(tensor, axis, position, host.context())?.into());
        }
        state = steps.run(state, host)?;
    }
    state.extend(steps.stack(along_outputs, host.context())?);
    Ok(state)
}

/// Runs a body again and again, and keeps what it gives after its carried values.
struct Steps<'a> {
    body: BlockId,
    carried: usize,
    outputs: Vec<(&'a Type, Vec<Tensor>)>,
    held: Vec<Reservation>,
}

impl<'a> Steps<'a> {
    fn new(graph: &'a Graph, body: BlockId, carried: usize) -> Result<Self> {
        let Some(outputs) = graph.block(body).outputs().get(carried..) else {
            fail!("the body gives fewer than the {carried} values that it carries");
        };
        let outputs = outputs
            .iter()
            .map(|&value| (graph.ty(value), Vec::new()))
            .collect();
        Ok(Steps {
            body,
            carried,
            outputs,
            held: Vec::new(),
        })
    }

    fn run(&mut self, arguments: Vec<Datum>, host: &mut dyn Host) -> Result<Vec<Datum>> {
        host.context().check()?;
        let mut results = host.run_body(self.body, arguments)?;
        if results.len() != self.carried + self.outputs.len() {
            fail!(
                "expected {} values of the body, found {}",
                self.carried + self.outputs.len(),
                results.len()
            );
        }
        for ((_, kept), result) in self.outputs.iter_mut().zip(results.drain(self.carried..)) {
            self.held.push(
                host.context()
                    .reserve(size_of::<Tensor>() + bytes_held(&result))?,
            );
            kept.push(as_tensor(&result)?.clone());
        }
        Ok(results)
    }

    fn stack(self, along: Along<'_>, cx: &RunContext) -> Result<Vec<Datum>> {
        let mut stacked = Vec::new();
        for (index, (ty, mut parts)) in self.outputs.into_iter().enumerate() {
            if along.is_reversed(index) {
                parts.reverse();
            }
            let tensor = if let Some(first) = parts.first() {
                movement::stack(&parts, along.axis(index, first.rank() + 1)?, cx)?
            } else {
                // Only the type tells what no step has given.
                let dtype = ty
                    .dtype()
                    .ok_or_else(|| EvalError::new("no step ran, and a step's type is unknown"))?;
                let mut shape: Shape = ty
                    .shape()
                    .into_iter()
                    .flatten()
                    .map(|dim| dim.as_usize().unwrap_or(0))
                    .collect();
                shape.insert(along.axis(index, shape.len() + 1)?, 0);
                Assembly::new(dtype, &shape, cx)?.finish()?
            };
            stacked.push(tensor.into());
        }
        Ok(stacked)
    }
}
