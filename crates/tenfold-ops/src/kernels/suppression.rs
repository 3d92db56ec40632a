//! Non-maximum suppression, hard and soft. It computes in `f32`, as the engines that models are tuned on do.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use tenfold_ir::{RunContext, Tensor};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::{self, collect};
use crate::strides::Pace;

/// So many picked boxes are tested without a branch, which fills a vector register.
const BOXES_AT_ONCE: usize = 16;

/// A box that may yet be picked. The greatest has the best score, and among equal ones the least index.
struct Candidate {
    score: f32,
    index: usize,
    /// How many of the picked boxes its score accounts for.
    seen: usize,
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score
            .total_cmp(&other.score)
            .then(other.index.cmp(&self.index))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

/// A box with its least corner first.
fn ordered([y0, x0, y1, x1]: [f32; 4]) -> [f32; 4] {
    [y0.min(y1), x0.min(x1), y0.max(y1), x0.max(x1)]
}

/// Both boxes are ordered. It has no branch, so that the compiler can work on several pairs at once.
#[inline]
fn intersection_over_union(a: [f32; 4], b: [f32; 4]) -> f32 {
    let least = |a: f32, b: f32| if a < b { a } else { b };
    let greatest = |a: f32, b: f32| if a > b { a } else { b };
    let area = |[y0, x0, y1, x1]: [f32; 4]| greatest(y1 - y0, 0.0) * greatest(x1 - x0, 0.0);
    let shared = area([
        greatest(a[0], b[0]),
        greatest(a[1], b[1]),
        least(a[2], b[2]),
        least(a[3], b[3]),
    ]);
    if shared > 0.0 {
        shared / (area(a) + area(b) - shared)
    } else {
        0.0
    }
}

struct Rules {
    max_count: i64,
    max_iou: f32,
    suppress_equal: bool,
    floor: Option<f32>,
    sigma: f32,
}

impl Rules {
    fn passes(&self, score: f32) -> bool {
        self.floor.map_or(!score.is_nan(), |floor| score > floor)
    }

    fn is_suppressed(&self, own: [f32; 4], others: &[[f32; 4]]) -> bool {
        let ious = others
            .iter()
            .map(|&other| intersection_over_union(own, other));
        ious.fold(false, |is_hit, iou| {
            is_hit | (iou > self.max_iou) | (self.suppress_equal & (iou == self.max_iou))
        })
    }

    fn pick(&self, boxes: &[[f32; 4]], scores: &[f32], cx: &RunContext) -> Result<Vec<Candidate>> {
        let passing = scores
            .iter()
            .enumerate()
            .filter(|(_, score)| self.passes(**score));
        let mut candidates = cx.vec_with_capacity(scores.len())?;
        candidates.extend(passing.map(|(index, &score)| Candidate {
            score,
            index,
            seen: 0,
        }));
        let mut queue = BinaryHeap::from(candidates);
        let mut picked = Vec::<Candidate>::new();
        let mut pace = Pace::new(cx);
        let mut picked_boxes = Vec::new();
        while (picked.len() as i64) < self.max_count
            && let Some(mut next) = queue.pop()
        {
            pace.tick(1 + picked.len() - next.seen)?;
            let own = boxes[next.index];
            let others = &picked_boxes[next.seen..];
            let before = next.score;
            if others
                .rchunks(BOXES_AT_ONCE)
                .any(|some| self.is_suppressed(own, some))
            {
                continue;
            }
            if self.sigma > 0.0 {
                let ious = others
                    .iter()
                    .rev()
                    .map(|&other| intersection_over_union(own, other));
                next.score = ious.fold(before, |score, iou| {
                    score * (-0.5 / self.sigma * iou * iou).exp()
                });
            }
            next.seen = picked.len();
            if next.score == before {
                picked_boxes.push(own);
                picked.push(next);
            } else if self.passes(next.score) {
                queue.push(next);
            }
        }
        Ok(picked)
    }
}

pub(super) fn non_max_suppression(
    args: &Arguments<'_>,
    suppress_equal: bool,
) -> Result<Vec<Tensor>> {
    let corners = args.read::<f32>(0)?;
    let scores = args.read::<f32>(1)?;
    let boxes = &collect(corners.as_chunks().0.iter().copied().map(ordered), args.cx)?;
    let max_count = args.scalar::<i64>(2)?.unwrap_or(0);
    let max_iou = args.scalar::<f32>(3)?.unwrap_or(0.0);
    let sigma = args.scalar::<f32>(5)?.unwrap_or(0.0);
    if max_count < 0 || sigma < 0.0 {
        fail!("the count {max_count} or the sigma {sigma} is negative");
    }
    let rules = Rules {
        max_count,
        max_iou,
        suppress_equal,
        floor: args.scalar(4)?,
        sigma,
    };
    let mut indices = Vec::new();
    let mut kept = Vec::new();
    for (class, scores) in scores.chunks(boxes.len().max(1)).enumerate() {
        args.cx.check()?;
        for pick in rules.pick(boxes, scores, args.cx)? {
            indices.push((class * boxes.len() + pick.index) as i64);
            kept.push(pick.score);
        }
    }
    let kept = number::write(args.tensor(1)?.dtype(), &[kept.len()], kept, args.cx)?;
    Ok(vec![Tensor::vector(indices), kept])
}
