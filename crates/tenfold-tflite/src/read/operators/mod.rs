//! What each known operator computes, as a formula over the graph's operators.

mod curves;
mod detection;
mod elementwise;
pub mod generators;
mod indexing;
mod integer_lstm;
mod landmarks;
mod layers;
mod lstm;
mod mediapipe;
mod recurrent;
mod reductions;
mod resizing;
mod shapes;
mod slicing;
pub mod stablehlo;
mod windows;

use tenfold_ir::expr::Expr;

use super::Result;
use super::call::Call;

use crate::file::Code;

/// A bound of a slice that lies past the end of any axis, and still fits the `i32` of a file.
const FAR: i64 = i32::MAX as i64;

type One = for<'c> fn(&Call<'c>) -> Result<Expr<'c>>;
type Many = for<'c> fn(&Call<'c>) -> Result<Vec<Expr<'c>>>;

/// Computes an operator's results. A float result whose tensor is quantized is quantized afterwards.
#[derive(Clone, Copy)]
pub enum Formula {
    One(One),
    Many(Many),
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub formula: Formula,
    /// Whether the formula's nodes go straight into the graph, unless something is quantized. Otherwise they are the
    /// body of a composite.
    pub is_plain: fn(&Call<'_>) -> bool,
    /// The operands that the operator changes in place. Their new values follow its outputs.
    pub states: &'static [usize],
}

impl Definition {
    fn plain_if(self, is_plain: fn(&Call<'_>) -> bool) -> Definition {
        Definition { is_plain, ..self }
    }

    fn with_states(self, states: &'static [usize]) -> Definition {
        Definition { states, ..self }
    }
}

pub fn composite(formula: One) -> Definition {
    Definition {
        formula: Formula::One(formula),
        is_plain: |_| false,
        states: &[],
    }
}

pub fn composite_of_many(formula: Many) -> Definition {
    Definition {
        formula: Formula::Many(formula),
        is_plain: |_| false,
        states: &[],
    }
}

fn plain(formula: One) -> Definition {
    composite(formula).plain_if(|_| true)
}

/// Plain if all operands but the first are constants.
fn plain_with_constants(formula: One) -> Definition {
    composite(formula)
        .plain_if(|call| (1..call.operands.len()).all(|index| call.is_constant(index)))
}

pub fn definition(code: &Code) -> Option<Definition> {
    let families = [
        elementwise::definition,
        curves::definition,
        windows::definition,
        resizing::definition,
        layers::definition,
        shapes::definition,
        slicing::definition,
        reductions::definition,
        indexing::definition,
        recurrent::definition,
        stablehlo::definition,
        generators::definition,
    ];
    let custom_families = [
        detection::definition,
        mediapipe::definition,
        landmarks::definition,
        layers::custom_definition,
    ];
    match code {
        Code::Builtin(builtin) => families.iter().find_map(|family| family(builtin.name)),
        Code::Custom(name) => custom_families.iter().find_map(|family| family(name)),
    }
}
