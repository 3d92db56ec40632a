//! A compiled partition: a flat list of kernel calls over one arena.

use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tenfold_ir::{Interruption, NodeId, RunContext};
use tenfold_kernels::{Buffer, Cpu, NoScratch, limit_scratch};
use tenfold_runtime::{Call, EvalError, Plan, Work};
use tenfold_tensor::{DType, Shape, Tensor};

use crate::outputs::OutputPool;
use crate::step::{Place, Step};

/// A step of more operations looks at the run's limits between its tasks.
const LONG_STEP_FLOPS: u64 = 1 << 30;

/// What the profile says of a step.
pub struct Label {
    pub node: NodeId,
    pub kernel: &'static str,
    pub shape: Shape,
    /// How many products are summed for each output, or 0.
    pub depth: usize,
    /// Anything more that there is to say.
    pub detail: String,
    pub work: Work,
}

impl Label {
    /// Notes that each output is a sum of `depth` products, and how many bytes of packed weights they read.
    pub fn sums(&mut self, depth: usize, weights: usize) {
        self.depth = depth;
        self.work.flops = self.shape.iter().fold(2 * depth as u64, |flops, &size| {
            flops.saturating_mul(size as u64)
        });
        self.work.bytes = self.work.bytes.saturating_add(weights as u64);
    }

    /// The label of some steps that run in `count` bands.
    pub fn of_bands<'a>(steps: impl Iterator<Item = &'a Label> + Clone, count: usize) -> Label {
        let (last, names) = (
            steps.clone().last().expect("there are steps"),
            Vec::from_iter(steps.clone().map(|step| step.kernel)),
        );
        let work = steps.fold(Work { flops: 0, bytes: 0 }, |sum, Label { work, .. }| {
            Work {
                flops: sum.flops.saturating_add(work.flops),
                bytes: sum.bytes.saturating_add(work.bytes),
            }
        });
        let detail = format!(" {count} of {}", names.join("+"));
        Label {
            node: last.node,
            kernel: "bands",
            shape: last.shape.clone(),
            depth: 0,
            detail,
            work,
        }
    }
}

pub struct Output {
    pub dtype: DType,
    pub shape: Shape,
    pub bytes: usize,
}

pub struct CpuPlan {
    pub cpu: Cpu,
    pub steps: Vec<(Step, Label)>,
    pub arena_bytes: usize,
    pub outputs: Vec<Output>,
}

#[derive(Default)]
struct Workspace {
    arena: Buffer,
    outputs: Vec<Buffer>,
    pool: OutputPool,
}

impl Plan for CpuPlan {
    fn run(&self, call: &mut Call<'_>, outputs: &mut Vec<Tensor>) -> Result<(), EvalError> {
        let bytes = self.outputs.iter().fold(self.arena_bytes, |sum, output| {
            sum.saturating_add(output.bytes)
        });
        let _reservation = call.context().reserve(bytes)?;
        call.with_workspace(|call, workspace: &mut Workspace| {
            self.prepare(workspace)?;
            for (step, label) in &self.steps {
                call.context().check()?;
                let started = call.is_profiling().then(Instant::now);
                let mut run = |cpu: &Cpu| run_step(step, cpu, call, workspace);
                let is_long =
                    label.work.flops > LONG_STEP_FLOPS || step.kernel.has_work_set_by_data();
                let outcome = if is_long && call.context().can_stop() {
                    watching(&self.cpu, call.context(), run)
                } else {
                    run(&self.cpu)
                };
                outcome.map_err(|error| error.at(call.describe(label.node)))?;
                if let Some(time) = started.map(|started| started.elapsed()) {
                    let Label {
                        node,
                        kernel,
                        ref shape,
                        depth,
                        ref detail,
                        work,
                    } = *label;
                    let depth = if depth > 0 {
                        format!(" depth {depth}")
                    } else {
                        String::new()
                    };
                    call.record(
                        node,
                        &format!("{kernel} {shape:?}{depth}{detail}"),
                        time,
                        work,
                    );
                }
            }
            for (output, buffer) in self.outputs.iter().zip(workspace.outputs.drain(..)) {
                outputs.push(Tensor::from_bytes(
                    output.dtype,
                    &output.shape,
                    workspace.pool.lend(buffer, output.bytes),
                )?);
            }
            Ok(())
        })
    }

    fn bytes(&self) -> usize {
        self.steps.iter().map(|(step, _)| step.bytes()).sum()
    }
}

impl CpuPlan {
    fn prepare(&self, workspace: &mut Workspace) -> Result<(), Interruption> {
        let requested = self.arena_bytes;
        if workspace.arena.bytes().len() < requested {
            workspace.arena = Buffer::default();
            workspace.arena =
                Buffer::zeroed(requested).ok_or(Interruption::OutOfMemory { requested })?;
        }
        workspace.outputs.clear();
        for output in &self.outputs {
            workspace.outputs.push(workspace.pool.take(output.bytes)?);
        }
        Ok(())
    }
}

/// Lends `work` a processor whose kernels stop once the run has to.
fn watching(
    cpu: &Cpu,
    cx: &RunContext,
    work: impl FnOnce(&Cpu) -> Result<(), EvalError>,
) -> Result<(), EvalError> {
    let (cx, stopped) = (cx.clone(), Arc::new(OnceLock::new()));
    let cause = stopped.clone();
    work(&cpu.stopping(move || {
        cause.get().is_some() || cx.check().map_err(|found| cause.set(found)).is_err()
    }))?;
    stopped
        .get()
        .map_or(Ok(()), |cause| Err(cause.clone().into()))
}

fn run_step(
    step: &Step,
    cpu: &Cpu,
    call: &Call<'_>,
    workspace: &mut Workspace,
) -> Result<(), EvalError> {
    let Workspace { arena, outputs, .. } = workspace;
    let mut taken = if let Place::Output(index) = step.output.place {
        Some((index, mem::take(&mut outputs[index])))
    } else {
        None
    };
    let outside = |place: &Place| match *place {
        Place::Input(input) => call.input(input),
        Place::Output(output) => outputs[output].bytes(),
        _ => &[],
    };
    let target = taken.as_mut().map(|(_, buffer)| buffer.bytes_mut());
    let cx = call.context();
    let outcome = limit_scratch(&|bytes| cx.reserve(bytes).is_ok(), || {
        step.run(cpu, arena.bytes_mut(), outside, target, cx)
    });
    outcome.map_err(|NoScratch { bytes }| {
        cx.reserve(bytes)
            .err()
            .unwrap_or(Interruption::OutOfMemory { requested: bytes })
    })??;
    if let Some((index, buffer)) = taken {
        outputs[index] = buffer;
    }
    Ok(())
}
