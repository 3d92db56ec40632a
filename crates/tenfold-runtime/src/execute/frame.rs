//! The values of one call of one function.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tenfold_ir::{Graph, Reservation, RunContext, TensorType, ValueId};
use tenfold_ops::EvalError;
use tenfold_tensor::{DType, Datum, DatumRef, Tensor};

use crate::StaticValue;
use crate::plan::Source;

pub enum Held {
    Argument(usize),
    Owned(
        Datum,
        #[expect(dead_code, reason = "dropping it frees the budget")] Reservation,
    ),
    /// A tensor that was known before the stage that left it ran.
    Known(Tensor),
    /// It has the same elements whenever it is a weight.
    Weight(Arc<StaticValue>),
}

impl Held {
    pub fn owned(datum: Datum, cx: &RunContext) -> Result<Held, EvalError> {
        // Counting a sequence's bytes takes as long as it is, which a loop should not pay at each turn.
        let bytes = cx.memory_limit().map_or(0, |_| byte_count(&datum));
        let reservation = cx.reserve(bytes)?;
        Ok(Held::Owned(datum, reservation))
    }
}

/// What a plan may know of a value that was there before it.
pub enum Found<'a> {
    Weight(&'a StaticValue),
    Table(&'a Tensor),
    Tensor {
        dtype: DType,
        shape: &'a [usize],
        /// Whether the run has the tensor itself, and not only a view of the caller's memory.
        is_held: bool,
    },
    Other,
}

impl<'a> Found<'a> {
    fn held(tensor: &'a Tensor) -> Self {
        Found::Tensor {
            dtype: tensor.dtype(),
            shape: tensor.shape(),
            is_held: true,
        }
    }
}

/// A frame's memory, which later calls use again.
#[derive(Default)]
pub struct Storage {
    values: FxHashMap<ValueId, Held>,
    /// The values in the order in which they came, so that a block can drop its own.
    defined: Vec<ValueId>,
    /// What passes between the steps of a stage.
    slots: Vec<Option<Held>>,
}

/// Bodies run in the frame of their function, and so see the values around them.
pub struct Frame<'a> {
    arguments: &'a [Option<&'a DatumRef<'a>>],
    storage: Storage,
}

const IS_LIVE: &str = "a value is freed only after its last read";

impl<'a> Frame<'a> {
    pub fn new(arguments: &'a [Option<&'a DatumRef<'a>>], storage: Storage) -> Self {
        Frame { arguments, storage }
    }

    pub fn into_storage(mut self) -> Storage {
        self.storage.values.clear();
        self.storage.defined.clear();
        self.storage.slots.clear();
        self.storage
    }

    pub fn define(&mut self, value: ValueId, held: Held) {
        self.storage.values.insert(value, held);
        self.storage.defined.push(value);
    }

    /// Lets later stages plan with the elements of a value that this run has computed.
    pub fn make_known(&mut self, value: ValueId, tensor: &Tensor) {
        if let Some(held @ (Held::Owned(..) | Held::Argument(_))) =
            self.storage.values.get_mut(&value)
        {
            *held = Held::Known(tensor.clone());
        }
    }

    pub fn forget(&mut self, values: &[ValueId]) {
        for value in values {
            self.storage.values.remove(value);
        }
    }

    /// How many values were defined so far.
    pub fn mark(&self) -> usize {
        self.storage.defined.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for value in self.storage.defined.drain(mark..) {
            self.storage.values.remove(&value);
        }
    }

    pub fn clear_slots(&mut self, count: usize) {
        self.storage.slots.clear();
        self.storage.slots.resize_with(count, || None);
    }

    pub fn store(&mut self, slot: usize, datum: Datum, cx: &RunContext) -> Result<(), EvalError> {
        self.storage.slots[slot] = Some(Held::owned(datum, cx)?);
        Ok(())
    }

    pub fn take(&mut self, source: &Source) -> Held {
        let held = match *source {
            Source::Outer(value) => self.storage.values.remove(&value),
            Source::Slot(slot) => self.storage.slots[slot].take(),
            Source::Table(_) | Source::Constant(_) => None,
        };
        held.expect(IS_LIVE)
    }

    /// The items of a sequence that the frame owns. A step may borrow or take them, where a copy would take as long as
    /// they are many.
    pub fn items(&mut self, source: &Source) -> Option<&mut Vec<Datum>> {
        let held = match *source {
            Source::Outer(value) => self.storage.values.get_mut(&value),
            Source::Slot(slot) => self.storage.slots[slot].as_mut(),
            Source::Table(_) | Source::Constant(_) => None,
        };
        match held? {
            Held::Owned(Datum::Sequence(items), _) => Some(items),
            _ => None,
        }
    }

    pub fn free(&mut self, source: &Source) {
        match *source {
            Source::Outer(value) => self.forget(&[value]),
            Source::Slot(slot) => self.storage.slots[slot] = None,
            Source::Table(_) | Source::Constant(_) => {}
        }
    }

    /// Copies a caller's own memory now, so that a body that runs often does not.
    pub fn own(&mut self, value: ValueId, cx: &RunContext) -> Result<(), EvalError> {
        if let Some(&Held::Argument(index)) = self.storage.values.get(&value) {
            let held = Held::owned(self.argument(index).to_datum(), cx)?;
            self.storage.values.insert(value, held);
        }
        Ok(())
    }

    fn argument(&self, index: usize) -> &'a DatumRef<'a> {
        self.arguments[index].expect("an argument that is left out is held as a weight")
    }

    pub fn find(&self, value: ValueId) -> Found<'_> {
        match self.storage.values.get(&value) {
            Some(Held::Weight(weight)) => Found::Weight(weight),
            Some(Held::Known(known)) if is_table(known) => Found::Table(known),
            Some(Held::Known(own) | Held::Owned(Datum::Tensor(own), _)) => Found::held(own),
            Some(&Held::Argument(index)) => match self.argument(index) {
                DatumRef::Borrowed(view) => Found::Tensor {
                    dtype: view.dtype(),
                    shape: view.shape(),
                    is_held: false,
                },
                DatumRef::Shared(Datum::Tensor(own)) => Found::held(own),
                _ => Found::Other,
            },
            Some(Held::Owned(..)) | None => Found::Other,
        }
    }

    pub fn table(&self, value: ValueId) -> Option<&Tensor> {
        if let Found::Table(table) = self.find(value) {
            Some(table)
        } else {
            None
        }
    }

    /// Any value of the graph that is still needed.
    pub fn value(
        &self,
        graph: &Graph,
        value: ValueId,
        cx: &RunContext,
    ) -> Result<Datum, EvalError> {
        match graph.constant(value) {
            Some(tensor) => Ok(tensor.clone().into()),
            None => self.datum_of(self.storage.values.get(&value).expect(IS_LIVE), cx),
        }
    }

    fn datum_of(&self, held: &Held, cx: &RunContext) -> Result<Datum, EvalError> {
        Ok(match held {
            Held::Argument(index) => self.argument(*index).to_datum(),
            Held::Owned(datum, _) => datum.clone(),
            Held::Known(tensor) => tensor.clone().into(),
            Held::Weight(weight) => {
                let constant = weight.constant.as_ref().expect("a weight is a constant");
                constant.tensor(cx)?.clone().into()
            }
        })
    }

    fn resolve<'s>(&'s self, source: &'s Source, tables: &'s [Tensor]) -> Resolved<'s> {
        match source {
            Source::Outer(value) => Resolved::Held(self.storage.values.get(value).expect(IS_LIVE)),
            Source::Slot(slot) => {
                Resolved::Held(self.storage.slots[*slot].as_ref().expect(IS_LIVE))
            }
            Source::Table(index) => Resolved::Known(&tables[*index]),
            Source::Constant(tensor) => Resolved::Known(tensor),
        }
    }

    pub fn datum(
        &self,
        source: &Source,
        tables: &[Tensor],
        cx: &RunContext,
    ) -> Result<Datum, EvalError> {
        match self.resolve(source, tables) {
            Resolved::Held(held) => self.datum_of(held, cx),
            Resolved::Known(tensor) => Ok(tensor.clone().into()),
        }
    }

    /// Another hold on the same elements.
    pub fn share(
        &self,
        source: &Source,
        tables: &[Tensor],
        cx: &RunContext,
    ) -> Result<Held, EvalError> {
        match self.resolve(source, tables) {
            Resolved::Held(&Held::Argument(index)) => Ok(Held::Argument(index)),
            Resolved::Held(held) => Held::owned(self.datum_of(held, cx)?, cx),
            Resolved::Known(tensor) => Ok(Held::Known(tensor.clone())),
        }
    }

    /// The elements of a tensor that is no weight.
    pub fn bytes<'s>(&'s self, source: &'s Source, tables: &'s [Tensor]) -> &'s [u8] {
        let view = match self.resolve(source, tables) {
            Resolved::Held(Held::Argument(index)) => self.argument(*index).view(),
            Resolved::Held(Held::Owned(datum, _)) => datum.as_tensor().map(Tensor::view),
            Resolved::Held(Held::Known(tensor)) | Resolved::Known(tensor) => Some(tensor.view()),
            Resolved::Held(Held::Weight(_)) => None,
        };
        view.map_or(&[], |view| view.bytes())
    }
}

enum Resolved<'a> {
    Held(&'a Held),
    Known(&'a Tensor),
}

/// A table's bytes are part of a plan's key, so it must have few.
fn is_table(known: &Tensor) -> bool {
    known.len() <= TensorType::MAX_TRACKED_ELEMENTS && known.dtype() != DType::String
}

pub fn byte_count(datum: &Datum) -> usize {
    match datum {
        Datum::Tensor(tensor) => tensor.dtype().bytes_for(tensor.len()).unwrap_or(0),
        Datum::Sequence(items) => items.iter().map(byte_count).sum(),
        Datum::Optional(Some(inner)) => byte_count(inner),
        _ => 0,
    }
}
