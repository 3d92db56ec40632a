//! The values that a stage finds there.

use tenfold_ir::ValueId;
use tenfold_tensor::{DType, Tensor};

use super::{Kind, Local, Tracer};
use crate::execute::Found;
use crate::sizes::Tape;
use crate::{Size, Sizes, StaticValue};

impl Tracer<'_> {
    /// A value that was traced, a constant, or else one more input of the stage.
    pub(super) fn local(&mut self, value: ValueId) -> Local {
        if let Some(&local) = self.locals.get(&value) {
            return local;
        }
        let local = match self.graph.constant(value) {
            Some(tensor) => self.add(tensor.clone().into(), Kind::Weight),
            None => match self.carried_weight(value) {
                Some(weight) => self.local(weight),
                None => self.input(value),
            },
        };
        self.locals.insert(value, local);
        local
    }

    /// The weight that the running loops carry unchanged to this input of a body.
    fn carried_weight(&self, input: ValueId) -> Option<ValueId> {
        let mut origins =
            std::iter::successors(self.facts.origin(input), |&outer| self.facts.origin(outer));
        origins.find(|&outer| {
            self.graph.constant(outer).is_some()
                || matches!(self.frame.find(outer), Found::Weight(_))
        })
    }

    pub(super) fn add(&mut self, value: StaticValue, kind: Kind) -> Local {
        Local {
            id: self.trace.add(value),
            kind,
        }
    }

    /// Stands for a value without sizes, which no delegate will see.
    pub(super) fn placeholder(&mut self, kind: Kind) -> Local {
        self.add(StaticValue::new(DType::Bool, Sizes::new()), kind)
    }

    fn input(&mut self, value: ValueId) -> Local {
        let found = self.frame.find(value);
        self.pattern.add(value, &found, self.leaves_sizes_open);
        let local = match found {
            Found::Weight(weight) => self.add(weight.clone(), Kind::Weight),
            Found::Other => self.placeholder(Kind::Other),
            Found::Table(table) => self.add(self.table_input(value, table), Kind::Tensor),
            Found::Tensor {
                dtype,
                shape,
                is_held,
            } => {
                let sizes = self.input_sizes(value, shape);
                let typed = StaticValue::new(dtype, sizes);
                self.add(StaticValue { is_held, ..typed }, Kind::Tensor)
            }
        };
        self.inputs.push((value, local.id));
        local
    }

    fn table_input(&self, value: ValueId, table: &Tensor) -> StaticValue {
        if !self.leaves_sizes_open {
            return table.clone().into();
        }
        let typed = StaticValue::new(table.dtype(), Size::all(table.shape()));
        StaticValue {
            table: Some(Tape::with(|tape| tape.read_table(value, table.clone()))),
            ..typed
        }
    }

    fn input_sizes(&mut self, value: ValueId, shape: &[usize]) -> Sizes {
        let declared = self.graph.ty(value).shape().unwrap_or_default();
        let is_declared = |axis: usize| {
            declared
                .get(axis)
                .is_some_and(|dim| dim.as_usize().is_some())
        };
        let sizes = self.pattern.open_sizes(value, shape, |axis| {
            self.leaves_sizes_open && !is_declared(axis)
        });
        for &size in sizes.iter().filter(|size| size.slot().is_some()) {
            self.open_sizes.entry(size.traced()).or_insert(size);
        }
        sizes
    }
}
