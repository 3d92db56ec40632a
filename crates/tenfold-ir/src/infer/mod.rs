//! The type and shape rules of the operators.
//!
//! What a rule says holds for every run that does not fail, whatever the symbols are, 0 and 1 included. One thing
//! is assumed: a size fits an `i32`.

mod carried;
mod concrete;
mod control;
mod einsum;
mod elements;
mod elementwise;
mod indexing;
mod joining;
mod lattice;
mod movement;
mod nodes;
mod normalization;
mod products;
mod quantization;
mod reductions;
mod reshaping;
mod resizing;
mod rules;
mod sampling;
mod searching;
mod sequences;
mod site;
mod sizes;
mod slicing;
mod sources;
mod text;
mod windows;

use tenfold_tensor::Tensor;

pub use concrete::ConcreteType;
pub use nodes::check_node;
pub(crate) use nodes::in_graph;
use site::Site;
pub(crate) use site::{check_count, is_required};
pub(crate) use sizes::excess;

use crate::limits::MAX_RANK;
use crate::{Op, Type};

/// Why an operator cannot take its operands.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TypeError(String);

impl TypeError {
    /// An error with this cause.
    pub fn new(cause: impl Into<String>) -> Self {
        TypeError(cause.into())
    }
}

type Result<T = Type> = std::result::Result<T, TypeError>;

macro_rules! fail {
    ($($cause:tt)*) => { return Err($crate::TypeError::new(format!($($cause)*))) };
}

macro_rules! ensure {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            $crate::infer::fail!($($cause)*)
        }
    };
}

use {ensure, fail};

/// What a rule knows of one operand.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// Its type.
    pub ty: &'a Type,
    /// Its value, if that is known.
    pub constant: Option<&'a Tensor>,
}

/// The types of the `outputs` outputs of an operator that has no bodies. It fails only on what is provably wrong.
pub fn output_types(
    op: &Op,
    operands: &[Option<Operand<'_>>],
    outputs: usize,
) -> Result<Vec<Type>> {
    checked_results(&Site::new(op, operands, outputs)?)
}

/// The same without tracked elements, for a caller that is about to compute them anyway.
pub fn untracked_output_types(
    op: &Op,
    operands: &[Option<Operand<'_>>],
    outputs: usize,
) -> Result<Vec<Type>> {
    let mut site = Site::new(op, operands, outputs)?;
    site.tracks_results = false;
    checked_results(&site)
}

fn checked_results(site: &Site<'_>) -> Result<Vec<Type>> {
    let mut types = rules::apply(site)?;
    types.truncate(site.outputs);
    types.iter().try_for_each(sizes::check_size)?;
    Ok(types)
}
