//! Appends to state. It is copied only if something else still holds it, so no tensor that a caller has ever changes.

use tenfold_ir::Interruption;
use tenfold_ops::EvalError;
use tenfold_tensor::Datum;

use super::Run;
use crate::trace::Appending;

impl Run<'_> {
    pub(super) fn append(
        &mut self,
        appending: &Appending,
        mut state: Datum,
        more: &Datum,
    ) -> Result<Datum, EvalError> {
        let (Datum::Tensor(tensor), Datum::Tensor(more)) = (&mut state, more) else {
            unreachable!("the type rule checked the operands")
        };
        let requested = tensor.bytes().len() + more.bytes().len();
        let _reservation = self.cx.reserve(requested)?;
        // The variable lets go meanwhile. It then gets the result a little early, which nothing can see.
        let is_the_state = |held: &Datum| {
            held.as_tensor()
                .is_some_and(|held| held.downgrade() == tensor.downgrade())
        };
        let place = appending
            .variable
            .as_ref()
            .and_then(|variable| self.state.place_of(variable));
        let place = place.and_then(|place| place.take_if(|held| is_the_state(held)).map(|_| place));
        let outcome = tensor.append(more, appending.axis);
        if let Some(place) = place {
            *place = Some(state.clone());
        }
        outcome.map_err(|_| Interruption::OutOfMemory { requested })?;
        Ok(state)
    }
}
