//! A `while` loop. It is unrolled as long as its condition is known, and the rest becomes a loop of the graph.

use std::cell::Cell;
use std::collections::BTreeMap;

use tenfold_ir::expr;
use tenfold_ir::{BlockId, DType, Op, Tensor, TensorType, Type, ValueId};

use super::branch::Arm;
use super::pattern::Pattern;
use super::{Condition, Exit, Flow, RAISED};
use crate::fault::Result;
use crate::python::{HIDDEN, Machine, Place, Val};

type Test<'a> = &'a dyn Fn(&mut Machine) -> Result<Condition>;
type Body<'a> = &'a dyn Fn(&mut Machine) -> Result<Flow>;

impl Machine {
    /// The body must not end in `continue`. The loop's own flow tells a `break` from a condition that failed.
    pub fn repeat(&mut self, test: Test<'_>, body: Body<'_>) -> Result<Flow> {
        loop {
            let flow = match test(self)? {
                Condition::Known(true) => body(self)?,
                condition => return self.graph_loop(condition, test, body),
            };
            if !flow.always(Exit::Next) {
                return self.then(flow, |machine| {
                    test(machine).and_then(|first| machine.graph_loop(first, test, body))
                });
            }
        }
    }

    /// Evaluates the body again and again, until what it assumes of the carried values holds after it.
    fn graph_loop(&mut self, first: Condition, test: Test<'_>, body: Body<'_>) -> Result<Flow> {
        if matches!(first, Condition::Known(false)) {
            return Ok(Flow::of(Exit::Next));
        }
        let mut carried = BTreeMap::new();
        let raises = self.raises.len();
        loop {
            let mut goes_on = Condition::Known(false);
            let can_fail = Cell::new(!matches!(first, Condition::Known(true)));
            let test = |machine: &mut Machine| {
                test(machine).inspect(|holds| {
                    can_fail.set(can_fail.get() || !matches!(holds, Condition::Known(true)))
                })
            };
            let arm = self.arm(|machine| {
                machine.enter_turn(&carried);
                let flow = body(machine)?;
                goes_on = machine.goes_on(&flow, &test)?;
                Ok(flow)
            })?;
            let mut is_changed = false;
            for (place, new) in &arm.changes {
                if self.is_live(&arm, place) {
                    let old = (self.read(place), None);
                    let unchanged = || Pattern::Same(old.0.clone().unwrap_or(Val::None));
                    let pattern = carried.entry(place.clone()).or_insert_with(unchanged);
                    is_changed |= self.widen_place(Some(place), pattern, &old, new)?;
                }
            }
            if !is_changed {
                let mut flow = self.close_loop(first, goes_on, &arm, &carried)?;
                // `while True` ends only as its body says.
                if !can_fail.get() && !flow.always(Exit::Next) {
                    flow.exits &= !Exit::Next.bit();
                }
                return Ok(flow);
            }
            for node in self.graph.nodes(arm.block).collect::<Vec<_>>() {
                self.graph.remove_node(node);
            }
            self.raises.truncate(raises);
        }
    }

    fn enter_turn(&mut self, carried: &BTreeMap<Place, Pattern>) {
        let block = self.block;
        for dtype in [DType::I64, DType::Bool] {
            self.graph.add_input(block, "", Type::tensor(dtype, [0; 0]));
        }
        for (place, pattern) in carried {
            let inputs = self.add_inputs(block, pattern);
            let value = self.rebuild(pattern, &mut inputs.into_iter());
            self.write(place.clone(), Some(value));
        }
    }

    fn add_inputs(&mut self, block: BlockId, pattern: &Pattern) -> Vec<ValueId> {
        let mut types = Vec::<TensorType>::new();
        pattern.types(&mut types);
        self.graph.build(expr::Place::EndOf(block), |builder| {
            let add = |ty: TensorType| builder.input(builder.with_symbols(ty.into())).id();
            types.into_iter().map(add).collect()
        })
    }

    /// Whether there is another turn. The test is not evaluated after a `break`, a `return` or a `raise`.
    fn goes_on(&mut self, flow: &Flow, test: Test<'_>) -> Result<Condition> {
        let no = |_: &mut Machine| Ok(Val::Bool(false));
        let is_next = self.has_exit(flow, Exit::Next)?;
        let unless_raised = |machine: &mut Machine| {
            let has_raised = machine.truth(&machine.own(HIDDEN, RAISED).unwrap_or(Val::None))?;
            machine.choose(has_raised, no, |machine| {
                test(machine).map(|holds| machine.flag(holds))
            })
        };
        let goes_on = self.choose(is_next, unless_raised, no)?;
        self.truth(&goes_on)
    }

    fn close_loop(
        &mut self,
        first: Condition,
        goes_on: Condition,
        arm: &Arm,
        carried: &BTreeMap<Place, Pattern>,
    ) -> Result<Flow> {
        let [mut operands, mut outputs] = [first, goes_on].map(|condition| match condition {
            Condition::Known(flag) => vec![self.graph.add_constant(Tensor::scalar(flag))],
            Condition::Computed(flag) => vec![flag],
        });
        for (place, pattern) in carried {
            let old = self.read(place);
            self.flatten(pattern, old.as_ref(), &BTreeMap::new(), &mut operands)?;
            let new = arm
                .changes
                .get(place)
                .filter(|_| self.is_live(arm, place))
                .and_then(|(new, _)| new.as_ref());
            self.flatten(pattern, new, &arm.elements, &mut outputs)?;
        }
        let mut value = None;
        if let Some((returned, span)) = &arm.flow.value {
            let pattern = self
                .escaping(returned, arm.first_inner)?
                .with_constant_sizes();
            self.add_inputs(arm.block, &pattern);
            self.flatten(&pattern, None, &BTreeMap::new(), &mut operands)?;
            self.flatten(&pattern, Some(returned), &arm.elements, &mut outputs)?;
            value = Some((pattern, *span));
        }
        // A loop that carries nothing would have no output.
        let exits = arm.flow.exits | Exit::Next.bit();
        if exits.count_ones() > 1 || outputs.len() == 1 {
            self.graph
                .add_input(arm.block, "", Type::tensor(DType::I64, [0; 0]));
            operands.push(self.exit_code(&Flow::of(Exit::Next)));
            outputs.push(self.exit_code(&arm.flow));
        }
        self.graph.set_outputs(arm.block, &outputs);
        let operands: Vec<_> = std::iter::once(None)
            .chain(operands.into_iter().map(Some))
            .collect();
        let mut results = self
            .node(Op::Loop, &operands, &[arm.block], outputs.len() - 1)?
            .into_iter();
        for (place, pattern) in carried {
            let value = self.rebuild(pattern, &mut results);
            self.write(place.clone(), Some(value));
        }
        let value = value.map(|(pattern, span)| (self.rebuild(&pattern, &mut results), span));
        Ok(Flow {
            exits,
            code: results.next(),
            value,
        })
    }
}
