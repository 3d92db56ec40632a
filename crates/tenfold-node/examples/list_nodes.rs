//! Prints a line for each operation of a graph, and then the graph as DOT.

use tenfold_ir::Module;
use tenfold_node::{Annotation, NodeGraph, Picture};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let module: Module =
        "x: f32[n, 8]; w: f32[8, 4]; p = matmul x, w; y = softmax p; return y".parse()?;
    let graph = NodeGraph::of(module.main().ok_or("the module has no entry point")?);
    for (_, operation) in graph.operations() {
        println!(
            "{operation} takes {} operations",
            operation.wrapper::<Annotation>()?.flops
        );
    }
    print!("{}", Picture::of(&graph).to_dot());
    Ok(())
}
