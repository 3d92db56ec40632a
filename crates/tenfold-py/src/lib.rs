//! The native part of the Python package. `python/tenfold/_native.pyi` declares it, and the package gives it the calls
//! that users know.

mod arrays;
mod errors;
mod files;
mod interpreter;
mod limits;
mod model;
mod ports;
mod tensors;
mod values;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;
    use pyo3::types::PyBytes;
    use tenfold::{RunContext, cli};

    use crate::errors;
    #[pymodule_export]
    use crate::files::Files;
    #[pymodule_export]
    use crate::interpreter::Interpreter;
    use crate::limits;
    #[pymodule_export]
    use crate::limits::Switch;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::ports::Port;
    #[pymodule_export]
    use crate::tensors::{StatedTensor, Subgraph};
    use crate::values::owned_tensor;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The `tenfold` command. Gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| cli::main(arguments))
    }

    /// The names of the optimizer's passes.
    #[pyfunction]
    fn pass_names() -> Vec<String> {
        tenfold::opt::passes()
            .iter()
            .map(|pass| pass.name().into())
            .collect()
    }

    /// What the command would print, and with `takes_result` the model that it would write. What it would complain of is
    /// raised.
    #[pyfunction]
    fn command<'py>(
        py: Python<'py>,
        arguments: Vec<OsString>,
        model: Option<&Files>,
        inputs: Vec<(String, Bound<'py, PyAny>)>,
        takes_result: bool,
    ) -> PyResult<(String, Bound<'py, PyBytes>)> {
        let inputs = inputs
            .iter()
            .map(|(name, value)| Ok((name.clone(), owned_tensor(name, value)?)));
        let held = cli::Held {
            model: model.map(Files::held),
            inputs: inputs.collect::<PyResult<_>>()?,
            takes_result,
        };
        let mut printed = Vec::new();
        let run = |cx| {
            cli::run(arguments, held, &mut printed, cx).map_err(|error| errors::of_command(&*error))
        };
        let result = limits::detach_within(py, RunContext::default(), run)??;
        Ok((
            String::from_utf8_lossy(&printed).into_owned(),
            PyBytes::new(py, &result.unwrap_or_default()),
        ))
    }
}
