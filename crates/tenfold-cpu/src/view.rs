//! Strided views of buffers. The strides are where a value's layout lives.

use tenfold_ir::geometry;
pub use tenfold_ir::geometry::row_major;
use tenfold_kernels::Encoding;
use tenfold_tensor::Shape;

/// Names a buffer of one plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(pub usize);

/// Axes, from the one that varies slowest in memory to the one that varies fastest.
pub type Order = Shape;

/// The offset and the strides count elements. An axis of size 1 has stride 0, so that equal layouts compare equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct View {
    pub buffer: BufferId,
    pub element_size: usize,
    /// How it stores real numbers, if that is not as `f32`. Kernels compute on all of them in `f32`.
    pub encoding: Option<Encoding>,
    pub offset: usize,
    pub shape: Shape,
    pub strides: Shape,
}

impl View {
    /// A whole buffer, with no gaps, in this order.
    pub fn dense(buffer: BufferId, element_size: usize, shape: &[usize], order: &[usize]) -> View {
        let strides = geometry::dense_strides(shape, order);
        View {
            buffer,
            element_size,
            encoding: None,
            offset: 0,
            shape: shape.into(),
            strides,
        }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes of its distinct elements.
    pub fn bytes(&self) -> usize {
        self.axes()
            .filter(|&(_, stride)| stride > 0)
            .map(|(size, _)| size)
            .product::<usize>()
            .saturating_mul(self.element_size)
    }

    /// The elements from its first to its last. It is not empty.
    pub fn reach(&self) -> usize {
        self.axes()
            .map(|(size, stride)| (size - 1).saturating_mul(stride))
            .fold(1, usize::saturating_add)
    }

    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + '_ {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    fn with_axes(&self, axes: impl Iterator<Item = (usize, usize)>) -> View {
        let (shape, strides) = axes
            .map(|(size, stride)| (size, if size == 1 { 0 } else { stride }))
            .unzip();
        View {
            shape,
            strides,
            ..*self
        }
    }

    pub fn is_dense_in(&self, order: &[usize]) -> bool {
        self.strides == View::dense(self.buffer, self.element_size, &self.shape, order).strides
    }

    /// Whether neighbours along an axis are neighbours in memory.
    pub fn is_contiguous_along(&self, axis: usize) -> bool {
        self.shape[axis] == 1 || self.strides[axis] == 1
    }

    pub fn is_broadcast(&self) -> bool {
        self.axes().any(|(size, stride)| size > 1 && stride == 0)
    }

    /// The order of its axes in memory. Those without a stride keep their places.
    pub fn order(&self) -> Order {
        geometry::memory_order(&self.strides)
    }

    /// Axis `i` of the result is axis `perm[i]`.
    pub fn permuted(&self, perm: &[usize]) -> View {
        self.with_axes(
            perm.iter()
                .map(|&axis| (self.shape[axis], self.strides[axis])),
        )
    }

    pub fn sliced(&self, axis: usize, first: usize, len: usize, step: usize) -> View {
        let mut view = self.clone();
        view.offset += first * self.strides[axis];
        view.shape[axis] = len;
        view.strides[axis] = if len == 1 {
            0
        } else {
            self.strides[axis] * step
        };
        view
    }

    /// The same elements, repeated to a shape that they broadcast to.
    pub fn broadcast(&self, shape: &[usize]) -> View {
        let added = std::iter::repeat_n(0, shape.len() - self.rank());
        self.with_axes(
            shape
                .iter()
                .copied()
                .zip(added.chain(self.strides.iter().copied())),
        )
    }

    /// The same elements in another shape, if strides can say that. The lengths are equal and not 0.
    pub fn reshaped(&self, shape: &[usize]) -> Option<View> {
        let strides = geometry::reshaped_strides(&self.shape, &self.strides, shape)?;
        Some(View {
            shape: shape.into(),
            strides,
            ..*self
        })
    }
}
