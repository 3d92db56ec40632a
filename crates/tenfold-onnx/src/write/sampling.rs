//! The operators that sample an image at computed places.

use tenfold_ir::{Interpolation, Op, PadMode, PoolOp};

use super::Result;
use super::attributes::with;
use super::site::Site;
use crate::error::inexpressible;

pub fn write(site: &mut Site<'_, '_>, op: &Op) -> Result<String> {
    match *op {
        Op::RoiAlign {
            kind: PoolOp::Average,
            height,
            width,
            samples,
            scale,
            half_pixel,
        } => {
            let coordinates = if half_pixel {
                "half_pixel"
            } else {
                "output_half_pixel"
            };
            let attributes = with("output_height", height)
                .with("output_width", width)
                .with("sampling_ratio", samples)
                .with("spatial_scale", scale)
                .with("coordinate_transformation_mode", coordinates);
            site.writer.needs(16, "this RoiAlign")?;
            site.same("RoiAlign", attributes)
        }
        Op::GridSample {
            interpolation: Interpolation::Linear,
            padding: PadMode::Constant,
            align_corners,
        } => {
            site.writer.needs(16, "GridSample")?;
            site.same("GridSample", with("align_corners", align_corners))
        }
        _ => inexpressible!("tenfold writes only its averaging or linear form, with zeros outside"),
    }
}
