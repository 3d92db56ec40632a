//! Adds a pass of one's own to the optimizer: `cargo run --example outside_pass`.
//!
//! The pass is validated and verified like any other. If it changed the answers, it would be named and left out.

use std::sync::Arc;

use tenfold::Optimizer;
use tenfold::ir::{Graph, Module, NodeId, Op, Pass, PassContext, PassError, UnaryOp, ValueId};

/// `cos(-x)` is `cos(x)`.
struct EvenCosine;

impl Pass for EvenCosine {
    fn name(&self) -> &str {
        "even_cosine"
    }

    fn run(&self, module: &mut Module, _: &PassContext) -> Result<bool, PassError> {
        let mut changed = false;
        for graph in module
            .functions
            .iter_mut()
            .map(|function| &mut function.graph)
        {
            for node in graph.nodes_within(graph.root()).collect::<Vec<_>>() {
                if let Some(x) = negated_angle(graph, node) {
                    // The pipeline's next round removes the negation, if nothing else reads it.
                    graph.set_inputs(node, &[Some(x)]);
                    changed = true;
                }
            }
        }
        Ok(changed)
    }
}

fn negated_angle(graph: &Graph, node: NodeId) -> Option<ValueId> {
    let operand_of = |node, kind| {
        graph
            .node(node)
            .input(0)
            .filter(|_| *graph.node(node).op() == Op::unary(kind))
    };
    operand_of(
        graph.producer(operand_of(node, UnaryOp::Cos)?)?,
        UnaryOp::Neg,
    )
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let source: Module = "x: f32[n]; a = neg x; y = cos a; return y".parse()?;
    let folder = tempfile::tempdir()?;
    let report = Optimizer::new()
        .pass(Arc::new(EvenCosine))
        .write(source, folder.path().join("model.onnx"))?;
    println!(
        "{:?} became {:?}",
        report.before.operators, report.after.operators
    );
    println!("verified: {}", report.is_verified());
    Ok(())
}
