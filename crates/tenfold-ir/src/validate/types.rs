//! The rules on types: each is possible, and fits what defines and what reads its value.

use std::collections::HashSet;

use super::references::Names;
use super::{Rule, Violation, describe_value};
use crate::infer::{self, Operand};
use crate::{BlockId, Dim, Function, Module, NodeId, Op, Tensor, TensorType, Type, ValueId};

pub fn check_variables(module: &Module, faults: &mut Vec<Violation>) {
    for variable in &module.variables {
        let problems = type_problems(&variable.ty, variable.initial.as_ref());
        faults.extend(problems.map(|(rule, problem)| {
            Violation::of_module(rule, format!("variable {:?} {problem}", variable.name))
        }));
    }
}

pub fn check(
    function: &Function,
    names: &Names<'_>,
    broken_nodes: &HashSet<NodeId>,
    faults: &mut Vec<Violation>,
) {
    let graph = &function.graph;
    let mut walk = Walk {
        function,
        names,
        broken_nodes,
        faults,
    };
    let is_source = |&value: &ValueId| graph.constant(value).is_some();
    let sources = graph
        .inputs()
        .iter()
        .copied()
        .chain(graph.values().filter(is_source));
    let problems: Vec<_> = sources.flat_map(|value| walk.value(value, None)).collect();
    walk.faults.extend(problems);
    let shape_faults = walk.block(graph.root());
    faults.extend(shape_faults);
}

struct Walk<'a> {
    function: &'a Function,
    names: &'a Names<'a>,
    broken_nodes: &'a HashSet<NodeId>,
    faults: &'a mut Vec<Violation>,
}

impl Walk<'_> {
    /// Reports the faults that hold at any shapes, and gives those that hold only if the block runs at its shapes.
    fn block(&mut self, block: BlockId) -> Vec<Violation> {
        let graph = &self.function.graph;
        let mut shape_faults = Vec::new();
        for id in graph.nodes(block) {
            let node = graph.node(id);
            let body_inputs = node
                .bodies()
                .iter()
                .flat_map(|&body| graph.block(body).inputs());
            for &value in body_inputs.chain(node.outputs()) {
                shape_faults.extend(self.value(value, Some(id)));
            }
            let in_bodies = node.bodies().iter().map(|&body| self.block(body)).collect();
            shape_faults.extend(self.that_are_reached(id, in_bodies));
            if self.broken_nodes.contains(&id) {
                continue;
            }
            let fault = |rule, cause| Violation::of(self.function, Some(id), rule, cause);
            if let Some(cause) = self.signature_problem(id) {
                shape_faults.push(fault(Rule::Signature, cause));
            }
            if let Err(error) = infer::check_node(graph, id) {
                let list = if self.fails_at_any_shapes(id) {
                    &mut *self.faults
                } else {
                    &mut shape_faults
                };
                list.push(fault(Rule::OperatorTypes, error.to_string()));
            }
        }
        shape_faults
    }

    /// Exporters guard a branch by the very shapes that it needs, so its shapes count only if a faulty one must run.
    fn that_are_reached(&self, node: NodeId, mut in_bodies: Vec<Vec<Violation>>) -> Vec<Violation> {
        let graph = &self.function.graph;
        if *graph.node(node).op() == Op::If && in_bodies.len() == 2 {
            let condition = graph.node(node).input(0);
            let known = condition.and_then(|condition| graph.ty(condition).integers());
            match known.as_deref() {
                Some(&[condition]) => return in_bodies.swap_remove(usize::from(condition == 0)),
                _ if in_bodies.iter().any(Vec::is_empty) => return Vec::new(),
                _ => {}
            }
        }
        let may_not_turn = *graph.node(node).op() == Op::Loop && !self.surely_turns(node);
        if may_not_turn {
            Vec::new()
        } else {
            in_bodies.concat()
        }
    }

    fn surely_turns(&self, repeat: NodeId) -> bool {
        let graph = &self.function.graph;
        let is_positive = |value| {
            graph
                .ty(value)
                .integers()
                .is_some_and(|known| known.iter().all(|&x| x > 0))
        };
        graph
            .node(repeat)
            .inputs()
            .iter()
            .take(2)
            .flatten()
            .copied()
            .all(is_positive)
    }

    fn fails_at_any_shapes(&self, id: NodeId) -> bool {
        let graph = &self.function.graph;
        let node = graph.node(id);
        let shapeless = |value| {
            graph
                .ty(value)
                .dtype()
                .map_or(Type::Unknown, Type::unranked)
        };
        let types: Vec<_> = node
            .inputs()
            .iter()
            .map(|input| input.map(shapeless))
            .collect();
        let operands: Vec<_> = types
            .iter()
            .map(|ty| ty.as_ref().map(|ty| Operand { ty, constant: None }))
            .collect();
        if !node.bodies().is_empty() {
            return false;
        }
        let Ok(inferred) = infer::output_types(node.op(), &operands, node.outputs().len()) else {
            return true;
        };
        let mut results = node.outputs().iter().zip(&inferred);
        results.any(|(&output, ty)| shapeless(output).conflicts_with(ty))
    }

    fn value(&self, value: ValueId, node: Option<NodeId>) -> impl Iterator<Item = Violation> {
        let graph = &self.function.graph;
        let tensor = graph.constant(value).or(graph.default_of(value));
        type_problems(graph.ty(value), tensor).map(move |(rule, problem)| {
            let cause = format!("{} {problem}", describe_value(graph, value));
            Violation::of(self.function, node, rule, cause)
        })
    }

    fn signature_problem(&self, id: NodeId) -> Option<String> {
        let graph = &self.function.graph;
        let node = graph.node(id);
        let (takes, gives): (Vec<&Type>, Vec<&Type>) = match node.op() {
            Op::Call { function } => {
                let callee = &self.names.function(function)?.graph;
                let types =
                    |values: &[ValueId]| values.iter().map(|&value| callee.ty(value)).collect();
                (types(callee.inputs()), types(callee.outputs()))
            }
            Op::ReadVariable { variable } => (Vec::new(), vec![&self.names.variable(variable)?.ty]),
            Op::AssignVariable { variable } => {
                (vec![&self.names.variable(variable)?.ty], Vec::new())
            }
            _ => return None,
        };
        let outputs: Vec<_> = node.outputs().iter().copied().map(Some).collect();
        self.misfit("input", node.inputs(), &takes)
            .or_else(|| self.misfit("output", &outputs, &gives))
    }

    /// How a node's inputs or outputs differ from those that are declared for them.
    fn misfit(&self, what: &str, values: &[Option<ValueId>], declared: &[&Type]) -> Option<String> {
        let found = values.len();
        let expected = declared.len();
        if found != expected {
            return Some(format!(
                "it has {found} {what}s, where {expected} are declared"
            ));
        }
        for (index, (value, declared)) in values.iter().zip(declared).enumerate() {
            let Some(ty) = value.map(|value| self.function.graph.ty(value)) else {
                return Some(format!("{what} {index} is left out"));
            };
            if declared.without_symbols().conflicts_with(ty) {
                return Some(format!(
                    "{what} {index} is {ty}, where {declared} is declared"
                ));
            }
        }
        None
    }
}

fn type_problems(
    ty: &Type,
    tensor: Option<&Tensor>,
) -> impl Iterator<Item = (Rule, String)> + use<> {
    let mut problems = Vec::new();
    if let Some(problem) = ty.innermost().as_tensor().and_then(impossibility) {
        problems.push((Rule::ValidType, format!("has type {ty} with {problem}")));
    }
    if let Some(excess) = infer::excess(ty.innermost()) {
        problems.push((Rule::Limits, excess));
    }
    if let Some(own) = tensor.map(Type::of_tensor)
        && own.conflicts_with(ty)
    {
        let problem = format!("has type {ty}, which its {own} value does not fit");
        problems.push((Rule::DeclaredType, problem));
    }
    problems.into_iter()
}

fn impossibility(ty: &TensorType) -> Option<&'static str> {
    let mut sizes = ty.shape.iter().flatten().filter_map(Dim::as_i64);
    if sizes.any(i64::is_negative) {
        return Some("a negative dimension");
    }
    if let (Some(elements), Some(shape)) = (&ty.elements, ty.static_shape())
        && tenfold_tensor::element_count(&shape).ok() != Some(elements.len())
    {
        return Some("the wrong number of tracked elements");
    }
    let quantization = ty.quantization.as_ref()?;
    let count = quantization.scales.len();
    let fits_axis = |shape: &Vec<Dim>| {
        shape
            .get(quantization.axis)
            .is_some_and(|dim| !dim.provably_differs(&count.into()))
    };
    if !ty.dtype.is_integer() {
        Some("quantization of elements that are not integers")
    } else if count == 0 || count != quantization.zero_points.len() {
        Some("no scale, or not one zero point for each")
    } else {
        (count > 1 && !ty.shape.as_ref().is_none_or(fits_axis))
            .then_some("scales that do not fit their axis")
    }
}
