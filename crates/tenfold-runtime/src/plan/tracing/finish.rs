//! Turns a trace into a stage.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::{FxHashMap, FxHashSet};
use tenfold_ir::{NodeId, Op, ValueId};
use tenfold_ops::EvalError;

use super::{Exit, Kind, Local, Tracer};
use crate::Plan;
use crate::plan::groups::Grouping;
use crate::plan::narrow::narrow;
use crate::plan::schedule::Scheduler;
use crate::plan::{Control, End, Export, Source, Stage, Step};
use crate::sizes::Tape;

static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

impl Tracer<'_> {
    /// The stage, still without its tape, and its delegates' plans.
    pub(super) fn finish(&mut self, exit: Exit) -> Result<(Stage, Vec<Arc<dyn Plan>>), EvalError> {
        let exported = self.exported(exit);
        let wanted = Vec::from_iter(exported.iter().map(|(_, local)| local.id));
        let mut nodes = mem::take(&mut self.nodes);
        if self.program.may_rewrite {
            nodes = narrow(&mut self.trace, nodes, &wanted);
        }
        let mut grouping = Grouping {
            trace: &self.trace,
            nodes: nodes.iter().collect(),
            wanted: &wanted,
            delegates: self.program.working_delegates().collect(),
            left: Vec::new(),
        };
        let (kept, finished): (Vec<_>, Vec<_>) = self
            .inputs
            .iter()
            .partition(|(value, _)| self.outlasts(*value, exit));
        let kept = Vec::from_iter(
            kept.iter()
                .map(|&&(_, id)| id)
                .chain(wanted.iter().copied()),
        );
        let mut scheduler = Scheduler::new(&self.trace, &self.inputs);
        let steps = scheduler.schedule(
            grouping.groups(),
            &kept,
            &self.program.delegates,
            self.graph,
        )?;

        let pattern = mem::take(&mut self.pattern.pattern);
        let stage = Stage {
            number: NEXT_NUMBER.fetch_add(1, Relaxed),
            bytes: pattern.bytes()
                + 2 * size_of::<Step>() * steps.len()
                + self.bytes_of_own_constants(),
            pattern,
            tape: Tape::default(),
            steps,
            slots: scheduler.slots,
            left: grouping.left,
            exports: self.exports(&exported, &scheduler, exit)?,
            finished: finished.iter().map(|(value, _)| *value).collect(),
            end: match exit {
                Exit::Return => End::Return,
                Exit::Sizes(node) => End::Sizes(node),
                Exit::Control(node) => End::Control(self.control(node)),
            },
        };
        Ok((stage, scheduler.plans))
    }

    /// Whether a value is needed after the stage.
    fn outlasts(&self, value: ValueId, exit: Exit) -> bool {
        !self.facts.belongs_to(value, self.top)
            || match exit {
                Exit::Return => self.graph.block(self.top).outputs().contains(&value),
                Exit::Sizes(node) | Exit::Control(node) => self.facts.is_live_before(value, node),
            }
    }

    /// The values that the stage defines, and that are needed after it.
    fn exported(&self, exit: Exit) -> Vec<(ValueId, Local)> {
        let mut values = match exit {
            Exit::Return => self.graph.block(self.top).outputs().to_vec(),
            Exit::Sizes(node) | Exit::Control(node) => Vec::from_iter(
                self.locals
                    .keys()
                    .copied()
                    .filter(|&value| self.facts.is_live_before(value, node)),
            ),
        };
        values.sort_unstable();
        values.dedup();
        let inputs: FxHashSet<ValueId> = self.inputs.iter().map(|&(value, _)| value).collect();
        values.retain(|&value| self.graph.constant(value).is_none() && !inputs.contains(&value));
        values
            .into_iter()
            .filter_map(|value| Some((value, *self.locals.get(&value)?)))
            .collect()
    }

    fn exports(
        &self,
        exported: &[(ValueId, Local)],
        scheduler: &Scheduler<'_>,
        exit: Exit,
    ) -> Result<Vec<(ValueId, Export)>, EvalError> {
        let last_names: FxHashMap<_, _> = exported
            .iter()
            .map(|&(value, local)| (local.id, value))
            .collect();
        let export = |&(value, Local { id, kind }): &(ValueId, Local)| {
            if kind == Kind::Weight {
                return Ok((value, Export::Weight(Arc::new(self.trace[id].clone()))));
            }
            let source = scheduler.source(id)?;
            let is_spent = match source {
                Source::Slot(_) => true,
                Source::Outer(outer) => !self.outlasts(outer, exit),
                Source::Table(_) | Source::Constant(_) => false,
            };
            let is_moved = is_spent && last_names[&id] == value;
            Ok((
                value,
                if is_moved {
                    Export::Move(source)
                } else {
                    Export::Share(source)
                },
            ))
        };
        exported.iter().map(export).collect()
    }

    fn control(&self, id: NodeId) -> Control {
        let node = self.graph.node(id);
        let is_branch = matches!(node.op(), Op::If);
        let captures = if is_branch {
            Vec::new()
        } else {
            self.graph.captures(id)
        };
        let is_read_later = |value| match is_branch {
            true => self.facts.is_read_after_start(value, id),
            false => self.facts.is_read_after_end(value, id),
        };
        let touched = node
            .inputs()
            .iter()
            .flatten()
            .chain(&captures)
            .chain(node.outputs())
            .copied();
        let finished = touched
            .filter(|&value| self.facts.belongs_to(value, self.top) && !is_read_later(value));
        Control {
            node: id,
            finished: finished.collect(),
            captures,
        }
    }

    fn bytes_of_own_constants(&self) -> usize {
        let own = self
            .locals
            .values()
            .filter(|local| local.kind == Kind::Tensor);
        own.filter_map(|local| self.trace[local.id].tensor())
            .map(|tensor| tensor.bytes().len())
            .sum()
    }
}
