//! What only TFLite and Circle files say about running them, and what holds in a build without those formats.

/// The names of an entry point and of one of its inputs, with a shape for that input.
pub(crate) type InputShape<'a> = (&'a str, &'a str, &'a [usize]);

pub(crate) use self::format::*;

#[cfg(feature = "tflite")]
mod format {
    use std::collections::BTreeMap;

    use tenfold_ir::Module;
    use tenfold_tensor::FileBytes;
    pub(crate) use tenfold_tflite::{default_shape, is_variable_tensor};

    use super::InputShape;
    use crate::Error;
    use crate::signature::Aliases;

    pub(crate) fn read_resized(
        bytes: FileBytes,
        shapes: &[InputShape<'_>],
    ) -> Result<Module, Error> {
        Ok(tenfold_tflite::read_resized(bytes, shapes)?)
    }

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
    use tenfold_tensor::FileBytes;

    use super::InputShape;
    use crate::Error;
    use crate::signature::Aliases;

    pub(crate) fn read_resized(_: FileBytes, _: &[InputShape<'_>]) -> Result<Module, Error> {
        Err(Error::UnknownFormat)
    }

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
