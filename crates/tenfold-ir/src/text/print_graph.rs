//! Printing the statements of one graph, which may be ill formed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{self, Formatter};

use super::print_literal::{Detail, joined, name, whole_type};
use crate::limits::MAX_NESTING;
use crate::{BlockId, Definition, Graph, NodeId, Op, Property, Tensor, Type, ValueId};

/// A constant with more elements would hide the node that reads it, so it gets a statement.
const MAX_INLINE_ELEMENTS: usize = 8;

/// The text form of the graph's statements, without a module's header.
impl fmt::Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_graph(f, self, Detail::Whole, 0)
    }
}

pub fn write_graph(
    f: &mut Formatter<'_>,
    graph: &Graph,
    detail: Detail,
    depth: usize,
) -> fmt::Result {
    let mut printer = GraphPrinter {
        f,
        graph,
        detail,
        labels: BTreeMap::new(),
        name_counts: HashMap::new(),
        declared: HashSet::new(),
        blocks: HashSet::new(),
    };
    printer.block(graph.root(), depth)
}

struct GraphPrinter<'a, 'f> {
    f: &'a mut Formatter<'f>,
    graph: &'a Graph,
    detail: Detail,
    labels: BTreeMap<ValueId, String>,
    name_counts: HashMap<&'a str, usize>,
    declared: HashSet<ValueId>,
    blocks: HashSet<BlockId>,
}

impl<'a> GraphPrinter<'a, '_> {
    fn block(&mut self, id: BlockId, depth: usize) -> fmt::Result {
        let graph = self.graph;
        if !self.blocks.insert(id) || depth > 2 * MAX_NESTING {
            return self.line(
                depth,
                format_args!("... // this body is shared, or nested too deeply"),
            );
        }
        for &input in graph.block(id).inputs() {
            let declaration = self.declaration(input);
            match graph.default_of(input) {
                Some(tensor) => self.line(
                    depth,
                    format_args!("{declaration} = default {}", self.detail.tensor(tensor)),
                )?,
                None => self.line(depth, format_args!("{declaration}"))?,
            }
        }
        graph
            .nodes(id)
            .try_for_each(|node| self.node(node, depth))?;
        let outputs = self.operands(graph.block(id).outputs().iter().copied().map(Some), depth)?;
        if id == graph.root() {
            self.strays(depth)?;
        }
        self.line(depth, format_args!("return{outputs}"))
    }

    /// Constants that nothing reads, and values that are read and not defined in any block that was printed.
    fn strays(&mut self, depth: usize) -> fmt::Result {
        for value in self.graph.values() {
            if self.declared.contains(&value) {
                continue;
            }
            match self.graph.value(value).definition() {
                Definition::Constant(tensor) => self.constant(value, tensor, depth)?,
                _ if self.labels.contains_key(&value) => {
                    let declaration = self.declaration(value);
                    self.line(depth, format_args!("{declaration} = missing"))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn node(&mut self, id: NodeId, depth: usize) -> fmt::Result {
        let node = self.graph.node(id);
        let operands = self.operands(node.inputs().iter().copied(), depth)?;
        let outputs: Vec<_> = node
            .outputs()
            .iter()
            .map(|&output| self.declaration(output))
            .collect();
        let op = node.op();
        let mut attributes = node.op().attributes();
        let word = if op.has(Property::Foreign) {
            op.def().name
        } else {
            op.name()
        };
        attributes.retain(|&(key, _)| key != "kind" || word == op.def().name);

        self.indent(depth)?;
        if !outputs.is_empty() {
            write!(self.f, "{} = ", joined(&outputs))?;
        }
        write!(self.f, "{word}{operands}")?;
        if !attributes.is_empty() {
            let detail = self.detail;
            let fields = attributes
                .iter()
                .map(|(key, value)| detail.field(key, value));
            write!(self.f, " {{{}}}", joined(fields))?;
        }
        if let Some(own_name) = node.name() {
            write!(self.f, " @{}", name(own_name))?;
        }
        for (index, &body) in node.bodies().iter().enumerate() {
            let role = op.def().bodies.get(index).filter(|_| *op == Op::If);
            writeln!(self.f, " {} {{", role.unwrap_or(&"body"))?;
            self.block(body, depth + 1)?;
            self.indent(depth)?;
            self.f.write_str("}")?;
        }
        self.f.write_str("\n")
    }

    /// The operands' text. The constants among them that need a statement get it here, before their first use.
    fn operands(
        &mut self,
        values: impl Iterator<Item = Option<ValueId>>,
        depth: usize,
    ) -> Result<String, fmt::Error> {
        let mut text = String::new();
        for value in values {
            text += if text.is_empty() { " " } else { ", " };
            let Some(value) = value else {
                text += "_";
                continue;
            };
            match self.graph.constant(value) {
                Some(tensor) if self.is_inline(value, tensor) => {
                    self.declared.insert(value);
                    text += &self.detail.tensor(tensor).to_string();
                    continue;
                }
                Some(tensor) if !self.declared.contains(&value) => {
                    self.constant(value, tensor, depth)?
                }
                _ => {}
            }
            text += self.label(value);
        }
        Ok(text)
    }

    fn is_inline(&self, id: ValueId, tensor: &Tensor) -> bool {
        let value = self.graph.value(id);
        value.name().is_none()
            && value.uses().len() == 1
            && tensor.len() <= MAX_INLINE_ELEMENTS
            && self.has_plain_type(id, tensor)
    }

    fn has_plain_type(&self, value: ValueId, tensor: &Tensor) -> bool {
        *self.graph.ty(value) == Type::of_tensor(tensor)
    }

    fn constant(&mut self, value: ValueId, tensor: &Tensor, depth: usize) -> fmt::Result {
        let declaration = self.declaration(value);
        let left = if self.has_plain_type(value, tensor) {
            self.label(value).into()
        } else {
            declaration
        };
        self.line(
            depth,
            format_args!("{left} = const {}", self.detail.tensor(tensor)),
        )
    }

    fn declaration(&mut self, value: ValueId) -> String {
        self.declared.insert(value);
        let ty = self.graph.ty(value);
        format!("{}: {}", self.label(value), whole_type(ty))
    }

    fn label(&mut self, value: ValueId) -> &str {
        self.labels.entry(value).or_insert_with(|| {
            let own_name: &'a str = self.graph.value(value).name().unwrap_or_default();
            let count = self.name_counts.entry(own_name).or_default();
            *count += 1;
            match (own_name, *count - 1) {
                ("", number) => format!("%{number}"),
                (_, 0) => name(own_name).to_string(),
                (_, number) => format!("{}#{number}", name(own_name)),
            }
        })
    }

    fn indent(&mut self, depth: usize) -> fmt::Result {
        write!(self.f, "{:1$}", "", 2 * depth)
    }

    fn line(&mut self, depth: usize, text: fmt::Arguments<'_>) -> fmt::Result {
        self.indent(depth)?;
        writeln!(self.f, "{text}")
    }
}
