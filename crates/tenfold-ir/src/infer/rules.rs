//! The choice of each operator's type rule.

use tenfold_tensor::DType;

use super::{
    Result, Site, einsum, elementwise, indexing, joining, movement, normalization, products,
    quantization, reductions, reshaping, resizing, sampling, searching, sequences, slicing,
    sources, text, windows,
};
use crate::{Op, Property, Type};

/// The types of all the outputs that the operator can have.
pub fn apply(site: &Site<'_>) -> Result<Vec<Type>> {
    if !site.op.has(Property::Containers) {
        site.expect_tensors()?;
    }
    let ty = match site.op {
        Op::Identity => Ok(site.ty(0).clone()),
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
        Op::RoutedMatMul => products::routed_matmul(site),
        Op::Gemm {
            transpose_a,
            transpose_b,
            ..
        } => products::gemm(site, *transpose_a, *transpose_b),
        Op::Einsum { equation } => einsum::einsum(site, equation),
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
        } => resizing::resize(site, axes.as_deref(), *aspect_ratio, *coordinates),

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
        } => reductions::reduce(site, *kind, *keep_dims, *empty_is_none),
        Op::ArgReduce {
            axis, keep_dims, ..
        } => reductions::arg_reduce(site, *axis, *keep_dims),
        Op::CumSum { .. } | Op::Cumulate { .. } => reductions::cumsum(site),
        Op::TopK { axis, .. } => return reductions::top_k(site, *axis),

        Op::Shape { start, end } => Ok(reshaping::shape(site, *start, *end)),
        Op::Size => reshaping::size(site),
        Op::Reshape { allow_zero } => reshaping::reshape(site, *allow_zero),
        Op::Flatten { axis } => reshaping::flatten(site, *axis),
        Op::Squeeze => reshaping::squeeze(site),
        Op::Unsqueeze => reshaping::unsqueeze(site),
        Op::Expand => reshaping::expand(site),
        Op::Transpose { perm } => movement::transpose(site, perm.as_deref()),
        Op::Tile => movement::tile(site),
        Op::Concat { axis } => joining::concat(site, *axis),
        Op::Split { axis } => return joining::split(site, *axis),
        Op::Slice => slicing::slice(site),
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
        Op::SplitText { .. } | Op::Tokenize { .. } => return text::split(site),
        Op::ChangeCase { .. } => text::each(site, DType::String),
        Op::MatchText { .. } => text::each(site, DType::Bool),
        Op::Hash { .. } => text::hash(site),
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
            ..
        } => quantization::dequantize(site, *to, *axis, *block_size),
        Op::DequantizeLevels { block_size } => quantization::dequantize_levels(site, *block_size),
        Op::DynamicQuantize => return quantization::dynamic_quantize(site),
        Op::MatMulInteger => quantization::matmul_integer(site),
        Op::ConvInteger { window, groups } => quantization::conv_integer(site, window, *groups),

        Op::MakeSequence { dtype } => sequences::make(site, *dtype),
        Op::SequenceInsert => sequences::insert(site),
        Op::SequenceErase => sequences::erase(site),
        Op::SequenceAt => sequences::item_at(site),
        Op::SequenceLength => sequences::length(site),
        Op::SplitToSequence { axis, keep_dims } => sequences::split(site, *axis, *keep_dims),
        Op::ConcatFromSequence { axis, new_axis } => sequences::concat(site, *axis, *new_axis),
        Op::MakeMaps => sequences::make_maps(site),
        Op::MapEntries => return sequences::map_entries(site),
        Op::MakeOptional => Ok(Type::Optional(Box::new(site.ty(0).clone()))),
        Op::HasValue => Ok(sequences::has_value(site)),
        Op::Unwrap => Ok(sequences::unwrap(site)),

        // The operands alone say nothing of these results. The module or the bodies may.
        Op::ReadVariable { .. }
        | Op::AssignVariable { .. }
        | Op::Call { .. }
        | Op::Opaque { .. }
        | Op::If
        | Op::Loop
        | Op::Scan { .. }
        | Op::Composite { .. } => return Ok(vec![Type::Unknown; site.outputs]),
    };
    Ok(vec![ty?])
}
