//! Joins neighbouring steps into [`Bands`], where a model of their cost says that it pays.
//!
//! Bands keep large intermediate images in cache, and spare the threads a meeting after each layer. In return, the lines
//! that two bands' windows share are computed twice. Each output is computed as it would be otherwise, to the bit.

use std::ops::Range;

use smallvec::SmallVec;
use tenfold_kernels::Cpu;
use tenfold_lower::{ArenaPlan, Lifetime, Place};
use tenfold_runtime::Work;

use super::step::{BoundStep, Label, Lines, Wiring};
use crate::kernel::{BandStep, Bands, Kernel};
use crate::region::Region;

const MAX_STEPS: usize = 12;
pub const MAX_BANDS: usize = 256;

/// In cycles: calling a kernel, and handing a step to other threads and waiting for them.
const CALL_CYCLES: f64 = 700.0;
const MEETING_CYCLES: f64 = 4000.0;
/// What a core reads or writes in a cycle beyond its own cache.
const FAR_BYTES_PER_CYCLE: f64 = 6.0;
/// The eighths of the cache that a band may fill.
const CACHE_EIGHTHS: usize = 5;
/// A core's share of the last-level cache, in sizes of its own. Beyond that, a byte costs twice as much.
const SHARED_CACHE_RATIO: usize = 16;

type PerStep<T> = SmallVec<[T; MAX_STEPS]>;

/// One step in place of several.
pub struct Banded {
    pub steps: Range<usize>,
    pub step: BoundStep,
    pub wiring: Wiring,
}

/// A step that has lines.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// Its number in the plan.
    pub index: usize,
    pub step: &'a BoundStep,
    pub wiring: &'a Wiring,
    pub lines: &'a Lines,
    /// The last step that reads its output, unless that leaves the plan.
    pub last_reader: Option<usize>,
}

/// The best way to run the first so many steps.
#[derive(Clone, Copy)]
struct Choice {
    cycles: f64,
    /// Where its last stretch starts.
    first: usize,
    /// `None` if that is one step by itself.
    bands: Option<usize>,
}

/// The stretches of some neighbouring steps that are faster in bands.
pub fn join(cpu: &Cpu, steps: &[Candidate<'_>]) -> Vec<Banded> {
    let mut best = vec![Choice {
        cycles: 0.0,
        first: 0,
        bands: None,
    }];
    for (last, step) in steps.iter().enumerate() {
        let mut choice = Choice {
            cycles: best[last].cycles + cost_apart(cpu, step.lines),
            first: last,
            bands: None,
        };
        let mut weights = step.lines.weights;
        for first in (0..last).rev().take(MAX_STEPS - 1) {
            weights += steps[first].lines.weights;
            if weights > cpu.cache_bytes() / 2 {
                break;
            }
            let Some(stretch) = Stretch::new(&steps[first..=last]) else {
                break;
            };
            let Some((cycles, bands)) = stretch.best_count(cpu, weights) else {
                break;
            };
            if best[first].cycles + cycles < choice.cycles {
                choice = Choice {
                    cycles: best[first].cycles + cycles,
                    first,
                    bands: Some(bands),
                };
            }
        }
        best.push(choice);
    }

    let mut joined = Vec::new();
    let mut end = steps.len();
    while end > 0 {
        let Choice { first, bands, .. } = best[end];
        joined.extend(
            bands.and_then(|count| Some(Stretch::new(&steps[first..end])?.in_bands(cpu, count))),
        );
        end = first;
    }
    joined
}

/// The cycles that it takes to move bytes, for a core that has `held` bytes in use.
fn traffic(cpu: &Cpu, bytes: usize, held: usize) -> f64 {
    let missing = |cache: usize| (2.0 * held as f64 / cache as f64 - 1.0).clamp(0.0, 1.0);
    let misses = missing(cpu.cache_bytes()) + missing(cpu.cache_bytes() * SHARED_CACHE_RATIO);
    misses * bytes as f64 / FAR_BYTES_PER_CYCLE
}

/// What a band may fill of a core's own cache.
fn band_bytes(cpu: &Cpu) -> usize {
    cpu.cache_bytes() * CACHE_EIGHTHS / 8
}

fn line_count(lines: &Lines, input: usize) -> usize {
    if input == 0 {
        lines.window.input
    } else {
        lines.window.output
    }
}

fn input_bytes(lines: &Lines, input: usize) -> usize {
    lines.inputs[input].step * line_count(lines, input)
}

/// The bytes that a step reads and writes, beside its weights.
fn operand_bytes(lines: &Lines) -> usize {
    let inputs = (0..lines.inputs.len()).map(|index| input_bytes(lines, index));
    inputs.fold(
        lines.output_step * lines.window.output,
        usize::saturating_add,
    )
}

fn meeting_cycles(threads: usize) -> f64 {
    if threads > 1 { MEETING_CYCLES } else { 0.0 }
}

/// Computing and moving overlap, but not fully.
fn cost_apart(cpu: &Cpu, lines: &Lines) -> f64 {
    let threads = cpu.threads_for(lines.cycles);
    let bytes = operand_bytes(lines) / threads;
    let own =
        (lines.cycles as f64 / threads as f64).hypot(traffic(cpu, bytes, bytes + lines.weights));
    own + CALL_CYCLES + meeting_cycles(threads)
}

/// The lines of one of an output's `count` bands.
pub fn band(lines: usize, count: usize, index: usize) -> Range<usize> {
    lines * index / count..lines * (index + 1) / count
}

fn lines_read(lines: &Lines, input: usize, outputs: Range<usize>) -> Range<usize> {
    if input == 0 {
        lines.window.inputs(outputs)
    } else {
        outputs
    }
}

/// Steps of which only the last one's output is read by others.
struct Stretch<'a> {
    steps: &'a [Candidate<'a>],
    /// For each input of each step, the step that computes it, if that is one of these.
    sources: PerStep<SmallVec<[Option<usize>; 3]>>,
    last_readers: PerStep<usize>,
}

impl<'a> Stretch<'a> {
    /// `None` unless each step reads the others' outputs line by line.
    fn new(steps: &'a [Candidate<'a>]) -> Option<Self> {
        let mut last_readers = PerStep::new();
        for (index, step) in steps[..steps.len() - 1].iter().enumerate() {
            let reader = step.last_reader? - steps[0].index;
            last_readers.push((index < reader && reader < steps.len()).then_some(reader)?);
        }
        let mut sources = PerStep::new();
        for own in steps {
            let source = |(input, span): (usize, &Range<usize>)| {
                let Some(source) = steps
                    .iter()
                    .position(|other| other.wiring.output == own.wiring.inputs[input])
                else {
                    return Some(None);
                };
                let layout = own.lines.inputs[input];
                let written = steps[source].lines;
                let is_by_line = layout.step == written.output_step
                    && line_count(own.lines, input) == written.window.output;
                (is_by_line && span.start + layout.reach <= layout.step).then_some(Some(source))
            };
            sources.push(
                own.step
                    .inputs
                    .iter()
                    .enumerate()
                    .map(source)
                    .collect::<Option<_>>()?,
            );
        }
        Some(Stretch {
            steps,
            sources,
            last_readers,
        })
    }

    fn lines(&self, step: usize) -> &Lines {
        self.steps[step].lines
    }

    fn last(&self) -> &Candidate<'a> {
        &self.steps[self.steps.len() - 1]
    }

    /// The lines that each step computes for some of the last one's.
    fn needs(&self, outputs: Range<usize>) -> PerStep<Range<usize>> {
        let nothing = self.last_readers.iter().map(|_| Range {
            start: usize::MAX,
            end: 0,
        });
        let mut needs: PerStep<_> = nothing.chain([outputs]).collect();
        for step in (0..needs.len()).rev() {
            for (input, source) in self.sources[step].iter().enumerate() {
                if let &Some(source) = source {
                    let read = lines_read(self.lines(step), input, needs[step].clone());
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
            bytes: counts(first) * self.lines(first).output_step,
            first,
            last,
        };
        self.last_readers.iter().enumerate().map(lifetime).collect()
    }

    /// The cost and the count of the fewest bands that fit a core's cache. If none do, as with a batch of large images,
    /// they may still keep the work in the shared cache.
    fn best_count(&self, cpu: &Cpu, weights: usize) -> Option<(f64, usize)> {
        let shared = cpu.cache_bytes() * SHARED_CACHE_RATIO / 2;
        let overflows = |step: &Candidate<'_>| operand_bytes(step.lines) > shared;
        let within = |bytes| self.fewest_within(bytes, cpu, weights);
        within(band_bytes(cpu)).or_else(|| {
            self.steps.iter().any(overflows).then_some(())?;
            within(shared).or_else(|| within(2 * shared))
        })
    }

    fn fewest_within(&self, bytes: usize, cpu: &Cpu, weights: usize) -> Option<(f64, usize)> {
        let threads = cpu.threads_for(
            self.steps
                .iter()
                .map(|step| step.lines.cycles)
                .fold(0, usize::saturating_add),
        );
        let total = self.last().lines.window.output;
        let for_each_thread = std::iter::successors(Some(1), |count| Some(count + 1 + count / 4));
        let counts = for_each_thread
            .map(|count| count * threads)
            .take_while(|&count| count <= total.min(MAX_BANDS));
        counts.filter(|&count| count > 1).find_map(|count| {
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
            let fits = held <= bytes;
            fits.then(|| {
                (
                    self.cost(cpu, &needs, count / threads, threads, held),
                    count,
                )
            })
        })
    }

    /// The bytes that a step reads or writes outside the stretch.
    fn outer_bytes(&self, step: usize) -> usize {
        let lines = self.lines(step);
        let output = if step + 1 == self.steps.len() {
            lines.output_step * lines.window.output
        } else {
            0
        };
        self.outer_inputs(step)
            .map(|input| input_bytes(lines, input))
            .fold(output, usize::saturating_add)
    }

    /// The cycles of one thread, which has so many bands.
    fn cost(
        &self,
        cpu: &Cpu,
        needs: &[Range<usize>],
        bands: usize,
        threads: usize,
        held: usize,
    ) -> f64 {
        let outside = |step: usize| self.outer_bytes(step) / threads;
        let inside = |step: usize| match held > band_bytes(cpu) {
            true => traffic(
                cpu,
                operand_bytes(self.lines(step)) / threads - outside(step),
                held,
            ),
            false => 0.0,
        };
        let held = (0..needs.len())
            .map(outside)
            .fold(held, usize::saturating_add);
        let step_cost = |step: usize| {
            let lines = self.lines(step);
            let cycles = lines.cycles as f64 * needs[step].len() as f64
                / lines.window.output as f64
                * bands as f64;
            // Every thread reads all the weights.
            let shared = (lines.weights - lines.weights / threads) as f64 / FAR_BYTES_PER_CYCLE;
            let moving = traffic(cpu, outside(step), held) + inside(step) + shared;
            cycles.hypot(moving) + CALL_CYCLES * bands as f64
        };
        (0..needs.len()).map(step_cost).sum::<f64>() + meeting_cycles(threads)
    }

    fn in_bands(&self, cpu: &Cpu, count: usize) -> Banded {
        let last = self.last();
        let total = last.lines.window.output;
        let needs = Vec::from_iter((0..count).map(|index| self.needs(band(total, count, index))));
        let most_lines = |step: usize| {
            needs
                .iter()
                .map(|needs| needs[step].len())
                .max()
                .unwrap_or(0)
        };
        let arena = ArenaPlan::new(&self.lifetimes(most_lines));
        let steps = |needs: &PerStep<_>| {
            (0..needs.len())
                .map(|index| self.band_step(index, needs, &arena))
                .collect()
        };
        let kernel = Kernel::Bands(Bands {
            bands: needs.iter().map(steps).collect(),
            bounds: (0..=count)
                .map(|index| band(total, count, index).start * last.lines.output_step)
                .collect(),
            arena_bytes: arena.bytes,
            alone: cpu.alone(),
        });
        let outer = || {
            (0..self.steps.len()).flat_map(|step| {
                let inputs = self.outer_inputs(step);
                inputs.map(move |input| (&self.steps[step], input))
            })
        };
        let step = BoundStep {
            kernel,
            inputs: outer()
                .map(|(own, input)| own.step.inputs[input].clone())
                .collect(),
            output: last.step.output.clone(),
            label: self.label(count),
            lines: None,
        };
        let wiring = Wiring {
            inputs: outer()
                .map(|(own, input)| own.wiring.inputs[input])
                .collect(),
            ..*last.wiring
        };
        Banded {
            steps: self.steps[0].index..last.index + 1,
            step,
            wiring,
        }
    }

    /// The numbers of the inputs that a step reads from outside the stretch.
    fn outer_inputs(&self, step: usize) -> impl Iterator<Item = usize> {
        let sources = &self.sources[step];
        (0..sources.len()).filter(|&input| sources[input].is_none())
    }

    /// One step's part of the band for which each step computes these lines.
    fn band_step(&self, index: usize, needs: &[Range<usize>], arena: &ArenaPlan) -> BandStep {
        let Candidate { step, lines, .. } = self.steps[index];
        let held = |step: usize| {
            let len = needs[step].len() * self.lines(step).output_step;
            match arena.offsets.get(step) {
                Some(&start) => Region {
                    place: Place::Scratch,
                    bytes: start..start + len,
                },
                None => Region {
                    place: Place::Output(0),
                    bytes: 0..len,
                },
            }
        };
        let mut outer = (0..index)
            .flat_map(|earlier| self.outer_inputs(earlier))
            .count()..;
        let operand = |(input, span): (usize, &Range<usize>)| {
            let first = lines_read(lines, input, needs[index].clone()).start;
            let line_step = lines.inputs[input].step;
            let Some(source) = self.sources[index][input] else {
                let place = Place::Input(outer.next().unwrap_or_default());
                return Region {
                    place,
                    bytes: first * line_step..span.len(),
                };
            };
            let mut region = held(source);
            region.bytes.start += span.start + (first - needs[source].start) * line_step;
            region
        };
        BandStep {
            kernel: step.kernel.part(needs[index].clone(), lines.window.output),
            inputs: step.inputs.iter().enumerate().map(operand).collect(),
            output: held(index),
        }
    }

    fn label(&self, count: usize) -> Label {
        let labels = || self.steps.iter().map(|own| &own.step.label);
        let work = Work {
            flops: labels()
                .map(|label| label.work.flops)
                .fold(0, u64::saturating_add),
            bytes: labels()
                .map(|label| label.work.bytes)
                .fold(0, u64::saturating_add),
        };
        let detail = format!(
            " {count} of {}",
            Vec::from_iter(labels().map(|label| label.kernel)).join("+")
        );
        let last = &self.last().step.label;
        Label {
            kernel: "bands",
            shape: last.shape.clone(),
            depth: 0,
            detail,
            work,
        }
    }
}
