//! The kernels, a file for each family, and the choice among them.

mod binary;
mod cast;
mod containers;
mod conv;
mod cumulate;
mod determinant;
mod einsum;
mod forest;
mod fourier;
mod grid_sample;
mod indexing;
pub(crate) mod movement;
mod normalize;
mod pattern;
mod pool;
mod products;
mod quantize;
pub(crate) mod random;
mod recurrent;
mod reduce;
mod resize;
mod roi_align;
mod searching;
mod sources;
mod suppression;
mod text;
mod twister;
mod unary;

use tenfold_ir::{Datum, Op, RunContext, Tensor};

use crate::EvalError;
use crate::arguments::{Arguments, resolve_axis};
use crate::assembly::Assembly;
use crate::error::fail;
use crate::number::{Number, with_float, with_number};
use indexing::Runs;
pub use resize::{Taps, resize_taps};

type Wide<T> = <T as Number>::Wide;

/// Applies an operator that has no bodies, state or randomness, and gives its first `outputs` outputs.
///
/// The operands are checked by the operator's type rule, so any may be given.
pub fn evaluate(
    op: &Op,
    inputs: &[Option<Datum>],
    outputs: usize,
    cx: &RunContext,
) -> Result<Vec<Datum>, EvalError> {
    let args = &Arguments::check(op, inputs, outputs, cx)?;
    if let Some(result) = containers::apply(op, args)? {
        return Ok(vec![result]);
    }
    let is_empty = |output| args.shape_of(output).is_ok_and(|shape| shape.contains(&0));
    let tensors = match *op {
        // Even an empty result has indices to check.
        Op::SparseToDense => vec![indexing::sparse_to_dense(args)?],
        // From here on, kernels may count on having something to compute.
        _ if outputs > 0 && (0..outputs).all(is_empty) => {
            let empty = |output| {
                Assembly::new(args.dtype_of(output)?, &args.shape_of(output)?, cx)?.finish()
            };
            (0..outputs).map(empty).collect::<Result<_, _>>()?
        }
        Op::Split { axis } => {
            let axis = resolve_axis(axis, args.tensor(0)?.rank())?;
            let sizes = (0..outputs)
                .map(|part| Ok(args.shape_of(part)?[axis]))
                .collect::<Result<Vec<_>, EvalError>>();
            movement::split(args.tensor(0)?, axis, &sizes?, cx)?
        }
        Op::Recurrent {
            cell,
            direction,
            clip,
        } => recurrent::recurrent(args, cell, direction, clip)?,
        Op::Pool {
            kind,
            ref kernel,
            ref window,
            column_major_indices,
            ..
        } => {
            with_number!(args.tensor(0)?.dtype(), T => pool::pool::<T>(args, kind, kernel, window, column_major_indices)?)
        }
        Op::LayerNorm { axis, epsilon } => normalize::layer_norm(args, axis, epsilon.into(), true)?,
        Op::RmsNorm { axis, epsilon } => normalize::layer_norm(args, axis, epsilon.into(), false)?,
        Op::TopK { axis, largest } => {
            with_number!(args.tensor(0)?.dtype(), T => reduce::top_k::<T>(args, axis, largest)?)
        }
        Op::DynamicQuantize => quantize::dynamic_quantize(args)?,
        Op::Unique { axis, sorted } => searching::unique(args, axis, sorted)?,
        Op::SplitText {
            ref delimiter,
            max_cuts,
        } => text::split(args, delimiter, max_cuts)?,
        Op::Lookup => searching::lookup(args)?,
        Op::NonMaxSuppression { suppress_equal } => {
            suppression::non_max_suppression(args, suppress_equal)?
        }
        _ => vec![single_output(op, args)?],
    };
    Ok(tensors.into_iter().take(outputs).map(Datum::from).collect())
}

fn single_output(op: &Op, args: &Arguments<'_>) -> Result<Tensor, EvalError> {
    let x = args.tensor(0)?;
    let cx = args.cx;
    match *op {
        Op::Unary { kind } => unary::unary(args, kind),
        Op::Binary { kind } => binary::binary(args, kind),
        Op::Compare { kind } => binary::compare(args, kind),
        Op::LeakyRelu { alpha } => unary::leaky_relu(args, alpha.into()),
        Op::Elu { alpha } => unary::elu(args, alpha.into()),
        Op::HardSigmoid { alpha, beta } => unary::hard_sigmoid(args, alpha.into(), beta.into()),
        Op::Clip => with_number!(x.dtype(), T => unary::clip::<T>(args)),
        Op::Where => binary::select(args),
        Op::Cast { to } => cast::cast(x, to, cx),
        Op::Bitcast { to } => Ok(x.bitcast(to, &args.shape()?)?),

        Op::MatMul => with_number!(x.dtype(), T => products::matmul::<T>(args)),
        Op::Gemm {
            alpha,
            beta,
            transpose_a,
            transpose_b,
        } => {
            with_number!(x.dtype(), T => products::gemm::<T>(args, [alpha, beta], [transpose_a, transpose_b]))
        }
        Op::Einsum { ref equation } => {
            with_number!(x.dtype(), T => einsum::einsum::<Wide<T>>(args, equation))
        }
        Op::Attention { scale, zero_nans } => products::attention(args, scale.into(), zero_nans),
        Op::Dft { axis, inverse, .. } => fourier::dft(args, axis, inverse),

        Op::Conv { ref window, groups } => {
            with_float!(x.dtype(), T => conv::conv::<T>(args, window, groups))
        }
        Op::ConvTranspose {
            ref window,
            groups,
            ref output_padding,
            ref output_shape,
        } => {
            let has_shape = !output_shape.is_empty();
            with_float!(x.dtype(), T => conv::conv_transpose::<T>(args, window, groups, output_padding, has_shape))
        }
        Op::GlobalPool { kind, layout } => {
            with_number!(x.dtype(), T => pool::global_pool::<T>(args, kind, layout))
        }
        Op::Resize { .. } => resize::resize(args, op),

        Op::BatchNorm { epsilon, layout } => normalize::batch_norm(args, epsilon.into(), layout),
        Op::GroupNorm {
            groups,
            epsilon,
            layout,
        } => normalize::group_norm(args, groups, epsilon.into(), layout),
        Op::Lrn {
            size,
            alpha,
            beta,
            bias,
        } => normalize::lrn(args, size, [alpha, beta, bias].map(f64::from)),
        Op::Softmax { axis, log } => normalize::softmax(args, axis, log),
        Op::Reduce {
            kind,
            empty_is_none,
            ..
        } => {
            with_number!(x.dtype(), T => reduce::reduce::<T>(args, kind, empty_is_none))
        }
        Op::ArgReduce {
            kind, axis, last, ..
        } => {
            with_number!(x.dtype(), T => reduce::arg_reduce::<T>(args, kind, axis, last))
        }
        Op::CumSum { exclusive, reverse } => {
            with_number!(x.dtype(), T => reduce::cumsum::<Wide<T>>(args, exclusive, reverse))
        }

        Op::Shape { start, end } => sources::shape(args, start, end),
        Op::Size => Ok(Tensor::scalar(x.len() as i64)),
        Op::Reshape { .. } | Op::Flatten { .. } | Op::Squeeze | Op::Unsqueeze => {
            Ok(x.reshape(&args.shape()?)?)
        }
        Op::Transpose {
            perm: Some(ref perm),
        } => movement::permute(x, perm, cx),
        Op::Transpose { perm: None } => {
            movement::permute(x, &(0..x.rank()).rev().collect::<Vec<_>>(), cx)
        }
        Op::Expand => movement::expand(x, &args.shape()?, cx),
        Op::Tile => movement::tile(args),
        Op::Concat { axis } => movement::concat(&args.tensors()?, axis, cx),
        Op::Slice => movement::slice(args),
        Op::Pad { mode } => movement::pad(args, mode),
        Op::DepthToSpace {
            block,
            order,
            layout,
        } => movement::depth_to_space(args, block, order, layout),
        Op::SpaceToDepth {
            block,
            order,
            layout,
        } => movement::space_to_depth(args, block, order, layout),
        Op::Trilu { upper } => movement::trilu(args, upper),
        Op::ReverseSequence {
            batch_axis,
            time_axis,
        } => movement::reverse_sequence(args, batch_axis, time_axis),

        Op::Gather { axis } => indexing::gather(args, axis),
        Op::GatherElements { axis } => Runs::elements(args, axis)?.gather(args),
        Op::GatherNd { batch_dims } => Runs::slices(args, batch_dims)?.gather(args),
        Op::ScatterElements { axis, combine } => Runs::elements(args, axis)?.scatter(args, combine),
        Op::ScatterNd { combine } => Runs::slices(args, 0)?.scatter(args, combine),
        Op::NonZero => indexing::non_zero(args),
        Op::Compress { axis } => indexing::compress(args, axis),

        Op::Forest { combine, .. } => {
            with_float!(x.dtype(), T => forest::forest::<T>(args, combine))
        }
        Op::Det => determinant::determinant(args),
        Op::Cumulate {
            kind,
            exclusive,
            reverse,
        } => {
            with_number!(x.dtype(), T => cumulate::cumulate::<Wide<T>>(args, kind, exclusive, reverse))
        }
        Op::GridSample {
            interpolation,
            padding,
            align_corners,
        } => {
            with_float!(x.dtype(), T => with_float!(args.tensor(1)?.dtype(), G => {
                grid_sample::grid_sample::<T, G>(args, interpolation, padding, align_corners)
            }))
        }
        Op::RoiAlign {
            kind,
            samples,
            scale,
            half_pixel,
            ..
        } => {
            with_float!(x.dtype(), T => roi_align::roi_align::<T>(args, kind, samples, scale.into(), half_pixel))
        }

        Op::JoinText => text::join(args),
        Op::ChangeCase { upper } => text::change_case(args, upper),
        Op::MatchText { ref pattern } => text::matches(args, pattern),
        Op::CountGrams { max_skip } => text::count_grams(args, max_skip),

        Op::Fill { ref value } => movement::expand(&value.reshape(&[])?, &args.shape()?, cx),
        Op::Range => with_number!(x.dtype(), T => sources::range::<Wide<T>>(args)),
        Op::OneHot { axis } => sources::one_hot(args, axis),

        Op::Quantize {
            to,
            axis,
            block_size,
        } => {
            with_float!(args.tensor(1)?.dtype(), T => quantize::quantize::<T>(args, to, axis, block_size))
        }
        Op::Dequantize {
            to,
            axis,
            block_size,
        } => {
            with_float!(to, T => quantize::dequantize::<T>(args, axis, block_size))
        }
        Op::MatMulInteger => quantize::matmul_integer(args),
        Op::ConvInteger { ref window, groups } => quantize::conv_integer(args, window, groups),

        _ => fail!(
            "{} cannot be computed from its operands alone",
            op.def().name
        ),
    }
}
