//! One caller's way to run a model, with state and signatures.

use pyo3::prelude::*;
use tenfold::{Datum, SignatureRunner, SignatureRunnerError};

use crate::errors::{self, InputError};
use crate::limits::detach_within;
use crate::model::Model;
use crate::ports::Port;
use crate::values::{Input, outputs};

/// Its calls name a signature, and list its tensors in the graph's order.
#[pyclass(module = "tenfold._native")]
pub struct Interpreter(std::sync::Mutex<tenfold::Interpreter>);

/// The names under which a signature finds its tensors, each with its position.
type Aliases = Vec<(String, usize)>;

impl Interpreter {
    /// Python's own borrow check keeps other threads out.
    fn inner(&mut self) -> &mut tenfold::Interpreter {
        self.0
            .get_mut()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn runner(&mut self, key: &str) -> PyResult<SignatureRunner<'_>> {
        self.inner()
            .signature_runner(key)
            .map_err(errors::of_signature)
    }
}

#[pymethods]
impl Interpreter {
    #[new]
    fn new(model: &Model) -> Self {
        Interpreter(model.inner.interpreter().into())
    }

    fn keys(&mut self) -> Vec<String> {
        self.inner()
            .signature_keys()
            .into_iter()
            .map(String::from)
            .collect()
    }

    /// The inputs and the outputs.
    fn ports(&mut self, key: &str) -> PyResult<[Vec<Port>; 2]> {
        let runner = self.runner(key)?;
        Ok([runner.input_ports(), runner.output_ports()]
            .map(|ports| ports.iter().cloned().map(Port).collect()))
    }

    fn aliases(&mut self, key: &str) -> PyResult<[Aliases; 2]> {
        let runner = self.runner(key)?;
        let inputs = runner
            .inputs()
            .into_iter()
            .map(|name| Ok((name.into(), runner.input_index(name)?)));
        let outputs = runner
            .outputs()
            .into_iter()
            .map(|name| Ok((name.into(), runner.output_index(name)?)));
        let (inputs, outputs): (Result<_, SignatureRunnerError>, Result<_, _>) =
            (inputs.collect(), outputs.collect());
        Ok([
            inputs.map_err(errors::of_signature)?,
            outputs.map_err(errors::of_signature)?,
        ])
    }

    fn input_shapes(&mut self, key: &str) -> PyResult<Vec<Vec<usize>>> {
        Ok(self.runner(key)?.input_shapes().to_vec())
    }

    /// Makes a signature ready for inputs of these shapes, and gives the inputs and outputs of the graph that then runs.
    /// It resets recurrent state, as allocating after a resize does.
    fn allocate(
        &mut self,
        py: Python<'_>,
        key: &str,
        shapes: Vec<Vec<usize>>,
    ) -> PyResult<[Vec<Port>; 2]> {
        self.runner(key)?.deallocate();
        let inner = self.inner();
        py.detach(|| inner.signature_runner(key)?.prepare_for(&shapes))
            .map_err(errors::of_signature)?;
        let module = inner.model().module();
        let function = module
            .function(key)
            .ok_or_else(|| InputError::new_err(format!("{key:?} is no function")))?;
        let mut inputs = tenfold::Port::function_inputs(function);
        inputs.retain(|input| !input.has_default);
        Ok([inputs, tenfold::Port::function_outputs(function)]
            .map(|ports| ports.into_iter().map(Port).collect()))
    }

    fn invoke<'py>(
        &mut self,
        py: Python<'py>,
        key: &str,
        values: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let limits = self.inner().model().limits();
        let mut runner = self.runner(key)?;
        let ports = runner.input_ports();
        let given = ports
            .iter()
            .zip(&values)
            .map(|(port, value)| Input::new(&port.name, value, &port.ty));
        let given = given.collect::<PyResult<Vec<_>>>()?;
        let lent = ports
            .iter()
            .zip(&given)
            .map(|(port, input)| input.lend(&port.name))
            .collect::<PyResult<Vec<_>>>()?;
        let results: Result<Vec<Datum>, _> = detach_within(py, limits, |cx| runner.run(lent, &cx))?;
        outputs(py, results.map_err(errors::of_signature)?)
    }

    fn reset(&mut self) {
        self.inner().reset_as_litert();
    }
}
