//! Finds the rows of a product's left operand: the windows of an image, or the rows of a strided array.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use crate::Axis;
use crate::scratch::with_scratch;
use crate::sizes::{product, reach};

/// One row for each output position. A row has a run of `depth` elements for each tap.
#[derive(Clone, Debug)]
pub struct Rows<T> {
    /// At least one.
    axes: SmallVec<[Axis; 4]>,
    pub count: usize,
    pub taps: usize,
    pub depth: usize,
    /// How many elements the input must hold.
    pub reach: usize,
    /// What padding reads. Empty if there is none.
    zeros: Vec<T>,
    /// The axis of the lines as it was given. The first of `axes` is that one, perhaps merged with later ones.
    lines: Option<Axis>,
}

/// Lends `work` a table of `len` pointers.
pub fn with_table<T>(len: usize, work: impl FnOnce(&mut [*const T])) {
    with_scratch(
        product([len, size_of::<usize>() / size_of::<f32>()]),
        |scratch| {
            // SAFETY: the scratch is aligned and long enough, and any bits are a valid raw pointer.
            work(unsafe { std::slice::from_raw_parts_mut(scratch.as_mut_ptr().cast(), len) });
        },
    );
}

impl<T: Copy> Rows<T> {
    /// Each input position holds `groups` runs of `depth` channels.
    pub fn new(all_axes: &[Axis], groups: usize, mut depth: usize, zero: T) -> Self {
        all_axes.iter().for_each(Axis::check);
        let reach = reach(
            all_axes
                .iter()
                .map(|axis| (axis.input, axis.step))
                .chain([(product([groups, depth]), 1)]),
        );
        let all_taps = product(all_axes.iter().map(|axis| axis.kernel));
        let count = product(all_axes.iter().map(|axis| axis.output));
        assert!(all_taps > 0 && reach <= isize::MAX as usize);
        let is_plain = |axis: &Axis| axis.kernel == 1 && !axis.is_padded();
        let mut axes: SmallVec<[Axis; 4]> = all_axes.into();
        // Where a window's pixels touch, its taps along that axis are one run. This matters for few channels.
        if let Some(axis) = axes.iter_mut().rfind(|axis| axis.kernel > 1)
            && groups == 1
            && axis.step.checked_mul(axis.dilation) == Some(depth)
            && !axis.is_padded()
        {
            depth = product([depth, std::mem::replace(&mut axis.kernel, 1)]);
        }
        let mut merged: SmallVec<[Axis; 4]> = SmallVec::new();
        for axis in axes {
            let axis = if is_plain(&axis) {
                Axis::plain(axis.output, axis.step.saturating_mul(axis.stride))
            } else {
                axis
            };
            match merged.last_mut() {
                _ if is_plain(&axis) && axis.output == 1 => {}
                Some(outer)
                    if is_plain(outer)
                        && is_plain(&axis)
                        && Some(outer.step) == axis.step.checked_mul(axis.output) =>
                {
                    *outer = Axis::plain(product([outer.output, axis.output]), axis.step);
                }
                _ => merged.push(axis),
            }
        }
        if merged.is_empty() {
            merged.push(Axis::plain(1, 0));
        }
        let zeros = vec![
            zero;
            if merged.iter().any(Axis::is_padded) {
                groups * depth
            } else {
                0
            }
        ];
        let taps = product(merged.iter().map(|axis| axis.kernel));
        Rows {
            axes: merged,
            count,
            taps,
            depth,
            reach,
            zeros,
            lines: Axis::lines(all_axes).map(|index| all_axes[index]),
        }
    }

    /// The rows of some [lines](Axis::lines), in the same runs as before.
    pub fn part(&self, lines: Range<usize>) -> Self {
        let (whole, mut axes) = (
            self.lines.expect("only a kernel with lines has parts"),
            self.axes.clone(),
        );
        whole.check_part(&lines);
        let each = axes[0].output / whole.output;
        axes[0] = axes[0].part(lines.start * each..lines.end * each);
        let reach = self.reach.saturating_sub(product([
            whole.input - whole.inputs(lines.clone()).len(),
            whole.step,
        ]));
        Rows {
            axes,
            count: self.count / whole.output * lines.len(),
            reach,
            zeros: self.zeros.clone(),
            lines: None,
            ..*self
        }
    }

    /// The same rows, whose padding reads this.
    pub fn padded_with(&self, zero: T) -> Cow<'_, Self>
    where
        T: PartialEq,
    {
        if self.zeros.first().is_none_or(|&own| own == zero) {
            return Cow::Borrowed(self);
        }
        let mut rows = self.clone();
        rows.zeros.fill(zero);
        Cow::Owned(rows)
    }

    /// Lends `work` the [table](Self::fill_table) of all taps. It goes on with `spare` entries that point at some run.
    pub fn with_whole_table(
        &self,
        input: &[T],
        rows: Range<usize>,
        spare: usize,
        work: impl FnOnce(&[*const T]),
    ) {
        let len = product([rows.len(), self.taps]);
        with_table(len + spare, |table| {
            self.fill_table(input.as_ptr(), rows, 0..self.taps, table);
            let first = table[0];
            table[len..].fill(first);
            work(table);
        });
    }

    /// What a table holds for a run that lies in the padding.
    pub fn padding(&self) -> *const T {
        self.zeros.as_ptr()
    }

    /// The distance between rows, if that is all it takes to find them.
    pub fn stride(&self) -> Option<usize> {
        (self.axes.len() == 1 && self.taps == 1 && self.zeros.is_empty()).then(|| self.axes[0].step)
    }

    /// Writes, tap by tap, where each of `rows` has its run.
    pub fn fill_table(
        &self,
        input: *const T,
        rows: Range<usize>,
        taps: Range<usize>,
        table: &mut [*const T],
    ) {
        assert!(rows.len() * taps.len() <= table.len());
        if !self.zeros.is_empty() || taps.is_empty() || rows.is_empty() {
            return self.fill_line_by_line(input, rows, taps, table);
        }
        // Without padding, each tap's runs lie at one distance from the first tap's.
        let (first, others) = table.split_at_mut(rows.len());
        let origin = if taps.start == 0 {
            0
        } else {
            self.tap_offset(taps.start)
        };
        fill_grid(&self.axes, input.wrapping_add(origin), rows.start, first);
        for (entries, tap) in others.chunks_exact_mut(rows.len()).zip(taps.skip(1)) {
            let distance = self.tap_offset(tap).wrapping_sub(origin);
            entries
                .iter_mut()
                .zip(&*first)
                .for_each(|(entry, run)| *entry = run.wrapping_add(distance));
        }
    }

    fn tap_offset(&self, tap: usize) -> usize {
        let step = |(offset, tap): (usize, usize), axis: &Axis| {
            (
                offset + tap % axis.kernel * axis.dilation * axis.step,
                tap / axis.kernel,
            )
        };
        self.axes.iter().rev().fold((0, tap), step).0
    }

    fn fill_line_by_line(
        &self,
        input: *const T,
        rows: Range<usize>,
        taps: Range<usize>,
        table: &mut [*const T],
    ) {
        let (inner, outer) = self.axes.split_last().expect("there is an axis");
        let zeros = self.zeros.as_ptr();
        let mut coordinates: SmallVec<[usize; 4]> = SmallVec::from_elem(0, outer.len());
        let mut row = rows.start;
        while row < rows.end {
            let (mut line, first) = (row / inner.output, row % inner.output);
            let end = inner.output.min(first + rows.end - row);
            for (coordinate, axis) in coordinates.iter_mut().zip(outer).rev() {
                (line, *coordinate) = (line / axis.output, line % axis.output);
            }
            let (mut outer_tap, mut inner_tap) =
                (taps.start / inner.kernel, taps.start % inner.kernel);
            let mut offset = line_offset(outer, &coordinates, outer_tap);
            for entries in table.chunks_exact_mut(rows.len()).take(taps.len()) {
                if inner_tap == inner.kernel {
                    (outer_tap, inner_tap) = (outer_tap + 1, 0);
                    offset = line_offset(outer, &coordinates, outer_tap);
                }
                let entries = &mut entries[row - rows.start..][..end - first];
                let inside = offset.map_or(0..0, |_| inner.outputs_inside(inner_tap));
                let (from, to) = (inside.start.clamp(first, end), inside.end.clamp(first, end));
                let start = input
                    .wrapping_add(offset.unwrap_or(0))
                    .wrapping_add(inner.position(from, inner_tap).wrapping_mul(inner.step));
                entries[..from - first].fill(zeros);
                for (index, entry) in entries[from - first..to - first].iter_mut().enumerate() {
                    *entry = start
                        .wrapping_add(index.wrapping_mul(inner.stride.wrapping_mul(inner.step)));
                }
                entries[to - first..].fill(zeros);
                inner_tap += 1;
            }
            row += end - first;
        }
    }
}

/// Writes where the windows from the `first` on start, along axes without padding.
fn fill_grid<T>(axes: &[Axis], start: *const T, first: usize, mut entries: &mut [*const T]) {
    let (outer, inner) = axes.split_first().expect("there is an axis");
    let step = outer.stride.wrapping_mul(outer.step);
    let at = |index: usize| start.wrapping_add(index.wrapping_mul(step));
    if inner.is_empty() {
        let mut next = at(first);
        for entry in entries {
            *entry = next;
            next = next.wrapping_add(step);
        }
        return;
    }
    let len: usize = inner.iter().map(|axis| axis.output).product();
    let (mut index, mut first) = (first / len, first % len);
    while !entries.is_empty() {
        let (own, rest) = entries.split_at_mut(entries.len().min(len - first));
        fill_grid(inner, at(index), first, own);
        (entries, index, first) = (rest, index + 1, 0);
    }
}

/// Where the line that a tap of the outer axes reads starts, unless it is padding.
#[inline]
fn line_offset(axes: &[Axis], outputs: &[usize], mut tap: usize) -> Option<usize> {
    axes.iter()
        .zip(outputs)
        .rev()
        .try_fold(0, |offset, (axis, &output)| {
            let position = axis.position(output, tap % axis.kernel);
            tap /= axis.kernel;
            (position < axis.input).then(|| offset + position * axis.step)
        })
}
