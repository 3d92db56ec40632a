//! What a quantizer did, and what that cost.

use std::time::Duration;

use serde_json::{Value, json};
use tenfold::text::milliseconds;
use tenfold::{Deviation, FileInfo};

use crate::Precision;

/// What was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The size of the file, with any side file.
    pub file_bytes: u64,
    /// How many samples were given. With none, only weights were rounded, and the rest of this is for generated inputs.
    pub samples: usize,
    /// How far each output of the file lies from the source's, on the samples that were held out. It is empty if
    /// there were none and none could be generated.
    pub outputs: Vec<(String, Deviation)>,
    /// The time of one run in tenfold: the source's, and the file's.
    pub times: Option<[Duration; 2]>,
    /// How many layers have weights.
    pub layers: usize,
    /// Those that were kept wider than was asked.
    pub wider: Vec<WiderLayer>,
}

/// A layer that the budget, or its kind, keeps wider.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WiderLayer {
    /// That of its node.
    pub name: String,
    /// What it is instead.
    pub precision: Precision,
}

impl Report {
    /// The relative L2 error of the worst output.
    pub fn error(&self) -> Option<f64> {
        self.outputs
            .iter()
            .map(|(_, own)| own.error())
            .reduce(f64::max)
    }

    /// The object that `tenfold quantize --json` prints.
    pub fn to_json(&self, source: &FileInfo) -> Value {
        let output = |(name, own): &(String, Deviation)| json!({"name": name, "error": own.error(), "cosine": own.cosine()});
        let layer = |own: &WiderLayer| json!({"name": own.name, "precision": own.precision.name()});
        let side = |bytes: u64, place: usize| json!({"bytes": bytes, "median_ms": self.times.map(|both| milliseconds(both[place]))});
        json!({
            "before": side(source.total_bytes, 0),
            "after": side(self.file_bytes, 1),
            "samples": self.samples,
            "error": self.error(),
            "outputs": Vec::from_iter(self.outputs.iter().map(output)),
            "layers": self.layers,
            "wider": Vec::from_iter(self.wider.iter().map(layer)),
        })
    }
}
