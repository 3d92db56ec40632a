//! The ranges that a calibration left on a file's tensors. A value's name carries them from the reader to the writer.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::file::{Element, Model, Ranges, Tensor};

/// The ranges of each tensor, by its entry point and its name. For other subgraphs the entry point's name is empty.
pub type Calibration = BTreeMap<(String, String), Calibrated>;

#[derive(Clone, Debug, PartialEq)]
pub struct Calibrated {
    pub ranges: Ranges,
    /// What [`fingerprint`] gave.
    pub fingerprint: u32,
}

/// A pass may give other float weights an old name, and the old ranges do not hold for those.
fn fingerprint(tensor: &Tensor, model: &Model) -> u32 {
    let mut hasher = DefaultHasher::new();
    if matches!(tensor.element, Element::Data(dtype) if dtype.is_float()) {
        model.buffers[tensor.buffer].hash(&mut hasher);
    }
    hasher.finish() as u32
}

/// Gathers a file's ranges. A file need not name its tensors, nor name them apart, so some get new names.
pub fn collect(model: &mut Model, entries: &[(String, usize)]) -> Calibration {
    let mut calibration = Calibration::new();
    if model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors).all(|tensor| tensor.ranges.is_none()) {
        return calibration;
    }
    let mut names_in_bodies = HashSet::new();
    for index in 0..model.subgraphs.len() {
        let mut keys: Vec<_> = entries.iter().filter(|entry| entry.1 == index).map(|entry| entry.0.clone()).collect();
        let mut names_in_entry = HashSet::new();
        let taken = if keys.is_empty() { &mut names_in_bodies } else { &mut names_in_entry };
        crate::read::name_apart(&mut model.subgraphs[index], taken);
        keys.resize(keys.len().max(1), String::new());
        for tensor in &model.subgraphs[index].tensors {
            let Some(ranges) = tensor.ranges.clone() else { continue };
            let calibrated = Calibrated { ranges, fingerprint: fingerprint(tensor, model) };
            calibration.extend(keys.iter().map(|key| ((key.clone(), tensor.name.clone()), calibrated.clone())));
        }
    }
    calibration
}

/// The ranges for a tensor that is being written, which stands for the value of this name.
pub fn ranges(calibration: &Calibration, key: &(String, String), tensor: &Tensor, model: &Model) -> Option<Ranges> {
    let found = calibration.get(key).filter(|found| found.fingerprint == fingerprint(tensor, model))?;
    Some(found.ranges.clone())
}
