//! Tables between categories, numbers and labels.

use tenfold_ir::expr::Expr;
use tenfold_ir::{DType, Op, Tensor};

use super::{integers_or_strings, samples};
use crate::error::refuse;
use crate::read::Result;
use crate::read::call::{Call, Outcome};
use crate::read::composites::text::position;

/// Floats are looked up by their bits, with one NaN and one zero.
fn as_key(x: Expr<'_>) -> Expr<'_> {
    if !x.dtype().is_float() {
        return x;
    }
    let bits = x.cast(DType::F64).bitcast(DType::I64);
    bits.unless(x.equal(0.0), 0.0).unless(x.is_nan(), -1.0)
}

fn reversed(list: Expr<'_>) -> Expr<'_> {
    list.strided_slice(0, -1, i64::MIN, -1)
}

/// Of equal keys the first counts in a `LabelEncoder` that lists keys, and else the last.
fn translate(call: &mut Call<'_, '_>, keys: Tensor, values: Tensor) -> Outcome {
    let stated = call.tensor("default_tensor")?;
    let given = &mut call.attributes;
    let word = given.or("default_string", "_Unused")?;
    let real = given.or("default_float", -0f32)?;
    let integer = given.or("default_int64", -1i64)?;
    let default = stated.unwrap_or_else(|| match values.dtype() {
        DType::String => Tensor::scalar(word.to_owned()),
        dtype if dtype.is_float() => Tensor::scalar(real),
        _ => Tensor::scalar(integer),
    });
    let takes_first = call.operator() == "LabelEncoder" && call.opset >= 2;
    let finds_nan = call.opset >= 4;
    call.function(|x| {
        let in_order = |list| {
            if takes_first {
                x.constant(list)
            } else {
                reversed(x.constant(list))
            }
        };
        let [keys, values] = [keys, values].map(in_order);
        // No key has these bits, which are those of another NaN.
        let is_lost = (x.dtype().is_float() && !finds_nan).then(|| x.is_nan());
        let queries = is_lost.map_or_else(|| as_key(x), |is_lost| as_key(x).unless(is_lost, -2.0));
        as_key(keys).apply(
            Op::Lookup,
            &[values, queries, x.constant(default).cast(values.dtype())],
        )
    })
}

fn either_way(call: &mut Call<'_, '_>, words: Vec<String>, numbers: Vec<i64>) -> Outcome {
    let words = Tensor::vector(words);
    let numbers = Tensor::vector(numbers);
    if call.dtype(0)? == DType::String {
        translate(call, words, numbers)
    } else {
        translate(call, numbers, words)
    }
}

pub fn category_mapper(call: &mut Call<'_, '_>) -> Outcome {
    let words = call.attributes.required("cats_strings")?;
    let numbers = call.attributes.required("cats_int64s")?;
    either_way(call, words, numbers)
}

/// The keys or the values, in whichever form they are given.
fn column(call: &mut Call<'_, '_>, prefix: &str) -> Result<Tensor> {
    let forms = [
        call.tensor(&format!("{prefix}_tensor"))?,
        call.attributes
            .optional::<Vec<String>>(&format!("{prefix}_strings"))?
            .map(Tensor::vector),
        call.attributes
            .optional::<Vec<i64>>(&format!("{prefix}_int64s"))?
            .map(Tensor::vector),
        call.attributes
            .optional::<Vec<f32>>(&format!("{prefix}_floats"))?
            .map(Tensor::vector),
    ];
    let mut given = forms.into_iter().flatten();
    let (Some(column), None) = (given.next(), given.next()) else {
        refuse!("it needs exactly one list of {prefix}")
    };
    Ok(column)
}

pub fn label_encoder(call: &mut Call<'_, '_>) -> Outcome {
    if call.opset < 2 {
        let words: Vec<String> = call.attributes.required("classes_strings")?;
        let numbers = (0..words.len() as i64).collect();
        return either_way(call, words, numbers);
    }
    let keys = column(call, "keys")?;
    let values = column(call, "values")?;
    translate(call, keys, values)
}

pub fn one_hot(call: &mut Call<'_, '_>) -> Outcome {
    let categories = integers_or_strings(call, "cats_int64s", "cats_strings")?;
    let allows_others = call.attributes.or("zeros", true)?;
    call.function(|x| {
        // Of equal categories the last counts, and a NaN is none.
        let categories = reversed(x.constant(categories));
        let x = if x.dtype().is_float() {
            x.unless(x.is_nan(), f64::NEG_INFINITY)
        } else {
            x
        };
        let found = position(x, categories);
        let all = categories.size(0).iota();
        // An index past the end makes an unknown category an error.
        let found = if allows_others {
            found
        } else {
            all.gather(0, found.unless(found.less(0.0), all.size(0)))
        };
        found.unsqueeze([-1]).equal(reversed(all)).cast(DType::F32)
    })
}

pub fn zip_map(call: &mut Call<'_, '_>) -> Outcome {
    let labels = integers_or_strings(call, "classlabels_int64s", "classlabels_strings")?;
    call.function(|x| x.constant(labels).apply(Op::MakeMaps, &[samples(x)]))
}
