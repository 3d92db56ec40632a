//! A pass from outside the workspace, appended to the built-in pipeline.

use std::sync::Arc;

use tenfold_ir::{
    Graph, Module, NodeId, Op, Pass, PassContext, PassError, UnaryOp, ValueId, WellFormedInstrument,
};

/// Turns `log(exp(x))` into `x`. That hides an overflow, so it runs only at level 3.
struct CancelLogOfExp;

impl Pass for CancelLogOfExp {
    fn name(&self) -> &str {
        "cancel_log_of_exp"
    }

    fn level(&self) -> u8 {
        3
    }

    fn run(&self, module: &mut Module, _: &PassContext) -> Result<bool, PassError> {
        let mut changed = false;
        for graph in module
            .functions
            .iter_mut()
            .map(|function| &mut function.graph)
        {
            for node in graph.nodes_within(graph.root()).collect::<Vec<_>>() {
                if let Some(x) = cancelled(graph, node) {
                    graph.replace_uses(graph.node(node).outputs()[0], x);
                    graph.remove_node(node);
                    changed = true;
                }
            }
        }
        Ok(changed)
    }
}

fn cancelled(graph: &Graph, node: NodeId) -> Option<ValueId> {
    let operand = |node, kind| {
        graph
            .node(node)
            .input(0)
            .filter(|_| *graph.node(node).op() == Op::unary(kind))
    };
    operand(graph.producer(operand(node, UnaryOp::Log)?)?, UnaryOp::Exp)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut module: Module =
        "x: f32[n]; a = exp x; b = log a; s = sigmoid b; y = mul x, s; return y".parse()?;
    let context = PassContext::new()
        .with_opt_level(3)
        .with_instrument(Arc::new(WellFormedInstrument::new()));
    context.run(
        &tenfold_opt::pipeline().then(Arc::new(CancelLogOfExp)),
        &mut module,
    )?;
    print!("{module}");
    Ok(())
}
