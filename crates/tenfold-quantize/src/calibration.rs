//! Runs the float model on the samples, and shows its inner values.

use std::collections::{BTreeSet, HashMap};

use tenfold::ir::{Module, ValueId};
use tenfold::{Model, Tensor};

use crate::{Progress, Result, Samples};

/// What every step that runs the model needs.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    /// The float model. Those that are made beside it share its packed weights.
    pub model: &'a Model,
    pub samples: &'a Samples,
    pub progress: &'a (dyn Fn(Progress) + Send + Sync),
}

impl Bench<'_> {
    pub fn report(&self, phase: &'static str, done: usize, total: usize) {
        (self.progress)(Progress { phase, done, total });
    }

    /// Calls `visit` with these values for each calibration sample.
    pub fn observe(
        &self,
        phase: &'static str,
        module: &Module,
        values: BTreeSet<ValueId>,
        mut visit: impl FnMut(&HashMap<ValueId, Tensor>) -> Result<()>,
    ) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let values = Vec::from_iter(values);
        let mut module = module.clone();
        for main in module
            .functions
            .iter_mut()
            .filter(|own| own.is_entry)
            .take(1)
        {
            main.graph.set_outputs(main.graph.root(), &values);
            main.graph.remove_unread_nodes();
            main.output_names = (0..values.len()).map(|index| index.to_string()).collect();
        }
        let model = self.model.beside(module)?;
        let (indices, _) = self.samples.split();
        for (done, &index) in indices.iter().enumerate() {
            self.report(phase, done, indices.len());
            let outputs = self.samples.run(&model, index)?;
            let tensors = outputs
                .iter()
                .filter_map(|datum| datum.as_tensor().cloned());
            visit(&values.iter().copied().zip(tensors).collect())?;
        }
        Ok(())
    }
}
