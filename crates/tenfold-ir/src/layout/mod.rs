//! Chooses layouts across a whole graph.
//!
//! A writer puts each window that its format wants in the other layout between two transposes. This moves every transpose
//! on through the operators that can work in any order of axes, until it meets the next and cancels.

mod names;
mod reshapes;
mod rules;

use std::collections::{HashMap, HashSet};

pub use names::moved_name;

use crate::expr::{Expr, Place};
use crate::geometry::inverse;
use crate::{BlockId, Category, Dim, Graph, NodeId, Op, TensorType, Use, ValueId};

/// A value as `source.transpose(perm)`.
#[derive(Clone)]
struct Moved<'b> {
    source: Expr<'b>,
    perm: Vec<usize>,
}

/// The transposes that were added, so that the readers in one block share each.
#[derive(Default)]
struct Added(HashMap<(BlockId, ValueId, Vec<usize>), ValueId>);

/// One node, and the means to build it again on other axes.
struct Site<'a, 'b> {
    op: Op,
    block: BlockId,
    operands: Vec<Option<Expr<'b>>>,
    results: Vec<Expr<'b>>,
    /// Whether a transpose behind it could go on to meet another.
    pays: bool,
    added: &'a mut Added,
}

/// Moves transposes until they cancel. No answer changes, and nodes that nothing needs go.
pub fn cancel_transposes(graph: &mut Graph) {
    let nodes = graph.nodes_outside_composites();
    let paying = paying(graph, &nodes);
    let mut added = Added::default();
    for id in nodes {
        move_past(graph, id, paying.contains(&id), &mut added);
    }
    graph.remove_unread_nodes();
    for id in graph.nodes_outside_composites() {
        reshapes::replace_idle_transpose(graph, id);
    }
}

/// The nodes from which a transpose would reach another, or a reduction that leaves little to move.
fn paying(graph: &Graph, nodes: &[NodeId]) -> HashSet<NodeId> {
    let mut paying = HashSet::new();
    for &id in nodes.iter().rev() {
        let node = graph.node(id);
        let leads_on = |&result: &ValueId| {
            let mut uses = graph.value(result).uses();
            uses.any(|place| matches!(place, Use::Input(reader, _) if paying.contains(&reader)))
        };
        let pays = match node.op() {
            Op::Transpose { .. } | Op::Reduce { .. } | Op::ArgReduce { .. } => true,
            Op::Shape { .. } => false,
            op if op.category() == Category::Layer || !node.bodies().is_empty() => false,
            _ => node.outputs().iter().all(leads_on),
        };
        paying.extend(pays.then_some(id));
    }
    paying
}

fn move_past(graph: &mut Graph, id: NodeId, pays: bool, added: &mut Added) {
    let node = graph.node(id).clone();
    let moved = graph.build(Place::Before(id), |builder| {
        let operand = |input: &Option<ValueId>| input.map(|value| builder.value(value));
        let mut site = Site {
            op: node.op().clone(),
            block: node.block(),
            operands: node.inputs().iter().map(operand).collect(),
            results: builder.outputs(id),
            pays,
            added,
        };
        let results = site.moved()?;
        builder.check().ok()?;
        let stand_in = |(moved, old): (Moved<'_>, &Expr<'_>)| moved.in_place_of(*old);
        Some(Vec::from_iter(
            results.into_iter().zip(&site.results).map(stand_in),
        ))
    });
    for (&old, &new) in node.outputs().iter().zip(moved.iter().flatten()) {
        graph.replace_uses(old, new);
    }
    if moved.is_some() {
        graph.remove_node(id);
    }
    for new in moved.into_iter().flatten() {
        added.note(graph, new);
    }
}

impl Added {
    fn note(&mut self, graph: &Graph, value: ValueId) -> Option<()> {
        let node = graph.node(graph.producer(value)?);
        if let Op::Transpose { perm: Some(perm) } = node.op() {
            self.0
                .insert((node.block(), node.input(0)?, perm.clone()), value);
        }
        Some(())
    }
}

impl<'b> Moved<'b> {
    /// `None` unless a transpose gives the value.
    fn of(x: Expr<'b>) -> Option<Moved<'b>> {
        let graph = x.builder().graph();
        let node = graph.node(graph.producer(x.id())?);
        let Op::Transpose { perm } = node.op() else {
            return None;
        };
        let reversed = || Some((0..graph.ty(x.id()).rank()?).rev().collect());
        Some(Moved {
            source: x.builder().value(node.input(0)?),
            perm: perm.clone().or_else(reversed)?,
        })
    }

    /// `x.transpose(perm)`, in one step from whatever `x` was transposed from.
    fn merged(x: Expr<'b>, perm: &[usize]) -> Moved<'b> {
        match Moved::of(x).filter(|first| first.perm.len() == perm.len()) {
            Some(first) => Moved {
                perm: perm.iter().map(|&axis| first.perm[axis]).collect(),
                source: first.source,
            },
            None => Moved {
                source: x,
                perm: perm.to_vec(),
            },
        }
    }

    /// Whether it leaves the elements in their order, because only axes of size 1 move.
    fn is_idle(&self) -> bool {
        let ty = self.source.ty();
        let is_long =
            |&&axis: &&usize| ty.shape().and_then(|shape| shape.get(axis)?.as_i64()) != Some(1);
        self.perm.iter().filter(is_long).is_sorted()
    }

    /// A value that stands for `old`. It and its source get what is known of that.
    fn in_place_of(self, old: Expr<'b>) -> ValueId {
        let new = if self.perm.is_sorted() {
            self.source
        } else {
            self.source.transpose(&self.perm)
        };
        let ty = old.ty();
        let order = inverse(&self.perm);
        let mut graph = old.builder().graph();
        if let Some(name) = graph.value(old.id()).name().map(String::from)
            && graph.value(self.source.id()).name().is_none()
        {
            graph.set_name(self.source.id(), &names::with_order(&name, &order));
            graph.set_name(new.id(), &name);
        }
        let is_new = self.source.id() > old.id() && graph.producer(self.source.id()).is_some();
        if let Some(tensor) = ty.as_tensor().filter(|own| own.elements.is_none())
            && let Some(shape) = ty
                .shape()
                .filter(|shape| is_new && shape.len() == order.len())
        {
            let shape: Vec<Dim> = order.iter().map(|&axis| shape[axis].clone()).collect();
            let own = TensorType {
                shape: Some(shape),
                ..tensor.clone()
            };
            graph.set_type(self.source.id(), own.into());
            graph.set_type(new.id(), ty.clone());
        }
        new.id()
    }
}

impl<'b> Site<'_, 'b> {
    /// The value itself.
    fn build(&mut self, moved: Moved<'b>) -> Expr<'b> {
        let Moved { source, perm } = moved;
        if perm.is_sorted() {
            return source;
        }
        let shared = self.added.0.entry((self.block, source.id(), perm.clone()));
        let id = *shared.or_insert_with(|| source.transpose(&perm).id());
        source.builder().value(id)
    }
}
