//! What is known of a value before it is computed.

use std::fmt;
use std::sync::Arc;

use tenfold_tensor::{DType, Datum, Shape, Tensor};

use crate::Dim;

/// What is known of a value before it is computed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Type {
    /// Nothing: the value comes from an opaque operator, or is computed from one that does.
    Unknown,
    /// A tensor.
    Tensor(TensorType),
    /// A list of values of this type.
    Sequence(Box<Type>),
    /// A value of this type, or none.
    Optional(Box<Type>),
    /// A map from keys of an element type to values.
    Map(DType, Box<Type>),
    /// A handle to state that outlives a run.
    Resource,
}

/// What is known of a tensor.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorType {
    /// The type of the elements.
    pub dtype: DType,
    /// The dimensions, unless even the rank is unknown.
    pub shape: Option<Vec<Dim>>,
    /// The elements, in row-major order, of an integer or `bool` tensor of at most
    /// [`MAX_TRACKED_ELEMENTS`](Self::MAX_TRACKED_ELEMENTS), when something is known of them.
    pub elements: Option<Vec<Dim>>,
    /// The real numbers that the integers stand for, in formats that keep this in the type.
    pub quantization: Option<Arc<Quantization>>,
}

/// An integer `q` stands for `scale * (q - zero_point)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    /// One scale, or one for each index of `axis`.
    pub scales: Vec<f32>,
    /// As many as `scales`.
    pub zero_points: Vec<i64>,
    /// The axis along which several scales lie.
    pub axis: usize,
}

impl TensorType {
    /// The size up to which the elements of integer tensors are tracked.
    pub const MAX_TRACKED_ELEMENTS: usize = 64;

    /// A tensor of which only the element type and perhaps the shape are known.
    pub fn new(dtype: DType, shape: Option<Vec<Dim>>) -> Self {
        TensorType {
            dtype,
            shape,
            elements: None,
            quantization: None,
        }
    }

    /// The shape, if every dimension is a constant.
    pub fn static_shape(&self) -> Option<Shape> {
        let mut shape = Shape::new();
        for dim in self.shape.as_ref()? {
            shape.push(dim.as_usize()?);
        }
        Some(shape)
    }
}

impl Type {
    /// A tensor of this shape.
    pub fn tensor(dtype: DType, shape: impl IntoIterator<Item = impl Into<Dim>>) -> Type {
        TensorType::new(dtype, Some(shape.into_iter().map(Into::into).collect())).into()
    }

    /// A tensor of unknown rank.
    pub fn unranked(dtype: DType) -> Type {
        TensorType::new(dtype, None).into()
    }

    /// The type of a constant, with its elements if they are few and integers.
    pub fn of_tensor(tensor: &Tensor) -> Type {
        let is_tracked =
            tensor.len() <= TensorType::MAX_TRACKED_ELEMENTS && tensor.dtype() != DType::U64;
        let elements = is_tracked.then(|| tensor.to_i64s().ok()).flatten();
        let shape = tensor.shape().iter().map(|&size| size.into()).collect();
        let mut ty = TensorType::new(tensor.dtype(), Some(shape));
        ty.elements = elements.map(|elements| elements.into_iter().map(Dim::from).collect());
        ty.into()
    }

    /// The element type and shape of a tensor, or just the kind of anything else.
    pub fn of_datum(datum: &Datum) -> Type {
        match datum {
            Datum::Tensor(tensor) => Type::tensor(tensor.dtype(), tensor.shape().iter().copied()),
            Datum::Sequence(_) => Type::Sequence(Box::new(Type::Unknown)),
            Datum::Optional(_) => Type::Optional(Box::new(Type::Unknown)),
            Datum::Map(map) => Type::Map(map[0].dtype(), Box::new(Type::unranked(map[1].dtype()))),
            _ => Type::Unknown,
        }
    }

    /// The tensor type, if this is one.
    pub fn as_tensor(&self) -> Option<&TensorType> {
        match self {
            Type::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The type inside all sequences, optionals and maps.
    pub(crate) fn innermost(&self) -> &Type {
        match self {
            Type::Sequence(inner) | Type::Optional(inner) | Type::Map(_, inner) => {
                inner.innermost()
            }
            _ => self,
        }
    }

    /// A tensor's element type.
    pub fn dtype(&self) -> Option<DType> {
        self.as_tensor().map(|tensor| tensor.dtype)
    }

    /// A tensor's dimensions, if its rank is known.
    pub fn shape(&self) -> Option<&[Dim]> {
        self.as_tensor()?.shape.as_deref()
    }

    /// A tensor's rank, if it is known.
    pub fn rank(&self) -> Option<usize> {
        self.shape().map(<[Dim]>::len)
    }

    /// A tensor's tracked elements.
    pub fn elements(&self) -> Option<&[Dim]> {
        self.as_tensor()?.elements.as_deref()
    }

    /// A tensor's tracked elements, if all of them are constants.
    pub fn integers(&self) -> Option<Vec<i64>> {
        self.elements()?.iter().map(Dim::as_i64).collect()
    }
}

impl From<TensorType> for Type {
    fn from(tensor: TensorType) -> Type {
        Type::Tensor(tensor)
    }
}

fn joined(dims: &[Dim]) -> String {
    dims.iter()
        .map(Dim::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

/// The kind, element type and shape, such as `f32[batch, 3]`. An unknown rank is `f32[*]`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Unknown => f.write_str("unknown"),
            Type::Tensor(TensorType {
                dtype, shape: None, ..
            }) => write!(f, "{dtype}[*]"),
            Type::Tensor(TensorType {
                dtype,
                shape: Some(shape),
                ..
            }) => write!(f, "{dtype}[{}]", joined(shape)),
            Type::Sequence(element) => write!(f, "sequence<{element}>"),
            Type::Optional(element) => write!(f, "optional<{element}>"),
            Type::Map(key, value) => write!(f, "map<{key}, {value}>"),
            Type::Resource => f.write_str("resource"),
        }
    }
}
