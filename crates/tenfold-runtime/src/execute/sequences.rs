//! Runs the operators that read or change one item of a sequence, in a time that does not grow with its length.

use std::mem;

use smallvec::SmallVec;
use tenfold_ir::{Op, RunContext};
use tenfold_ops::EvalError;
use tenfold_tensor::{Datum, Tensor};

use super::Frame;
use crate::plan::Source;

/// An operator whose first operand is a sequence that the frame owns.
pub struct SequenceStep<'a> {
    op: &'a Op,
    sequence: &'a Source,
    others: &'a [Option<Source>],
}

impl<'a> SequenceStep<'a> {
    /// `None` for any other operator, or if it would change a sequence that is not among the step's `frees`.
    pub fn of(
        op: &'a Op,
        inputs: &'a [Option<Source>],
        frees: &[Source],
        frame: &mut Frame<'_>,
    ) -> Option<Self> {
        let [Some(sequence), others @ ..] = inputs else {
            return None;
        };
        let needs_no_copy = match op {
            Op::SequenceAt | Op::SequenceLength => true,
            Op::SequenceInsert | Op::SequenceErase => frees.contains(sequence),
            _ => false,
        };
        (needs_no_copy && frame.items(sequence).is_some()).then_some(SequenceStep {
            op,
            sequence,
            others,
        })
    }

    pub fn run(
        &self,
        frame: &mut Frame<'_>,
        tables: &[Tensor],
        cx: &RunContext,
    ) -> Result<Vec<Datum>, EvalError> {
        let mut operands: SmallVec<[_; 3]> = smallvec::smallvec![None];
        for other in self.others {
            operands.push(
                other
                    .as_ref()
                    .map(|own| frame.datum(own, tables, cx))
                    .transpose()?,
            );
        }
        let items = frame.items(self.sequence).expect("the frame owns it");
        operands[0] = Some(Datum::Sequence(mem::take(items)));
        if matches!(self.op, Op::SequenceInsert | Op::SequenceErase) {
            return Ok(vec![tenfold_ops::edit_sequence(
                self.op,
                &mut operands,
                cx,
            )?]);
        }
        let results = tenfold_ops::evaluate(self.op, &operands, 1, cx);
        if let Some(Datum::Sequence(lent)) = operands[0].take() {
            *items = lent;
        }
        results
    }
}
