//! Finds copies that differ only in their buffers, as those of a decoder's layers do, so that one is bound for all.

use std::collections::HashMap;

use tenfold_ir::NodeId;
use tenfold_lower::{Action, BufferId, Step};

use super::step::{BoundStep, Label};
use super::view::Span;
use crate::kernel::Kernel;
use crate::method::Method;

/// A copy that is like an earlier step of its group.
#[derive(Clone, Copy)]
pub struct Repeat {
    original: usize,
    node: NodeId,
    source: BufferId,
    target: BufferId,
}

/// For each of a group's steps, how it repeats an earlier one.
pub fn find<'a>(steps: impl Iterator<Item = &'a Step<Method>>) -> Vec<Option<Repeat>> {
    let mut originals = HashMap::new();
    let repeat = |(index, step): (usize, &Step<Method>)| {
        let (Action::Copy, [source]) = (&step.task.action, &*step.task.inputs) else {
            return None;
        };
        let layout = [source, &step.output].map(|view| {
            let sizes = view.shape.iter().chain(&view.strides).chain([&view.offset]);
            let sizes = Vec::from_iter(sizes.map(|size| (size.slot(), size.as_fixed())));
            (view.element.size(), sizes)
        });
        let original = *originals.entry(layout).or_insert(index);
        (original < index).then_some(Repeat {
            original,
            node: step.node,
            source: source.buffer,
            target: step.output.buffer,
        })
    };
    steps.enumerate().map(repeat).collect()
}

impl Repeat {
    /// `earlier` are the group's steps so far.
    pub fn bind(self, earlier: &[BoundStep]) -> BoundStep {
        let BoundStep {
            kernel: Kernel::Copy(copy),
            inputs,
            output,
            label,
            ..
        } = &earlier[self.original]
        else {
            unreachable!("the original is a copy")
        };
        let moved = |span: &Span, buffer| Span {
            buffer,
            ..span.clone()
        };
        BoundStep {
            kernel: Kernel::Copy(copy.clone()),
            inputs: [moved(&inputs[0], self.source)].into_iter().collect(),
            output: moved(output, self.target),
            label: Label {
                node: self.node,
                ..label.clone()
            },
            lines: None,
        }
    }
}
