//! Anchors, and the decoding of a detector's boxes.

use tenfold_ir::DType;
use tenfold_ir::expr::decompose::broadcast_stack;

use super::{Call, Expr, Operator, Outputs, Result, many, one};
use crate::error::refuse;

pub const OPERATORS: &[Operator] = &[
    many("yolo_box", "X ImgSize -> Boxes Scores", yolo_box),
    many("prior_box", "Input Image -> Boxes Variances", prior_box),
    one(
        "box_coder",
        "PriorBox PriorBoxVar TargetBox -> OutputBox",
        box_coder,
    ),
];

/// The column and the row of each pixel of an image, as `[height, width, 2]`.
fn grid(image: Expr<'_>) -> Expr<'_> {
    let shape = image.sizes(2, 4);
    let columns = image.size_list(3).iota();
    let rows = image.size_list(2).iota().unsqueeze([1]);
    broadcast_stack(columns, &[rows], shape).cast(image.dtype())
}

/// An image's width and height.
fn extent(image: Expr<'_>, dtype: DType) -> Expr<'_> {
    image
        .builder()
        .concat(0, &[image.size_list(3), image.size_list(2)])
        .cast(dtype)
}

fn yolo_box<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let builder = call.builder;
    let x = call.x();
    let anchors = call.floats("anchors");
    let count = anchors.len() as i64 / 2;
    let classes = call.count("class_num");
    let stretch = call.float("scale_x_y", 1.0);
    let knows_iou = call.flag("iou_aware", false);
    let iou_weight = call.float("iou_aware_factor", 0.5);
    // `[batch, anchors, pixels, fields]`.
    let by_anchor =
        |x: Expr<'c>, fields| x.reshape(&[0, count, fields, -1]).transpose(&[0, 1, 3, 2]);
    let fields = by_anchor(
        if knows_iou {
            x.slice(1, count, i64::MAX)
        } else {
            x
        },
        5 + classes,
    );
    let mut confidence = fields.slice(3, 4, 5).sigmoid();
    if knows_iou {
        confidence = confidence.pow(1.0 - iou_weight)
            * by_anchor(x.slice(1, 0, count), 1).sigmoid().pow(iou_weight);
    }
    let picture = call
        .input("ImgSize")
        .cast(x.dtype())
        .gather(1, builder.list(&[1, 0]))
        .unsqueeze([1, 2]);
    let cell = picture / extent(x, x.dtype());
    let centres = (grid(x).reshape(&[-1, 2]) + fields.slice(3, 0, 2).sigmoid() * stretch
        - 0.5 * (stretch - 1.0))
        * cell;
    let anchors = builder.numbers(&anchors, x.dtype()).reshape(&[count, 1, 2]);
    let halves =
        fields.slice(3, 2, 4).exp() * anchors * cell / (2 * call.count("downsample_ratio"));
    let mut corners = [centres - halves, centres + halves];
    if call.flag("clip_bbox", true) {
        corners = [corners[0].max(0.0), corners[1].min(picture - 1.0)];
    }
    let is_kept = confidence.greater_equal(call.float("conf_thresh", 0.01));
    let kept =
        |values: Expr<'c>, width| vec![values.only_where(is_kept, 0.0).reshape(&[0, -1, width])];
    Ok(vec![
        kept(builder.concat(3, &corners), 4),
        kept(fields.slice(3, 5, i64::MAX).sigmoid() * confidence, classes),
    ])
}

/// Half the width and half the height of each prior of one pixel.
fn prior_halves(call: &Call<'_>) -> Result<Vec<f64>> {
    const MAX_LISTED: usize = 64;
    let least = call.floats("min_sizes");
    let most = call.floats("max_sizes");
    let given = call.floats("aspect_ratios");
    if least.len().max(given.len()) > MAX_LISTED || !most.is_empty() && most.len() != least.len() {
        refuse!(
            "it must have at most {MAX_LISTED} sizes and ratios, and as many `max_sizes` as `min_sizes` or none"
        );
    }
    let mut ratios = vec![1.0];
    let flips = call.flag("flip", true);
    for ratio in given {
        if ratios
            .iter()
            .all(|known: &f64| (known - ratio).abs() >= 1e-6)
        {
            ratios.extend([ratio].into_iter().chain(flips.then_some(1.0 / ratio)));
        }
    }
    let place = if call.flag("min_max_aspect_ratios_order", false) {
        1
    } else {
        ratios.len()
    };
    let priors = least.iter().enumerate().flat_map(|(index, size)| {
        let mut priors: Vec<_> = ratios
            .iter()
            .map(|ratio| [size * ratio.sqrt(), size / ratio.sqrt()])
            .collect();
        priors.splice(
            place..place,
            most.get(index).map(|most| [(size * most).sqrt(); 2]),
        );
        priors
    });
    Ok(priors.flatten().map(|side| side / 2.0).collect())
}

fn prior_box<'c>(call: &Call<'c>) -> Result<Outputs<'c>> {
    let builder = call.builder;
    let features = call.input("Input");
    let dtype = features.dtype();
    let steps = [call.float("step_w", 0.0), call.float("step_h", 0.0)];
    let picture = extent(call.input("Image"), dtype);
    let steps = if steps.contains(&0.0) {
        picture / extent(features, dtype)
    } else {
        builder.numbers(&steps, dtype)
    };
    let centres = ((grid(features) + call.float("offset", 0.5)) * steps).unsqueeze([2]);
    let halves = builder
        .numbers(&prior_halves(call)?, dtype)
        .reshape(&[-1, 2]);
    let boxes = builder.concat(
        3,
        &[(centres - halves) / picture, (centres + halves) / picture],
    );
    let variances = builder
        .numbers(&call.floats("variances"), dtype)
        .expand(boxes.shape());
    Ok(vec![
        vec![if call.flag("clip", true) {
            boxes.clip(0.0, 1.0)
        } else {
            boxes
        }],
        vec![variances],
    ])
}

/// Only training encodes boxes.
fn box_coder<'c>(call: &Call<'c>) -> Result<Expr<'c>> {
    if call.choice(
        "code_type",
        &[("encode_center_size", true), ("decode_center_size", false)],
    ) {
        refuse!("only decoding is supported");
    }
    let mut offsets = call.input("TargetBox");
    let axis = i64::from(call.flag("axis", false));
    let pixel = if call.flag("box_normalized", true) {
        0.0
    } else {
        1.0
    };
    match (
        call.optional("PriorBoxVar"),
        call.vector("variance", offsets.dtype()),
    ) {
        (Some(each), _) => offsets = offsets * each.unsqueeze([axis]),
        (None, Some(shared)) => offsets = offsets * shared,
        (None, None) => {}
    }
    let priors = call.input("PriorBox").unsqueeze([axis]);
    let sizes = priors.slice(2, 2, 4) - priors.slice(2, 0, 2) + pixel;
    let centres = offsets.slice(2, 0, 2) * sizes + (priors.slice(2, 0, 2) + sizes / 2.0);
    let halves = offsets.slice(2, 2, 4).exp() * sizes / 2.0;
    Ok(call
        .builder
        .concat(2, &[centres - halves, centres + halves - pixel]))
}
