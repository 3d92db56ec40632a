//! From a program to a graph.

mod assertions;
mod branches;
mod call;
mod folding;
mod loops;
mod ranks;

mod unset;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

pub use assertions::refused_if;
pub use call::Call;
pub use loops::{Iteration, repeat};
use ranks::Ranks;
pub use ranks::of_either_rank;
use tenfold_ir::expr::{Expr, ExprBuilder};
use tenfold_ir::{self as ir, Function, Module, Op, Tensor, Type, ValueId};

use crate::error::refuse;
use crate::program::{Attribute, Block, Dialect, Operation, Program};
use crate::{Result, operators};

pub fn module(program: &Program, weights: Vec<Tensor>) -> Result<Module> {
    let ranks = Cell::new(Ranks::Certain);
    let mut main = entry_point(program, &weights, &ranks);
    if main.is_err() && ranks.get() == Ranks::Open {
        main = entry_point(program, &weights, &Cell::new(Ranks::Stated));
    }
    let mut module = Module::default();
    module.functions.push(main?);
    let format = ("paddle_format".into(), format_name(program));
    module.metadata.properties.push(format);
    Ok(module)
}

fn format_name(program: &Program) -> String {
    match (program.dialect, program.version) {
        (Dialect::Pir, version) => format!("PIR {version}"),
        (Dialect::Legacy, 0) => "pdmodel".into(),
        (Dialect::Legacy, number) => {
            let [major, minor, patch] = [number / 1_000_000, number / 1000 % 1000, number % 1000];
            format!("pdmodel {major}.{minor}.{patch}")
        }
    }
}

fn entry_point(program: &Program, weights: &[Tensor], ranks: &Cell<Ranks>) -> Result<Function> {
    let builder = ExprBuilder::new().with_folder(folding::fold_small_constants);
    let mut scope = Scope {
        builder: &builder,
        program,
        ranks,
        values: HashMap::new(),
        unset_if: HashMap::new(),
        fetched: BTreeMap::new(),
    };
    for (name, tensor) in program.weights.iter().zip(weights) {
        scope.bind(name, vec![builder.constant(tensor.clone())]);
    }
    scope.add_inputs()?;
    scope.run(&program.root)?;
    if scope.fetched.is_empty() {
        refuse!("the program fetches nothing, so it is not an inference model");
    }
    let (names, outputs): (Vec<_>, Vec<_>) = scope.fetched.into_values().unzip();
    builder.set_outputs(&outputs);
    let mut graph = builder.into_graph();
    for value in graph.values() {
        graph.remove_if_unused_constant(value);
    }
    let mut function = Function::entry("main", graph);
    function.output_names = names;
    Ok(function)
}

fn name_if_unnamed(value: Expr<'_>, name: &str) {
    let mut graph = value.builder().graph();
    if graph.value(value.id()).name().is_none() {
        graph.set_name(value.id(), name);
    }
}

/// What each variable holds at one point of the program.
struct Scope<'c> {
    builder: &'c ExprBuilder,
    program: &'c Program,
    ranks: &'c Cell<Ranks>,
    /// One value, or for PIR's lists any number.
    values: HashMap<&'c str, Vec<Expr<'c>>>,
    /// For a value that only one side of a branch sets, the condition under which it is not set.
    unset_if: HashMap<ValueId, Expr<'c>>,
    fetched: BTreeMap<i64, (String, Expr<'c>)>,
}

fn column(operation: &Operation) -> Option<i64> {
    match operation.attributes.get("col")? {
        Attribute::Integers(column) => column.first().copied(),
        _ => None,
    }
}

/// The name that a caller sees for an input or an output.
fn port_name<'p>(operation: &'p Operation, variable: &'p str) -> &'p str {
    match operation.attributes.get("name") {
        Some(Attribute::Text(name)) => name,
        _ => variable,
    }
}

impl<'c> Scope<'c> {
    fn declared(&self, name: &str) -> &'c [Type] {
        self.program.types.get(name).map_or(&[], Vec::as_slice)
    }

    fn bind(&mut self, name: &'c str, exprs: Vec<Expr<'c>>) {
        if let [expr] = exprs[..] {
            name_if_unnamed(expr, name);
        }
        self.values.insert(name, exprs);
    }

    fn lookup(&self, name: &str) -> Result<Vec<Expr<'c>>> {
        match (self.values.get(name), self.declared(name)) {
            (Some(exprs), _) => Ok(exprs.clone()),
            // An array is empty until something is written to it.
            (None, [Type::Sequence(item)]) => Ok(vec![self.builder.apply(
                Op::MakeSequence {
                    dtype: item.dtype(),
                },
                &[],
            )]),
            (None, _) => {
                refuse!("variable {name:?} is read, but nothing that tenfold computes has set it")
            }
        }
    }

    fn single(&self, name: &str) -> Result<Expr<'c>> {
        let [expr] = self.lookup(name)?[..] else {
            refuse!("variable {name:?} is a list, where one value is expected")
        };
        Ok(expr)
    }

    /// The value of a slot that names one variable.
    fn operand(&self, operation: &Operation, slot: &str) -> Result<Expr<'c>> {
        let [name] = operation.input(slot) else {
            refuse!("its input {slot} must be one variable")
        };
        Ok(self.checked(self.single(name)?))
    }

    /// Gives one variable all the values, or several variables one each.
    fn assign(&mut self, names: &'c [String], exprs: Vec<Expr<'c>>) -> Result<()> {
        match names {
            [] => {}
            [name] => self.bind(name, exprs),
            _ if names.len() != exprs.len() => refuse!(
                "it gives {} values to {} variables",
                exprs.len(),
                names.len()
            ),
            _ => names
                .iter()
                .zip(exprs)
                .for_each(|(name, expr)| self.bind(name, vec![expr])),
        }
        Ok(())
    }

    fn add_inputs(&mut self) -> Result<()> {
        let operations = self.program.root.operations.iter();
        let mut feeds: Vec<_> = operations
            .filter(|operation| matches!(&*operation.operator, "feed" | "data"))
            .collect();
        feeds.sort_by_key(|feed| column(feed));
        for feed in feeds {
            for name in feed.outputs.values().flatten() {
                let [ty @ Type::Tensor(_)] = self.declared(name) else {
                    refuse!(
                        "input {:?} is not a tensor of a known element type",
                        port_name(feed, name)
                    );
                };
                let input = self.builder.input(self.builder.with_symbols(ty.clone()));
                name_if_unnamed(input, port_name(feed, name));
                self.bind(name, vec![input]);
            }
        }
        Ok(())
    }

    fn fetch(&mut self, operation: &Operation) -> Result<()> {
        let names: Vec<_> = operation.inputs.values().flatten().collect();
        let ([name], Some(column)) = (&names[..], column(operation)) else {
            refuse!("it needs one input and a `col`")
        };
        let mut output = self.single(name)?;
        // An output that is not set is empty, which a scalar cannot be.
        if output.ty().rank() == Some(0) {
            output = self.checked(output);
        }
        if self
            .fetched
            .insert(column, (port_name(operation, name).into(), output))
            .is_some()
        {
            refuse!("output {column} is fetched twice");
        }
        Ok(())
    }

    /// Adds a block's operations to the builder, and gives what the block yields.
    fn run(&mut self, block: &'c Block) -> Result<Vec<Expr<'c>>> {
        let mut rest = &block.operations[..];
        let is_root = std::ptr::eq(block, &self.program.root);
        while let [operation, after @ ..] = rest {
            rest = after;
            let outcome = match &*operation.operator {
                "builtin.yield" => {
                    return operation
                        .input("Inputs")
                        .iter()
                        .map(|name| self.single(name))
                        .collect();
                }
                "feed" | "data" if is_root => Ok(()),
                "fetch" if is_root => self.fetch(operation),
                "if" => self.structured_if(operation),
                "conditional_block" => self.conditional_blocks(operation, &mut rest),
                "select_input" => self.select_input(operation),
                "while" => self.repeat(operation),
                _ if !operation.bodies.is_empty() => Err(crate::ReadError::Refused(
                    "its blocks cannot be read".into(),
                )),
                _ => self.apply(operation),
            };
            outcome
                .and_then(|()| Ok(self.builder.check()?))
                .map_err(|error| operation.blame(error))?;
        }
        Ok(Vec::new())
    }

    /// Does `work` for a nested block, and then forgets what that block wrote.
    fn nested<T>(
        &mut self,
        block: &'c Block,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let names = block
            .writes()
            .into_iter()
            .chain(block.arguments.iter().map(String::as_str));
        let saved: Vec<_> = names
            .map(|name| (name, self.values.get(name).cloned()))
            .collect();
        let outcome = work(self);
        for (name, exprs) in saved {
            match exprs {
                Some(exprs) => self.values.insert(name, exprs),
                None => self.values.remove(name),
            };
        }
        outcome
    }

    fn apply(&mut self, operation: &'c Operation) -> Result<()> {
        let mut inputs = BTreeMap::new();
        for (slot, names) in &operation.inputs {
            let exprs = names
                .iter()
                .map(|name| self.lookup(name))
                .collect::<Result<Vec<_>>>()?;
            // Paddle copies a variable that is not set, and fails on any other use of it.
            let is_copy = matches!(&*operation.operator, "assign" | "assign_out");
            let checked = |expr| if is_copy { expr } else { self.checked(expr) };
            inputs.insert(
                slot.as_str(),
                Vec::from_iter(exprs.concat().into_iter().map(checked)),
            );
        }
        let Some(operator) = operators::find(self.program.dialect, &operation.operator) else {
            return self.keep_opaque(operation, inputs.into_values().flatten().collect());
        };
        let slots: Vec<&str> = operator.slots().1.split_whitespace().collect();
        let declared = slots
            .first()
            .into_iter()
            .flat_map(|slot| operation.output(slot));
        let declared = declared.flat_map(|name| self.declared(name)).collect();
        let call = Call::new(self, operation, inputs, declared);
        let results = operator.apply(&call);
        // The first fault is the cause of any later one.
        self.builder.check()?;
        let results = results?;
        call.finish()?;
        operation
            .outputs
            .values()
            .flatten()
            .for_each(|name| _ = self.values.remove(name.as_str()));
        for (slot, exprs) in slots.into_iter().zip(results) {
            let names = operation.output(slot);
            let types = names.iter().flat_map(|name| self.declared(name));
            for (&expr, declared) in exprs.iter().zip(types) {
                ranks::assume_rank(self.ranks.get(), expr, declared);
            }
            self.assign(names, exprs)?;
        }
        Ok(())
    }

    fn keep_opaque(&mut self, operation: &'c Operation, operands: Vec<Expr<'c>>) -> Result<()> {
        let kept = |(name, value): (&String, &Attribute)| {
            let mut items: Vec<_> = match value {
                Attribute::Integers(integers) => {
                    integers.iter().map(|&x| ir::Attribute::Int(x)).collect()
                }
                Attribute::Floats(floats) => floats
                    .iter()
                    .map(|&x| ir::Attribute::Float(x as f32))
                    .collect(),
                Attribute::Text(text) => vec![ir::Attribute::Text(text.clone())],
                Attribute::Other => return None,
            };
            let value = if items.len() == 1 {
                items.pop()?
            } else {
                ir::Attribute::List(items)
            };
            (!call::is_bookkeeping(name)).then(|| (name.clone(), value))
        };
        let attributes = operation.attributes.iter().filter_map(kept).collect();
        let op = Op::Opaque {
            domain: "paddle".into(),
            name: operation.operator.clone(),
            attributes,
        };
        let names = || operation.outputs.values().flatten();
        let types = names()
            .flat_map(|name| self.declared(name))
            .cloned()
            .collect();
        let operands: Vec<_> = operands.into_iter().map(Some).collect();
        let mut results = self.builder.add_typed(op, &operands, types).into_iter();
        for name in names() {
            let exprs = results.by_ref().take(self.declared(name).len()).collect();
            self.bind(name, exprs);
        }
        Ok(())
    }
}
