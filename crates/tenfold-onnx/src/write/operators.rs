//! Each operator in the form that the model's operator set has for it.

use std::collections::BTreeMap;

use tenfold_ir::{
    ArgOp, Attribute, BinaryOp, CompareOp, DType, Distribution, NodeId, Op, ScatterOp, Type,
};

use super::attributes::{Attributes, none, restore, with};
use super::graphs::Writer;
use super::site::Site;
use super::{Result, expansions, interface, layers, movement};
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
    match node.op() {
        Op::Transpose { .. } if expansions::is_merged_into_attention(site) => Ok(()),
        Op::Composite {
            domain,
            name,
            attributes,
        } => foreign(site, domain, name, attributes, Vec::new()),
        Op::Opaque {
            domain,
            name,
            attributes,
        } => {
            let bodies = node
                .bodies()
                .iter()
                .map(|&body| site.writer.body(body, node.op()).map(Some));
            let bodies = bodies.collect::<Result<_>>()?;
            foreign(site, domain, name, attributes, bodies)
        }
        op => standard(site, op).map(drop),
    }
}

fn foreign(
    site: &mut Site<'_, '_>,
    domain: &str,
    name: &str,
    kept: &BTreeMap<String, Attribute>,
    mut bodies: Vec<Option<crate::proto::Graph>>,
) -> Result<()> {
    let attributes = kept.iter().try_fold(none(), |all, (name, value)| {
        Ok(all.with(name, restore(value, &mut bodies)?))
    })?;
    if bodies.iter().any(Option::is_some) {
        inexpressible!("one of its bodies belongs to no attribute");
    }
    let inputs = site.inputs();
    site.writer
        .push(name, domain, inputs, Vec::new(), attributes);
    Ok(())
}

fn standard(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let (operator, attributes) = match *op {
        Op::Unary { kind } => return expansions::unary(site, kind),
        Op::Binary {
            kind: BinaryOp::Atan2,
        } => return expansions::atan2(site),
        Op::Binary {
            kind: BinaryOp::Mod,
        } if site.opset < 28 && site.dtype().is_ok_and(DType::is_float) => {
            return expansions::float_modulo(site);
        }
        Op::Binary {
            kind: BinaryOp::PRelu,
        } if !site.runs("PRelu") => {
            let slope = site.input(1);
            return expansions::leaky(site, &slope);
        }
        Op::LeakyRelu { alpha } if expansions::lacks_f64(site, "LeakyRelu") => {
            let slope = site.number(alpha.into())?;
            return expansions::leaky(site, &slope);
        }
        Op::HardSigmoid { alpha, beta } if expansions::lacks_f64(site, "HardSigmoid") => {
            let x = site.input(0);
            return expansions::ramp(site, &x, alpha.into(), beta.into());
        }
        Op::Where if site.opset < 9 && site.ty(1).dtype() == Some(DType::I64) => {
            return expansions::integer_choice(site, DType::I64);
        }
        Op::Binary { kind } => binary(kind)?,
        Op::Compare { kind } => return compare(site, kind),
        Op::Clip => return expansions::clip(site),
        Op::Attention { scale, zero_nans } => return expansions::attention(site, scale, zero_nans),
        Op::LayerNorm { axis, epsilon } => {
            return expansions::trailing_norm(site, axis, epsilon, true);
        }
        Op::RmsNorm { axis, epsilon } => {
            return expansions::trailing_norm(site, axis, epsilon, false);
        }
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
            return one_hot(site, axis);
        }
        Op::OneHot { axis } => ("OneHot", with("axis", axis)),
        Op::Random {
            distribution,
            dtype,
            a,
            b,
            seed,
            ..
        } => {
            let (operator, attributes) = match distribution {
                Distribution::Normal => ("RandomNormal", with("mean", a).with("scale", b)),
                _ => ("RandomUniform", with("low", a).with("high", b)),
            };
            if !site.writer.runs(operator, dtype) {
                inexpressible!("ONNX Runtime has no {operator} for {dtype}");
            }
            return random(
                site,
                operator,
                attributes.with("dtype", dtype).maybe("seed", seed),
            );
        }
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
        Op::If | Op::Loop | Op::Scan { .. } => return control(site, op),
        Op::ReadVariable { .. } | Op::AssignVariable { .. } => {
            inexpressible!("ONNX has no variables")
        }
        Op::Call { .. } => inexpressible!("a call must be inlined before it is written"),
        _ => {
            return movement::write(site, op)
                .transpose()
                .unwrap_or_else(|| layers::write(site, op));
        }
    };
    site.same(operator, attributes)
}

/// ONNX Runtime has kernels for few mixtures of types, and takes no single index.
fn one_hot(site: &mut Site<'_, '_>, axis: i64) -> Result<String> {
    let mut wide = |index: usize| match site.input(index) {
        name if site.ty(index).dtype() == Some(DType::I64) => Ok(name),
        name => site.emit("Cast", &[&name], with("to", DType::I64)),
    };
    let (indices, depth, values) = (wide(0)?, wide(1)?, site.input(2));
    if site.ty(0).rank() != Some(0) {
        return site.emit("OneHot", &[&indices, &depth, &values], with("axis", axis));
    }
    let flat = site.writer.integers(&[-1]);
    let list = site.plain("Reshape", &[&indices, &flat])?;
    let row = site.plain("OneHot", &[&list, &depth, &values])?;
    site.plain("Reshape", &[&row, &flat])
}

fn binary(kind: BinaryOp) -> Result<(&'static str, Attributes)> {
    Ok(match kind {
        BinaryOp::Min => ("Min", none()),
        BinaryOp::Max => ("Max", none()),
        BinaryOp::Mod => ("Mod", none()),
        BinaryOp::Rem => ("Mod", with("fmod", true)),
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
            ("BitShift", with("direction", word(names::SHIFTS, kind)?))
        }
        _ => (word(names::BINARY, kind)?, none()),
    })
}

fn compare(site: &mut Site<'_, '_>, kind: CompareOp) -> Result<String> {
    let (strict, opposite) = match kind {
        CompareOp::LessEqual if site.opset < 12 => ("Less", "Greater"),
        CompareOp::GreaterEqual if site.opset < 12 => ("Greater", "Less"),
        _ => return site.same(word(names::COMPARE, kind)?, none()),
    };
    // Negating the opposite is wrong for a NaN.
    if site.dtype()?.is_float() {
        site.writer.needs(11, "Equal on floats")?;
        let (strict, equal) = (site.same(strict, none())?, site.same("Equal", none())?);
        return site.plain("Or", &[&strict, &equal]);
    }
    let opposite = site.same(opposite, none())?;
    site.plain("Not", &[&opposite])
}

fn reduction(combine: ScatterOp) -> Result<Attributes> {
    let since = if matches!(combine, ScatterOp::Min | ScatterOp::Max) {
        18
    } else {
        16
    };
    Ok(none().since(since, "reduction", word(names::SCATTERS, combine)?, "none"))
}

fn random(site: &mut Site<'_, '_>, operator: &str, attributes: Attributes) -> Result<String> {
    if let Some(shape) = site.ty(0).integers() {
        return site.emit(operator, &[], attributes.with("shape", &shape[..]));
    }
    let model = site.same("ConstantOfShape", none())?;
    site.emit(&format!("{operator}Like"), &[&model], attributes)
}

fn control(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let names: &[&str] = if *op == Op::If {
        &["then_branch", "else_branch"]
    } else {
        &["body"]
    };
    let mut attributes = none();
    for (name, &body) in names.iter().zip(site.node.bodies()) {
        attributes = attributes.with(name, site.writer.body(body, op)?);
    }
    match op {
        Op::Scan {
            scanned,
            input_axes,
            reverse_inputs,
            output_axes,
            reverse_outputs,
        } => {
            let attributes = attributes
                .with("num_scan_inputs", *scanned)
                .unless("scan_input_axes", &input_axes[..], &[])
                .unless("scan_input_directions", &reverse_inputs[..], &[])
                .unless("scan_output_axes", &output_axes[..], &[])
                .unless("scan_output_directions", &reverse_outputs[..], &[]);
            site.same("Scan", attributes)
        }
        Op::If => site.same("If", attributes),
        _ => {
            // A loop lists its count and condition even when they are absent.
            let mut inputs = site.inputs();
            inputs.resize(inputs.len().max(2), String::new());
            site.writer.push("Loop", "", inputs, Vec::new(), attributes);
            Ok(String::new())
        }
    }
}
