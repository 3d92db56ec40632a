//! Non-maximum suppression. ONNX's takes a batch, and gives a row of image, class and box for each pick.

use tenfold_ir::{DType, Tensor};

use super::Result;
use super::attributes::with;
use super::site::Site;
use crate::error::inexpressible;

pub fn write(site: &mut Site<'_, '_>) -> Result<String> {
    if site.has(5) || site.node.outputs().len() > 1 || site.dtype()? != DType::F32 {
        inexpressible!("ONNX suppresses only boxes of f32, never softly, and gives no scores");
    }
    site.writer.needs(13, "this suppression")?;
    let Some(rank) = site.ty(1).rank() else {
        inexpressible!("the rank of its scores must be known")
    };
    let [boxes, scores, most] = [0, 1, 2].map(|index| site.input(index));
    let first = site.writer.integers(&[0]);
    let leading = site.writer.integers(if rank == 1 { &[0, 1] } else { &[0] });
    let batch = site.plain("Unsqueeze", &[&boxes, &first])?;
    let scores = site.plain("Unsqueeze", &[&scores, &leading])?;
    let most = site.emit("Cast", &[&most], with("to", DType::I64))?;
    let overlap = site.single(3, &[]);
    let least = site.single(4, &[]);
    let picks = site.plain(
        "NonMaxSuppression",
        &[&batch, &scores, &most, &overlap, &least],
    )?;
    let [classes, indices] = [1i64, 2].map(|column| {
        let column = site.writer.constant(&Tensor::scalar(column));
        site.emit("Gather", &[&picks, &column], with("axis", 1i64))
    });
    let shape = site.plain("Shape", &[&boxes])?;
    let count = site.plain("Gather", &[&shape, &first])?;
    let offsets = site.plain("Mul", &[&classes?, &count])?;
    site.plain("Add", &[&offsets, &indices?])
}
