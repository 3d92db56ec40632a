//! Sums of products in Einstein's notation, as matrix products of two operands at a time, the cheapest first.

use tenfold_ir::Op;
use tenfold_kernels::ReductionKind;
use tenfold_lower::{Expression, Function, Node, Result, Task, View, row_major};
use tenfold_ops::{EinsumLabels, Label};
use tenfold_runtime::{Size, Sizes};

use super::reductions::reduce;
use super::target::{Builder, Role};
use crate::method::Method;

/// Choosing the order takes a time that grows with the cube of their number.
const MAX_OPERANDS: usize = 16;

pub fn role(node: Node<'_>) -> Option<Role> {
    let is_taken = matches!(node.op(), Op::Einsum { .. }) && node.inputs().count() <= MAX_OPERANDS;
    is_taken.then_some(Role::Single(lower))
}

/// An array with a different label for each axis. No axis has size 1, so equal labels have equal sizes.
struct Term {
    view: View,
    labels: Vec<Label>,
}

impl Term {
    /// A repeated label walks a diagonal, and an axis of size 1 broadcasts.
    fn new(view: &View, labels: &[Label]) -> Term {
        let mut own = Vec::new();
        let mut axes: Vec<[Size; 2]> = Vec::new();
        for (&label, [size, stride]) in labels
            .iter()
            .zip(view.axes())
            .filter(|(_, [size, _])| *size != 1)
        {
            match own.iter().position(|&known| known == label) {
                Some(axis) => axes[axis][1] = axes[axis][1] + stride,
                None => {
                    own.push(label);
                    axes.push([size, stride]);
                }
            }
        }
        Term {
            view: view.with_axes(axes),
            labels: own,
        }
    }

    fn has(&self, label: Label) -> bool {
        self.labels.contains(&label)
    }

    /// Its labels that pass a test, from the one that varies slowest in memory.
    fn those(&self, test: impl Fn(Label) -> bool) -> Vec<Label> {
        let in_memory = self.view.order().into_iter().map(|axis| self.labels[axis]);
        in_memory.filter(|&label| test(label)).collect()
    }

    /// With an axis for each of these labels, of size 1 for one that it lacks.
    fn arranged(&self, labels: &[Label]) -> View {
        let axis = |label: &Label| match self.labels.iter().position(|own| own == label) {
            Some(axis) => self.view.axis(axis),
            None => [1, 0].map(Size::new),
        };
        self.view.with_axes(labels.iter().map(axis))
    }

    /// Sums over the labels that are not needed.
    fn keeping(self, builder: &mut Builder<'_>, is_needed: impl Fn(Label) -> bool) -> Term {
        let axes =
            Vec::from_iter((0..self.labels.len()).filter(|&axis| !is_needed(self.labels[axis])));
        Term::new(
            &reduce(builder, &self.view, ReductionKind::Sum, &axes),
            &self.labels,
        )
    }

    /// As a stack of matrices.
    fn matrices(&self, builder: &mut Builder<'_>, batch: &[Label], sides: [&[Label]; 2]) -> View {
        let mut shape = self.arranged(batch).shape;
        shape.extend(sides.map(|side| self.arranged(side).len()));
        builder.reshape(
            &self.arranged(&[batch, sides[0], sides[1]].concat()),
            &shape,
        )
    }
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Einsum { equation } = node.op() else {
        unreachable!("the role is for it")
    };
    let ranks = node.inputs().map(|input| input.rank());
    let EinsumLabels { operands, output } =
        EinsumLabels::parse(equation, ranks, node.output().rank())?;
    let mut terms = Vec::new();
    for (index, labels) in operands.iter().enumerate() {
        terms.push(Term::new(&builder.input(node, index)?, labels));
    }
    let is_needed = |label, others: &[Term]| {
        output.contains(&label) || others.iter().any(|term| term.has(label))
    };
    for index in 0..terms.len() {
        let term = terms.remove(index);
        let term = term.keeping(builder, |label| is_needed(label, &terms));
        terms.insert(index, term);
    }
    while let Some([first, second]) = cheapest_pair(&terms) {
        let right = terms.remove(second);
        let left = terms.remove(first);
        let product = contract(builder, [&left, &right], |label| is_needed(label, &terms));
        terms.insert(first, product);
    }
    Ok(terms[0].arranged(&output))
}

/// The two terms whose product takes the fewest steps. One without a shared label only grows, and so comes last.
fn cheapest_pair(terms: &[Term]) -> Option<[usize; 2]> {
    let cost = |&[first, second]: &[usize; 2]| {
        let added = terms[second].those(|label| !terms[first].has(label));
        let is_outer = added.len() == terms[second].labels.len();
        (
            is_outer,
            terms[first].view.len() * terms[second].arranged(&added).len(),
        )
    };
    let pairs = (0..terms.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
    pairs.min_by_key(cost)
}

/// Multiplies two terms, and sums over the shared labels that are not needed afterward.
fn contract(
    builder: &mut Builder<'_>,
    [left, right]: [&Term; 2],
    is_needed: impl Fn(Label) -> bool,
) -> Term {
    let batch = left.those(|label| right.has(label) && is_needed(label));
    let summed = left.those(|label| right.has(label) && !is_needed(label));
    let rows = left.those(|label| !right.has(label));
    let columns = right.those(|label| !left.has(label));
    // A matrix product would fill only one lane of each vector, or sum nothing.
    if rows.is_empty() || columns.is_empty() || summed.is_empty() {
        let (larger, added) = if rows.is_empty() {
            (right, rows)
        } else {
            (left, columns)
        };
        let labels = [larger.those(|_| true), added].concat();
        return multiply(builder, [left, right], &labels).keeping(builder, is_needed);
    }
    let factors = left.matrices(builder, &batch, [&rows, &summed]);
    let factors = [
        builder.contiguous_along(&factors, factors.rank() - 1),
        right.matrices(builder, &batch, [&summed, &columns]),
    ];
    let labels = [&batch[..], &rows, &columns].concat();
    let output = builder.floats(&shape_of([left, right], &labels), &row_major(labels.len()));
    builder.emit(Task::new(Method::BatchedProduct).reading(&factors), &output);
    Term {
        view: output,
        labels,
    }
}

fn shape_of([left, right]: [&Term; 2], labels: &[Label]) -> Sizes {
    let size = |&label: &Label| {
        if left.has(label) { left } else { right }
            .arranged(&[label])
            .len()
    };
    labels.iter().map(size).collect()
}

/// Each element of one term times each of the other that agrees with it in the shared labels.
fn multiply(builder: &mut Builder<'_>, terms: [&Term; 2], labels: &[Label]) -> Term {
    let mut product = Expression::new(&shape_of(terms, labels));
    let factors = terms.map(|term| product.read(builder, &term.arranged(labels)));
    product.push(Function::MUL, &factors);
    Term {
        view: product.emit_in(builder, &row_major(labels.len())),
        labels: labels.into(),
    }
}
