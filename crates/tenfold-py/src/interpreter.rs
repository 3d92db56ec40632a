//! One caller's way to run a model, with state and signatures.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use tenfold::{InterpreterError, PartialShape, SignatureRunner};

use crate::errors::of_interpreter;
use crate::limits::detach_within;
use crate::model::Model;
use crate::ports::Port;
use crate::values::{Input, outputs};

/// Its calls name a signature, and list its tensors in the graph's order. It holds their shapes, and the package their
/// arrays, since a program may write to those in place.
#[pyclass(module = "tenfold._native")]
pub struct Interpreter(Mutex<tenfold::Interpreter>);

/// The names under which a signature finds its tensors, each with its position.
type Aliases = Vec<(String, usize)>;

impl Interpreter {
    /// Python's own borrow check keeps other threads out.
    fn inner(&mut self) -> &mut tenfold::Interpreter {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn runner(&mut self, key: &str) -> PyResult<SignatureRunner<'_>> {
        self.inner().signature_runner(key).map_err(of_interpreter)
    }
}

fn aliases(
    names: Vec<&str>,
    position: impl Fn(&str) -> Result<usize, InterpreterError>,
) -> PyResult<Aliases> {
    let alias = |name: &str| Ok((name.into(), position(name).map_err(of_interpreter)?));
    names.into_iter().map(alias).collect()
}

#[pymethods]
impl Interpreter {
    #[new]
    fn new(model: &Model) -> Self {
        Interpreter(model.0.interpreter().into())
    }

    fn signature_keys(&mut self) -> Vec<String> {
        let keys = self.inner().signature_keys();
        keys.into_iter().map(String::from).collect()
    }

    /// The inputs and the outputs.
    fn ports(&mut self, key: &str) -> PyResult<(Vec<Port>, Vec<Port>)> {
        let runner = self.runner(key)?;
        Ok((
            Port::all(runner.input_ports()),
            Port::all(runner.output_ports()),
        ))
    }

    /// Those of the inputs and those of the outputs.
    fn aliases(&mut self, key: &str) -> PyResult<(Aliases, Aliases)> {
        let runner = self.runner(key)?;
        let inputs = aliases(runner.inputs(), |name| runner.input_index(name))?;
        let outputs = aliases(runner.outputs(), |name| runner.output_index(name))?;
        Ok((inputs, outputs))
    }

    fn input_shapes(&mut self, key: &str) -> PyResult<Vec<Vec<usize>>> {
        Ok(self.runner(key)?.input_shapes().to_vec())
    }

    fn output_shapes(&mut self, key: &str) -> PyResult<Vec<Option<PartialShape>>> {
        self.runner(key)?.output_shapes().map_err(of_interpreter)
    }

    fn is_allocated(&mut self, key: &str) -> PyResult<bool> {
        Ok(self.runner(key)?.is_allocated())
    }

    fn resize(&mut self, key: &str, position: usize, shape: Vec<usize>) -> PyResult<()> {
        self.runner(key)?
            .resize_input(position, &shape)
            .map_err(of_interpreter)
    }

    fn allocate(&mut self, py: Python<'_>, key: &str) -> PyResult<()> {
        let mut runner = self.runner(key)?;
        py.detach(|| runner.allocate_tensors())
            .map_err(of_interpreter)
    }

    fn invoke<'py>(
        &mut self,
        py: Python<'py>,
        key: &str,
        values: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let limits = self.inner().model().limits();
        let mut runner = self.runner(key)?;
        let mut inputs = Vec::new();
        for (port, value) in runner.input_ports().iter().zip(&values) {
            inputs.push(Input::new(&port.name, value, &port.ty)?);
        }
        let mut borrowed = Vec::new();
        for (port, input) in runner.input_ports().iter().zip(&inputs) {
            borrowed.push(input.lend(&port.name)?);
        }
        let results = detach_within(py, limits, |cx| runner.run(borrowed, &cx))?;
        outputs(py, results.map_err(of_interpreter)?)
    }

    fn reset(&mut self) {
        self.inner().reset_as_litert();
    }
}
