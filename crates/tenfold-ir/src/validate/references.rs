//! The rules on what nodes name: functions and variables, and the effects and recursion that come with them.

use std::collections::HashMap;

use super::{Rule, Violation};
use crate::{Function, Module, NodeId, Op, Variable};

/// A module's functions and variables by name.
pub struct Names<'a> {
    module: &'a Module,
    functions: HashMap<&'a str, usize>,
    variables: HashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    pub fn collect(module: &'a Module, faults: &mut Vec<Violation>) -> Self {
        let functions = module.functions.iter().map(|function| &function.name);
        let variables = module.variables.iter().map(|variable| &variable.name);
        Names {
            module,
            functions: index("functions", functions, faults),
            variables: index("variables", variables, faults),
        }
    }

    pub fn function(&self, name: &str) -> Option<&'a Function> {
        self.functions
            .get(name)
            .map(|&index| &self.module.functions[index])
    }

    pub fn variable(&self, name: &str) -> Option<&'a Variable> {
        self.variables
            .get(name)
            .map(|&index| &self.module.variables[index])
    }

    fn missing_reference(&self, op: &Op) -> Option<String> {
        match op {
            Op::Call { function } if self.function(function).is_none() => {
                Some(format!("there is no function {function:?}"))
            }
            Op::ReadVariable { variable } | Op::AssignVariable { variable }
                if self.variable(variable).is_none() =>
            {
                Some(format!("there is no variable {variable:?}"))
            }
            _ => None,
        }
    }

    fn is_impure(&self, op: &Op) -> bool {
        match op {
            Op::Call { function } => self
                .function(function)
                .is_some_and(|callee| !callee.is_pure),
            _ => op.has_effect(),
        }
    }
}

fn index<'a>(
    what: &str,
    names: impl Iterator<Item = &'a String>,
    faults: &mut Vec<Violation>,
) -> HashMap<&'a str, usize> {
    let mut indices = HashMap::new();
    for (index, name) in names.enumerate() {
        if *indices.entry(name.as_str()).or_insert(index) != index {
            let cause = format!("two {what} are named {name:?}");
            faults.push(Violation::of_module(Rule::UniqueNames, cause));
        }
    }
    indices
}

pub fn check(names: &Names<'_>, is_walkable: &[bool], faults: &mut Vec<Violation>) {
    let functions = &names.module.functions;
    let mut calls = vec![Vec::new(); functions.len()];
    for (caller, function) in functions.iter().enumerate() {
        if !is_walkable[caller] {
            continue;
        }
        let graph = &function.graph;
        for node in graph.nodes_within(graph.root()) {
            let op = graph.node(node).op();
            if let Some(cause) = names.missing_reference(op) {
                let rule = Rule::KnownReferences;
                faults.push(Violation::of(function, Some(node), rule, cause));
            }
            if function.is_pure && names.is_impure(op) {
                let cause = "it may have an effect, in a pure function";
                faults.push(Violation::of(function, Some(node), Rule::Purity, cause));
            }
            if let Op::Call { function: name } = op
                && let Some(&callee) = names.functions.get(name.as_str())
            {
                calls[caller].push((node, callee));
            }
        }
    }
    check_recursion(functions, calls, faults);
}

/// A depth-first search with its own stack, which reports each call that closes a cycle.
fn check_recursion(
    functions: &[Function],
    mut calls: Vec<Vec<(NodeId, usize)>>,
    faults: &mut Vec<Violation>,
) {
    let mut is_on_stack = vec![false; functions.len()];
    for start in 0..functions.len() {
        let mut stack = vec![start];
        while let Some(&caller) = stack.last() {
            is_on_stack[caller] = true;
            match calls[caller].pop() {
                Some((node, callee)) if is_on_stack[callee] => {
                    let cause = format!("{:?} leads back to this call", functions[callee].name);
                    faults.push(Violation::of(
                        &functions[caller],
                        Some(node),
                        Rule::NoRecursion,
                        cause,
                    ));
                }
                Some((_, callee)) => stack.push(callee),
                None => {
                    is_on_stack[caller] = false;
                    stack.pop();
                }
            }
        }
    }
}
