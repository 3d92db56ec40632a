//! One kernel call, and where its operands lie.

use std::ops::Range;

use smallvec::SmallVec;
use tenfold_ir::RunContext;
use tenfold_kernels::Cpu;
use tenfold_runtime::EvalError;
use tenfold_tensor::Tensor;

use crate::kernel::Kernel;

#[derive(Clone, Debug)]
pub enum Place {
    Arena,
    Input(usize),
    Output(usize),
    Constant(Tensor),
}

/// The bytes from a view's first element to the end of its buffer.
#[derive(Clone, Debug)]
pub struct Region {
    pub place: Place,
    pub bytes: Range<usize>,
}

pub struct Step {
    pub kernel: Kernel,
    pub inputs: SmallVec<[Region; 2]>,
    pub output: Region,
}

impl Step {
    /// `outside` gives the whole of an input or an output. `target` is the step's own output, unless that is in the arena.
    pub fn run<'a>(
        &'a self,
        cpu: &Cpu,
        arena: &'a mut [u8],
        outside: impl Fn(&Place) -> &'a [u8],
        target: Option<&'a mut [u8]>,
        cx: &RunContext,
    ) -> Result<(), EvalError> {
        // The step's own output is taken apart from the rest, so that the borrow checker proves they do not overlap.
        let own = self.output.bytes.clone();
        let (before, target, after): (&[u8], &mut [u8], &[u8]) = match target {
            Some(target) => (arena, &mut target[own.clone()], &[]),
            None => {
                let (before, rest) = arena.split_at_mut(own.start);
                let (target, after) = rest.split_at_mut(own.len());
                (before, target, after)
            }
        };
        let inputs = self
            .inputs
            .iter()
            .enumerate()
            .map(|(index, Region { place, bytes })| match place {
                Place::Arena if bytes.start < before.len() => &before[bytes.clone()],
                Place::Arena => &after[bytes.start - own.end..bytes.end - own.end],
                Place::Constant(tensor) if index == 0 && self.kernel.reads_bytes() => {
                    &tensor.bytes()[bytes.clone()]
                }
                Place::Constant(tensor) => &tensor.view().bytes()[bytes.clone()],
                place => &outside(place)[bytes.clone()],
            });
        self.kernel
            .run(cpu, &inputs.collect::<SmallVec<[_; 9]>>(), target, cx)
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        2 * size_of::<Step>() + self.kernel.table_bytes()
    }
}

/// Several layers, computed a band of lines at a time. What lies between them then stays in one core's cache.
pub struct Bands {
    /// The steps of each band. Their arena is the thread's scratch space, and their output the band's part of the whole.
    pub bands: Vec<Vec<Step>>,
    /// Where each band's output starts, and where the last one's ends.
    pub bounds: Vec<usize>,
    pub arena_bytes: usize,
    pub alone: Cpu,
}

impl Bands {
    pub fn run(&self, cpu: &Cpu, inputs: &[&[u8]], output: &mut [u8], cx: &RunContext) {
        let outside = |place: &Place| {
            if let Place::Input(index) = place {
                inputs[*index]
            } else {
                &[]
            }
        };
        cpu.for_each_part(
            (output, &self.bounds),
            self.arena_bytes,
            &|band, part, arena| {
                for step in &self.bands[band] {
                    let target =
                        matches!(step.output.place, Place::Output(_)).then_some(&mut *part);
                    step.run(&self.alone, arena, |place| outside(place), target, cx)
                        .expect("a kernel with lines cannot fail");
                }
            },
        );
    }
}
