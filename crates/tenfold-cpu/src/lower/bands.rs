//! Joins neighbouring steps into [`Bands`], where a model of their cost says that it pays.
//!
//! Bands keep large intermediate images in cache, and spare the threads a meeting after each layer. In return, the lines
//! that two bands' windows share are computed twice. Each output is computed as it would be otherwise, to the bit.

use std::ops::Range;

use smallvec::SmallVec;
use tenfold_kernels::{Cpu, StridedCopy};
use tenfold_runtime::{ArenaPlan, Lifetime};

use super::pending::{Buffers, Lines, Pending};
use crate::kernel::Kernel;
use crate::plan::Label;
use crate::step::{Bands, Place, Region, Step};
use crate::view::{BufferId, View};

const MAX_STEPS: usize = 12;
const MAX_BANDS: usize = 256;

/// In cycles: calling a kernel, and handing a step to other threads and waiting for them.
const CALL_CYCLES: f64 = 700.0;
const MEETING_CYCLES: f64 = 4000.0;
/// What a core reads or writes in a cycle beyond its own cache.
const FAR_BYTES_PER_CYCLE: f64 = 6.0;

type PerStep<T> = SmallVec<[T; MAX_STEPS]>;

/// Steps of which only the last one's output is read by others.
struct Stretch<'a> {
    steps: &'a [Pending],
    lines: PerStep<&'a Lines>,
    /// For each input of each step, the step that computes it, if that is one of these.
    sources: PerStep<SmallVec<[Option<usize>; 3]>>,
    last_readers: PerStep<usize>,
}

/// Replaces the stretches that are faster in bands, and gives the buffers their new lifetimes.
pub fn join(cpu: &Cpu, buffers: &mut Buffers, steps: Vec<Pending>) -> Vec<Pending> {
    // For each count of first steps: their least cost, and the start and the bands of their last stretch.
    let mut best = vec![(0.0, 0, 0)];
    for (last, step) in steps.iter().enumerate() {
        let mut choice = (
            best[last].0
                + step
                    .lines
                    .as_ref()
                    .map_or(0.0, |lines| cost_apart(cpu, lines)),
            last,
            0,
        );
        let mut weights = 0;
        for first in (0..=last).rev().take(MAX_STEPS) {
            let Some(lines) = &steps[first].lines else {
                break;
            };
            weights += lines.weights;
            if weights > cpu.cache_bytes() / 2 {
                break;
            }
            if first < last {
                let Some(stretch) = Stretch::new(buffers, &steps[first..=last], first) else {
                    break;
                };
                let Some((cost, bands)) = stretch.best_count(cpu, weights) else {
                    break;
                };
                if best[first].0 + cost < choice.0 {
                    choice = (best[first].0 + cost, first, bands);
                }
            }
        }
        best.push(choice);
    }

    let (mut steps, mut joined) = (steps, Vec::new());
    while let (&(_, first, bands), false) = (&best[steps.len()], steps.is_empty()) {
        let mut last = steps.split_off(first);
        let stretch = if bands > 0 {
            Stretch::new(buffers, &last, first)
        } else {
            None
        };
        joined.extend(
            stretch
                .map(|stretch| stretch.in_bands(cpu, buffers, bands))
                .or_else(|| last.pop()),
        );
    }
    joined.reverse();
    buffers
        .iter_mut()
        .for_each(|(_, lifetime)| (lifetime.first, lifetime.last) = (usize::MAX, 0));
    for (index, step) in joined.iter().enumerate() {
        for (buffer, _) in step.inputs.iter().chain([&step.output]) {
            let lifetime = &mut buffers[buffer.0].1;
            (lifetime.first, lifetime.last) = (lifetime.first.min(index), index);
        }
    }
    joined
}

/// Copies each part to its target in `output`, a band of the output's outermost axis at a time.
pub fn copies_in_bands(
    cpu: &Cpu,
    parts: &[View],
    targets: &[View],
    (output, axis): (&View, usize),
) -> Bands {
    let (size, lines) = (output.element_size, output.shape[axis]);
    let count = output
        .bytes()
        .div_ceil(cpu.cache_bytes() / 8)
        .min(lines)
        .min(MAX_BANDS);
    let step = |own: Range<usize>, index: usize| {
        let (part, target) = (&parts[index], targets[index].sliced(axis, 0, own.len(), 1));
        let source = Region {
            place: Place::Input(index),
            bytes: own.start * part.strides[axis] * size..part.reach() * size,
        };
        Step {
            kernel: Kernel::Copy(StridedCopy::new(
                size,
                &target.shape,
                &part.strides,
                &target.strides,
            )),
            inputs: [source].into_iter().collect(),
            output: Region {
                place: Place::Output(0),
                bytes: target.offset * size..(target.offset + target.reach()) * size,
            },
        }
    };
    let steps = |index| {
        (0..parts.len())
            .map(|part| step(band(lines, count, index), part))
            .collect()
    };
    let bounds = (0..=count)
        .map(|index| band(lines, count, index).start * output.strides[axis] * size)
        .collect();
    Bands {
        bands: (0..count).map(steps).collect(),
        bounds,
        arena_bytes: 0,
        alone: cpu.alone(),
    }
}

/// The cycles that it takes to move bytes, for a core that has `held` bytes in use.
fn traffic(cpu: &Cpu, bytes: usize, held: usize) -> f64 {
    let missing = (2.0 * held as f64 / cpu.cache_bytes() as f64 - 1.0).clamp(0.0, 1.0);
    missing * bytes as f64 / FAR_BYTES_PER_CYCLE
}

fn input_bytes(lines: &Lines, index: usize) -> usize {
    lines.inputs[index].step
        * if index == 0 {
            lines.window.input
        } else {
            lines.window.output
        }
}

/// Computing and moving overlap, but not fully.
fn cost_apart(cpu: &Cpu, lines: &Lines) -> f64 {
    let threads = cpu.threads_for(lines.cycles);
    let inputs = (0..lines.inputs.len()).map(|index| input_bytes(lines, index));
    let bytes = inputs.fold(
        lines.output_step * lines.window.output,
        usize::saturating_add,
    ) / threads;
    let own =
        (lines.cycles as f64 / threads as f64).hypot(traffic(cpu, bytes, bytes + lines.weights));
    own + CALL_CYCLES + if threads > 1 { MEETING_CYCLES } else { 0.0 }
}

/// The lines of one of an output's `count` bands.
fn band(lines: usize, count: usize, index: usize) -> Range<usize> {
    lines * index / count..lines * (index + 1) / count
}

fn lines_read(lines: &Lines, input: usize, outputs: Range<usize>) -> Range<usize> {
    if input == 0 {
        lines.window.inputs(outputs)
    } else {
        outputs
    }
}

impl<'a> Stretch<'a> {
    /// `first` is the index of the first step. Gives `None` unless each step reads the others' outputs line by line.
    fn new(buffers: &Buffers, steps: &'a [Pending], first: usize) -> Option<Self> {
        let lines: PerStep<&Lines> = steps
            .iter()
            .map(|step| step.lines.as_ref())
            .collect::<Option<_>>()?;
        let mut last_readers = PerStep::new();
        for (index, step) in steps[..steps.len() - 1].iter().enumerate() {
            let (Place::Arena, lifetime) = &buffers[step.output.0.0] else {
                return None;
            };
            last_readers.push(
                Some(lifetime.last - first)
                    .filter(|&reader| index < reader && reader < steps.len())?,
            );
        }
        let mut sources = PerStep::new();
        for (step, own) in steps.iter().zip(&lines) {
            let source = |(input, &(buffer, offset)): (usize, &(BufferId, usize))| {
                let Some(source) = steps.iter().position(|step| step.output.0 == buffer) else {
                    return Some(None);
                };
                let (layout, count) = (
                    own.inputs[input],
                    if input == 0 {
                        own.window.input
                    } else {
                        own.window.output
                    },
                );
                let is_by_line = (layout.step, count)
                    == (lines[source].output_step, lines[source].window.output);
                (is_by_line && offset + layout.reach <= layout.step).then_some(Some(source))
            };
            sources.push(
                step.inputs
                    .iter()
                    .enumerate()
                    .map(source)
                    .collect::<Option<_>>()?,
            );
        }
        Some(Stretch {
            steps,
            lines,
            sources,
            last_readers,
        })
    }

    fn last(&self) -> &Lines {
        self.lines[self.lines.len() - 1]
    }

    /// The lines that each step computes for some of the last one's.
    fn needs(&self, outputs: Range<usize>) -> PerStep<Range<usize>> {
        let mut needs: PerStep<_> = self
            .last_readers
            .iter()
            .map(|_| Range {
                start: usize::MAX,
                end: 0,
            })
            .chain([outputs])
            .collect();
        for step in (0..needs.len()).rev() {
            for (input, source) in self.sources[step].iter().enumerate() {
                if let &Some(source) = source {
                    let read = lines_read(self.lines[step], input, needs[step].clone());
                    needs[source] =
                        needs[source].start.min(read.start)..needs[source].end.max(read.end);
                }
            }
        }
        needs
    }

    /// The intermediate buffers, for this many lines of each.
    fn lifetimes(&self, counts: impl Fn(usize) -> usize) -> PerStep<Lifetime> {
        let lifetime = |(first, &last): (usize, &usize)| Lifetime {
            bytes: counts(first) * self.lines[first].output_step,
            first,
            last,
        };
        self.last_readers.iter().enumerate().map(lifetime).collect()
    }

    /// The cost and the count of the fewest bands that fit the cache, if any do.
    fn best_count(&self, cpu: &Cpu, weights: usize) -> Option<(f64, usize)> {
        let threads = cpu.threads_for(
            self.lines
                .iter()
                .fold(0, |cycles, lines| lines.cycles.saturating_add(cycles)),
        );
        let total = self.last().window.output;
        let counts = std::iter::successors(Some(1), |count| Some(count + 1 + count / 4))
            .map(|count| count * threads);
        counts
            .take_while(|&count| count <= total.min(MAX_BANDS))
            .filter(|&count| count > 1)
            .find_map(|count| {
                let start = band(total, count, count / 2)
                    .start
                    .min(total - total.div_ceil(count));
                let needs = self.needs(start..start + total.div_ceil(count));
                let lifetimes = self.lifetimes(|step| needs[step].len());
                let alive = |step| {
                    lifetimes
                        .iter()
                        .filter(|own| own.first <= step && step <= own.last)
                        .map(|own| own.bytes)
                        .sum()
                };
                let held = weights + (0..needs.len()).map(alive).max().unwrap_or(0usize);
                (held <= cpu.cache_bytes() * 5 / 8)
                    .then(|| (self.cost(cpu, &needs, [count, threads], held), count))
            })
    }

    fn cost(
        &self,
        cpu: &Cpu,
        needs: &[Range<usize>],
        [count, threads]: [usize; 2],
        held: usize,
    ) -> f64 {
        let outside = |step: usize| {
            let inputs = self.sources[step]
                .iter()
                .enumerate()
                .filter(|(_, source)| source.is_none());
            let output = if step + 1 == needs.len() {
                self.last().output_step * self.last().window.output
            } else {
                0
            };
            inputs
                .map(|(input, _)| input_bytes(self.lines[step], input))
                .fold(output, usize::saturating_add)
                / threads
        };
        let held = (0..needs.len())
            .map(outside)
            .fold(held, usize::saturating_add);
        let step_cost = |step: usize| {
            let (lines, bands) = (self.lines[step], (count / threads) as f64);
            let cycles =
                lines.cycles as f64 * needs[step].len() as f64 / lines.window.output as f64 * bands;
            // Every thread reads all the weights.
            let shared = (lines.weights - lines.weights / threads) as f64 / FAR_BYTES_PER_CYCLE;
            cycles.hypot(traffic(cpu, outside(step), held) + shared) + CALL_CYCLES * bands
        };
        (0..needs.len()).map(step_cost).sum::<f64>()
            + if threads > 1 { MEETING_CYCLES } else { 0.0 }
    }

    fn in_bands(&self, cpu: &Cpu, buffers: &Buffers, count: usize) -> Pending {
        let (total, last) = (self.last().window.output, &self.steps[self.steps.len() - 1]);
        let needs: Vec<_> = (0..count)
            .map(|index| self.needs(band(total, count, index)))
            .collect();
        let arena = ArenaPlan::new(&self.lifetimes(|step| {
            needs
                .iter()
                .map(|needs| needs[step].len())
                .max()
                .unwrap_or(0)
        }));
        let mut inputs: SmallVec<[(BufferId, usize); 3]> = SmallVec::new();
        let mut step = |index: usize, needs: &[Range<usize>]| {
            let (pending, lines) = (&self.steps[index], self.lines[index]);
            let held = |step: usize| {
                let (place, start) = arena
                    .offsets
                    .get(step)
                    .map_or((Place::Output(0), 0), |&start| (Place::Arena, start));
                Region {
                    place,
                    bytes: start..start + needs[step].len() * self.lines[step].output_step,
                }
            };
            let operand = |(input, &(buffer, offset)): (usize, &(BufferId, usize))| {
                let (mut region, first_held) =
                    match (self.sources[index][input], &buffers[buffer.0]) {
                        (Some(source), _) => (held(source), needs[source].start),
                        (None, (place @ Place::Constant(_), whole)) => (
                            Region {
                                place: place.clone(),
                                bytes: 0..whole.bytes,
                            },
                            0,
                        ),
                        (None, (_, whole)) => {
                            let position = inputs
                                .iter()
                                .position(|&(known, _)| known == buffer)
                                .unwrap_or_else(|| {
                                    inputs.push((buffer, 0));
                                    inputs.len() - 1
                                });
                            (
                                Region {
                                    place: Place::Input(position),
                                    bytes: 0..whole.bytes,
                                },
                                0,
                            )
                        }
                    };
                let first = lines_read(lines, input, needs[index].clone()).start;
                region.bytes.start += offset + (first - first_held) * lines.inputs[input].step;
                region
            };
            let kernel = pending
                .kernel
                .part(needs[index].clone(), lines.window.output);
            Step {
                kernel,
                inputs: pending.inputs.iter().enumerate().map(operand).collect(),
                output: held(index),
            }
        };
        let bands = needs
            .iter()
            .map(|needs| (0..needs.len()).map(|index| step(index, needs)).collect())
            .collect();
        let bounds = (0..=count)
            .map(|index| band(total, count, index).start * self.last().output_step)
            .collect();
        let kernel = Kernel::Bands(Bands {
            bands,
            bounds,
            arena_bytes: arena.bytes,
            alone: cpu.alone(),
        });
        let label = Label::of_bands(self.steps.iter().map(|step| &step.label), count);
        Pending {
            kernel,
            inputs,
            output: last.output,
            label,
            lines: None,
        }
    }
}
