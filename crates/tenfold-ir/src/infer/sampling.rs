//! Rules of the operators that read images at computed points.

use super::sizes::{attribute, unify};
use super::{Result, Site, ensure};
use crate::Dim;
use crate::op::Class;

pub fn grid_sample(site: &Site<'_>) -> Result {
    site.expect(0, Class::Float)?;
    site.expect(1, Class::Float)?;
    let (Some(x), Some([batch, points @ .., axes])) = (site.at_least(0, 3)?, site.at_least(1, 3)?)
    else {
        return Ok(site.like(0, None));
    };
    let fits = points.len() == x.len() - 2 && !axes.provably_differs(&points.len().into());
    ensure!(
        fits,
        "input `grid` is {}, which holds no points of {}",
        site.ty(1),
        site.ty(0)
    );
    let mut shape = vec![unify(&x[0], batch, "the batch sizes")?, x[1].clone()];
    shape.extend_from_slice(points);
    Ok(site.like(0, Some(shape)))
}

pub fn roi_align(site: &Site<'_>, height: usize, width: usize) -> Result {
    site.common([0, 1], Class::Float)?;
    site.expect(2, Class::Index)?;
    attribute("`height`", height, 1)?;
    attribute("`width`", width, 1)?;
    let [_, channels, _, _] = site.ranked(0)?;
    let [count, _] = site.ranked(1)?;
    site.expect_shape(1, &[Dim::UNKNOWN, 4.into()])?;
    site.expect_shape(2, std::slice::from_ref(&count))?;
    Ok(site.like(0, Some(vec![count, channels, height.into(), width.into()])))
}
