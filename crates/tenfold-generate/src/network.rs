//! One decoder's file: what it is fed, and what becomes of its outputs.

use std::iter::repeat_n;
use std::path::Path;

use tenfold::ir::{Module, Op};
use tenfold::{Datum, Model, Options, Port, Tensor};

use crate::cache::Cache;
use crate::ports::{Role, Slot, filled};
use crate::{Error, Result};

const LOGITS: &str = "logits";

pub struct Network {
    pub model: Model,
    inputs: Vec<(Port, Role)>,
    logits: usize,
    /// For each slot, the output that replaces it.
    presents: Vec<Option<usize>>,
}

/// What one sequence gives a network.
#[derive(Clone, Copy)]
pub struct Feed<'a> {
    pub cache: &'a Cache,
    pub tokens: &'a [u32],
    pub encoded: Option<&'a Tensor>,
}

/// What comes back for a [`Feed`].
pub struct Fed {
    pub cache: Cache,
    /// For the token after the last.
    pub scores: Vec<f32>,
}

/// Opens a decoder so that it scores only its last position.
pub fn open(path: &Path, options: &Options) -> Result<Model> {
    let mut module = tenfold::read(path)?;
    keep_last_position(&mut module);
    Ok(options.load(module)?)
}

/// The planner then leaves out the rows that nothing reads.
fn keep_last_position(module: &mut Module) -> Option<()> {
    let graph = &mut module.functions.iter_mut().find(|own| own.is_entry)?.graph;
    let mut outputs = graph.outputs().to_vec();
    let logits = outputs
        .iter_mut()
        .find(|output| graph.value(**output).name() == Some(LOGITS))?;
    graph
        .ty(*logits)
        .rank()
        .is_none_or(|rank| rank == 3)
        .then_some(())?;
    let mut builder = graph.at_end(graph.root());
    let [start, end, axis] = [-1, i64::MAX, 1].map(|number| builder.integers(&[number]));
    let last = builder.op(Op::Slice, &[*logits, start, end, axis]).ok()?;
    graph.set_name(*logits, "logits of all positions");
    graph.set_name(last, LOGITS);
    *logits = last;
    graph.set_outputs(graph.root(), &outputs);
    Some(())
}

impl Network {
    pub fn new(model: Model, slots: &[Slot]) -> Result<Network> {
        let output = |name: &str| model.outputs().iter().position(|port| port.name == name);
        let scores_positions = |&index: &usize| {
            model.outputs()[index]
                .ty
                .rank()
                .is_none_or(|rank| rank == 3)
        };
        let Some(logits) = output(LOGITS).filter(scores_positions) else {
            let outputs = Vec::from_iter(
                model
                    .outputs()
                    .iter()
                    .take(3)
                    .map(|port| format!("{}: {}", port.name, port.ty)),
            );
            return Err(Error::Unsuitable(format!(
                "this model does not generate text: it has no output \"logits\" for each position, but {}",
                outputs.join(", ")
            )));
        };
        let mut inputs = Vec::new();
        for port in model.inputs() {
            inputs.extend(Role::of(port, slots)?.map(|role| (port.clone(), role)));
        }
        let presents = Vec::from_iter(slots.iter().map(|slot| output(&slot.present)));
        let is_lost =
            |(slot, present): &(&Slot, &Option<usize>)| present.is_none() && !slot.is_of_encoder();
        if let Some((slot, _)) = slots.iter().zip(&presents).find(is_lost) {
            return Err(Error::Unsuitable(format!(
                "this model takes {:?}, but has no output {:?} to follow it",
                slot.past.name, slot.present
            )));
        }
        let network = Network {
            model,
            inputs,
            logits,
            presents,
        };
        match network.port(Role::Tokens) {
            Some(_) => Ok(network),
            None => Err(Error::Unsuitable(
                "this model does not generate text: it has no input \"input_ids\"".into(),
            )),
        }
    }

    pub fn port(&self, role: Role) -> Option<&Port> {
        self.inputs
            .iter()
            .find(|(_, own)| *own == role)
            .map(|(port, _)| port)
    }

    /// The number of tokens that it scores, if its file says so.
    pub fn vocabulary(&self) -> Option<usize> {
        self.model.outputs()[self.logits]
            .ty
            .shape()?
            .last()?
            .as_usize()
    }

    /// A tensor for each input that has no default, in order.
    pub fn inputs_for(&self, feed: Feed<'_>) -> Result<Vec<Tensor>> {
        let cached = feed.cache.tokens.len();
        let total = cached + feed.tokens.len();
        let encoded = || {
            let cause = "this decoder needs an encoder, but its folder has no encoder_model.onnx of the same variant";
            feed.encoded.ok_or_else(|| Error::Unsuitable(cause.into()))
        };
        let input = |(port, role): &(Port, Role)| match *role {
            Role::Tokens => filled(port, feed.tokens.iter().map(|&token| token as usize)),
            Role::Mask => filled(port, repeat_n(1, total)),
            Role::Positions => filled(port, cached..total),
            Role::HasCache => filled(port, repeat_n(usize::from(cached > 0), 1)),
            Role::ScoredPositions => filled(port, repeat_n(1, 1)),
            Role::Encoded => encoded().cloned(),
            Role::EncodedMask => filled(
                port,
                repeat_n(1, encoded()?.shape().get(1).copied().unwrap_or(0)),
            ),
            Role::Past(slot) => Ok(feed.cache.tensors[slot].clone()),
        };
        self.inputs.iter().map(input).collect()
    }

    pub fn run(&self, feed: Feed<'_>, slots: &[Slot]) -> Result<Fed> {
        let names = self.inputs.iter().map(|(port, _)| port.name.as_str());
        let outputs = self.model.run_named(names.zip(self.inputs_for(feed)?))?;
        self.read(feed, &outputs.into_vec(), slots)
    }

    /// `outputs` are all of the network's, for that feed.
    pub fn read(&self, feed: Feed<'_>, outputs: &[Datum], slots: &[Slot]) -> Result<Fed> {
        let tensor = |index: usize| {
            let name = &self.model.outputs()[index].name;
            outputs[index]
                .as_tensor()
                .ok_or_else(|| Error::Unsuitable(format!("output {name:?} is no tensor")))
        };
        let mut cache = feed.cache.clone();
        for ((held, present), slot) in cache.tensors.iter_mut().zip(&self.presents).zip(slots) {
            // Later calls give only a stand-in for what the encoder's result has decided.
            if let Some(present) =
                present.filter(|_| !slot.is_of_encoder() || feed.cache.tokens.is_empty())
            {
                *held = tensor(present)?.clone();
            }
        }
        cache.tokens.extend(feed.tokens);
        let logits = tensor(self.logits)?;
        let scores = match logits.as_slice::<f32>() {
            Ok(scores) => scores.to_vec(),
            Err(_) => logits
                .to_f64s()?
                .into_iter()
                .map(|score| score as f32)
                .collect(),
        };
        Ok(Fed { cache, scores })
    }
}
