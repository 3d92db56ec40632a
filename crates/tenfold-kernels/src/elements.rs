//! Reads or updates one element for each index, along one axis.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{AxisSplit, Cpu};

/// An array, and indices into one of its axes. They have its shape but for that axis, and may count from the end.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    /// The array.
    pub shape: AxisSplit,
    /// The size of the indices' axis.
    pub count: usize,
}

impl Elements {
    /// Calls `visit` with each item and the place in a matrix that its index names. Says whether all lie within it.
    #[inline(always)]
    fn visit<T>(
        &self,
        indices: &[i64],
        items: impl Iterator<Item = T>,
        mut visit: impl FnMut(T, usize),
    ) -> bool {
        let (AxisSplit { size, inner, .. }, mut column) = (self.shape, 0);
        // Where addresses have 32 bits, a large index must not wrap into range.
        let position_of = |index: i64| {
            let position = (index + (index >> 63 & size as i64)).cast_unsigned();
            usize::try_from(position).unwrap_or(usize::MAX)
        };
        if inner == 1 {
            let mut positions = items
                .zip(indices)
                .map(|(item, &index)| (item, position_of(index)));
            return positions.all(|(item, position)| {
                (position < size).then(|| visit(item, position)).is_some()
            });
        }
        for (item, &index) in items.zip(indices) {
            let position = position_of(index);
            if position >= size {
                return false;
            }
            visit(item, position * inner + column);
            column = if column + 1 == inner { 0 } else { column + 1 };
        }
        true
    }

    /// Fills `output` with the elements of `N` bytes that the indices name. Says whether all were in range.
    #[must_use]
    pub fn gather<const N: usize>(
        &self,
        cpu: &Cpu,
        input: &[u8],
        indices: &[i64],
        output: &mut [u8],
    ) -> bool {
        let (input, output) = (input.as_chunks::<N>().0, output.as_chunks_mut::<N>().0);
        let (picked, has_failed) = (
            AxisSplit {
                size: self.count,
                ..self.shape
            },
            AtomicBool::new(false),
        );
        picked.fill(cpu, 4 * picked.inner, output, &|matrix, slices, targets| {
            let (source, indices) = (
                self.shape.matrix(input, matrix),
                picked.matrix(indices, matrix),
            );
            if !self.visit(
                &indices[slices.start * picked.inner..],
                targets.iter_mut(),
                |to, at| *to = source[at],
            ) {
                has_failed.store(true, Relaxed);
            }
        });
        !has_failed.into_inner()
    }

    /// Copies `input` to `output`, and combines each update in turn with the element that its index names. Says whether
    /// all were in range.
    #[must_use]
    pub fn scatter<T: Copy + Send + Sync>(
        &self,
        cpu: &Cpu,
        [input, updates]: [&[T]; 2],
        indices: &[i64],
        combine: impl Fn(T, T) -> T + Sync,
        output: &mut [T],
    ) -> bool {
        let (given, has_failed) = (
            AxisSplit {
                size: self.count,
                ..self.shape
            },
            AtomicBool::new(false),
        );
        // Any update may reach any slice, so a task takes whole matrices.
        let matrices = AxisSplit {
            size: 1,
            inner: self.shape.size * given.inner,
            ..given
        };
        matrices.fill(
            cpu,
            matrices.inner / 4 + 4 * given.size * given.inner,
            output,
            &|matrix, _, target| {
                target.copy_from_slice(self.shape.matrix(input, matrix));
                let (indices, updates) =
                    (given.matrix(indices, matrix), given.matrix(updates, matrix));
                if !self.visit(indices, updates.iter(), |&update, at| {
                    target[at] = combine(target[at], update)
                }) {
                    has_failed.store(true, Relaxed);
                }
            },
        );
        !has_failed.into_inner()
    }
}
