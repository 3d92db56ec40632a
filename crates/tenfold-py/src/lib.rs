//! The native part of the Python package. `python/tenfold/_native.pyi` declares it, and the package gives it the calls
//! that users know.

mod arrays;
mod errors;
mod files;
mod generate;
mod inspect;
mod interpreter;
mod limits;
mod model;
mod optimize;
mod ports;
mod quantize;
mod reports;
mod settings;
mod source;
mod tensors;
mod timeline;
mod values;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::files::Files;
    #[pymodule_export]
    use crate::generate::{Chat, Generator, Stream};
    #[pymodule_export]
    use crate::inspect::{check, inspect};
    #[pymodule_export]
    use crate::interpreter::Interpreter;
    #[pymodule_export]
    use crate::limits::Switch;
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::optimize::optimize;
    #[pymodule_export]
    use crate::ports::Port;
    #[pymodule_export]
    use crate::quantize::quantize_model;
    #[pymodule_export]
    use crate::settings::pass_names;
    #[pymodule_export]
    use crate::tensors::{StatedTensor, Subgraph};
    #[pymodule_export]
    use crate::timeline::Timeline;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The `tenfold` command. Gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| tenfold_cli::main(arguments))
    }
}
