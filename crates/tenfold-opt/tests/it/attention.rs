//! Attention, in the forms that exporters give it.

use insta::assert_snapshot;

use crate::harness::{UNCHANGED, check};

#[test]
fn scaled_scores_with_a_mask() {
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; m: f32[b, 1, 1, t]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; r = matmul q, kt; d = div r, 2.0; a = add m, d; \
        p = softmax a; y = matmul p, v; return y";
    assert_snapshot!(check("fuse_attention", text), @r"
    y: f32[b, 2, s, 3] = attention q, k, v, m {scale: 0.5}
    return y
    ");
}

#[test]
fn weights_whose_nans_are_made_zero() {
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; m: f32[b, 1, 1, t]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; r = matmul q, kt; a = add r, m; p = softmax a; \
        bad = is_nan p; safe = where bad, [0.0], p; y = matmul safe, v; return y";
    assert_snapshot!(check("fuse_attention", text), @r"
    y: f32[b, 2, s, 3] = attention q, k, v, m {scale: 1.0, zero_nans: true}
    return y
    ");
    for (exact, near) in [("[0.0]", "[0.5]"), ("is_nan p", "is_nan a"), ("return y", "return y, p")] {
        assert_eq!(check("fuse_attention", &text.replace(exact, near)), UNCHANGED);
    }
}

#[test]
fn scaled_operands_and_a_key_that_is_transposed_once() {
    let text = "q: f32[b, 2, s, 4]; k: f32[b, t, 2, 4]; v: f32[b, 2, t, 3]; kt = transpose k {perm: [0, 2, 3, 1]}; \
        qs = mul q, 0.5; ks = mul kt, 0.5; a = matmul qs, ks; p = softmax a; y = matmul p, v; return y";
    assert_snapshot!(check("fuse_attention", text), @r"
    %0: f32[b, 2, t, 4] = transpose k {perm: [0, 2, 1, 3]}
    y: f32[b, 2, s, 3] = attention q, %0, v {scale: 0.25}
    return y
    ");
}

#[test]
fn a_key_that_is_transposed_at_rank_three() {
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; d = shape k; lead = slice d, [0], [2]; \
        keys = slice d, [2], [3]; flat = concat [-1], keys, [4] {axis: 0}; r = reshape k, flat; \
        rt = transpose r {perm: [0, 2, 1]}; back = concat lead, [4], keys {axis: 0}; kt = reshape rt, back; \
        a = matmul q, kt; p = softmax a; y = matmul p, v; return y";
    assert_snapshot!(check("pipeline", text), @r"
    y: f32[b, 2, s, 3] = attention q, k, v {scale: 1.0}
    return y
    ");
}

#[test]
fn heads_that_repeat_each_group_in_a_row_are_grouped() {
    let text = "q: f32[2, 6, s, 4]; k0: f32[2, 2, 3, 4]; v0: f32[2, 2, 3, 4]; ku = unsqueeze k0, [2]; \
        ke = expand ku, [2, 2, 3, 3, 4]; k = reshape ke, [2, 6, 3, 4]; vu = unsqueeze v0, [2]; \
        ve = expand vu, [2, 2, 3, 3, 4]; v = reshape ve, [2, 6, 3, 4]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; a = matmul q, kt; p = softmax a; y = matmul p, v; return y";
    assert_snapshot!(check("fuse_attention", text), @r"
    y: f32[2, 6, s, 4] = attention q, k0, v0 {scale: 1.0}
    return y
    ");
}

#[test]
fn heads_that_cycle_through_the_groups_are_not() {
    let text = "q: f32[2, 6, s, 4]; k0: f32[2, 2, 3, 4]; v0: f32[2, 2, 3, 4]; ku = unsqueeze k0, [1]; \
        ke = expand ku, [2, 3, 2, 3, 4]; k = reshape ke, [2, 6, 3, 4]; vu = unsqueeze v0, [1]; \
        ve = expand vu, [2, 3, 2, 3, 4]; v = reshape ve, [2, 6, 3, 4]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; a = matmul q, kt; p = softmax a; y = matmul p, v; return y";
    assert_snapshot!(check("fuse_attention", text), @r"
    ku: f32[2, 1, 2, 3, 4] = unsqueeze k0, [1]
    ke: f32[2, 3, 2, 3, 4] = expand ku, [2, 3, 2, 3, 4]
    k: f32[2, 6, 3, 4] = reshape ke, [2, 6, 3, 4]
    vu: f32[2, 1, 2, 3, 4] = unsqueeze v0, [1]
    ve: f32[2, 3, 2, 3, 4] = expand vu, [2, 3, 2, 3, 4]
    v: f32[2, 6, 3, 4] = reshape ve, [2, 6, 3, 4]
    y: f32[2, 6, s, 4] = attention q, k, v {scale: 1.0}
    return y
    ");
}

#[test]
fn a_mask_of_other_sizes_is_taken_when_stretching_would_fail_anyway() {
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; m: f32[b, 1, r, t]; wo: f32[6, 2]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; c = matmul q, kt; a = add c, m; p = softmax a; \
        o = matmul p, v; ot = transpose o {perm: [0, 2, 1, 3]}; d = shape q; bs = gather d, [0, 2]; \
        to = concat bs, [-1] {axis: 0}; f = reshape ot, to; y = matmul f, wo; return y";
    assert_snapshot!(check("fuse_attention", text), @r"
    o: f32[b, 2, s, 3] = attention q, k, v, m {scale: 1.0}
    ot: f32[b, s, 2, 3] = transpose o {perm: [0, 2, 1, 3]}
    d: i64[4]{b, 2, s, 4} = shape q
    bs: i64[2]{b, s} = gather d, [0, 2]
    to: i64[3]{b, s, -1} = concat bs, [-1] {axis: 0}
    f: f32[b, s, 6] = reshape ot, to
    wo = const f32[6, 2] ...
    y: f32[b, s, 2] = matmul f, wo
    return y
    ");
    let projection =
        "composite f, wo {name: \"Dense\"} body { i: f32[b, s, z]; u: f32[6, 2]; r = matmul i, u; return r }";
    let wrapped = text.replace("matmul f, wo", projection);
    assert!(check("fuse_attention", &wrapped).contains("attention q, k, v, m"));
}

#[test]
fn near_misses_of_attention_stay() {
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; kt = transpose k {perm: [0, 1, 3, 2]}; \
        a = matmul q, kt; p = softmax a {axis: 2}; y = matmul p, v; return y";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; kt = transpose k {perm: [0, 1, 3, 2]}; \
        a = matmul q, kt; p = softmax a; y = matmul p, v; return y, p";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; m: f32[b, 1, r, t]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; c = matmul q, kt; a = add c, m; p = softmax a; \
        y = matmul p, v; return y";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
    let text = "q: f32[1, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; kt = transpose k {perm: [0, 1, 3, 2]}; \
        a = matmul q, kt; p = softmax a; y = matmul p, v; return y";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; m: bool[b, 1, s, t]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; c = matmul q, kt; a = where m, c, -inf; p = softmax a; \
        y = matmul p, v; return y";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
}
