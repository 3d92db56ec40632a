//! Reading and writing elements by computed indices.

use tenfold_ir::expr::decompose::argwhere;
use tenfold_ir::{DType, Op, ReduceOp, ScatterOp};

use super::reshaping::common_shape;
use super::{Call, Expr, Operator, Result, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    one("gather", "X Index Axis", |c| {
        c.ignore("overwrite");
        Ok(c.x()
            .gather(c.int("Axis|axis", 0), row_numbers(c.input("Index"))))
    }),
    one("index_select", "X Index", |c| {
        Ok(c.x().gather(c.int("dim|axis", 0), c.input("Index").flat()))
    }),
    one("gather_nd", "X Index", |c| {
        Ok(c.as_declared(
            c.x()
                .apply(Op::GatherNd { batch_dims: 0 }, &[c.input("Index").to_i64()]),
        ))
    }),
    one("index_sample", "X Index", |c| {
        Ok(c.x()
            .apply(Op::GatherElements { axis: 1 }, &[c.input("Index")]))
    }),
    one("take_along_axis", "Input Index -> Result", |c| {
        Ok(c.input("Input").apply(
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
        Ok(c.x().scatter_nd(
            ScatterOp::Add,
            c.input("Index").to_i64(),
            c.input("Updates"),
        ))
    }),
    one("index_put", "x indices value -> out", index_put),
    one("nonzero / where_index", "Condition", |c| {
        Ok(argwhere(c.input("Condition")))
    }),
    one("masked_select", "X Mask -> Y", |c| {
        let x = c.x();
        let mask = c.input("Mask");
        Ok(x.expand(mask.shape())
            .flat()
            .gather(0, mask.expand(x.shape()).flat().true_indices()))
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
            .to_i64()
            .unsqueeze([-1])
            .equal(classes)
            .cast(c.dtype("dtype").unwrap_or(DType::F32)))
    }),
    one("sequence_mask", "X MaxLenTensor -> Y", sequence_mask),
    one("index_add", "X Index AddValue", |c| {
        let x = c.x();
        let axis = x.axis(c.int("axis", 0))?;
        let updates = c.input("AddValue");
        let places = c.input("Index").along(axis as usize, x.rank()? as usize);
        let places = places.expand(updates.shape());
        Ok(x.scatter_elements(axis, ScatterOp::Add, places, updates))
    }),
    one("repeat_interleave", "X", |c| {
        c.ignore("output_size");
        let axis = c.int("dim|axis", 0);
        let repeats = c.count("Repeats|repeats");
        Ok(c.x()
            .gather(axis, (c.x().size_list(axis) * repeats).iota() / repeats))
    }),
];

/// A negative length stands for the greatest of the sequences'.
fn sequence_mask<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let lengths = call.x();
    let stated = call.scalar("MaxLenTensor|maxlen", DType::I64, -1.0);
    let longest = || lengths.to_i64().reduce(ReduceOp::Max, &[]).max(0);
    let width = match stated.integers().as_deref() {
        Some(&[width]) if width >= 0 => stated,
        _ => stated.unless(stated.less(0), longest()),
    };
    let places = width.iota().cast(lengths.dtype());
    let mask = places.less(lengths.unsqueeze([-1]));
    Ok(mask.cast(call.dtype("out_dtype").unwrap_or(DType::I64)))
}

/// A list of rows may be given as a column.
fn row_numbers(indices: Expr<'_>) -> Expr<'_> {
    if indices.ty().rank() == Some(2) {
        indices.squeeze([1])
    } else {
        indices
    }
}

fn put_along_axis<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    use ScatterOp::*;
    let ways = [
        ("assign", Replace),
        ("add", Add),
        ("mul", Mul),
        ("multiply", Mul),
        ("amin", Min),
        ("amax", Max),
    ];
    let combine = call.choice("Reduce|reduce", &ways);
    let indices = call.input("Index");
    if !call.flag("Include_self|include_self", true) && combine != Replace {
        refuse!("only `include_self` is supported");
    }
    let op = Op::ScatterElements {
        axis: call.int("Axis|axis", 0),
        combine,
    };
    Ok(call
        .input("Input")
        .apply(op, &[indices, call.input("Value").expand(indices.shape())]))
}

/// Without `overwrite`, a row that is named becomes the sum of its updates.
fn scatter<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.x();
    let rows = row_numbers(call.input("Ids")).to_i64().unsqueeze([-1]);
    let put = |x: Expr<'c>, combine, updates| x.scatter_nd(combine, rows, updates);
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

fn index_put<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let builder = call.builder;
    let x = call.input("x");
    let tuples = match &call.inputs("indices")[..] {
        &[mask] if mask.dtype() == DType::Bool => argwhere(mask),
        lists if lists.iter().any(|list| list.dtype() == DType::Bool) => {
            refuse!("a mask must be its only index")
        }
        lists => {
            let common = common_shape(call, lists);
            let lists: Vec<_> = lists
                .iter()
                .map(|list| list.to_i64().expand(common))
                .collect();
            builder.stack(-1, &lists)
        }
    };
    let shape = builder.concat(
        0,
        &[tuples.sizes(0, -1), x.sizes(tuples.fixed_size(-1)?, None)],
    );
    let combine = if call.flag("accumulate", false) {
        ScatterOp::Add
    } else {
        ScatterOp::Replace
    };
    Ok(x.scatter_nd(combine, tuples, call.input("value").expand(shape)))
}

/// The padding's row reads as zeros, whatever the table holds there.
fn embedding<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    call.ignore("sparse|is_sparse|is_distributed|remote_prefetch|trainer_id|slot|height_sections|epmap|table_names");
    call.ignore("entry|entry_config|table_class|grad_inplace");
    let ids = call.input("Ids").to_i64();
    let ids = if call.operator() == "lookup_table" {
        ids.squeeze([-1])
    } else {
        ids
    };
    let rows = call.input("W").gather(0, ids);
    Ok(match call.int("padding_idx", -1) {
        -1 => rows,
        padding => rows.only_where(ids.equal(padding).logical_not().unsqueeze([-1]), 0.0),
    })
}
