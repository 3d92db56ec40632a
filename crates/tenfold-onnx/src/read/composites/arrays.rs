//! Rare operators on whole arrays.

use tenfold_ir::expr::decompose::broadcast_stack;
use tenfold_ir::{Op, PadMode, ReduceOp, ScatterOp};

use crate::error::refuse;
use crate::read::call::{Call, Outcome};

pub fn determinant(call: &mut Call<'_, '_>) -> Outcome {
    call.function(|x| x.apply(Op::Det, &[]))
}

pub fn running_product(call: &mut Call<'_, '_>) -> Outcome {
    let exclusive = call.attributes.or("exclusive", false)?;
    let reverse = call.attributes.or("reverse", false)?;
    call.composite(0, |[x, axis], _| {
        vec![x.apply(
            Op::Cumulate {
                kind: ReduceOp::Prod,
                exclusive,
                reverse,
            },
            &[axis],
        )]
    })
}

pub fn running_log_sum(call: &mut Call<'_, '_>) -> Outcome {
    let axis = call.attributes.or("axis", 0)?;
    let kind = ReduceOp::LogSumExp;
    call.function(|x| {
        x.apply(
            Op::Cumulate {
                kind,
                exclusive: false,
                reverse: false,
            },
            &[x.integer(axis)],
        )
    })
}

pub fn unique(call: &mut Call<'_, '_>) -> Outcome {
    let op = Op::Unique {
        axis: call.attributes.optional("axis")?,
        sorted: call.attributes.or("sorted", true)?,
    };
    call.composite(0, |[x], _| x.node(op, &[], 4))
}

pub fn center_crop_pad(call: &mut Call<'_, '_>) -> Outcome {
    let axes = call.attributes.optional::<Vec<i64>>("axes")?;
    call.composite(0, |[x, sizes], _| {
        let axes = axes.map(|axes| x.list(&axes));
        let growth = sizes.to_i64() - axes.map_or(x.shape(), |axes| x.shape().gather(0, axes));
        let before = growth / 2.0;
        x.node(
            Op::Pad {
                mode: PadMode::Constant,
            },
            &[Some(before.concat(0, &[growth - before])), None, axes],
            1,
        )
    })
}

/// Writes new rows into a cache, from each sample's own position on.
pub fn tensor_scatter(call: &mut Call<'_, '_>) -> Outcome {
    let is_circular = call.attributes.choice("mode", "linear", |word| {
        crate::names::find(&[("linear", false), ("circular", true)], word)
    })?;
    let axis = call.axis("axis", -2)?;
    if axis == 0 {
        refuse!("the sequence cannot lie along the batch axis");
    }
    call.composite(1, |[cache, rows], starts| {
        let steps = |own: usize| rows.size(own as i64).iota().along(own, axis + 1);
        let positions = steps(axis).plus(starts[0].map(|starts| starts.along(0, axis + 1)));
        let positions = if is_circular {
            positions.modulo(cache.size(axis as i64))
        } else {
            positions
        };
        let others: Vec<_> = (1..axis).map(steps).chain([positions]).collect();
        let indices = broadcast_stack(steps(0), &others, rows.sizes(0, axis as i64 + 1));
        vec![cache.scatter_nd(ScatterOp::Replace, indices, rows)]
    })
}
