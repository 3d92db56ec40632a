//! Non-maximum suppression.

use tenfold_ir::{DType, Op, ReduceOp, ScatterOp};

use super::{Call, Expr, Operator, Outputs, Result, many, one};
use crate::error::refuse;
use crate::lower::{Iteration, repeat};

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
        let boxes = c.builder.concat(1, &[low, boxes.slice(1, 2, 4).max(low)]);
        let scores = (boxes.size_list(0) - boxes.size_list(0).iota()).cast(boxes.dtype());
        let limits = [
            boxes.size_list(0).scalar(),
            boxes.number(c.float("threshold|iou_threshold", 1.0)),
        ];
        Ok(boxes.apply(
            Op::NonMaxSuppression {
                suppress_equal: false,
            },
            &[scores, limits[0], limits[1]],
        ))
    }),
];

/// From one image's boxes `[count, 4]` and scores `[classes, count]`: the positions of the picks among the flattened
/// scores, and their final scores.
type Picker = for<'c> fn(&Call<'c>, Expr<'c>, Expr<'c>) -> Result<[Expr<'c>; 2]>;

/// Gives a row of class, score and corners for each pick, its box's index in the batch, and each image's count.
fn per_image<'c>(call: &Call<'c>, pick: Picker) -> Result<Outputs<'c>> {
    let builder = call.builder;
    let boxes = call.input("BBoxes");
    let scores = call.input("Scores");
    if scores.rank()? != 3 {
        refuse!("only scores of the shape [images, classes, boxes] are supported");
    }
    call.ignore("RoisNum");
    let is_background = scores
        .size_list(1)
        .iota()
        .equal(call.int("background_label", 0))
        .unsqueeze([1]);
    let scores = scores.only_where(is_background.logical_not(), f64::NEG_INFINITY);
    let none = builder.list(&[]);
    let count = boxes.size_list(1);
    let no_rows = none
        .cast(boxes.dtype())
        .reshape_to(&[builder.list(&[0, 6])]);
    let all = repeat(
        builder,
        Some(boxes.size_list(0)),
        None,
        &[no_rows, none, none],
        |image, before| {
            let boxes = boxes.gather(0, image);
            let [picks, scores] = pick(call, boxes, scores.gather(0, image))?;
            let classes = (picks / count).cast(boxes.dtype());
            let indices = picks.modulo(count);
            let rows = builder.concat(
                1,
                &[
                    classes.unsqueeze([1]),
                    scores.unsqueeze([1]),
                    boxes.gather(0, indices),
                ],
            );
            let added = [rows, indices + image * count, picks.shape()];
            let longer = |(before, added): (&Expr<'c>, _)| before.concat(0, &[added]);
            Ok(Vec::from_iter(before.iter().zip(added).map(longer)).into())
        },
    )?;
    Ok(vec![
        vec![all[0]],
        vec![all[1].cast(DType::I32).unsqueeze([1])],
        vec![all[2].cast(DType::I32)],
    ])
}

/// The best scores along the last axis and their indices: `limit` of them, or all if that is negative.
fn best(scores: Expr<'_>, limit: i64) -> [Expr<'_>; 2] {
    scores.top_k(
        if limit < 0 {
            scores.size_list(-1)
        } else {
            scores.size_list(-1).min(limit)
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
fn greedy<'c>(call: &Call<'c>, boxes: Expr<'c>, mut scores: Expr<'c>) -> Result<[Expr<'c>; 2]> {
    if call.float("nms_eta", 1.0) < 1.0 {
        refuse!("an `nms_eta` below 1 is not supported");
    }
    if let limit @ 0.. = call.int("nms_top_k", -1) {
        let [values, indices] = best(scores, limit);
        let none = scores.shape().filled(scores.number(f64::NEG_INFINITY));
        scores = none.scatter_elements(1, ScatterOp::Replace, indices, values);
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
        .reduce(ReduceOp::Min, &[1])
        .greater(shortest);
    let are_plain = count(scores.greater(least).and(is_long.logical_not())).equal(0);
    let by_operator = || {
        let grown = boxes
            + call
                .builder
                .numbers(&[0.0, 0.0, pixel(call), pixel(call)], boxes.dtype());
        let operands = [
            scores,
            boxes.size_list(0).scalar(),
            scores.number(overlap),
            least,
        ];
        Ok(grown.apply(
            Op::NonMaxSuppression {
                suppress_equal: false,
            },
            &operands,
        ))
    };
    let picks = call.builder.either(are_plain, by_operator, || {
        by_pairs(call, boxes, scores, overlap)
    })?;
    let [_, kept] = best(scores.flat().gather(0, picks), call.int("keep_top_k", -1));
    let picks = picks.gather(0, kept.top_k(kept.shape(), 0, false)[0]);
    Ok([picks, scores.flat().gather(0, picks)])
}

fn count(flags: Expr<'_>) -> Expr<'_> {
    flags.to_i64().total()
}

/// One class's boxes that pass the threshold, best first: their scores and their indices.
fn candidates<'c>(call: &Call<'c>, scores: Expr<'c>) -> [Expr<'c>; 2] {
    let passed = scores
        .greater(call.float("score_threshold", 0.0))
        .true_indices();
    let [scores, order] = best(scores.gather(0, passed), call.int("nms_top_k", -1));
    [scores, passed.gather(0, order)]
}

/// For each pair in such a list, whether the second comes before the first.
fn is_better(list: Expr<'_>) -> Expr<'_> {
    let ranks = list.shape().iota();
    ranks.less(ranks.unsqueeze([1]))
}

/// Greedy suppression from the overlaps of all pairs, for boxes that are inverted, flat or tiny.
fn by_pairs<'c>(
    call: &Call<'c>,
    boxes: Expr<'c>,
    scores: Expr<'c>,
    overlap: f64,
) -> Result<Expr<'c>> {
    let builder = call.builder;
    let all = repeat(
        builder,
        Some(scores.size_list(0)),
        None,
        &[builder.list(&[])],
        |class, before| {
            let [_, indices] = candidates(call, scores.gather(0, class));
            let is_apart = overlaps(boxes.gather(0, indices), pixel(call)).less_equal(overlap);
            let would_suppress = is_better(indices).and(is_apart.logical_not());
            // Each round settles at least the best box that was still open.
            let kept = repeat(
                builder,
                None,
                None,
                &[indices.greater_equal(0)],
                |_, kept| {
                    let next = would_suppress.and(kept[0]).to_i64().sum(1).equal(0);
                    let changes = count(next.equal(kept[0]).logical_not());
                    Ok(Iteration {
                        goes_on: Some(changes.greater(0)),
                        values: vec![next],
                    })
                },
            )?;
            let picks = indices.gather(0, kept[0].true_indices()) + class * boxes.size_list(0);
            Ok(vec![before[0].concat(0, &[picks])].into())
        },
    )?;
    Ok(all[0])
}

/// The intersection over union of each pair of boxes. An inverted box has no area, but may still intersect another.
fn overlaps<'c>(boxes: Expr<'c>, pixel: f64) -> Expr<'c> {
    let area = |sides: Expr<'c>| (sides.at(-1, 0) + pixel) * (sides.at(-1, 1) + pixel);
    let are_proper = |sides: Expr<'c>| sides.at(-1, 0).min(sides.at(-1, 1)).greater_equal(0.0);
    let low = boxes.slice(1, 0, 2);
    let high = boxes.slice(1, 2, 4);
    let own = area(high - low).only_where(are_proper(high - low), 0.0);
    let shared = area(high.unsqueeze([1]).min(high) - low.unsqueeze([1]).max(low));
    let meet = are_proper((high.unsqueeze([1]) - low).min(high - low.unsqueeze([1])));
    (shared / (own.unsqueeze([1]) + own - shared)).only_where(meet, 0.0)
}

/// Each score decays by its box's overlap with the better ones of its class. The picks come best first.
fn by_matrix<'c>(call: &Call<'c>, boxes: Expr<'c>, scores: Expr<'c>) -> Result<[Expr<'c>; 2]> {
    let builder = call.builder;
    let sigma = call.float("gaussian_sigma", 2.0);
    let none = builder.list(&[]);
    let all = repeat(
        builder,
        Some(scores.size_list(0)),
        None,
        &[none, none.cast(scores.dtype())],
        |class, before| {
            let [scores, indices] = candidates(call, scores.gather(0, class));
            let is_better = is_better(indices);
            let iou = overlaps(boxes.gather(0, indices), pixel(call)).only_where(is_better, 0.0);
            let worst = iou
                .only_where(iou.greater(0.0), 0.0)
                .reduce(ReduceOp::Max, &[1]);
            let decays = match call.flag("use_gaussian", false) {
                true => ((worst * worst - iou * iou) * sigma).exp(),
                false => (iou.number(1.0) - iou) / (iou.number(1.0) - worst),
            };
            let scores = scores
                * decays
                    .only_where(is_better.and(decays.less(1.0)), 1.0)
                    .reduce(ReduceOp::Min, &[1]);
            let kept = scores
                .greater(call.float("post_threshold", 0.0))
                .true_indices();
            let added =
                [indices + class * boxes.size_list(0), scores].map(|list| list.gather(0, kept));
            Ok(vec![
                before[0].concat(0, &added[..1]),
                before[1].concat(0, &added[1..]),
            ]
            .into())
        },
    )?;
    let [scores, order] = best(all[1], call.int("keep_top_k", -1));
    Ok([all[0].gather(0, order), scores])
}
