//! Operators that make, cut or overwrite tensors.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::scalar;
use tenfold_ir::{DType, Dim, Distribution, Op, Tensor};

use crate::error::refuse;
use crate::names::{self, find};
use crate::read::call::{Call, Outcome, Stop};
use crate::tensors;

pub fn constant(call: &mut Call<'_, '_>) -> Outcome {
    call.expect_inputs(0, 0)?;
    let given = &mut call.attributes;
    let source = &mut call.reader.tensors;
    let forms = [
        given
            .optional("value")?
            .map(|tensor| source.dense(tensor))
            .transpose()?,
        given
            .optional("sparse_value")?
            .map(|tensor| source.sparse(tensor))
            .transpose()?,
        given.optional::<f32>("value_float")?.map(Tensor::scalar),
        given.optional::<i64>("value_int")?.map(Tensor::scalar),
        given
            .optional::<&str>("value_string")?
            .map(|text| Tensor::scalar(text.to_owned())),
        given
            .optional::<Vec<f32>>("value_floats")?
            .map(Tensor::vector),
        given
            .optional::<Vec<i64>>("value_ints")?
            .map(Tensor::vector),
        given
            .optional::<Vec<String>>("value_strings")?
            .map(Tensor::vector),
    ];
    let mut values = forms.into_iter().flatten();
    match (values.next(), values.next()) {
        (Some(tensor), None) => Ok(vec![call.reader.graph.add_constant(tensor)]),
        _ => refuse!("it must have exactly one value"),
    }
}

/// Makes a float attribute an operand with the first operand's element type.
fn move_number(call: &mut Call<'_, '_>, name: &str, index: usize) -> Outcome<()> {
    let tensor = match call.attributes.optional::<f32>(name)? {
        Some(number) => Some(scalar(number.into(), call.dtype(0)?).ok_or(Stop::Untyped)?),
        None => None,
    };
    Ok(call.set_operand(index, tensor)?)
}

pub fn clip(call: &mut Call<'_, '_>) -> Outcome {
    if call.opset < 11 {
        move_number(call, "min", 1)?;
        move_number(call, "max", 2)?;
    }
    // A bound that is left out is the largest finite number, so an infinity does not pass.
    if let Some(largest) = call
        .ty(0)
        .dtype()
        .and_then(|dtype| tensors::default_bound(dtype, call.opset))
    {
        call.inputs.resize(call.inputs.len().max(3), None);
        for (index, bound) in [(1, -largest), (2, largest)] {
            let default = scalar(bound, call.dtype(0)?).filter(|_| call.input(index).is_none());
            call.inputs[index] = default
                .map(|tensor| call.reader.graph.add_constant(tensor))
                .or(call.input(index));
        }
    }
    call.add(Op::Clip)
}

/// The ends that ONNX Runtime reads as "all the way" in either direction. By the standard, a backward slice to one
/// would be empty.
const OPEN_ENDS: [i64; 2] = [i32::MAX as i64, i64::MAX];

pub fn slice(call: &mut Call<'_, '_>) -> Outcome {
    for (index, name) in (1..).zip(["starts", "ends", "axes"]) {
        call.move_list(name, index, 10)?;
    }
    let is_plain = |axis: usize| {
        let element = |operand| call.ty(operand).elements().and_then(|list| list.get(axis));
        let is_closed = |end: &Dim| {
            !end.is_unknown() && end.as_i64().is_none_or(|end| !OPEN_ENDS.contains(&end))
        };
        element(4).is_some_and(|step| step.is_at_least(&0.into()))
            || element(2).is_some_and(is_closed)
    };
    let count = [2, 4]
        .into_iter()
        .find_map(|operand| call.ty(operand).elements().map(<[Dim]>::len));
    let is_typed =
        (0..5).all(|index| call.input(index).is_none() || call.ty(index).dtype().is_some());
    if call.input(4).is_none() || count.is_some_and(|count| (0..count).all(is_plain)) || !is_typed {
        return call.add(Op::Slice);
    }
    call.composite(2, |[x, starts, ends], rest| {
        let steps = rest[1].unwrap_or(ends);
        let [short, long] = OPEN_ENDS.map(|open| ends.to_i64().equal(x.integer(open)));
        let is_open = short.or(long).and(steps.less(0.0));
        x.node(
            Op::Slice,
            &[
                Some(starts),
                Some(ends.unless(is_open, f64::from(i32::MIN))),
                rest[0],
                rest[1],
            ],
            1,
        )
    })
}

/// ONNX Runtime takes a scalar for a list of one element.
pub fn non_zero(call: &mut Call<'_, '_>) -> Outcome {
    if call.ty(0).rank() == Some(0) {
        return call.function(|x| x.reshape(&[1]).apply(Op::NonZero, &[]));
    }
    call.add(Op::NonZero)
}

pub fn pad(call: &mut Call<'_, '_>) -> Outcome {
    let mode = call
        .attributes
        .choice("mode", "constant", |word| find(names::PAD_MODES, word))?;
    if call.opset < 11 {
        call.move_list("pads", 1, 11)?;
        move_number(call, "value", 2)?;
    }
    call.add(Op::Pad { mode })
}

pub fn split(call: &mut Call<'_, '_>) -> Outcome {
    call.move_list("split", 1, 13)?;
    if call.constant(1).is_some_and(Tensor::is_empty) {
        call.inputs[1] = None;
    }
    let axis = call.attributes.or("axis", 0)?;
    let parts = call.node.outputs.len();
    match call.attributes.optional::<usize>("num_outputs")? {
        Some(count) if count != parts => {
            refuse!("\"num_outputs\" is {count}, but it has {parts} outputs")
        }
        _ => call.add(Op::Split { axis }),
    }
}

pub fn scatter(call: &mut Call<'_, '_>) -> Outcome {
    let is_mean = call.attributes.or("reduction", "none")? == "mean";
    let combine = call.attributes.choice("reduction", "none", |word| {
        find(names::SCATTERS, if is_mean { "add" } else { word })
    })?;
    let op = match call.operator() {
        "ScatterND" => Op::ScatterNd { combine },
        _ => Op::ScatterElements {
            axis: call.attributes.or("axis", 0)?,
            combine,
        },
    };
    if !is_mean {
        return call.add(op);
    }
    call.composite(0, |[x, indices, updates], _| {
        let wide = if x.dtype().is_float() {
            DType::F64
        } else {
            DType::I64
        };
        let [own, new] = [x, updates].map(|terms| terms.cast(wide));
        let sums = |own, new| Expr::apply(own, op.clone(), &[indices, new]);
        let counts = sums(
            own.number(1.0).expand(x.shape()),
            own.number(1.0).expand(updates.shape()),
        );
        let total = sums(own, new);
        // Integers round down.
        let whole = if wide == DType::I64 {
            total - total.modulo(counts)
        } else {
            total
        };
        vec![(whole / counts).cast(x.dtype())]
    })
}

pub fn random(call: &mut Call<'_, '_>) -> Outcome {
    let (distribution, [a, b]) = match call.operator().starts_with("RandomNormal") {
        true => (Distribution::Normal, ["mean", "scale"]),
        false => (Distribution::Uniform, ["low", "high"]),
    };
    let is_like = call.operator().ends_with("Like");
    let dtype = match call.attributes.dtype("dtype")? {
        Some(dtype) => dtype,
        None if is_like => call.dtype(0)?,
        None => DType::F32,
    };
    let a = call.attributes.or(a, 0.0)?;
    let b = call.attributes.or(b, 1.0)?;
    let seed = call.attributes.optional("seed")?;
    let op = Op::Random {
        distribution,
        dtype,
        a,
        b,
        seed,
        stream: call.next_random_stream(),
    };
    if is_like {
        return call.function(|x| x.shape().apply(op, &[]));
    }
    let shape = call.attributes.required::<Vec<i64>>("shape")?;
    call.set_operand(0, Some(Tensor::vector(shape)))?;
    call.add(op)
}
