//! The ranges that a calibration left on a file's tensors. A value's name carries them from the reader to the writer.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use tenfold_ir::DType;

use crate::file::{Element, Model, Ranges, Tensor};
use crate::read::name_apart;

/// The ranges of each tensor, by its entry point and its name. For other subgraphs the entry point's name is empty.
pub type Calibration = BTreeMap<(String, String), Calibrated>;

#[derive(Clone, Debug, PartialEq)]
pub struct Calibrated {
    pub ranges: Ranges,
    /// What [`fingerprint`] gave.
    pub fingerprint: u32,
}

/// A pass may give other float weights an old name, and the old ranges do not hold for those. Any other tensor gives 0.
fn fingerprint(tensor: &Tensor, model: &Model) -> u32 {
    let bytes = &model.buffers[tensor.buffer];
    if bytes.is_empty() || !matches!(tensor.element, Element::Data(dtype) if dtype.is_float()) {
        return 0;
    }
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    (hasher.finish() as u32).max(1)
}

/// Gathers a file's ranges. A file need not name its tensors, nor name them apart, so some get new names.
pub fn collect(model: &mut Model, entries: &[(String, usize)]) -> Calibration {
    let mut calibration = Calibration::new();
    if model
        .subgraphs
        .iter()
        .flat_map(|subgraph| &subgraph.tensors)
        .all(|tensor| tensor.ranges.is_none())
    {
        return calibration;
    }
    // A body may be written into its caller, and may read the caller's values, so its names avoid those of all entries.
    let mut all_names = HashSet::new();
    let is_entry = |index: &usize| entries.iter().any(|entry| entry.1 == *index);
    let (mut order, bodies): (Vec<_>, Vec<_>) = (0..model.subgraphs.len()).partition(is_entry);
    order.extend(bodies);
    for index in order {
        let mut keys: Vec<_> = entries
            .iter()
            .filter(|entry| entry.1 == index)
            .map(|entry| entry.0.clone())
            .collect();
        let mut own_names = HashSet::new();
        name_apart(
            &mut model.subgraphs[index],
            if keys.is_empty() {
                &mut all_names
            } else {
                &mut own_names
            },
        );
        all_names.extend(own_names);
        keys.resize(keys.len().max(1), String::new());
        for tensor in &model.subgraphs[index].tensors {
            let Some(ranges) = tensor.ranges.clone() else {
                continue;
            };
            let calibrated = Calibrated {
                ranges,
                fingerprint: fingerprint(tensor, model),
            };
            calibration.extend(
                keys.iter()
                    .map(|key| ((key.clone(), tensor.name.clone()), calibrated.clone())),
            );
        }
    }
    calibration
}

/// Finds the ranges for the tensors of a file that is being written.
pub struct Finder<'c> {
    calibration: &'c Calibration,
    /// Whether the source had ranges on float weights too.
    covers_weights: bool,
}

impl<'c> Finder<'c> {
    pub fn new(calibration: &'c Calibration) -> Self {
        Finder {
            calibration,
            covers_weights: calibration.values().any(|own| own.fingerprint != 0),
        }
    }

    /// Those of a tensor that stands for the value of this name, under this entry point.
    pub fn ranges(
        &self,
        entry: &str,
        name: &str,
        tensor: &Tensor,
        model: &Model,
    ) -> Option<Ranges> {
        let found = [entry, ""]
            .into_iter()
            .find_map(|entry| self.calibration.get(&(entry.into(), name.into())));
        if let Some(found) = found.filter(|found| found.fingerprint == fingerprint(tensor, model)) {
            return Some(found.ranges.clone());
        }
        // The range of weights that a pass made is plain to see.
        if !(self.covers_weights || found.is_some()) || tensor.element != Element::Data(DType::F32)
        {
            return None;
        }
        let weights = || {
            model.buffers[tensor.buffer]
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes)
        };
        Some(Ranges {
            min: vec![weights().reduce(f32::min)?],
            max: vec![weights().reduce(f32::max)?],
            axis: 0,
        })
    }
}
