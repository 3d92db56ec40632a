//! Records how a plan's sizes follow from those of its inputs, and what the plan assumes of them.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tenfold_ir::ValueId;
use tenfold_tensor::Tensor;

use super::size::Identity;
use super::{Form, Numbers, Rule, Size, Sizes};

thread_local! {
    static RECORDER: RefCell<Option<Recorder>> = const { RefCell::new(None) };
}

/// A small tensor that follows from sizes alone, such as the target of a `reshape` or a causal mask. The tape computes
/// it once for each set of sizes.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub index: usize,
    /// Its elements in the run that is being planned.
    pub traced: Tensor,
}

/// Each line appends to the sizes or to the tables.
pub(super) enum Line {
    /// One size of an input, at this position of the plan's key.
    Read {
        position: usize,
        value: ValueId,
        axis: usize,
    },
    Apply {
        name: &'static str,
        operands: Sizes,
        function: fn(&[usize]) -> usize,
    },
    Rule {
        name: &'static str,
        form: Form,
        rule: Rule,
        count: usize,
    },
    /// A table that an earlier plan left.
    ReadTable(ValueId),
    /// A table of `i64`.
    List(Sizes),
    /// A table for each of a node's results.
    Evaluate(Form),
    /// A guard on a table.
    Expect(Table),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Relation {
    Equal,
    Less,
}

impl Relation {
    pub fn holds(self, left: usize, right: usize) -> bool {
        match self {
            Relation::Equal => left == right,
            Relation::Less => left < right,
        }
    }
}

pub(super) struct Guard {
    pub left: Size,
    pub relation: Relation,
    pub right: Size,
    pub outcome: bool,
}

impl Guard {
    /// It can be checked once this slot has its value.
    pub fn last_slot(&self) -> Option<usize> {
        self.left.slot().max(self.right.slot())
    }
}

#[derive(Default)]
pub(crate) struct Tape {
    pub(super) lines: Vec<Line>,
    /// In the order in which they can be checked, so that a replay that must fail does so early.
    pub(super) guards: Vec<Guard>,
    pub(super) slots: usize,
}

/// A line that has a form, and its first size or table.
struct Earlier {
    line: usize,
    first: usize,
}

/// A tape that is being written. It writes no line twice, so its length does not grow with a model's layers.
#[derive(Default)]
pub(crate) struct Recorder {
    tape: Tape,
    tables: Vec<Tensor>,
    applied: FxHashMap<(&'static str, SmallVec<[Identity; 2]>), usize>,
    forms: FxHashMap<(&'static str, Vec<usize>), Vec<Earlier>>,
    /// The slots that are another size times a fixed factor.
    multiples: FxHashMap<usize, (Size, usize)>,
    guarded: FxHashSet<(Identity, Relation, Identity)>,
}

/// Puts back the recording that a nested one interrupted, also after a panic.
struct Interrupted(Option<Recorder>);

impl Drop for Interrupted {
    fn drop(&mut self) {
        RECORDER.set(self.0.take());
    }
}

impl Tape {
    /// Records what `plan` does with sizes on this thread. The numbers are those of the run that it planned.
    pub fn record<T>(plan: impl FnOnce() -> T) -> (T, Tape, Numbers) {
        let _interrupted = Interrupted(RECORDER.replace(Some(Recorder::default())));
        let result = plan();
        let Recorder {
            mut tape, tables, ..
        } = RECORDER.take().unwrap_or_default();
        tape.guards.sort_by_key(Guard::last_slot);
        (
            result,
            tape,
            Numbers {
                values: Vec::new(),
                tables,
            },
        )
    }

    pub fn with<T>(write: impl FnOnce(&mut Recorder) -> T) -> T {
        RECORDER.with_borrow_mut(|recorder| {
            write(recorder.as_mut().expect("open sizes are for making a plan"))
        })
    }

    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        2 * size_of_val(&*self.lines) + size_of_val(&*self.guards)
    }
}

impl Recorder {
    /// Gives the first of the line's slots.
    fn push_sizes(&mut self, line: Line, count: usize) -> usize {
        self.tape.lines.push(line);
        self.tape.slots += count;
        self.tape.slots - count
    }

    fn push_table(&mut self, line: Line, traced: Tensor) -> Table {
        self.tape.lines.push(line);
        self.tables.push(traced.clone());
        Table {
            index: self.tables.len() - 1,
            traced,
        }
    }

    pub fn read(&mut self, position: usize, value: ValueId, axis: usize, traced: usize) -> Size {
        Size::open(
            traced,
            self.push_sizes(
                Line::Read {
                    position,
                    value,
                    axis,
                },
                1,
            ),
        )
    }

    pub fn read_table(&mut self, value: ValueId, traced: Tensor) -> Table {
        self.push_table(Line::ReadTable(value), traced)
    }

    pub fn list(&mut self, sizes: &[Size], traced: Tensor) -> Table {
        self.push_table(Line::List(sizes.into()), traced)
    }

    pub fn expect(&mut self, table: &Table) {
        self.tape.lines.push(Line::Expect(table.clone()));
    }

    pub(super) fn apply(
        &mut self,
        name: &'static str,
        operands: &[Size],
        function: fn(&[usize]) -> usize,
    ) -> usize {
        let key = (
            name,
            operands.iter().map(|operand| operand.identity()).collect(),
        );
        if let Some(&slot) = self.applied.get(&key) {
            return slot;
        }
        let slot = self.push_sizes(
            Line::Apply {
                name,
                operands: operands.into(),
                function,
            },
            1,
        );
        self.applied.insert(key, slot);
        slot
    }

    pub(super) fn note_multiple(&mut self, product: Size, base: Size, factor: usize) {
        self.multiples
            .extend(product.slot().map(|slot| (slot, (base, factor))));
    }

    pub(super) fn multiple_at(&self, slot: usize) -> Option<(Size, usize)> {
        self.multiples.get(&slot).copied()
    }

    pub(super) fn guard(&mut self, left: Size, relation: Relation, right: Size, outcome: bool) {
        if self
            .guarded
            .insert((left.identity(), relation, right.identity()))
        {
            self.tape.guards.push(Guard {
                left,
                relation,
                right,
                outcome,
            });
        }
    }

    /// The first result of an earlier line with this name and form. Without one, it notes that the next line has them.
    fn find_or_note(&mut self, name: &'static str, form: &Form, first: usize) -> Option<usize> {
        let lines = &self.tape.lines;
        let has_operator = |earlier: &&Earlier| match &lines[earlier.line] {
            Line::Rule { form: own, .. } | Line::Evaluate(own) => own.op == form.op,
            _ => false,
        };
        let candidates = self.forms.entry((name, form.identity())).or_default();
        let found = candidates
            .iter()
            .find(has_operator)
            .map(|earlier| earlier.first);
        if found.is_none() {
            candidates.push(Earlier {
                line: lines.len(),
                first,
            });
        }
        found
    }

    /// `traced` is what the rule gives in the run that is being planned.
    pub fn rule(&mut self, name: &'static str, form: Form, rule: Rule, traced: &[usize]) -> Sizes {
        let count = traced.len();
        let earlier = self.find_or_note(name, &form, self.tape.slots);
        let first = earlier.unwrap_or_else(|| {
            self.push_sizes(
                Line::Rule {
                    name,
                    form,
                    rule,
                    count,
                },
                count,
            )
        });
        (first..)
            .zip(traced)
            .map(|(slot, &value)| Size::open(value, slot))
            .collect()
    }

    pub fn evaluate(&mut self, form: Form, traced: Vec<Tensor>) -> Vec<Table> {
        let earlier = self.find_or_note("evaluate", &form, self.tables.len());
        let first = earlier.unwrap_or_else(|| {
            self.tape.lines.push(Line::Evaluate(form));
            self.tables.extend(traced.iter().cloned());
            self.tables.len() - traced.len()
        });
        (first..)
            .zip(traced)
            .map(|(index, traced)| Table { index, traced })
            .collect()
    }
}
