//! The operators of object detectors.

use tenfold_ir::expr::Expr;
use tenfold_ir::expr::decompose::{self, broadcast_stack};
use tenfold_ir::{Op, PoolOp};

use crate::error::refuse;
use crate::names::find;
use crate::read::call::{Call, Outcome};

pub fn non_max_suppression(call: &mut Call<'_, '_>) -> Outcome {
    let has_centers = call.attributes.or("center_point_box", false)?;
    call.composite(3, |[mut boxes, scores], limits| {
        if has_centers {
            let centers = boxes.slice(2, 0, 2);
            let reach = boxes.slice(2, 2, 4) * 0.5;
            boxes = (centers - reach).concat(2, &[centers + reach]);
        }
        let most = limits[0].map_or(boxes.integer(0), |most| most.max(0.0));
        let overlap = limits[1].unwrap_or_else(|| boxes.number(0.0));
        let count = scores.size(2);
        // A row for each picked box: its image, its class and its own index.
        let pick = |image, boxes, scores| {
            let op = Op::NonMaxSuppression {
                suppress_equal: false,
            };
            let operands = [Some(scores), Some(most), Some(overlap), limits[2]];
            let picked = Expr::apply_optional(boxes, op, &operands);
            broadcast_stack(
                image,
                &[picked / count, picked.modulo(count)],
                picked.shape(),
            )
        };
        if [boxes, scores].map(|all| all.known_size(0)) == [Some(1); 2] {
            return vec![pick(boxes.integer(0), boxes.at(0, 0), scores.at(0, 0))];
        }
        boxes
            .size(0)
            .times(&[count.zeros(count.list(&[0, 3]))], |turn| {
                vec![
                    turn[1],
                    turn[2].concat(
                        0,
                        &[pick(
                            turn[0],
                            boxes.gather(0, turn[0]),
                            scores.gather(0, turn[0]),
                        )],
                    ),
                ]
            })
    })
}

pub fn roi_align(call: &mut Call<'_, '_>) -> Outcome {
    let given = &mut call.attributes;
    let modes = &[("half_pixel", true), ("output_half_pixel", false)];
    let usual = modes[usize::from(call.opset < 16)].0;
    let op = Op::RoiAlign {
        kind: given.choice("mode", "avg", |word| {
            find(&[("avg", PoolOp::Average), ("max", PoolOp::Max)], word)
        })?,
        height: given.or("output_height", 1)?,
        width: given.or("output_width", 1)?,
        samples: given.or("sampling_ratio", 0)?,
        scale: given.or("spatial_scale", 1.0)?,
        half_pixel: given.choice("coordinate_transformation_mode", usual, |word| {
            find(modes, word)
        })?,
    };
    call.composite(0, |[x, boxes, images], _| {
        vec![x.apply(op, &[boxes, images])]
    })
}

pub fn max_roi_pool(call: &mut Call<'_, '_>) -> Outcome {
    let bins = call.attributes.required::<Vec<i64>>("pooled_shape")?;
    let scale = call.number("spatial_scale", 1.0)?;
    let &[height @ 1..=i64::MAX, width @ 1..=i64::MAX] = &bins[..] else {
        refuse!("attribute \"pooled_shape\" cannot be {bins:?}")
    };
    call.composite(0, |[x, boxes], _| {
        let boxes = boxes.widened();
        let images = boxes.at(1, 0).to_i64();
        let corners = boxes.slice(1, 1, 5) * scale;
        vec![decompose::max_roi_pool(x, images, corners, [height, width])]
    })
}
