//! PIR's lists, whose length the program fixes, and tensor arrays, whose length it computes.

use tenfold_ir::{Op, Type};

use super::{Call, Expr, Operator, Result, many, one};
use crate::ReadError;
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    many("builtin.combine builtin.split /", "-> Outputs", |c| {
        Ok(vec![c.inputs("Inputs")])
    }),
    one("builtin.slice /", "X", |c| {
        let list = c.inputs("X");
        let index = c.int("index", 0);
        let Some(&item) = usize::try_from(index)
            .ok()
            .and_then(|index| list.get(index))
        else {
            refuse!("a list of {} has no item {index}", list.len());
        };
        Ok(item)
    }),
    one("create_array /", "", |c| {
        let stated = match c.declared[..] {
            [Type::Sequence(item)] => item.dtype(),
            _ => None,
        };
        let dtype = c.dtype("dtype").or(stated);
        Ok(c.builder.apply(Op::MakeSequence { dtype }, &[]))
    }),
    one("array_length / lod_array_length", "X", length),
    one(
        "array_read slice_array_dense / read_from_array",
        "X I",
        |c| {
            Ok(c.x()
                .apply(Op::SequenceAt, &[c.input("I").to_i64().scalar()]))
        },
    ),
    one("array_write / write_to_array", "Array X I", write),
    one("array_to_tensor / tensor_array_to_tensor", "X", |c| {
        Ok(c.x().apply(
            Op::ConcatFromSequence {
                axis: c.int("axis", 0),
                new_axis: c.flag("use_stack", false),
            },
            &[],
        ))
    }),
];

fn length<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let length = call.x().apply(Op::SequenceLength, &[]);
    Ok(
        if call.declared.first().and_then(|ty| ty.rank()) == Some(0) {
            length
        } else {
            length.flat()
        },
    )
}

/// Replaces an item, or adds one at the end.
fn write<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let array = call.input("Array");
    let item = call.x();
    let position = call.input("I").to_i64().scalar();
    if !matches!(array.ty(), Type::Sequence(_)) {
        refuse!("it writes to {}, which is no array", array.ty());
    }
    let is_taken = position.less(array.apply(Op::SequenceLength, &[]));
    let erased = || Ok(array.apply(Op::SequenceErase, &[position]));
    let without = call
        .builder
        .either::<ReadError>(is_taken, erased, || Ok(array))?;
    Ok(without.apply(Op::SequenceInsert, &[item, position]))
}
