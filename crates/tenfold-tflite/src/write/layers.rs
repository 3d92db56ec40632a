//! Products, windows, norms and reductions, in the forms that `expansions` leaves.

use tenfold_ir::geometry::{spatial, transposed_window_axes};
use tenfold_ir::limits::MAX_IMPLIED_ELEMENTS;
use tenfold_ir::{
    ArgOp, Attribute, DType, Dim, Layout, Padding, PoolOp, ReduceOp, Tensor, Type, Window,
};

use super::draft::{INT64, Id, Options, Step, option, options};
use super::site::Site;
use super::{Result, inexpressible};

const SAME: i64 = 0;
const VALID: i64 = 1;

/// A constant with the first operand's element type.
pub fn zeros(site: &mut Site<'_>, shape: &[usize]) -> Result<Id> {
    let count = shape.iter().product();
    if count > MAX_IMPLIED_ELEMENTS {
        inexpressible!("it needs {count} zeros, and the limit is {MAX_IMPLIED_ELEMENTS}");
    }
    let zeros =
        |dtype: DType| Tensor::from_bytes(dtype, shape, vec![0; dtype.bytes_for(count)?]).ok();
    let tensor = site.ty(0).dtype().and_then(zeros);
    let Some(tensor) = tensor else {
        inexpressible!("its operand must hold numbers")
    };
    Ok(site.draft.constant(tensor))
}

pub fn matmul(site: &mut Site<'_>) -> Result<Id> {
    let ranks = [site.shape(0)?.len(), site.shape(1)?.len()];
    if ranks[1] == 2 && site.ty(0).dtype() == Some(DType::F32) {
        let b = site.input(1)?;
        // A stored weight that would need a `TRANSPOSE` of its own is better left to the other operator.
        if site.constant(1).is_some()
            || site.draft.transposition(b).is_some()
            || site.draft.is_weight(b)
        {
            return dense(site, false, ranks[0] != 2);
        }
    }
    if ranks.iter().any(|&rank| rank < 2) {
        inexpressible!("its operands must be matrices");
    }
    let mut inputs = Vec::new();
    let mut flags = Options::new();
    for (index, flag) in ["adj_x", "adj_y"].into_iter().enumerate() {
        let id = site.input(index)?;
        let rank = ranks[index];
        let swap: Vec<_> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
        let adjoint = site
            .draft
            .transposition(id)
            .filter(|(_, perm)| *perm == swap);
        flags.insert(flag.into(), Attribute::Bool(adjoint.is_some()));
        inputs.push(adjoint.map_or(id, |(x, _)| x));
    }
    site.emit("BATCH_MATMUL", &inputs, flags)
}

pub fn dense(site: &mut Site<'_>, is_transposed: bool, keeps_dims: bool) -> Result<Id> {
    let mut x = site.input(0)?;
    let mut weights = site.input(1)?;
    if !is_transposed {
        weights = site.draft.permuted(weights, &[1, 0])?;
    }
    // The operator makes a matrix of any input, if its rows are not empty.
    let has_columns = site
        .shape(0)?
        .last()
        .and_then(Dim::as_i64)
        .is_some_and(|columns| columns > 0);
    if let Some((_, whole)) = site
        .draft
        .source(x, &["RESHAPE"])
        .filter(|_| has_columns && !keeps_dims)
    {
        x = if site.draft.ty(whole).rank().is_some_and(|rank| rank > 0) {
            whole
        } else {
            x
        };
    }
    let mut step = Step::new(
        "FULLY_CONNECTED",
        &[x, weights],
        option("keep_num_dims", Attribute::Bool(keeps_dims)),
    );
    step.inputs.push(site.optional(2));
    Ok(site.draft.push(step, [site.result().clone()])[0])
}

/// The padding, the strides and perhaps the dilations of a window of two or three axes.
fn sliding(window: &Window, axes: usize, has_dilations: bool) -> Result<Options> {
    if !(2..=3).contains(&axes) {
        inexpressible!("its window must have two or three axes");
    }
    let mut all = options([(
        "padding",
        if window.padding == Padding::Explicit {
            VALID
        } else {
            SAME
        },
    )]);
    for (axis, letter) in ["d", "h", "w"][3 - axes..].iter().enumerate() {
        let at = |list: &[usize]| Attribute::Int(list.get(axis).map_or(1, |&number| number as i64));
        all.insert(format!("stride_{letter}"), at(&window.strides));
        if has_dilations {
            all.insert(format!("dilation_{letter}_factor"), at(&window.dilations));
        } else if at(&window.dilations) != Attribute::Int(1) {
            inexpressible!("its window cannot be dilated");
        }
    }
    Ok(all)
}

fn static_shape(ty: &Type, what: &str) -> Result<Vec<usize>> {
    let Some(shape) = ty.as_tensor().and_then(|ty| ty.static_shape()) else {
        inexpressible!("the shape of its {what} must be known");
    };
    Ok(shape.to_vec())
}

fn with_unit_batch(ty: &Type) -> Result<Vec<usize>> {
    let sizes = |shape: &[Dim]| {
        [Some(1)]
            .into_iter()
            .chain(shape.iter().skip(1).map(Dim::as_usize))
            .collect()
    };
    ty.shape().and_then(sizes).map_or_else(
        || inexpressible!("the size of its images must be known"),
        Ok,
    )
}

/// The shape of the result as an operand, with the batch size of the input.
fn result_shape(site: &mut Site<'_>, sizes: &[usize]) -> Result<Id> {
    let mut sizes: Vec<_> = sizes.iter().map(|&size| size as i64).collect();
    if let Some(batch) = site.shape(0)?.first().and_then(Dim::as_i64) {
        sizes[0] = batch;
        return site.draft.integers(&sizes);
    }
    let inputs = [
        site.draft.shape_of(site.input(0)?),
        site.draft.integers(&[0])?,
        site.draft.integers(&[1])?,
    ];
    let batch = site.draft.emit(
        "SLICE",
        &inputs,
        Options::new(),
        Type::tensor(DType::I32, [1]),
    );
    let parts = [batch, site.draft.integers(&sizes[1..])?];
    Ok(site.draft.emit(
        "CONCATENATION",
        &parts,
        Options::new(),
        Type::tensor(DType::I32, [sizes.len()]),
    ))
}

pub fn conv(site: &mut Site<'_>, window: &Window, groups: usize) -> Result<Id> {
    let shape = static_shape(site.ty(1), "weights")?;
    let mut all = sliding(window, shape.len().saturating_sub(2), true)?;
    // With one input channel either operator serves. The one whose weights were permuted from its order is free.
    let was_depthwise = site
        .draft
        .transposition(site.input(1)?)
        .is_some_and(|(_, perm)| perm == [3, 0, 1, 2]);
    let (name, perm): (_, &[usize]) = match shape[..] {
        [outputs, 1, _, _] if groups > 1 || was_depthwise => {
            all.extend(options([("depth_multiplier", (outputs / groups) as i64)]));
            ("DEPTHWISE_CONV_2D", &[1, 2, 3, 0])
        }
        [_, _, _, _] => ("CONV_2D", &[0, 2, 3, 1]),
        _ if groups == 1 => ("CONV_3D", &[2, 3, 4, 1, 0]),
        _ => inexpressible!("a convolution of three axes cannot have groups"),
    };
    let weights = site.draft.permuted(site.input(1)?, perm)?;
    let bias = site
        .optional(2)
        .map_or_else(|| zeros(site, &shape[..1]), Ok)?;
    site.emit(name, &[site.input(0)?, weights, bias], all)
}

pub fn conv_transpose(
    site: &mut Site<'_>,
    window: &Window,
    extra: &[usize],
    has_shape: bool,
) -> Result<Id> {
    let weights = static_shape(site.ty(1), "weights")?;
    let output = with_unit_batch(site.result())?;
    let input = with_unit_batch(site.ty(0))?;
    let kernel = spatial(Layout::ChannelsFirst, &weights);
    let mut all = sliding(window, kernel.len(), kernel.len() == 3)?;
    // The operator pads as the convolution from its output to its input would.
    let axes = transposed_window_axes(window, extra, has_shape, (&input, &output), kernel);
    let fits = |&padding: &i64| {
        axes.iter().all(|axis| {
            let extent = (axis.kernel - 1) * axis.dilation + 1;
            let reach = if padding == SAME {
                axis.output
            } else {
                (axis.output + 1).saturating_sub(extent)
            };
            let steps = reach.div_ceil(axis.stride);
            let total =
                (steps.saturating_sub(1) * axis.stride + extent).saturating_sub(axis.output);
            axis.before == (total / 2) as isize && steps == axis.input
        })
    };
    let Some(padding) = [SAME, VALID].into_iter().find(fits) else {
        inexpressible!("its padding is neither SAME nor VALID");
    };
    all.extend(options([("padding", padding)]));
    let (name, perm): (_, &[usize]) = if kernel.len() == 2 {
        ("TRANSPOSE_CONV", &[1, 2, 3, 0])
    } else {
        ("CONV_3D_TRANSPOSE", &[2, 3, 4, 1, 0])
    };
    let shape = result_shape(site, &output)?;
    let weights = site.draft.permuted(site.input(1)?, perm)?;
    let inputs: Vec<_> = [shape, weights, site.input(0)?]
        .into_iter()
        .chain(site.optional(2))
        .collect();
    site.emit(name, &inputs, all)
}

pub fn pool(site: &mut Site<'_>, kind: PoolOp, kernel: &[usize], window: &Window) -> Result<Id> {
    let (&[height, width], 1) = (kernel, site.node.outputs().len()) else {
        inexpressible!("a pool must have two axes, and give no indices");
    };
    let mut all = sliding(window, 2, false)?;
    all.extend(options([
        ("filter_height", height as i64),
        ("filter_width", width as i64),
    ]));
    site.same(
        if kind == PoolOp::Max {
            "MAX_POOL_2D"
        } else {
            "AVERAGE_POOL_2D"
        },
        all,
    )
}

pub fn reduce(
    site: &mut Site<'_>,
    kind: ReduceOp,
    keep_dims: bool,
    empty_is_none: bool,
) -> Result<Id> {
    let name = match (kind, site.ty(0).dtype() == Some(DType::Bool)) {
        (ReduceOp::Min, true) => "REDUCE_ALL",
        (ReduceOp::Max, true) => "REDUCE_ANY",
        (ReduceOp::Sum, _) => "SUM",
        (ReduceOp::Mean | ReduceOp::MeanOrZero, _) => "MEAN",
        (ReduceOp::Min | ReduceOp::Max | ReduceOp::Prod, _) => &kind.name().to_uppercase(),
        _ => inexpressible!("{} has no such operator", site.dialect),
    };
    let count = site
        .ty(1)
        .shape()
        .and_then(|shape| shape.iter().map(Dim::as_usize).product::<Option<usize>>());
    let axes = match (site.optional(1).map_or(Some(0), |_| count), empty_is_none) {
        (Some(0), true) => return site.input(0),
        (Some(0), false) => site
            .draft
            .integers(&(0..site.shape(0)?.len() as i64).collect::<Vec<_>>())?,
        (None, false) => inexpressible!("the number of its axes must be known"),
        _ => site.narrow(1)?,
    };
    site.emit(
        name,
        &[site.input(0)?, axes],
        option("keep_dims", Attribute::Bool(keep_dims)),
    )
}

pub fn arg_reduce(site: &mut Site<'_>, kind: ArgOp, axis: i64) -> Result<Id> {
    let axis = site.draft.shaped_integers(&[], &[axis])?;
    site.emit(
        &kind.name().to_uppercase(),
        &[site.input(0)?, axis],
        options([("output_type", INT64)]),
    )
}

pub fn cumsum(site: &mut Site<'_>, exclusive: bool, reverse: bool) -> Result<Id> {
    let mut flags = option("exclusive", Attribute::Bool(exclusive));
    flags.extend(option("reverse", Attribute::Bool(reverse)));
    let axis = site.narrow(1)?;
    site.emit("CUMSUM", &[site.input(0)?, axis], flags)
}
