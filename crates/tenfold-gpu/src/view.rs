//! Strided views of a plan's buffers. Transposes, slices, broadcasts and most reshapes only make a new one.

use tenfold_ir::geometry;
pub use tenfold_ir::geometry::row_major;
use tenfold_tensor::{DType, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(pub usize);

/// How the device stores an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    /// Also for `f16`, for `bool` and for integers of up to 16 bits, all of which an `f32` holds exactly.
    Float,
    Half,
    Integer,
}

impl Element {
    pub fn of(dtype: DType) -> Element {
        if dtype == DType::I32 {
            Element::Integer
        } else {
            Element::Float
        }
    }

    pub fn dtype(self) -> DType {
        match self {
            Element::Float => DType::F32,
            Element::Half => DType::F16,
            Element::Integer => DType::I32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Storage {
    Buffer(BufferId, Element),
    /// One number for all elements.
    Number(f32),
}

/// The offset and the strides count elements. An axis of size 1 has stride 0.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub storage: Storage,
    pub offset: usize,
    pub shape: Shape,
    pub strides: Shape,
}

impl View {
    /// A whole buffer whose axes lie in `order`, the slowest first.
    pub fn dense(storage: Storage, shape: &[usize], order: &[usize]) -> View {
        View {
            storage,
            offset: 0,
            shape: shape.into(),
            strides: geometry::dense_strides(shape, order),
        }
    }

    pub fn number(number: f32) -> View {
        View::dense(Storage::Number(number), &[], &[])
    }

    pub fn buffer(&self) -> Option<BufferId> {
        if let Storage::Buffer(buffer, _) = self.storage {
            Some(buffer)
        } else {
            None
        }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The size and the stride of each of `axes`.
    pub fn axes(&self, axes: impl IntoIterator<Item = usize>) -> Vec<[usize; 2]> {
        axes.into_iter()
            .map(|axis| [self.shape[axis], self.strides[axis]])
            .collect()
    }

    /// A view of the same storage with other axes.
    pub fn with_axes(&self, axes: impl IntoIterator<Item = [usize; 2]>) -> View {
        let (shape, strides) = axes
            .into_iter()
            .map(|[size, stride]| (size, stride * usize::from(size > 1)))
            .unzip();
        View {
            shape,
            strides,
            ..*self
        }
    }

    pub fn order(&self) -> Shape {
        geometry::memory_order(&self.strides)
    }

    /// Whether each run of four along an axis is an aligned quad in memory.
    pub fn has_quads_along(&self, axis: usize) -> bool {
        let others = self
            .strides
            .iter()
            .enumerate()
            .filter(|(own, _)| *own != axis)
            .map(|(_, &stride)| stride);
        self.strides[axis] == 1
            && others
                .chain([self.shape[axis], self.offset])
                .all(|count| count % 4 == 0)
    }

    pub fn permuted(&self, perm: &[usize]) -> View {
        self.with_axes(self.axes(perm.iter().copied()))
    }

    pub fn sliced(&self, axis: usize, first: usize, len: usize, step: usize) -> View {
        let mut axes = self.axes(0..self.rank());
        axes[axis] = [len, self.strides[axis] * step.min(self.shape[axis])];
        View {
            offset: self.offset + first * self.strides[axis],
            ..self.with_axes(axes)
        }
    }

    pub fn broadcast(&self, shape: &[usize]) -> View {
        let strides = std::iter::repeat_n(&0, shape.len() - self.rank()).chain(&self.strides);
        self.with_axes(
            shape
                .iter()
                .zip(strides)
                .map(|(&size, &stride)| [size, stride]),
        )
    }

    /// A vector, laid along one axis of a tensor of this rank.
    pub fn along(&self, axis: usize, rank: usize) -> View {
        let own = [self.len(), self.strides.iter().sum()];
        self.with_axes((0..rank).map(|other| if other == axis { own } else { [1, 0] }))
    }

    pub fn reshaped(&self, shape: &[usize]) -> Option<View> {
        let strides = geometry::reshaped_strides(&self.shape, &self.strides, shape)?;
        Some(View {
            shape: shape.into(),
            strides,
            ..*self
        })
    }
}
