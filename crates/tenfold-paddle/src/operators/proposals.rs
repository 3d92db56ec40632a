//! The regions that a two-stage detector proposes, and their way through a feature pyramid.

use std::f64::consts::LN_2;

use tenfold_ir::{DType, ReduceOp, ScatterOp};

use super::suppression::{Rule, best};
use super::{Call, Expr, Operator, Outputs, Result, many};
use crate::error::refuse;
use crate::lower::repeat;

pub const OPERATORS: &[Operator] = &[
    many(
        "generate_proposals legacy_generate_proposals / generate_proposals_v2 generate_proposals",
        "Scores BboxDeltas ImShape Anchors Variances -> RpnRois RpnRoiProbs RpnRoisNum",
        generate,
    ),
    many(
        "distribute_fpn_proposals",
        "FpnRois RoisNum -> MultiFpnRois MultiLevelRoIsNum RestoreIndex",
        distribute,
    ),
    many(
        "collect_fpn_proposals",
        "MultiLevelRois MultiLevelScores MultiLevelRoIsNum -> FpnRois RoisNum",
        collect,
    ),
];

/// A box grows to at most this many times its anchor's side.
const MAX_GROWTH: f64 = 1000.0 / 16.0;

/// A pyramid has about five.
const MAX_LEVELS: i64 = 64;

/// Keeps the logarithm of an empty region's size finite.
const LEAST_RATIO: f64 = 1e-6;

/// What is added to a box's width and height. Pixel coordinates include both ends.
fn pixel(call: &Call<'_>) -> f64 {
    u8::from(call.flag("pixel_offset", true)).into()
}

/// A count of which 0 or less means all, as `best` takes it.
fn limit(call: &Call<'_>, names: &'static str) -> i64 {
    Some(call.int(names, 0))
        .filter(|&count| count > 0)
        .unwrap_or(-1)
}

/// The width and the height of each box.
fn sides(boxes: Expr<'_>) -> Expr<'_> {
    boxes.slice(1, 2, 4) - boxes.slice(1, 0, 2)
}

/// Whether both flags of each row hold.
fn both(flags: Expr<'_>) -> Expr<'_> {
    flags.at(1, 0).and(flags.at(1, 1))
}

/// The image of each region, from the number of regions that each image has.
pub fn owners<'c>(regions: Expr<'c>, counts: Expr<'c>) -> Expr<'c> {
    let ends = counts.flat().to_i64().cumsum(0);
    let places = regions.size_list(0).iota().unsqueeze([1]);
    ends.less_equal(places).to_i64().sum(1)
}

/// The number of regions of each of so many images.
fn counts<'c>(owners: Expr<'c>, images: Expr<'c>) -> Expr<'c> {
    let is_own = images.iota().unsqueeze([1]).equal(owners);
    is_own.cast(DType::I32).sum(1)
}

/// Gives the boxes of all images, their scores, and each image's count.
fn generate<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let builder = call.builder;
    let scores = call.input("Scores").transpose(&[0, 2, 3, 1]);
    let deltas = call.input("BboxDeltas").transpose(&[0, 2, 3, 1]);
    let anchors = call.input("Anchors").reshape(&[-1, 4]);
    let variances = call.input("Variances").reshape(&[-1, 4]);
    let pictures = call.input("ImInfo|ImShape");
    let none = [
        scores.zeros(builder.list(&[0, 4])),
        scores.zeros(builder.list(&[0])),
        builder.list(&[]),
    ];
    let images = Some(scores.size_list(0));
    let all = repeat(builder, images, None, &none, |image, before| {
        let most = limit(call, "pre_nms_topN|pre_nms_top_n");
        let [scores, order] = best(scores.gather(0, image).flat(), most);
        let deltas = deltas.gather(0, image).reshape(&[-1, 4]).gather(0, order);
        let moves = deltas * variances.gather(0, order);
        let boxes = decoded(anchors.gather(0, order), moves, pixel(call));
        let [boxes, scores] = proposals(call, boxes, scores, pictures.gather(0, image))?;
        let added = [boxes, scores, scores.shape()];
        let longer = |(before, added): (&Expr<'c>, _)| before.concat(0, &[added]);
        Ok(Vec::from_iter(before.iter().zip(added).map(longer)).into())
    })?;
    Ok(vec![
        vec![all[0]],
        vec![all[1].unsqueeze([1])],
        vec![all[2].cast(DType::I32)],
    ])
}

fn decoded<'c>(anchors: Expr<'c>, moves: Expr<'c>, pixel: f64) -> Expr<'c> {
    let sides = sides(anchors) + pixel;
    let centres = moves.slice(1, 0, 2) * sides + (anchors.slice(1, 0, 2) + sides / 2.0);
    let halves = moves.slice(1, 2, 4).min(MAX_GROWTH.ln()).exp() * sides / 2.0;
    (centres - halves).concat(1, &[centres + halves - pixel])
}

/// What is left of one image's boxes and scores, which come best first. `picture` holds its height and its width, and
/// in the operator's first version the factor by which it was resized.
fn proposals<'c>(
    call: &Call<'c>,
    boxes: Expr<'c>,
    scores: Expr<'c>,
    picture: Expr<'c>,
) -> Result<[Expr<'c>; 2]> {
    let pixel = pixel(call);
    let far_corner = picture.gather(0, picture.list(&[1, 0, 1, 0])) - pixel;
    let boxes = boxes.min(far_corner).max(0.0);
    let is_first_version = match call.operator() {
        "generate_proposals" => call.is_legacy(),
        name => name.starts_with("legacy"),
    };
    let mut sides = sides(boxes);
    if is_first_version {
        sides = sides / picture.at(0, 2);
    }
    let least = call.float("min_size", 0.0).max(1.0);
    let large = both((sides + pixel).greater_equal(least)).true_indices();

    // An image without any box gets one of zeros.
    let spare =
        boxes
            .size_list(0)
            .slice_between(0, boxes.integer(0), large.size(0).equal(0).to_i64());
    let kept = large.concat(0, &[spare]);
    let [boxes, scores] = [boxes, scores].map(|rows| rows.pad_axes(&[0], rows.list(&[0, 1]), None));
    let [boxes, scores] = [boxes, scores].map(|rows| rows.gather(0, kept));

    let rule = Rule {
        overlap: call.float("nms_thresh", 0.5),
        eta: call.float("eta", 1.0),
        pixel,
        least_score: f64::NEG_INFINITY,
        most_candidates: -1,
    };
    let most = limit(call, "post_nms_topN|post_nms_top_n");
    if rule.overlap <= 0.0 {
        return Ok([boxes, scores]);
    }
    let picks = rule.picks(boxes, scores.unsqueeze([0]))?;
    let picks = picks.slice(0, 0, if most < 0 { i64::MAX } else { most });
    Ok([boxes, scores].map(|rows| rows.gather(0, picks)))
}

/// Gives the regions of each level, their counts for each image, and where each region went among those of all levels.
fn distribute<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let regions = call.input("FpnRois");
    let lowest = call.int("min_level", 0);
    let highest = call.int("max_level", 0);
    if !(0..MAX_LEVELS).contains(&highest.saturating_sub(lowest)) {
        refuse!("its levels run from {lowest} to {highest}, expected 1 to {MAX_LEVELS} of them");
    }
    let extents = sides(regions) + pixel(call);
    let is_proper = both(sides(regions).greater_equal(0.0));
    let areas = (extents.at(1, 0) * extents.at(1, 1)).only_where(is_proper, 0.0);
    let ratios = areas.sqrt() / call.float("refer_scale", 1.0) + LEAST_RATIO;
    let octaves = (ratios.cast(DType::F64).log() / LN_2).cast(ratios.dtype());
    let levels = (octaves + call.float("refer_level", 0.0)).floor();
    let levels = levels.clip(lowest, highest).to_i64();

    let per_image = call.optional("RoisNum").unwrap_or(regions.size_list(0));
    let owners = owners(regions, per_image);
    let members = Vec::from_iter((lowest..=highest).map(|own| levels.equal(own).true_indices()));
    let order = call.builder.concat(0, &members);
    let places = order.scatter_elements(0, ScatterOp::Replace, order, order.shape().iota());
    let count = |&members: &Expr<'c>| counts(owners.gather(0, members), per_image.size_list(0));
    Ok(vec![
        members.iter().map(|&own| regions.gather(0, own)).collect(),
        members.iter().map(count).collect(),
        vec![places.cast(DType::I32).unsqueeze([1])],
    ])
}

/// The best regions of all levels and all images, sorted by image. Then each image's count.
fn collect<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let builder = call.builder;
    let regions = call.inputs("MultiLevelRois");
    let per_image = call.inputs("MultiLevelRoIsNum");
    if per_image.is_empty() || per_image.len() != regions.len() {
        refuse!("it needs the number of regions of each image, for each level");
    }
    let of_level = |(&regions, &counts)| owners(regions, counts);
    let owners = Vec::from_iter(regions.iter().zip(&per_image).map(of_level));
    let scores = builder.concat(0, &call.inputs("MultiLevelScores"));
    let most = call.int("post_nms_topN|post_nms_topn", 0);
    let [_, picks] = best(scores.reduce(ReduceOp::Max, &[1]), most);
    let owners = builder.concat(0, &owners).gather(0, picks);
    let [_, by_image] = owners.top_k(owners.shape(), 0, false);
    let picks = picks.gather(0, by_image);
    Ok(vec![
        vec![builder.concat(0, &regions).gather(0, picks)],
        vec![counts(owners, per_image[0].size_list(0))],
    ])
}
