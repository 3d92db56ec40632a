//! A step that is ready to run.

use std::ops::Range;

use smallvec::SmallVec;
use tenfold_ir::NodeId;
use tenfold_kernels::Axis;
use tenfold_lower::{BufferId, Step};
use tenfold_runtime::Work;
use tenfold_tensor::Shape;

use super::view::BoundView;
use crate::kernel::Kernel;
use crate::method::Method;

/// It names no buffer, so steps that differ only in their [`Wiring`] can share one.
pub struct BoundStep {
    pub kernel: Kernel,
    /// The bytes that it reads of each input's buffer.
    pub inputs: SmallVec<[Range<usize>; 3]>,
    pub output: Range<usize>,
    pub label: Label,
    pub lines: Option<Box<Lines>>,
}

/// The node that a step is for, and the buffers that it works on.
pub struct Wiring {
    pub node: NodeId,
    pub inputs: SmallVec<[BufferId; 3]>,
    pub output: BufferId,
}

impl Wiring {
    pub fn of(step: &Step<Method>) -> Wiring {
        Wiring {
            node: step.node,
            inputs: step.reads().map(|view| view.buffer).collect(),
            output: step.output.buffer,
        }
    }
}

/// A step at its place in a binding.
#[derive(Clone, Copy)]
pub struct PlacedStep<'a> {
    /// The number of the first lowered step that it stands for.
    pub index: usize,
    pub bound: &'a BoundStep,
    pub wiring: &'a Wiring,
}

impl BoundStep {
    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        2 * size_of::<BoundStep>() + self.kernel.table_bytes()
    }
}

/// What the profile says of a step.
pub struct Label {
    pub kernel: &'static str,
    pub shape: Shape,
    /// How many products are summed for each output, or 0.
    pub depth: usize,
    /// Anything more that there is to say.
    pub detail: String,
    pub work: Work,
}

impl Label {
    pub fn text(&self) -> String {
        let depth = if self.depth > 0 {
            format!(" depth {}", self.depth)
        } else {
            String::new()
        };
        format!("{} {:?}{depth}{}", self.kernel, self.shape, self.detail)
    }
}

/// A kernel, with what else only its maker knows.
pub struct Made {
    pub kernel: Kernel,
    /// If the step's method does not tell it.
    pub name: Option<&'static str>,
    pub depth: usize,
    pub flops_for_each_output: usize,
    /// The bytes that it moves, if that is not those of its operands.
    pub bytes: Option<usize>,
    pub weight_bytes: usize,
    pub lines: Option<Lines>,
}

impl From<Kernel> for Made {
    fn from(kernel: Kernel) -> Made {
        Made {
            kernel,
            name: None,
            depth: 0,
            flops_for_each_output: 0,
            bytes: None,
            weight_bytes: 0,
            lines: None,
        }
    }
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
    /// Each input comes with the elements between its lines. `None` for an output that no memory could hold, and that
    /// the arithmetic of bands has no room for.
    pub fn new<'a>(
        window: Axis,
        inputs: impl Iterator<Item = (&'a BoundView, usize)>,
        output: &BoundView,
        cycles: usize,
    ) -> Option<Lines> {
        const MAX_BYTES: u64 = 1 << 40;
        ((output.bytes() as u64) < MAX_BYTES).then_some(())?;
        let layout = |(index, (view, step)): (usize, (&BoundView, usize))| {
            let others = if index == 0 {
                window.input
            } else {
                window.output
            } - 1;
            LineLayout {
                step: step * view.element.size(),
                reach: (view.reach() - others * step) * view.element.size(),
            }
        };
        let inputs = inputs.enumerate().map(layout).collect();
        Some(Lines {
            window,
            inputs,
            output_step: output.bytes() / window.output,
            cycles,
            weights: 0,
        })
    }

    /// For a step that works on each slice along an axis by itself.
    pub fn along(
        axis: usize,
        inputs: &[BoundView],
        output: &BoundView,
        cycles: usize,
    ) -> Option<Lines> {
        let inputs = inputs.iter().map(|input| (input, input.strides[axis]));
        Lines::new(Axis::plain(output.shape[axis], 0), inputs, output, cycles)
    }
}
