//! The validator. Structure is checked first, so that the later checks can walk a graph without care.

mod references;
mod structure;
mod symbols;
mod types;

use std::fmt;

use crate::limits::MAX_NODES;
use crate::{Function, Graph, Module, NodeId, ValueId};

macro_rules! rules {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// Something that holds of every well-formed module.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $($(#[$doc])* $variant,)*
        }

        impl Rule {
            /// Every rule.
            pub const ALL: &[Rule] = &[$(Rule::$variant,)*];

            /// Its name in messages.
            pub fn name(self) -> &'static str {
                match self { $(Rule::$variant => $name,)* }
            }
        }
    };
}

rules! {
    /// Functions, variables and the inputs of each function have names of their own.
    UniqueNames "unique-names",
    /// An entry point has one name for each output.
    OutputNames "output-names",
    /// A body, and so each of its inputs and nodes, belongs to one node.
    SingleOwner "single-owner",
    /// Bodies nest at most [`MAX_NESTING`](crate::limits::MAX_NESTING) deep.
    Nesting "nesting",
    /// The module's nodes, and each tensor's rank and size, are within the [limits](crate::limits).
    Limits "limits",
    /// A node has the inputs, outputs and bodies that its line in the operator table lists.
    Arity "arity",
    /// A value is defined before it is read.
    DefinedBeforeUse "defined-before-use",
    /// A value of a body leaves it only as one of the body's outputs.
    NoEscape "no-escape",
    /// A composite's body reads nothing from outside but constants.
    ClosedComposite "closed-composite",
    /// The functions and variables that nodes name exist.
    KnownReferences "known-references",
    /// No function calls itself, directly or through others.
    NoRecursion "no-recursion",
    /// A pure function has no effect, at any depth.
    Purity "purity",
    /// A symbol is bound, by an input or by a dimension that is just that symbol, before an expression uses it.
    BoundSymbols "bound-symbols",
    /// A type describes values that can exist.
    ValidType "valid-type",
    /// A constant, a default and a variable's initial value fit their declared types.
    DeclaredType "declared-type",
    /// An operator accepts its attributes and operands, and can give the types that its outputs declare.
    OperatorTypes "operator-types",
    /// A call fits its function's inputs and outputs, and a read or an assignment fits its variable.
    Signature "signature",
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One fault of a module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The name of the function that it is in, unless it concerns the module as a whole.
    pub function: Option<String>,
    /// The node at fault, if one is.
    pub node: Option<NodeId>,
    /// The rule that is broken.
    pub rule: Rule,
    /// How it is broken.
    pub cause: String,
    node_description: Option<String>,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.function, &self.node_description) {
            (Some(function), Some(node)) => write!(f, "in {function:?}, the {node}")?,
            (Some(function), None) => write!(f, "function {function:?}")?,
            (None, _) => f.write_str("the module")?,
        }
        write!(f, " breaks rule {}: {}", self.rule, self.cause)
    }
}

impl std::error::Error for Violation {}

impl Violation {
    fn of_module(rule: Rule, cause: String) -> Violation {
        Violation {
            function: None,
            node: None,
            rule,
            cause,
            node_description: None,
        }
    }

    fn of(
        function: &Function,
        node: Option<NodeId>,
        rule: Rule,
        cause: impl Into<String>,
    ) -> Violation {
        let node_description = node.map(|node| function.graph.describe(node));
        Violation {
            function: Some(function.name.clone()),
            node,
            rule,
            cause: cause.into(),
            node_description,
        }
    }
}

/// All of a module's faults, in time linear in its size. It is well formed if there are none.
pub fn validate(module: &Module) -> Vec<Violation> {
    check(module, true)
}

/// The faults that do not concern types.
pub(crate) fn validate_structure(module: &Module) -> Vec<Violation> {
    check(module, false)
}

fn check(module: &Module, checks_types: bool) -> Vec<Violation> {
    if has_too_many_nodes(module) {
        return vec![Violation::of_module(
            Rule::Limits,
            format!("it has more than {MAX_NODES} nodes"),
        )];
    }
    let mut faults = Vec::new();
    let names = references::Names::collect(module, &mut faults);
    let findings: Vec<_> = module
        .functions
        .iter()
        .map(|function| structure::check(function, &mut faults))
        .collect();
    let is_walkable: Vec<_> = findings
        .iter()
        .map(|findings| findings.is_walkable)
        .collect();
    references::check(&names, &is_walkable, &mut faults);
    if checks_types {
        types::check_variables(module, &mut faults);
        for (function, findings) in module
            .functions
            .iter()
            .zip(findings)
            .filter(|(_, findings)| findings.is_walkable)
        {
            symbols::check(function, &mut faults);
            types::check(function, &names, &findings.broken_nodes, &mut faults);
        }
    }
    faults
}

fn has_too_many_nodes(module: &Module) -> bool {
    let graphs = module.functions.iter().map(|function| &function.graph);
    graphs.clone().map(Graph::node_bound).sum::<usize>() > MAX_NODES
        && graphs.map(Graph::node_count).sum::<usize>() > MAX_NODES
}

fn describe_value(graph: &Graph, value: ValueId) -> String {
    graph.value(value).name().map_or_else(
        || format!("value #{}", value.index()),
        |name| format!("{name:?}"),
    )
}
