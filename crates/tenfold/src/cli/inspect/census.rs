//! What a model is made of, in numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::ir::{Dim, Type};
use crate::node::{Annotation, Category, Node, NodeGraph, VarDesc};

use super::Subject;

#[derive(Default)]
pub struct Census<'s> {
    pub operators: BTreeMap<&'s str, usize>,
    pub unsupported: BTreeSet<&'s str>,
    /// The elements of all stored tensors, and their size.
    pub parameters: u64,
    pub parameter_bytes: u64,
    /// The number of operations that each delegate ran, and their time.
    pub delegates: BTreeMap<&'s str, (usize, Duration)>,
}

pub fn descriptor(variable: &Node) -> Option<&VarDesc> {
    variable.var().ok().flatten()
}

pub fn type_of(variable: &Node) -> &Type {
    descriptor(variable).map_or(&Type::Unknown, |variable| &variable.ty)
}

pub fn annotation(operation: &Node) -> Option<&Annotation> {
    operation.wrapper().ok()
}

/// Each branch and each loop's body counts once.
pub fn flops(graph: &NodeGraph) -> Dim {
    graph
        .operations()
        .filter_map(|(_, node)| annotation(node))
        .fold(0.into(), |sum, annotation| &sum + &annotation.flops)
}

impl<'s> Census<'s> {
    pub fn of(subject: &'s Subject<'_>) -> Self {
        let mut census = Census::default();
        for (_, node) in subject.graphs.iter().flat_map(|(_, graph)| graph.nodes()) {
            if let Some(tensor) = descriptor(node).and_then(|variable| variable.value.as_ref()) {
                census.parameters += tensor.len() as u64;
                census.parameter_bytes += tensor.bytes().len() as u64;
            }
            let (Ok(Some(op)), Some(annotation)) = (node.op(), annotation(node)) else {
                continue;
            };
            *census.operators.entry(&op.operator).or_default() += 1;
            census.unsupported.extend(
                (annotation.category == Category::Unsupported).then_some(op.operator.as_str()),
            );
            if let Some(delegate) = &annotation.delegate {
                let (count, time) = census.delegates.entry(delegate).or_default();
                (*count, *time) = (*count + 1, *time + annotation.time.unwrap_or_default());
            }
        }
        census
    }
}
