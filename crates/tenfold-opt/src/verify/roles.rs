//! What the numbers of an input stand for, as far as its uses and its name show.

use std::collections::BTreeSet;

use tenfold_ir::geometry::axis_index;
use tenfold_ir::{CompareOp, DType, Dim, Graph, Node, Op, Use, ValueId};

use super::sizes::required_inputs;

#[derive(Debug, Default)]
pub(super) struct Role {
    /// The sizes of the axes that it indexes.
    pub tables: Vec<Dim>,
    /// The number of steps in the sequences whose lengths it gives.
    pub length: Option<Dim>,
    /// A constant that it is tested for, if it is one number.
    pub tested_for: Option<i64>,
    pub is_mask: bool,
    pub is_positions: bool,
    pub is_reshape_target: bool,
    /// Whether it is one value that chooses a branch, so that two samples should differ in it.
    pub is_switch: bool,
}

impl Role {
    pub fn of(graph: &Graph, input: ValueId) -> Role {
        let name = graph.value(input).name().unwrap_or_default().to_lowercase();
        let ty = graph.ty(input);
        let mut role = Role {
            is_mask: name.contains("mask"),
            ..Role::default()
        };
        let is_single = ty
            .shape()
            .is_some_and(|dims| dims.iter().all(|dim| dim.as_usize() == Some(1)));
        if ty.dtype().is_some_and(DType::is_integer) {
            role.trace(graph, input);
            role.is_positions = name.contains("position");
            if role.length.is_none() && name.contains("len") {
                role.length = required_inputs(graph)
                    .find_map(|other| graph.ty(other).shape()?.get(1).cloned());
            }
        }
        role.tested_for = role.tested_for.filter(|_| is_single);
        role.is_switch =
            role.tested_for.is_some() || (is_single && ty.dtype() == Some(DType::Bool));
        role
    }

    /// Follows the input through the operators that only move or convert its elements.
    fn trace(&mut self, graph: &Graph, input: ValueId) {
        let mut pending = vec![input];
        let mut seen = BTreeSet::new();
        while let Some(value) = pending.pop() {
            for place in graph.value(value).uses() {
                let Use::Input(node, operand) = place else {
                    continue;
                };
                let node = graph.node(node);
                let operand = operand as usize;
                self.note_use(graph, node, operand);
                let next = passed_on(graph, node, operand).into_iter();
                pending.extend(next.filter(|&value| seen.insert(value)));
            }
        }
    }

    fn note_use(&mut self, graph: &Graph, node: &Node, operand: usize) {
        let ty = |operand: usize| node.input(operand).map(|value| graph.ty(value));
        let shape = |operand| ty(operand).and_then(|ty| ty.shape()).unwrap_or_default();
        let along = |axis| {
            axis_index(axis, shape(0).len()).map_or(Dim::UNKNOWN, |axis| shape(0)[axis].clone())
        };
        let only = |operand| {
            ty(operand)
                .and_then(|ty| ty.elements())
                .filter(|all| all.len() == 1)
                .map(|all| &all[0])
        };
        let indexed = |skipped: usize| {
            let arity = shape(1)
                .last()
                .and_then(Dim::as_usize)
                .unwrap_or(usize::MAX);
            shape(0).iter().skip(skipped).take(arity).cloned()
        };
        match (node.op(), operand) {
            (
                &(Op::Gather { axis }
                | Op::GatherElements { axis }
                | Op::ScatterElements { axis, .. }),
                1,
            ) => {
                self.tables.push(along(axis));
            }
            (&Op::GatherNd { batch_dims }, 1) => self.tables.extend(indexed(batch_dims)),
            (Op::ScatterNd { .. }, 1) => self.tables.extend(indexed(0)),
            (Op::OneHot { .. }, 0) => self.tables.extend(only(1).cloned()),
            (Op::Recurrent { .. }, 4) => self.length = Some(along(0)),
            (&Op::ReverseSequence { time_axis, .. }, 1) => {
                self.length = Some(along(time_axis as i64))
            }
            (Op::Reshape { .. }, 1) => self.is_reshape_target = true,
            (
                Op::Compare {
                    kind: CompareOp::Equal,
                },
                0 | 1,
            ) => {
                self.tested_for = self.tested_for.or(only(1 - operand).and_then(Dim::as_i64));
            }
            _ => {}
        }
    }
}

/// The values that hold an operand's elements, unchanged but for their order and type.
fn passed_on(graph: &Graph, node: &Node, operand: usize) -> Vec<ValueId> {
    let is_passed_on = match node.op() {
        Op::Concat { .. } | Op::Cast { .. } => true,
        Op::Where => operand > 0,
        Op::Composite { .. } => {
            let position = node.inputs()[..operand].iter().flatten().count();
            let input = |&body| graph.block(body).inputs().get(position).copied();
            return node.bodies().iter().filter_map(input).collect();
        }
        op => op.moves_elements() && operand == 0,
    };
    if is_passed_on {
        node.outputs().to_vec()
    } else {
        Vec::new()
    }
}
