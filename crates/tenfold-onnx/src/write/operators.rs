//! Each operator in the form that the model's operator set has for it.

use std::collections::BTreeMap;

use tenfold_ir::{ArgOp, Attribute, NodeId, Op, ScatterOp, Type};

use super::attributes::{Attributes, none, restore, with};
use super::graphs::Writer;
use super::site::Site;
use super::{
    Result, control, elementwise, interface, layers, movement, sampling, sources, suppression,
    windows,
};
use crate::error::inexpressible;
use crate::names::{self, Table, name_of};

pub fn word<T: PartialEq + std::fmt::Debug + Copy>(
    table: Table<T>,
    value: T,
) -> Result<&'static str> {
    let Some(word) = name_of(table, value) else {
        inexpressible!("ONNX has nothing for {value:?}")
    };
    Ok(word)
}

/// Writes the nodes for one node. The last of them gives its outputs.
pub fn write(writer: &mut Writer<'_>, id: NodeId) -> Result<()> {
    let node = writer.graph.node(id);
    let site = &mut Site {
        opset: writer.opset,
        writer,
        node,
    };
    write_node(site, node.op()).map(drop)
}

fn foreign(
    site: &mut Site<'_, '_>,
    domain: &str,
    name: &str,
    kept: &BTreeMap<String, Attribute>,
) -> Result<String> {
    // A composite's body is only its definition.
    let mut bodies = Vec::new();
    if matches!(site.node.op(), Op::Opaque { .. }) {
        for &body in site.node.bodies() {
            bodies.push(Some(site.writer.body(body, site.node.op())?));
        }
    }
    let mut stated = kept.iter().filter(|(name, _)| *name != Op::VARIANT_KEY);
    let attributes = stated.try_fold(none(), |all, (name, value)| {
        restore(value, &mut bodies).map(|value| all.with(name, value))
    })?;
    if bodies.iter().any(Option::is_some) {
        inexpressible!("one of its bodies belongs to no attribute");
    }
    let inputs = site.inputs();
    site.writer
        .push(name, domain, inputs, Vec::new(), attributes);
    Ok(String::new())
}

/// Takes the operators in the forms that [`expansions`](super::expansions) leaves.
fn write_node(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let (operator, attributes) = match *op {
        Op::Unary { kind } => return elementwise::unary(site, kind),
        Op::Binary { kind } => return elementwise::binary(site, kind),
        Op::Compare { kind } => (word(names::COMPARE, kind)?, none()),
        Op::Clip => return elementwise::clip(site),

        Op::Gemm { .. } => return layers::gemm(site, op),
        Op::Attention { scale, .. } => ("Attention", with("scale", scale)),
        Op::Recurrent {
            cell,
            direction,
            clip,
        } => return layers::recurrent(site, cell, direction, clip),
        Op::LayerNorm { axis, epsilon } => {
            return layers::trailing_norm(site, "LayerNormalization", axis, epsilon);
        }
        Op::RmsNorm { axis, epsilon } => {
            return layers::trailing_norm(site, "RMSNormalization", axis, epsilon);
        }
        Op::GroupNorm {
            groups,
            epsilon,
            layout,
        } => return layers::group_norm(site, groups, epsilon, layout),
        Op::BatchNorm { epsilon, layout } => {
            return site.image(layout, "BatchNormalization", with("epsilon", epsilon));
        }
        Op::Softmax { axis, log: false } => ("Softmax", with("axis", site.axis(axis, 0))),
        Op::Softmax { axis, log: true } => ("LogSoftmax", with("axis", site.axis(axis, 0))),
        Op::Quantize {
            to,
            axis,
            block_size,
        } => return layers::quantize(site, to, axis, block_size),
        Op::Dequantize {
            to,
            axis,
            block_size,
            ..
        } => return layers::dequantize(site, to, axis, block_size),

        Op::Conv { ref window, groups } => return windows::conv(site, "Conv", window, groups),
        Op::ConvInteger { ref window, groups } => {
            return windows::conv(site, "ConvInteger", window, groups);
        }
        Op::ConvTranspose { .. } => return windows::conv_transpose(site, op),
        Op::Pool { .. } => return windows::pool(site, op),
        Op::GlobalPool { kind, layout } => return windows::global_pool(site, kind, layout),
        Op::DepthToSpace {
            block,
            order,
            layout,
        }
        | Op::SpaceToDepth {
            block,
            order,
            layout,
        } => return windows::blocks(site, block, order, layout),
        Op::Resize { .. } => return windows::resize(site, op),
        Op::GridSample { .. } | Op::RoiAlign { .. } => return sampling::write(site, op),
        Op::NonMaxSuppression {
            suppress_equal: false,
        } => return suppression::write(site),

        Op::Squeeze => return movement::squeeze(site),
        Op::Unsqueeze => return movement::unsqueeze(site),
        Op::Reduce {
            kind,
            keep_dims,
            empty_is_none,
        } => return movement::reduce(site, kind, keep_dims, empty_is_none),
        Op::Shape { start, end } => return movement::shape(site, start, end),
        Op::Reshape { allow_zero } => return movement::reshape(site, allow_zero),
        Op::Split { axis } => return movement::split(site, axis),
        Op::Slice => return movement::slice(site),
        Op::Pad { mode } => return movement::pad(site, mode),
        Op::Fill { ref value } => return sources::fill(site, value),
        Op::TopK { axis, largest } => return movement::top_k(site, axis, largest),

        Op::Identity => ("Identity", none()),
        Op::Where => ("Where", none()),
        Op::MatMul => ("MatMul", none()),
        Op::MatMulInteger => ("MatMulInteger", none()),
        Op::DynamicQuantize => ("DynamicQuantizeLinear", none()),
        Op::Size => ("Size", none()),
        Op::Expand => ("Expand", none()),
        Op::Tile => ("Tile", none()),
        Op::NonZero => ("NonZero", none()),
        Op::Range => ("Range", none()),
        Op::SequenceInsert => ("SequenceInsert", none()),
        Op::SequenceErase => ("SequenceErase", none()),
        Op::SequenceAt => ("SequenceAt", none()),
        Op::SequenceLength => ("SequenceLength", none()),
        Op::HasValue => ("OptionalHasElement", none()),
        Op::Unwrap => ("OptionalGetElement", none()),
        Op::LeakyRelu { alpha } => ("LeakyRelu", with("alpha", alpha)),
        Op::Elu { alpha } => ("Elu", with("alpha", alpha)),
        Op::HardSigmoid { alpha, beta } => ("HardSigmoid", with("alpha", alpha).with("beta", beta)),
        Op::Cast { to } => ("Cast", with("to", to)),
        Op::Einsum { ref equation } => ("Einsum", with("equation", equation.as_str())),
        Op::Lrn { size, .. } if size % 2 == 0 && !site.writer.source.has_operator("LRN") => {
            inexpressible!("ONNX Runtime has no LRN of an even size")
        }
        Op::Lrn {
            size,
            alpha,
            beta,
            bias,
        } => (
            "LRN",
            with("size", size)
                .with("alpha", alpha)
                .with("beta", beta)
                .with("bias", bias),
        ),
        Op::ArgReduce {
            kind,
            axis,
            keep_dims,
            last,
        } => {
            let attributes = with("axis", site.axis(axis, 0)).with("keepdims", keep_dims);
            (
                if kind == ArgOp::Min {
                    "ArgMin"
                } else {
                    "ArgMax"
                },
                attributes.since(12, "select_last_index", last, false),
            )
        }
        Op::CumSum { exclusive, reverse } => (
            "CumSum",
            none()
                .unless("exclusive", exclusive, false)
                .unless("reverse", reverse, false),
        ),
        Op::Flatten { axis } => ("Flatten", with("axis", site.axis(axis, 0))),
        Op::Transpose { ref perm } => (
            "Transpose",
            none().maybe("perm", perm.as_deref().filter(|p| !p.is_empty())),
        ),
        Op::Concat { axis } => ("Concat", with("axis", site.axis(axis, 0))),
        Op::Unique { axis, sorted } => ("Unique", with("sorted", sorted).maybe("axis", axis)),
        Op::Trilu { upper } => ("Trilu", with("upper", upper)),
        Op::ReverseSequence {
            batch_axis,
            time_axis,
        } => (
            "ReverseSequence",
            with("batch_axis", batch_axis).with("time_axis", time_axis),
        ),
        Op::Gather { axis } => ("Gather", none().unless("axis", axis, 0)),
        Op::GatherElements { axis } => ("GatherElements", with("axis", axis)),
        Op::GatherNd { batch_dims } => ("GatherND", none().since(12, "batch_dims", batch_dims, 0)),
        Op::ScatterElements { axis, combine } => {
            let operator = if (9..11).contains(&site.opset) {
                "Scatter"
            } else {
                "ScatterElements"
            };
            (operator, reduction(combine)?.with("axis", axis))
        }
        Op::ScatterNd { combine } => ("ScatterND", reduction(combine)?),
        Op::Compress { axis } => (
            "Compress",
            none().maybe("axis", axis.map(|axis| site.axis(axis, 0))),
        ),
        Op::OneHot { axis } if !site.writer.source.has_operator("OneHot") => {
            return sources::one_hot(site, axis);
        }
        Op::OneHot { axis } => ("OneHot", with("axis", axis)),
        Op::Random { .. } => return sources::random(site, op),
        Op::MakeSequence { dtype } if site.node.inputs().is_empty() => {
            ("SequenceEmpty", none().maybe("dtype", dtype))
        }
        Op::MakeSequence { .. } => ("SequenceConstruct", none()),
        Op::SplitToSequence { axis, keep_dims } => (
            "SplitToSequence",
            with("axis", axis).with("keepdims", keep_dims),
        ),
        Op::ConcatFromSequence { axis, new_axis } => (
            "ConcatFromSequence",
            with("axis", axis).with("new_axis", new_axis),
        ),
        Op::MakeOptional => match site.writer.graph.ty(site.node.outputs()[0]) {
            Type::Optional(item) if !site.has(0) => (
                "Optional",
                none().maybe("type", interface::encode(item).map(|ty| *ty)),
            ),
            _ => ("Optional", none()),
        },
        Op::If | Op::Loop | Op::Scan { .. } => return control::write(site, op),
        Op::ReadVariable { .. } | Op::AssignVariable { .. } => {
            inexpressible!("ONNX has no variables")
        }
        Op::Call { .. } => inexpressible!("a call must be inlined before it is written"),
        Op::Composite {
            ref domain,
            ref name,
            ref attributes,
        }
        | Op::Opaque {
            ref domain,
            ref name,
            ref attributes,
        } => {
            return foreign(site, domain, name, attributes);
        }

        // Where ONNX has something like these, it is read as a composite and written back as that.
        Op::Bitcast { .. }
        | Op::Det
        | Op::Dft { .. }
        | Op::Cumulate { .. }
        | Op::Lookup
        | Op::NonMaxSuppression { .. }
        | Op::Forest { .. }
        | Op::JoinText
        | Op::SplitText { .. }
        | Op::ChangeCase { .. }
        | Op::MatchText { .. }
        | Op::CountGrams { .. }
        | Op::Tokenize { .. }
        | Op::Hash { .. }
        | Op::RoutedMatMul
        | Op::DequantizeLevels { .. }
        | Op::MapEntries
        | Op::SparseToDense
        | Op::MakeMaps => {
            inexpressible!("ONNX has no such operator")
        }
    };
    site.same(operator, attributes)
}

fn reduction(combine: ScatterOp) -> Result<Attributes> {
    let since = if matches!(combine, ScatterOp::Min | ScatterOp::Max) {
        18
    } else {
        16
    };
    Ok(none().since(since, "reduction", word(names::SCATTERS, combine)?, "none"))
}
