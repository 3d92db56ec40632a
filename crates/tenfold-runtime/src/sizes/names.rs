//! Sizes as text.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tenfold_ir::ValueId;

use super::tape::{Guard, Line, Relation};
use super::{Size, Tape};

/// A longer formula gets a name of its own.
const MAX_INLINE_LEN: usize = 24;

/// Writes the sizes of one plan: a number, a short formula, or a name such as `n0`.
pub struct SizeNames<'a> {
    tape: &'a Tape,
    /// The line that gives each slot.
    lines: Vec<&'a Line>,
    name_value: &'a dyn Fn(ValueId) -> String,
    written: RefCell<BTreeMap<usize, String>>,
    /// What each name stands for, in the order of their first uses.
    definitions: RefCell<Vec<String>>,
}

impl<'a> SizeNames<'a> {
    pub(crate) fn new(tape: &'a Tape, name_value: &'a dyn Fn(ValueId) -> String) -> Self {
        let slots_of = |line: &Line| match line {
            Line::Read { .. } | Line::Apply { .. } => 1,
            Line::Rule { count, .. } => *count,
            Line::ReadTable(_) | Line::List(_) | Line::Evaluate(_) | Line::Expect(_) => 0,
        };
        let lines = tape
            .lines
            .iter()
            .flat_map(|line| std::iter::repeat_n(line, slots_of(line)));
        let names = SizeNames {
            tape,
            lines: lines.collect(),
            name_value,
            written: RefCell::default(),
            definitions: RefCell::default(),
        };
        // In order, so that no formula recurses deeply.
        for (slot, line) in names.lines.iter().enumerate() {
            if matches!(line, Line::Read { .. }) {
                names.of(Size::open(0, slot));
            }
        }
        names
    }

    /// One size.
    pub fn of(&self, size: Size) -> String {
        let Some(slot) = size.slot() else {
            return size.value.to_string();
        };
        if let Some(text) = self.written.borrow().get(&slot) {
            return text.clone();
        }
        let text = self.write(self.lines[slot]);
        self.written.borrow_mut().insert(slot, text.clone());
        text
    }

    /// A shape, in brackets.
    pub fn list(&self, sizes: &[Size]) -> String {
        format!("[{}]", self.joined(sizes))
    }

    fn joined(&self, sizes: &[Size]) -> String {
        Vec::from_iter(sizes.iter().map(|&size| self.of(size))).join(", ")
    }

    fn write(&self, line: &Line) -> String {
        let formula = match line {
            Line::Read { value, axis, .. } => {
                format!("axis {axis} of {}", (self.name_value)(*value))
            }
            Line::Rule { name, form, .. } => {
                let shapes = Vec::from_iter(form.shapes().map(|shape| self.list(shape)));
                format!(
                    "{name} of {} {}",
                    form.op.name().escape_debug(),
                    shapes.join(", ")
                )
            }
            Line::Apply { name, operands, .. } => {
                let formula = self.formula(name, operands);
                if formula.len() <= MAX_INLINE_LEN {
                    return formula;
                }
                formula
            }
            _ => unreachable!("no other line gives a size"),
        };
        let mut definitions = self.definitions.borrow_mut();
        let name = format!("n{}", definitions.len());
        definitions.push(format!("size {name} = {formula}"));
        name
    }

    fn formula(&self, name: &str, operands: &[Size]) -> String {
        match (name, operands) {
            ("*", &[left, right]) => format!("{}*{}", self.of(left), self.of(right)),
            ("+" | "-", &[left, right]) => format!("({}{name}{})", self.of(left), self.of(right)),
            ("/", _) => format!("div({})", self.joined(operands)),
            ("%", _) => format!("mod({})", self.joined(operands)),
            _ => format!("{name}({})", self.joined(operands)),
        }
    }

    /// The guards that planning added by its choices. The others only say that a type rule gives what it gave.
    fn choices(&self) -> Vec<String> {
        let is_from_rule = |size: Size| {
            let slot = size.slot();
            let is_unused = |slot| !self.written.borrow().contains_key(&slot);
            slot.is_some_and(|slot| {
                matches!(self.lines[slot], Line::Rule { .. }) && is_unused(slot)
            })
        };
        let is_choice = |guard: &&Guard| !is_from_rule(guard.left) && !is_from_rule(guard.right);
        let guards = Vec::from_iter(self.tape.guards.iter().filter(is_choice));
        let text = |guard: &Guard| {
            let sign = match (guard.relation, guard.outcome) {
                (Relation::Equal, true) => "==",
                (Relation::Equal, false) => "!=",
                (Relation::Less, true) => "<",
                (Relation::Less, false) => ">=",
            };
            format!(
                "guard {} {sign} {}",
                self.of(guard.left),
                self.of(guard.right)
            )
        };
        guards.into_iter().map(text).collect()
    }

    /// A line for each name that was used, and for each guard.
    pub(crate) fn legend(self) -> Vec<String> {
        let guards = self.choices();
        [self.definitions.into_inner(), guards].concat()
    }
}
