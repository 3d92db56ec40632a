//! From a program to a graph.

mod assertions;
mod branches;
mod call;
mod folding;
mod loops;
mod opaque;
mod ranks;

mod unset;
mod variables;

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

pub use assertions::refused_if;
pub use call::Call;
pub use folding::computed_now;
use loops::Peeled;
pub use loops::{Iteration, repeat};
use ranks::Ranks;
pub use ranks::of_either_rank;
use tenfold_ir::expr::{Expr, ExprBuilder};
use tenfold_ir::{Function, Module, Tensor, Type, ValueId};
use variables::name_if_unnamed;

use crate::error::refuse;
use crate::program::{Attribute, Block, Dialect, Operation, Program};
use crate::{Result, operators};

pub fn module(program: &Program, weights: Vec<Tensor>) -> Result<Module> {
    let peeled = Peeled::default();
    let mut ranks = Ranks::Certain;
    // A reading that fails may have learnt how the next must go.
    let main = loop {
        let turns = peeled.turns();
        let found = Cell::new(ranks);
        let main = entry_point(program, &weights, &found, &peeled);
        if main.is_ok() || peeled.turns() > Peeled::MAX_TURNS {
            break main;
        }
        if peeled.turns() == turns {
            if found.get() != Ranks::Open {
                break main;
            }
            ranks = Ranks::Stated;
        }
    };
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

fn entry_point(
    program: &Program,
    weights: &[Tensor],
    ranks: &Cell<Ranks>,
    peeled: &Peeled,
) -> Result<Function> {
    let builder = ExprBuilder::new().with_folder(folding::fold_small_constants);
    let mut scope = Scope {
        builder: &builder,
        program,
        ranks,
        peeled,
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
    folding::remove_unread(&mut graph);
    for value in graph.values() {
        graph.remove_if_unused_constant(value);
    }
    let mut function = Function::entry("main", graph);
    function.output_names = names;
    Ok(function)
}

/// What each variable holds at one point of the program.
struct Scope<'c> {
    builder: &'c ExprBuilder,
    program: &'c Program,
    ranks: &'c Cell<Ranks>,
    peeled: &'c Peeled,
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

impl<'c> Scope<'c> {
    fn add_inputs(&mut self) -> Result<()> {
        let operations = self.program.root.operations.iter();
        let mut feeds: Vec<_> = operations
            .filter(|operation| operation.is_input())
            .collect();
        feeds.sort_by_key(|feed| column(feed));
        for feed in feeds {
            for name in feed.outputs.values().flatten() {
                let [ty @ Type::Tensor(_)] = self.declared(name) else {
                    refuse!(
                        "input {:?} is not a tensor of a known element type",
                        feed.port_name(name)
                    );
                };
                let input = self.builder.input(self.builder.with_symbols(ty.clone()));
                name_if_unnamed(input, feed.port_name(name));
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
            .insert(column, (operation.port_name(name).into(), output))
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

    fn apply(&mut self, operation: &'c Operation) -> Result<()> {
        let mut inputs = BTreeMap::new();
        for (slot, names) in &operation.inputs {
            let exprs = names
                .iter()
                .map(|name| self.input(operation, name))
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
        for name in operation.outputs.values().flatten() {
            self.values.remove(name.as_str());
        }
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
}
