//! The inputs that a model is calibrated and judged on.

use tenfold::opt::verify::Inputs;
use tenfold::{Datum, Model};

use crate::{Error, Result};

/// One sample in so many is kept from calibration, to measure the error on.
const HELD_OUT: usize = 4;

type Loader = dyn Fn(usize) -> std::result::Result<Inputs, Box<dyn std::error::Error + Send + Sync>>
    + Send
    + Sync;

/// Inputs as the model will meet them. Each is loaded when it is needed, so their number costs no memory.
pub struct Samples {
    names: Vec<String>,
    load: Box<Loader>,
}

impl Samples {
    /// `names` are for messages. `load` gives the inputs of the sample with that index, by name, and is called several
    /// times for each.
    pub fn new(
        names: Vec<String>,
        load: impl Fn(usize) -> std::result::Result<Inputs, Box<dyn std::error::Error + Send + Sync>>
        + Send
        + Sync
        + 'static,
    ) -> Samples {
        Samples {
            names,
            load: Box::new(load),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    /// Those for calibration, and those that are held out.
    pub(crate) fn split(&self) -> (Vec<usize>, Vec<usize>) {
        (0..self.len()).partition(|index| !(self.len() - 1 - index).is_multiple_of(HELD_OUT))
    }

    pub(crate) fn fault(&self, index: usize, cause: impl ToString) -> Error {
        Error::Sample {
            name: self.names[index].clone(),
            cause: cause.to_string(),
        }
    }

    pub(crate) fn inputs(&self, index: usize) -> Result<Inputs> {
        (self.load)(index).map_err(|cause| self.fault(index, cause))
    }

    /// Refuses a sample that holds NaN.
    pub(crate) fn check(&self, index: usize) -> Result<()> {
        for (name, datum) in self.inputs(index)? {
            let numbers = datum.as_tensor().and_then(|tensor| tensor.to_f64s().ok());
            if numbers.is_some_and(|all| all.iter().any(|number| number.is_nan())) {
                return Err(self.fault(index, format!("its input {name:?} holds NaN")));
            }
        }
        Ok(())
    }

    pub(crate) fn run(&self, model: &Model, index: usize) -> Result<Vec<Datum>> {
        let inputs = self.inputs(index)?;
        match model.run_named(inputs.iter().map(|(name, datum)| (name.as_str(), datum))) {
            Ok(outputs) => Ok(outputs.into_vec()),
            Err(error) if error.interruption().is_some() => Err(error.into()),
            Err(error) => Err(self.fault(index, error)),
        }
    }
}

impl From<Vec<Inputs>> for Samples {
    fn from(all: Vec<Inputs>) -> Samples {
        let names = (0..all.len()).map(|index| index.to_string()).collect();
        Samples::new(names, move |index| Ok(all[index].clone()))
    }
}
