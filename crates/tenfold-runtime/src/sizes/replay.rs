//! Works out a plan's sizes for new inputs.

use tenfold_ir::{RunContext, ValueId};
use tenfold_tensor::{Shape, Tensor};

use super::tape::{Guard, Line};
use super::{Size, Tape};

/// The values of a plan's sizes in one run. The default is the run for which the plan was made.
#[derive(Debug, Default)]
pub struct Numbers {
    pub(super) values: Vec<usize>,
    pub(crate) tables: Vec<Tensor>,
}

impl Numbers {
    /// The value of a size.
    #[inline]
    pub fn of(&self, size: Size) -> usize {
        let replayed = size.slot().and_then(|slot| self.values.get(slot));
        replayed.copied().unwrap_or(size.value)
    }

    /// The values of a shape.
    pub fn all(&self, sizes: &[Size]) -> Shape {
        sizes.iter().map(|&size| self.of(size)).collect()
    }

    /// Roughly the memory that they hold.
    pub(crate) fn bytes(&self) -> usize {
        let table = |table: &Tensor| 2 * size_of::<Tensor>() + table.bytes().len();
        size_of_val(&*self.values) + self.tables.iter().map(table).sum::<usize>()
    }

    fn pass(&self, guard: &Guard) -> bool {
        guard
            .relation
            .holds(self.of(guard.left), self.of(guard.right))
            == guard.outcome
    }
}

impl Tape {
    /// `None` if the plan does not serve these inputs. That includes any error, which planning anew will then report.
    pub fn replay(
        &self,
        key: &[usize],
        table_of: &dyn Fn(ValueId) -> Option<Tensor>,
        cx: &RunContext,
    ) -> Option<Numbers> {
        let mut numbers = Numbers {
            values: Vec::with_capacity(self.slots),
            tables: Vec::new(),
        };
        let mut guards = self.guards.iter().peekable();
        for line in &self.lines {
            match line {
                Line::Read { position, .. } => numbers.values.push(key[*position]),
                Line::Apply {
                    operands, function, ..
                } => numbers.values.push(function(&numbers.all(operands))),
                Line::Rule {
                    form, rule, count, ..
                } => {
                    let results = rule(&form.concrete(&numbers, cx)).ok()?;
                    (results.len() == *count).then_some(())?;
                    numbers.values.extend(results);
                }
                Line::ReadTable(value) => numbers.tables.push(table_of(*value)?),
                Line::List(sizes) => {
                    let elements = sizes.iter().map(|&size| numbers.of(size) as i64);
                    numbers.tables.push(Tensor::vector(elements.collect()));
                }
                Line::Evaluate(form) => {
                    let results = form.concrete(&numbers, cx).evaluate().ok()?;
                    numbers.tables.extend(results);
                }
                Line::Expect(table) => {
                    (numbers.tables[table.index] == table.traced).then_some(())?
                }
            }
            while let Some(guard) =
                guards.next_if(|guard| guard.last_slot() < Some(numbers.values.len()))
            {
                numbers.pass(guard).then_some(())?;
            }
        }
        Some(numbers)
    }
}
