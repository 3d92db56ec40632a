//! Non-maximum suppression.

use tenfold_ir::{DType, Op, ReduceOp, ScatterOp, UnaryOp};

use super::{Call, Operator, Outputs, Result, Term, many, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    many(
        "multiclass_nms3",
        "BBoxes Scores RoisNum -> Out Index NmsRoisNum",
        |c| per_image(c, greedy),
    ),
    many("matrix_nms", "BBoxes Scores -> Out Index RoisNum", |c| {
        per_image(c, by_matrix)
    }),
    // The boxes come best first.
    one("nms", "Boxes -> KeepBoxesIdxs", |c| {
        let boxes = c.input("Boxes");
        // An inverted box overlaps nothing, as a flat one does.
        let low = boxes.slice(1, 0, 2);
        let boxes = c.canvas.concat(1, &[low, boxes.slice(1, 2, 4).max(low)]);
        let scores = (boxes.size(0) - boxes.size(0).iota()).cast(boxes.dtype());
        let limits = [
            boxes.size(0).scalar(),
            boxes.number(c.float("threshold|iou_threshold", 1.0)),
        ];
        Ok(boxes.then(
            Op::NonMaxSuppression {
                suppress_equal: false,
            },
            &[scores, limits[0], limits[1]],
        ))
    }),
];

/// From one image's boxes `[count, 4]` and scores `[classes, count]`: the positions of the picks among the flattened
/// scores, and their final scores.
type Picker = for<'c> fn(&Call<'c>, Term<'c>, Term<'c>) -> Result<[Term<'c>; 2]>;

/// Gives a row of class, score and corners for each pick, its box's index in the batch, and each image's count.
fn per_image<'c>(call: &Call<'c>, pick: Picker) -> Result<Outputs<'c>> {
    let (canvas, boxes, scores) = (call.canvas, call.input("BBoxes"), call.input("Scores"));
    if scores.rank()? != 3 {
        refuse!("only scores of the shape [images, classes, boxes] are supported");
    }
    call.ignore("RoisNum");
    let is_background = scores
        .size(1)
        .iota()
        .equals(call.int("background_label", 0))
        .unsqueeze([1]);
    let scores = scores.only_where(is_background.map(UnaryOp::Not), f64::NEG_INFINITY);
    let (none, count) = (canvas.integers(&[]), boxes.size(1));
    let no_rows = none
        .cast(boxes.dtype())
        .reshape(&[canvas.integers(&[0, 6])]);
    let all = canvas.repeat(
        Some(boxes.size(0)),
        None,
        &[no_rows, none, none],
        |image, before| {
            let boxes = boxes.take(0, image);
            let [picks, scores] = pick(call, boxes, scores.take(0, image))?;
            let (classes, indices) = ((picks / count).cast(boxes.dtype()), picks.modulo(count));
            let rows = canvas.concat(
                1,
                &[
                    classes.unsqueeze([1]),
                    scores.unsqueeze([1]),
                    boxes.take(0, indices),
                ],
            );
            let added = [rows, indices + image * count, picks.shape()];
            Ok((
                None,
                before
                    .iter()
                    .zip(added)
                    .map(|(&before, added)| canvas.concat(0, &[before, added]))
                    .collect(),
            ))
        },
    )?;
    Ok(vec![
        vec![all[0]],
        vec![all[1].cast(DType::I32).unsqueeze([1])],
        vec![all[2].cast(DType::I32)],
    ])
}

/// The best scores along the last axis and their indices: `limit` of them, or all if that is negative.
fn best(scores: Term<'_>, limit: i64) -> [Term<'_>; 2] {
    scores.top(
        if limit < 0 {
            scores.size(-1)
        } else {
            scores.size(-1).min(limit)
        },
        -1,
        true,
    )
}

/// What is added to a box's width and height. Pixel coordinates include both ends.
fn pixel(call: &Call<'_>) -> f64 {
    if call.flag("normalized", true) {
        0.0
    } else {
        1.0
    }
}

/// The picks stay in the order of their classes.
fn greedy<'c>(call: &Call<'c>, boxes: Term<'c>, mut scores: Term<'c>) -> Result<[Term<'c>; 2]> {
    if call.float("nms_eta", 1.0) < 1.0 {
        refuse!("an `nms_eta` below 1 is not supported");
    }
    if let limit @ 0.. = call.int("nms_top_k", -1) {
        let ([values, indices], none) = (
            best(scores, limit),
            scores.shape().filled(scores.number(f64::NEG_INFINITY)),
        );
        scores = none.then(
            Op::ScatterElements {
                axis: 1,
                combine: ScatterOp::Replace,
            },
            &[indices, values],
        );
    }
    let overlap = call.float("nms_threshold", 0.3);
    let least = scores.number(call.float("score_threshold", 0.0));
    // The graph's operator measures overlaps as Paddle does for boxes with longer sides than this. With pixels, it
    // lets boxes overlap that are less than one apart, but by too little to matter.
    let shortest = if pixel(call) == 0.0 {
        0.0
    } else {
        ((1.0 / overlap.max(0.0) - 1.0) / 2.0).max(0.0)
    };
    let is_long = (boxes.slice(1, 2, 4) - boxes.slice(1, 0, 2))
        .reduce(ReduceOp::Min, &[1], false)
        .above(shortest);
    let are_plain = count(scores.above(least).and(is_long.map(UnaryOp::Not))).equals(0);
    let by_operator = || {
        let grown = boxes
            + call
                .canvas
                .floats(&[0.0, 0.0, pixel(call), pixel(call)], boxes.dtype());
        let operands = [
            scores,
            boxes.size(0).scalar(),
            scores.number(overlap),
            least,
        ];
        Ok(grown.then(
            Op::NonMaxSuppression {
                suppress_equal: false,
            },
            &operands,
        ))
    };
    let picks = call.canvas.either(are_plain, by_operator, || {
        by_pairs(call, boxes, scores, overlap)
    })?;
    let [_, kept] = best(scores.flat().take(0, picks), call.int("keep_top_k", -1));
    let picks = picks.take(0, kept.top(kept.shape(), 0, false)[0]);
    Ok([picks, scores.flat().take(0, picks)])
}

fn count(flags: Term<'_>) -> Term<'_> {
    flags.long().reduce(ReduceOp::Sum, &[], false)
}

/// One class's boxes that pass the threshold, best first: their scores and their indices.
fn candidates<'c>(call: &Call<'c>, scores: Term<'c>) -> [Term<'c>; 2] {
    let passed = scores.above(call.float("score_threshold", 0.0)).positions();
    let [scores, order] = best(scores.take(0, passed), call.int("nms_top_k", -1));
    [scores, passed.take(0, order)]
}

/// For each pair in such a list, whether the second comes before the first.
fn is_better(list: Term<'_>) -> Term<'_> {
    let ranks = list.shape().iota();
    ranks.below(ranks.unsqueeze([1]))
}

/// Greedy suppression from the overlaps of all pairs, for boxes that are inverted, flat or tiny.
fn by_pairs<'c>(
    call: &Call<'c>,
    boxes: Term<'c>,
    scores: Term<'c>,
    overlap: f64,
) -> Result<Term<'c>> {
    let canvas = call.canvas;
    let all = canvas.repeat(
        Some(scores.size(0)),
        None,
        &[canvas.integers(&[])],
        |class, before| {
            let [_, indices] = candidates(call, scores.take(0, class));
            let is_apart = overlaps(boxes.take(0, indices), pixel(call)).at_most(overlap);
            let would_suppress = is_better(indices).and(is_apart.map(UnaryOp::Not));
            // Each round settles at least the best box that was still open.
            let kept = canvas.repeat(None, None, &[indices.at_least(0)], |_, kept| {
                let next = would_suppress
                    .and(kept[0])
                    .long()
                    .reduce(ReduceOp::Sum, &[1], false)
                    .equals(0);
                Ok((
                    Some(count(next.equals(kept[0]).map(UnaryOp::Not)).above(0)),
                    vec![next],
                ))
            })?;
            let picks = indices.take(0, kept[0].positions()) + class * boxes.size(0);
            Ok((None, vec![canvas.concat(0, &[before[0], picks])]))
        },
    )?;
    Ok(all[0])
}

/// The intersection over union of each pair of boxes. An inverted box has no area, but may still intersect another.
fn overlaps<'c>(boxes: Term<'c>, pixel: f64) -> Term<'c> {
    let area = |sides: Term<'c>| (sides.take(-1, 0) + pixel) * (sides.take(-1, 1) + pixel);
    let are_proper = |sides: Term<'c>| sides.take(-1, 0).min(sides.take(-1, 1)).at_least(0.0);
    let low = boxes.slice(1, 0, 2);
    let high = boxes.slice(1, 2, 4);
    let own = area(high - low).only_where(are_proper(high - low), 0.0);
    let shared = area(high.unsqueeze([1]).min(high) - low.unsqueeze([1]).max(low));
    let meet = are_proper((high.unsqueeze([1]) - low).min(high - low.unsqueeze([1])));
    (shared / (own.unsqueeze([1]) + own - shared)).only_where(meet, 0.0)
}

/// Each score decays by its box's overlap with the better ones of its class. The picks come best first.
fn by_matrix<'c>(call: &Call<'c>, boxes: Term<'c>, scores: Term<'c>) -> Result<[Term<'c>; 2]> {
    let (canvas, sigma) = (call.canvas, call.float("gaussian_sigma", 2.0));
    let none = canvas.integers(&[]);
    let all = canvas.repeat(
        Some(scores.size(0)),
        None,
        &[none, none.cast(scores.dtype())],
        |class, before| {
            let [scores, indices] = candidates(call, scores.take(0, class));
            let is_better = is_better(indices);
            let iou = overlaps(boxes.take(0, indices), pixel(call)).only_where(is_better, 0.0);
            let worst = iou
                .only_where(iou.above(0.0), 0.0)
                .reduce(ReduceOp::Max, &[1], false);
            let decays = match call.flag("use_gaussian", false) {
                true => ((worst * worst - iou * iou) * sigma).map(UnaryOp::Exp),
                false => (iou.number(1.0) - iou) / (iou.number(1.0) - worst),
            };
            let scores = scores
                * decays
                    .only_where(is_better.and(decays.below(1.0)), 1.0)
                    .reduce(ReduceOp::Min, &[1], false);
            let kept = scores.above(call.float("post_threshold", 0.0)).positions();
            let added = [indices + class * boxes.size(0), scores].map(|list| list.take(0, kept));
            Ok((
                None,
                vec![
                    canvas.concat(0, &[before[0], added[0]]),
                    canvas.concat(0, &[before[1], added[1]]),
                ],
            ))
        },
    )?;
    let [scores, order] = best(all[1], call.int("keep_top_k", -1));
    Ok([all[0].take(0, order), scores])
}
