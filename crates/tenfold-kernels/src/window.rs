//! A window that slides along one axis.

use std::ops::Range;

/// The largest stride or dilation.
const MAX_DISTANCE: usize = 1 << 20;

/// Tap `k` of output `o` reads input `o * stride + k * dilation - before`, or padding if there is no such input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// The input's size.
    pub input: usize,
    /// The floats between neighbouring inputs.
    pub step: usize,
    /// The output's size.
    pub output: usize,
    /// The number of taps.
    pub kernel: usize,
    /// The inputs between neighbouring windows. From 1 to 2²⁰.
    pub stride: usize,
    /// The inputs between neighbouring taps. From 1 to 2²⁰.
    pub dilation: usize,
    /// The padding before the input.
    pub before: usize,
}

impl Axis {
    /// An axis along which each output reads its own input: a batch, or the rows of a matrix.
    pub fn plain(size: usize, step: usize) -> Axis {
        Axis {
            input: size,
            step,
            output: size,
            kernel: 1,
            stride: 1,
            dilation: 1,
            before: 0,
        }
    }

    /// The input that a tap of an output reads. It wraps around where that is padding.
    #[inline(always)]
    pub(crate) fn position(&self, output: usize, tap: usize) -> usize {
        (output * self.stride + tap * self.dilation).wrapping_sub(self.before)
    }

    /// The taps of an output that do not read padding.
    #[inline(always)]
    pub(crate) fn taps_inside(&self, output: usize) -> Range<usize> {
        inside(
            output * self.stride,
            self.dilation,
            self.before..self.before + self.input,
            self.kernel,
        )
    }

    /// The outputs for which a tap does not read padding.
    #[inline(always)]
    pub(crate) fn outputs_inside(&self, tap: usize) -> Range<usize> {
        inside(
            tap * self.dilation,
            self.stride,
            self.before..self.before + self.input,
            self.output,
        )
    }

    /// Whether any tap reads padding.
    pub fn is_padded(&self) -> bool {
        self.output > 0
            && self.kernel > 0
            && (self.before > 0 || self.position(self.output - 1, self.kernel - 1) >= self.input)
    }

    /// Which of a kernel's axes can be cut into parts that are computed one by one: the first with several outputs.
    /// Those outputs are the kernel's *lines*.
    pub fn lines(axes: &[Axis]) -> Option<usize> {
        let index = axes
            .iter()
            .position(|axis| axis.output > 1 || axis.kernel > 1 || axis.is_padded())?;
        let axis = &axes[index];
        let sees_input = |output: usize| !axis.inputs(output..output + 1).is_empty();
        (axis.output > 1 && sees_input(0) && sees_input(axis.output - 1)).then_some(index)
    }

    /// The inputs from the first to the last that some outputs read. There is at least one output.
    pub fn inputs(&self, outputs: Range<usize>) -> Range<usize> {
        let end = (outputs.end - 1) * self.stride + (self.kernel - 1) * self.dilation + 1;
        let inside = |position: usize| position.saturating_sub(self.before).min(self.input);
        inside(outputs.start * self.stride)..inside(end)
    }

    /// The axis from the [`inputs`](Self::inputs) of some outputs to those outputs.
    pub(crate) fn part(&self, outputs: Range<usize>) -> Axis {
        self.check_part(&outputs);
        let before = self.before.saturating_sub(outputs.start * self.stride);
        Axis {
            input: self.inputs(outputs.clone()).len(),
            output: outputs.len(),
            before,
            ..*self
        }
    }

    /// Panics unless these are some of its outputs.
    pub(crate) fn check_part(&self, outputs: &Range<usize>) {
        self.check();
        assert!(
            outputs.start < outputs.end && outputs.end <= self.output,
            "{outputs:?} is no part of the lines"
        );
    }

    /// Panics if positions could overflow, which the kernels' bounds checks rule out by this.
    pub(crate) fn check(&self) {
        assert!(
            [self.stride, self.dilation]
                .iter()
                .all(|distance| (1..=MAX_DISTANCE).contains(distance))
        );
        let far =
            self.output as u128 * self.stride as u128 + self.kernel as u128 * self.dilation as u128;
        assert!(
            far + self.before as u128 + (self.input as u128) < isize::MAX as u128,
            "the sizes are too large"
        );
    }
}

/// The axes that compute some of the [lines](Axis::lines).
pub(crate) fn part_of<const N: usize>(mut axes: [Axis; N], lines: Range<usize>) -> [Axis; N] {
    let index = Axis::lines(&axes).expect("only a kernel with lines has parts");
    axes[index] = axes[index].part(lines);
    axes
}

/// The `i` below `count` for which `start + i * step` is in `range`.
#[inline(always)]
fn inside(start: usize, step: usize, range: Range<usize>, count: usize) -> Range<usize> {
    let steps = |bound: usize| match bound.saturating_sub(start) {
        distance if step == 1 => distance.min(count),
        distance => distance.div_ceil(step).min(count),
    };
    steps(range.start)..steps(range.end)
}
