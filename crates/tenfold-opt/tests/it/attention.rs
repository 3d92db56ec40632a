//! Attention, in the forms that exporters give it.

use insta::assert_snapshot;

use crate::harness::{UNCHANGED, check, check_for_running};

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
    for (exact, near) in [
        ("[0.0]", "[0.5]"),
        ("is_nan p", "is_nan a"),
        ("return y", "return y, p"),
    ] {
        assert_eq!(
            check("fuse_attention", &text.replace(exact, near)),
            UNCHANGED
        );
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
fn operands_that_stretch_each_other_are_taken() {
    let text = "q: f32[b, 2, s, 4]; k: f32[c, 2, t, 4]; v: f32[b, 2, u, 3]; m: f32[d, 1, r, u]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; e = matmul q, kt; a = add e, m; p = softmax a; y = matmul p, v; return y";
    assert_snapshot!(check("fuse_attention", text), @r"
    y: f32[broadcast(b, c, d), 2, broadcast(r, s), 3] = attention q, k, v, m {scale: 1.0}
    return y
    ");
}

#[test]
fn repeated_heads_are_not_kept_only_to_be_measured() {
    let text = "q: f32[b, 4, s, 2]; c: f32[b, 2, t, 2]; d = shape c; n = slice d, [0], [1]; l = slice d, [2], [3]; \
        u = unsqueeze c, [2]; e = expand u, [1, 1, 2, 1, 1]; to = concat n, [4], l, [2] {axis: 0}; k = reshape e, to; \
        kt = transpose k {perm: [0, 1, 3, 2]}; a = matmul q, kt; p = softmax a; y = matmul p, k; \
        own = shape k; keys = gather own, 2; return y, keys";
    let left = check("pipeline", text);
    assert!(
        left.contains("attention q, c, c") && !left.contains("expand"),
        "{left}"
    );
}

#[test]
fn near_misses_of_attention_stay() {
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; kt = transpose k {perm: [0, 1, 3, 2]}; \
        a = matmul q, kt; p = softmax a {axis: 2}; y = matmul p, v; return y";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; kt = transpose k {perm: [0, 1, 3, 2]}; \
        a = matmul q, kt; p = softmax a; y = matmul p, v; return y, p";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
    let text = "q: f32[b, 1, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; kt = transpose k {perm: [0, 1, 3, 2]}; \
        a = matmul q, kt; p = softmax a; y = matmul p, v; return y";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
    let text = "q: f32[b, 2, s, 4]; k: f32[b, 2, t, 4]; v: f32[b, 2, t, 3]; m: bool[b, 1, s, t]; \
        kt = transpose k {perm: [0, 1, 3, 2]}; c = matmul q, kt; a = where m, c, -inf; p = softmax a; \
        y = matmul p, v; return y";
    assert_eq!(check("fuse_attention", text), UNCHANGED);
}

#[test]
fn attention_of_rank_three_or_with_a_transposed_key_is_fused_for_running() {
    for heads in ["h", "b, 2"] {
        let text = format!(
            "q: f32[{heads}, s, 4]; k: f32[{heads}, 4, 5]; v: f32[{heads}, 5, 3]; m: f32[s, 5]; p = matmul q, k; \
            c = mul p, 0.5; a = add c, m; w = softmax a; y = matmul w, v; return y"
        );
        let fused = check_for_running("fuse_attention", &text);
        assert!(
            fused.contains("attention") && !fused.contains("softmax"),
            "{fused}"
        );
        assert_eq!(check("fuse_attention", &text), UNCHANGED);
    }
}
