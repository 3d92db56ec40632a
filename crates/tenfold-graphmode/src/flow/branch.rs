//! An `if` whose condition only a run gives.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tenfold_ir::limits::MAX_NESTING;
use tenfold_ir::{BlockId, Op, ValueId};

use super::pattern::Pattern;
use super::{Condition, Exit, Flow, RAISED};
use crate::fault::{Fault, Result, Severity};
use crate::python::{HIDDEN, Machine, Place, TensorId, Val};
use crate::source::Span;

/// A value on one path, and the statement that gave it.
pub(super) type Sourced = (Option<Val>, Option<Span>);

/// A body that has been evaluated. What it changed has been taken back.
pub(super) struct Arm {
    pub block: BlockId,
    pub flow: Flow,
    pub changes: BTreeMap<Place, Sourced>,
    /// The tensors that it changed in place.
    pub elements: BTreeMap<TensorId, ValueId>,
    /// The first tensor that was made in it.
    pub first_inner: usize,
    /// The `raise` that it always reaches.
    raise: Option<Box<Fault>>,
}

impl Machine {
    /// Evaluates `work` into a new block.
    pub(super) fn arm(&mut self, work: impl FnOnce(&mut Machine) -> Result<Flow>) -> Result<Arm> {
        if self.journals.len() + 2 >= MAX_NESTING {
            return Err(Fault::limit(format!(
                "conditions on tensors nest over {} deep",
                MAX_NESTING - 2
            )));
        }
        let block = self.graph.add_block();
        let outer = std::mem::replace(&mut self.block, block);
        self.open_journal();
        let outcome = match work(self) {
            Err(fault) if fault.severity == Severity::Raised => {
                self.defer_raise(&fault).map(|()| {
                    (
                        Flow {
                            exits: 0,
                            code: None,
                            value: None,
                        },
                        Some(fault),
                    )
                })
            }
            flow => flow.map(|flow| (flow, None)),
        };
        self.block = outer;
        let mut changes = BTreeMap::new();
        let mut elements = BTreeMap::new();
        let mut first_inner = 0;
        if let Some(journal) = self.journals.pop() {
            first_inner = journal.tensors;
            for (place, (old, span)) in journal.changes {
                if let Place::Elements(id) = place {
                    elements.insert(id, self.tensors[id.0].value);
                }
                changes.insert(place.clone(), (self.read(&place), span));
                self.overwrite(place, old);
            }
        }
        let (flow, raise) = outcome?;
        self.spend(20 + changes.len())?;
        Ok(Arm {
            block,
            flow,
            changes,
            elements,
            first_inner,
            raise,
        })
    }

    /// Notes that a run has reached this `raise`, unless it has reached another before.
    fn defer_raise(&mut self, fault: &Fault) -> Result<()> {
        self.raises.push(fault.clone());
        let number = Val::Int(self.raises.len() as i64);
        let earlier = self.own(HIDDEN, RAISED).unwrap_or(Val::Int(0));
        let has_raised = self.truth(&earlier)?;
        let first = self.choose(has_raised, |_| Ok(earlier), |_| Ok(number))?;
        self.set_name(HIDDEN, RAISED, first);
        Ok(())
    }

    /// Whether anything can read a place after an arm.
    pub(super) fn is_live(&self, arm: &Arm, place: &Place) -> bool {
        match place {
            Place::Name(HIDDEN, _) => true,
            Place::Name(scope, _) if *scope == self.frame.scope => {
                arm.flow.exits & !Exit::Return.bit() != 0
            }
            _ => arm.flow.exits != 0,
        }
    }

    /// The value of one of two expressions.
    pub fn choose(
        &mut self,
        condition: Condition,
        then: impl FnOnce(&mut Machine) -> Result,
        otherwise: impl FnOnce(&mut Machine) -> Result,
    ) -> Result {
        let giving = |value| Flow::giving(Exit::Next, value, None);
        self.branch(
            condition,
            |m| then(m).map(giving),
            |m| otherwise(m).map(giving),
        )
        .map(Flow::into_value)
    }

    pub fn branch(
        &mut self,
        condition: Condition,
        then: impl FnOnce(&mut Machine) -> Result<Flow>,
        otherwise: impl FnOnce(&mut Machine) -> Result<Flow>,
    ) -> Result<Flow> {
        match condition {
            Condition::Known(true) => then(self),
            Condition::Known(false) => otherwise(self),
            Condition::Computed(flag) => {
                let arms = [self.arm(then)?, self.arm(otherwise)?];
                self.join(flag, arms)
            }
        }
    }

    fn join(&mut self, flag: ValueId, mut arms: [Arm; 2]) -> Result<Flow> {
        if let [Some(fault), Some(_)] = arms.each_mut().map(|arm| arm.raise.take()) {
            return Err(fault);
        }
        let exits = arms[0].flow.exits | arms[1].flow.exits;
        // A condition that is both arms' first output keeps them from having none.
        let mut outputs = arms.each_ref().map(|arm| {
            vec![if exits.count_ones() > 1 {
                self.exit_code(&arm.flow)
            } else {
                flag
            }]
        });
        let values = arms.each_ref().map(|arm| {
            arm.flow
                .value
                .clone()
                .map(|(value, span)| (Some(value), span))
        });
        let span = values.iter().flatten().find_map(|(_, span)| *span);
        let value = self.joined(None, &arms, values, &mut outputs)?;
        if let Some(Pattern::Conflict(fault)) = value {
            return Err(Box::new(Rc::unwrap_or_clone(fault)));
        }
        let mut patterns = Vec::new();
        for place in arms
            .iter()
            .flat_map(|arm| arm.changes.keys())
            .collect::<BTreeSet<_>>()
        {
            let values = arms.each_ref().map(|arm| {
                let value = arm
                    .changes
                    .get(place)
                    .cloned()
                    .unwrap_or_else(|| (self.read(place), None));
                self.is_live(arm, place).then_some(value)
            });
            patterns.extend(
                self.joined(Some(place), &arms, values, &mut outputs)?
                    .map(|pattern| (place, pattern)),
            );
        }
        let skipped = usize::from(exits.count_ones() == 1 && outputs[0].len() > 1);
        for (arm, outputs) in arms.iter().zip(&outputs) {
            self.graph.set_outputs(arm.block, &outputs[skipped..]);
        }
        let bodies = [arms[0].block, arms[1].block];
        let mut results = self
            .node(Op::If, &[Some(flag)], &bodies, outputs[0].len() - skipped)?
            .into_iter();
        let code = if skipped == 0 { results.next() } else { None };
        let value = value.map(|pattern| (self.rebuild(&pattern, &mut results), span));
        for (place, pattern) in patterns {
            let value = self.rebuild(&pattern, &mut results);
            self.write(place.clone(), Some(value));
        }
        Ok(Flow { exits, code, value })
    }

    /// Joins one place, or else the result, and adds what differs to the arms' outputs. An arm after which nothing can
    /// read it has no value.
    fn joined(
        &mut self,
        place: Option<&Place>,
        arms: &[Arm; 2],
        values: [Option<Sourced>; 2],
        outputs: &mut [Vec<ValueId>; 2],
    ) -> Result<Option<Pattern>> {
        let pattern = match &values {
            [Some(first), Some(second)] => {
                let mut pattern = Pattern::Same(first.0.clone().unwrap_or(Val::None));
                self.widen_place(place, &mut pattern, first, second)?;
                pattern
            }
            [Some((Some(value), _)), None] | [None, Some((Some(value), _))] => {
                self.escaping(value, arms[0].first_inner)?
            }
            _ => return Ok(None),
        };
        for ((arm, value), outputs) in arms.iter().zip(&values).zip(outputs) {
            self.flatten(
                &pattern,
                value.as_ref().and_then(|(value, _)| value.as_ref()),
                &arm.elements,
                outputs,
            )?;
        }
        Ok(Some(pattern))
    }

    /// Widens a pattern that fits `old` by `new`, and explains a conflict with the statements that gave the two.
    pub(super) fn widen_place(
        &mut self,
        place: Option<&Place>,
        pattern: &mut Pattern,
        old: &Sourced,
        new: &Sourced,
    ) -> Result<bool> {
        let name = match place {
            _ if matches!(pattern, Pattern::Conflict(_)) => return Ok(false),
            Some(Place::Name(_, name)) => format!("'{name}'"),
            _ => "the result".into(),
        };
        let (Some(first), Some(second)) = (&old.0, &new.0) else {
            let cause =
                format!("{name} is set on only some of the paths of a condition on a tensor");
            let mut fault = Fault::new("UnboundLocalError", cause);
            fault.notes.extend(
                old.1
                    .or(new.1)
                    .map(|span| (span, format!("{name} is set here"))),
            );
            *pattern = Pattern::Conflict(fault.into());
            return Ok(true);
        };
        let is_changed = self.widen(pattern, second)?;
        if let Pattern::Conflict(fault) = pattern
            && !matches!((first, second), (Val::Poison(_), _) | (_, Val::Poison(_)))
        {
            let first = self.describe(first);
            let second = self.describe(second);
            let fault = Rc::make_mut(fault);
            fault.message += &format!("; {name} is {first} on one path, and {second} on another");
            let notes = [(old.1, first), (new.1, second)].into_iter();
            fault.notes.extend(
                notes.filter_map(|(span, kind)| Some((span?, format!("here {name} is {kind}")))),
            );
        }
        Ok(is_changed)
    }
}
