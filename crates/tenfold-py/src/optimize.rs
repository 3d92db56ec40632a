//! Optimizes a model into a file or into memory.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tenfold::ir::{Module, TimingInstrument};
use tenfold::opt::verify::Inputs;
use tenfold::tensor::FileBytes;
use tenfold::{Optimizer, Port, Report, Target, Tensor, Verification};

use crate::errors::{self, Error, warn};
use crate::limits::detach_within;
use crate::reports::to_python;
use crate::settings::Settings;
use crate::source::Source;
use crate::values::owned_tensor;

/// Gives the report, and without a path the model's content. The format is by default that of the path's extension.
#[pyfunction]
pub fn optimize<'py>(
    py: Python<'py>,
    source: Source<'py>,
    settings: Settings,
    path: Option<PathBuf>,
    format: Option<&str>,
    inputs: Vec<(String, Bound<'py, PyAny>)>,
    verify: bool,
) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyBytes>)> {
    let destination = Destination::new(path, format)?;
    let timing = Arc::new(TimingInstrument::default());
    let mut context = settings.pass_context()?.with_instrument(timing.clone());
    let options = settings.options()?;
    let mut tensors = Vec::new();
    for (name, value) in &inputs {
        tensors.push((name.clone(), owned_tensor(name, value)?));
    }
    let contents = source.read_for(py, &tensors)?;
    let contents = contents.resized_for(&context).map_err(errors::of)?;
    let module = contents.module;

    let outcome = detach_within(py, settings.limits()?, |limits| {
        let mut verification = Verification::new(options.limits(limits));
        if !tensors.is_empty() {
            verification = verification.inputs(sample(tensors, &module));
        }
        let optimizer = Optimizer::new().verification(verification).verify(verify);
        context.scope(|| destination.write(&optimizer, module))?
    })?;
    let (report, content) = outcome.map_err(errors::of)?;

    for pass in &settings.enable {
        if timing.times().iter().all(|time| time.pass != *pass) {
            warn(
                py,
                &format!("enabling {pass:?} has no effect here, since that pass did not run"),
            )?;
        }
    }
    let report = to_python(py, &report.to_json(&contents.file))?;
    Ok((report, PyBytes::new(py, &content)))
}

/// Where an optimized model goes.
struct Destination {
    /// Without one, it goes to memory.
    path: Option<PathBuf>,
    target: Target,
}

impl Destination {
    fn new(path: Option<PathBuf>, format: Option<&str>) -> PyResult<Self> {
        let target = match format {
            Some(format) => Target::from_extension(format).ok_or_else(|| {
                Error::new_err(format!(
                    "the format is {format:?}, not onnx, tflite or circle"
                ))
            })?,
            None => Target::of(&path.clone().unwrap_or_default()).map_err(errors::of)?,
        };
        Ok(Destination { path, target })
    }

    /// The content is empty if a file was written.
    fn write(
        &self,
        optimizer: &Optimizer,
        module: Module,
    ) -> Result<(Report, FileBytes), tenfold::Error> {
        let Some(path) = &self.path else {
            return optimizer.write_to_memory(module, self.target);
        };
        let report = optimizer.write_as(module, self.target, path)?;
        Ok((report, FileBytes::default()))
    }
}

/// The verifier refuses a name that is no input's.
fn sample(tensors: Vec<(String, Tensor)>, module: &Module) -> Inputs {
    let ports = Port::inputs_of(module);
    let mut inputs = Inputs::new();
    for (name, tensor) in tensors {
        let datum = match ports.iter().find(|port| port.name == name) {
            Some(port) => port.datum_of(tensor),
            None => tensor.into(),
        };
        inputs.push((name, datum));
    }
    inputs
}
