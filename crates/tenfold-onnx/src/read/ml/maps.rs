//! Features that come as a map.

use tenfold_ir::{DType, Op, Tensor, Type};

use super::integers_or_strings;
use crate::names::find;
use crate::read::call::{Call, Outcome, only_if};

/// A row with the value of each word of the vocabulary, or zero.
pub fn vectorizer(call: &mut Call<'_, '_>) -> Outcome {
    let vocabulary = integers_or_strings(call, "int64_vocabulary", "string_vocabulary")?;
    call.function(|map| {
        let entries = map.node(Op::MapEntries, &[], 2);
        entries[0]
            .apply(Op::Lookup, &[entries[1], map.constant(vocabulary)])
            .unsqueeze([0])
    })
}

/// A row of the values: in the order of their keys, or each at its key.
pub fn cast(call: &mut Call<'_, '_>) -> Outcome {
    /// What ONNX Runtime puts where a sparse row of strings has no value.
    const ABSENT_STRING: &str = "0.f";
    let types = &[
        ("TO_FLOAT", DType::F32),
        ("TO_INT64", DType::I64),
        ("TO_STRING", DType::String),
    ];
    let to = call
        .attributes
        .choice("cast_to", "TO_FLOAT", |word| find(types, word))?;
    let forms = &[("DENSE", false), ("SPARSE", true)];
    let is_sparse = call
        .attributes
        .choice("map_form", "DENSE", |word| find(forms, word))?;
    let width = call.attributes.or("max_map", 1)?;
    let has_strings =
        matches!(call.ty(0), Type::Map(_, values) if values.dtype() == Some(DType::String));
    only_if(
        to != DType::String || has_strings,
        "from numbers to strings",
    )?;
    call.function(|map| {
        let entries = map.node(Op::MapEntries, &[], 2);
        let keys = entries[0];
        let values = entries[1].cast(to);
        let wanted = match is_sparse {
            true => map.integer(width).iota(),
            false => keys.apply(
                Op::Unique {
                    axis: None,
                    sorted: true,
                },
                &[],
            ),
        };
        let absent =
            (to == DType::String).then(|| map.constant(Tensor::scalar(ABSENT_STRING.to_owned())));
        keys.apply_optional(Op::Lookup, &[Some(values), Some(wanted), absent])
            .unsqueeze([0])
    })
}
