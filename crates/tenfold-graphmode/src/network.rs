//! The steps from a source file to a graph: make the network, load its weights, and evaluate `construct`.

use tenfold_ir::{Definition, ValueId};

use crate::fault::{Fault, Result, fail};
use crate::flow::RAISED;
use crate::python::{Arguments, HIDDEN, Machine, TensorId, Val};
use crate::source::File;
use crate::{Program, Value};

pub struct Network {
    construct: Val,
    /// The names of `construct`'s parameters, each with whether it has a default.
    pub parameters: Vec<(String, bool)>,
    /// The network's parameters that were initialized at random.
    random: Vec<(String, ValueId)>,
    pub surplus_weights: Vec<String>,
}

impl Machine {
    pub fn make_network(&mut self, module: &str, file: File, program: &Program) -> Result<Network> {
        // The file is imported, not run, and must not hide a module of the library.
        let is_taken = module == "__main__" || crate::library::sources(module).is_some();
        let module = self.load_module(if is_taken { "model" } else { module }, "", Some(file))?;
        let name = &program.class;
        let nn = self.import("mindspore.nn")?.map_or(Val::None, Val::Module);
        if self.own(module, name).is_none() {
            fail!(
                NameError,
                "the program defines no '{name}'; name the network's class with --class"
            );
        }
        let maker = self.attribute(&Val::Module(module), name)?;
        let cell = self.attribute(&nn, "Cell")?;
        let network = if self.is_instance(&maker, &cell, false)? {
            maker
        } else {
            self.call_with(&maker, Vec::new())?
        };
        if !self.is_instance(&network, &cell, false)? {
            fail!(
                TypeError,
                "'{name}' gives a {}, not an nn.Cell",
                self.type_name(&network)
            );
        }
        let named = self.named_parameters(&network)?;
        let mut random = Vec::new();
        let mut surplus_weights = Vec::new();
        match &program.weights {
            Some(weights) => surplus_weights = self.load_weights(&named, weights)?,
            None => {
                for (name, id) in named {
                    let initial = self.tensors[id.0].value;
                    let value = self.conceal(initial)?;
                    self.graph.set_name(value, &name);
                    self.tensors[id.0].value = value;
                    random.extend(
                        (!self.statics.contains(&self.graph, initial)).then_some((name, value)),
                    );
                }
            }
        }
        let construct = self.attribute(&network, "construct")?;
        Ok(Network {
            parameters: self.positional_parameters(&construct),
            construct,
            random,
            surplus_weights,
        })
    }

    fn named_parameters(&mut self, network: &Val) -> Result<Vec<(String, TensorId)>> {
        let entries = self.call_method(network, "_prepare_to_compile", Vec::new())?;
        let entries = self.iterate(&entries)?;
        let named = entries.chunks_exact(2).filter_map(|entry| match entry {
            [Val::Str(name), Val::Tensor(id)] => Some((name.to_string(), *id)),
            _ => None,
        });
        Ok(named.collect())
    }

    pub fn compile_network(
        &mut self,
        network: &Network,
        given: &[(Option<String>, Value)],
        program: &Program,
    ) -> Result<Value> {
        self.is_compiling = true;
        self.set_name(HIDDEN, RAISED, Val::Int(0));
        let mut arguments = Arguments::default();
        let has_extras = self.takes_only_unnamed_extras(&network.construct);
        for (keyword, value) in given {
            let position = arguments.positional.len();
            match (keyword, network.parameters.get(position)) {
                // An input has a name even where `construct` gives it none.
                (Some(name), None) if has_extras => {
                    arguments.positional.push(self.admit(value, name)?)
                }
                (Some(name), _) => arguments
                    .keywords
                    .push((name.as_str().into(), self.admit(value, name)?)),
                (None, Some((name, _))) => arguments.positional.push(self.admit(value, name)?),
                (None, None) => arguments
                    .positional
                    .push(self.admit(value, &format!("input_{position}"))?),
            }
        }
        let result = self.call(&network.construct, arguments)?;
        let mut outputs = Vec::new();
        let result = self.publish(&result, 0, &mut outputs)?;
        self.guard_raises(&mut outputs)?;
        self.finish(&outputs)?;
        if !program.allows_random_parameters {
            self.refuse_random(network)?;
        }
        Ok(result)
    }

    /// Makes a run that reaches a `raise` fail.
    fn guard_raises(&mut self, outputs: &mut [ValueId]) -> Result<()> {
        let Some(Val::Tensor(raised)) = self.own(HIDDEN, RAISED) else {
            return Ok(());
        };
        let Some(output) = outputs.first_mut() else {
            return Err(Fault::unsupported(
                "a 'raise' under a condition on a tensor, in a network without outputs,",
            ));
        };
        for (number, fault) in (1..).zip(std::mem::take(&mut self.raises)) {
            let place = fault
                .trace
                .first()
                .map(|(span, _)| self.short_place(*span))
                .transpose()?
                .unwrap_or_default();
            let message = format!("{}: {}, raised at {place}", fault.class, fault.message);
            *output = self.guard(*output, self.tensors[raised.0].value, number, &message)?;
        }
        Ok(())
    }

    fn refuse_random(&self, network: &Network) -> Result<()> {
        const SHOWN: usize = 8;
        let is_needed =
            |value| !matches!(self.graph.value(value).definition(), Definition::Missing);
        let names: Vec<&str> = network
            .random
            .iter()
            .filter(|(_, value)| is_needed(*value))
            .map(|(name, _)| &**name)
            .collect();
        if !names.is_empty() {
            let more = if names.len() > SHOWN {
                format!(" and {} more", names.len() - SHOWN)
            } else {
                String::new()
            };
            let shown = names[..names.len().min(SHOWN)].join(", ");
            fail!(
                WeightsError,
                "without weights, these parameters would be random: {shown}{more}; give them with --weights"
            );
        }
        let Some((_, span)) = self.early_draws.iter().find(|(value, _)| is_needed(*value)) else {
            return Ok(());
        };
        let cause = "the result depends on random numbers that no weights replace. A layer in a plain list, or one made \
                     in construct, is not loaded; keep it in an attribute or an nn.CellList";
        let mut fault = Fault::new("WeightsError", cause);
        fault
            .notes
            .extend(span.map(|span| (span, "they are drawn here".into())));
        Err(fault)
    }
}
