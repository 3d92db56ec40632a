"""What onnxsim's optimizers and keywords stand for here."""

from typing import Any

CONSTANT_FOLDS = ["fold_constants", "fold_dequantize", "fold_sparse_to_dense"]
_SHAPE_FOLDS = ["fold_shapes", "fix_reshape_targets", "share_shapes"]

# onnxsim's optimizers, each with the passes that do its work among their own. Those that are not listed cannot be
# skipped, since reading or writing a model does their work.
PASSES = {
    "eliminate_common_subexpression": ["merge_duplicates", "share_shapes"],
    "eliminate_consecutive_idempotent_ops": ["merge_pairs", "merge_reshapes", "remove_no_ops"],
    "eliminate_deadend": ["remove_dead"],
    "eliminate_identity": ["remove_no_ops", "merge_reshapes"],
    "eliminate_if_with_const_cond": ["inline_branches"],
    "eliminate_nop_cast": ["remove_no_ops", "merge_pairs"],
    "eliminate_nop_concat": ["remove_no_ops"],
    "eliminate_nop_expand": ["remove_no_ops"],
    "eliminate_nop_flatten": ["remove_no_ops", "merge_reshapes"],
    "eliminate_nop_monotone_argmax": [],
    "eliminate_nop_pad": ["remove_no_ops"],
    "eliminate_nop_reshape": ["remove_no_ops", "merge_reshapes"],
    "eliminate_nop_split": ["remove_no_ops"],
    "eliminate_nop_transpose": ["remove_no_ops", "merge_transposes", "merge_reshapes"],
    "eliminate_nop_with_unit": ["remove_no_ops"],
    "eliminate_shape_gather": _SHAPE_FOLDS,
    "eliminate_shape_op": _SHAPE_FOLDS,
    "eliminate_slice_after_shape": _SHAPE_FOLDS,
    "fuse_add_bias_into_conv": ["fold_affine"],
    "fuse_bn_into_conv": ["fold_affine"],
    "fuse_concat_into_reshape": ["fix_reshape_targets"],
    "fuse_consecutive_concats": ["merge_pairs"],
    "fuse_consecutive_log_softmax": ["fuse_softmax"],
    "fuse_consecutive_reduce_unsqueeze": ["merge_reductions"],
    "fuse_consecutive_slices": ["merge_slices"],
    "fuse_consecutive_squeeze_unsqueeze": ["merge_reshapes"],
    "fuse_consecutive_squeezes": ["merge_reshapes"],
    "fuse_consecutive_transposes": ["merge_transposes"],
    "fuse_consecutive_unsqueezes": ["merge_reshapes"],
    "fuse_matmul_add_bias_into_gemm": ["fuse_gemm"],
    "fuse_pad_into_conv": ["fold_padding"],
    "fuse_pad_into_pool": ["fold_padding"],
    "fuse_qkv": [],
    "fuse_transpose_into_gemm": ["merge_transposes"],
    "nop": [],
    "rewrite_where": ["merge_pairs"],
}

# The keywords that mean nothing here, each with onnxsim's default. Any other value is warned of.
IDLE_KEYWORDS: dict[str, Any] = {
    "certify": None,
    "check_atol": 1e-5,
    "check_gradients": False,
    "check_hazards": False,
    "check_rtol": 1e-4,
    "custom_rewriter": None,
    "external_data_threshold": "100MB",
    "function_rewrite_rules": None,
    "gemm_fusion_backend": "ort_cpu",
    "gradient_precision": "fp32",
    "import_custom_schemas": True,
    "initializers_as_constants": True,
    "merge_ort_profile": False,
    "ort_profile": None,
    "profile": None,
    "providers": None,
    "range_opt": False,
}
