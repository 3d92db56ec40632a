//! The facts that the table states about operators, and the questions that read them.

use super::Op;
use super::families::Member;

/// A fact about an operator that passes and delegates may rely on.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Property {
    /// It computes on numbers or flags, and each element of the result depends only on the same
    /// element of the broadcast operands.
    Elementwise,
    /// The result is the first operand's elements, in their order, in another shape.
    Reshapes,
    /// The results hold elements of the first operand, or of each if it takes any number, and at
    /// most a padding beside them. The other operands only say where those go.
    MovesElements,
    /// Each element of the result is a sum of products in an order that is left open, and so is the
    /// sign of a zero.
    SumsProducts,
    /// It may give other results for the same operands, so it is never folded or merged.
    Random,
    /// It may touch state, so it keeps its order and is never removed.
    Effect,
    /// It belongs to a file format, and carries the name and attributes that it has there.
    Foreign,
    /// Its operands or results may be sequences, maps or optionals. Any other takes and gives tensors.
    Containers,
    /// The result is `bool`, whatever the operands are.
    Predicate,
    /// `f(a, b)` is exactly `f(b, a)`.
    Commutative,
    /// `f(f(x))` is exactly `f(x)`.
    Idempotent,
    /// `f(f(x))` is exactly `x`.
    SelfInverse,
    /// It gives the same for `0.0` and `-0.0`.
    IgnoresSignOfZero,
    /// `f(x, e)` and `f(e, x)` are exactly `x` for this `e`. A flag counts as 0 or 1.
    Identity(f64),
    /// `f(x, e)` is exactly `x` for this `e`.
    RightIdentity(f64),
}

/// The kind of work that an operator does. Each has one colour in a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Category {
    /// Convolutions, products, attention and recurrent layers.
    Layer,
    /// Activations and softmax.
    Activation,
    /// Pooling, resizing and reductions.
    Pooling,
    /// Normalization.
    Normalization,
    /// Operators that move elements, or make them, and compute nothing.
    Shape,
    /// Conversion to and from quantized integers.
    Quantization,
    /// Branches, loops, calls and state.
    Control,
    /// Any other arithmetic.
    Arithmetic,
    /// An operator that tenfold does not know.
    Unsupported,
}

impl Category {
    /// Its word in a legend.
    pub fn name(self) -> &'static str {
        match self {
            Category::Layer => "layer",
            Category::Activation => "activation",
            Category::Pooling => "pooling",
            Category::Normalization => "normalization",
            Category::Shape => "shape",
            Category::Quantization => "quantization",
            Category::Control => "control",
            Category::Arithmetic => "arithmetic",
            Category::Unsupported => "unsupported",
        }
    }
}

impl Op {
    pub(crate) fn member(&self) -> Option<Member> {
        match self {
            Op::Unary { kind } => Some(kind.member()),
            Op::Binary { kind } => Some(kind.member()),
            Op::Compare { kind } => Some(kind.member()),
            _ => None,
        }
    }

    /// The kind of work that it does.
    pub fn category(&self) -> Category {
        self.member()
            .map_or(self.def().category, |member| member.category)
    }

    /// What the table states of it, and of its member if it is a family.
    pub fn properties(&self) -> impl Iterator<Item = Property> + use<> {
        let of_member = self.member().map_or(&[][..], |member| member.properties);
        self.def().properties.iter().chain(of_member).copied()
    }

    /// Whether the table states this of it.
    pub fn has(&self, property: Property) -> bool {
        self.properties().any(|own| own == property)
    }

    /// Short for [`Property::Elementwise`].
    pub fn is_elementwise(&self) -> bool {
        self.has(Property::Elementwise)
    }

    /// Short for [`Property::Reshapes`].
    pub fn is_reshape(&self) -> bool {
        self.has(Property::Reshapes)
    }

    /// Short for [`Property::MovesElements`].
    pub fn moves_elements(&self) -> bool {
        self.has(Property::MovesElements)
    }

    /// Short for [`Property::Commutative`].
    pub fn commutes(&self) -> bool {
        self.has(Property::Commutative)
    }

    /// Short for [`Property::Random`]. [`Graph::is_deterministic`](crate::Graph::is_deterministic)
    /// also looks into a node's bodies.
    pub fn is_random(&self) -> bool {
        self.has(Property::Random)
    }

    /// Short for [`Property::Effect`]. [`Graph::has_effect`](crate::Graph::has_effect) also looks
    /// into a node's bodies.
    pub fn has_effect(&self) -> bool {
        self.has(Property::Effect)
    }
}
