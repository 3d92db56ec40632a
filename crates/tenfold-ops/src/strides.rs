//! Walks over strided and broadcast views, a row at a time.

use smallvec::{SmallVec, smallvec};
use tenfold_ir::RunContext;

use crate::error::{Result, fail};

pub(crate) type Strides = SmallVec<[isize; 6]>;

/// Row-major strides.
pub(crate) fn contiguous(shape: &[usize]) -> Strides {
    let mut strides: Strides = smallvec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis] as isize;
    }
    strides
}

/// The strides that read a tensor of `shape` as one of shape `to`.
pub(crate) fn broadcast(shape: &[usize], to: &[usize]) -> Result<Strides> {
    let fits = shape
        .iter()
        .rev()
        .zip(to.iter().rev())
        .all(|(&from, &to)| from == to || from == 1);
    if !fits || shape.len() > to.len() {
        fail!("shape {shape:?} does not broadcast to {to:?}");
    }
    let own = contiguous(shape)
        .into_iter()
        .zip(shape)
        .map(|(stride, &size)| if size == 1 { 0 } else { stride });
    Ok(std::iter::repeat_n(0, to.len() - shape.len())
        .chain(own)
        .collect())
}

/// A row-major tensor seen as `[outer, size, inner]`, around one of its axes.
#[derive(Clone, Copy)]
pub(crate) struct Around {
    pub outer: usize,
    pub size: usize,
    pub inner: usize,
}

pub(crate) fn around(shape: &[usize], axis: usize) -> Around {
    Around {
        outer: shape[..axis].iter().product(),
        size: shape[axis],
        inner: shape[axis + 1..].iter().product(),
    }
}

impl Around {
    /// The offset of the first element of each line along the axis, in row-major order.
    pub fn line_starts(self) -> impl Iterator<Item = usize> {
        (0..self.outer).flat_map(move |block| {
            let first = block * self.size * self.inner;
            first..first + self.inner
        })
    }
}

/// Steps to the next index in row-major order, and from the last to the first.
pub(crate) fn advance(index: &mut [usize], shape: &[usize]) {
    for (position, &size) in index.iter_mut().zip(shape).rev() {
        *position += 1;
        if *position < size {
            return;
        }
        *position = 0;
    }
}

/// The elements to work through between two looks at the run's limits. That takes well under a millisecond.
pub(crate) const WORK_BETWEEN_CHECKS: usize = 1 << 16;

/// Asks the run context whether to go on, but only once for so much work, since that reads the clock.
pub(crate) struct Pace<'a> {
    cx: &'a RunContext,
    work: usize,
}

impl<'a> Pace<'a> {
    pub fn new(cx: &'a RunContext) -> Self {
        Pace { cx, work: 0 }
    }

    #[inline]
    pub fn tick(&mut self, elements: usize) -> Result<()> {
        self.work += elements + 1;
        if self.work > WORK_BETWEEN_CHECKS {
            self.work = 0;
            self.cx.check()?;
        }
        Ok(())
    }
}

/// `N` views of one shape, cut into rows that are as long as all their strides allow.
pub(crate) struct Rows<const N: usize> {
    outer: SmallVec<[(usize, [isize; N]); 6]>,
    /// The elements in a row.
    pub len: usize,
    /// Each view's stride along a row.
    pub steps: [isize; N],
}

impl<const N: usize> Rows<N> {
    pub fn new(shape: &[usize], strides: [&[isize]; N]) -> Self {
        let mut axes: SmallVec<[(usize, [isize; N]); 6]> = SmallVec::new();
        for (axis, &size) in shape.iter().enumerate().filter(|&(_, &size)| size != 1) {
            let steps = strides.map(|strides| strides[axis]);
            match axes.last_mut() {
                Some(last) if last.1 == steps.map(|step| step.wrapping_mul(size as isize)) => {
                    *last = (last.0 * size, steps);
                }
                _ => axes.push((size, steps)),
            }
        }
        let (len, steps) = axes.pop().unwrap_or((1, [0; N]));
        Rows {
            outer: axes,
            len,
            steps,
        }
    }

    pub fn count(&self) -> usize {
        if self.len == 0 {
            0
        } else {
            self.outer.iter().map(|axis| axis.0).product()
        }
    }

    /// Calls `visit` with where each view's row starts.
    pub fn for_each(
        &self,
        starts: [usize; N],
        cx: &RunContext,
        mut visit: impl FnMut([usize; N]) -> Result<()>,
    ) -> Result<()> {
        self.walk(starts, cx, &mut visit)
    }

    fn walk(
        &self,
        mut starts: [usize; N],
        cx: &RunContext,
        visit: &mut dyn FnMut([usize; N]) -> Result<()>,
    ) -> Result<()> {
        let mut index: SmallVec<[usize; 6]> = smallvec![0; self.outer.len()];
        let mut pace = Pace::new(cx);
        for _ in 0..self.count() {
            visit(starts)?;
            pace.tick(self.len)?;
            for (position, &(size, steps)) in index.iter_mut().zip(&self.outer).rev() {
                let moved = if *position + 1 < size {
                    1
                } else {
                    1 - size as isize
                };
                *position = position.wrapping_add_signed(moved);
                starts = std::array::from_fn(|view| {
                    starts[view].wrapping_add_signed(moved * steps[view])
                });
                if moved == 1 {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Elements in row-major order, with their shape.
pub(crate) struct Shaped<'a, T> {
    elements: &'a [T],
    shape: &'a [usize],
}

pub(crate) fn shaped<'a, T>(elements: &'a [T], shape: &'a [usize]) -> Shaped<'a, T> {
    Shaped { elements, shape }
}

/// A function of each pair of elements of two tensors that broadcast to `shape`.
pub(crate) fn zip_broadcast<A, B, Y>(
    a: Shaped<'_, A>,
    b: Shaped<'_, B>,
    shape: &[usize],
    cx: &RunContext,
    f: impl Fn(&A, &B) -> Y,
) -> Result<Vec<Y>> {
    let mut y = cx.vec_with_capacity(shape.iter().product())?;
    let mut append_row = |a: &[A], b: &[B], steps: [isize; 2], len: usize| match steps {
        [1, 1] => y.extend(a[..len].iter().zip(&b[..len]).map(|(a, b)| f(a, b))),
        [1, _] => y.extend(a[..len].iter().map(|a| f(a, &b[0]))),
        [_, step] => y.extend((0..len).map(|index| f(&a[0], &b[index * step as usize]))),
    };
    // Most pairs are one row, and for small ones working that out would be most of the cost.
    if a.shape == shape && (b.shape == shape || b.shape.is_empty()) {
        let steps = [1, (b.shape == shape).into()];
        append_row(a.elements, b.elements, steps, a.elements.len());
        return Ok(y);
    }
    let a_strides = broadcast(a.shape, shape)?;
    let b_strides = broadcast(b.shape, shape)?;
    let rows = Rows::new(shape, [&a_strides, &b_strides]);
    rows.for_each([0, 0], cx, |[a_start, b_start]| {
        append_row(
            &a.elements[a_start..],
            &b.elements[b_start..],
            rows.steps,
            rows.len,
        );
        Ok(())
    })?;
    Ok(y)
}
