//! Finds steps that differ only in their buffers, as those of a decoder's layers do, so that one is bound for all.

use tenfold_lower::{Action, Step, View};
use tenfold_runtime::Size;

use crate::method::Method;

/// Equal for two steps only if binding makes the same of them.
#[derive(PartialEq, Eq, Hash)]
pub struct Likeness {
    kind: Kind,
    layouts: Vec<Layout>,
}

/// The steps that a decoder's cache reaches. They have no weights, and no chain.
#[derive(PartialEq, Eq, Hash)]
enum Kind {
    Copy,
    Interleave { axis: usize },
    Attention { scale_bits: u32, zero_nans: bool },
}

#[derive(PartialEq, Eq, Hash)]
struct Layout {
    element_bytes: usize,
    /// For each size of the view, its slot if it is open, or else its value.
    sizes: Vec<[Option<usize>; 2]>,
}

impl Likeness {
    /// `None` for a step that is always bound by itself.
    pub fn of(step: &Step<Method>) -> Option<Likeness> {
        let kind = match step.task.action {
            _ if !step.chain.is_empty() => return None,
            Action::Copy => Kind::Copy,
            Action::Kernel(Method::Interleave(axis)) => Kind::Interleave { axis },
            Action::Kernel(Method::Attention { scale, zero_nans }) => Kind::Attention {
                scale_bits: scale.to_bits(),
                zero_nans,
            },
            _ => return None,
        };
        let identity = |size: &Size| [size.slot(), size.as_fixed()];
        let layout = |view: &View| {
            let sizes = view.shape.iter().chain(&view.strides).chain([&view.offset]);
            Layout {
                element_bytes: view.element.size(),
                sizes: sizes.map(identity).collect(),
            }
        };
        let layouts = step.reads().chain([&step.output]).map(layout).collect();
        Some(Likeness { kind, layouts })
    }
}
