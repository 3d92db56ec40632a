//! Runs the steps of several sequences as one, so that the weights are read once for all.
//!
//! Each sequence gets its own copy of the graph, with its own cache and length, and only the products with weights are
//! joined. So nothing is padded, any export can do it, and each gets the scores that it would get alone.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use tenfold::ir::{Module, PassContext};
use tenfold::opt::{Purpose, pipeline, side_by_side};
use tenfold::{Model, Tensor};

use crate::Result;
use crate::network::{Fed, Feed, Network};
use crate::ports::{Role, Slot};

/// Up to this many rows, a product gives each the bits that it gets alone.
pub const MAX_SEQUENCES: usize = 8;

/// A model for each number of sequences that has occurred.
#[derive(Default)]
pub struct Batches(Mutex<HashMap<usize, Model>>);

impl Batches {
    /// Each feed has a cache.
    pub fn run(&self, network: &Network, feeds: &[Feed<'_>], slots: &[Slot]) -> Result<Vec<Fed>> {
        let inputs = feeds
            .iter()
            .map(|&feed| network.inputs_for(feed))
            .collect::<Result<Vec<_>>>()?;
        let outputs = self
            .model(network, feeds.len())?
            .run(inputs.into_iter().flatten())?
            .into_vec();
        let each = outputs.chunks(network.model.outputs().len());
        feeds
            .iter()
            .zip(each)
            .map(|(&feed, outputs)| network.read(feed, outputs, slots))
            .collect()
    }

    fn model(&self, network: &Network, count: usize) -> Result<Model> {
        let mut models = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(model) = models.get(&count) {
            return Ok(model.clone());
        }
        let model = network
            .model
            .beside(side_by_side(&with_cache_only(network)?, count))?;
        models.insert(count, model.clone());
        Ok(model)
    }
}

/// The network without its branch for an empty cache, which would hide the products.
fn with_cache_only(network: &Network) -> Result<Module> {
    let mut module = network.model.module().clone();
    let Some(flag) = network.port(Role::HasCache) else {
        return Ok(module);
    };
    for graph in module
        .functions
        .iter_mut()
        .map(|function| &mut function.graph)
    {
        let mut inputs = graph.inputs().iter().copied();
        if let Some(input) = inputs.find(|&input| graph.value(input).name() == Some(&flag.name)) {
            let has_cache = graph.add_constant(Tensor::new(
                &vec![1; flag.ty.rank().unwrap_or(0)],
                vec![true],
            )?);
            graph.replace_uses(input, has_cache);
        }
    }
    let passes = PassContext::new().with_config(Purpose::Run);
    passes
        .run(&pipeline(), &mut module)
        .map_err(tenfold::Error::from)?;
    Ok(module)
}
