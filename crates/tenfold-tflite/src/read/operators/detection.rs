//! `TFLite_Detection_PostProcess`, which turns an SSD's offsets and scores into its best boxes.

use tenfold_ir::{DType, Op, Tensor};

use super::FAR;
use super::{Call, Definition, Expr, Result, composite_of_many};
use crate::error::refuse;
use crate::file::flexbuffer::Settings;

pub fn definition(name: &str) -> Option<Definition> {
    (name == "TFLite_Detection_PostProcess").then(|| composite_of_many(detect))
}

/// Detections, as matrices with a row for each picked box and a column for each of its classes.
struct Picks<'c> {
    anchors: Expr<'c>,
    classes: Expr<'c>,
    scores: Expr<'c>,
}

/// Gives boxes, classes and scores, filled up with zeros, and then the number of picks.
fn detect<'c>(call: &Call<'c>) -> Result<Vec<Expr<'c>>> {
    let settings = call.settings()?;
    let builder = call.builder;
    let boxes = corners(call, &settings)?;
    let scores = call.input(1)?.squeeze([0]);
    let classes = settings.count("num_classes")?;
    let most = settings.count("max_detections")?;
    let columns = scores.fixed_size(1)?;
    let per_box = settings.count("max_classes_per_detection")?;
    if !(0..=1).contains(&(columns - classes)) {
        refuse!(
            "it has scores for {columns} classes, expected {classes}, or one more for the background"
        );
    }
    let scores = scores.slice(1, columns - classes, FAR);

    // A score that equals the threshold passes.
    let thresholds = [
        settings.float("nms_iou_threshold")?,
        settings.float("nms_score_threshold")?.next_down(),
    ];
    let [overlap, floor] = thresholds.map(|threshold| builder.constant(Tensor::scalar(threshold)));
    let suppress = |scores, most| {
        let operands = [boxes, scores, builder.integer(most), overlap, floor].map(Some);
        builder.node(
            Op::NonMaxSuppression {
                suppress_equal: false,
            },
            &operands,
            2,
        )
    };

    let is_by_class = settings.flag("use_regular_nms");
    let (picks, stride) = if is_by_class {
        let each = if settings.number("detections_per_class").is_ok() {
            settings.count("detections_per_class")?
        } else {
            100
        };
        let found = suppress(scores.transpose(&[1, 0]), each.min(most));
        let top = found[1].top_k(found[1].shape().min(most), -1, true);
        let positions = found[0].gather(0, top[1]).unsqueeze([1]);
        let anchors = boxes.size_list(0);
        let scores = top[0].unsqueeze([1]);
        (
            Picks {
                anchors: positions.modulo(anchors),
                classes: positions / anchors,
                scores,
            },
            1,
        )
    } else {
        let top = scores.top_k(builder.list(&[per_box.min(classes)]), -1, true);
        let found = suppress(top[0].at(1, 0), most)[0];
        let [scores, classes] = [top[0], top[1]].map(|list| list.gather(0, found));
        (
            Picks {
                anchors: found.unsqueeze([1]).expand(scores.shape()),
                classes,
                scores,
            },
            per_box,
        )
    };

    let count = picks.scores.size_list(0);
    let len = most * per_box;
    let filled = |list: Expr<'c>, item: &[i64]| {
        let whole = builder.list(&[&[len / stride, stride], item].concat());
        let full = list.pad(
            builder.list(&vec![0; 2 + item.len()]),
            whole - list.shape(),
            0.0,
        );
        full.reshape_to(builder.list(&[&[1, len], item].concat()))
    };
    let boxes = boxes.gather(0, picks.anchors);
    let classes = picks.classes.cast(DType::F32);
    Ok(vec![
        filled(boxes, &[4]),
        filled(classes, &[]),
        filled(picks.scores, &[]),
        count.cast(DType::F32),
    ])
}

/// Moves and scales each anchor, given as its centre and its size. Any columns after the fourth are key points.
fn corners<'c>(call: &Call<'c>, settings: &Settings<'_>) -> Result<Expr<'c>> {
    let scales = ["y_scale", "x_scale", "h_scale", "w_scale"].map(|name| settings.float(name));
    let scales = call.builder.constant(Tensor::vector(
        scales.into_iter().collect::<Result<Vec<_>>>()?,
    ));
    let offsets = call.input(0)?.squeeze([0]).slice(1, 0, 4) / scales;
    let anchors = call.input(2)?;
    let sizes = anchors.slice(1, 2, 4);
    let centres = offsets.slice(1, 0, 2) * sizes + anchors.slice(1, 0, 2);
    let halves = offsets.slice(1, 2, 4).exp() * 0.5 * sizes;
    Ok((centres - halves).concat(1, &[centres + halves]))
}
