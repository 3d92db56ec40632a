//! A network's trained values, by the names of its parameters.

mod checkpoint;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tenfold_ir::{Tensor, Type, ValueId};
use tenfold_tensor::{FileBytes, files};

use crate::Error;
use crate::fault::{Fault, Result};
use crate::python::{Machine, TensorId};

/// Tensors, by MindSpore's names for a network's parameters.
#[derive(Clone, Debug, Default)]
pub struct Weights {
    /// `None` stands for an entry that holds no numbers.
    entries: BTreeMap<String, Option<Tensor>>,
    /// The file that they were read from.
    pub(crate) path: Option<PathBuf>,
}

impl Weights {
    /// Reads a `.safetensors` file, or a `.ckpt` under any other name.
    pub fn read(path: impl AsRef<Path>) -> std::result::Result<Weights, Error> {
        let path = path.as_ref();
        if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("safetensors"))
        {
            let tensors = files::read_safetensors(path)
                .map_err(|cause| Error::new("OSError", cause.to_string()))?;
            return Ok(Weights {
                path: path.canonicalize().ok(),
                ..tensors.into_iter().collect()
            });
        }
        let entries = FileBytes::map(path)
            .map_err(|cause| cause.to_string())
            .and_then(|file| checkpoint::read(&file));
        let entries = entries.map_err(|cause| {
            Error::new(
                "OSError",
                format!("cannot read {}: {cause}", path.display()),
            )
        })?;
        Ok(Weights {
            entries: entries.into_iter().collect(),
            path: path.canonicalize().ok(),
        })
    }
}

impl<S: Into<String>> FromIterator<(S, Tensor)> for Weights {
    fn from_iter<I: IntoIterator<Item = (S, Tensor)>>(tensors: I) -> Self {
        Weights {
            entries: tensors
                .into_iter()
                .map(|(name, tensor)| (name.into(), Some(tensor)))
                .collect(),
            path: None,
        }
    }
}

impl Machine {
    /// Gives each parameter its trained value, and returns the names of the surplus ones.
    pub(crate) fn load_weights(
        &mut self,
        parameters: &[(String, TensorId)],
        weights: &Weights,
    ) -> Result<Vec<String>> {
        let mut missing = Vec::new();
        let mut misshapen = Vec::new();
        for (name, id) in parameters {
            let wanted = self.graph.ty(self.tensors[id.0].value).clone();
            let Some(Some(tensor)) = weights.entries.get(name) else {
                missing.push(format!("{name} {wanted}"));
                continue;
            };
            let dtype = self.dtype(*id);
            let found = Type::tensor(tensor.dtype(), tensor.shape().iter().copied());
            let is_convertible =
                dtype == tensor.dtype() || (dtype.is_float() && tensor.dtype().is_float());
            if found.shape() != wanted.shape() || !is_convertible {
                misshapen.push(format!("{name} is {found}, not {wanted}"));
                continue;
            }
            let mut value: ValueId = self.graph.add_constant(tensor.clone());
            self.graph.set_name(value, name);
            self.statics.parameters.insert(value);
            if dtype != tensor.dtype() {
                value = self.formula(&[value], |x| x[0].cast(dtype))?;
            }
            self.tensors[id.0].value = value;
        }
        let names: BTreeSet<&String> = parameters.iter().map(|(name, _)| name).collect();
        let surplus: Vec<String> = weights
            .entries
            .keys()
            .filter(|name| !names.contains(name))
            .cloned()
            .collect();
        if missing.is_empty() && misshapen.is_empty() {
            return Ok(surplus);
        }
        let groups = [
            ("missing", missing),
            ("misshapen", misshapen),
            ("surplus", surplus),
        ];
        let lines = groups
            .iter()
            .flat_map(|(fault, names)| names.iter().map(move |name| format!("\n{fault}: {name}")));
        Err(Fault::new(
            "WeightsError",
            format!(
                "the weights do not fit the network{}",
                lines.collect::<String>()
            ),
        ))
    }
}
