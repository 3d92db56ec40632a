//! Values whose rank only a run tells, although the file states one.

use std::cell::Cell;

use tenfold_ir::expr::Expr;
use tenfold_ir::{Dim, Type};

use super::assertions::{is_false, refused_if};
use super::branches::is_undefined;
use crate::Result;

/// How a reading of the program treats such values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranks {
    /// There has been none so far.
    Certain,
    /// There has been one, so the file's ranks no longer hold. Reading fails at an operator that needs a rank.
    Open,
    /// They have the stated rank, and a run in which they would not is refused.
    Stated,
}

/// `usual`, unless `differs` holds in a run. Then it is `other`, which has another rank.
pub fn of_either_rank<'c>(
    ranks: &Cell<Ranks>,
    usual: Expr<'c>,
    differs: Expr<'c>,
    other: impl FnOnce() -> Expr<'c>,
    cause: &str,
) -> Result<Expr<'c>> {
    if is_false(differs) {
        return Ok(usual);
    }
    if ranks.get() == Ranks::Stated {
        return Ok(refused_if(usual, differs, cause));
    }
    ranks.set(Ranks::Open);
    usual
        .builder()
        .either(differs, || Ok(other()), || Ok(usual))
}

/// Takes the file's word for a rank that the type rules cannot tell. Its sizes are often only those of a first turn.
pub fn assume_rank(ranks: Ranks, value: Expr<'_>, declared: &Type) {
    let own = value.ty();
    if let Some((dtype, rank)) = own.dtype().zip(declared.rank())
        && own.rank().is_none()
        && ranks != Ranks::Open
    {
        let builder = value.builder();
        let ty = builder.with_symbols(Type::tensor(dtype, vec![Dim::UNKNOWN; rank]));
        builder.graph().set_type(value.id(), ty);
    }
}

/// One constant number, given the element type and at least the rank of `ty`, or just that rank if the number means
/// nothing. Any other value stays as it is.
pub fn standing_in_for<'c>(value: Expr<'c>, ty: &Type) -> Expr<'c> {
    let number = value.tensor().filter(|tensor| tensor.len() == 1);
    match (number, ty.dtype(), ty.rank()) {
        (Some(_), Some(dtype), Some(rank)) if is_undefined(value) => {
            value.cast(dtype).reshape(&vec![1; rank])
        }
        (Some(number), Some(dtype), Some(rank)) => value
            .cast(dtype)
            .unsqueeze(number.rank() as i64..rank as i64),
        _ => value,
    }
}
