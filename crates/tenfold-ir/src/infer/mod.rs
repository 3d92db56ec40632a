//! The type and shape rules of the operators.
//!
//! What a rule says holds for every run that does not fail, whatever the symbols are, 0 and 1 included. One thing
//! is assumed: a size fits an `i32`.

mod control;
mod elements;
mod elementwise;
mod indexing;
mod lattice;
mod movement;
mod nodes;
mod normalization;
mod products;
mod quantization;
mod reshaping;
mod sampling;
mod searching;
mod sequences;
mod site;
mod sizes;
mod sources;
mod text;
mod windows;

use tenfold_tensor::{DType, Tensor};

pub use nodes::check_node;
pub(crate) use nodes::in_graph;
use site::Site;
pub(crate) use sizes::excess;

use crate::limits::MAX_RANK;
use crate::{Op, Type};

/// Why an operator cannot take its operands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TypeError(String);

impl TypeError {
    /// An error with this cause.
    pub fn new(cause: impl Into<String>) -> Self {
        TypeError(cause.into())
    }
}

type Result<T = Type> = std::result::Result<T, TypeError>;

macro_rules! fail {
    ($($cause:tt)*) => { return Err($crate::TypeError::new(format!($($cause)*))) };
}

macro_rules! ensure {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            $crate::infer::fail!($($cause)*)
        }
    };
}

use {ensure, fail};

/// What a rule knows of one operand.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// Its type.
    pub ty: &'a Type,
    /// Its value, if that is known.
    pub constant: Option<&'a Tensor>,
}

/// The types of the `outputs` outputs of an operator that has no bodies. It fails only on what is provably wrong.
pub fn output_types(
    op: &Op,
    operands: &[Option<Operand<'_>>],
    outputs: usize,
) -> Result<Vec<Type>> {
    let site = Site::new(op, operands, outputs)?;
    let mut types = match sequences::rule(&site)? {
        Some(types) => types,
        None => {
            site.expect_tensors()?;
            tensor_rule(&site)?
        }
    };
    types.truncate(outputs);
    types.iter().try_for_each(sizes::check_size)?;
    Ok(types)
}

fn tensor_rule(site: &Site<'_>) -> Result<Vec<Type>> {
    let ty = match site.op {
        Op::Unary { kind } => elementwise::unary(site, *kind),
        Op::Binary { kind } => elementwise::binary(site, *kind),
        Op::Compare { kind } => elementwise::compare(site, *kind),
        Op::LeakyRelu { .. } | Op::Elu { .. } | Op::HardSigmoid { .. } => {
            elementwise::activation(site)
        }
        Op::Clip => elementwise::clip(site),
        Op::Where => elementwise::select(site),
        Op::Cast { to } => Ok(elementwise::cast(site, *to)),
        Op::Bitcast { to } => elementwise::bitcast(site, *to),

        Op::MatMul => products::matmul(site),
        Op::Gemm {
            transpose_a,
            transpose_b,
            ..
        } => products::gemm(site, *transpose_a, *transpose_b),
        Op::Einsum { equation } => products::einsum(site, equation),
        Op::Attention { .. } => products::attention(site),
        Op::Recurrent {
            cell, direction, ..
        } => return products::recurrent(site, *cell, *direction),
        Op::Dft { axis, onesided, .. } => products::dft(site, *axis, *onesided),

        Op::Conv { window, groups } => windows::conv(site, window, *groups),
        Op::ConvTranspose {
            window,
            groups,
            output_padding,
            output_shape,
        } => windows::conv_transpose(site, window, *groups, output_padding, output_shape),
        Op::Pool {
            kind,
            kernel,
            window,
            ceil_mode,
            ..
        } => {
            return windows::pool(site, *kind, kernel, window, *ceil_mode);
        }
        Op::GlobalPool { layout, .. } => windows::global_pool(site, *layout),
        Op::Resize {
            axes,
            aspect_ratio,
            coordinates,
            ..
        } => windows::resize(site, axes.as_deref(), *aspect_ratio, *coordinates),

        Op::BatchNorm { layout, .. } => normalization::per_channel(site, *layout, None),
        Op::GroupNorm { groups, layout, .. } => normalization::per_channel(site, *layout, *groups),
        Op::LayerNorm { axis, .. } | Op::RmsNorm { axis, .. } => {
            return normalization::trailing(site, *axis);
        }
        Op::Lrn { size, .. } => normalization::lrn(site, *size),
        Op::Softmax { axis, .. } => normalization::softmax(site, *axis),
        Op::Reduce {
            kind,
            keep_dims,
            empty_is_none,
        } => normalization::reduce(site, *kind, *keep_dims, *empty_is_none),
        Op::ArgReduce {
            axis, keep_dims, ..
        } => normalization::arg_reduce(site, *axis, *keep_dims),
        Op::CumSum { .. } | Op::Cumulate { .. } => normalization::cumsum(site),
        Op::TopK { axis, .. } => return normalization::top_k(site, *axis),

        Op::Shape { start, end } => Ok(reshaping::shape(site, *start, *end)),
        Op::Size => reshaping::size(site),
        Op::Reshape { allow_zero } => reshaping::reshape(site, *allow_zero),
        Op::Flatten { axis } => reshaping::flatten(site, *axis),
        Op::Squeeze => reshaping::squeeze(site),
        Op::Unsqueeze => reshaping::unsqueeze(site),
        Op::Expand => reshaping::expand(site),
        Op::Transpose { perm } => movement::transpose(site, perm.as_deref()),
        Op::Tile => movement::tile(site),
        Op::Concat { axis } => movement::concat(site, *axis),
        Op::Split { axis } => return movement::split(site, *axis),
        Op::Slice => movement::slice(site),
        Op::Pad { mode } => movement::pad(site, *mode),
        Op::DepthToSpace { block, layout, .. } => movement::blocks(site, *block, *layout, true),
        Op::SpaceToDepth { block, layout, .. } => movement::blocks(site, *block, *layout, false),
        Op::Trilu { .. } => movement::trilu(site),
        Op::ReverseSequence {
            batch_axis,
            time_axis,
        } => movement::reverse_sequence(site, *batch_axis, *time_axis),

        Op::Gather { axis } => indexing::gather(site, *axis),
        Op::GatherElements { axis } => indexing::gather_elements(site, *axis),
        Op::GatherNd { batch_dims } => indexing::gather_nd(site, *batch_dims),
        Op::ScatterElements { axis, .. } => indexing::scatter_elements(site, *axis),
        Op::ScatterNd { .. } => indexing::scatter_nd(site),
        Op::NonZero => Ok(indexing::non_zero(site)),
        Op::Compress { axis } => indexing::compress(site, *axis),
        Op::Unique { axis, .. } => return searching::unique(site, *axis),
        Op::Lookup => return searching::lookup(site),
        Op::NonMaxSuppression { .. } => return searching::non_max_suppression(site),

        Op::Forest { targets, .. } => searching::forest(site, *targets),
        Op::Det => products::determinant(site),
        Op::GridSample { .. } => sampling::grid_sample(site),
        Op::RoiAlign { height, width, .. } => sampling::roi_align(site, *height, *width),

        Op::JoinText => text::join(site),
        Op::SplitText { .. } => return text::split(site),
        Op::ChangeCase { .. } => text::each(site, DType::String),
        Op::MatchText { .. } => text::each(site, DType::Bool),
        Op::CountGrams { .. } => text::count_grams(site),

        Op::Fill { value } => sources::fill(site, value),
        Op::Range => sources::range(site),
        Op::OneHot { axis } => sources::one_hot(site, *axis),
        Op::SparseToDense => sources::sparse_to_dense(site),
        Op::Random { dtype, .. } => sources::random(site, *dtype),

        Op::Quantize {
            to,
            axis,
            block_size,
        } => quantization::quantize(site, *to, *axis, *block_size),
        Op::Dequantize {
            to,
            axis,
            block_size,
        } => quantization::dequantize(site, *to, *axis, *block_size),
        Op::DynamicQuantize => return quantization::dynamic_quantize(site),
        Op::MatMulInteger => quantization::matmul_integer(site),
        Op::ConvInteger { window, groups } => quantization::conv_integer(site, window, *groups),

        other => fail!("{} has no type rule for tensors", other.def().name),
    };
    Ok(vec![ty?])
}
