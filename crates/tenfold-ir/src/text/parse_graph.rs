//! Reading the statements of one graph.

use std::collections::{BTreeMap, HashMap};

use super::Parsed;
use super::lexer::{Kind, Parser, Token};
use crate::limits::MAX_NESTING;
use crate::{Attribute, BlockId, Definition, Graph, Op, Type, ValueId};

/// How the text refers to a value: its name, which may be empty, and a number that tells equal names apart.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Label {
    name: String,
    number: Option<usize>,
}

struct Declaration<'a> {
    start: Token<'a>,
    label: Label,
    ty: Option<Type>,
}

/// Labels are looked up across the whole graph, whatever their place, so that the validator decides what is in scope.
struct GraphParser<'p, 'a> {
    parser: &'p mut Parser<'a>,
    graph: Graph,
    defined: HashMap<Label, ValueId>,
    /// Stand-ins for labels that were used and are not defined yet, with the first use.
    awaited: BTreeMap<Label, (ValueId, Token<'a>)>,
}

impl Parser<'_> {
    /// Statements up to a closing brace or the end of the text.
    pub fn graph(&mut self, anonymous_symbols: u32) -> Parsed<Graph> {
        let mut graph = Graph::new();
        graph.reserve_symbols(anonymous_symbols);
        let root = graph.root();
        let mut reader = GraphParser {
            parser: self,
            graph,
            defined: HashMap::new(),
            awaited: BTreeMap::new(),
        };
        reader.statements(root, 0)?;
        let GraphParser { graph, awaited, .. } = reader;
        match awaited.into_values().min_by_key(|(stand_in, _)| *stand_in) {
            Some((_, first_use)) => Err(self.error_at(first_use, "this value is never defined")),
            None => Ok(graph),
        }
    }

    pub fn is_at_declaration(&self) -> bool {
        self.is_at("%") || matches!(self.peek_ahead(1).text, ":" | "," | "=" | "#")
    }

    fn is_at_body(&self) -> bool {
        matches!(self.peek().text, "then" | "else" | "body") && self.peek_ahead(1).text == "{"
    }

    fn label(&mut self) -> Parsed<Label> {
        let is_unnamed = self.eat("%");
        let name = if is_unnamed {
            String::new()
        } else {
            self.name()?
        };
        let mut number = None;
        if is_unnamed || self.eat("#") {
            number = Some(self.number("a value's number")?);
        }
        Ok(Label { name, number })
    }

    fn operator(&self, word: Token<'_>, attributes: BTreeMap<String, Attribute>) -> Parsed<Op> {
        Op::named(word.text, attributes).map_err(|cause| self.error_at(word, cause))
    }
}

impl<'a> GraphParser<'_, 'a> {
    fn statements(&mut self, block: BlockId, depth: usize) -> Parsed<()> {
        while !self.parser.is_at("}") && self.parser.peek().kind != Kind::End {
            if self.parser.eat("return") {
                let start = self.parser.peek();
                let outputs: Option<Vec<_>> = self.operands()?.into_iter().collect();
                let outputs = outputs
                    .ok_or_else(|| self.parser.error_at(start, "an output cannot be left out"))?;
                self.graph.set_outputs(block, &outputs);
                return self.parser.end_statement();
            }
            self.statement(block, depth)?;
            self.parser.end_statement()?;
        }
        Ok(())
    }

    fn statement(&mut self, block: BlockId, depth: usize) -> Parsed<()> {
        if !self.parser.is_at_declaration() {
            return self.node(block, depth, Vec::new());
        }
        let first = self.declaration()?;
        let is_assigned = self.parser.eat("=");
        if is_assigned && self.parser.eat("const") {
            let value = self.graph.add_constant(self.parser.tensor()?);
            return self.define(first, value);
        }
        if is_assigned && self.parser.eat("missing") {
            let value = self.graph.add_value(Type::Unknown, Definition::Missing);
            return self.define(first, value);
        }
        let has_default = is_assigned && self.parser.eat("default");
        if has_default || (!is_assigned && !self.parser.is_at(",")) {
            if first.ty.is_none() {
                return Err(self.parser.error_at(first.start, "an input needs a type"));
            }
            let value = self.graph.add_input(block, "", Type::Unknown);
            if has_default {
                self.graph.set_default(value, self.parser.tensor()?);
            }
            return self.define(first, value);
        }
        let mut outputs = vec![first];
        if !is_assigned {
            while self.parser.eat(",") {
                outputs.push(self.declaration()?);
            }
            self.parser.expect("=")?;
        }
        self.node(block, depth, outputs)
    }

    fn declaration(&mut self) -> Parsed<Declaration<'a>> {
        let start = self.parser.peek();
        let label = self.parser.label()?;
        let ty = self.parser.eat(":").then(|| self.parser.ty()).transpose()?;
        Ok(Declaration { start, label, ty })
    }

    fn node(&mut self, block: BlockId, depth: usize, outputs: Vec<Declaration<'a>>) -> Parsed<()> {
        let word = self.parser.peek();
        self.parser.word("an operator")?;
        let inputs = self.operands()?;
        let attributes = self
            .parser
            .is_at("{")
            .then(|| self.parser.record())
            .transpose()?;
        let op = self.parser.operator(word, attributes.unwrap_or_default())?;
        let name = self
            .parser
            .eat("@")
            .then(|| self.parser.name())
            .transpose()?;
        let mut bodies = Vec::new();
        while self.parser.is_at_body() {
            bodies.push(self.body(depth + 1)?);
        }

        let node = if let Some(types) = outputs.iter().map(|output| output.ty.clone()).collect() {
            let mut builder = self.graph.at_end(block);
            builder.node_with_types(op, &inputs, &bodies, types)
        } else {
            self.check_can_infer(&inputs, &outputs)?;
            let mut builder = self.graph.at_end(block);
            let node = builder.node(op, &inputs, &bodies, outputs.len());
            let cause = |error| format!("{}: {error}", word.text);
            node.map_err(|error| self.parser.error_at(word, cause(error)))?
        };
        self.graph.set_node_name(node, &name.unwrap_or_default());
        let values = self.graph.node(node).outputs().to_vec();
        outputs
            .into_iter()
            .zip(values)
            .try_for_each(|(output, value)| self.define(output, value))
    }

    /// A node whose types are inferred states none of them, and reads no later value.
    fn check_can_infer(
        &self,
        inputs: &[Option<ValueId>],
        outputs: &[Declaration<'_>],
    ) -> Parsed<()> {
        if outputs.iter().any(|output| output.ty.is_some()) {
            let cause = "state the types of all of a node's outputs, or of none";
            return Err(self.parser.error_at(outputs[0].start, cause));
        }
        for &input in inputs.iter().flatten() {
            if let Some(first_use) = self.first_use_if_awaited(input) {
                let cause = "this value is not defined yet";
                return Err(self.parser.error_at(first_use, cause));
            }
        }
        Ok(())
    }

    fn first_use_if_awaited(&self, value: ValueId) -> Option<Token<'a>> {
        let is_missing = matches!(self.graph.value(value).definition(), Definition::Missing);
        let awaited = is_missing.then(|| {
            self.awaited
                .values()
                .find(|(stand_in, _)| *stand_in == value)
        });
        awaited.flatten().map(|&(_, first_use)| first_use)
    }

    fn body(&mut self, depth: usize) -> Parsed<BlockId> {
        let word = self.parser.advance();
        if depth > MAX_NESTING {
            let cause = format!("bodies nest more than {MAX_NESTING} deep");
            return Err(self.parser.error_at(word, cause));
        }
        let block = self.graph.add_block();
        self.parser.expect("{")?;
        self.statements(block, depth)?;
        self.parser.expect("}")?;
        Ok(block)
    }

    fn operands(&mut self) -> Parsed<Vec<Option<ValueId>>> {
        let parser = &self.parser;
        if parser.is_at_end_of_statement()
            || parser.is_at("{")
            || parser.is_at("@")
            || parser.is_at_body()
        {
            return Ok(Vec::new());
        }
        let mut operands = vec![self.operand()?];
        while self.parser.eat(",") {
            operands.push(self.operand()?);
        }
        Ok(operands)
    }

    fn operand(&mut self) -> Parsed<Option<ValueId>> {
        if self.parser.eat("_") {
            return Ok(None);
        }
        if self.parser.is_at_tensor() {
            return Ok(Some(self.graph.add_constant(self.parser.tensor()?)));
        }
        let start = self.parser.peek();
        let label = self.parser.label()?;
        if let Some(&value) = self.defined.get(&label) {
            return Ok(Some(value));
        }
        let (stand_in, _) = *self.awaited.entry(label).or_insert_with(|| {
            let stand_in = self.graph.add_value(Type::Unknown, Definition::Missing);
            (stand_in, start)
        });
        Ok(Some(stand_in))
    }

    fn define(
        &mut self,
        Declaration { start, label, ty }: Declaration<'_>,
        value: ValueId,
    ) -> Parsed<()> {
        self.graph.set_name(value, &label.name);
        if let Some(ty) = ty {
            self.graph.set_type(value, ty);
        }
        if let Some((stand_in, _)) = self.awaited.remove(&label) {
            self.graph.replace_uses(stand_in, value);
        }
        match self.defined.insert(label, value) {
            Some(_) => Err(self.parser.error_at(start, "this value is already defined")),
            None => Ok(()),
        }
    }
}
