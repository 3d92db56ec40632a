//! How many arithmetic operations a node takes, by its operator's definition.

use std::collections::BTreeMap;

use tenfold_ir::{Dim, Graph, NodeId, Op};

use crate::Category;

fn product<'a>(dims: impl IntoIterator<Item = &'a Dim>) -> Dim {
    dims.into_iter()
        .fold(1.into(), |product, dim| &product * dim)
}

/// A multiply-add counts as two, and any other function as one for each element. The graph may be ill formed.
pub fn flops(graph: &Graph, id: NodeId) -> Dim {
    counted(graph, id).unwrap_or(Dim::UNKNOWN)
}

fn counted(graph: &Graph, id: NodeId) -> Option<Dim> {
    let node = graph.node(id);
    let shape = |index| graph.ty(node.input(index)?).shape();
    let results = || Some(product(graph.ty(*node.outputs().first()?).shape()?));
    let multiply_adds = |count: Dim, each: &Dim| &(&count * each) * &2.into();
    Some(match node.op() {
        Op::Conv { .. } | Op::ConvInteger { .. } => {
            multiply_adds(results()?, &product(shape(1)?.get(1..)?))
        }
        Op::ConvTranspose { .. } => {
            multiply_adds(product(shape(0)?), &product(shape(1)?.get(1..)?))
        }
        Op::MatMul | Op::MatMulInteger => multiply_adds(results()?, shape(0)?.last()?),
        Op::Gemm { transpose_b, .. } => {
            multiply_adds(results()?, shape(1)?.get(usize::from(*transpose_b))?)
        }
        Op::Attention { .. } => {
            let query = shape(0)?;
            let value = shape(2)?;
            multiply_adds(
                &product(query.get(..3)?) * value.get(2)?,
                &(query.get(3)? + value.get(3)?),
            )
        }
        Op::Recurrent { .. } => multiply_adds(
            product(shape(0)?.get(..2)?),
            &(&product(shape(1)?) + &product(shape(2)?)),
        ),
        Op::Einsum { equation } => {
            let mut sizes = BTreeMap::new();
            let mut batch = &[][..];
            for (index, term) in equation
                .replace(' ', "")
                .split("->")
                .next()?
                .split(',')
                .enumerate()
            {
                let shape = shape(index)?;
                let (before, after) = term.split_once("...").unwrap_or((term, ""));
                sizes.extend(
                    before
                        .chars()
                        .zip(shape)
                        .chain(after.chars().rev().zip(shape.iter().rev())),
                );
                let elided = shape.get(before.len()..shape.len().checked_sub(after.len())?)?;
                batch = if elided.len() > batch.len() {
                    elided
                } else {
                    batch
                };
            }
            multiply_adds(product(batch), &product(sizes.into_values()))
        }
        Op::Pool { kernel, .. } => kernel
            .iter()
            .fold(results()?, |count, &taps| &count * &taps.into()),
        Op::GlobalPool { .. } | Op::Reduce { .. } | Op::ArgReduce { .. } | Op::TopK { .. } => {
            product(shape(0)?)
        }
        Op::Composite { .. } => graph
            .nodes(*node.bodies().first()?)
            .fold(0.into(), |sum, id| &sum + &flops(graph, id)),
        op => match op.category() {
            Category::Shape | Category::Control | Category::Unsupported => 0.into(),
            _ => results()?,
        },
    })
}
