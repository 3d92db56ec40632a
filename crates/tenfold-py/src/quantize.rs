//! Quantizes a model into a file.

use std::path::PathBuf;

use pyo3::prelude::*;
use tenfold::Port;
use tenfold::opt::verify::Inputs;
use tenfold_quantize::{self as quantize, Quantizer, Samples, To};

use crate::errors::{self, BudgetError, InputError, ModelError};
use crate::limits::detach_within;
use crate::reports::to_python;
use crate::settings::Settings;
use crate::source::Source;
use crate::values::owned_tensor;

/// The package's `Goal`.
#[derive(FromPyObject)]
pub struct Goal {
    to: String,
    max_error: Option<f64>,
    integer_only: bool,
    always_dynamic: bool,
}

/// Gives the report. `samples` are their names, and a function that gives the named arrays of the one at an index.
#[pyfunction]
#[pyo3(name = "quantize")]
pub fn quantize_model<'py>(
    py: Python<'py>,
    source: Source<'py>,
    settings: Settings,
    path: PathBuf,
    goal: Goal,
    samples: Option<(Vec<String>, Py<PyAny>)>,
) -> PyResult<Bound<'py, PyAny>> {
    let to = match goal.to.as_str() {
        "int8" => To::Int8,
        "int4" => To::Int4,
        "f16" => To::F16,
        other => {
            return Err(InputError::new_err(format!(
                "`to` is {other:?}, not int8, int4 or f16"
            )));
        }
    };
    let mut context = settings.pass_context()?;
    let options = settings.options()?;
    let contents = source
        .read_for(py, &[])?
        .resized_for(&context)
        .map_err(errors::of)?;
    let module = contents.module;
    let mut quantizer = Quantizer::new()
        .to(to)
        .integer_only(goal.integer_only)
        .always_dynamic(goal.always_dynamic);
    if let Some(max_error) = goal.max_error {
        quantizer = quantizer.max_error(max_error);
    }
    if let Some((names, load)) = samples {
        let ports = Port::inputs_of(&module);
        let load = move |index| Ok(Python::attach(|py| inputs(load.bind(py), index, &ports))?);
        quantizer = quantizer.samples(Samples::new(names, load));
    }
    let outcome = detach_within(py, settings.limits()?, |limits| {
        context.scope(|| {
            quantizer
                .options(options.limits(limits))
                .write(module, path)
        })
    })?;
    let report = outcome.map_err(errors::of)?.map_err(|error| match error {
        quantize::Error::Model(error) => errors::of(error),
        quantize::Error::Sample { .. } => InputError::new_err(error.to_string()),
        quantize::Error::OverBudget { .. } => BudgetError::new_err(error.to_string()),
        _ => ModelError::new_err(error.to_string()),
    })?;
    to_python(py, &report.to_json(&contents.file))
}

/// An array without a name goes to the input in its place, among those that have no default.
fn inputs(load: &Bound<'_, PyAny>, index: usize, ports: &[Port]) -> PyResult<Inputs> {
    let arrays: Vec<(Option<String>, Bound<'_, PyAny>)> = load.call1((index,))?.extract()?;
    let mut free = ports
        .iter()
        .filter(|port| !port.has_default)
        .map(|port| port.name.clone());
    let mut inputs = Inputs::new();
    for (name, array) in arrays {
        let name = name
            .or_else(|| free.next())
            .ok_or_else(|| InputError::new_err("it has more arrays than the model has inputs"))?;
        let tensor = owned_tensor(&name, &array)?;
        inputs.push((name, tensor.into()));
    }
    Ok(inputs)
}
