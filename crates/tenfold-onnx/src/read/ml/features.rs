//! Choosing, filling and scaling numeric features.

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, ReduceOp, Tensor};

use super::{floats, samples};
use crate::error::refuse;
use crate::names::find;
use crate::read::call::{Call, Outcome};

pub fn extractor(call: &mut Call<'_, '_>) -> Outcome {
    let is_vector = call.rank(0)? == 1;
    call.composite(0, |[x, columns], _| {
        vec![if is_vector { samples(x) } else { x }.gather(-1, columns.flat())]
    })
}

pub fn binarizer(call: &mut Call<'_, '_>) -> Outcome {
    let threshold = call.number("threshold", 0.0)?;
    call.function(|x| x.widened().greater(threshold).cast(x.dtype()))
}

pub fn vectorizer(call: &mut Call<'_, '_>) -> Outcome {
    let widths = call.attributes.required::<Vec<usize>>("inputdimensions")?;
    call.expect_inputs(widths.len().max(1), widths.len())?;
    call.composite(widths.len() - 1, |[first], rest| {
        let parts = [first]
            .into_iter()
            .chain(rest.iter().flatten().copied())
            .zip(widths);
        let rows = |x| {
            if Expr::ty(x).rank() > Some(2) {
                x.flatten(1)
            } else {
                samples(x)
            }
        };
        let parts: Vec<_> = parts
            .map(|(x, width)| rows(x).cast(DType::F32).pad_or_crop(1, width as f64))
            .collect();
        vec![parts[0].concat(1, &parts[1..])]
    })
}

/// A list with an entry for each feature, or with one for all. ONNX Runtime counts features along the second axis, and
/// repeats such a list through the elements in their order. Of a list of another length it takes the first entry.
fn for_each_feature(x: Expr<'_>, list: Tensor) -> Expr<'_> {
    let length = list.len() as i64;
    let list = x.constant(list);
    let features = match x.ty().rank() {
        Some(1) => x.size(0),
        Some(2..) if length > 1 => x.size(1),
        _ => return list,
    };
    let period = x
        .integer(1)
        .unless(features.equal(x.integer(length)), x.integer(length));
    let places = if x.ty().rank() > Some(2) {
        x.shape().product().iota().reshape_like(x)
    } else {
        features.iota()
    };
    list.gather(0, places.modulo(period))
}

pub fn imputer(call: &mut Call<'_, '_>) -> Outcome {
    let of_floats = (
        Tensor::scalar(call.number("replaced_value_float", 0.0)?),
        floats(call, "imputed_value_floats")?,
    );
    let given = &mut call.attributes;
    let of_integers = (
        Tensor::scalar(given.or("replaced_value_int64", 0i64)?),
        Tensor::vector(given.list::<Vec<i64>>("imputed_value_int64s")?),
    );
    let (missing, values) = if call.dtype(0)?.is_float() {
        of_floats
    } else {
        of_integers
    };
    if values.is_empty() {
        refuse!("it has no values to impute for its input's type");
    }
    let is_nan = missing
        .as_slice::<f64>()
        .is_ok_and(|number| number[0].is_nan());
    call.function(|x| {
        let is_missing = if is_nan {
            x.is_nan()
        } else {
            x.equal(x.constant(missing).cast(x.dtype()))
        };
        x.unless(is_missing, for_each_feature(x, values).cast(x.dtype()))
    })
}

pub fn normalizer(call: &mut Call<'_, '_>) -> Outcome {
    let norms = &[
        ("MAX", ReduceOp::Max),
        ("L1", ReduceOp::L1),
        ("L2", ReduceOp::L2),
    ];
    let kind = call
        .attributes
        .choice("norm", "MAX", |word| find(norms, word))?;
    call.function(|x| {
        let x = x.cast(DType::F32);
        // A missing feature is never the greatest.
        let terms = if kind == ReduceOp::Max {
            x.unless(x.is_nan(), f64::from(f32::MIN))
        } else {
            x
        };
        let norm = terms.reduce_keepdims(kind, &[-1]);
        x / norm.unless(norm.equal(0.0), 1.0)
    })
}

pub fn scaler(call: &mut Call<'_, '_>) -> Outcome {
    let offset = call.attributes.or("offset", vec![0f32])?;
    let scale = call.attributes.or("scale", vec![1f32])?;
    call.function(|x| {
        let spread = |list| {
            if x.ty().rank() > Some(2) {
                for_each_feature(x, list)
            } else {
                x.constant(list)
            }
        };
        let [offset, scale] =
            [offset, scale].map(|list| spread(Tensor::vector(list)).cast(x.widened().dtype()));
        ((x.widened() - offset) * scale).cast(DType::F32)
    })
}
