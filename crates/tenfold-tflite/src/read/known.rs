//! The names of the operators that are read into ones that run.

use super::operators::definition;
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
    "READ_VARIABLE",
    "STABLEHLO_COMPOSITE",
    "VAR_HANDLE",
    "WHILE",
];

const CUSTOM: &[&str] = &[
    "Convolution2DTransposeBias",
    "MaxPoolingWithArgmax2D",
    "MaxUnpooling2D",
    "TFLite_Detection_PostProcess",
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
}
