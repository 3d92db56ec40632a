use super::*;
use crate::{Dim, Graph};

fn matrix(builder: &ExprBuilder, dtype: DType) -> Expr<'_> {
    builder.input(Type::tensor(dtype, [Dim::named("rows"), 6.into()]))
}

fn operators(graph: &Graph) -> Vec<&str> {
    let nodes = graph.nodes(graph.root());
    nodes.map(|node| graph.node(node).op().name()).collect()
}

#[test]
fn a_shape_may_mix_scalars_and_lists() {
    let builder = ExprBuilder::new();
    let x = matrix(&builder, DType::F32);
    assert_eq!(x.size(-1).ty().rank(), Some(0));
    assert_eq!(x.size_list(-1).ty().rank(), Some(1));
    let y = x.reshape_to(&[x.size(1) / 2, x.size_list(0), x.integer(2)]);
    assert_eq!(y.ty().to_string(), "f32[3, rows, 2]");
}

#[test]
fn a_number_takes_its_partners_type_and_stops_at_its_bounds() {
    let builder = ExprBuilder::new();
    let lowest = |dtype| matrix(&builder, dtype).number(f64::NEG_INFINITY).integers();
    assert_eq!(lowest(DType::I8), Some(vec![-128]));
    assert_eq!(lowest(DType::U32), Some(vec![0]));
    let odd = i64::MAX - 2;
    assert_eq!(
        odd.like(matrix(&builder, DType::I64)).integers(),
        Some(vec![odd])
    );
}

#[test]
fn the_first_error_is_reported_once() {
    let builder = ExprBuilder::new();
    let x = matrix(&builder, DType::F32);
    let missing = x.size_list(2);
    let rank = (x + missing).rank();
    let error = builder.check().unwrap_err();
    assert_eq!(error.to_string(), "f32[rows, 6] has no axis 2");
    assert_eq!(rank, Err(error));
    assert_eq!(builder.check(), Ok(()));
}

#[test]
fn a_folder_replaces_only_the_nodes_that_it_knows() {
    let builder = ExprBuilder::new().with_folder(|graph, node| {
        let sizes = graph.ty(graph.node(node).outputs()[0]).integers()?;
        Some(vec![Tensor::vector(sizes)])
    });
    let x = matrix(&builder, DType::F32);
    assert_eq!(x.size_list(1).integers(), Some(vec![6]));
    assert_eq!(x.size_list(0).integers(), None);
    assert_eq!(operators(&builder.into_graph()), ["shape"]);
}

#[test]
fn a_decomposition_takes_the_place_of_its_node() {
    let builder = ExprBuilder::new();
    let y = decompose::swish(matrix(&builder, DType::F32), 1.0);
    builder.set_outputs(&[y.exp()]);
    let y = y.id();
    let mut graph = builder.into_graph();
    let silu = graph.producer(y).unwrap();
    graph
        .decompose::<BuildError>(silu, |operands| Ok(operands[0].map(decompose::silu)))
        .unwrap();
    assert_eq!(operators(&graph), ["sigmoid", "mul", "exp"]);
    let exp = graph.producer(graph.outputs()[0]).unwrap();
    let product = graph.producer(graph.node(exp).input(0).unwrap()).unwrap();
    assert_eq!(graph.node(product).op().name(), "mul");
}
