//! Builds a tensor out of other tensors' elements. It knows only their width, and needs no alignment.

use tenfold_ir::{DType, RunContext, Tensor};
use tenfold_tensor::{Shape, element_count};

use crate::error::{Result, fail};
use crate::strides::Rows;

/// A multiple of every element's size.
const MAX_REPEATED_BYTES: usize = 1 << 14;

enum Elements {
    /// Elements of this many bytes.
    Bytes(Vec<u8>, usize),
    /// One element to a byte, until the end.
    Codes(Vec<u8>),
    Strings(Vec<String>),
}

/// A tensor that is being filled in row-major order. Positions in a source count elements.
pub(crate) struct Assembly {
    dtype: DType,
    shape: Shape,
    elements: Elements,
}

impl Assembly {
    pub fn new(dtype: DType, shape: &[usize], cx: &RunContext) -> Result<Self> {
        let len = element_count(shape)?;
        let elements = match dtype.size() {
            Some(size) => Elements::Bytes(cx.vec_with_capacity(len.saturating_mul(size))?, size),
            None if dtype == DType::String => Elements::Strings(cx.vec_with_capacity(len)?),
            None => Elements::Codes(cx.vec_with_capacity(len)?),
        };
        Ok(Assembly {
            dtype,
            shape: Shape::from_slice(shape),
            elements,
        })
    }

    /// Appends the elements at `positions`.
    fn pick(
        &mut self,
        source: &Tensor,
        positions: impl ExactSizeIterator<Item = usize>,
    ) -> Result<()> {
        fn pick<const N: usize>(
            to: &mut Vec<u8>,
            from: &[u8],
            positions: impl ExactSizeIterator<Item = usize>,
        ) {
            let from = from.as_chunks::<N>().0;
            let start = to.len();
            to.resize(start + N * positions.len(), 0);
            for (element, position) in to[start..].as_chunks_mut::<N>().0.iter_mut().zip(positions)
            {
                *element = from[position];
            }
        }
        self.check_source(source)?;
        let from = source.bytes();
        match &mut self.elements {
            Elements::Bytes(to, 1) => pick::<1>(to, from, positions),
            Elements::Bytes(to, 2) => pick::<2>(to, from, positions),
            Elements::Bytes(to, 4) => pick::<4>(to, from, positions),
            Elements::Bytes(to, 8) => pick::<8>(to, from, positions),
            Elements::Bytes(to, size) => {
                positions.for_each(|at| to.extend_from_slice(&from[at * *size..][..*size]))
            }
            Elements::Codes(to) => to.extend(positions.map(|position| source.code(position))),
            Elements::Strings(to) => {
                let from = source.as_slice::<String>()?;
                to.extend(positions.map(|position| from[position].clone()));
            }
        }
        Ok(())
    }

    /// Appends `len` elements that lie `step` apart.
    pub fn stride(&mut self, source: &Tensor, start: usize, step: isize, len: usize) -> Result<()> {
        self.check_source(source)?;
        match &mut self.elements {
            Elements::Bytes(to, size) if step == 1 => {
                to.extend_from_slice(&source.bytes()[start * *size..][..len * *size]);
                Ok(())
            }
            Elements::Bytes(to, size) if step == 0 && len > 0 => {
                let first = to.len();
                let end = first + len * *size;
                to.extend_from_slice(&source.bytes()[start * *size..][..*size]);
                // Each copy doubles the repeats, until they would leave the first-level cache.
                while to.len() < end {
                    let bytes = (to.len() - first)
                        .min(end - to.len())
                        .min(MAX_REPEATED_BYTES);
                    to.extend_from_within(first..first + bytes);
                }
                Ok(())
            }
            _ => self.pick(
                source,
                (0..len).map(|index| start.wrapping_add_signed(index as isize * step)),
            ),
        }
    }

    /// Appends `len` elements that lie in a row.
    pub fn copy(&mut self, source: &Tensor, start: usize, len: usize) -> Result<()> {
        self.stride(source, start, 1, len)
    }

    /// Appends the runs of `len` elements that start at `starts`.
    pub fn copy_runs(
        &mut self,
        source: &Tensor,
        mut starts: impl ExactSizeIterator<Item = usize>,
        len: usize,
    ) -> Result<()> {
        if len == 1 {
            self.pick(source, starts)
        } else {
            starts.try_for_each(|start| self.copy(source, start, len))
        }
    }

    /// Appends the source's first element `count` times.
    pub fn repeat(&mut self, source: &Tensor, count: usize) -> Result<()> {
        self.stride(source, 0, 0, count)
    }

    /// Appends `len` zeros, or empty strings.
    pub fn zeros(&mut self, len: usize) {
        match &mut self.elements {
            Elements::Bytes(to, size) => to.resize(to.len() + len * *size, 0),
            Elements::Codes(to) => to.resize(to.len() + len, 0),
            Elements::Strings(to) => to.resize(to.len() + len, String::new()),
        }
    }

    /// Replaces `len` elements that were appended, from `at` on.
    pub fn overwrite(
        &mut self,
        at: usize,
        source: &Tensor,
        start: usize,
        len: usize,
    ) -> Result<()> {
        self.check_source(source)?;
        let from = source.bytes();
        match &mut self.elements {
            Elements::Bytes(to, size) => {
                to[at * *size..][..len * *size]
                    .copy_from_slice(&from[start * *size..][..len * *size]);
            }
            Elements::Codes(to) => {
                (0..len).for_each(|index| to[at + index] = source.code(start + index))
            }
            Elements::Strings(to) => {
                to[at..][..len].clone_from_slice(&source.as_slice()?[start..][..len])
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Tensor> {
        Ok(match self.elements {
            Elements::Bytes(bytes, _) => Tensor::from_bytes(self.dtype, &self.shape, bytes),
            Elements::Codes(codes) => Tensor::from_codes(self.dtype, &self.shape, &codes),
            Elements::Strings(strings) => Tensor::new(&self.shape, strings),
        }?)
    }

    fn check_source(&self, source: &Tensor) -> Result<()> {
        if source.dtype() != self.dtype {
            fail!(
                "expected elements of type {}, found {}",
                self.dtype,
                source.dtype()
            );
        }
        Ok(())
    }
}

/// The tensor of `shape` whose element at an index is `source`'s at `start` plus that index times `strides`.
pub(crate) fn strided(
    source: &Tensor,
    start: usize,
    shape: &[usize],
    strides: &[isize],
    cx: &RunContext,
) -> Result<Tensor> {
    element_count(shape)?;
    let rows = Rows::new(shape, [strides]);
    let is_one_run = rows.count() == 1 && (rows.steps == [1] || rows.len == 1);
    if is_one_run && start == 0 && rows.len == source.len() {
        return Ok(source.reshape(shape)?);
    }
    let mut y = Assembly::new(source.dtype(), shape, cx)?;
    rows.for_each([start], cx, |[start]| {
        y.stride(source, start, rows.steps[0], rows.len)
    })?;
    y.finish()
}
