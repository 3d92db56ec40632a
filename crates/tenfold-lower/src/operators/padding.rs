//! What a `pad` adds around its operand.

use tenfold_ir::geometry::axis_index;
use tenfold_runtime::{ConcreteNode, EvalError, Size, Sizes};
use tenfold_tensor::Shape;

use crate::{Builder, Node, Result, Target, View};

/// What is added to one axis.
#[derive(Clone, Copy, Debug)]
pub struct Margins {
    /// At its start.
    pub before: Size,
    /// At its end.
    pub after: Size,
}

impl Margins {
    /// Those of an axis that stays as it is.
    pub const NONE: Margins = Margins {
        before: Size::new(0),
        after: Size::new(0),
    };

    /// Whether anything is added.
    pub fn are_empty(self) -> bool {
        self.before == 0 && self.after == 0
    }
}

/// Whether it crops, and then what it adds before and after each axis.
fn amounts(node: &ConcreteNode<'_>) -> Result<Shape> {
    let rank = node.shape(0).len();
    let given = node.integers(1)?.unwrap_or_default();
    let (befores, afters) = given.split_at(given.len() / 2);
    let axes = node
        .integers(3)?
        .unwrap_or_else(|| (0..befores.len() as i64).collect());
    let mut amounts = vec![[0, 0]; rank];
    for (&axis, (&before, &after)) in axes.iter().zip(befores.iter().zip(afters)) {
        let axis =
            axis_index(axis, rank).ok_or_else(|| EvalError::new("an axis is out of range"))?;
        amounts[axis] = [before, after].map(|amount| amount.max(0) as usize);
    }
    let crops = given.iter().any(|&amount| amount < 0);
    Ok([usize::from(crops)]
        .into_iter()
        .chain(amounts.into_flattened())
        .collect())
}

/// The margins of each axis of a `pad`, if its parameters are known and it crops nothing.
pub fn margins(node: Node<'_>) -> Option<Vec<Margins>> {
    node.is_known_from(1).then_some(())?;
    let numbers = node.trace.derive(node.inner, "padding", amounts).ok()?;
    let (&crops, amounts) = numbers.split_first()?;
    let simplest = |amount: Size| if amount == 0 { Size::new(0) } else { amount };
    let of_axis = |&[before, after]: &[Size; 2]| Margins {
        before: simplest(before),
        after: simplest(after),
    };
    (crops == 0).then(|| amounts.as_chunks().0.iter().map(of_axis).collect())
}

/// Copies a view into a larger buffer of this order, with the one element of `filler` around it.
pub fn surround<T: Target>(
    builder: &mut Builder<'_, T>,
    view: &View,
    margins: &[Margins],
    filler: &View,
    order: &[usize],
) -> View {
    let shape: Sizes = view
        .shape
        .iter()
        .zip(margins)
        .map(|(&size, own)| size + (own.before + own.after))
        .collect();
    let output = builder.allocate(view.element, &shape, order);
    let mut inside = output.clone();
    for &axis in order {
        let Margins { before, after } = margins[axis];
        let size = view.shape[axis];
        for border in [
            inside.sliced(axis, 0, before),
            inside.sliced(axis, before + size, after),
        ] {
            builder.copy(&filler.broadcast(&border.shape), &border);
        }
        inside = inside.sliced(axis, before, size);
    }
    builder.copy(view, &inside);
    output
}
