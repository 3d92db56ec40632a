//! Operators whose lists were attributes in old operator sets, and operands later.

use tenfold_ir::geometry::{axis_index, pad_source};
use tenfold_ir::{DType, Dim, Op, PadMode, ReduceOp, Tensor};

use super::Result;
use super::attributes::{Attributes, none, with};
use super::operators::word;
use super::site::Site;
use crate::error::inexpressible;
use crate::names;

/// `None` says that the operator is not one of these.
pub fn write(site: &mut Site<'_, '_>, op: &Op) -> Result<Option<String>> {
    let written = match *op {
        Op::Squeeze if site.ty(1).shape() == Some(&[0.into()]) => site.first(1, "Identity", none()),
        Op::Squeeze => with_axes(site, "Squeeze", 13, none()),
        Op::Unsqueeze => with_axes(site, "Unsqueeze", 13, none()),
        Op::Reduce {
            kind,
            keep_dims,
            empty_is_none,
        } => {
            let (since, has_axes) = (
                names::axes_input_since(kind),
                site.ty(1).integers().is_some_and(|a| !a.is_empty()),
            );
            let attributes = with("keepdims", keep_dims).since(
                since,
                "noop_with_empty_axes",
                empty_is_none && !has_axes,
                false,
            );
            let kind = if kind == ReduceOp::MeanOrZero {
                ReduceOp::Mean
            } else {
                kind
            };
            with_axes(site, word(names::REDUCE, kind)?, since, attributes)
        }
        Op::Shape { start, end } => shape(site, start, end),
        Op::Reshape { allow_zero } => {
            let has_no_zero = site
                .ty(1)
                .elements()
                .is_some_and(|all| all.iter().all(|d| d.provably_differs(&0.into())));
            site.same(
                "Reshape",
                none().since(14, "allowzero", allow_zero && !has_no_zero, false),
            )
        }
        Op::Split { axis } => split(site, axis),
        Op::Slice => slice(site),
        Op::Pad {
            mode: PadMode::Symmetric,
        } => symmetric_pad(site),
        Op::SparseToDense => sparse_to_dense(site),
        Op::Pad { mode } => pad(site, mode),
        Op::Fill { ref value } => fill(site, value),
        Op::TopK { axis, largest } => {
            let attributes = with("axis", axis).since(11, "largest", largest, true);
            if site.opset < 10 {
                let k = site.known_integers(1)?.and_then(|k| k.first().copied());
                return site.first(1, "TopK", attributes.maybe("k", k)).map(Some);
            }
            let (x, k) = (site.input(0), site.single(1, &[1]));
            site.emit("TopK", &[&x, &k], attributes)
        }
        _ => return Ok(None),
    };
    written.map(Some)
}

fn with_axes(
    site: &mut Site<'_, '_>,
    operator: &str,
    since: i64,
    attributes: Attributes,
) -> Result<String> {
    if site.opset >= since {
        return site.same(operator, attributes);
    }
    let Some(mut axes) = site.known_integers(1)? else {
        return site.first(1, operator, attributes);
    };
    if axes.is_empty() {
        let is_reduction = operator.starts_with("Reduce");
        return if is_reduction {
            site.first(1, operator, attributes)
        } else {
            site.first(1, "Identity", none())
        };
    }
    let extra = if operator == "Unsqueeze" {
        axes.len()
    } else {
        0
    };
    axes.iter_mut()
        .for_each(|axis| *axis = site.axis(*axis, extra));
    site.first(1, operator, attributes.with("axes", &axes[..]))
}

fn shape(site: &mut Site<'_, '_>, start: i64, end: Option<i64>) -> Result<String> {
    if site.opset >= 15 || (start, end) == (0, None) {
        return site.same("Shape", none().unless("start", start, 0).maybe("end", end));
    }
    let (whole, starts, ends) = (
        site.same("Shape", none())?,
        [start],
        [end.unwrap_or(i64::MAX)],
    );
    if site.opset < 10 {
        return site.emit(
            "Slice",
            &[&whole],
            with("starts", &starts[..]).with("ends", &ends[..]),
        );
    }
    let (starts, ends) = (site.writer.integers(&starts), site.writer.integers(&ends));
    site.plain("Slice", &[&whole, &starts, &ends])
}

fn split(site: &mut Site<'_, '_>, axis: i64) -> Result<String> {
    let (attributes, parts) = (with("axis", site.axis(axis, 0)), site.node.outputs());
    if site.opset >= 18 && !site.has(1) {
        return site.same("Split", attributes.with("num_outputs", parts.len()));
    }
    if site.opset >= 13 && site.has(1) {
        return site.same("Split", attributes);
    }
    // Parts that are left to the operator must be equal before operator set 18.
    let size = |part| {
        let shape = site.writer.graph.ty(part).shape()?;
        shape
            .get(axis_index(axis, shape.len())?)
            .and_then(Dim::as_i64)
    };
    let uneven = parts
        .iter()
        .copied()
        .map(size)
        .collect::<Option<Vec<_>>>()
        .filter(|all| all.first() != all.last());
    match site.known_integers(1)?.or(uneven) {
        Some(sizes) if site.opset >= 13 => {
            let (x, sizes) = (site.input(0), site.writer.integers(&sizes));
            site.emit("Split", &[&x, &sizes], attributes)
        }
        sizes => site.first(1, "Split", attributes.maybe("split", sizes.as_deref())),
    }
}

fn slice(site: &mut Site<'_, '_>) -> Result<String> {
    if site.opset >= 10 {
        if let Some(ends) = closed_ends(site) {
            let mut inputs = site.inputs();
            inputs[2] = site.writer.constant(&ends);
            return site.plain(
                "Slice",
                &inputs.iter().map(String::as_str).collect::<Vec<_>>(),
            );
        }
        return site.same("Slice", none());
    }
    if site
        .known_integers(4)?
        .is_some_and(|steps| steps.iter().any(|&step| step != 1))
    {
        site.writer.needs(10, "a slice with steps")?;
    }
    let (starts, ends) = (site.known_integers(1)?, site.known_integers(2)?);
    let axes = site.known_integers(3)?.map(|axes| {
        axes.iter()
            .map(|&axis| site.axis(axis, 0))
            .collect::<Vec<_>>()
    });
    let attributes = none()
        .maybe("starts", starts.as_deref())
        .maybe("ends", ends.as_deref());
    site.first(1, "Slice", attributes.maybe("axes", axes.as_deref()))
}

/// Other ends for a slice that goes backward to the largest integer. It is empty, but ONNX Runtime would take all.
fn closed_ends(site: &Site<'_, '_>) -> Option<Tensor> {
    const FAR: i64 = i32::MAX as i64 - 1;
    let (ends, steps) = (site.ty(2).integers()?, site.ty(4).integers()?);
    let closed: Vec<_> = ends
        .iter()
        .zip(steps)
        .map(|(&end, step)| if step < 0 { end.min(FAR) } else { end })
        .collect();
    match site.ty(2).dtype()? {
        _ if closed == ends => None,
        DType::I32 => Some(Tensor::vector(
            closed.into_iter().map(|end| end as i32).collect(),
        )),
        _ => Some(Tensor::vector(closed)),
    }
}

fn pad(site: &mut Site<'_, '_>, mode: PadMode) -> Result<String> {
    let since = if mode == PadMode::Wrap { 19 } else { 0 };
    let attributes = none().since(since, "mode", word(names::PAD_MODES, mode)?, "constant");
    if site.opset >= 18 || (site.opset >= 11 && !site.has(3)) {
        return site.same("Pad", attributes);
    }
    let mut pads = site.known_integers(1)?.unwrap_or_default();
    if let Some(axes) = site.known_integers(3)? {
        let (rank, (before, after)) = (site.shape()?.len(), pads.split_at(pads.len() / 2));
        let mut all = vec![0; 2 * rank];
        for (axis, (&before, &after)) in axes
            .iter()
            .filter_map(|&a| axis_index(a, rank))
            .zip(before.iter().zip(after))
        {
            (all[axis], all[rank + axis]) = (before, after);
        }
        pads = all;
    }
    if site.opset >= 11 {
        let (x, pads, value) = (site.input(0), site.writer.integers(&pads), site.input(2));
        return site.emit("Pad", &[&x, &pads, &value], attributes);
    }
    let value = site
        .known_floats(2)?
        .and_then(|value| value.first().copied());
    site.first(
        1,
        "Pad",
        attributes.with("pads", &pads[..]).maybe("value", value),
    )
}

fn fill(site: &mut Site<'_, '_>, value: &Tensor) -> Result<String> {
    let (Ok(scalar), Ok(list)) = (value.reshape(&[]), value.reshape(&[1])) else {
        inexpressible!("its value must have one element");
    };
    if site.opset >= 9 && value.to_f64s().is_ok() {
        return site.same("ConstantOfShape", with("value", &list));
    }
    let (value, shape) = (site.writer.constant(&scalar), site.input(0));
    site.plain("Expand", &[&value, &shape])
}

/// ONNX lacks this mode, so each axis is gathered.
fn symmetric_pad(site: &mut Site<'_, '_>) -> Result<String> {
    let (shape, pads) = (site.shape()?, site.known_integers(1)?.unwrap_or_default());
    let axes = site
        .known_integers(3)?
        .unwrap_or_else(|| (0..shape.len() as i64).collect());
    let (mut y, (before, after)) = (site.input(0), pads.split_at(pads.len() / 2));
    if pads.iter().all(|&pad| pad == 0) {
        return site.plain("Identity", &[&y]);
    }
    for (&axis, (&before, &after)) in axes
        .iter()
        .zip(before.iter().zip(after))
        .filter(|&(_, pads)| pads != (&0, &0))
    {
        let size = axis_index(axis, shape.len()).and_then(|axis| shape[axis].as_i64());
        let Some(size) = size
            .filter(|&size| size <= 1 << 20 && before.max(after) <= size && before.min(after) >= 0)
        else {
            inexpressible!("symmetric padding needs an axis of known size, and cannot exceed it");
        };
        let sources = (-before..size + after)
            .filter_map(|at| pad_source(PadMode::Symmetric, size as usize, at));
        let indices = site
            .writer
            .integers(&sources.map(|source| source as i64).collect::<Vec<_>>());
        y = site.emit("Gather", &[&y, &indices], with("axis", axis))?;
    }
    Ok(y)
}

fn sparse_to_dense(site: &mut Site<'_, '_>) -> Result<String> {
    let Some(rank) = site.ty(1).shape().and_then(|shape| shape.first()?.as_i64()) else {
        inexpressible!("the rank of its result must be known");
    };
    let [indices, shape, values, default] = [0, 1, 2, 3].map(|index| site.input(index));
    let indices = site.emit("Cast", &[&indices], with("to", DType::I64))?;
    let shape = site.emit("Cast", &[&shape], with("to", DType::I64))?;
    let (rows, scalar) = (site.writer.integers(&[-1, rank]), site.writer.integers(&[]));
    let (indices, default) = (
        site.plain("Reshape", &[&indices, &rows])?,
        site.plain("Reshape", &[&default, &scalar])?,
    );
    site.writer.needs(15, "a part of a shape")?;
    let count = site.emit("Shape", &[&indices], with("end", 1i64))?;
    let (dense, values) = (
        site.plain("Expand", &[&default, &shape])?,
        site.plain("Expand", &[&values, &count])?,
    );
    site.plain("ScatterND", &[&dense, &indices, &values])
}
