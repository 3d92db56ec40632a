//! Strided views of buffers. The strides are where a value's layout lives.

use std::cmp::Reverse;

pub use tenfold_ir::geometry::row_major;
use tenfold_runtime::{Size, Sizes};
use tenfold_tensor::{DType, Shape};

/// Names a buffer of one plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(pub usize);

/// Axes, from the one that varies slowest in memory to the one that varies fastest.
pub type Order = Shape;

/// A byte `q` stands for `scale * (q - zero_point)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    /// The step between neighbouring bytes.
    pub scale: f32,
    /// The byte that stands for 0.
    pub zero_point: u8,
}

/// How a view stores an element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Element {
    /// The type in memory.
    pub dtype: DType,
    /// For bytes that stand for real numbers.
    pub affine: Option<Affine>,
}

impl Element {
    /// What kernels compute in.
    pub const FLOAT: Element = Element::plain(DType::F32);

    /// A type that stands for itself.
    pub const fn plain(dtype: DType) -> Element {
        Element {
            dtype,
            affine: None,
        }
    }

    /// Its bytes.
    pub fn size(self) -> usize {
        self.dtype.bits() / 8
    }

    /// Whether it is a real number in another form than `f32`.
    pub fn is_encoded(self) -> bool {
        self.dtype == DType::F16 || self.affine.is_some()
    }
}

/// Some elements of a buffer. An axis of size 1 has stride 0, so that equal layouts compare equal.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// Where they lie.
    pub buffer: BufferId,
    /// How they are stored.
    pub element: Element,
    /// The elements before the first.
    pub offset: Size,
    /// The size of each axis.
    pub shape: Sizes,
    /// The elements between neighbours along each axis.
    pub strides: Sizes,
}

const ZERO: Size = Size::new(0);
const ONE: Size = Size::new(1);

fn dense_strides(shape: &[Size], order: &[usize]) -> Sizes {
    let mut strides = Sizes::from_elem(ZERO, shape.len());
    for (position, &axis) in order
        .iter()
        .enumerate()
        .filter(|&(_, &axis)| shape[axis] != 1)
    {
        strides[axis] = order[position + 1..]
            .iter()
            .map(|&inner| shape[inner])
            .product();
    }
    strides
}

impl View {
    /// A whole buffer, with no gaps, in this order.
    pub fn dense(buffer: BufferId, element: Element, shape: &[Size], order: &[usize]) -> View {
        View {
            buffer,
            element,
            offset: ZERO,
            shape: shape.into(),
            strides: dense_strides(shape, order),
        }
    }

    /// The number of its axes.
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of its elements.
    pub fn len(&self) -> Size {
        self.shape.iter().product()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.shape.contains(&ZERO)
    }

    /// The number of its elements, without those that only repeat.
    pub fn distinct_len(&self) -> Size {
        self.axes()
            .filter(|&[_, stride]| stride > 0)
            .map(|[size, _]| size)
            .product()
    }

    /// The elements from its first to its last. It is not empty.
    pub fn reach(&self) -> Size {
        self.axes()
            .map(|[size, stride]| (size - 1) * stride)
            .sum::<Size>()
            + 1
    }

    /// The size and the stride of an axis.
    pub fn axis(&self, axis: usize) -> [Size; 2] {
        [self.shape[axis], self.strides[axis]]
    }

    /// Those of every axis.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = [Size; 2]> + '_ {
        (0..self.rank()).map(|axis| self.axis(axis))
    }

    /// A view with the same first element, and other sizes and strides.
    #[must_use]
    pub fn with_axes(&self, axes: impl IntoIterator<Item = [Size; 2]>) -> View {
        let normal = |[size, stride]: [Size; 2]| (size, if size == 1 { ZERO } else { stride });
        let (shape, strides) = axes.into_iter().map(normal).unzip();
        View {
            shape,
            strides,
            ..*self
        }
    }

    /// Whether it has no gaps, and its axes lie in this order.
    pub fn is_dense_in(&self, order: &[usize]) -> bool {
        self.strides == dense_strides(&self.shape, order)
    }

    /// Whether neighbours along an axis are neighbours in memory.
    pub fn is_contiguous_along(&self, axis: usize) -> bool {
        self.shape[axis] == 1 || self.strides[axis] == 1
    }

    /// Whether it repeats elements.
    pub fn is_broadcast(&self) -> bool {
        self.axes().any(|[size, stride]| stride == 0 && size > 1)
    }

    /// The order of its axes in memory. Those without a stride keep their places.
    pub fn order(&self) -> Order {
        let has_stride = |axis: &usize| self.strides[*axis] > 0;
        let mut sorted: Order = (0..self.rank()).filter(has_stride).collect();
        sorted.sort_by_key(|&axis| Reverse(self.strides[axis]));
        let mut sorted = sorted.into_iter();
        let place = |axis| {
            if has_stride(&axis) {
                sorted.next().unwrap_or(axis)
            } else {
                axis
            }
        };
        (0..self.rank()).map(place).collect()
    }

    /// Axis `i` of the result is axis `perm[i]`.
    #[must_use]
    pub fn permuted(&self, perm: &[usize]) -> View {
        self.with_axes(perm.iter().map(|&axis| self.axis(axis)))
    }

    /// `len` neighbouring slices along an axis.
    #[must_use]
    pub fn sliced(&self, axis: usize, first: impl Into<Size>, len: impl Into<Size>) -> View {
        self.sliced_every(1, axis, first.into(), len.into())
    }

    /// `len` slices along an axis that lie `step` apart.
    #[must_use]
    pub fn sliced_every(&self, step: usize, axis: usize, first: Size, len: Size) -> View {
        let mut view = self.clone();
        view.offset = self.offset + first * self.strides[axis];
        view.shape[axis] = len;
        view.strides[axis] = if len == 1 {
            ZERO
        } else {
            self.strides[axis] * step
        };
        view
    }

    /// Cuts it along an axis into parts of these sizes.
    pub fn parts(&self, axis: usize, sizes: impl IntoIterator<Item = Size>) -> Vec<View> {
        let mut start = ZERO;
        let part = |size: Size| {
            let part = self.sliced(axis, start, size);
            start = start + size;
            part
        };
        sizes.into_iter().map(part).collect()
    }

    /// The same elements, repeated to a shape that they broadcast to.
    #[must_use]
    pub fn broadcast(&self, shape: &[Size]) -> View {
        let strides = std::iter::repeat_n(&ZERO, shape.len() - self.rank()).chain(&self.strides);
        self.with_axes(
            shape
                .iter()
                .zip(strides)
                .map(|(&size, &stride)| [size, stride]),
        )
    }

    /// The elements that it does not only repeat.
    #[must_use]
    pub fn without_repeats(&self) -> View {
        self.with_axes(
            self.axes()
                .map(|[size, stride]| [if stride == 0 { ONE } else { size }, stride]),
        )
    }

    /// A vector, laid along one axis of a tensor of this rank.
    #[must_use]
    pub fn along(&self, axis: usize, rank: usize) -> View {
        let own = [self.len(), self.strides.iter().copied().sum()];
        self.with_axes((0..rank).map(|other| if other == axis { own } else { [ONE, ZERO] }))
    }

    /// The same elements, with one axis as an outer one of `outer` and an inner one.
    #[must_use]
    pub fn split_axis(&self, axis: usize, outer: Size) -> View {
        let [size, stride] = self.axis(axis);
        let inner = size / outer;
        let mut axes = Vec::from_iter(self.axes());
        axes.splice(axis..=axis, [[outer, inner * stride], [inner, stride]]);
        self.with_axes(axes)
    }

    /// The same elements in another shape, if strides can say that. The lengths are equal and not 0.
    pub fn reshaped(&self, shape: &[Size]) -> Option<View> {
        if self.is_dense_in(&row_major(self.rank())) {
            return Some(View {
                offset: self.offset,
                ..View::dense(self.buffer, self.element, shape, &row_major(shape.len()))
            });
        }
        let mut own = self.axes().filter(|&[size, _]| size > 1).rev();
        let mut strides = Sizes::from_elem(ZERO, shape.len());
        // The elements left in the current even run of axes, and the stride of the next one.
        let mut left = ONE;
        let mut stride = ZERO;
        for (axis, &size) in shape
            .iter()
            .enumerate()
            .filter(|&(_, &size)| size > 1)
            .rev()
        {
            if left == 1 {
                [left, stride] = own.next()?;
            }
            while left % size != 0 {
                let [outer, _] = own.next().filter(|&[_, outer]| outer == left * stride)?;
                left = left * outer;
            }
            strides[axis] = stride;
            left = left / size;
            stride = stride * size;
        }
        Some(View {
            shape: shape.into(),
            strides,
            ..*self
        })
    }
}
