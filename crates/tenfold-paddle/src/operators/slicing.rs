//! Cutting, joining and padding.

use tenfold_ir::expr::decompose;
use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{DType, Op, PadMode, ScatterOp, Type};

use super::convolution::first_spatial;
use super::{Call, Expr, Operator, Outputs, Result, many, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    one("concat", "X axis", |c| {
        Ok(join(c, c.int("AxisTensor|axis", 0), false))
    }),
    one("stack", "X -> Y", |c| Ok(join(c, c.int("axis", 0), true))),
    many("split", "X sections axis", split),
    many("split_with_num /", "X axis", split),
    many("unbind", "X", unstack),
    many("unstack", "X -> Y", unstack),
    one("slice strided_slice", "Input starts ends strides", slice),
    one("set_value", "Input starts ends steps", set_value),
    one(
        "set_value_with_tensor /",
        "Input ValueTensor starts ends steps",
        set_value,
    ),
    one("flip reverse", "X axis", |c| {
        let axes = c.ints("axis");
        let [last, first] = [-1, i64::MIN].map(|bound| c.builder.list(&vec![bound; axes.len()]));
        Ok(c.x()
            .apply(Op::Slice, &[last, first, c.builder.list(&axes), last]))
    }),
    one("roll", "X shifts", roll),
    one("tril triu / tril_triu", "X", |c| {
        let upper = !c.flag("lower", c.operator() != "triu");
        Ok(c.x().apply(
            Op::Trilu { upper },
            &[c.builder.integer(c.int("diagonal", 0))],
        ))
    }),
    one("pad", "X pad_value", |c| {
        let pads = c
            .list("paddings")
            .reshape(&[-1, 2])
            .transpose(&[1, 0])
            .flat();
        Ok(c.x().apply(
            Op::Pad {
                mode: PadMode::Constant,
            },
            &[pads, c.scalar("pad_value", c.x().dtype(), 0.0)],
        ))
    }),
    // Left, right, top, bottom, front and back.
    one("pad3d", "X Paddings", |c| {
        Ok(pad_image(c, &[4, 2, 0, 5, 3, 1]))
    }),
    // Top, bottom, left and right.
    one("/ pad2d", "X Paddings", |c| Ok(pad_image(c, &[0, 2, 1, 3]))),
];

fn is_array(expr: Expr<'_>) -> bool {
    matches!(expr.ty(), Type::Sequence(_))
}

fn join<'c>(call: &Call<'c>, axis: i64, new_axis: bool) -> Expr<'c> {
    match &call.inputs("X")[..] {
        &[array] if is_array(array) => array.apply(Op::ConcatFromSequence { axis, new_axis }, &[]),
        parts if new_axis => call.builder.stack(axis, parts),
        parts => call.builder.concat(axis, parts),
    }
}

fn split<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let x = call.x();
    let axis = call.int("AxisTensor|axis", 0);
    let count = call.declared.len();
    let equal_parts = call.int("num", 0);
    let sections = call.vector("SectionsTensorList|sections", DType::I64);
    if equal_parts > 0
        && (equal_parts != count as i64
            || x.known_size(axis)
                .is_some_and(|size| size % equal_parts != 0))
    {
        refuse!(
            "{} does not split into {equal_parts} equal parts for {count} outputs",
            x.ty()
        );
    }
    let sizes = sections
        .filter(|_| equal_parts <= 0)
        .map(|sizes| match sizes.ty().integers() {
            Some(fixed) if !fixed.contains(&-1) => sizes,
            _ => decompose::split_sizes(x, axis, sizes),
        });
    Ok(vec![x.split(axis, sizes, count)])
}

fn unstack<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    call.ignore("num");
    let axis = call.int("axis", 0);
    let count = call.declared.len();
    Ok(vec![decompose::unstack(call.x(), axis, count)])
}

/// The part of `x` that the starts, ends, axes and steps describe.
fn region<'c>(call: &Call<'c>, x: Expr<'c>) -> Expr<'c> {
    call.ignore("infer_flags");
    let starts = call.list("StartsTensor|StartsTensorList|starts");
    let mut ends = call.list("EndsTensor|EndsTensorList|ends");
    let steps = call.vector(
        "StridesTensor|StridesTensorList|StepsTensorList|steps|strides",
        DType::I64,
    );
    if call.ints("axes").is_empty() {
        return x;
    }
    let may_go_back = |steps: &Expr<'_>| {
        steps
            .ty()
            .integers()
            .is_none_or(|steps| steps.iter().any(|&step| step < 0))
    };
    if let Some(steps) = steps
        .filter(may_go_back)
        .filter(|_| call.ends_backward_slices_at_minus_one())
    {
        ends = call
            .builder
            .integer(i64::MIN)
            .only_where(ends.equal(-1).and(steps.less(0)), ends);
    }
    call.builder.node(
        Op::Slice,
        &[
            Some(x),
            Some(starts),
            Some(ends),
            Some(call.list("axes")),
            steps,
        ],
        1,
    )[0]
}

fn slice<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let x = call.input("Input");
    let dropped = call.ints("decrease_axis");
    if !is_array(x) {
        return Ok(call.as_declared(region(call, x).squeeze(dropped)));
    }
    if dropped != [0] {
        refuse!("only one item of an array can be taken");
    }
    call.ignore("infer_flags|axes|EndsTensor|EndsTensorList|ends");
    Ok(x.apply(
        Op::SequenceAt,
        &[call.list("StartsTensor|StartsTensorList|starts").scalar()],
    ))
}

/// Assigns to a slice, by slicing the positions of the elements.
fn set_value<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    call.ignore("dtype");
    let x = call.input("Input");
    let stated_shape = call.list("shape");
    let names = "values|fp32_values|fp64_values|fp16_values|int32_values|int64_values|bool_values";
    let values = match (call.optional("ValueTensor"), call.vector(names, x.dtype())) {
        (Some(values), _) => values.cast(x.dtype()),
        (None, Some(values)) => values.reshape_to(&[stated_shape]),
        (None, None) => refuse!("it has no values"),
    };
    let dropped = call.sizes("decrease_axes", 0);
    let added = call.sizes("none_axes", 0);
    if dropped.len().max(added.len()) > MAX_RANK {
        refuse!("it drops or adds too many axes");
    }
    let place = |(index, &axis): (i64, &i64)| {
        axis + index - dropped.iter().filter(|&&gone| gone < axis).count() as i64
    };
    let positions = region(call, x.apply(Op::Size, &[]).iota().reshape_like(x));
    let positions = positions
        .squeeze(dropped.clone())
        .unsqueeze((0..).zip(&added).map(place));
    let updates = values.expand(positions.shape()).flat();
    let elements = x
        .flat()
        .scatter_elements(0, ScatterOp::Replace, positions.flat(), updates);
    Ok(elements.reshape_like(x))
}

fn roll<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    let builder = call.builder;
    let x = call.x();
    let shifts = call.list("ShiftsTensor|shifts");
    let rolled = |x: Expr<'c>, (index, axis): (i64, i64)| {
        let cut = (x.size_list(axis) - shifts.slice(0, index, index + 1))
            .modulo(x.size_list(axis).max(1));
        let [start, end, axes] = [0, i64::MAX, axis].map(|value| builder.list(&[value]));
        builder.concat(
            axis,
            &[
                x.apply(Op::Slice, &[cut, end, axes]),
                x.apply(Op::Slice, &[start, cut, axes]),
            ],
        )
    };
    Ok(match call.ints("axis") {
        axes if axes.is_empty() => rolled(x.flat(), (0, 0)).reshape_like(x),
        axes => (0..).zip(axes).fold(x, rolled),
    })
}

/// `order` finds the pads before each spatial axis, and then those after, among Paddle's.
fn pad_image<'c>(call: &Call<'c>, order: &[i64]) -> Expr<'c> {
    use PadMode::*;
    let modes = [
        ("constant", Constant),
        ("reflect", Reflect),
        ("replicate", Edge),
        ("edge", Edge),
        ("circular", Wrap),
    ];
    let builder = call.builder;
    let x = call.x();
    let first = first_spatial(call.layout());
    let pads = call
        .list("Paddings|paddings")
        .gather(0, builder.list(order));
    let axes = builder.list(&Vec::from_iter(first..first + order.len() as i64 / 2));
    x.apply(
        Op::Pad {
            mode: call.choice("mode", &modes),
        },
        &[pads, call.scalar("pad_value|value", x.dtype(), 0.0), axes],
    )
}
