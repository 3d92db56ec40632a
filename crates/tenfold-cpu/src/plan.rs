//! Runs a bound plan: a list of kernel calls over one arena.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use smallvec::SmallVec;
use tenfold_ir::clock::Instant;
use tenfold_ir::{Interruption, RunContext};
use tenfold_kernels::{Buffer, Cpu, NoScratch, limit_scratch};
use tenfold_lower::{BufferId, Place, Result, Step};
use tenfold_runtime::{Call, Numbers, Plan, SizeNames, Work};
use tenfold_tensor::{DType, Shape, Tensor};

use crate::bind::{Binding, Blueprint, PlacedStep};
use crate::cache;
use crate::kernel::Context;
use crate::method::Method;
use crate::outputs::{OutputMemory, OutputPool};
use crate::region::{Region, Remainder};

/// A step of more operations looks at the run's limits between its tasks.
const LONG_STEP_FLOPS: u64 = 1 << 30;

struct Output {
    dtype: DType,
    shape: Shape,
    bytes: usize,
    extends: Option<usize>,
}

/// Steps that run so many times.
struct Stretch {
    steps: Range<usize>,
    turns: usize,
}

pub struct CpuPlan {
    binding: Binding,
    stretches: Vec<Stretch>,
    outputs: Vec<Output>,
    bytes: usize,
}

#[derive(Default)]
struct Workspace {
    arena: Buffer,
    outputs: Vec<OutputMemory>,
    pool: OutputPool,
}

impl CpuPlan {
    /// For the run that is being planned.
    pub fn first(blueprint: Blueprint, cx: &RunContext) -> Result<CpuPlan> {
        let lowered_bytes = 4 * size_of::<Step<Method>>() * blueprint.lowered.steps.len();
        let numbers = Numbers::default();
        let plan = CpuPlan::new(
            Binding::new(&Arc::new(blueprint), None, &numbers, cx)?,
            &numbers,
        );
        Ok(CpuPlan {
            bytes: plan.bytes + lowered_bytes,
            ..plan
        })
    }

    fn new(binding: Binding, numbers: &Numbers) -> CpuPlan {
        let lowered = &binding.blueprint.lowered;
        let mut stretches = Vec::new();
        let mut done = 0;
        for own in &lowered.loops {
            stretches.push(Stretch {
                steps: done..own.steps.start,
                turns: 1,
            });
            stretches.push(Stretch {
                steps: own.steps.clone(),
                turns: numbers.of(own.turns),
            });
            done = own.steps.end;
        }
        stretches.push(Stretch {
            steps: done..lowered.steps.len(),
            turns: 1,
        });
        let outputs = Vec::from_iter(lowered.outputs.iter().map(|output| {
            let buffer = lowered.buffers[output.buffer.0];
            let bytes = numbers.of(buffer.len).saturating_mul(buffer.element.size());
            Output {
                dtype: output.dtype,
                shape: numbers.all(&output.shape),
                bytes,
                extends: output.extends,
            }
        }));
        CpuPlan {
            bytes: binding.own_bytes + size_of_val(&*outputs),
            binding,
            stretches,
            outputs,
        }
    }

    fn prepare(&self, call: &Call<'_>, workspace: &mut Workspace) -> Result<()> {
        let requested = self.binding.arena.bytes;
        if workspace.arena.bytes().len() < requested {
            workspace.arena = Buffer::default();
            workspace.arena =
                Buffer::zeroed(requested).ok_or(Interruption::OutOfMemory { requested })?;
        }
        workspace.outputs.clear();
        for output in &self.outputs {
            let requested = output.bytes;
            workspace.outputs.push(match output.extends {
                None => OutputMemory::Pooled(workspace.pool.take(requested)?),
                Some(input) => {
                    let extension = cache::extend(self.cpu(), &call.tensor(input)?, requested);
                    OutputMemory::Extension(
                        extension.ok_or(Interruption::OutOfMemory { requested })?,
                    )
                }
            });
        }
        Ok(())
    }

    fn cpu(&self) -> &Cpu {
        &self.binding.blueprint.packer.cpu
    }

    /// A profile gets each step once, with the time and the work of all its turns.
    fn run_stretch(
        &self,
        stretch: &Stretch,
        call: &mut Call<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let cx = call.context();
        let steps = || self.binding.steps(stretch.steps.clone());
        let mut times = vec![
            Duration::ZERO;
            if call.is_profiling() {
                stretch.steps.len()
            } else {
                0
            }
        ];
        let mut run = |(index, step): (usize, PlacedStep<'_>), turn: usize| {
            let started = call.is_profiling().then(Instant::now);
            let outcome = self.run_watched(step, turn, call, workspace);
            started.inspect(|started| times[index] += started.elapsed());
            outcome
        };
        let located = |outcome: Result<()>, step: PlacedStep<'_>| {
            outcome.map_err(|error| error.at(call.describe(step.wiring.node)))
        };
        if stretch.turns == 1 {
            for step in steps().enumerate() {
                located(within_limits(cx, || run(step, 0)), step.1)?;
            }
        } else {
            // The steps of a loop can be so short that the limits are looked at only once a turn.
            let body = Vec::from_iter(steps().enumerate());
            for turn in 0..stretch.turns {
                let one_turn = || {
                    body.iter()
                        .try_for_each(|&step| located(run(step, turn), step.1))
                };
                located(within_limits(cx, one_turn), body[0].1)?;
            }
        }
        for (time, step) in times.into_iter().zip(steps()) {
            let Work { flops, bytes } = step.bound.label.work;
            let [flops, bytes] =
                [flops, bytes].map(|once| once.saturating_mul(stretch.turns as u64));
            let turns = if stretch.turns > 1 {
                format!(" {} times", stretch.turns)
            } else {
                String::new()
            };
            call.record(
                step.wiring.node,
                &(step.bound.label.text() + &turns),
                time,
                Work { flops, bytes },
            );
        }
        Ok(())
    }

    fn run_watched(
        &self,
        step: PlacedStep<'_>,
        turn: usize,
        call: &Call<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let cx = call.context();
        let mut run = |cpu: &Cpu| self.run_step(step, Context { cpu, cx, turn }, call, workspace);
        let cpu = self.cpu();
        let is_long = step.bound.label.work.flops > LONG_STEP_FLOPS
            || step.bound.kernel.has_work_set_by_data();
        if is_long && cx.can_stop() {
            watching(cpu, cx, run)
        } else {
            run(cpu)
        }
    }

    fn region(&self, buffer: BufferId, span: &Range<usize>) -> Region {
        let start = self.binding.arena.offsets[buffer.0];
        Region {
            place: self.binding.blueprint.lowered.buffers[buffer.0].place,
            bytes: start + span.start..start + span.end,
        }
    }

    fn run_step(
        &self,
        step: PlacedStep<'_>,
        context: Context<'_>,
        call: &Call<'_>,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let Workspace { arena, outputs, .. } = workspace;
        let output = self.region(step.wiring.output, &step.bound.output);
        let mut taken = match output.place {
            Place::Output(index) => Some((index, mem::take(&mut outputs[index]))),
            _ => None,
        };
        let outside = taken
            .as_mut()
            .map(|(_, memory)| memory.bytes_mut(output.bytes.clone()));
        let (arena, target) = Remainder::new(arena.bytes_mut(), output.bytes, outside);
        let constant = |index: usize| &self.binding.blueprint.lowered.constants[index].tensor;
        let operand = |(input, span): (usize, &Range<usize>)| {
            let Region { place, bytes } = self.region(step.wiring.inputs[input], span);
            match place {
                Place::Scratch => arena.get(bytes),
                Place::Input(index) => &call.input(index)[bytes],
                Place::Output(index) => &outputs[index].bytes()[bytes],
                Place::Constant(index) if step.bound.kernel.reads_bytes(input) => {
                    &constant(index).bytes()[bytes]
                }
                Place::Constant(index) => &constant(index).view().bytes()[bytes],
            }
        };
        let mut operands = SmallVec::<[_; 9]>::new();
        for input in step.bound.inputs.iter().enumerate() {
            operands.push(operand(input));
        }
        step.bound.kernel.run(context, &operands, target)?;
        drop(operands);
        if let Some((index, buffer)) = taken {
            outputs[index] = buffer;
        }
        Ok(())
    }
}

impl Plan for CpuPlan {
    fn run(&self, call: &mut Call<'_>, outputs: &mut Vec<Tensor>) -> Result<()> {
        let bytes = self
            .outputs
            .iter()
            .map(|output| output.bytes)
            .fold(self.binding.arena.bytes, usize::saturating_add);
        let _reservation = call.context().reserve(bytes)?;
        call.with_workspace(|call, workspace: &mut Workspace| {
            self.prepare(call, workspace)?;
            self.stretches
                .iter()
                .try_for_each(|stretch| self.run_stretch(stretch, call, workspace))?;
            for (output, memory) in self.outputs.iter().zip(workspace.outputs.drain(..)) {
                let &Output {
                    dtype,
                    ref shape,
                    bytes,
                    ..
                } = output;
                outputs.push(match memory {
                    OutputMemory::Pooled(buffer) => {
                        Tensor::from_bytes(dtype, shape, workspace.pool.lend(buffer, bytes))?
                    }
                    OutputMemory::Extension(extension) => {
                        cache::finish(self.cpu(), extension, dtype, shape)?
                    }
                });
            }
            Ok(())
        })
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn resized(&self, numbers: &Numbers, cx: &RunContext) -> Result<Option<Box<dyn Plan>>> {
        let binding = Binding::new(&self.binding.blueprint, Some(&self.binding), numbers, cx)?;
        Ok(Some(Box::new(CpuPlan::new(binding, numbers))))
    }

    fn describe(&self, names: &SizeNames<'_>) -> String {
        self.binding.blueprint.lowered.describe(names)
    }
}

/// Runs kernels unless the run has to stop. Their scratch space counts toward its memory.
fn within_limits(cx: &RunContext, kernels: impl FnOnce() -> Result<()>) -> Result<()> {
    cx.check()?;
    limit_scratch(&|bytes| cx.reserve(bytes).is_ok(), kernels).map_err(|NoScratch { bytes }| {
        cx.reserve(bytes)
            .err()
            .unwrap_or(Interruption::OutOfMemory { requested: bytes })
    })?
}

/// Lends `work` a processor whose kernels stop once the run has to.
fn watching(cpu: &Cpu, cx: &RunContext, work: impl FnOnce(&Cpu) -> Result<()>) -> Result<()> {
    let stopped = Arc::new(OnceLock::new());
    let cause = stopped.clone();
    let cx = cx.clone();
    work(&cpu.stopping(move || {
        cause.get().is_some() || cx.check().map_err(|found| cause.set(found)).is_err()
    }))?;
    stopped
        .get()
        .map_or(Ok(()), |cause| Err(cause.clone().into()))
}
