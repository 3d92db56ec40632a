//! Functions of each element.

use tenfold_ir::{BinaryOp, UnaryOp};

use super::Result;
use super::attributes::{none, with};
use super::operators::word;
use super::site::Site;
use crate::{names, tensors};

pub fn unary(site: &mut Site<'_, '_>, kind: UnaryOp) -> Result<String> {
    if matches!(kind, UnaryOp::Gelu | UnaryOp::GeluTanh) {
        let approximation = word(names::GELUS, kind)?;
        return site.same("Gelu", none().unless("approximate", approximation, "none"));
    }
    site.same(word(names::UNARY, kind)?, none())
}

pub fn binary(site: &mut Site<'_, '_>, kind: BinaryOp) -> Result<String> {
    match kind {
        BinaryOp::Min => site.same("Min", none()),
        BinaryOp::Max => site.same("Max", none()),
        BinaryOp::Mod => site.same("Mod", none()),
        BinaryOp::Rem => site.same("Mod", with("fmod", true)),
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => {
            site.same("BitShift", with("direction", word(names::SHIFTS, kind)?))
        }
        _ => site.same(word(names::BINARY, kind)?, none()),
    }
}

pub fn clip(site: &mut Site<'_, '_>) -> Result<String> {
    let x = site.input(0);
    if site.opset >= 11 {
        let min = bound(site, 1, -1.0)?;
        let max = bound(site, 2, 1.0)?;
        return site.plain("Clip", &[&x, &min, &max]);
    }
    if let (Ok(min), Ok(max)) = (site.known_floats(1), site.known_floats(2)) {
        let first = |bound: Option<Vec<f32>>| bound?.first().copied();
        let attributes = none().unless("min", first(min).unwrap_or(f32::NEG_INFINITY), f32::MIN);
        return site.emit(
            "Clip",
            &[&x],
            attributes.unless("max", first(max).unwrap_or(f32::INFINITY), f32::MAX),
        );
    }
    site.writer.needs(8, "a bound that is not a constant")?;
    [(1, "Max"), (2, "Min")]
        .into_iter()
        .try_fold(x, |x, (index, operator)| match site.input(index) {
            bound if bound.is_empty() => Ok(x),
            bound => site.plain(operator, &[&x, &bound]),
        })
}

/// ONNX takes an absent bound for the largest finite number, and the graph for none at all.
fn bound(site: &mut Site<'_, '_>, index: usize, sign: f64) -> Result<String> {
    let Some(largest) = site
        .ty(0)
        .dtype()
        .and_then(|dtype| tensors::default_bound(dtype, site.opset))
    else {
        return Ok(site.single(index, &[]));
    };
    if !site.has(index) {
        return site.number(sign * f64::INFINITY);
    }
    let is_default = site
        .constant(index)
        .is_some_and(|bound| bound.to_f64s().is_ok_and(|all| all == [sign * largest]));
    Ok(if is_default {
        String::new()
    } else {
        site.single(index, &[])
    })
}
