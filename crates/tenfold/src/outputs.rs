//! The answers of one run.

use std::fmt;
use std::sync::Arc;

use tenfold_tensor::{Datum, Tensor};

use crate::{Error, Port};

/// The answers of one run, in the model's order. Each is found by its position or by its name.
#[derive(Clone, Debug)]
pub struct Outputs {
    pub(crate) ports: Arc<[Port]>,
    pub(crate) values: Vec<Datum>,
}

/// What names an output: a `usize` position or a `&str` name.
pub trait OutputKey: fmt::Debug {
    #[doc(hidden)]
    fn position(&self, ports: &[Port]) -> Option<usize>;
}

impl OutputKey for usize {
    fn position(&self, ports: &[Port]) -> Option<usize> {
        (*self < ports.len()).then_some(*self)
    }
}

impl OutputKey for &str {
    fn position(&self, ports: &[Port]) -> Option<usize> {
        ports.iter().position(|port| port.name == *self)
    }
}

impl Outputs {
    /// An output of any kind.
    pub fn get(&self, key: impl OutputKey) -> Result<&Datum, Error> {
        Ok(&self.values[self.position(&key)?])
    }

    /// An output that is a tensor.
    pub fn tensor(&self, key: impl OutputKey) -> Result<&Tensor, Error> {
        let position = self.position(&key)?;
        self.values[position]
            .as_tensor()
            .ok_or_else(|| Error::NotATensor(self.ports[position].name.clone()))
    }

    /// An output that is a tensor of `T`, as an array. Nothing is copied.
    #[cfg(feature = "ndarray")]
    pub fn array<T: tenfold_tensor::Element>(
        &self,
        key: impl OutputKey,
    ) -> Result<crate::ndarray::ArrayViewD<'_, T>, Error> {
        Ok(self.tensor(key)?.array_view()?)
    }

    /// Each output's name and value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Datum)> {
        self.ports
            .iter()
            .map(|port| port.name.as_str())
            .zip(&self.values)
    }

    /// The values alone.
    pub fn into_vec(self) -> Vec<Datum> {
        self.values
    }

    fn position(&self, key: &dyn OutputKey) -> Result<usize, Error> {
        key.position(&self.ports)
            .filter(|&position| position < self.values.len())
            .ok_or_else(|| Error::UnknownOutput {
                key: format!("{key:?}"),
                known: self.ports.iter().map(|port| port.name.clone()).collect(),
            })
    }
}
