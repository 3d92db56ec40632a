//! Branches and loops. Their subgraphs see nothing outside, so what a body captures is passed in.

use std::collections::{HashMap, HashSet};

use tenfold_ir::{Attribute, BlockId, CompareOp, Graph, NodeId, Op, Tensor, Type, ValueId};

use super::draft::{Draft, Id, Step, option, options};
use super::scope::Scope;
use super::{Result, inexpressible};
use crate::read::{CASE, REDUCER};

/// Adds a subgraph that runs `nodes`, and gives its index.
fn subgraph(
    outer: &mut Scope<'_>,
    inputs: &[ValueId],
    nodes: &[NodeId],
    outputs: &[ValueId],
) -> Result<i64> {
    let name = format!("body_{}", outer.drafts.len());
    let mut scope = Scope::new(outer.graph, outer.dialect, outer.drafts, &name);
    for &input in inputs.iter() {
        scope.add_input(input);
    }
    nodes.iter().try_for_each(|&node| scope.node(node))?;
    scope.draft.outputs = scope.ids(outputs)?;
    let draft = scope.finish();
    outer.drafts.push(draft);
    Ok(outer.drafts.len() as i64 - 1)
}

/// Gives the step that was just written for a node the subgraph that combines two of its elements, if it has one.
pub fn add_reducer(scope: &mut Scope<'_>, id: NodeId) -> Result<()> {
    let node = scope.graph.node(id);
    let Op::Composite { attributes, .. } = node.op() else {
        return Ok(());
    };
    let Some(Attribute::Text(reducer)) = attributes.get(REDUCER) else {
        return Ok(());
    };
    let dtype = node.input(0).and_then(|x| scope.graph.ty(x).dtype());
    let (Some(dtype), Some(step)) = (dtype, scope.draft.steps.last_mut()) else {
        inexpressible!("its operand's element type must be known");
    };
    let element = Type::tensor(dtype, [0; 0]);
    let mut draft = Draft {
        name: format!("body_{}", scope.drafts.len()),
        ..Draft::default()
    };
    let pair = [(); 2].map(|()| draft.add_slot(element.clone()));
    let result = match reducer.as_str() {
        "" => pair[1],
        name => draft.emit(name, &pair, options([("version", 1)]), element),
    };
    draft.inputs = pair.into();
    draft.outputs = vec![result];
    for (name, value) in &mut step.options {
        if name.ends_with("subgraph_index") {
            *value = Attribute::Int(scope.drafts.len() as i64);
        }
    }
    scope.drafts.push(draft);
    Ok(())
}

/// The index and the branches of a chain of `if` nodes that was read from a `STABLEHLO_CASE`, if the passes left it whole.
fn case(graph: &Graph, first: NodeId) -> Option<(ValueId, Vec<BlockId>)> {
    let mut link = first;
    let mut branches = Vec::new();
    let mut index = None;
    loop {
        let node = graph.node(link);
        let test = graph.producer(node.input(0).filter(|_| node.name() == Some(CASE))?)?;
        let compared = graph.node(test);
        let own_index = compared.input(0)?;
        let place = graph.constant(compared.input(1)?)?.as_slice::<i32>().ok()?;
        let is_next = *compared.op()
            == Op::Compare {
                kind: CompareOp::Equal,
            }
            && place == [branches.len() as i32]
            && *index.get_or_insert(own_index) == own_index;
        let (true, &[taken, later]) = (is_next, node.bodies()) else {
            return None;
        };
        branches.push(taken);
        let Some(next) = graph
            .nodes(later)
            .find(|&inner| *graph.node(inner).op() == Op::If)
        else {
            branches.push(later);
            return Some((own_index, branches));
        };
        let is_test = |other| {
            graph
                .node(next)
                .input(0)
                .and_then(|own| graph.producer(own))
                == Some(other)
        };
        let is_only_link = graph
            .nodes(later)
            .all(|other| other == next || is_test(other));
        if !is_only_link || graph.block(later).outputs() != graph.node(next).outputs() {
            return None;
        }
        link = next;
    }
}

pub fn branch(scope: &mut Scope<'_>, id: NodeId) -> Result<Vec<Id>> {
    let graph = scope.graph;
    let node = graph.node(id);
    let captures = graph.captures(id);
    let case = case(graph, id);
    let mut indices = Vec::new();
    for &body in case
        .as_ref()
        .map_or(node.bodies(), |(_, branches)| branches)
    {
        let nodes: Vec<_> = graph.nodes(body).collect();
        indices.push(subgraph(
            scope,
            &captures,
            &nodes,
            graph.block(body).outputs(),
        )?);
    }
    let (name, selector, options) = match (case, &indices[..]) {
        (None, &[then, otherwise]) => {
            let fields = [
                ("then_subgraph_index", then),
                ("else_subgraph_index", otherwise),
            ];
            ("IF", node.input(0), options(fields))
        }
        (case, _) => {
            let list = Attribute::List(indices.into_iter().map(Attribute::Int).collect());
            (
                CASE,
                case.map(|(index, _)| index),
                option("branch_subgraph_indices", list),
            )
        }
    };
    let inputs = scope.ids(&Vec::from_iter(selector.into_iter().chain(captures)))?;
    let step = Step {
        has_effect: graph.has_effect(id),
        ..Step::new(name, &inputs, options)
    };
    let types = node
        .outputs()
        .iter()
        .map(|&output| graph.ty(output).clone());
    Ok(scope.draft.push(step, types))
}

pub fn repeat(scope: &mut Scope<'_>, id: NodeId) -> Result<Vec<Id>> {
    let graph = scope.graph;
    let node = scope.graph.node(id);
    let captures = scope.graph.captures(id);
    let body = graph.block(node.bodies()[0]);
    let nodes = graph.nodes(node.bodies()[0]).collect::<Vec<_>>();
    let (&[iteration, holds, ref carried @ ..], &[goes_on, ref next @ ..], None, Some(starts)) =
        (body.inputs(), body.outputs(), node.input(0), node.input(1))
    else {
        inexpressible!(
            "{} has only loops with a condition and no count",
            scope.dialect
        );
    };
    if graph.value(iteration).uses().len() > 0 || next.len() != carried.len() {
        inexpressible!(
            "a loop of {} neither counts its turns nor stacks their outputs",
            scope.dialect
        );
    }
    let first: Vec<_> = node.inputs().iter().skip(2).flatten().copied().collect();
    let [mut first, mut carried, mut next] =
        [&first, carried, next].map(|values| [values, &captures].concat());

    // The file's loop tests the carried values before each turn. Any other condition is carried with them.
    let test = shared_test(graph, (starts, goes_on), &first, &next)
        .filter(|_| graph.value(holds).uses().len() == 0);
    let condition = match test {
        Some(test) => {
            let test: Vec<_> = nodes
                .iter()
                .copied()
                .filter(|node| test.contains(node))
                .collect();
            subgraph(scope, &next, &test, &[goes_on])?
        }
        None => {
            first.push(starts);
            carried.push(holds);
            next.push(goes_on);
            subgraph(scope, &carried, &[], &[holds])?
        }
    };
    let body = subgraph(scope, &carried, &nodes, &next)?;
    let indices = options([
        ("cond_subgraph_index", condition),
        ("body_subgraph_index", body),
    ]);
    let step = Step {
        has_effect: graph.has_effect(id),
        ..Step::new("WHILE", &scope.ids(&first)?, indices)
    };
    let typed = node
        .outputs()
        .iter()
        .chain(&carried[node.outputs().len()..]);
    Ok(scope
        .draft
        .push(step, typed.map(|&value| graph.ty(value).clone())))
}

/// The body's nodes that compute its condition from the `next` values, if the first condition is computed in the same
/// way from the `first` ones.
fn shared_test(
    graph: &Graph,
    conditions: (ValueId, ValueId),
    first: &[ValueId],
    next: &[ValueId],
) -> Option<HashSet<NodeId>> {
    // Of two inputs for one value, the subgraph reads the later.
    let starting: HashMap<_, _> = next.iter().zip(first).collect();
    let mut pending = vec![conditions];
    let mut seen = HashSet::new();
    let mut test = HashSet::new();
    while let Some((outer, inner)) = pending.pop() {
        let are_equal = |a, b| {
            a == b
                || graph
                    .constant(a)
                    .is_some_and(|own: &Tensor| graph.constant(b) == Some(own))
        };
        if let Some(&&start) = starting.get(&inner) {
            are_equal(start, outer).then_some(())?;
        } else if graph.constant(inner).is_some() {
            (are_equal(inner, outer) && graph.ty(inner) == graph.ty(outer)).then_some(())?;
        } else if seen.insert((outer, inner)) {
            let producer = graph
                .producer(inner)
                .filter(|&node| graph.is_deterministic(node))?;
            let a = graph.node(graph.producer(outer)?);
            let b = graph.node(producer);
            let are_alike = a.op() == b.op() && a.outputs() == [outer] && b.outputs() == [inner];
            let is_closed = b.bodies().is_empty() || matches!(b.op(), Op::Composite { .. });
            (are_alike && is_closed && a.inputs().len() == b.inputs().len()).then_some(())?;
            for operands in a
                .inputs()
                .iter()
                .zip(b.inputs())
                .filter(|&operands| operands != (&None, &None))
            {
                pending.push(operands.0.zip(*operands.1)?);
            }
            test.insert(producer);
        }
    }
    Some(test)
}
