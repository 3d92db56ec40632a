//! Every operator that is read, and the function that translates it. Any other stays opaque.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use tenfold_ir::Op;

use super::call::{Call, Outcome};
use super::composites::{self, *};
use super::operators::{self, control, conversions, einsum, layers, recurrent, tensors, windows};
use super::{microsoft, ml, withdrawn};
use crate::names;

type Translate = fn(&mut Call<'_, '_>) -> Outcome;

/// The names that share a function are listed with spaces between them.
type Rows = &'static [(&'static str, Translate)];

const STANDARD: Rows = &[
    (
        "ArgMax ArgMin BitShift Compress Concat ConcatFromSequence ConstantOfShape CumSum DepthToSpace \
         DynamicQuantizeLinear Elu Expand Flatten Gather GatherElements GatherND Gelu HardSigmoid Identity LRN \
         LeakyRelu MatMul MatMulInteger Mod OneHot OptionalGetElement OptionalHasElement Range Reshape \
         ReverseSequence SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength \
         Shape Size SpaceToDepth SplitToSequence Squeeze Tile TopK Transpose Trilu Unsqueeze Where",
        operators::single,
    ),
    ("Constant", tensors::constant),
    ("Clip", tensors::clip),
    ("NonZero", tensors::non_zero),
    ("Pad", tensors::pad),
    ("Slice", tensors::slice),
    ("Split", tensors::split),
    ("Scatter ScatterElements ScatterND", tensors::scatter),
    (
        "RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
        tensors::random,
    ),
    ("Conv ConvInteger ConvTranspose", windows::conv),
    (
        "AveragePool GlobalAveragePool GlobalMaxPool MaxPool",
        windows::pool,
    ),
    ("Resize", |call| {
        if call.opset < 11 {
            windows::old_resize(call)
        } else {
            windows::resize(call)
        }
    }),
    ("Upsample", windows::old_resize),
    ("Gemm", layers::gemm),
    ("Einsum", einsum::einsum),
    ("LogSoftmax Softmax", layers::softmax),
    ("BatchNormalization", layers::batch_norm),
    ("LayerNormalization RMSNormalization", layers::trailing_norm),
    (
        "GroupNormalization InstanceNormalization",
        layers::group_norm,
    ),
    ("GRU LSTM RNN", recurrent::layer),
    ("Cast CastLike", conversions::cast),
    ("BitCast", conversions::bitcast),
    ("DequantizeLinear QuantizeLinear", conversions::quantization),
    ("If", control::branch),
    ("Loop", control::counted_loop),
    ("Scan", control::scan),
    ("Optional", control::optional),
    ("SequenceMap", control::sequence_map),
    ("Max Mean Min Sum", composites::variadic),
    ("Dropout", composites::dropout),
    ("Bernoulli", composites::bernoulli),
    ("Multinomial", composites::multinomial),
    ("EyeLike", composites::eye),
    (
        "Celu Expm1 GeGLU IsInf IsNaN Log1p Mish Selu Shrink Softsign SwiGLU Swish ThresholdedRelu",
        activations::translate,
    ),
    ("CenterCropPad", arrays::center_crop_pad),
    ("CumProd", arrays::running_product),
    ("Det", arrays::determinant),
    ("LogCumSumExp", arrays::running_log_sum),
    ("TensorScatter", arrays::tensor_scatter),
    ("Unique", arrays::unique),
    ("Attention", attention::attention),
    ("RotaryEmbedding", attention::rotary_embedding),
    ("MaxRoiPool", detection::max_roi_pool),
    ("NonMaxSuppression", detection::non_max_suppression),
    ("RoiAlign", detection::roi_align),
    ("AffineGrid", images::affine_grid),
    ("Col2Im", images::col2im),
    ("DeformConv", images::deform_conv),
    ("GridSample", images::grid_sample),
    ("MaxUnpool", images::max_unpool),
    (
        "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
        losses::likelihood,
    ),
    ("CausalConvWithState", mixers::causal_conv),
    ("GroupedMatMul", mixers::grouped_matmul),
    ("LinearAttention", mixers::linear_attention),
    ("DequantizePacked", blocks::dequantize),
    ("Pack", packing::pack),
    ("Unpack", packing::unpack),
    ("QLinearConv", quantized::conv),
    ("QLinearMatMul", quantized::matmul),
    ("BlackmanWindow HammingWindow HannWindow", signals::window),
    ("DFT", signals::dft),
    ("MelWeightMatrix", signals::mel_weights),
    ("STFT", signals::stft),
    ("GlobalLpPool LpPool", statistics::lp_pool),
    ("Hardmax", statistics::hardmax),
    ("LpNormalization", statistics::lp_normalization),
    ("MeanVarianceNormalization", statistics::mean_variance),
    ("RegexFullMatch", text::full_match),
    ("StringConcat", text::concat),
    ("StringNormalizer", text::normalizer),
    ("StringSplit", text::split),
    ("TfIdfVectorizer", text::tf_idf),
    ("Affine", withdrawn::affine),
    ("Crop", withdrawn::crop),
    ("DynamicSlice", withdrawn::dynamic_slice),
    ("ImageScaler", withdrawn::image_scaler),
    ("ParametricSoftplus ScaledTanh", withdrawn::activation),
    ("Scale", withdrawn::scale),
    // ONNX Runtime saves these where two of its providers meet.
    ("MemcpyFromHost MemcpyToHost", |call| call.add(Op::Identity)),
    // ONNX Runtime keeps this one of its own in the standard domain.
    ("SimplifiedLayerNormalization", microsoft::norms::simplified),
];

const MICROSOFT: Rows = &[
    ("Attention", microsoft::attention::self_attention),
    ("QAttention", microsoft::attention::quantized),
    ("MultiHeadAttention", microsoft::attention::multi_head),
    (
        "DecoderMaskedMultiHeadAttention",
        microsoft::attention::one_token,
    ),
    ("GroupQueryAttention", microsoft::group_query::group_query),
    ("SparseAttention", microsoft::group_query::sparse),
    ("RotaryEmbedding", microsoft::rotary::embedding),
    ("MRotaryEmbedding", microsoft::rotary::multimodal_embedding),
    ("LinearAttention", mixers::linear_attention),
    ("LinearAttentionGate", microsoft::state_space::gates),
    ("GatedDeltaNet", microsoft::state_space::gated_delta_net),
    ("CausalConvWithState", microsoft::state_space::causal_conv),
    (
        "VarlenCausalConvWithState",
        microsoft::state_space::ragged_causal_conv,
    ),
    ("MoE", microsoft::experts::mixture),
    ("QMoE", microsoft::experts::quantized_mixture),
    ("MoEGroupRouter", microsoft::experts::group_router),
    ("GatedAdd", microsoft::gated::add),
    ("GatedRMSNorm", microsoft::gated::norm),
    ("ScaledSiLU", microsoft::gated::scaled_silu),
    ("EngramGate", microsoft::gated::engram),
    ("BranchwiseRMSNorm", microsoft::gated::stream_norm),
    ("HyperConnectionPreMix", microsoft::gated::merge_streams),
    ("HyperConnectionPostMix", microsoft::gated::feed_streams),
    ("DynamicTimeWarping", microsoft::tokens::warp_time),
    ("NGramHashMapping", microsoft::tokens::hash_runs),
    ("NGramRepeatBlock", microsoft::tokens::block_repeats),
    ("Tokenizer", microsoft::text::tokenizer),
    ("MurmurHash3", microsoft::text::murmur_hash),
    (
        "ConvTransposeWithDynamicPads",
        microsoft::arrays::padded_conv_transpose,
    ),
    ("CropAndResize", microsoft::arrays::crop_and_resize),
    ("ExpandDims", microsoft::arrays::expand_dims),
    ("GatherND", microsoft::arrays::gather_nd),
    ("GridSample", images::grid_sample),
    ("Inverse", microsoft::arrays::inverse),
    ("NhwcMaxPool", microsoft::arrays::channels_last_max_pool),
    ("Pad", microsoft::arrays::pad),
    ("Range", microsoft::arrays::range),
    ("Trilu", microsoft::arrays::triangle),
    ("UnfoldTensor", microsoft::arrays::unfold),
    ("Unique", microsoft::arrays::unique),
    ("BiasGelu FastGelu Gelu", microsoft::fused::gelu),
    ("CDist", statistics::distances),
    ("QuickGelu", microsoft::fused::quick_gelu),
    ("FusedConv", microsoft::fused::conv),
    ("FusedGemm", microsoft::fused::gemm),
    ("FusedMatMul TransposeMatMul", microsoft::fused::matmul),
    ("EmbedLayerNormalization", microsoft::norms::embed),
    (
        "SkipLayerNormalization SkipSimplifiedLayerNormalization",
        microsoft::norms::skip,
    ),
    ("DequantizeLinear QuantizeLinear", conversions::quantization),
    ("MatMulNBits", microsoft::blocks::matmul),
    ("MatMulBnb4", microsoft::blocks::matmul_levels),
    ("MatMulInteger16", microsoft::integers::matmul_of_shorts),
    ("DynamicQuantizeLSTM", recurrent::quantized_lstm),
    (
        "QEmbedLayerNormalization",
        microsoft::norms::embed_quantized,
    ),
    ("QLinearConv", quantized::conv),
    ("DynamicQuantizeMatMul", microsoft::integers::dynamic_matmul),
    ("GatherBlockQuantized", microsoft::blocks::gather),
    ("MatMulIntegerToFloat", microsoft::integers::matmul_to_float),
    ("QGemm", microsoft::integers::gemm),
    ("QLinearAdd QLinearMul", microsoft::qlinear::binary),
    ("QLinearConcat", microsoft::qlinear::concat),
    ("QLinearWhere", microsoft::qlinear::select),
    (
        "QLinearAveragePool QLinearGlobalAveragePool QLinearLeakyRelu QLinearReduceMean QLinearSigmoid QLinearSoftmax",
        microsoft::qlinear::unary,
    ),
];

const ML: Rows = &[
    ("ArrayFeatureExtractor", ml::features::extractor),
    ("Binarizer", ml::features::binarizer),
    ("FeatureVectorizer", ml::features::vectorizer),
    ("Imputer", ml::features::imputer),
    ("Normalizer", ml::features::normalizer),
    ("Scaler", ml::features::scaler),
    ("CastMap", ml::maps::cast),
    ("DictVectorizer", ml::maps::vectorizer),
    ("CategoryMapper", ml::encoders::category_mapper),
    ("LabelEncoder", ml::encoders::label_encoder),
    ("OneHotEncoder", ml::encoders::one_hot),
    ("ZipMap", ml::encoders::zip_map),
    ("LinearClassifier", ml::linear::classifier),
    ("LinearRegressor", ml::linear::regressor),
    ("SVMClassifier", ml::svm::classifier),
    ("SVMRegressor", ml::svm::regressor),
    ("TreeEnsemble", ml::trees::ensemble),
    ("TreeEnsembleClassifier", ml::trees::classifier),
    ("TreeEnsembleRegressor", ml::trees::regressor),
];

const DOMAINS: &[(&str, Rows)] = &[
    ("", STANDARD),
    ("ai.onnx.ml", ML),
    (
        "ai.onnx.preview",
        &[("FlexAttention", mixers::flex_attention)],
    ),
    (
        "ai.onnx.preview.training",
        &[
            ("Adagrad", training::adagrad),
            ("Adam", training::adam),
            ("Momentum", training::momentum),
        ],
    ),
    (names::MICROSOFT, MICROSOFT),
];

static OPERATORS: LazyLock<BTreeMap<(&str, &str), Translate>> = LazyLock::new(|| {
    let elementwise = names::UNARY
        .iter()
        .map(|row| row.0)
        .chain(names::BINARY.iter().map(|row| row.0));
    let families = elementwise
        .chain(names::COMPARE.iter().map(|row| row.0))
        .chain(names::REDUCE.iter().map(|row| row.0));
    let mut all: BTreeMap<_, _> = families
        .map(|name| (("", name), operators::single as Translate))
        .collect();
    for &(domain, rows) in DOMAINS {
        for &(names, translate) in rows {
            all.extend(names.split(' ').map(|name| ((domain, name), translate)));
        }
    }
    all
});

pub fn find(domain: &str, operator: &str) -> Option<Translate> {
    OPERATORS.get(&(domain, operator)).copied()
}

/// The domain and the name of each operator that is read into ones that run, in order. The standard domain is empty.
pub fn known_operators() -> impl Iterator<Item = (&'static str, &'static str)> {
    OPERATORS.keys().copied()
}
