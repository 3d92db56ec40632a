//! Brings quantized operators to one form: a float operator between `dequantize` and `quantize`, on signed bytes.

use tenfold_ir::expr::{Expr, Place};
use tenfold_ir::{Attribute, DType, Graph, NodeId, Op, PoolOp, Tensor, ValueId};

use super::{producer, single_parameters, undoing_reader};
use crate::write::Result;

pub fn unify(graph: &mut Graph) -> Result<()> {
    let before = graph.node_bound();
    for id in graph.nodes_outside_composites() {
        open(graph, id).map_err(|error| error.at(graph, id))?;
    }
    for id in graph.nodes_outside_composites() {
        hoist(graph, id);
    }
    if graph.node_bound() > before {
        graph.remove_unread_nodes();
    }
    for id in graph.nodes_outside_composites() {
        make_signed(graph, id);
    }
    Ok(())
}

fn real<'b>(operands: &[Option<Expr<'b>>], axis: i64) -> Option<Expr<'b>> {
    let op = Op::Dequantize {
        to: DType::F32,
        axis,
        block_size: 0,
        allows_rounding: false,
    };
    Some(
        operands
            .first()
            .copied()??
            .apply_optional(op, operands.get(1..3)?),
    )
}

fn stored<'b>(y: Expr<'b>, parameters: &[Option<Expr<'b>>]) -> Expr<'b> {
    let &[Some(scale), Some(zero_point), ..] = parameters else {
        return y;
    };
    y.apply(
        Op::Quantize {
            to: zero_point.dtype(),
            axis: 1,
            block_size: 0,
        },
        &[scale, zero_point],
    )
}

/// Replaces one of ONNX's `QLinear` operators. The bodies of its products sum integers, which LiteRT cannot.
fn open(graph: &mut Graph, id: NodeId) -> Result<()> {
    let node = graph.node(id);
    let (
        Op::Composite {
            name, attributes, ..
        },
        &[body],
    ) = (node.op().clone(), node.bodies())
    else {
        return Ok(());
    };
    let conv = graph
        .nodes(body)
        .find_map(|inner| match graph.node(inner).op().clone() {
            Op::ConvInteger { window, groups } => Some(Op::Conv { window, groups }),
            _ => None,
        });
    let is_set = |name: &str| {
        attributes
            .get(name)
            .is_some_and(|own| *own != Attribute::Int(0))
    };
    let is_scaled = attributes
        .get("alpha")
        .is_some_and(|own| *own != Attribute::Float(1.0));
    let (op, weights_axis, bias_place, result_place) = match (name.as_str(), conv) {
        ("QLinearConv", Some(conv)) => (conv, 0, Some(8), 6),
        ("QLinearMatMul", _) => (Op::MatMul, -1, None, 6),
        ("QGemm", _) if !is_scaled && !is_set("transA") => {
            let transpose_b = is_set("transB");
            let gemm = Op::Gemm {
                alpha: 1.0,
                beta: 1.0,
                transpose_a: false,
                transpose_b,
            };
            (gemm, i64::from(!transpose_b), Some(6), 7)
        }
        _ => {
            if name.starts_with("QLinear") {
                graph.inline_composite(id);
            }
            return Ok(());
        }
    };
    graph.decompose(id, |all| -> Result<_> {
        let product = || {
            let x_scale =
                all[1].filter(|scale| scale.tensor().is_some_and(|own| own.len() == 1))?;
            let bias = bias_place.and_then(|place| all.get(place).copied().flatten());
            let bias = bias
                .zip(all[4])
                .map(|(sums, scales)| sums.cast(DType::F32) * (x_scale * scales));
            let y = real(all, 1)?.apply_optional(op, &[real(&all[3..], weights_axis), bias]);
            Some(stored(y, all.get(result_place..).unwrap_or_default()))
        };
        Ok(product())
    })?;
    Ok(())
}

/// Moves a `dequantize` up to its `quantize`, past the operators that only move or pick the integers.
fn hoist(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id).clone();
    single_parameters(graph, &node).filter(|_| matches!(node.op(), Op::Dequantize { .. }))?;
    let mut movers = Vec::new();
    let mut codes = node.input(0)?;
    loop {
        let source = producer(graph, codes)?;
        let only_moves = source.op().is_reshape()
            || matches!(
                source.op(),
                Op::Transpose { .. }
                    | Op::Slice
                    | Op::Resize {
                        interpolation: tenfold_ir::Interpolation::Nearest,
                        ..
                    }
                    | Op::Pool {
                        kind: PoolOp::Max,
                        ..
                    }
            );
        match source.op() {
            Op::Quantize { .. } if !movers.is_empty() => break,
            _ if only_moves && source.outputs().len() == 1 => movers.push(source.clone()),
            _ => return None,
        }
        codes = source.input(0)?;
    }
    let new = graph.build(Place::Before(id), |builder| {
        let mut y = builder.value(codes);
        for step in [&node].into_iter().chain(movers.iter().rev()) {
            let rest = step.inputs()[1..]
                .iter()
                .map(|own| own.map(|own| builder.value(own)));
            y = y.apply_optional(step.op().clone(), &Vec::from_iter(rest));
        }
        builder.check().ok().map(|()| y.id())
    })?;
    graph.replace_uses(node.outputs()[0], new);
    Some(())
}

/// Only signed bytes can meet weights that have a scale for each channel.
fn make_signed(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id).clone();
    let Op::Quantize { to: DType::U8, .. } = node.op() else {
        return None;
    };
    let own = single_parameters(graph, &node)?;
    let codes = node.outputs()[0];
    let readers = graph
        .value(codes)
        .uses()
        .map(|place| undoing_reader(graph, place, &own));
    let readers: Vec<NodeId> = readers.collect::<Option<_>>()?;
    let zero_point: ValueId = graph.add_constant(Tensor::scalar((own.zero_points[0] - 128) as i8));
    let scale = graph.add_constant(Tensor::scalar(own.scales[0]));
    for user in readers.into_iter().chain([id]) {
        let x = graph.node(user).input(0);
        graph.set_inputs(user, &[x, Some(scale), Some(zero_point)]);
    }
    graph.set_op(
        id,
        Op::Quantize {
            to: DType::I8,
            axis: 1,
            block_size: 0,
        },
    );
    graph.set_type(
        codes,
        crate::write::draft::retyped(graph.ty(codes), DType::I8),
    );
    Some(())
}
