//! How many arithmetic operations a node takes, by its operator's definition.

use std::collections::BTreeMap;

use tenfold_ir::{Category, Dim, Graph, Node, NodeId, Op};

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
    if let Some(count) = multiply_adds(graph, node) {
        return Some(&count * &2.into());
    }
    let operand = || Some(product(graph.ty(node.input(0)?).shape()?));
    match node.op() {
        Op::Pool { kernel, .. } => {
            let taps: Vec<_> = kernel.iter().map(|&size| Dim::from(size)).collect();
            Some(&result_count(graph, node)? * &product(&taps))
        }
        Op::GlobalPool { .. } | Op::Reduce { .. } | Op::ArgReduce { .. } | Op::TopK { .. } => {
            operand()
        }
        Op::Composite { .. } => {
            let inner = graph.nodes(*node.bodies().first()?);
            Some(inner.fold(0.into(), |sum, id| &sum + &flops(graph, id)))
        }
        op => match op.category() {
            Category::Layer => None,
            Category::Shape | Category::Control | Category::Unsupported => Some(0.into()),
            _ => result_count(graph, node),
        },
    }
}

fn result_count(graph: &Graph, node: &Node) -> Option<Dim> {
    Some(product(graph.ty(*node.outputs().first()?).shape()?))
}

/// `None` if it is no layer, or if its shapes say too little.
fn multiply_adds(graph: &Graph, node: &Node) -> Option<Dim> {
    let shape = |index| graph.ty(node.input(index)?).shape();
    let results = || result_count(graph, node);
    let filter_size = || Some(product(shape(1)?.get(1..)?));
    Some(match node.op() {
        Op::Conv { .. } | Op::ConvInteger { .. } => &results()? * &filter_size()?,
        Op::ConvTranspose { .. } => &product(shape(0)?) * &filter_size()?,
        Op::MatMul | Op::MatMulInteger | Op::RoutedMatMul => &results()? * shape(0)?.last()?,
        Op::Gemm { transpose_b, .. } => &results()? * shape(1)?.get(usize::from(*transpose_b))?,
        Op::Attention { .. } => {
            let query = shape(0)?;
            let value = shape(2)?;
            let scores = &product(query.get(..3)?) * value.get(2)?;
            let depths = query.get(3)? + value.get(3)?;
            &scores * &depths
        }
        Op::Recurrent { .. } => {
            let steps = product(shape(0)?.get(..2)?);
            let weights = &product(shape(1)?) + &product(shape(2)?);
            &steps * &weights
        }
        Op::Einsum { equation } => einsum_terms(equation, shape)?,
        _ => return None,
    })
}

/// The product of the sizes of all of an equation's labels.
fn einsum_terms<'a>(equation: &str, shape: impl Fn(usize) -> Option<&'a [Dim]>) -> Option<Dim> {
    let equation = equation.replace(' ', "");
    let operands = equation.split("->").next()?;
    let mut sizes = BTreeMap::new();
    let mut batch = &[][..];
    for (index, term) in operands.split(',').enumerate() {
        let shape = shape(index)?;
        let (before, after) = term.split_once("...").unwrap_or((term, ""));
        sizes.extend(before.chars().zip(shape));
        sizes.extend(after.chars().rev().zip(shape.iter().rev()));
        let elided = shape.get(before.len()..shape.len().checked_sub(after.len())?)?;
        if elided.len() > batch.len() {
            batch = elided;
        }
    }
    Some(&product(batch) * &product(sizes.into_values()))
}
