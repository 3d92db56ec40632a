//! The names of the operators that are read into ones that run.

use super::operators::definition;
use super::tensorflow;
use crate::file::{BUILTINS, Code};

/// The builtins that act on subgraphs, resources or the file's own storage, and so have no formula.
const WITHOUT_FORMULA: &[&str] = &[
    "ASSIGN_VARIABLE",
    "CALL_ONCE",
    "DENSIFY",
    "HASHTABLE",
    "HASHTABLE_FIND",
    "HASHTABLE_IMPORT",
    "HASHTABLE_SIZE",
    "IF",
    "MULTINOMIAL",
    "RANDOM_STANDARD_NORMAL",
    "RANDOM_UNIFORM",
    "READ_VARIABLE",
    "STABLEHLO_CASE",
    "STABLEHLO_COMPOSITE",
    "STABLEHLO_REDUCE_WINDOW",
    "STABLEHLO_SCATTER",
    "VAR_HANDLE",
    "WHILE",
];

const CUSTOM: &[&str] = &[
    "Convolution2DTransposeBias",
    "Landmarks2TransformMatrix",
    "MaxPoolingWithArgmax2D",
    "MaxUnpooling2D",
    "Resampler",
    "TFLite_Detection_PostProcess",
    "TransformLandmarks",
    "TransformTensor",
    "TransformTensorBilinear",
    "aeq.hadamard_rotation",
];

/// The group and the name of each operator that is read into ones that run. A group is `builtin`, `circle` or `custom`.
pub fn known_operators() -> impl Iterator<Item = (&'static str, &'static str)> {
    let builtins = BUILTINS.iter().filter(|&builtin| {
        definition(&Code::Builtin(builtin)).is_some() || WITHOUT_FORMULA.contains(&builtin.name)
    });
    let custom = CUSTOM
        .iter()
        .filter(|&&name| definition(&Code::Custom(name.into())).is_some());
    builtins
        .map(|builtin| {
            (
                if builtin.code < 0 {
                    "circle"
                } else {
                    "builtin"
                },
                builtin.name,
            )
        })
        .chain(custom.map(|&name| ("custom", name)))
        .chain(tensorflow::names().map(|name| ("circle", name)))
}
