//! Steps whose buffers have no places yet.

use smallvec::SmallVec;
use tenfold_kernels::Axis;
use tenfold_runtime::Lifetime;

use crate::kernel::Kernel;
use crate::plan::Label;
use crate::step::Place;
use crate::view::{BufferId, View};

pub type Buffers = Vec<(Place, Lifetime)>;

/// Each operand is a buffer and a byte offset in it.
pub struct Pending {
    pub kernel: Kernel,
    pub inputs: SmallVec<[(BufferId, usize); 3]>,
    pub output: (BufferId, usize),
    pub label: Label,
    pub lines: Option<Lines>,
}

/// Describes a step that can compute any range of its output's outermost axis by itself.
pub struct Lines {
    /// How the lines read those of the first input. Of any other input, each reads its own.
    pub window: Axis,
    pub inputs: SmallVec<[LineLayout; 3]>,
    /// The bytes of one line of the output, which has no gaps.
    pub output_step: usize,
    /// About how long the whole step takes on one thread, with its operands in cache.
    pub cycles: usize,
    /// The bytes of the packed weights that every line reads.
    pub weights: usize,
}

/// In bytes: the distance between an operand's lines, and that from the start of one to its end.
#[derive(Clone, Copy)]
pub struct LineLayout {
    pub step: usize,
    pub reach: usize,
}

impl Lines {
    /// Each input comes with the elements between its lines.
    pub fn new<'a>(
        window: Axis,
        inputs: impl Iterator<Item = (&'a View, usize)>,
        output: &View,
        cycles: usize,
    ) -> Lines {
        let layout = |(index, (view, step)): (usize, (&View, usize))| {
            let others = if index == 0 {
                window.input
            } else {
                window.output
            } - 1;
            LineLayout {
                step: step * view.element_size,
                reach: (view.reach() - others * step) * view.element_size,
            }
        };
        let (inputs, output_step) = (
            inputs.enumerate().map(layout).collect(),
            output.bytes() / window.output,
        );
        Lines {
            window,
            inputs,
            output_step,
            cycles,
            weights: 0,
        }
    }

    /// For a step that works on each slice along an axis by itself.
    pub fn along(axis: usize, inputs: &[&View], output: &View, cycles: usize) -> Lines {
        let inputs = inputs.iter().map(|&input| (input, input.strides[axis]));
        Lines::new(Axis::plain(output.shape[axis], 0), inputs, output, cycles)
    }
}
