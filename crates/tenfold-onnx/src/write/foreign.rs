//! Composites that no ONNX engine knows, which are written as their bodies or as what they stand for.

use tenfold_ir::{Attribute, Dim, Graph, NodeId, Op, Type};

use crate::names;

const FOREIGN_DOMAINS: [&str; 3] = ["tflite", "tflite.custom", names::OWN_DOMAIN];

pub fn inline_foreign_composites(graph: &mut Graph) {
    let is_foreign = |&node: &NodeId| match graph.node(node).op() {
        Op::Composite { domain, .. } => FOREIGN_DOMAINS.contains(&domain.as_str()),
        _ => false,
    };
    let foreign: Vec<_> = graph
        .nodes_within(graph.root())
        .filter(is_foreign)
        .collect();
    for node in foreign {
        if declare_steps(graph, node).is_none() {
            graph.inline_composite(node);
        }
    }
}

/// Makes the shape of a loop's steps its body's declaration again.
fn declare_steps(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id);
    let Op::Composite {
        name, attributes, ..
    } = node.op()
    else {
        return None;
    };
    let Attribute::List(sizes) = attributes
        .get("shape")
        .filter(|_| name == names::DECLARED_STEPS)?
    else {
        return None;
    };
    let steps = node.input(0)?;
    let result = *node.outputs().first()?;
    let owner = graph.node(graph.producer(steps)?);
    let index = owner
        .outputs()
        .iter()
        .position(|&output| output == steps)
        .filter(|_| *owner.op() == Op::Loop)?;
    let step = *graph
        .block(*owner.bodies().first()?)
        .outputs()
        .get(index + 1)?;
    let size = |size: &Attribute| match *size {
        Attribute::Int(size @ 0..) => size.into(),
        _ => Dim::UNKNOWN,
    };
    let ty = Type::tensor(graph.ty(step).dtype()?, sizes.iter().map(size));
    graph.set_type(step, ty);
    let name = graph.value(result).name().unwrap_or_default().to_owned();
    graph.set_name(steps, &name);
    graph.replace_uses(result, steps);
    graph.remove_node(id);
    Some(())
}
