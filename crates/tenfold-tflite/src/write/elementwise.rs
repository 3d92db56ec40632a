//! Elementwise operators, and their fusion into the operator before them.

use tenfold_ir::{Attribute, BinaryOp, CompareOp, DType, Op, Tensor, Type, UnaryOp};

use super::draft::{Id, Options, Step, evaluate, option, quantization_free, retyped};
use super::site::Site;
use super::{Result, inexpressible};

const ACTIVATION: &str = "fused_activation_function";

/// The operators that apply their `fused_activation_function`.
const ACTIVATED: &[&str] = &[
    "ADD",
    "SUB",
    "MUL",
    "DIV",
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "TRANSPOSE_CONV",
    "CONV_3D",
    "FULLY_CONNECTED",
    "AVERAGE_POOL_2D",
    "MAX_POOL_2D",
    "INSTANCE_NORM",
];

fn relu(site: &mut Site<'_>) -> Result<Id> {
    bounded(site, Some(0.0), Some(f64::INFINITY))
}

pub fn clip(site: &mut Site<'_>) -> Result<Id> {
    let bound = |index, absent| match site.optional(index) {
        Some(_) => site.constant(index)?.to_f64s().ok()?.pop(),
        None => Some(absent),
    };
    bounded(site, bound(1, f64::NEG_INFINITY), bound(2, f64::INFINITY))
}

/// LiteRT stops a float at the bounds of an integer type. The graph does so for `i32` and `i64`, and wraps in the rest.
pub fn cast(site: &mut Site<'_>, to: DType) -> Result<Id> {
    let mut x = site.input(0)?;
    if site.ty(0).dtype().is_some_and(DType::is_float) && to.is_integer() && to != DType::I32 {
        x = site.draft.cast(x, DType::I64)?;
    }
    site.draft.cast(x, to)
}

/// The step that gives an operand, if nothing else reads its result and it has no activation yet.
fn open_producer<'s>(site: &'s mut Site<'_>, index: usize, names: &[&str]) -> Option<&'s mut Step> {
    let id = site
        .optional(index)
        .filter(|&id| site.is_private[index] && quantization_free(site.draft.ty(id)))?;
    site.draft.source(id, names)?;
    let step = &mut site.draft.steps[site.draft.slots[id.0].producer?];
    step.options
        .get(ACTIVATION)
        .is_none_or(|activation| *activation == Attribute::Int(0))
        .then_some(step)
}

/// A bound that is not a constant is `None`.
fn bounded(site: &mut Site<'_>, low: Option<f64>, high: Option<f64>) -> Result<Id> {
    let (name, code) = match low.zip(high) {
        Some((0.0, f64::INFINITY)) => (Some("RELU"), Some(1)),
        Some((-1.0, 1.0)) => (Some("RELU_N1_TO_1"), Some(2)),
        Some((0.0, 6.0)) => (Some("RELU6"), Some(3)),
        Some((0.0, 1.0)) => (Some("RELU_0_TO_1"), None),
        _ => (None, None),
    };
    let mut y = site.input(0)?;
    let dtype = site.ty(0).dtype();
    if let Some(code) = code.filter(|_| matches!(dtype, Some(DType::F32 | DType::I32 | DType::I64)))
        && let Some(step) = open_producer(site, 0, ACTIVATED)
    {
        step.options.insert(ACTIVATION.into(), Attribute::Int(code));
        // It no longer holds the value that it was named for.
        site.draft.slots[y.0].name = None;
        return Ok(y);
    }
    if let Some(name) = name.filter(|_| dtype == Some(DType::F32)) {
        return site.emit(name, &[y], Options::new());
    }
    if *site.node.op() != Op::Clip {
        let zero = super::layers::zeros(site, &[])?;
        return site.emit("MAXIMUM", &[y, zero], Options::new());
    }
    for (index, name) in [(1, "MAXIMUM"), (2, "MINIMUM")] {
        if let Some(bound) = site.optional(index) {
            y = site.emit(name, &[y, bound], Options::new())?;
        }
    }
    Ok(y)
}

pub fn unary(site: &mut Site<'_>, kind: UnaryOp) -> Result<Id> {
    use UnaryOp::*;
    let name = match kind {
        Abs | Neg | Sign | Ceil | Floor | Round | Sqrt | Rsqrt | Exp | Log | Sin | Cos | Tanh
        | HardSwish => &kind.name().to_uppercase(),
        Relu => return relu(site),
        Sigmoid => "LOGISTIC",
        Gelu | GeluTanh => {
            return site.same(
                "GELU",
                option("approximate", Attribute::Bool(kind == GeluTanh)),
            );
        }
        Not => match site.draft.source(site.input(0)?, &["EQUAL"]) {
            Some((equal, _)) => {
                let inputs: Vec<_> = equal.inputs.iter().flatten().copied().collect();
                return site.emit("NOT_EQUAL", &inputs, Options::new());
            }
            None => "LOGICAL_NOT",
        },
        _ => inexpressible!("{} has no such operator", site.dialect),
    };
    site.same(name, Options::new())
}

pub fn binary(site: &mut Site<'_>, kind: BinaryOp) -> Result<Id> {
    use BinaryOp::*;
    if kind == Add
        && let Some(y) = (0..2).find_map(|index| as_bias(site, index))
    {
        return Ok(y);
    }
    let name = match kind {
        Add | Sub | Mul | Div | Pow | PRelu | Atan2 => &kind.name().to_uppercase(),
        Mod => "FLOOR_MOD",
        Min => "MINIMUM",
        Max => "MAXIMUM",
        And => "LOGICAL_AND",
        Or => "LOGICAL_OR",
        Xor => "NOT_EQUAL",
        BitXor => "BITWISE_XOR",
        ShiftRight => return right_shift(site),
        _ => inexpressible!("{} has no such operator", site.dialect),
    };
    if site.ty(0).dtype().is_some_and(DType::is_integer)
        && site.ty(1).dtype().is_some_and(DType::is_float)
    {
        inexpressible!("an integer cannot have a float exponent");
    }
    let a = site.input(0)?;
    let b = site.input(1)?;
    let b = site
        .ty(0)
        .dtype()
        .map_or(Ok(b), |dtype| site.draft.cast(b, dtype))?;
    if kind == Atan2 && site.ty(0).shape() != site.ty(1).shape() {
        let shapes = [site.draft.shape_of(a), site.draft.shape_of(b)];
        let rank = site.shape(0)?.len().max(site.shape(1)?.len());
        // LiteRT's operator does not broadcast.
        let shape = site.draft.emit(
            "BROADCAST_ARGS",
            &shapes,
            Options::new(),
            Type::tensor(DType::I32, [rank]),
        );
        let [a, b] = [a, b].map(|x| site.emit("BROADCAST_TO", &[x, shape], Options::new()));
        return site.emit(name, &[a?, b?], Options::new());
    }
    site.emit(name, &[a, b], Options::new())
}

/// LiteRT clamps an amount to the bits of the type. In the graph any other amount shifts all bits out.
fn right_shift(site: &mut Site<'_>) -> Result<Id> {
    let Some(dtype) = site.ty(0).dtype() else {
        inexpressible!("its operand's element type must be known")
    };
    let width = 0..dtype.bits() as i64;
    let shifted = site.same("RIGHT_SHIFT", Options::new())?;
    let known = site.constant(1).and_then(|amounts| amounts.to_i64s().ok());
    if known.is_some_and(|amounts| amounts.iter().all(|amount| width.contains(amount))) {
        return Ok(shifted);
    }
    let last_bit = site.draft.constant(evaluate(
        &Op::Cast { to: dtype },
        &Tensor::scalar(width.end - 1),
    )?);
    let zero = super::layers::zeros(site, &[])?;
    let (test, bound, emptied) = match dtype.is_signed_integer() {
        true => (
            "LESS",
            zero,
            site.draft.emit(
                "RIGHT_SHIFT",
                &[site.input(0)?, last_bit],
                Options::new(),
                site.ty(0).clone(),
            ),
        ),
        false => ("GREATER", last_bit, zero),
    };
    let is_outside = site.draft.emit(
        test,
        &[site.input(1)?, bound],
        Options::new(),
        retyped(site.ty(1), DType::Bool),
    );
    site.emit("SELECT_V2", &[is_outside, emptied, shifted], Options::new())
}

/// Makes the other operand of an addition the bias of the dense layer that gives the operand at `index`.
fn as_bias(site: &mut Site<'_>, index: usize) -> Option<Id> {
    let product = site.optional(index)?;
    let bias = site.optional(1 - index)?;
    let shape = site.ty(index).shape()?;
    let bias_shape = site.ty(1 - index).shape()?;
    let layer = site.draft.slots[product.0].producer?;
    if bias_shape != std::slice::from_ref(shape.last()?) || !site.draft.is_weight(bias) {
        return None;
    }
    let step = open_producer(site, index, &["FULLY_CONNECTED"])
        .filter(|step| step.inputs.get(2) == Some(&None))?;
    step.inputs[2] = Some(bias);
    site.draft.slots[product.0].name = None;
    if site.draft.slots[bias.0]
        .producer
        .is_none_or(|producer| producer < layer)
    {
        return Some(product);
    }
    // The bias is unpacked after the layer, so a copy of the layer follows it.
    let step = site.draft.steps[layer].clone();
    Some(site.draft.push(step, [site.result().clone()])[0])
}

pub fn compare(site: &mut Site<'_>, kind: CompareOp) -> Result<Id> {
    site.same(&kind.name().to_uppercase(), Options::new())
}
