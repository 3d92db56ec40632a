//! Non-maximum suppression.

use tenfold_ir::{DType, Op, ReduceOp, ScatterOp};

use super::{Call, Expr, Operator, Outputs, Result, many, one};
use crate::error::refuse;
use crate::lower::{Iteration, repeat};

pub const OPERATORS: &[Operator] = &[
    many(
        "multiclass_nms3",
        "BBoxes Scores RoisNum -> Out Index NmsRoisNum",
        |c| match c.input("Scores").rank()? {
            2 => per_image_of_regions(c),
            _ => per_image(c, greedy),
        },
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

/// The boxes that were picked in one image.
struct Picks<'c> {
    classes: Expr<'c>,
    scores: Expr<'c>,
    boxes: Expr<'c>,
    /// Those of the boxes in the whole batch.
    indices: Expr<'c>,
}

/// Gives a row of class, score and corners for each pick, its box's index in the batch, and each image's count.
fn of_all_images<'c>(
    call: &Call<'c>,
    images: Expr<'c>,
    pick: impl FnOnce(Expr<'c>) -> Result<Picks<'c>>,
) -> Result<Outputs<'c>> {
    let builder = call.builder;
    let none = builder.list(&[]);
    let no_rows = call.input("BBoxes").zeros(builder.list(&[0, 6]));
    let start = [no_rows, none, none];
    let all = repeat(builder, Some(images), None, &start, |image, before| {
        let picks = pick(image)?;
        let classes = picks.classes.cast(no_rows.dtype()).unsqueeze([1]);
        let rows = classes.concat(1, &[picks.scores.unsqueeze([1]), picks.boxes]);
        let added = [rows, picks.indices, picks.indices.shape()];
        let longer = |(before, added): (&Expr<'c>, _)| before.concat(0, &[added]);
        Ok(Vec::from_iter(before.iter().zip(added).map(longer)).into())
    })?;
    Ok(vec![
        vec![all[0]],
        vec![all[1].cast(DType::I32).unsqueeze([1])],
        vec![all[2].cast(DType::I32)],
    ])
}

/// Scores whose last two axes are `[classes, boxes]`, with none for the background.
fn without_background<'c>(call: &Call<'c>, scores: Expr<'c>) -> Expr<'c> {
    let classes = scores.size_list(-2).iota().unsqueeze([1]);
    let is_background = classes.equal(call.int("background_label", 0));
    scores.unless(is_background, f64::NEG_INFINITY)
}

/// For boxes `[images, count, 4]` and scores `[images, classes, count]`.
fn per_image<'c>(call: &Call<'c>, pick: Picker) -> Result<Outputs<'c>> {
    let boxes = call.input("BBoxes");
    let scores = call.input("Scores");
    if scores.rank()? != 3 {
        refuse!(
            "its scores are {}, expected [images, classes, boxes]",
            scores.ty()
        );
    }
    call.ignore("RoisNum");
    let scores = without_background(call, scores);
    let count = boxes.size_list(1);
    of_all_images(call, boxes.size_list(0), |image| {
        let boxes = boxes.gather(0, image);
        let [picks, scores] = pick(call, boxes, scores.gather(0, image))?;
        let indices = picks.modulo(count);
        Ok(Picks {
            classes: picks / count,
            scores,
            boxes: boxes.gather(0, indices),
            indices: indices + image * count,
        })
    })
}

/// For a second stage's boxes `[regions, classes, 4]` and scores `[regions, classes]`, which are those of all images in
/// turn. An image's picks come by class, and then by region.
fn per_image_of_regions<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let builder = call.builder;
    let boxes = call.input("BBoxes");
    let scores = without_background(call, call.input("Scores").transpose(&[1, 0]));
    let Some(counts) = call.optional("RoisNum").map(|own| own.flat().to_i64()) else {
        refuse!("it needs the number of regions of each image")
    };
    let ends = counts.cumsum(0);
    let classes = scores.size(0);
    let regions = scores.size(1);
    let rule = Rule::of(call);
    of_all_images(call, counts.shape(), |image| {
        let end = ends.gather(0, image);
        let start = end - counts.gather(0, image);
        let own_boxes = boxes.slice_between(0, start, end);
        let own_scores = scores.slice_between(1, start, end);
        let none = builder.list(&[]);
        let all = repeat(builder, Some(classes), None, &[none], |class, before| {
            let scores = own_scores.gather(0, class.flat());
            let picks = rule.picks(own_boxes.gather(1, class), scores)?;
            let places = ascending(picks) + (class * regions + start);
            Ok(vec![before[0].concat(0, &[places])].into())
        })?;
        let picks = only_the_best(call, all[0], scores);
        let indices = picks.modulo(regions.max(1)) * classes + picks / regions.max(1);
        Ok(Picks {
            classes: indices.modulo(classes),
            scores: scores.flat().gather(0, picks),
            boxes: boxes.flatten(2).gather(0, indices),
            indices,
        })
    })
}

fn ascending(list: Expr<'_>) -> Expr<'_> {
    list.top_k(list.shape(), 0, false)[0]
}

/// The `keep_top_k` best of some positions among the flattened scores, in the order that they had.
fn only_the_best<'c>(call: &Call<'c>, picks: Expr<'c>, scores: Expr<'c>) -> Expr<'c> {
    let [_, kept] = best(scores.flat().gather(0, picks), call.int("keep_top_k", -1));
    picks.gather(0, ascending(kept))
}

/// The best scores along the last axis and their indices: `limit` of them, or all if that is negative.
pub fn best(scores: Expr<'_>, limit: i64) -> [Expr<'_>; 2] {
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

/// Which boxes are candidates, and which of those are suppressed.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The most by which a pick may overlap a better one.
    pub overlap: f64,
    /// Below 1, each pick multiplies that bound by it while the bound is above `LEAST_ADAPTED_OVERLAP`.
    pub eta: f64,
    /// What is added to a box's width and height. Pixel coordinates include both ends.
    pub pixel: f64,
    /// A candidate's score is above this.
    pub least_score: f64,
    /// For each class. It is negative for no limit.
    pub most_candidates: i64,
}

const LEAST_ADAPTED_OVERLAP: f64 = 0.5;

impl Rule {
    fn of(call: &Call<'_>) -> Rule {
        Rule {
            overlap: call.float("nms_threshold", 0.3),
            eta: call.float("nms_eta", 1.0),
            pixel: u8::from(!call.flag("normalized", true)).into(),
            least_score: call.float("score_threshold", 0.0),
            most_candidates: call.int("nms_top_k", -1),
        }
    }

    /// The positions of the picks among the flattened scores `[classes, count]`: by class, and then best first.
    pub fn picks<'c>(self, boxes: Expr<'c>, mut scores: Expr<'c>) -> Result<Expr<'c>> {
        if self.eta < 1.0 {
            return by_pairs(self, boxes, scores);
        }
        if self.most_candidates >= 0 {
            let [values, indices] = best(scores, self.most_candidates);
            let none = scores.shape().filled(scores.number(f64::NEG_INFINITY));
            scores = none.scatter_elements(1, ScatterOp::Replace, indices, values);
        }
        let builder = boxes.builder();
        let least = scores.number(self.least_score);
        // The graph's operator measures overlaps as Paddle does for boxes with longer sides than this. With pixels, it
        // lets boxes overlap that are less than one apart, but by too little to matter.
        let shortest = if self.pixel == 0.0 {
            0.0
        } else {
            ((1.0 / self.overlap.max(0.0) - 1.0) / 2.0).max(0.0)
        };
        let is_long = (boxes.slice(1, 2, 4) - boxes.slice(1, 0, 2))
            .reduce(ReduceOp::Min, &[1])
            .greater(shortest);
        let are_plain = count(scores.greater(least).and(is_long.logical_not())).equal(0);
        let by_operator = || {
            let growth = builder.numbers(&[0.0, 0.0, self.pixel, self.pixel], boxes.dtype());
            let op = Op::NonMaxSuppression {
                suppress_equal: false,
            };
            let most = boxes.size_list(0).scalar();
            Ok((boxes + growth).apply(op, &[scores, most, scores.number(self.overlap), least]))
        };
        builder.either(are_plain, by_operator, || by_pairs(self, boxes, scores))
    }

    /// One class's boxes that pass the threshold, best first: their scores and their indices.
    fn candidates(self, scores: Expr<'_>) -> [Expr<'_>; 2] {
        let passed = scores.greater(self.least_score).true_indices();
        let [scores, order] = best(scores.gather(0, passed), self.most_candidates);
        [scores, passed.gather(0, order)]
    }
}

/// The picks stay in the order of their classes.
fn greedy<'c>(call: &Call<'c>, boxes: Expr<'c>, scores: Expr<'c>) -> Result<[Expr<'c>; 2]> {
    let picks = only_the_best(call, Rule::of(call).picks(boxes, scores)?, scores);
    Ok([picks, scores.flat().gather(0, picks)])
}

fn count(flags: Expr<'_>) -> Expr<'_> {
    flags.to_i64().total()
}

/// For each pair in such a list, whether the second comes before the first.
fn is_better(list: Expr<'_>) -> Expr<'_> {
    let ranks = list.shape().iota();
    ranks.less(ranks.unsqueeze([1]))
}

/// Greedy suppression from the overlaps of all pairs, for a bound that adapts, and for boxes that are inverted, flat or
/// tiny.
fn by_pairs<'c>(rule: Rule, boxes: Expr<'c>, scores: Expr<'c>) -> Result<Expr<'c>> {
    let builder = boxes.builder();
    let classes = Some(scores.size_list(0));
    let none = builder.list(&[]);
    let all = repeat(builder, classes, None, &[none], |class, before| {
        let [_, indices] = rule.candidates(scores.gather(0, class));
        let overlaps = overlaps(boxes.gather(0, indices), rule.pixel);
        let is_kept = if rule.eta < 1.0 {
            kept_in_turn(rule, indices, overlaps)?
        } else {
            kept_in_rounds(rule, indices, overlaps)?
        };
        let picks = indices.gather(0, is_kept.true_indices()) + class * boxes.size_list(0);
        Ok(vec![before[0].concat(0, &[picks])].into())
    })?;
    Ok(all[0])
}

/// Whether each candidate is kept. Each round settles at least the best one that was still open.
fn kept_in_rounds<'c>(rule: Rule, candidates: Expr<'c>, overlaps: Expr<'c>) -> Result<Expr<'c>> {
    let is_apart = overlaps.less_equal(rule.overlap);
    let would_suppress = is_better(candidates).and(is_apart.logical_not());
    let all = candidates.greater_equal(0);
    let kept = repeat(all.builder(), None, None, &[all], |_, kept| {
        let next = would_suppress.and(kept[0]).to_i64().sum(1).equal(0);
        let changes = count(next.equal(kept[0]).logical_not());
        Ok(Iteration {
            goes_on: Some(changes.greater(0)),
            values: vec![next],
        })
    })?;
    Ok(kept[0])
}

/// The same where the bound adapts, so that the candidates must be taken one by one.
fn kept_in_turn<'c>(rule: Rule, candidates: Expr<'c>, overlaps: Expr<'c>) -> Result<Expr<'c>> {
    let places = candidates.shape().iota();
    let start = [places.less(0), overlaps.number(rule.overlap)];
    let turns = Some(candidates.shape());
    let last = repeat(places.builder(), turns, None, &start, |place, before| {
        let kept = before[0];
        let bound = before[1];
        let is_apart = overlaps.gather(0, place).less_equal(bound);
        let is_picked = count(kept.and(is_apart.logical_not())).equal(0);
        let adapts = is_picked.and(bound.greater(LEAST_ADAPTED_OVERLAP));
        let kept = kept.or(places.equal(place).and(is_picked));
        Ok(vec![kept, bound.unless(adapts, bound * rule.eta)].into())
    })?;
    Ok(last[0])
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
    let rule = Rule::of(call);
    let sigma = call.float("gaussian_sigma", 2.0);
    let none = builder.list(&[]);
    let all = repeat(
        builder,
        Some(scores.size_list(0)),
        None,
        &[none, none.cast(scores.dtype())],
        |class, before| {
            let [scores, indices] = rule.candidates(scores.gather(0, class));
            let is_better = is_better(indices);
            let iou = overlaps(boxes.gather(0, indices), rule.pixel).only_where(is_better, 0.0);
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
