//! Non-maximum suppression, hard and soft. It computes in `f32`, as the engines that models are tuned on do.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use tenfold_ir::{RunContext, Tensor};

use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::{self, collect};
use crate::strides::Pace;

/// A box that may yet be picked. The greatest has the best score, and among equal ones the least index.
struct Candidate {
    score: f32,
    index: usize,
    /// How many of the picked boxes its score accounts for.
    seen: usize,
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then(other.index.cmp(&self.index))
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

/// Both boxes are ordered.
fn intersection_over_union(a: [f32; 4], b: [f32; 4]) -> f32 {
    // Most pairs lie apart, and one branch for all four tests is easier to predict than four.
    if (a[0] >= b[2]) | (b[0] >= a[2]) | (a[1] >= b[3]) | (b[1] >= a[3]) {
        return 0.0;
    }
    let area = |[y0, x0, y1, x1]: [f32; 4]| (y1 - y0).max(0.0) * (x1 - x0).max(0.0);
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if shared > 0.0 { shared / (area(a) + area(b) - shared) } else { 0.0 }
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

    fn pick(&self, boxes: &[[f32; 4]], scores: &[f32], cx: &RunContext) -> Result<Vec<Candidate>> {
        let (passing, mut candidates) =
            (scores.iter().enumerate().filter(|(_, score)| self.passes(**score)), cx.vec_with_capacity(scores.len())?);
        candidates.extend(passing.map(|(index, &score)| Candidate { score, index, seen: 0 }));
        let (mut queue, mut picked, mut pace) = (BinaryHeap::from(candidates), Vec::<Candidate>::new(), Pace::new(cx));
        'candidates: while (picked.len() as i64) < self.max_count
            && let Some(mut next) = queue.pop()
        {
            pace.tick(1 + picked.len() - next.seen)?;
            let before = next.score;
            for other in picked[next.seen..].iter().rev() {
                let iou = intersection_over_union(boxes[next.index], boxes[other.index]);
                if self.sigma > 0.0 {
                    next.score *= (-0.5 / self.sigma * iou * iou).exp();
                }
                if iou > self.max_iou || (self.suppress_equal && iou == self.max_iou) || !self.passes(next.score) {
                    continue 'candidates;
                }
            }
            next.seen = picked.len();
            if next.score == before { picked.push(next) } else { queue.push(next) }
        }
        Ok(picked)
    }
}

pub(super) fn non_max_suppression(args: &Arguments<'_>, suppress_equal: bool) -> Result<Vec<Tensor>> {
    let (corners, scores) = (args.read::<f32>(0)?, args.read::<f32>(1)?);
    let boxes = &collect(corners.as_chunks().0.iter().copied().map(ordered), args.cx)?;
    let max_count = args.scalar::<i64>(2)?.unwrap_or(0);
    let (max_iou, sigma) = (args.scalar::<f32>(3)?.unwrap_or(0.0), args.scalar::<f32>(5)?.unwrap_or(0.0));
    if max_count < 0 || sigma < 0.0 {
        fail!("the count {max_count} or the sigma {sigma} is negative");
    }
    let rules = Rules { max_count, max_iou, suppress_equal, floor: args.scalar(4)?, sigma };
    let (mut indices, mut kept) = (Vec::new(), Vec::new());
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
