//! Layer norm and RMS norm, and their scales and biases.

use insta::assert_snapshot;

use crate::harness::{UNCHANGED, check, check_for_running};

#[test]
fn layer_norm_as_torch_exports_it() {
    let text = "x: f32[n, 4]; m = reduce_mean x, [-1]; d = sub x, m; p = pow d, 2.0; v = reduce_mean p, [-1]; \
        e = add v, 1e-5; s = sqrt e; y = div d, s; return y";
    assert_snapshot!(check("fuse_layer_norm", text), @r"
    y: f32[n, 4] = layer_norm x {epsilon: 1e-5}
    return y
    ");
}

#[test]
fn layer_norm_from_moments_along_a_middle_axis_as_jax_exports_it() {
    let text = "x: f32[n, 4, 3]; wg: f32[1, 4, 1]; wb: f32[1, 4, 1]; s1 = reduce_sum x, [1] {keep_dims: false}; \
        q = mul x, x; s2 = reduce_sum q, [1] {keep_dims: false}; m2 = mul s2, 0.25; m = mul s1, 0.25; \
        mm = mul m, m; v = sub m2, mm; c = max 0.0, v; k = reshape c, [-1, 1, 3]; e = add k, 1e-3; \
        r = sqrt e; i = reciprocal r; g = mul i, wg; km = reshape m, [-1, 1, 3]; d = sub x, km; \
        z = mul d, g; y = add z, wb; return y";
    assert_snapshot!(check("pipeline", text), @r"
    %0: f32[n, 3, 4] = transpose x {perm: [0, 2, 1]}
    %1: f32[n, 3, 4] = layer_norm %0, [0.774, -1.847, -0.804, -1.13], [1.034, 1.795, 1.13, 0.902] {epsilon: 0.001}
    y: f32[n, 4, 3] = transpose %1 {perm: [0, 2, 1]}
    return y
    ");
}

#[test]
fn near_misses_of_layer_norm_stay() {
    let text = "x: f32[4, 4]; m = reduce_mean x, [0]; d = sub x, m; p = pow d, 2.0; v = reduce_mean p, [-1]; \
        e = add v, 1e-5; s = sqrt e; y = div d, s; return y";
    assert_eq!(check("fuse_layer_norm", text), UNCHANGED);
    let text = "x: f32[4, 4]; m = reduce_mean x, [-1] {keep_dims: false}; d = sub x, m; p = pow d, 2.0; \
        v = reduce_mean p, [-1] {keep_dims: false}; e = add v, 1e-5; s = sqrt e; y = div d, s; return y";
    assert_eq!(check("fuse_layer_norm", text), UNCHANGED);
    let text = "x: f32[4, 4]; m = reduce_mean x, [-1]; d = sub x, m; p = pow d, 2.0; \
        v = reduce_mean p, [-1] {keep_dims: false}; e = add v, 1e-5; s = sqrt e; y = div d, s; return y";
    assert_eq!(check("fuse_layer_norm", text), UNCHANGED);
    let text = "x: f32[n, 4]; t = reduce_sum x, [-1]; m = mul t, 0.2; d = sub x, m; p = pow d, 2.0; \
        v = reduce_mean p, [-1]; e = add v, 1e-5; s = sqrt e; y = div d, s; return y";
    assert_eq!(check("fuse_layer_norm", text), UNCHANGED);
    let text = "x: f32[n, 4]; m = reduce_mean x, [-1]; d = sub x, m; p = pow d, 2.0; v = reduce_mean p, [-1]; \
        e = sqrt v; s = add e, 1e-5; y = div d, s; return y";
    assert_eq!(check("fuse_layer_norm", text), UNCHANGED);
}

#[test]
fn rms_norm_with_a_quotient_or_an_inverse_root() {
    let text = "x: f32[n, 4]; p = pow x, 2.0; v = reduce_mean p, [-1]; e = add v, 1e-5; s = sqrt e; i = div 1.0, s; \
        y = mul x, i; return y";
    assert_snapshot!(check("fuse_rms_norm", text), @r"
    y: f32[n, 4] = rms_norm x {epsilon: 1e-5}
    return y
    ");
    let text = "x: f32[n, 2, 3]; p = mul x, x; v = reduce_mean p, [2, 1]; e = add 1e-5, v; i = rsqrt e; \
        y = mul i, x; return y";
    assert_snapshot!(check("fuse_rms_norm", text), @r"
    y: f32[n, 2, 3] = rms_norm x {axis: -2, epsilon: 1e-5}
    return y
    ");
}

#[test]
fn near_misses_of_rms_norm_stay() {
    let text = "x: f32[n, 4]; z: f32[n, 4]; p = pow x, 2.0; v = reduce_mean p, [-1]; e = add v, 1e-5; s = sqrt e; \
        y = div z, s; return y";
    assert_eq!(check("fuse_rms_norm", text), UNCHANGED);
    let text = "x: f32[n, 4]; p = pow x, 4.0; v = reduce_mean p, [-1]; e = add v, 1e-5; s = sqrt e; y = div x, s; \
        return y";
    assert_eq!(check("fuse_rms_norm", text), UNCHANGED);
}

#[test]
fn a_scale_and_a_bias_join_their_norm() {
    let text = "x: f32[n, 4]; wg: f32[4]; wb: f32[1, 4]; a = layer_norm x {epsilon: 1e-5}; b = mul wg, a; \
        y = add b, wb; return y";
    assert_snapshot!(check("fold_norm_affine", text), @r"
    wg = const [0.774, -1.847, -0.804, -1.13]
    y: f32[n, 4] = layer_norm x, wg, [1.034, 1.795, 1.13, 0.902] {epsilon: 1e-5}
    return y
    ");
    let text = "x: f32[n, 4]; g: f32[4]; a = rms_norm x {epsilon: 1e-5}; y = mul a, g; return y";
    assert_snapshot!(check("fold_norm_affine", text), @r"
    y: f32[n, 4] = rms_norm x, g {epsilon: 1e-5}
    return y
    ");
}

#[test]
fn a_scale_after_the_bias_or_along_another_axis_stays() {
    let text = "x: f32[n, 4]; wg: f32[4]; wb: f32[4]; a = layer_norm x, _, wb {epsilon: 1e-5}; y = mul a, wg; \
        return y";
    assert_eq!(check("fold_norm_affine", text), UNCHANGED);
    let text =
        "x: f32[4, 4]; wg: f32[4, 1]; a = layer_norm x {epsilon: 1e-5}; y = mul a, wg; return y";
    assert_eq!(check("fold_norm_affine", text), UNCHANGED);
    let text = "x: f32[n, 4]; wb: f32[4]; a = rms_norm x {epsilon: 1e-5}; y = add a, wb; return y";
    assert_eq!(check("fold_norm_affine", text), UNCHANGED);
}

#[test]
fn group_norm_as_torch_exports_it() {
    let text = "x: f32[n, 6, 2, 3]; g = reshape x, [0, 2, -1]; \
        i = group_norm g, [1.0, 1.0], [0.0, 0.0] {epsilon: 1e-5}; y = reshape i, [0, 6, 2, 3]; return y";
    let fused = check_for_running("pipeline", text);
    assert!(
        fused.contains("group_norm x") && fused.contains("groups: 2") && !fused.contains("reshape"),
        "{fused}"
    );
    // Groups that cut through a channel, and a scale that differs between them.
    let across = text.replace("6, 2, 3]", "3, 4, 3]");
    for near in [across, text.replace("[1.0, 1.0]", "[1.0, 2.0]")] {
        assert_eq!(check_for_running("fuse_group_norm", &near), UNCHANGED);
    }
}
