//! What outlives a run: variables, and how far each random stream has come.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use tenfold_ir::{Datum, Module};

use crate::error::{Result, fail};
use crate::kernels::random::Generator;

/// One caller's variables and random streams.
#[derive(Clone, Debug)]
pub struct State {
    variables: BTreeMap<String, Option<Datum>>,
    /// Without one, no two draws are alike.
    seed: Option<u64>,
    draws: BTreeMap<usize, u64>,
}

impl State {
    /// The state before the first run. `seed` serves the random operators that have none of their own.
    pub fn new(module: &Module, seed: u64) -> State {
        State {
            seed: Some(seed),
            ..State::unseeded(module)
        }
    }

    /// The same, where those operators draw other numbers each time, also in a clone or in the child of a `fork`.
    pub fn unseeded(module: &Module) -> State {
        let variables = module
            .variables
            .iter()
            .map(|v| (v.name.clone(), v.initial.clone().map(Datum::from)));
        State {
            variables: variables.collect(),
            seed: None,
            draws: BTreeMap::new(),
        }
    }

    /// Gives the variables their initial values. The random streams go on.
    pub fn reset_variables(&mut self, module: &Module) {
        self.reset_variables_where(module, &|_| true);
    }

    /// The same for those whose names pass a test.
    #[doc(hidden)]
    pub fn reset_variables_where(&mut self, module: &Module, is_due: &dyn Fn(&str) -> bool) {
        for variable in &module.variables {
            if is_due(&variable.name) {
                let initial = variable.initial.clone().map(Datum::from);
                self.variables.insert(variable.name.clone(), initial);
            }
        }
    }

    /// Where a variable's value is kept.
    #[doc(hidden)]
    pub fn place_of(&mut self, variable: &str) -> Option<&mut Option<Datum>> {
        self.variables.get_mut(variable)
    }

    pub(crate) fn read(&self, variable: &str) -> Result<Datum> {
        match self.variables.get(variable) {
            Some(Some(value)) => Ok(value.clone()),
            Some(None) => fail!("variable {variable:?} is read before it is assigned"),
            None => fail!("there is no variable {variable:?}"),
        }
    }

    pub(crate) fn assign(&mut self, variable: &str, value: Datum) -> Result<()> {
        let Some(slot) = self.variables.get_mut(variable) else {
            fail!("there is no variable {variable:?}")
        };
        *slot = Some(value);
        Ok(())
    }

    /// The generator of a stream's next tensor. It does not depend on what other streams have drawn.
    pub(crate) fn next_draw(&mut self, stream: usize, own_seed: Option<f32>) -> Generator {
        let draw = self.draws.entry(stream).or_default();
        *draw += 1;
        match own_seed {
            Some(seed) => Generator::seeded(seed, *draw - 1),
            None => Generator::keyed([self.seed.unwrap_or_else(fresh_seed), stream as u64, *draw]),
        }
    }
}

/// The standard library takes its hash keys from the system, and counts on from there.
fn fresh_seed() -> u64 {
    // The child of a `fork` has the keys of its parent.
    #[cfg(unix)]
    let process = (std::process::id(), std::time::SystemTime::now());
    // In WebAssembly the keys are always the same.
    #[cfg(not(unix))]
    let process = tenfold_ir::clock::Instant::now();
    RandomState::new().hash_one(process)
}
