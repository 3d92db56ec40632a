//! Builds a layer with a dynamic batch, checks it, and reads its text form back.

use tenfold_ir::{DType, Dim, Graph, Module, Op, Tensor, Type, UnaryOp, validate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut graph = Graph::new();
    let root = graph.root();
    let x = graph.add_input(
        root,
        "x",
        Type::tensor(DType::F32, [Dim::named("batch"), 2.into()]),
    );
    let mut builder = graph.at_end(root);
    let weights = builder.constant(Tensor::new(&[2, 3], vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?);
    let product = builder.op(Op::MatMul, &[x, weights])?;
    let y = builder.op(Op::unary(UnaryOp::Relu), &[product])?;

    // A node that cannot work is refused as it is added.
    if let Err(error) = builder.op(Op::MatMul, &[y, weights]) {
        println!("refused: {error}");
    }
    graph.set_outputs(root, &[y]);

    let text = Module::from_graph(graph).to_string();
    print!("{text}");
    println!("{} faults", validate(&text.parse()?).len());
    Ok(())
}
