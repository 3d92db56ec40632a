//! Operators whose lists were attributes in old operator sets, and operands later.

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{DType, Dim, PadMode, ReduceOp, Tensor};

use super::Result;
use super::attributes::{Attributes, none, with};
use super::operators::word;
use super::site::Site;
use crate::names;

pub fn squeeze(site: &mut Site<'_, '_>) -> Result<String> {
    // ONNX Runtime would take an empty list for none, and drop every axis of size 1.
    if site.ty(1).shape() == Some(&[0.into()]) {
        return site.first(1, "Identity", none());
    }
    with_axes(site, "Squeeze", 13, none())
}

pub fn unsqueeze(site: &mut Site<'_, '_>) -> Result<String> {
    with_axes(site, "Unsqueeze", 13, none())
}

pub fn reduce(
    site: &mut Site<'_, '_>,
    kind: ReduceOp,
    keep_dims: bool,
    empty_is_none: bool,
) -> Result<String> {
    let since = names::axes_input_since(kind);
    let has_axes = site.ty(1).integers().is_some_and(|axes| !axes.is_empty());
    let may_do_nothing = empty_is_none && !has_axes;
    let attributes =
        with("keepdims", keep_dims).since(since, "noop_with_empty_axes", may_do_nothing, false);
    let kind = match kind {
        ReduceOp::MeanOrZero => ReduceOp::Mean,
        other => other,
    };
    with_axes(site, word(names::REDUCE, kind)?, since, attributes)
}

pub fn reshape(site: &mut Site<'_, '_>, allow_zero: bool) -> Result<String> {
    let is_nonzero = |size: &Dim| size.provably_differs(&0.into());
    let has_no_zero = site
        .ty(1)
        .elements()
        .is_some_and(|sizes| sizes.iter().all(is_nonzero));
    site.same(
        "Reshape",
        none().since(14, "allowzero", allow_zero && !has_no_zero, false),
    )
}

pub fn top_k(site: &mut Site<'_, '_>, axis: i64, largest: bool) -> Result<String> {
    let attributes = with("axis", axis).since(11, "largest", largest, true);
    if site.opset < 10 {
        let k = site.known_integers(1)?.and_then(|k| k.first().copied());
        return site.first(1, "TopK", attributes.maybe("k", k));
    }
    let x = site.input(0);
    let k = site.single(1, &[1]);
    site.emit("TopK", &[&x, &k], attributes)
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
    for axis in &mut axes {
        *axis = site.axis(*axis, extra);
    }
    site.first(1, operator, attributes.with("axes", &axes[..]))
}

pub fn shape(site: &mut Site<'_, '_>, start: i64, end: Option<i64>) -> Result<String> {
    if site.opset >= 15 || (start, end) == (0, None) {
        return site.same("Shape", none().unless("start", start, 0).maybe("end", end));
    }
    let whole = site.same("Shape", none())?;
    let starts = [start];
    let ends = [end.unwrap_or(i64::MAX)];
    if site.opset < 10 {
        return site.emit(
            "Slice",
            &[&whole],
            with("starts", &starts[..]).with("ends", &ends[..]),
        );
    }
    let starts = site.writer.integers(&starts);
    let ends = site.writer.integers(&ends);
    site.plain("Slice", &[&whole, &starts, &ends])
}

pub fn split(site: &mut Site<'_, '_>, axis: i64) -> Result<String> {
    let attributes = with("axis", site.axis(axis, 0));
    let parts = site.node.outputs();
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
            let x = site.input(0);
            let sizes = site.writer.integers(&sizes);
            site.emit("Split", &[&x, &sizes], attributes)
        }
        sizes => site.first(1, "Split", attributes.maybe("split", sizes.as_deref())),
    }
}

pub fn slice(site: &mut Site<'_, '_>) -> Result<String> {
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
    let starts = site.known_integers(1)?;
    let ends = site.known_integers(2)?;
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
    let ends = site.ty(2).integers()?;
    let steps = site.ty(4).integers()?;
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

pub fn pad(site: &mut Site<'_, '_>, mode: PadMode) -> Result<String> {
    let since = if mode == PadMode::Wrap { 19 } else { 0 };
    let attributes = none().since(since, "mode", word(names::PAD_MODES, mode)?, "constant");
    if site.opset >= 18 || (site.opset >= 11 && !site.has(3)) {
        return site.same("Pad", attributes);
    }
    let mut pads = site.known_integers(1)?.unwrap_or_default();
    if let Some(axes) = site.known_integers(3)? {
        let rank = site.shape()?.len();
        let (before, after) = pads.split_at(pads.len() / 2);
        let mut all = vec![0; 2 * rank];
        for (axis, (&before, &after)) in axes
            .iter()
            .filter_map(|&a| axis_index(a, rank))
            .zip(before.iter().zip(after))
        {
            all[axis] = before;
            all[rank + axis] = after;
        }
        pads = all;
    }
    if site.opset >= 11 {
        let x = site.input(0);
        let pads = site.writer.integers(&pads);
        let value = site.input(2);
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
