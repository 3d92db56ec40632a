//! What a delegate supplies.

use tenfold_tensor::DType;

use crate::{Builder, Element, Expression, Function, Node, Operand, Result, Tail, Value, View};

/// A machine that nodes are lowered for.
pub trait Target: Sized {
    /// Its kernels, as data.
    type Kernel: Kernel;

    /// The type in which it holds inputs, outputs and constants of this type.
    fn stored_as(dtype: DType) -> DType;

    /// Whether its chains can compute a function. All can do the four basic operations, roots, `prelu`, and
    /// [`Copy`](Function::Copy), [`Clamp`](Function::Clamp), [`MulAdd`](Function::MulAdd), [`Elu`](Function::Elu) and
    /// [`PowHalf`](Function::PowHalf).
    fn has(function: Function) -> bool;

    /// How it runs a node that its delegate took.
    fn role(&self, node: Node<'_>) -> Option<Role<Self>>;

    /// What may be fused into one chain.
    fn chain_limit(&self) -> ChainLimit;

    /// Whether a product of integers applies its [`Builder::rescaling`], if that has this bias.
    fn rescales_sums(_product: Node<'_>, _bias: Option<Value<'_>>) -> bool {
        false
    }

    /// The same elements, backward along an axis.
    fn reverse(builder: &mut Builder<'_, Self>, view: &View, axis: usize) -> Result<View>;

    /// Fills `output` with parts that follow each other along an axis.
    fn join(builder: &mut Builder<'_, Self>, parts: &[View], axis: usize, output: &View) {
        builder.copy_parts(parts, axis, output);
    }
}

/// One of a target's kernels.
pub trait Kernel {
    /// Its name, and what else there is to say, for a plan's text.
    fn describe(&self) -> String;

    /// If its chain sees the output and the extras as matrices, the number of their columns.
    fn epilogue_columns(&self) -> Option<usize> {
        None
    }

    /// Whether it can store its results so. If not, it writes `f32`, and another step converts that.
    fn can_store(&self, _element: Element) -> bool {
        true
    }
}

/// The size of a chain, beside what an anchor adds to it.
#[derive(Clone, Copy, Debug)]
pub struct ChainLimit {
    /// Its links.
    pub functions: usize,
    /// The arrays that it reads.
    pub arrays: usize,
}

/// Adds a node's functions to an expression, and gives its result.
pub type Append<T> = fn(&mut Builder<'_, T>, &mut Expression, Node<'_>) -> Result<Operand>;

/// How a node becomes part of a chain.
pub struct Elementwise<T: Target> {
    /// Adds it.
    pub append: Append<T>,
    /// The most functions that it adds.
    pub functions: usize,
    /// Whether it only decides how a result is stored, so that nothing can follow it.
    pub ends_chain: bool,
}

/// How a target runs a node.
pub enum Role<T: Target> {
    /// As part of a chain.
    Elementwise(Elementwise<T>),
    /// With the elementwise nodes that follow it, giving the last one's result.
    Anchor(fn(&mut Builder<'_, T>, Node<'_>, Tail<'_, T>) -> Result<View>),
    /// By itself, giving its one result.
    Single(fn(&mut Builder<'_, T>, Node<'_>) -> Result<View>),
    /// By itself, giving all its results.
    Multiple(fn(&mut Builder<'_, T>, Node<'_>) -> Result<Vec<View>>),
}

impl<T: Target> Role<T> {
    /// A node that adds up to so many functions to a chain.
    pub fn in_chain(functions: usize, append: Append<T>) -> Self {
        Role::Elementwise(Elementwise {
            append,
            functions,
            ends_chain: false,
        })
    }

    /// A node that sets how a chain's result is stored.
    pub fn ending_chain(append: Append<T>) -> Self {
        Role::Elementwise(Elementwise {
            append,
            functions: 1,
            ends_chain: true,
        })
    }
}
