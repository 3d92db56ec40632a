//! Operators whose results are too many to check by eye, against what ONNX Runtime 1.32 gave for the same operands.

use tenfold_ir::{Module, RunContext, validate};

use super::{run, through_onnx};

/// The operator, its operands, its attributes, how many outputs it has, and of all their elements `y[i]` the number and
/// the sum of `y[i] * cos(i)`. The operand `~[2, 3]` stands for floats of that shape, and
/// `~u8[2, 3]` or `~i8[2, 3]` for bytes.
type Case = (&'static str, &'static str, &'static str, usize, usize, f64);

#[rustfmt::skip]
const STANDARD: &[Case] = &[
    ("GridSample", "~[1, 2, 3, 4], ~[1, 2, 3, 2]", "", 1, 12, -1.78881),
    ("GridSample", "~[1, 1, 3, 4], ~[1, 2, 3, 2]", r#"mode: "cubic", padding_mode: "reflection""#, 1, 6, -2.21124),
    ("GridSample", "~[1, 1, 2, 3, 4], ~[1, 2, 1, 3, 3]",
        r#"mode: "nearest", padding_mode: "border", align_corners: 1"#, 1, 6, 0.12477),
    ("AffineGrid", "~[2, 2, 3], [2, 1, 3, 4]", "", 1, 48, 0.25017),
    ("RoiAlign", "~[2, 2, 5, 6], f32[2, 4] [0, 1, 4, 3, -2, 0, 9, 2], [1, 0]",
        "output_height: 2, output_width: 3", 1, 24, 3.33105),
    ("RoiAlign", "~[1, 1, 5, 6], f32[1, 4] [0, 1, 4, 3], [0]", r#"mode: "max", sampling_ratio: 2"#, 1, 1, 0.60000),
    ("MaxRoiPool", "~[1, 2, 5, 6], f32[2, 5] [0, 1, 0, 4, 3, 0, 4, 3, 12, 9]", "pooled_shape: [2, 3]", 1, 24, 1.30595),
    ("DeformConv", "~[1, 2, 3, 3], ~[2, 2, 2, 2], ~[1, 16, 2, 2], ~[2], ~[1, 8, 2, 2]",
        "offset_group: 2", 1, 8, -0.50700),
    ("Col2Im", "~[1, 4, 6], [3, 4], [2, 2]", "pads: [0, 1, 0, 1], strides: [1, 2]", 1, 12, -3.19952),
    ("MaxUnpool", "~[1, 1, 2], i64[1, 1, 2] [1, 2]", "kernel_shape: [2], strides: [2]", 1, 4, 0.57387),
    ("CenterCropPad", "~[5, 2], [2, 5]", "", 1, 10, 1.98826),
    ("NonMaxSuppression", "~[2, 6, 4], ~[2, 2, 6], [3], [0.1], [-0.6]", "", 1, 33, 7.36393),
    ("DFT", "~[2, 15, 2]", "inverse: 1", 1, 60, 0.57534),
    ("DFT", "~[1, 4, 3, 2], 6, 1", "inverse: 1, onesided: 1", 1, 18, 1.51007),
    ("STFT", "~[1, 40, 1], 7, ~[18]", "", 1, 80, -16.17223),
    ("HammingWindow", "7", "periodic: 0", 1, 7, -1.38541),
    ("BlackmanWindow", "6", "", 1, 6, -1.55685),
    ("MelWeightMatrix", "3, 32, 8000, 100.0, 3900.0", "", 1, 51, -0.67924),
    ("Det", "~[2, 3, 3]", "", 1, 2, 1.07057),
    ("Unique", "~[14]", "", 4, 35, 1.29840),
    ("Einsum", "~[2, 3, 4], ~[4, 2, 3]", r#"equation: "...ij,jkl->...lik""#, 1, 36, 1.63047),
    ("Einsum", "~[2, 1], ~[3, 4]", r#"equation: "ij,jk->ik""#, 1, 8, 2.24745),
    ("TopK", "~[2, 90], [3]", "", 2, 12, -4.47264),
    ("TfIdfVectorizer", "i64[2, 4] [1, 2, 1, 2, 2, 7, 1, 1]",
        "mode: \"TFIDF\", min_gram_length: 1, max_gram_length: 2, max_skip_count: 1, ngram_counts: [0, 1], \
         ngram_indexes: [2, 0, 1], pool_int64s: [1, 1, 2, 2, 1], weights: [0.5, 2.0, 3.0]", 1, 6, 3.52749),
    ("LSTM", "~[3, 2, 2], ~[2, 8, 2], ~[2, 8, 2], ~[2, 16], i32[2] [3, 2], _, _, ~[2, 6]",
        r#"hidden_size: 2, direction: "bidirectional", input_forget: 1"#, 3, 40, -1.24122),
    ("GRU", "~[3, 1, 2], ~[1, 6, 2], ~[1, 6, 2], ~[1, 12]",
        r#"hidden_size: 2, activations: ["HardSigmoid", "Relu"], activation_alpha: [0.3], activation_beta: [0.4]"#, 2, 8, -0.03486),
    ("SimplifiedLayerNormalization", "~[2, 4], ~[4]", "epsilon: 0.1", 2, 10, -2.31296),
];

/// In operator set 8.
#[rustfmt::skip]
const WITHDRAWN: &[Case] = &[
    ("Affine", "~[3]", "alpha: 2.0, beta: 0.5", 1, 3, 0.11496),
    ("Scale", "~[3]", "scale: 2.0", 1, 3, -0.44712),
    ("ScaledTanh", "~[3]", "alpha: 2.0, beta: 0.5", 1, 3, -0.17915),
    ("ParametricSoftplus", "~[3]", "alpha: 2.0, beta: 0.5", 1, 3, 1.44425),
    ("ImageScaler", "~[1, 2, 1, 2]", "scale: 2.0, bias: [1.0, -1.0]", 1, 4, 0.91534),
    ("Crop", "~[1, 1, 4, 5]", "border: [1, 2, 1, 0]", 1, 6, -2.44032),
    ("Crop", "~[1, 1, 4, 5]", "border: [2, 1, 0, 0], scale: [2, 1]", 1, 2, 0.38388),
    ("DynamicSlice", "~[2, 4], [1], [-1], [1]", "", 1, 4, 0.14298),
    ("MeanVarianceNormalization", "~[2, 2, 1, 3]", "", 1, 12, -0.20295),
    ("MeanVarianceNormalization", "~[2, 2, 1, 3]", "across_channels: 1, normalize_variance: 0", 1, 12, 0.66373),
    ("BatchNormalization", "~[2, 2, 2], ~[2, 2], ~[2, 2], ~[2, 2], f32[2, 2] [1, 2, 3, 4]",
        "spatial: 0", 1, 8, 0.97432),
    ("BatchNormalization", "~[2, 2, 2], ~[2], ~[2], ~[2], [1.0, 2.0]", "momentum: 0.75", 5, 16, -2.94772),
];

#[rustfmt::skip]
const MICROSOFT: &[Case] = &[
    ("Attention", "~[2, 3, 4], ~[4, 12], ~[12], i32[4] [3, 2, 1, 0]", "num_heads: 2", 1, 24, -7.20413),
    ("Attention", "~[1, 2, 4], ~[4, 12], ~[12], _, ~[2, 1, 2, 3, 2]",
        "num_heads: 2, unidirectional: 1", 2, 48, 2.10497),
    ("QAttention", "u8[1, 2, 2] [3, 9, 1, 4], i8[2, 6] [1, -2, 3, 0, 5, -1, 2, 2, -3, 1, 0, 4], ~[6], 0.5, 0.25, _, u8[] 2",
        "num_heads: 1", 1, 4, -1.42516),
    ("MultiHeadAttention", "~[2, 2, 4], ~[2, 3, 4], ~[2, 3, 2], ~[10], i32[2, 3] [1, 0, 1, 1, 1, 0]",
        "num_heads: 2", 1, 8, 1.90076),
    ("MultiHeadAttention", "~[1, 2, 4], ~[1, 2, 4], ~[1, 2, 4], _, _, ~[1, 1, 2, 5], ~[1, 2, 3, 2], ~[1, 2, 3, 2]",
        "num_heads: 2, unidirectional: 1", 3, 48, 2.06018),
    ("GroupQueryAttention", "~[2, 1, 64], _, _, ~[2, 1, 3, 16], ~[2, 1, 3, 16], i32[2] [3, 1], i32[] 4, ~[4, 8], ~[4, 8]",
        "num_heads: 2, kv_num_heads: 1, do_rotary: 1", 3, 320, 7.64856),
    ("GroupQueryAttention", "~[1, 3, 16], ~[1, 3, 8], ~[1, 3, 8], _, _, i32[1] [2], i32[] 3",
        "num_heads: 2, kv_num_heads: 1, local_window_size: 2, softcap: 1.5, smooth_softmax: 1", 3, 96, 0.46218),
    ("RotaryEmbedding", "~[1, 2, 12], [1], ~[3, 2], ~[3, 2]",
        "num_heads: 2, rotary_embedding_dim: 4, interleaved: 1", 1, 24, 1.99977),
    ("SkipLayerNormalization", "~[1, 2, 4], ~[2, 4], ~[4], ~[4], ~[4]", "", 1, 8, -0.34412),
    ("SkipSimplifiedLayerNormalization", "~[1, 2, 4], ~[1, 2, 4], ~[4], ~[4]", "", 1, 8, 0.70019),
    ("EmbedLayerNormalization", "i32[1, 2] [2, 0], i32[1, 2] [0, 1], ~[3, 4], ~[2, 4], ~[2, 4], ~[4], ~[4], i32[1, 2] [1, 0]",
        "", 3, 17, -4.29684),
    ("CDist", "~[2, 3], ~[4, 3]", r#"metric: "euclidean""#, 1, 8, 4.73656),
    ("CDist", "~[2, 3], ~[4, 3]", r#"metric: "sqeuclidean""#, 1, 8, 12.53756),
    ("FastGelu", "~[2, 3], ~[3]", "", 1, 6, -1.45151),
    ("BiasGelu", "~[2, 3], ~[3]", "", 1, 6, -1.45153),
    ("QuickGelu", "~[5]", "", 1, 5, -1.13345),
    ("FusedMatMul", "~[3, 2, 4], ~[2, 2, 4]", "transBatchA: 1, transB: 1, alpha: 0.5", 1, 12, -2.23899),
    ("FusedConv", "~[1, 2, 3, 3], ~[2, 2, 2, 2], ~[2], ~[1, 2, 2, 2]", r#"activation: "Relu""#, 1, 8, 3.33911),
    ("FusedGemm", "~[2, 3], ~[3, 2], ~[2]", r#"activation: "LeakyRelu", activation_alpha: 0.5"#, 1, 4, -0.53428),
    ("GatherBlockQuantized", "u8[2, 8] [1, 2, 3, 4, 5, 6, 7, 8, 250, 17, 33, 99, 0, 128, 77, 200], [1, 0], ~[2, 1], u8[2, 1] [3, 9]",
        "block_size: 16", 1, 32, -15.43331),
    ("DynamicQuantizeMatMul", "~[2, 2], i8[2, 2] [1, -2, 3, 4], ~[2], _, ~[2]", "", 1, 4, -4.95849),
    ("MatMulIntegerToFloat", "u8[1, 2] [3, 9], i8[2, 2] [1, -2, 3, 4], 0.5, ~[2], u8[] 4", "", 1, 2, 0.63400),
    ("QGemm", "u8[1, 2] [3, 9], 0.5, u8[] 4, i8[2, 2] [1, -2, 3, 4], 0.25, i8[] 0, i32[2] [5, -7]",
        "transB: 1", 1, 2, -0.07462),
    ("QLinearAdd", "u8[2] [3, 200], 0.05, u8[] 120, u8[2] [141, 9], 0.04, u8[] 100, 0.1, u8[] 128",
        "", 1, 2, 157.31990),
    ("QLinearSigmoid", "u8[2] [90, 200], 0.05, u8[] 120, 0.04, u8[] 100", "", 1, 2, 172.53779),
    ("QLinearGlobalAveragePool", "u8[1, 1, 2, 2] [90, 200, 131, 140], 0.05, u8[] 120, 0.04, u8[] 100",
        "channels_last: 1", 1, 2, 175.52897),
    ("QLinearConcat", "0.04, u8[] 100, u8[1] [77], 0.05, u8[] 120, u8[1] [9], 0.04, u8[] 100",
        "axis: 0", 1, 2, 50.86272),
    ("MatMulNBits", "~[2, 32], ~u8[3, 2, 8], ~[3, 2], ~[3, 2]",
        "K: 32, N: 3, block_size: 16, weight_prepacked: 0", 1, 6, 79.61315),
    ("MatMulNBits", "~[1, 16], ~u8[2, 1, 4], ~[2, 1], ~u8[2, 1]",
        "K: 16, N: 2, block_size: 16, bits: 2", 1, 2, 0.71320),
    ("MatMulNBits", "~[1, 32], ~u8[2, 2, 8], ~[2, 2], _, i32[32] [0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1]",
        "K: 32, N: 2, block_size: 16", 1, 2, 19.31940),
    ("MatMulBnb4", "~[2, 24], ~u8[24], ~[3]", "K: 24, N: 2, block_size: 16, quant_type: 1", 1, 4, 2.11427),
    ("MatMulBnb4", "~[2, 7], ~u8[11], ~[2]", "K: 7, N: 3, block_size: 16, quant_type: 0", 1, 6, -1.66146),
    ("MatMulInteger16", "i16[1, 2] [300, -2], i16[2, 2] [1, 200, -3, 4]", "", 1, 2, 32719.81593),
    ("GatherBlockQuantized", "~u8[2, 8], [1, 2, -2], ~[2, 1]", "block_size: 16", 1, 48, 3.86892),
    ("MoE", "~[3, 4], ~[3, 3], ~[3, 6, 4], ~[3, 6], ~[3, 4, 3], ~[3, 4]",
        r#"activation_type: "swiglu", swiglu_fusion: 1, k: 2, swiglu_limit: 1.0, activation_beta: 1.0"#, 1, 12, 0.81442),
    ("MoE", "~[1, 2, 4], f32[2, 3] [1, 1, 1, 2, 2, 0], ~[3, 2, 4], _, ~[3, 4, 2]",
        r#"activation_type: "gelu", normalize_routing_weights: 1"#, 1, 8, -2.91194),
    ("QMoE", "~[2, 4], ~[2, 3], ~u8[3, 4, 2], ~[3, 4], _, ~u8[3, 4, 1], ~[3, 4], ~[3, 4], _, _, _, ~u8[3, 2], ~u8[3, 2]",
        r#"activation_type: "swiglu", swiglu_fusion: 1, k: 2, swiglu_limit: 1.0"#, 1, 8, 2.68320),
    ("QMoE", "~[2, 4], ~[2, 3], ~u8[3, 4, 1], ~[3, 4], _, ~u8[3, 4, 1], ~[3, 4], _, _, _, _, _, _, _, ~[2, 3]",
        r#"expert_weight_bits: 2, k: 2, activation_type: "silu""#, 1, 8, 0.63975),
    ("MoEGroupRouter", "~[2, 6], ~[6]", "top_k: 2, n_group: 3, topk_group: 2, router_sentinel: -9.0", 1, 12, 13.92259),
    ("DynamicQuantizeLSTM", "~[3, 1, 4], ~i8[2, 4, 8], ~i8[2, 2, 8], ~[2, 16], _, _, _, _, [0.011, 0.02], i8[2] [0, 0], [0.02, 0.013], i8[2] [0, 0]",
        r#"hidden_size: 2, direction: "bidirectional""#, 3, 20, -0.30748),
    ("QEmbedLayerNormalization", "i32[1, 2] [2, 0], _, ~u8[3, 4], ~u8[2, 4], _, ~u8[4], ~u8[4], _, 0.02, 0.03, _, 0.01, 0.02, u8[] 9, u8[] 99, _, u8[] 0, u8[] 70",
        "", 2, 9, 1.80063),
    ("QLinearConv", "~u8[1, 3, 3, 2], 0.02, u8[] 120, ~i8[2, 2, 2, 2], [0.01, 0.02], i8[2] [0, 0], 0.1, u8[] 128",
        "channels_last: 1", 1, 8, 250.97066),
    ("NhwcMaxPool", "~u8[1, 3, 3, 2]", "kernel_shape: [2, 2]", 1, 8, 138.24735),
    ("GroupQueryAttention", "~[1, 1, 16], ~[1, 1, 8], ~[1, 1, 8], ~i8[1, 1, 2, 8], ~i8[1, 1, 2, 8], i32[1] [2], i32[] 3, _, _, _, _, _, [0.021], [0.033]",
        r#"num_heads: 2, kv_num_heads: 1, k_quant_type: "PER_TENSOR", v_quant_type: "PER_TENSOR", kv_cache_bit_width: 8"#, 3, 64, 164.41949),
    ("GroupQueryAttention", "~[1, 1, 16], ~[1, 1, 8], ~[1, 1, 8], ~u8[1, 1, 2, 4], ~u8[1, 1, 2, 4], i32[1] [2], i32[] 3, _, _, _, _, _, [0.21], [0.33]",
        r#"num_heads: 2, kv_num_heads: 1, k_quant_type: "PER_TENSOR", v_quant_type: "PER_TENSOR", kv_cache_bit_width: 4"#, 3, 40, -2.82973),
    ("GroupQueryAttention", "~[1, 2, 16], ~[1, 2, 8], ~[1, 2, 8], ~[1, 1, 3, 8], ~[1, 1, 3, 8], i32[1] [6], i32[] 7",
        "num_heads: 2, kv_num_heads: 1, sliding_window_cache: 1, local_window_size: 3", 3, 80, -0.48132),
    ("GroupQueryAttention", "~[2, 2, 16], ~[2, 2, 8], ~[2, 2, 8], ~[2, 1, 4, 8], ~[2, 1, 4, 8], i32[2] [2, 3], i32[] 4, _, _, _, _, _, _, _, _, _, i32[2] [1, 2]",
        "num_heads: 2, kv_num_heads: 1", 3, 192, 6.90373),
    ("GroupQueryAttention", "~[1, 2, 16], ~[1, 2, 8], ~[1, 2, 8], _, _, i32[1] [1], i32[] 2",
        "num_heads: 2, kv_num_heads: 1, qk_output: 1, qk_norm_epsilon: 0.5", 4, 72, -5.48271),
    ("MultiHeadAttention", "~[1, 2, 4], ~[1, 3, 4], ~[1, 3, 4]", "num_heads: 2", 4, 44, 1.32029),
    ("DecoderMaskedMultiHeadAttention", "~[2, 1, 4], ~[2, 1, 4], ~[2, 1, 4], _, _, ~[2, 1, 4, 4], ~[2, 1, 4, 4], i32[1] [2], i32[1] [2], i32[1, 2, 4] [1, 0, 0, 0, 1, 1, 0, 0]",
        "num_heads: 1, past_present_share_buffer: 1", 3, 72, 7.88009),
    ("SparseAttention", "~[1, 1, 16], ~[1, 1, 8], ~[1, 1, 8], ~[1, 1, 32, 8], ~[1, 1, 32, 8], i32[2, 3] [0, 1, 2, 0, 1, 3], i32[2, 3] [0, 1, -1, 0, 0, 1], i32[] 32, i32[1] [32]",
        "num_heads: 2, kv_num_heads: 1, sparse_block_size: 16", 3, 528, 0.97321),
    ("MRotaryEmbedding", "~[1, 2, 8], i64[3, 1, 2] [0, 1, 2, 0, 1, 2], ~[3, 4], ~[3, 4]",
        "num_heads: 1, mrope_section: [2, 1, 1], mrope_layout: 1, scale: 1.5", 1, 16, 3.50616),
    ("LinearAttention", "~[1, 2, 2], ~[1, 2, 2], ~[1, 2, 6], ~[1, 2, 2, 3], ~[1, 2, 2], ~[1, 2, 2]",
        "q_num_heads: 1, kv_num_heads: 2", 2, 24, 8.49196),
    ("LinearAttentionGate", "~[1, 2, 3], ~[3], ~[3], ~[1, 2, 3]", "", 2, 12, -0.73394),
    ("GatedDeltaNet", "~[3, 1, 2], ~[3, 1, 2], ~[3, 2, 3], i32[3] [0, 1, 3], ~[3, 2], ~[3, 2], ~[2, 2, 3, 2], ~[2], ~[2]",
        r#"qk_l2_norm: 1, gate_activation: "softplus", beta_activation: "sigmoid""#, 2, 42, -0.18530),
    ("GatedDeltaNet", "~[2, 10], _, _, _, ~[2, 2, 2], ~[2, 2], ~[1, 2, 3, 2], ~[2], ~[4]",
        r#"gate_activation: "kda""#, 2, 24, 0.45235),
    ("CausalConvWithState", "~[1, 3, 2], ~[2, 1, 2], ~[2], ~[1, 2, 2]",
        r#"channels_last: 1, dilation: 2, activation: "silu""#, 2, 10, 0.11746),
    ("VarlenCausalConvWithState", "~[4, 2], ~[2, 1, 3], i32[3] [0, 1, 4], _, ~[2, 2, 2]", "", 2, 16, 0.56321),
    ("DynamicTimeWarping", "~[4, 6]", "", 1, 16, 4.82748),
    ("NGramHashMapping", "i64[1, 5] [3, 0, 2, 4, 1], [7, 11, 13], [5, 17], _, [0, 5], 2, i32[1, 5] [0, 1, 1, 1, 1]",
        "max_ngram_size: 3, n_head_per_ngram: 1, pad_id: 0, reset_on_eos: 1", 2, 12, -14.16253),
    ("GatedDeltaNet", "~[3, 1, 2], ~[3, 1, 2], ~[3, 2, 3], _, ~[3, 2], ~[3, 2], ~[1, 2, 3, 2], _, _, i32[1] [2]",
        "qk_l2_norm: 1, state_update_capacity: 2", 3, 50, -1.71549),
    ("VarlenCausalConvWithState", "~[4, 2], ~[2, 1, 3], i32[3] [0, 1, 4], _, ~[2, 2, 2], i32[2] [2, 2]",
        "state_update_capacity: 3", 3, 28, 0.05628),
    ("GatedAdd", "~[2, 3], ~[2, 3], ~[2, 1]", "", 1, 6, -1.58478),
    ("GatedRMSNorm", "~[2, 6], ~[3], ~[2, 6]", "", 1, 12, 1.46856),
    ("ScaledSiLU", "~[4]", "alpha: 0.5", 1, 4, -0.29494),
    ("EngramGate", "~[1, 1, 2, 3], ~[1, 1, 2, 3], ~[1, 1, 3], ~[2, 3], ~[2, 3], ~[2, 3]", "", 2, 12, 1.22712),
    ("BranchwiseRMSNorm", "~[2, 6], ~[6]", "num_branches: 2", 1, 12, -0.41817),
    ("HyperConnectionPreMix", "~[2, 2, 3], ~[2, 2]", "reduction_scale: 0.5", 1, 6, -0.19048),
    ("HyperConnectionPostMix", "~[1, 6], ~[1, 3], ~[1, 2], ~[1, 2, 2]", "num_branches: 2", 1, 6, -1.31023),
    ("FusedGemm", "~[2, 3], ~[3, 2]",
        r#"activation: "Selu", activation_alpha: 1.5, activation_gamma: 1.25"#, 1, 4, 0.14464),
    ("TransposeMatMul", "~[2, 3], ~[4, 3]", "transB: 1", 1, 8, -2.63049),
    ("CropAndResize", "~[2, 1, 3, 4], f32[2, 4] [0, 0.2, 1, 0.9, 0.7, 0.5, 0.1, 1.5], i32[2] [1, 0], i32[2] [2, 3]",
        "extrapolation_value: 2.0", 1, 12, -1.45189),
    ("ConvTransposeWithDynamicPads", "~[1, 1, 3], ~[1, 2, 3], [1, 0]", "strides: [2]", 1, 12, 0.67240),
    ("Inverse", "f32[3, 3] [0, 1, 2, 1, 0, 3, 4, -3, 8]", "", 1, 9, -1.15221),
    ("UnfoldTensor", "~[5, 2]", "dim: 0, size: 3, step: 2", 1, 12, 0.09969),
    ("ExpandDims", "~[2, 2], i32[] -1", "", 1, 4, -1.01555),
    ("GatherND", "~[2, 3], i32[1, 2] [1, 2]", "", 1, 1, 1.20000),
    ("Range", "2, 5", "", 1, 3, 1.95632),
    ("Pad", "~[2], i64[1, 2] [1, 2], [3.0]", "", 1, 5, -1.35704),
    ("Trilu", "~[2, 3], 1", "upper: 0", 1, 6, -0.69870),
    ("Unique", "~[14]", "", 3, 28, -7.16444),
    ("GridSample", "~[1, 1, 3, 4], ~[1, 2, 3, 2]", r#"mode: "bilinear""#, 1, 6, -0.98748),
];

#[rustfmt::skip]
const ML: &[Case] = &[
    ("TreeEnsembleRegressor", "~[4, 2]",
        "nodes_treeids: [0, 0, 0, 1], nodes_nodeids: [0, 1, 2, 0], nodes_featureids: [1, 0, 0, 0], nodes_values: \
         [0.1, 0.0, 0.0, 0.0], nodes_modes: [\"BRANCH_LT\", \"LEAF\", \"LEAF\", \"LEAF\"], nodes_truenodeids: [1, \
         0, 0, 0], nodes_falsenodeids: [2, 0, 0, 0], target_treeids: [0, 0, 1], target_nodeids: [1, 2, 0], \
         target_ids: [0, 1, 0], target_weights: [1.0, 2.0, 4.0], n_targets: 2, aggregate_function: \"MIN\", \
         base_values: [0.5, 0.0]", 1, 8, 1.10185),
    ("TreeEnsembleClassifier", "f32[3, 2] [0, 1, 0, -1, 0, nan]",
        "nodes_treeids: [0, 0, 0, 1], nodes_nodeids: [0, 1, 2, 0], nodes_featureids: [1, 0, 0, 0], nodes_values: \
         [0.1, 0.0, 0.0, 0.0], nodes_modes: [\"BRANCH_LT\", \"LEAF\", \"LEAF\", \"LEAF\"], nodes_truenodeids: [1, \
         0, 0, 0], nodes_falsenodeids: [2, 0, 0, 0], nodes_missing_value_tracks_true: [1, 0, 0, 0], class_treeids: \
         [0, 0, 1], class_nodeids: [1, 2, 0], class_ids: [0, 0, 0], class_weights: [-1.0, 2.0, 0.5], \
         classlabels_int64s: [0, 1], post_transform: \"LOGISTIC\"", 2, 9, 1.27425),
    ("TreeEnsembleClassifier", "~[4, 2]",
        "nodes_treeids: [0, 0, 0, 1], nodes_nodeids: [0, 1, 2, 0], nodes_featureids: [1, 0, 0, 0], nodes_values: \
         [0.1, 0.0, 0.0, 0.0], nodes_modes: [\"BRANCH_LT\", \"LEAF\", \"LEAF\", \"LEAF\"], nodes_truenodeids: [1, \
         0, 0, 0], nodes_falsenodeids: [2, 0, 0, 0], class_treeids: [0, 0, 1], class_nodeids: [1, 2, 0], class_ids: \
         [0, 2, 1], class_weights: [1.0, 2.0, 1.5], classlabels_int64s: [7, 8, 9], post_transform: \"SOFTMAX\"", 2, 16, -0.14947),
    ("LinearClassifier", "~[3, 2]",
        "coefficients: [1.0, -1.0, 0.5, 2.0], intercepts: [0.1, 0.2], classlabels_ints: [3, 4], post_transform: \
         \"SOFTMAX_ZERO\"", 2, 9, 3.30537),
    ("LinearRegressor", "f32[2, 1] [0.2, 0.9]", r#"coefficients: [1.0], post_transform: "PROBIT""#, 1, 2, -0.14924),
    ("SVMClassifier", "~[3, 2]",
        "classlabels_ints: [4, 5, 6], vectors_per_class: [1, 1, 1], support_vectors: [1.0, 0.0, -1.0, 0.5, 0.0, \
         -1.0], coefficients: [1.0, -1.0, -0.5, 0.5, 1.0, -1.0], rho: [0.1, -0.2, 0.3], kernel_params: [0.5, 1.0, \
         2.0], kernel_type: \"POLY\"", 2, 12, 5.96745),
    ("SVMClassifier", "~[3, 2]",
        "classlabels_ints: [4, 5, 6], vectors_per_class: [1, 1, 1], support_vectors: [1.0, 0.0, -1.0, 0.5, 0.0, \
         -1.0], coefficients: [1.0, -1.0, -0.5, 0.5, 1.0, -1.0], rho: [0.1, -0.2, 0.3], kernel_params: [0.5, 1.0, \
         2.0], kernel_type: \"RBF\", prob_a: [-2.0, -1.0, -3.0], prob_b: [0.1, 0.0, -0.2]", 2, 12, 6.07550),
    ("SVMRegressor", "~[3, 2]",
        "n_supports: 2, support_vectors: [1.0, 0.0, -1.0, 0.5], coefficients: [1.0, -2.0], rho: [0.1], kernel_type: \
         \"SIGMOID\", kernel_params: [0.5, 1.0, 0.0]", 1, 3, 0.11847),
    ("Scaler", "~[2, 2]", "offset: [1.0, 2.0], scale: [0.5, 3.0]", 1, 4, -0.89200),
    ("Normalizer", "~[2, 3]", r#"norm: "L2""#, 1, 6, -0.74300),
    ("Imputer", "f32[1, 2] [nan, 3]", "replaced_value_float: nan, imputed_value_floats: [7.0, 8.0]", 1, 2, 8.62091),
    ("Binarizer", "~[6]", "threshold: 0.25", 1, 6, -0.77612),
    ("ArrayFeatureExtractor", "~[2, 3], [2, 0]", "", 1, 4, 0.23281),
    ("FeatureVectorizer", "~[2, 3], ~[2, 1]", "inputdimensions: [2, 2]", 1, 8, 0.41505),
    ("OneHotEncoder", "[5, 9, 2]", "cats_int64s: [2, 5]", 1, 6, -0.11334),
    ("LabelEncoder", "[1.5, 2.0]", "keys_floats: [0.5, 1.5], values_int64s: [3, 4]", 1, 2, 3.45970),
];

/// The version of the standard operator set, and the domain.
type Origin = (i64, &'static str);

fn cases() -> impl Iterator<Item = (Origin, Case)> {
    let origins = [
        ((21, ""), STANDARD),
        ((8, ""), WITHDRAWN),
        ((21, "com.microsoft"), MICROSOFT),
        ((21, "ai.onnx.ml"), ML),
    ];
    origins
        .into_iter()
        .flat_map(|(origin, cases)| cases.iter().map(move |&case| (origin, case)))
}

fn text(domain: &str, (name, operands, attributes, outputs, ..): Case) -> String {
    let spelled = |(index, part): (usize, &str)| {
        let Some((ty, rest)) = part.split_once(']').filter(|_| index > 0) else {
            return part.into();
        };
        let (dtype, shape) = ty.split_once('[').unwrap();
        let sizes = shape.split(", ").map(|size| size.parse::<usize>().unwrap());
        let element = |at: usize| match (dtype, (at + 3 * index).pow(2) as i64) {
            ("u8", square) => (square % 251).to_string(),
            ("i8", square) => (square % 127 - 63).to_string(),
            (_, square) => format!("{:?}", (square % 13 - 6) as f32 / 5.0),
        };
        let elements: Vec<_> = (0..sizes.product()).map(element).collect();
        let dtype = if dtype.is_empty() { "f32" } else { dtype };
        format!("{dtype}[{shape}] [{}]{rest}", elements.join(", "))
    };
    let operands: String = operands.split('~').enumerate().map(spelled).collect();
    let results = ["a", "b", "c", "d", "e"][..outputs].join(", ");
    let node = format!(
        "opaque {operands} {{domain: {domain:?}, name: {name:?}, attributes: {{{attributes}}}}}"
    );
    format!(
        "opset \"com.microsoft\" 1; opset \"ai.onnx.ml\" 3; {results} = {node}; return {results}"
    )
}

#[test]
fn each_gives_the_recorded_result_and_is_written_back_as_one_node() {
    for ((opset, domain), case @ (name, .., len, expected)) in cases() {
        let (_, module) = through_onnx(opset, &text(domain, case));
        assert_eq!(
            tenfold_onnx::operator_counts(&module)
                .unwrap()
                .values()
                .sum::<usize>(),
            1,
            "{case:?}"
        );
        let again = tenfold_onnx::read_bytes(tenfold_onnx::to_bytes(&module).unwrap()).unwrap();
        let elements: Vec<f64> = run(&again, Vec::new())
            .into_iter()
            .flat_map(|(_, elements)| elements)
            .collect();
        let sum: f64 = elements
            .iter()
            .enumerate()
            .map(|(at, y)| y * (at as f64).cos())
            .sum();
        assert!(
            elements.len() == len && (sum - expected).abs() < 2e-4,
            "{name} gives {sum} for {case:?}: {elements:?}"
        );
    }
}

#[test]
fn operands_that_do_not_suit_are_refused_without_a_panic() {
    let cx = RunContext::default().with_memory_limit(1 << 24);
    let mut refused = 0;
    for ((opset, domain), case) in cases() {
        let source: Module = format!("opset \"\" {opset}; {}", text(domain, case))
            .parse()
            .unwrap();
        let graph = &source.functions[0].graph;
        let node = graph.producer(graph.outputs()[0]).unwrap();
        let odd_ones = [
            None,
            Some(tenfold_ir::Tensor::scalar(-1i64)),
            Some(tenfold_ir::Tensor::vector::<f32>(Vec::new())),
        ];
        for (index, odd) in (0..graph.node(node).inputs().len())
            .flat_map(|index| odd_ones.clone().map(|odd| (index, odd)))
        {
            let mut module = source.clone();
            let mut inputs = graph.node(node).inputs().to_vec();
            let graph = &mut module.functions[0].graph;
            inputs[index] = odd.map(|tensor| graph.add_constant(tensor));
            graph.set_inputs(node, &inputs);
            let read = tenfold_onnx::read_bytes(tenfold_onnx::to_bytes(&module).unwrap())
                .ok()
                .filter(|read| validate(read).is_empty());
            refused += usize::from(read.is_none_or(|read| {
                tenfold_ops::Evaluator::new(&read)
                    .run(Vec::new(), &cx)
                    .is_err()
            }));
        }
    }
    assert!(refused > 300, "only {refused} were refused");
}
