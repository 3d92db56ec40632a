//! Dense, normalizing, recurrent and quantizing layers.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{Cell, DType, Dim, Direction, Layout, Op};

use super::Result;
use super::attributes::{Attributes, none, with};
use super::operators::word;
use super::site::Site;
use crate::error::inexpressible;
use crate::names;

/// The most elements of a norm's scale of ones that is written in full, as some engines want it.
const MAX_FULL_SCALE: usize = 1 << 13;

pub fn gemm(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    let &Op::Gemm {
        alpha,
        beta,
        transpose_a,
        transpose_b,
    } = op
    else {
        inexpressible!("it is not a gemm");
    };
    let attributes = none()
        .unless("alpha", alpha, 1.0)
        .unless("beta", beta, 1.0)
        .unless("transA", transpose_a, false)
        .unless("transB", transpose_b, false);
    let c = if site.opset < 11 && !site.has(2) {
        site.filled(0.0, &[1])?
    } else {
        site.input(2)
    };
    let a = site.input(0);
    let b = site.input(1);
    site.emit("Gemm", &[&a, &b, &c], attributes)
}

/// `LayerNormalization` or `RMSNormalization`, whose scale is required.
pub fn trailing_norm(
    site: &mut Site<'_, '_>,
    operator: &str,
    axis: i64,
    epsilon: f32,
) -> Result<String> {
    let has_statistics = site.node.outputs().len() > 1;
    if has_statistics {
        site.writer
            .needs(names::since(operator), "giving the statistics")?;
    }
    let x = site.input(0);
    let scale = if site.has(1) {
        site.input(1)
    } else {
        unit_scale(site, axis)?
    };
    let bias = site.input(2);
    let is_wide = has_statistics && site.ty(0).dtype() == Some(DType::F64);
    let attributes = with("axis", axis)
        .with("epsilon", epsilon)
        .maybe("stash_type", is_wide.then_some(DType::F64));
    site.emit(operator, &[&x, &scale, &bias], attributes)
}

fn unit_scale(site: &mut Site<'_, '_>, axis: i64) -> Result<String> {
    let sizes = site.ty(0).shape().and_then(|shape| {
        let normalized = &shape[axis_index(axis, shape.len())?..];
        normalized
            .iter()
            .map(Dim::as_usize)
            .collect::<Option<Vec<_>>>()
    });
    let sizes = sizes.filter(|sizes| sizes.iter().product::<usize>() <= MAX_FULL_SCALE);
    site.filled(1.0, &sizes.unwrap_or(vec![1]))
}

pub fn recurrent(
    site: &mut Site<'_, '_>,
    cell: Cell,
    direction: Direction,
    clip: Option<f32>,
) -> Result<String> {
    let hidden = site.ty(2).shape().and_then(|shape| shape.last()?.as_i64());
    let is_in_source = |name| site.writer.source.has_operator(name);
    if hidden.is_none() && !["GRU", "LSTM", "RNN"].into_iter().any(is_in_source) {
        inexpressible!("ONNX Runtime needs its hidden size to be known");
    }
    let resets_late = cell == Cell::GruLinearBeforeReset;
    let attributes = with("direction", word(names::DIRECTIONS, direction)?)
        .maybe("hidden_size", hidden)
        .maybe("clip", clip)
        .unless("linear_before_reset", resets_late, false);
    let operator = match cell {
        Cell::Simple => "RNN",
        Cell::Lstm => "LSTM",
        Cell::Gru | Cell::GruLinearBeforeReset => "GRU",
    };
    site.same(operator, attributes)
}

pub fn quantize(
    site: &mut Site<'_, '_>,
    to: DType,
    axis: i64,
    block_size: usize,
) -> Result<String> {
    // A zero point states the type.
    let stated = if site.has(2) { DType::U8 } else { to };
    let attributes = blocks(site, axis, block_size).since(21, "output_dtype", stated, DType::U8);
    site.same("QuantizeLinear", attributes)
}

pub fn dequantize(
    site: &mut Site<'_, '_>,
    to: DType,
    axis: i64,
    block_size: usize,
) -> Result<String> {
    let implied = site.ty(1).dtype().unwrap_or(to);
    let attributes = blocks(site, axis, block_size).since(23, "output_dtype", to, implied);
    site.same("DequantizeLinear", attributes)
}

fn blocks(site: &Site<'_, '_>, axis: i64, block_size: usize) -> Attributes {
    let has_axis = site.ty(1).rank() != Some(0);
    none()
        .since(13, "axis", if has_axis { axis } else { 1 }, 1)
        .since(21, "block_size", block_size, 0)
}

pub fn group_norm(
    site: &mut Site<'_, '_>,
    groups: Option<usize>,
    epsilon: f32,
    layout: Layout,
) -> Result<String> {
    let attributes = with("epsilon", epsilon);
    let Some(groups) = groups else {
        return site.image(layout, "InstanceNormalization", attributes);
    };
    if site.opset >= 21 {
        return site.image(
            layout,
            "GroupNormalization",
            attributes.with("num_groups", groups),
        );
    }
    let per_channel = [vec![-1], vec![1; site.shape()?.len().saturating_sub(2)]].concat();
    site.channels_first(layout, |site, x| {
        let grouped = site.writer.integers(&[0, groups as i64, -1]);
        let shape = site.plain("Shape", &[x])?;
        let ones = site.filled(1.0, &[groups])?;
        let zeros = site.filled(0.0, &[groups])?;
        let grouped = site.plain("Reshape", &[x, &grouped])?;
        let normalized = site.emit(
            "InstanceNormalization",
            &[&grouped, &ones, &zeros],
            attributes,
        )?;
        let mut y = site.plain("Reshape", &[&normalized, &shape])?;
        for (index, operator) in [(1, "Mul"), (2, "Add")] {
            let parameter = match site.constant(index) {
                Some(tensor) => site.single(
                    index,
                    &[vec![tensor.len()], vec![1; per_channel.len() - 1]].concat(),
                ),
                None => {
                    let parameter = site.input(index);
                    let shape = site.writer.integers(&per_channel);
                    site.plain("Reshape", &[&parameter, &shape])?
                }
            };
            y = site.plain(operator, &[&y, &parameter])?;
        }
        Ok(y)
    })
}
