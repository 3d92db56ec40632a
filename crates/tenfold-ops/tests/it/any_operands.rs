//! Whatever its operands, a kernel gives what the type rule promises, or an error. It never panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use tenfold_ir::infer::{Operand, output_types};
use tenfold_ir::{DType, Datum, Graph, Op, RunContext, Tensor, Type};
use tenfold_ops::evaluate;

/// Each operator with its operands, which are written as an element type and a likely rank, and its number of outputs.
const OPERATORS: &[(&str, &str, usize)] = &[
    ("div", "i2 i1", 1),
    ("pow", "i1 i1", 1),
    ("less", "f2 f2", 1),
    ("clip", "f1 f0 f0", 1),
    ("where", "b2 f1 f2", 1),
    ("matmul", "f3 f2", 1),
    ("routed_matmul", "f2 f3 i1", 1),
    ("hash {seed: 1}", "i2", 1),
    ("gemm {transpose_b: true}", "f2 f2 f1", 1),
    (r#"einsum {equation: "...ii,ij"}"#, "f3 f2", 1),
    ("attention {scale: 1.0}", "f4 f4 f4 f2", 1),
    ("conv {window: {pads: [2, 0], strides: [2]}}", "f3 f3 f1", 1),
    (
        "conv {groups: 2, window: {layout: channels_last, padding: same_lower}}",
        "f3 f3",
        1,
    ),
    (
        "conv_transpose {window: {pads: [1, 0], strides: [2]}}",
        "f3 f3 f1",
        1,
    ),
    ("conv_transpose {groups: 2, output_shape: [3]}", "f3 f3", 1),
    (
        "pool {kind: max, kernel: [2], window: {pads: [3, 1], dilations: [2]}, ceil_mode: true}",
        "f3",
        2,
    ),
    (
        "pool {kind: average, kernel: [2, 3], window: {padding: same_upper}}",
        "f4",
        1,
    ),
    ("global_pool {kind: average}", "f3", 1),
    (
        "resize {interpolation: cubic, antialias: true}",
        "f1 _ f1",
        1,
    ),
    (
        "resize {interpolation: nearest, aspect_ratio: not_larger}",
        "f2 _ _ i1",
        1,
    ),
    (
        "resize {interpolation: linear, coordinates: tf_crop_and_resize}",
        "f1 f1 _ i1",
        1,
    ),
    ("batch_norm {epsilon: 0.1}", "f2 f1 f1 f1 f1", 1),
    ("layer_norm {epsilon: 0.1}", "f2 f1 f1", 3),
    ("group_norm {groups: 2, epsilon: 0.1}", "f3 f1 f1", 1),
    ("lrn {size: 2, alpha: 1.0, beta: 1.0, bias: 1.0}", "f3", 1),
    ("softmax {axis: 0}", "f2", 1),
    ("reduce_mean", "i3 i1", 1),
    ("arg_max {axis: 1}", "f2", 1),
    ("cumsum", "f2 i0", 1),
    ("top_k", "f2 i1", 2),
    ("reshape", "f2 i1", 1),
    ("expand", "f2 i1", 1),
    ("tile", "f2 i1", 1),
    ("concat {axis: 1}", "f2 f2", 1),
    ("split {axis: 0}", "f2 i1", 2),
    ("split {axis: 0}", "f2", 3),
    ("slice", "f2 i1 i1 i1 i1", 1),
    ("pad", "f1 i1 f0", 1),
    ("pad {mode: reflect}", "f2 i1 _ i1", 1),
    ("space_to_depth {block: 2}", "f4", 1),
    ("trilu", "f2 i0", 1),
    ("reverse_sequence {batch_axis: 1, time_axis: 0}", "f3 i1", 1),
    ("gather {axis: 1}", "f2 i1", 1),
    ("gather_elements", "f2 i2", 1),
    ("gather_nd {batch_dims: 1}", "f3 i2", 1),
    ("scatter_elements {combine: mul}", "f1 i1 f1", 1),
    ("scatter_nd", "f2 i2 f2", 1),
    ("non_zero", "f2", 1),
    ("compress {axis: 0}", "f2 b1", 1),
    ("bitcast {to: u8}", "f2", 1),
    ("bitcast {to: c64}", "f2", 1),
    ("dft {axis: 0, onesided: true}", "f2 i0", 1),
    ("unique {axis: 0}", "f2", 4),
    ("lookup", "i1 f2 i1 f0", 2),
    ("sparse_to_dense", "i2 i1 f1 f0", 1),
    ("range", "i0 i0 i0", 1),
    ("range", "f0 f0 f0", 1),
    ("one_hot", "i1 i0 f1", 1),
    ("quantize {to: u8}", "f2 f1 u1", 1),
    ("dequantize {block_size: 2}", "u2 f2 u2", 1),
    ("dynamic_quantize", "f1", 3),
    ("matmul_integer", "u2 u2 u1 u1", 1),
    ("conv_integer", "u3 u3 u0 u1", 1),
    ("recurrent {cell: rnn}", "f3 f3 f3", 2),
    ("det", "f3", 1),
    (
        "cumulate {kind: reduce_log_sum_exp, reverse: true}",
        "f2 i0",
        1,
    ),
    (
        "grid_sample {interpolation: cubic, padding: reflect}",
        "f4 f4",
        1,
    ),
    (
        "grid_sample {padding: edge, align_corners: true}",
        "f3 f3",
        1,
    ),
    ("count_grams {max_skip: 2}", "i2 i2", 1),
    ("cast {to: f6e2m3}", "f2", 1),
    ("make_maps", "i1 f2", 1),
    ("split_to_sequence", "f2 i1", 1),
];

fn operand(rng: &mut Rng, sketch: &str, usual_size: usize) -> Option<Datum> {
    let (kind, rank) = sketch.split_at(1);
    let rank = if rng.u8(..10) == 0 {
        rng.usize(..5)
    } else {
        rank.parse().ok()?
    };
    let shape: Vec<usize> = (0..rank)
        .map(|_| {
            if rng.u8(..4) == 0 {
                rng.usize(..4)
            } else {
                usual_size
            }
        })
        .collect();
    let extremes = [f64::MIN, f64::MAX, f64::NAN, 1e-30, 0.5];
    let number = |_| {
        if rng.u8(..10) == 0 {
            extremes[rng.usize(..extremes.len())]
        } else {
            rng.i8(-2..4).into()
        }
    };
    let numbers = Tensor::new(
        &shape,
        (0..shape.iter().product::<usize>())
            .map(number)
            .collect::<Vec<f64>>(),
    )
    .unwrap();
    let &(_, to) = [
        ("f", DType::F32),
        ("i", DType::I64),
        ("u", DType::U8),
        ("b", DType::Bool),
    ]
    .iter()
    .find(|x| x.0 == kind)?;
    evaluate(
        &Op::Cast { to },
        &[Some(numbers.into())],
        1,
        &RunContext::default(),
    )
    .unwrap()
    .pop()
}

#[test]
fn kernels_keep_the_promises_of_the_type_rules() {
    let mut rng = Rng::with_seed(1);
    let cx = RunContext::default().with_memory_limit(1 << 20);
    for &(text, sketches, outputs) in OPERATORS {
        let graph: Graph = format!("y: unknown = {text}; return y").parse().unwrap();
        let op = graph.node(graph.producer(graph.outputs()[0]).unwrap()).op();
        let mut computed = 0;
        for _ in 0..600 {
            let usual_size = rng.usize(1..3);
            let inputs: Vec<_> = sketches
                .split(' ')
                .map(|sketch| operand(&mut rng, sketch, usual_size))
                .collect();
            let outcome = catch_unwind(AssertUnwindSafe(|| evaluate(op, &inputs, outputs, &cx)));
            let Ok(results) = outcome.unwrap_or_else(|_| panic!("{text} of {inputs:?}")) else {
                continue;
            };
            // The rule is asked without the operands' values, as it is for most nodes of a graph.
            let types: Vec<_> = inputs
                .iter()
                .map(|input| input.as_ref().map(Type::of_datum))
                .collect();
            let operands: Vec<_> = types
                .iter()
                .map(|ty| ty.as_ref().map(|ty| Operand { ty, constant: None }))
                .collect();
            for (ty, result) in output_types(op, &operands, outputs)
                .unwrap()
                .iter()
                .zip(&results)
            {
                assert!(
                    !ty.conflicts_with(&Type::of_datum(result)),
                    "{text} of {inputs:?} gives {result:?}, not {ty}"
                );
            }
            computed += 1;
        }
        assert!(computed > 0, "{text} accepted no operands");
    }
}
