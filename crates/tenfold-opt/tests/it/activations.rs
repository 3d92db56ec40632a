//! GELU, SiLU, hard swish and softmax.

use insta::assert_snapshot;

use crate::harness::{UNCHANGED, check};

#[test]
fn gelu_in_the_associations_of_torch_and_tensorflow() {
    let text = "x: f32[n, 4]; a = div x, 1.4142135; e = erf a; g = add e, 1.0; m = mul x, g; y = mul m, 0.5; \
        return y";
    assert_snapshot!(check("fuse_gelu", text), @r"
    y: f32[n, 4] = gelu x
    return y
    ");
    let text = "x: f32[n, 4]; a = div x, 1.4142135; e = erf a; g = add e, 1.0; h = mul 0.5, g; y = mul x, h; \
        return y";
    assert_snapshot!(check("fuse_gelu", text), @r"
    y: f32[n, 4] = gelu x
    return y
    ");
    let text = "x: f32[n, 4]; h = mul 0.5, x; a = mul x, 0.70710677; e = erf a; g = add 1.0, e; y = mul h, g; \
        return y";
    assert_snapshot!(check("fuse_gelu", text), @r"
    y: f32[n, 4] = gelu x
    return y
    ");
    let text = "x: f32[n, 4]; h = mul 0.5, x; m = neg x; a = mul m, 0.70710677; e = erf a; g = sub 1.0, e; \
        y = mul h, g; return y";
    assert_snapshot!(check("fuse_gelu", text), @r"
    y: f32[n, 4] = gelu x
    return y
    ");
    let text = "x: f16[4]; a = div x, f16[] 1.414; e = erf a; g = add e, f16[] 1; m = mul x, g; \
        y = mul m, f16[] 0.5; return y";
    assert_snapshot!(check("fuse_gelu", text), @r"
    y: f16[4] = gelu x
    return y
    ");
}

#[test]
fn gelu_tanh_in_the_associations_of_jax_and_torch() {
    let text = "x: f32[n, 4]; a = mul 0.044715, x; b = mul x, a; c = mul x, b; d = add x, c; e = mul 0.7978846, d; \
        t = tanh e; g = add 1.0, t; h = mul 0.5, g; y = mul x, h; return y";
    assert_snapshot!(check("fuse_gelu", text), @r"
    y: f32[n, 4] = gelu_tanh x
    return y
    ");
    let text = "x: f32[n, 4]; h = mul x, 0.5; a = pow x, 3.0; c = mul a, 0.044715; d = add x, c; \
        e = mul d, 0.7978846; t = tanh e; g = add t, 1.0; y = mul h, g; return y";
    assert_snapshot!(check("fuse_gelu", text), @r"
    y: f32[n, 4] = gelu_tanh x
    return y
    ");
    let text = "x: f32[n, 4]; a = mul x, 0.7978846; b = mul x, 0.044715; c = mul b, x; d = add c, 1.0; \
        e = mul a, d; t = tanh e; g = add t, 1.0; h = mul x, 0.5; y = mul h, g; return y";
    assert_snapshot!(check("fuse_gelu", text), @r"
    y: f32[n, 4] = gelu_tanh x
    return y
    ");
}

#[test]
fn near_misses_of_gelu_stay() {
    let text = "x: f32[n, 4]; a = div x, 1.414; e = erf a; g = add e, 1.0; m = mul x, g; y = mul m, 0.5; return y";
    assert_eq!(check("fuse_gelu", text), UNCHANGED);
    let text = "x: f32[n, 4]; a = div x, 1.4142135; e = erf a; g = add e, 2.0; m = mul x, g; y = mul m, 0.5; \
        return y";
    assert_eq!(check("fuse_gelu", text), UNCHANGED);
    let text = "x: f32[n, 4]; a = div x, 1.4142135; e = erf a; g = add e, 1.0; m = mul x, g; y = mul m, 0.6; \
        return y";
    assert_eq!(check("fuse_gelu", text), UNCHANGED);
    let text = "x: f32[n, 4]; z: f32[n, 4]; a = div x, 1.4142135; e = erf a; g = add e, 1.0; m = mul z, g; \
        y = mul m, 0.5; return y";
    assert_eq!(check("fuse_gelu", text), UNCHANGED);
    let text = "x: f32[n, 4]; a = div x, 1.4142135; e = erf a; g = add e, f32[1, 1, 1] [1]; m = mul x, g; \
        y = mul m, 0.5; return y";
    assert_eq!(check("fuse_gelu", text), UNCHANGED);
    let text = "x: f32[n, 4]; a = div x, 1.4142135; e = erf a; g = add e, 1.0; m = mul x, g; y = mul m, 0.5; \
        return y, e";
    assert_eq!(check("fuse_gelu", text), UNCHANGED);
}

#[test]
fn swish_soft_and_hard() {
    let text = "x: f32[n, 4]; s = sigmoid x; y = mul s, x; return y";
    assert_snapshot!(check("fuse_swish", text), @r"
    y: f32[n, 4] = silu x
    return y
    ");
    let text = "x: f32[n, 4]; z = mul x, 3.0; a = add z, 3.0; c = clip a, 0.0, 6.0; m = mul z, c; y = div m, 6.0; \
        return y";
    assert_snapshot!(check("fuse_swish", text), @r"
    z: f32[n, 4] = mul x, 3.0
    y: f32[n, 4] = hard_swish z
    return y
    ");
    let text =
        "x: f32[n, 4]; h = hard_sigmoid x {alpha: 0.16666667, beta: 0.5}; y = mul x, h; return y";
    assert_snapshot!(check("fuse_swish", text), @r"
    y: f32[n, 4] = hard_swish x
    return y
    ");
}

#[test]
fn near_misses_of_swish_stay() {
    let text = "x: f32[n, 4]; a = mul x, 1.702; s = sigmoid a; y = mul s, x; return y";
    assert_eq!(check("fuse_swish", text), UNCHANGED);
    let text = "x: f32[n, 4]; a = add x, 3.0; c = clip a, 0.0, 5.0; m = mul x, c; y = div m, 6.0; return y";
    assert_eq!(check("fuse_swish", text), UNCHANGED);
    let text =
        "x: f32[n, 4]; a = add x, 3.0; c = clip a, _, 6.0; m = mul x, c; y = div m, 6.0; return y";
    assert_eq!(check("fuse_swish", text), UNCHANGED);
    let text = "x: f32[n, 4]; h = hard_sigmoid x {alpha: 0.2, beta: 0.5}; y = mul x, h; return y";
    assert_eq!(check("fuse_swish", text), UNCHANGED);
}

#[test]
fn softmax_spelled_out() {
    let text = "x: f32[n, 4]; m = reduce_max x, [1] {keep_dims: false}; k = unsqueeze m, [1]; d = sub x, k; \
        e = exp d; s = reduce_sum e, [1]; y = div e, s; return y";
    assert_snapshot!(check("fuse_softmax", text), @r"
    y: f32[n, 4] = softmax x
    return y
    ");
}

#[test]
fn log_softmax_spelled_out() {
    let text = "x: f32[n, 4]; m = reduce_max x, [1]; d = sub x, m; e = exp d; s = reduce_sum e, [1]; l = log s; \
        y = sub d, l; return y";
    assert_snapshot!(check("fuse_softmax", text), @r"
    y: f32[n, 4] = softmax x {log: true}
    return y
    ");
    assert_eq!(
        check("fuse_softmax", &text.replace("sub d, l", "sub x, l")),
        UNCHANGED
    );
}

#[test]
fn softmax_over_two_different_axes_stays() {
    let text = "x: f32[4, 4]; m = reduce_max x, [1]; d = sub x, m; e = exp d; s = reduce_sum e, [0]; y = div e, s; \
        return y";
    assert_eq!(check("fuse_softmax", text), UNCHANGED);
    let text = "x: f32[4, 4]; m = reduce_max x, [1]; d = sub x, m; e = exp d; \
        s = reduce_sum e, [1] {keep_dims: false}; y = div e, s; return y";
    assert_eq!(check("fuse_softmax", text), UNCHANGED);
}

#[test]
fn bounds_and_leaks_fuse() {
    let text = "x: f32[n, 4]; a = min x, 1.0; y = relu a; return y";
    assert_snapshot!(check("fuse_rectifiers", text), @r"
    y: f32[n, 4] = clip x, 0.0, 1.0
    return y
    ");
    let text = "x: f32[n, 4]; a = max -1.0, x; y = min a, [1.0]; return y";
    assert_snapshot!(check("fuse_rectifiers", text), @r"
    y: f32[n, 4] = clip x, -1.0, 1.0
    return y
    ");
    let text = "x: f32[n, 4]; c = greater x, 0.0; m = mul 0.1, x; y = where c, x, m; return y";
    assert_snapshot!(check("fuse_rectifiers", text), @r"
    y: f32[n, 4] = leaky_relu x {alpha: 0.1}
    return y
    ");
}

#[test]
fn crossed_bounds_and_other_thresholds_stay() {
    let text = "x: f32[n, 4]; a = min x, -1.0; y = relu a; return y";
    assert_eq!(check("fuse_rectifiers", text), UNCHANGED);
    let text = "x: f32[n, 4]; a = max x, -1.0; y = relu a; return y";
    assert_eq!(check("fuse_rectifiers", text), UNCHANGED);
    let text = "x: f32[n, 4]; c = greater x, 1.0; m = mul 0.1, x; y = where c, x, m; return y";
    assert_eq!(check("fuse_rectifiers", text), UNCHANGED);
    let text = "x: f32[n, 4]; c = less x, 0.0; m = mul 0.1, x; y = where c, x, m; return y";
    assert_eq!(check("fuse_rectifiers", text), UNCHANGED);
}
