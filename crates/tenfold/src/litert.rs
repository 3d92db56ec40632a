//! What only TFLite and Circle files say about running them, and what holds in a build without those formats.

pub(crate) use self::format::*;

#[cfg(feature = "tflite")]
mod format {
    use std::collections::BTreeMap;

    use tenfold_ir::Module;
    pub(crate) use tenfold_tflite::{default_shape, is_variable_tensor};

    use crate::signature::Aliases;

    /// The names that a file's signatures give to the inputs and outputs of each entry point.
    pub(crate) fn aliases(module: &Module) -> BTreeMap<String, Aliases> {
        let mut aliases = BTreeMap::new();
        for signature in tenfold_tflite::signatures(module) {
            let own = Aliases {
                inputs: signature.inputs,
                outputs: signature.outputs,
            };
            aliases.insert(signature.key, own);
        }
        aliases
    }
}

#[cfg(not(feature = "tflite"))]
mod format {
    use std::collections::BTreeMap;

    use tenfold_ir::Module;

    use crate::signature::Aliases;

    pub(crate) fn aliases(_: &Module) -> BTreeMap<String, Aliases> {
        BTreeMap::new()
    }

    pub(crate) fn default_shape(_: &Module, _: &str, _: &str) -> Option<Vec<usize>> {
        None
    }

    pub(crate) fn is_variable_tensor(_: &str) -> bool {
        false
    }
}
