//! The rule of `slice`.

use std::borrow::Cow;

use super::elements::{take, trackable};
use super::sizes::{ceil_div, distinct_axes, unknown_dims};
use super::{Result, Site, ensure};
use crate::Dim;
use crate::geometry::slice_range;

/// Models write a bound at least this far out to mean "to the end", and no size is larger.
const FAR: i64 = i32::MAX as i64;

/// What is taken of one axis.
struct Bounds<'a> {
    start: &'a Dim,
    end: &'a Dim,
    step: i64,
}

impl Bounds<'_> {
    /// The first index and the length, if the bounds are constants.
    fn range(&self, size: usize) -> Option<(usize, usize)> {
        let start = self.start.as_i64()?;
        let end = self.end.as_i64()?;
        Some(slice_range(size, start, end, self.step))
    }

    fn length(&self, size: &Dim) -> Dim {
        if let Some((_, length)) = size.as_usize().and_then(|size| self.range(size)) {
            return length.into();
        }
        let zero = Dim::from(0);
        let minus_one = Dim::from(-1);
        // An index counted from the start, and clamped only on the side that it can pass.
        let resolve = |index: &Dim, lowest: &Dim, highest: &Dim| match index.as_i64() {
            Some(index) if index >= FAR => highest.clone(),
            Some(index) if index <= -FAR => lowest.min(highest),
            _ if index.is_at_least(&zero) => index.min(highest),
            _ if minus_one.is_at_least(index) => (size + index).max(lowest).min(highest),
            _ => Dim::UNKNOWN,
        };
        let span = if self.step > 0 {
            let is_near = self.start.as_i64().is_none_or(|start| start < FAR);
            let start = if is_near && self.start.is_at_least(&zero) {
                self.start.clone()
            } else {
                resolve(self.start, &zero, size)
            };
            &resolve(self.end, &zero, size) - &start
        } else {
            let last = size + &minus_one;
            &resolve(self.start, &zero, &last) - &resolve(self.end, &minus_one, &last)
        };
        ceil_div(&span.max(&zero), self.step.saturating_abs())
    }
}

pub fn slice(site: &Site<'_>) -> Result {
    let lists = [site.list(1)?, site.list(2)?, site.list(3)?, site.list(4)?];
    let mut lengths = lists.iter().flatten().map(|list| list.len());
    let count = lengths.next();
    ensure!(
        lengths.all(|other| Some(other) == count),
        "the lists of a slice differ in length"
    );
    let [starts, ends, _, steps] = &lists;
    let has_zero = |steps: &Cow<'_, [Dim]>| steps.contains(&0.into());
    ensure!(!steps.as_ref().is_some_and(has_zero), "a step is 0");

    let Some(x) = site.shape(0) else {
        return Ok(site.like(0, None));
    };
    let axes = if site.has(3) {
        site.integers(3)?
    } else {
        count.map(|count| (0..count as i64).collect())
    };
    let Some(axes) = axes else {
        return Ok(site.like(0, Some(unknown_dims(x.len()))));
    };
    let axes = distinct_axes(&axes, x.len())?;
    let bounds = |index: usize| {
        let step = if site.has(4) {
            steps.as_ref()?[index].as_i64()?
        } else {
            1
        };
        Some(Bounds {
            start: &starts.as_ref()?[index],
            end: &ends.as_ref()?[index],
            step,
        })
    };
    let mut shape = x.to_vec();
    for (index, &axis) in axes.iter().enumerate() {
        shape[axis] = bounds(index).map_or(Dim::UNKNOWN, |bounds| bounds.length(&x[axis]));
    }
    Ok(site.track(site.like(0, Some(shape)), |_| {
        let mut shape = trackable(site.ty(0))?;
        let mut elements = site.tracked(0)?.into_owned();
        for (index, &axis) in axes.iter().enumerate() {
            let bounds = bounds(index)?;
            let (first, length) = bounds.range(shape[axis])?;
            let indices: Vec<_> = (0..length as i64)
                .map(|taken| Some((first as i64 + taken * bounds.step) as usize))
                .collect();
            elements = take(&elements, &shape, axis, &indices);
            shape[axis] = length;
        }
        Some(elements)
    }))
}
