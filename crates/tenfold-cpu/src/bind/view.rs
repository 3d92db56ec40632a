//! A step with numbers in place of its sizes.

use std::ops::Range;

use smallvec::SmallVec;
use tenfold_kernels::Axis;
use tenfold_lower::operators::windows::Taps;
use tenfold_lower::{Element, Step, View};
use tenfold_runtime::Numbers;
use tenfold_tensor::Shape;

use crate::method::Method;

#[derive(Clone)]
pub struct BoundView {
    pub element: Element,
    pub offset: usize,
    pub shape: Shape,
    pub strides: Shape,
}

impl BoundView {
    fn new(view: &View, numbers: &Numbers) -> BoundView {
        BoundView {
            element: view.element,
            offset: numbers.of(view.offset),
            shape: numbers.all(&view.shape),
            strides: numbers.all(&view.strides),
        }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().copied().fold(1, usize::saturating_mul)
    }

    fn axes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The bytes of its distinct elements.
    pub fn bytes(&self) -> usize {
        let sizes = self
            .axes()
            .filter(|&(_, stride)| stride > 0)
            .map(|(size, _)| size);
        sizes.fold(self.element.size(), usize::saturating_mul)
    }

    /// The elements from its first to its last.
    pub fn reach(&self) -> usize {
        self.axes()
            .map(|(size, stride)| (size - 1).saturating_mul(stride))
            .fold(1, usize::saturating_add)
    }

    /// The bytes of its buffer from its first element to its last.
    pub fn span(&self) -> Range<usize> {
        let [start, len] = [self.offset, self.reach()]
            .map(|elements| elements.saturating_mul(self.element.size()));
        start..start.saturating_add(len)
    }
}

/// What a step's kernel is made from. The inputs come before the extras.
pub struct Operands {
    pub reads: SmallVec<[BoundView; 4]>,
    inputs: usize,
    pub output: BoundView,
    pub sizes: Shape,
}

impl Operands {
    pub fn new(step: &Step<Method>, numbers: &Numbers) -> Operands {
        Operands {
            reads: step
                .reads()
                .map(|view| BoundView::new(view, numbers))
                .collect(),
            inputs: step.task.inputs.len(),
            output: BoundView::new(&step.output, numbers),
            sizes: numbers.all(&step.task.sizes),
        }
    }

    pub fn inputs(&self) -> &[BoundView] {
        &self.reads[..self.inputs]
    }

    pub fn extras(&self) -> &[BoundView] {
        &self.reads[self.inputs..]
    }

    /// All but the last axis of the first input: the batch and then the windows, or else the rows.
    pub fn axes(&self, windows: &[Taps]) -> SmallVec<[Axis; 4]> {
        let input = &self.reads[0];
        let axis = |index: usize| {
            let plain = Axis::plain(input.shape[index], input.strides[index]);
            let Some(&Taps {
                kernel,
                stride,
                dilation,
            }) = windows.get(index.wrapping_sub(1))
            else {
                return plain;
            };
            Axis {
                output: self.output.shape[index],
                kernel,
                stride,
                dilation,
                before: self.sizes[index - 1],
                ..plain
            }
        };
        (0..input.rank() - 1).map(axis).collect()
    }
}

/// Up to two windows as a height and a width.
pub fn as_plane(axes: &[Axis]) -> Option<[Axis; 3]> {
    match *axes {
        [batch, line] => Some([batch, Axis::plain(1, 0), line]),
        [batch, down, across] => Some([batch, down, across]),
        _ => None,
    }
}
