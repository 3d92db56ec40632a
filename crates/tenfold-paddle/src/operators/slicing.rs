//! Cutting, joining and padding.

use tenfold_ir::limits::MAX_RANK;
use tenfold_ir::{DType, Layout, Op, PadMode, ReduceOp, ScatterOp, Type};

use super::convolution::{first_spatial, per_axis};
use super::{Call, Operator, Outputs, Result, Term, many, one};
use crate::error::refuse;
use crate::lower::END;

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
        let [last, first] = [-1, i64::MIN].map(|bound| c.canvas.integers(&vec![bound; axes.len()]));
        Ok(c.x()
            .then(Op::Slice, &[last, first, c.canvas.integers(&axes), last]))
    }),
    one("roll", "X shifts", roll),
    one("tril triu / tril_triu", "X", |c| {
        let upper = !c.flag("lower", c.operator() != "triu");
        Ok(c.x().then(
            Op::Trilu { upper },
            &[c.canvas.integer(c.int("diagonal", 0))],
        ))
    }),
    one("pad", "X pad_value", |c| {
        let pads = c.list("paddings").view(&[-1, 2]).permute(&[1, 0]).flat();
        Ok(c.x().then(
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
    one("unfold", "X -> Y", unfold),
];

fn is_array(term: Term<'_>) -> bool {
    matches!(term.ty(), Type::Sequence(_))
}

fn join<'c>(call: &Call<'c>, axis: i64, new_axis: bool) -> Term<'c> {
    match &call.inputs("X")[..] {
        &[array] if is_array(array) => array.then(Op::ConcatFromSequence { axis, new_axis }, &[]),
        parts if new_axis => call.canvas.concat(
            axis,
            &Vec::from_iter(parts.iter().map(|part| part.unsqueeze([axis]))),
        ),
        parts => call.canvas.concat(axis, parts),
    }
}

fn split<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let (x, axis, count) = (
        call.x(),
        call.int("AxisTensor|axis", 0),
        call.declared.len(),
    );
    let (equal_parts, sections) = (
        call.int("num", 0),
        call.vector("SectionsTensorList|sections", DType::I64),
    );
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
            // A -1 takes what is left.
            _ => sizes.only_where(
                sizes.at_least(0),
                x.size(axis) - sizes.reduce(ReduceOp::Sum, &[], true) - 1,
            ),
        });
    Ok(vec![call.canvas.node(
        Op::Split { axis },
        &[Some(x), sizes],
        count,
    )])
}

fn unstack<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    call.ignore("num");
    let (axis, count) = (call.int("axis", 0), call.declared.len());
    let parts = call.canvas.node(
        Op::Split { axis },
        &[Some(call.x()), Some(call.canvas.integers(&vec![1; count]))],
        count,
    );
    Ok(vec![
        parts.into_iter().map(|part| part.squeeze([axis])).collect(),
    ])
}

/// The part of `x` that the starts, ends, axes and steps describe.
fn region<'c>(call: &Call<'c>, x: Term<'c>) -> Term<'c> {
    call.ignore("infer_flags");
    let (starts, mut ends) = (
        call.list("StartsTensor|StartsTensorList|starts"),
        call.list("EndsTensor|EndsTensorList|ends"),
    );
    let steps = call.vector(
        "StridesTensor|StridesTensorList|StepsTensorList|steps|strides",
        DType::I64,
    );
    if call.ints("axes").is_empty() {
        return x;
    }
    let may_go_back = |steps: &Term<'_>| {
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
            .canvas
            .integer(i64::MIN)
            .only_where(ends.equals(-1).and(steps.below(0)), ends);
    }
    call.canvas.node(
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

fn slice<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let (x, dropped) = (call.input("Input"), call.ints("decrease_axis"));
    if !is_array(x) {
        return Ok(call.as_declared(region(call, x).squeeze(dropped)));
    }
    if dropped != [0] {
        refuse!("only one item of an array can be taken");
    }
    call.ignore("infer_flags|axes|EndsTensor|EndsTensorList|ends");
    Ok(x.then(
        Op::SequenceAt,
        &[call.list("StartsTensor|StartsTensorList|starts").scalar()],
    ))
}

/// Assigns to a slice, by slicing the positions of the elements.
fn set_value<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    call.ignore("dtype");
    let (x, stated_shape) = (call.input("Input"), call.list("shape"));
    let names = "values|fp32_values|fp64_values|fp16_values|int32_values|int64_values|bool_values";
    let values = match (call.optional("ValueTensor"), call.vector(names, x.dtype())) {
        (Some(values), _) => values.cast(x.dtype()),
        (None, Some(values)) => values.reshape(&[stated_shape]),
        (None, None) => refuse!("it has no values"),
    };
    let (dropped, added) = (call.sizes("decrease_axes", 0), call.sizes("none_axes", 0));
    if dropped.len().max(added.len()) > MAX_RANK {
        refuse!("it drops or adds too many axes");
    }
    let place = |(index, &axis): (i64, &i64)| {
        axis + index - dropped.iter().filter(|&&gone| gone < axis).count() as i64
    };
    let positions = region(call, x.then(Op::Size, &[]).iota().reshape(&[x.shape()]));
    let positions = positions
        .squeeze(dropped.clone())
        .unsqueeze((0..).zip(&added).map(place));
    let updates = [positions.flat(), values.expand(positions.shape()).flat()];
    Ok(x.flat()
        .then(
            Op::ScatterElements {
                axis: 0,
                combine: ScatterOp::Replace,
            },
            &updates,
        )
        .reshape(&[x.shape()]))
}

fn roll<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let (canvas, x, shifts) = (call.canvas, call.x(), call.list("ShiftsTensor|shifts"));
    let rolled = |x: Term<'c>, (index, axis): (i64, i64)| {
        let cut = (x.size(axis) - shifts.slice(0, index, index + 1)).modulo(x.size(axis).max(1));
        let [start, end, axes] = [0, END, axis].map(|value| canvas.integers(&[value]));
        canvas.concat(
            axis,
            &[
                x.then(Op::Slice, &[cut, end, axes]),
                x.then(Op::Slice, &[start, cut, axes]),
            ],
        )
    };
    Ok(match call.ints("axis") {
        axes if axes.is_empty() => rolled(x.flat(), (0, 0)).reshape(&[x.shape()]),
        axes => (0..).zip(axes).fold(x, rolled),
    })
}

/// `order` finds the pads before each spatial axis, and then those after, among Paddle's.
fn pad_image<'c>(call: &Call<'c>, order: &[i64]) -> Term<'c> {
    use PadMode::*;
    let modes = [
        ("constant", Constant),
        ("reflect", Reflect),
        ("replicate", Edge),
        ("edge", Edge),
        ("circular", Wrap),
    ];
    let (canvas, x, first) = (call.canvas, call.x(), first_spatial(call.layout()));
    let pads = call
        .list("Paddings|paddings")
        .take(0, canvas.integers(order));
    let axes = canvas.integers(&Vec::from_iter(first..first + order.len() as i64 / 2));
    x.then(
        Op::Pad {
            mode: call.choice("mode", &modes),
        },
        &[pads, call.scalar("pad_value|value", x.dtype(), 0.0), axes],
    )
}

/// Gives `[batch, channels * taps, windows]`. Its pads are top, left, bottom and right.
fn unfold<'c>(call: &Call<'c>) -> Result<Term<'c>> {
    let (canvas, first) = (call.canvas, first_spatial(Layout::ChannelsFirst));
    let (kernel, strides) = (
        per_axis(call, "kernel_sizes", 2)?,
        per_axis(call, "strides", 2)?,
    );
    let dilations = per_axis(call, "dilations", 2)?;
    let operands = [
        Some(call.x()),
        Some(call.list("paddings")),
        None,
        Some(canvas.integers(&[first, first + 1])),
    ];
    let mut x = canvas.node(
        Op::Pad {
            mode: PadMode::Constant,
        },
        &operands,
        1,
    )[0];
    for side in [1, 0] {
        let [taps, stride, dilation] =
            [&kernel, &strides, &dilations].map(|list| list[side] as i64);
        let room = x.size(first + side as i64) - ((taps - 1) * dilation + 1);
        let cause = "the window of unfold is longer than its input with the padding";
        let windows = room.refused_if(room.below(0), cause) / stride + 1;
        x = x.take(
            first + side as i64,
            (canvas.integer(taps).iota() * dilation).unsqueeze([1]) + windows.iota() * stride,
        );
    }
    let rows = x.size(1) * (kernel[0] as i64 * kernel[1] as i64);
    Ok(x.permute(&[0, 1, 2, 4, 3, 5])
        .reshape(&[x.size(0), rows, x.size(3) * x.size(5)]))
}
