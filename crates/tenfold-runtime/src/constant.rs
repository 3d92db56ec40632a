//! Values that a plan knows.

use std::sync::{Arc, OnceLock};

use tenfold_ir::{Op, RunContext};
use tenfold_ops::EvalError;
use tenfold_tensor::{Datum, Tensor};

/// A value that every run of a plan sees.
///
/// A large weight that is only transposed, cast or dequantized is not computed until someone asks for it, so that a
/// delegate can pack straight from what the file holds.
#[derive(Clone, Debug)]
pub struct Constant(Repr);

#[derive(Clone, Debug)]
enum Repr {
    Stored(Tensor),
    Derived(Arc<Derived>),
}

#[derive(Debug)]
struct Derived {
    op: Op,
    operands: Vec<Option<Constant>>,
    result: OnceLock<Tensor>,
}

impl From<Tensor> for Constant {
    fn from(tensor: Tensor) -> Self {
        Constant(Repr::Stored(tensor))
    }
}

impl Constant {
    /// The result of an operator, not yet computed. `None` unless it is one that delegates look through.
    pub(crate) fn derive(op: &Op, operands: Vec<Option<Constant>>) -> Option<Constant> {
        const MAX_DEPTH: usize = 3;
        let is_wanted = matches!(
            op,
            Op::Transpose { .. }
                | Op::Cast { .. }
                | Op::Dequantize { .. }
                | Op::DequantizeLevels { .. }
        ) && operands
            .iter()
            .flatten()
            .all(|operand| operand.depth() < MAX_DEPTH);
        is_wanted.then(|| {
            Constant(Repr::Derived(Arc::new(Derived {
                op: op.clone(),
                operands,
                result: OnceLock::new(),
            })))
        })
    }

    fn depth(&self) -> usize {
        self.derivation().map_or(0, |(_, operands)| {
            1 + operands
                .iter()
                .flatten()
                .map(Constant::depth)
                .max()
                .unwrap_or(0)
        })
    }

    /// The operator and the operands that give it, if it is derived from weights.
    #[doc(hidden)]
    pub fn derivation(&self) -> Option<(&Op, &[Option<Constant>])> {
        match &self.0 {
            Repr::Stored(_) => None,
            Repr::Derived(derived) => Some((&derived.op, &derived.operands)),
        }
    }

    /// Its elements, if they are computed. Those of a constant with at most 64 always are.
    pub fn computed(&self) -> Option<&Tensor> {
        match &self.0 {
            Repr::Stored(tensor) => Some(tensor),
            Repr::Derived(derived) => derived.result.get(),
        }
    }

    /// Its elements, which are computed at most once.
    pub fn tensor(&self, cx: &RunContext) -> Result<&Tensor, EvalError> {
        let derived = match &self.0 {
            Repr::Stored(tensor) => return Ok(tensor),
            Repr::Derived(derived) => derived,
        };
        if let Some(tensor) = derived.result.get() {
            return Ok(tensor);
        }
        let results = evaluate(&derived.op, &derived.operands, 1, cx)?;
        let tensor = results
            .into_iter()
            .next()
            .ok_or_else(|| EvalError::new("the operator gave no tensor"))?;
        Ok(derived.result.get_or_init(|| tensor))
    }
}

/// The results of an operator that gives tensors.
pub(crate) fn evaluate(
    op: &Op,
    operands: &[Option<Constant>],
    outputs: usize,
    cx: &RunContext,
) -> Result<Vec<Tensor>, EvalError> {
    let datum = |operand: &Constant| operand.tensor(cx).map(|tensor| Datum::from(tensor.clone()));
    let inputs = operands
        .iter()
        .map(|operand| operand.as_ref().map(datum).transpose())
        .collect::<Result<Vec<_>, _>>()?;
    Ok(tenfold_ops::evaluate(op, &inputs, outputs, cx)?
        .iter()
        .filter_map(Datum::as_tensor)
        .cloned()
        .collect())
}
