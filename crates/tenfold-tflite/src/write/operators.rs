//! The builtin operator for each of the graph's, in the forms that [`expansions`](super::expansions) leaves.

use tenfold_ir::{Attribute, BlockOrder, Op};

use super::draft::{INT64, Id, Options, option, options};
use super::quantized::borders;
use super::site::Site;
use super::{
    Result, elementwise, inexpressible, layers, movement, reshaping, resizing, state, verbatim,
};

/// Writes a node that has no subgraphs, and gives the tensors of its results.
pub fn write(site: &mut Site<'_>, has_effect: bool) -> Result<Vec<Id>> {
    let op = site.node.op();
    let none = Options::new();
    let float = |name, value| option(name, Attribute::Float(value));
    let result = match *op {
        Op::Identity => site.input(0),
        Op::Unary { kind } => elementwise::unary(site, kind),
        Op::Binary { kind } => elementwise::binary(site, kind),
        Op::Compare { kind } => elementwise::compare(site, kind),
        Op::LeakyRelu { alpha } => site.same("LEAKY_RELU", float("alpha", alpha)),
        Op::Elu { alpha: 1.0 } => site.same("ELU", none),
        Op::Clip => elementwise::clip(site),
        Op::Where => site.same("SELECT_V2", none),
        Op::Cast { to } => elementwise::cast(site, to),
        Op::Bitcast { .. } => site.same("BITCAST", none),

        Op::Quantize { to, .. } => borders::quantize(site, to),
        Op::Dequantize { .. } => borders::dequantize(site),

        Op::MatMul => layers::matmul(site),
        Op::Gemm { transpose_b, .. } => layers::dense(site, transpose_b, false),
        Op::Conv { ref window, groups } => layers::conv(site, window, groups),
        Op::ConvTranspose {
            ref window,
            groups: 1,
            ref output_padding,
            ref output_shape,
        } => layers::conv_transpose(site, window, output_padding, !output_shape.is_empty()),
        Op::Pool {
            kind,
            ref kernel,
            ref window,
            ..
        } => layers::pool(site, kind, kernel, window),
        Op::Resize { .. } => resizing::write(site, op),
        Op::Softmax { log: true, .. } => site.same("LOG_SOFTMAX", none),
        Op::Softmax { log: false, .. } => site.same("SOFTMAX", float("beta", 1.0)),
        Op::RmsNorm { epsilon, .. } => site.same("RMS_NORM", float("epsilon", epsilon)),
        Op::GroupNorm {
            groups: None,
            epsilon,
            ..
        } => site.same("INSTANCE_NORM", float("epsilon", epsilon)),
        Op::Reduce {
            kind,
            keep_dims,
            empty_is_none,
        } => layers::reduce(site, kind, keep_dims, empty_is_none),
        Op::ArgReduce {
            kind,
            axis,
            last: false,
            ..
        } => layers::arg_reduce(site, kind, axis),
        Op::CumSum { exclusive, reverse } => layers::cumsum(site, exclusive, reverse),

        Op::Shape {
            start: 0,
            end: None,
        } => site.same("SHAPE", options([("out_type", INT64)])),
        Op::Reshape { .. } | Op::Flatten { .. } | Op::Squeeze | Op::Unsqueeze => {
            reshaping::reshape(site, op)
        }
        Op::Expand => reshaping::expand(site),
        Op::Transpose { ref perm } => movement::transpose(site, perm.as_deref()),
        Op::Tile => movement::with_indices(site, "TILE", none),
        Op::Concat { axis } => site.same("CONCATENATION", options([("axis", axis)])),
        Op::Split { axis } => return movement::split(site, axis),
        Op::TopK {
            axis,
            largest: true,
        } => return movement::top_k(site, axis),
        Op::Slice => movement::slice(site),
        Op::Pad { mode } => movement::pad(site, mode),
        Op::DepthToSpace { block, order, .. } | Op::SpaceToDepth { block, order, .. }
            if order == BlockOrder::DepthColumnRow =>
        {
            site.same(
                &op.name().to_uppercase(),
                options([("block_size", block as i64)]),
            )
        }
        Op::ReverseSequence {
            batch_axis,
            time_axis,
        } => {
            let axes = options([
                ("batch_dim", batch_axis as i64),
                ("seq_dim", time_axis as i64),
            ]);
            movement::with_indices(site, "REVERSE_SEQUENCE", axes)
        }
        Op::Gather { axis } => movement::gather(site, axis),
        Op::GatherNd { batch_dims: 0 } => movement::with_indices(site, "GATHER_ND", none),
        Op::Fill { ref value } => movement::fill(site, value),
        Op::Range => movement::range(site),
        Op::SparseToDense => site.same("SPARSE_TO_DENSE", none),

        Op::Composite { .. } | Op::Opaque { .. } => return verbatim::write(site, has_effect),
        Op::ReadVariable { ref variable } => {
            Ok(state::read(site.draft, variable, site.result().clone()))
        }
        Op::AssignVariable { ref variable } => {
            state::assign(site.input(0)?, site.draft, variable)?;
            return Ok(Vec::new());
        }
        Op::Call { .. } => inexpressible!("a call must be inlined before it is written"),

        // What the arms above, the expansions and the writer of subgraphs leave of these has no counterpart.
        Op::Elu { .. }
        | Op::HardSigmoid { .. }
        | Op::ConvTranspose { .. }
        | Op::GlobalPool { .. }
        | Op::GroupNorm { .. }
        | Op::LayerNorm { .. }
        | Op::ArgReduce { .. }
        | Op::TopK { .. }
        | Op::Shape { .. }
        | Op::Size
        | Op::DepthToSpace { .. }
        | Op::SpaceToDepth { .. }
        | Op::GatherNd { .. }
        | Op::If
        | Op::Loop => unsupported(site),

        Op::Einsum { .. }
        | Op::Attention { .. }
        | Op::Det
        | Op::Recurrent { .. }
        | Op::Dft { .. }
        | Op::GridSample { .. }
        | Op::RoiAlign { .. }
        | Op::BatchNorm { .. }
        | Op::Lrn { .. }
        | Op::Cumulate { .. }
        | Op::Trilu { .. }
        | Op::GatherElements { .. }
        | Op::ScatterElements { .. }
        | Op::ScatterNd { .. }
        | Op::NonZero
        | Op::Compress { .. }
        | Op::Unique { .. }
        | Op::Lookup
        | Op::NonMaxSuppression { .. }
        | Op::Forest { .. }
        | Op::JoinText
        | Op::SplitText { .. }
        | Op::ChangeCase { .. }
        | Op::MatchText { .. }
        | Op::CountGrams { .. }
        | Op::Tokenize { .. }
        | Op::Hash { .. }
        | Op::RoutedMatMul
        | Op::DequantizeLevels { .. }
        | Op::MapEntries
        | Op::OneHot { .. }
        | Op::Random { .. }
        | Op::DynamicQuantize
        | Op::MatMulInteger
        | Op::ConvInteger { .. }
        | Op::MakeSequence { .. }
        | Op::SequenceInsert
        | Op::SequenceErase
        | Op::SequenceAt
        | Op::SequenceLength
        | Op::SplitToSequence { .. }
        | Op::ConcatFromSequence { .. }
        | Op::MakeMaps
        | Op::MakeOptional
        | Op::HasValue
        | Op::Unwrap
        | Op::Scan { .. } => unsupported(site),
    };
    Ok(vec![result?])
}

fn unsupported(site: &Site<'_>) -> Result<Id> {
    inexpressible!("{} has no such operator", site.dialect)
}
