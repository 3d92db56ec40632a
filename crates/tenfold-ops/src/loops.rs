//! `loop` and `scan`.

use tenfold_ir::{BlockId, Datum, Graph, Reservation, RunContext, Tensor, Type};
use tenfold_tensor::Shape;

use crate::Host;
use crate::arguments::{as_tensor, bytes_held, resolve_axis};
use crate::assembly::Assembly;
use crate::control::{integer, present};
use crate::error::{Result, fail};
use crate::kernels::joining::{slice_at, stack};

pub(crate) fn run_loop(
    graph: &Graph,
    body: BlockId,
    inputs: &[Option<Datum>],
    host: &mut dyn Host,
) -> Result<Vec<Datum>> {
    let count = match inputs.first() {
        Some(Some(count)) => integer(count, host)?,
        _ => i64::MAX,
    };
    let mut condition = match inputs.get(1) {
        Some(Some(condition)) => condition.clone(),
        _ => Tensor::scalar(true).into(),
    };
    let mut carried = present(inputs.get(2..).unwrap_or_default());
    let mut steps = Steps::new(graph, body, 1 + carried.len())?;
    for iteration in 0..count {
        if integer(&condition, host)? == 0 {
            break;
        }
        let counters = [Tensor::scalar(iteration).into(), condition];
        carried = steps.run(counters.into_iter().chain(carried).collect(), host)?;
        condition = carried.remove(0);
    }
    carried.extend(steps.stack(Along::default(), host.context())?);
    Ok(carried)
}

/// The axis of each scanned value, and whether it is walked backward. The default is axis 0, forward.
#[derive(Clone, Copy, Default)]
pub(crate) struct Along<'a> {
    pub axes: &'a [i64],
    pub reversed: &'a [bool],
}

impl Along<'_> {
    fn axis(self, index: usize, rank: usize) -> Result<usize> {
        resolve_axis(self.axes.get(index).copied().unwrap_or(0), rank)
    }

    fn is_reversed(self, index: usize) -> bool {
        self.reversed.get(index).copied().unwrap_or(false)
    }
}

pub(crate) struct Scan<'a> {
    pub body: BlockId,
    /// How many of the last operands are sliced.
    pub scanned: usize,
    pub inputs: Along<'a>,
    pub outputs: Along<'a>,
}

impl Scan<'_> {
    pub fn run(
        &self,
        graph: &Graph,
        operands: Vec<Datum>,
        host: &mut dyn Host,
    ) -> Result<Vec<Datum>> {
        let mut state = operands;
        let scanned = state.split_off(state.len().saturating_sub(self.scanned));
        let mut sequences = Vec::new();
        let mut lengths = Vec::new();
        for (index, datum) in scanned.iter().enumerate() {
            let tensor = as_tensor(datum)?;
            let axis = self.inputs.axis(index, tensor.rank())?;
            sequences.push((tensor, axis));
            lengths.push(tensor.shape()[axis]);
        }
        let length = lengths.first().copied().unwrap_or(0);
        if lengths.iter().any(|&other| other != length) {
            fail!("the scanned inputs differ in length: {lengths:?}");
        }
        let mut steps = Steps::new(graph, self.body, state.len())?;
        for step in 0..length {
            for (index, &(tensor, axis)) in sequences.iter().enumerate() {
                let is_reversed = self.inputs.is_reversed(index);
                let position = if is_reversed { length - 1 - step } else { step };
                state.push(slice_at(tensor, axis, position, host.context())?.into());
            }
            state = steps.run(state, host)?;
        }
        state.extend(steps.stack(self.outputs, host.context())?);
        Ok(state)
    }
}

/// Runs a body again and again, and keeps what it gives after its carried values.
struct Steps<'a> {
    body: BlockId,
    carried: usize,
    outputs: Vec<StepOutput<'a>>,
    held: Vec<Reservation>,
}

struct StepOutput<'a> {
    ty: &'a Type,
    /// Its value at each step so far.
    parts: Vec<Tensor>,
}

impl<'a> Steps<'a> {
    fn new(graph: &'a Graph, body: BlockId, carried: usize) -> Result<Self> {
        let Some(outputs) = graph.block(body).outputs().get(carried..) else {
            fail!("the body gives fewer than the {carried} values that it carries");
        };
        let output = |&value| StepOutput {
            ty: graph.ty(value),
            parts: Vec::new(),
        };
        Ok(Steps {
            body,
            carried,
            outputs: outputs.iter().map(output).collect(),
            held: Vec::new(),
        })
    }

    /// Gives the carried values.
    fn run(&mut self, arguments: Vec<Datum>, host: &mut dyn Host) -> Result<Vec<Datum>> {
        host.context().check()?;
        let mut results = host.run_body(self.body, arguments)?;
        let expected = self.carried + self.outputs.len();
        let found = results.len();
        if found != expected {
            fail!("expected {expected} values of the body, found {found}");
        }
        for (output, result) in self.outputs.iter_mut().zip(results.drain(self.carried..)) {
            let bytes = size_of::<Tensor>() + bytes_held(&result);
            self.held.push(host.context().reserve(bytes)?);
            output.parts.push(as_tensor(&result)?.clone());
        }
        Ok(results)
    }

    fn stack(self, along: Along<'_>, cx: &RunContext) -> Result<Vec<Datum>> {
        let mut stacked = Vec::new();
        for (index, output) in self.outputs.iter().enumerate() {
            let mut parts: Vec<_> = output.parts.iter().collect();
            if along.is_reversed(index) {
                parts.reverse();
            }
            let tensor = match parts.first() {
                Some(first) => stack(&parts, along.axis(index, first.rank() + 1)?, cx)?,
                None => {
                    let rank = output.ty.rank().unwrap_or(0);
                    stack_of_none(output.ty, along.axis(index, rank + 1)?, cx)?
                }
            };
            stacked.push(tensor.into());
        }
        Ok(stacked)
    }
}

/// Only the type tells what no step has given.
fn stack_of_none(step: &Type, axis: usize, cx: &RunContext) -> Result<Tensor> {
    let Some(dtype) = step.dtype() else {
        fail!("no step ran, and a step's type is unknown");
    };
    let dims = step.shape().unwrap_or_default();
    let mut shape: Shape = dims.iter().map(|dim| dim.as_usize().unwrap_or(0)).collect();
    shape.insert(axis, 0);
    Assembly::new(dtype, &shape, cx)?.finish()
}
