//! What outlives a run: variables, and how far each random stream has come.

use std::collections::BTreeMap;

use tenfold_ir::{Datum, Module};

use crate::error::{Result, fail};
use crate::kernels::random::Generator;

/// One caller's variables and random streams.
#[derive(Clone, Debug)]
pub struct State {
    variables: BTreeMap<String, Option<Datum>>,
    seed: u64,
    draws: BTreeMap<usize, u64>,
}

impl State {
    /// The state before the first run. `seed` serves the random operators that have none of their own.
    pub fn new(module: &Module, seed: u64) -> State {
        let variables = module.variables.iter().map(|v| (v.name.clone(), v.initial.clone().map(Datum::from)));
        State { variables: variables.collect(), seed, draws: BTreeMap::new() }
    }

    /// Gives the variables their initial values. The random streams go on.
    pub fn reset_variables(&mut self, module: &Module) {
        self.variables = State::new(module, self.seed).variables;
    }

    pub(crate) fn read(&self, variable: &str) -> Result<Datum> {
        match self.variables.get(variable) {
            Some(Some(value)) => Ok(value.clone()),
            Some(None) => fail!("variable {variable:?} is read before it is assigned"),
            None => fail!("there is no variable {variable:?}"),
        }
    }

    pub(crate) fn assign(&mut self, variable: &str, value: Datum) -> Result<()> {
        let Some(slot) = self.variables.get_mut(variable) else { fail!("there is no variable {variable:?}") };
        *slot = Some(value);
        Ok(())
    }

    /// The generator of a stream's next tensor. It does not depend on what other streams have drawn.
    pub(crate) fn next_draw(&mut self, stream: usize, own_seed: Option<f32>) -> Generator {
        let draw = self.draws.entry(stream).or_default();
        *draw += 1;
        match own_seed {
            Some(seed) => Generator::seeded(seed, *draw - 1),
            None => Generator::keyed([self.seed, stream as u64, *draw]),
        }
    }
}
