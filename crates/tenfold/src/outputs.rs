//! The answers of one run.

use std::sync::Arc;

use tenfold_tensor::{Datum, Tensor};

use crate::port::Key;
use crate::{Error, Port, PortKey};

/// The answers of one run, in the model's order. Each is found by its position or by its name.
#[derive(Clone, Debug)]
pub struct Outputs {
    pub(crate) ports: Arc<[Port]>,
    pub(crate) values: Vec<Datum>,
}

impl Outputs {
    /// An output of any kind.
    pub fn get(&self, key: impl PortKey) -> Result<&Datum, Error> {
        Ok(&self.values[self.position(&key)?])
    }

    /// An output that is a tensor.
    pub fn tensor(&self, key: impl PortKey) -> Result<&Tensor, Error> {
        let position = self.position(&key)?;
        self.values[position]
            .as_tensor()
            .ok_or_else(|| Error::NotATensor(self.ports[position].name.clone()))
    }

    /// An output that is a tensor of `T`, as an array. Nothing is copied.
    #[cfg(feature = "ndarray")]
    pub fn array<T: tenfold_tensor::Element>(
        &self,
        key: impl PortKey,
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

    fn position(&self, key: &dyn PortKey) -> Result<usize, Error> {
        let position = match key.key() {
            Key::Position(position) => Some(position),
            Key::Name(name) => self.ports.iter().position(|port| port.name == name),
        };
        let count = self.ports.len().min(self.values.len());
        position
            .filter(|&position| position < count)
            .ok_or_else(|| Error::UnknownOutput {
                key: format!("{key:?}"),
                known: self.ports.iter().map(|port| port.name.clone()).collect(),
            })
    }
}
