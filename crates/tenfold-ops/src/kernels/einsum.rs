//! Sums of products in Einstein's notation, taken one operand at a time.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use tenfold_ir::{RunContext, Tensor};
use tenfold_tensor::{Shape, element_count};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::Number;
use crate::strides::{Rows, Strides, contiguous};

/// Sorts as an implicit output is ordered: the axes of `...`, numbered from -1 for the last, then the letters.
pub type Label = isize;

/// An equation, with a label for each axis.
pub struct EinsumLabels {
    /// Those of each operand.
    pub operands: Vec<Vec<Label>>,
    /// Those of the result.
    pub output: Vec<Label>,
}

impl EinsumLabels {
    /// Reads an equation for operands and a result of these ranks.
    pub fn parse(
        equation: &str,
        ranks: impl IntoIterator<Item = usize>,
        output_rank: usize,
    ) -> Result<Self> {
        let equation = equation.replace(char::is_whitespace, "");
        let (left, right) = equation
            .split_once("->")
            .map_or((&*equation, None), |(left, right)| (left, Some(right)));
        let operands = left
            .split(',')
            .zip(ranks)
            .map(|(text, rank)| parse_labels(text, rank));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let output = match right {
            Some(text) => parse_labels(text, output_rank)?,
            None => uses(&operands)
                .into_iter()
                .filter(|&(label, count)| label < 0 || count == 1)
                .map(|(label, _)| label)
                .collect(),
        };
        Ok(EinsumLabels { operands, output })
    }
}

/// How often each label occurs.
fn uses(operands: &[Vec<Label>]) -> BTreeMap<Label, usize> {
    let mut uses = BTreeMap::new();
    for &label in operands.iter().flatten() {
        *uses.entry(label).or_default() += 1;
    }
    uses
}

struct Term<'a, T: Number> {
    labels: Vec<Label>,
    shape: Shape,
    elements: Cow<'a, [T]>,
}

impl<T: Number> Term<'_, T> {
    /// A repeated label walks a diagonal, and an axis of size 1 broadcasts.
    fn strides(&self, labels: &[Label]) -> Strides {
        let own = contiguous(&self.shape);
        let axes_of = |label| {
            (0..own.len()).filter(move |&axis| self.labels[axis] == label && self.shape[axis] != 1)
        };
        labels
            .iter()
            .map(|&label| axes_of(label).map(|axis| own[axis]).sum())
            .collect()
    }
}

fn parse_labels(text: &str, rank: usize) -> Result<Vec<Label>> {
    let letters = |text: &str| text.bytes().map(Label::from).collect::<Vec<_>>();
    let labels = match text.split_once("...") {
        Some((before, after)) => {
            let unnamed = rank.saturating_sub(before.len() + after.len()) as Label;
            [letters(before), (-unnamed..0).collect(), letters(after)].concat()
        }
        None => letters(text),
    };
    if labels.len() != rank {
        fail!("{text:?} does not fit rank {rank}");
    }
    Ok(labels)
}

pub(super) fn einsum<T: Number>(args: &Arguments<'_>, equation: &str) -> Result<Tensor> {
    let ranks = args.tensors()?.into_iter().map(Tensor::rank);
    let EinsumLabels { operands, output } =
        EinsumLabels::parse(equation, ranks, args.shape()?.len())?;
    let mut uses = uses(&operands);
    let mut terms = Vec::new();
    let mut sizes = BTreeMap::new();
    for (index, labels) in operands.into_iter().enumerate() {
        let shape = Shape::from_slice(args.tensor(index)?.shape());
        for (&label, &size) in labels.iter().zip(&shape) {
            match sizes.entry(label).or_insert(1) {
                known @ 1 => *known = size,
                known if size != 1 && size != *known => {
                    fail!("one label has the sizes {known} and {size}")
                }
                _ => {}
            }
        }
        terms.push(Term {
            labels,
            shape,
            elements: args.read::<T>(index)?,
        });
    }
    let mut product = Term {
        labels: Vec::new(),
        shape: Shape::new(),
        elements: vec![T::ONE].into(),
    };
    for (index, term) in terms.iter().enumerate() {
        for &label in &term.labels {
            *uses.entry(label).or_default() -= 1;
        }
        let seen: BTreeSet<Label> = product.labels.iter().chain(&term.labels).copied().collect();
        let kept = seen
            .iter()
            .copied()
            .filter(|label| uses[label] > 0 || output.contains(label));
        let kept = if index + 1 == terms.len() {
            output.clone()
        } else {
            kept.collect()
        };
        let labels = Vec::from_iter(seen);
        product = contract(&product, term, &labels, kept, &sizes, args.cx)?;
    }
    args.finish(product.elements.into_owned())
}

/// Multiplies two terms over `labels`, and sums over those that are not kept.
fn contract<T: Number>(
    a: &Term<'_, T>,
    b: &Term<'_, T>,
    labels: &[Label],
    kept: Vec<Label>,
    sizes: &BTreeMap<Label, usize>,
    cx: &RunContext,
) -> Result<Term<'static, T>> {
    let shape_of = |labels: &[Label]| -> Shape {
        labels
            .iter()
            .map(|label| *sizes.get(label).unwrap_or(&1))
            .collect()
    };
    let space = shape_of(labels);
    let shape = shape_of(&kept);
    element_count(&space)?;
    let mut y = Term {
        elements: cx.filled_vec(element_count(&shape)?, T::ZERO)?.into(),
        labels: kept,
        shape,
    };
    let rows = Rows::new(
        &space,
        [&a.strides(labels), &b.strides(labels), &y.strides(labels)],
    );
    let sums = y.elements.to_mut();
    let [a_step, b_step, y_step] = rows.steps.map(|step| step as usize);
    rows.for_each([0; 3], cx, |[i, j, k]| {
        for index in 0..rows.len {
            let sum = &mut sums[k + index * y_step];
            *sum = sum.add(a.elements[i + index * a_step].mul(b.elements[j + index * b_step]));
        }
        Ok(())
    })?;
    Ok(y)
}
