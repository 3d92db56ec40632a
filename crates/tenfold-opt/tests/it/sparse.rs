//! `FoldSparseToDensePass`, used alone.

use tenfold_ir::testing::Checked;
use tenfold_ir::{BinaryOp, DType, Graph, Module, Op, Pass, PassContext, PassError, Tensor, Type};
use tenfold_opt::FoldSparseToDensePass;

/// A `sparse_to_dense` of these constants, which an `add` reads.
fn feeding_add(indices: Tensor, shape: Tensor, values: Tensor, default: Tensor) -> Module {
    let mut graph = Graph::new();
    let ty = Type::tensor(values.dtype(), shape.to_i64s().unwrap());
    let x = graph.add_input(graph.root(), "x", ty.clone());
    let operands = [indices, shape, values, default].map(|tensor| Some(graph.add_constant(tensor)));
    let node =
        graph
            .at_end(graph.root())
            .node_with_types(Op::SparseToDense, &operands, &[], vec![ty]);
    graph.set_node_name(node, "spread");
    let dense = graph.node(node).outputs()[0];
    let y = graph
        .at_end(graph.root())
        .op(Op::binary(BinaryOp::Add), &[x, dense])
        .unwrap();
    graph.set_outputs(graph.root(), &[y]);
    Module::from_graph(graph)
}

fn without_indices(indices: DType) -> Module {
    let indices = Tensor::from_bytes(indices, &[0, 1], Vec::new()).unwrap();
    feeding_add(
        indices,
        Tensor::vector(vec![3i64]),
        Tensor::vector::<i64>(vec![]),
        Tensor::scalar(2i64),
    )
}

fn run(module: &mut Module) -> Result<bool, PassError> {
    PassContext::current().run(&FoldSparseToDensePass, module)
}

/// What the `add` reads once nothing changes, if that is a constant.
fn folded(mut module: Module) -> Option<Tensor> {
    while Checked::new().run(|| run(&mut module)).unwrap() {}
    let graph = &module.functions[0].graph;
    let add = graph.producer(graph.outputs()[0]).unwrap();
    graph.constant(graph.node(add).input(1).unwrap()).cloned()
}

#[test]
fn it_has_a_name_and_says_whether_it_changed_the_graph() {
    assert_eq!(FoldSparseToDensePass.name(), "fold_sparse_to_dense");
    let mut module = without_indices(DType::I64);
    assert_eq!([run(&mut module), run(&mut module)], [Ok(true), Ok(false)]);
}

#[test]
fn no_indices_give_the_default_throughout() {
    assert_eq!(
        folded(without_indices(DType::I64)),
        Some(Tensor::vector(vec![2i64, 2, 2]))
    );
}

#[test]
fn mixed_index_types_are_an_error_of_the_pass_itself() {
    let mut module = without_indices(DType::I32);
    let before = module.to_string();
    let error = Checked::new()
        .skip_before()
        .run(|| run(&mut module))
        .unwrap_err();
    let cause = "sparse_to_dense node \"spread\": its indices are i32, but its shape is i64";
    assert_eq!(error, PassError::failed("fold_sparse_to_dense", cause));
    assert_eq!(module.to_string(), before);
}

#[test]
fn any_element_type_and_rank_folds() {
    let indices = Tensor::new(&[2, 2], vec![0i32, 2, 1, 0]).unwrap();
    let shape = Tensor::vector(vec![2i32, 3]);
    let each = feeding_add(
        indices.clone(),
        shape.clone(),
        Tensor::vector(vec![5f32, 6.0]),
        Tensor::scalar(0.5f32),
    );
    assert_eq!(
        folded(each),
        Tensor::new(&[2, 3], vec![0.5f32, 0.5, 5.0, 6.0, 0.5, 0.5]).ok()
    );
    let same = feeding_add(indices, shape, Tensor::scalar(9u8), Tensor::scalar(1u8));
    assert_eq!(
        folded(same),
        Tensor::new(&[2, 3], vec![1u8, 1, 9, 9, 1, 1]).ok()
    );
}

fn one_at(index: i64, size: i64) -> Module {
    feeding_add(
        Tensor::scalar(index),
        Tensor::vector(vec![size]),
        Tensor::scalar(1f32),
        Tensor::scalar(0f32),
    )
}

#[test]
fn an_index_out_of_range_is_an_error() {
    for (index, size) in [(3, 3), (-1, 3), (1 << 20, 1 << 20)] {
        let error = run(&mut one_at(index, size)).unwrap_err().to_string();
        assert!(
            error.ends_with(&format!(
                "index {index} is out of range for an axis of size {size}"
            )),
            "{error}"
        );
    }
}

#[test]
fn a_large_result_stays_unfolded() {
    assert_eq!(folded(one_at(7, 1 << 20)), None);
}
