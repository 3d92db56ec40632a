//! Reading and writing elements by computed indices.

use tenfold_ir::{DType, Op, ScatterOp, UnaryOp};

use super::{Call, Operator, Result, Term, one};
use crate::error::refuse;
use crate::lower::END;

pub const OPERATORS: &[Operator] = &[
    one("gather", "X Index Axis", |c| {
        c.ignore("overwrite");
        Ok(c.x()
            .take(c.int("Axis|axis", 0), row_numbers(c.input("Index"))))
    }),
    one("index_select", "X Index", |c| {
        Ok(c.x().take(c.int("dim|axis", 0), c.input("Index").flat()))
    }),
    one("gather_nd", "X Index", |c| {
        Ok(c.as_declared(
            c.x()
                .then(Op::GatherNd { batch_dims: 0 }, &[c.input("Index").long()]),
        ))
    }),
    one("index_sample", "X Index", |c| {
        Ok(c.x()
            .then(Op::GatherElements { axis: 1 }, &[c.input("Index")]))
    }),
    one("take_along_axis", "Input Index -> Result", |c| {
        Ok(c.input("Input").then(
            Op::GatherElements {
                axis: c.int("Axis|axis", 0),
            },
            &[c.input("Index")],
        ))
    }),
    one(
        "put_along_axis",
        "Input Index Value -> Result",
        put_along_axis,
    ),
    one("scatter", "X Ids Updates", scatter),
    one("scatter_nd_add", "X Index Updates", |c| {
        Ok(c.x().then(
            Op::ScatterNd {
                combine: ScatterOp::Add,
            },
            &[c.input("Index").long(), c.input("Updates")],
        ))
    }),
    one("index_put", "x indices value -> out", index_put),
    one("nonzero / where_index", "Condition", |c| {
        Ok(c.input("Condition").then(Op::NonZero, &[]).permute(&[1, 0]))
    }),
    one("masked_select", "X Mask -> Y", |c| {
        let (x, mask) = (c.x(), c.input("Mask"));
        Ok(x.expand(mask.shape())
            .flat()
            .take(0, mask.expand(x.shape()).flat().positions()))
    }),
    one(
        "embedding / lookup_table_v2 lookup_table",
        "Ids W",
        embedding,
    ),
    one("one_hot / one_hot_v2", "X depth", |c| {
        c.ignore("allow_out_of_range");
        let classes = c.list("depth_tensor|depth").iota();
        Ok(c.x()
            .long()
            .unsqueeze([-1])
            .equals(classes)
            .cast(c.dtype("dtype").unwrap_or(DType::F32)))
    }),
    one("repeat_interleave", "X", |c| {
        c.ignore("output_size");
        let (axis, repeats) = (c.int("dim|axis", 0), c.count("Repeats|repeats"));
        Ok(c.x()
            .take(axis, (c.x().size(axis) * repeats).iota() / repeats))
    }),
];

/// A list of rows may be given as a column.
fn row_numbers(indices: Term<'_>) -> Term<'_> {
    if indices.ty().rank() == Some(2) {
        indices.squeeze([1])
    } else {
        indices
    }
}

fn put_along_axis<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    use ScatterOp::*;
    let ways = [
        ("assign", Replace),
        ("add", Add),
        ("mul", Mul),
        ("multiply", Mul),
        ("amin", Min),
        ("amax", Max),
    ];
    let (combine, indices) = (call.choice("Reduce|reduce", &ways), call.input("Index"));
    if !call.flag("Include_self|include_self", true) && combine != Replace {
        refuse!("only `include_self` is supported");
    }
    let op = Op::ScatterElements {
        axis: call.int("Axis|axis", 0),
        combine,
    };
    Ok(call
        .input("Input")
        .then(op, &[indices, call.input("Value").expand(indices.shape())]))
}

/// Without `overwrite`, a row that is named becomes the sum of its updates.
fn scatter<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let (x, rows) = (
        call.x(),
        row_numbers(call.input("Ids")).long().unsqueeze([-1]),
    );
    let put = |x: Term<'c>, combine, updates| x.then(Op::ScatterNd { combine }, &[rows, updates]);
    let updates = call.input("Updates");
    Ok(match call.flag("overwrite", true) {
        true => put(x, ScatterOp::Replace, updates),
        false => put(
            put(x, ScatterOp::Replace, updates.shape().filled(x.number(0.0))),
            ScatterOp::Add,
            updates,
        ),
    })
}

fn index_put<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let (canvas, x) = (call.canvas, call.input("x"));
    let tuples = match &call.inputs("indices")[..] {
        &[mask] if mask.dtype() == DType::Bool => mask.then(Op::NonZero, &[]).permute(&[1, 0]),
        lists if lists.iter().any(|list| list.dtype() == DType::Bool) => {
            refuse!("a mask must be its only index")
        }
        lists => {
            let common = lists
                .iter()
                .fold(canvas.integer(0), |common, list| {
                    common.expand(list.shape())
                })
                .shape();
            canvas.concat(
                -1,
                &Vec::from_iter(
                    lists
                        .iter()
                        .map(|list| list.long().expand(common).unsqueeze([-1])),
                ),
            )
        }
    };
    let shape = canvas.concat(
        0,
        &[tuples.sizes(0, -1), x.sizes(tuples.fixed_size(-1)?, END)],
    );
    let combine = if call.flag("accumulate", false) {
        ScatterOp::Add
    } else {
        ScatterOp::Replace
    };
    Ok(x.then(
        Op::ScatterNd { combine },
        &[tuples, call.input("value").expand(shape)],
    ))
}

/// The padding's row reads as zeros, whatever the table holds there.
fn embedding<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    call.ignore("sparse|is_sparse|is_distributed|remote_prefetch|trainer_id|slot|height_sections|epmap|table_names");
    call.ignore("entry|entry_config|table_class|grad_inplace");
    let ids = call.input("Ids").long();
    let ids = if call.operator() == "lookup_table" {
        ids.squeeze([-1])
    } else {
        ids
    };
    let rows = call.input("W").take(0, ids);
    Ok(match call.int("padding_idx", -1) {
        -1 => rows,
        padding => rows.only_where(ids.equals(padding).map(UnaryOp::Not).unsqueeze([-1]), 0.0),
    })
}
