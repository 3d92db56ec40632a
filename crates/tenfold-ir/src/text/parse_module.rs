//! Reading a module: its header, metadata, variables and functions.

use std::str::FromStr;

use super::lexer::{Kind, Parser};
use super::{ParseError, Parsed, VERSION};
use crate::{Function, Graph, Module, Variable};

/// Reads the text form. Statements outside any function make up the entry point `main`. The result is not validated.
impl FromStr for Module {
    type Err = ParseError;

    fn from_str(text: &str) -> Parsed<Module> {
        let mut parser = Parser::new(text)?;
        let anonymous_symbols = parser.anonymous_symbol_bound();
        let mut module = Module::default();
        while parser.peek().kind != Kind::End {
            if parser.is_at_declaration() || !parser.item(&mut module, anonymous_symbols)? {
                module.functions.push(Function::entry(
                    "main",
                    parser.last_graph(anonymous_symbols)?,
                ));
            }
            parser.end_statement()?;
        }
        Ok(module)
    }
}

/// Reads bare statements, as `Display` prints them. The result is not validated.
impl FromStr for Graph {
    type Err = ParseError;

    fn from_str(text: &str) -> Parsed<Graph> {
        let mut parser = Parser::new(text)?;
        parser.last_graph(parser.anonymous_symbol_bound())
    }
}

impl Parser<'_> {
    fn last_graph(&mut self, anonymous_symbols: u32) -> Parsed<Graph> {
        let graph = self.graph(anonymous_symbols)?;
        if self.peek().kind == Kind::End {
            Ok(graph)
        } else {
            Err(self.unexpected("the end of the text"))
        }
    }

    /// Reads one of the things that a module holds, if the text is at one.
    fn item(&mut self, module: &mut Module, anonymous_symbols: u32) -> Parsed<bool> {
        if self.eat("tenfold") {
            let start = self.peek();
            let version = self.number::<i64>("the version of the text form")?;
            if version != VERSION {
                return Err(self.error_at(
                    start,
                    format!("this is version {version} of the text form, not {VERSION}"),
                ));
            }
        } else if self.eat("opset") {
            module
                .metadata
                .opsets
                .insert(self.string()?, self.number("a version")?);
        } else if self.eat("property") {
            module
                .metadata
                .properties
                .push((self.string()?, self.string()?));
        } else if self.eat("format_data") {
            let key = self.string()?;
            self.expect("hex")?;
            module.metadata.format_data.insert(key, self.hex()?);
        } else if self.eat("variable") {
            let name = self.name()?;
            self.expect(":")?;
            let ty = self.ty()?;
            let initial = self.eat("=").then(|| self.tensor()).transpose()?;
            module.variables.push(Variable::new(name, ty, initial));
        } else if self.is_at("entry") || self.is_at("function") {
            module.functions.push(self.function(anonymous_symbols)?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn function(&mut self, anonymous_symbols: u32) -> Parsed<Function> {
        let is_entry = self.advance().text == "entry";
        let name = self.name()?;
        let is_pure = self.eat("pure");
        let output_names = self
            .eat("->")
            .then(|| self.list(("(", ")"), Self::name))
            .transpose()?;
        self.expect("{")?;
        let graph = self.graph(anonymous_symbols)?;
        self.expect("}")?;
        let mut function = if is_entry {
            Function::entry(name, graph)
        } else {
            Function::new(name, graph)
        };
        function.is_pure = is_pure;
        function.output_names = output_names.unwrap_or(function.output_names);
        Ok(function)
    }
}
