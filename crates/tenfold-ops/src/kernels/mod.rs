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
pub(crate) mod joining;
mod movement;
mod normalize;
mod padding;
mod pattern;
mod pool;
mod products;
mod quantize;
pub(crate) mod random;
mod ranking;
mod recurrent;
mod reduce;
mod resize;
mod roi_align;
mod searching;
mod selecting;
mod sources;
mod suppression;
mod text;
mod tokens;
mod unary;

use tenfold_ir::{Datum, Op, Property, RunContext, Tensor};

use crate::arguments::Arguments;
use crate::assembly::Assembly;
use crate::error::{Result, fail};
use crate::number::{Number, with_float, with_number};
use crate::{EvalError, Memo};
pub use containers::edit_sequence;
pub use einsum::{EinsumLabels, Label};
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
) -> std::result::Result<Vec<Datum>, EvalError> {
    evaluate_with(op, inputs, outputs, None, cx)
}

/// The same for a node that runs again and again, with the memo that [`Memo::of`] gave for it.
pub fn evaluate_with(
    op: &Op,
    inputs: &[Option<Datum>],
    outputs: usize,
    memo: Option<&Memo>,
    cx: &RunContext,
) -> std::result::Result<Vec<Datum>, EvalError> {
    let mut args = Arguments::check(op, inputs, outputs, cx)?;
    args.memo = memo;
    // Kernels may count on having something to compute, but for those that must look at their
    // operands even then: at a sequence's items, or at indices.
    if args.outputs_are_empty() && !op.has(Property::Containers) && *op != Op::SparseToDense {
        return (0..outputs).map(|output| empty(&args, output)).collect();
    }
    let mut results = apply(op, &args)?;
    results.truncate(outputs);
    Ok(results)
}

fn empty(args: &Arguments<'_>, output: usize) -> Result<Datum> {
    let assembly = Assembly::new(args.dtype_of(output)?, args.shape_of(output)?, args.cx)?;
    Ok(assembly.finish()?.into())
}

fn one(result: Result<impl Into<Datum>>) -> Result<Vec<Datum>> {
    Ok(vec![result?.into()])
}

fn several(results: Result<Vec<Tensor>>) -> Result<Vec<Datum>> {
    Ok(results?.into_iter().map(Datum::from).collect())
}

fn apply(op: &Op, args: &Arguments<'_>) -> Result<Vec<Datum>> {
    let cx = args.cx;
    let x = || args.tensor(0);
    let dtype = || args.dtype(0);
    let tensor = match *op {
        Op::Identity => return one(args.datum(0).cloned()),
        Op::Unary { kind } => unary::unary(args, kind),
        Op::Binary { kind } => binary::binary(args, kind),
        Op::Compare { kind } => binary::compare(args, kind),
        Op::LeakyRelu { alpha } => unary::leaky_relu(args, alpha.into()),
        Op::Elu { alpha } => unary::elu(args, alpha.into()),
        Op::HardSigmoid { alpha, beta } => unary::hard_sigmoid(args, alpha.into(), beta.into()),
        Op::Clip => with_number!(dtype()?, T => unary::clip::<T>(args)),
        Op::Where => selecting::select(args),
        Op::Cast { to } => cast::cast(x()?, to, cx),
        Op::Bitcast { to } => Ok(x()?.bitcast(to, args.shape()?)?),

        Op::MatMul => with_number!(dtype()?, T => products::matmul::<T>(args)),
        Op::RoutedMatMul => with_float!(dtype()?, T => products::routed_matmul::<T>(args)),
        Op::Gemm {
            alpha,
            beta,
            transpose_a,
            transpose_b,
        } => {
            let gemm = products::Gemm {
                alpha,
                beta,
                transpose_a,
                transpose_b,
            };
            with_number!(dtype()?, T => gemm.apply::<T>(args))
        }
        Op::Einsum { ref equation } => {
            with_number!(dtype()?, T => einsum::einsum::<Wide<T>>(args, equation))
        }
        Op::Attention { scale, zero_nans } => products::attention(args, scale.into(), zero_nans),
        Op::Det => determinant::determinant(args),
        Op::Recurrent {
            cell,
            direction,
            clip,
        } => return several(recurrent::recurrent(args, cell, direction, clip)),
        Op::Dft { axis, inverse, .. } => fourier::dft(args, axis, inverse),

        Op::Conv { ref window, groups } => {
            with_float!(dtype()?, T => conv::conv::<T>(args, window, groups))
        }
        Op::ConvTranspose {
            ref window,
            groups,
            ref output_padding,
            ref output_shape,
        } => {
            let has_output_shape = !output_shape.is_empty();
            with_float!(dtype()?, T => {
                conv::conv_transpose::<T>(args, window, groups, output_padding, has_output_shape)
            })
        }
        Op::Pool {
            kind,
            ref kernel,
            ref window,
            column_major_indices,
            ..
        } => {
            return several(with_number!(dtype()?, T => {
                pool::pool::<T>(args, kind, kernel, window, column_major_indices)
            }));
        }
        Op::GlobalPool { kind, layout } => {
            with_number!(dtype()?, T => pool::global_pool::<T>(args, kind, layout))
        }
        Op::Resize { .. } => resize::resize(args, op),
        Op::GridSample {
            interpolation,
            padding,
            align_corners,
        } => {
            let sampler = grid_sample::Sampler {
                interpolation,
                padding,
                align_corners,
            };
            with_float!(dtype()?, T => with_float!(args.dtype(1)?, G => sampler.apply::<T, G>(args)))
        }
        Op::RoiAlign {
            kind,
            samples,
            scale,
            half_pixel,
            ..
        } => {
            let align = roi_align::RoiAlign {
                kind,
                samples,
                scale,
                half_pixel,
            };
            with_float!(dtype()?, T => align.apply::<T>(args))
        }

        Op::BatchNorm { epsilon, layout } => normalize::batch_norm(args, epsilon.into(), layout),
        Op::LayerNorm { axis, epsilon } => {
            return several(normalize::layer_norm(
                args,
                axis,
                epsilon.into(),
                normalize::Center::Mean,
            ));
        }
        Op::RmsNorm { axis, epsilon } => {
            return several(normalize::layer_norm(
                args,
                axis,
                epsilon.into(),
                normalize::Center::Zero,
            ));
        }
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
        } => normalize::lrn(args, size, alpha.into(), beta.into(), bias.into()),
        Op::Softmax { axis, log } => normalize::softmax(args, axis, log),
        Op::Reduce {
            kind,
            empty_is_none,
            ..
        } => with_number!(dtype()?, T => reduce::reduce::<T>(args, kind, empty_is_none)),
        Op::ArgReduce {
            kind, axis, last, ..
        } => with_number!(dtype()?, T => ranking::arg_reduce::<T>(args, kind, axis, last)),
        Op::CumSum { exclusive, reverse } => with_number!(dtype()?, T => {
            cumulate::accumulate(args, Wide::<T>::ZERO, Number::add, exclusive, reverse)
        }),
        Op::Cumulate {
            kind,
            exclusive,
            reverse,
        } => with_number!(dtype()?, T => {
            cumulate::cumulate::<Wide<T>>(args, kind, exclusive, reverse)
        }),
        Op::TopK { axis, largest } => {
            return several(with_number!(dtype()?, T => ranking::top_k::<T>(args, axis, largest)));
        }

        Op::Shape { start, end } => sources::shape(args, start, end),
        Op::Size => Ok(Tensor::scalar(x()?.len() as i64)),
        Op::Reshape { .. } | Op::Flatten { .. } | Op::Squeeze | Op::Unsqueeze => {
            Ok(x()?.reshape(args.shape()?)?)
        }
        Op::Transpose { ref perm } => movement::transpose(x()?, perm.as_deref(), cx),
        Op::Expand => movement::expand(x()?, args.shape()?, cx),
        Op::Tile => movement::tile(args),
        Op::Concat { axis } => joining::concat(args, axis),
        Op::Split { axis } => return several(joining::split(args, axis)),
        Op::Slice => movement::slice(args),
        Op::Pad { mode } => padding::pad(args, mode),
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
        Op::NonZero => selecting::non_zero(args),
        Op::Compress { axis } => selecting::compress(args, axis),
        Op::Unique { axis, sorted } => return several(searching::unique(args, axis, sorted)),
        Op::Lookup => return several(searching::lookup(args)),
        Op::NonMaxSuppression { suppress_equal } => {
            return several(suppression::non_max_suppression(args, suppress_equal));
        }
        Op::Forest { combine, .. } => {
            with_float!(dtype()?, T => forest::forest::<T>(args, combine))
        }

        Op::JoinText => text::join(args),
        Op::SplitText {
            ref delimiter,
            max_cuts,
        } => return several(text::split(args, delimiter, max_cuts)),
        Op::Tokenize {
            ref pattern,
            ref separators,
            min_chars,
            ref padding,
        } => {
            let rule = tokens::Rule {
                pattern: pattern.as_deref(),
                separators,
                min_chars,
            };
            return several(rule.tokenize(args, padding));
        }
        Op::Hash { seed } => tokens::hash(args, seed as u32),
        Op::ChangeCase { upper } => text::change_case(args, upper),
        Op::MatchText { ref pattern } => text::matches(args, pattern),
        Op::CountGrams { max_skip } => text::count_grams(args, max_skip),

        Op::Fill { ref value } => movement::expand(&value.reshape(&[])?, args.shape()?, cx),
        Op::Range => with_number!(dtype()?, T => sources::range::<Wide<T>>(args)),
        Op::OneHot { axis } => sources::one_hot(args, axis),
        Op::SparseToDense => indexing::sparse_to_dense(args),

        Op::Quantize {
            to,
            axis,
            block_size,
        } => with_float!(args.dtype(1)?, T => {
            quantize::quantize::<T>(args, to, axis, block_size)
        }),
        Op::Dequantize {
            to,
            axis,
            block_size,
            ..
        } => with_float!(to, T => quantize::dequantize::<T>(args, axis, block_size)),
        Op::DequantizeLevels { block_size } => quantize::dequantize_levels(args, block_size),
        Op::DynamicQuantize => return several(quantize::dynamic_quantize(args)),
        Op::MatMulInteger => quantize::matmul_integer(args),
        Op::ConvInteger { ref window, groups } => quantize::conv_integer(args, window, groups),

        Op::MakeSequence { .. } => return one(Ok(containers::make_sequence(args))),
        Op::SequenceInsert | Op::SequenceErase => return one(containers::edit_copy(op, args)),
        Op::SequenceAt => return one(containers::item_at(args)),
        Op::SequenceLength => Ok(Tensor::scalar(containers::items(args)?.len() as i64)),
        Op::SplitToSequence { axis, keep_dims } => {
            return one(several(containers::split(args, axis, keep_dims)).map(Datum::Sequence));
        }
        Op::ConcatFromSequence { axis, new_axis } => containers::concat(args, axis, new_axis),
        Op::MakeMaps => return one(containers::make_maps(args)),
        Op::MapEntries => return several(containers::map_entries(args)),
        Op::MakeOptional => return one(Ok(containers::make_optional(args))),
        Op::HasValue => Ok(containers::has_value(args)),
        Op::Unwrap => return one(containers::unwrap(args)),

        // `run_node` has what these need.
        Op::Random { .. }
        | Op::ReadVariable { .. }
        | Op::AssignVariable { .. }
        | Op::If
        | Op::Loop
        | Op::Scan { .. }
        | Op::Call { .. }
        | Op::Composite { .. }
        | Op::Opaque { .. } => fail!(
            "{} cannot be computed from its operands alone",
            op.def().name
        ),
    };
    one(tensor)
}
