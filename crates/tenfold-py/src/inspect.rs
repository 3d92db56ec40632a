//! Checks a model, or shows what is in it.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::Value;
use tenfold::Inspection;
use tenfold::node::{Picture, PictureError};

use crate::errors::{self, Error, InputError};
use crate::limits::detach_within;
use crate::reports::to_python;
use crate::settings::Settings;
use crate::source::Source;

/// A few lines on a well-formed model.
#[pyfunction]
pub fn check(py: Python<'_>, source: Source<'_>) -> PyResult<String> {
    let module = source.read_structure(py)?.module;
    let checked = py.detach(|| tenfold::check(&module)).map_err(errors::of)?;
    Ok(checked.to_string())
}

/// A dictionary for the view `json`, and else text.
#[pyfunction]
pub fn inspect<'py>(
    py: Python<'py>,
    source: Source<'py>,
    settings: Settings,
    view: &str,
    optimized: bool,
    around: Option<&str>,
) -> PyResult<Bound<'py, PyAny>> {
    let view = View::new(view, around)?;
    let mut context = settings.pass_context()?;
    let options = settings.options()?;
    let contents = source.read_structure(py)?;
    let contents = contents.resized_for(&context).map_err(errors::of)?;
    let shown = detach_within(py, settings.limits()?, |limits| {
        let inspection = context.scope(|| {
            if optimized {
                Inspection::optimized(contents, &options.limits(limits))
            } else {
                Inspection::of(contents)
            }
        });
        view.show(&inspection.map_err(errors::of)?.map_err(errors::of)?)
    })?;
    to_python(py, &shown?)
}

/// A picture may be of the surroundings of one node.
#[derive(Clone, Copy)]
enum View<'a> {
    Summary,
    Json,
    Text,
    Dot { around: Option<&'a str> },
    Svg { around: Option<&'a str> },
}

impl<'a> View<'a> {
    fn new(name: &str, around: Option<&'a str>) -> PyResult<Self> {
        match (name, around) {
            ("dot", _) => Ok(View::Dot { around }),
            ("svg", _) => Ok(View::Svg { around }),
            ("summary", None) => Ok(View::Summary),
            ("json", None) => Ok(View::Json),
            ("text", None) => Ok(View::Text),
            ("summary" | "json" | "text", Some(_)) => Err(InputError::new_err(format!(
                "around is for the views dot and svg, not for {name}"
            ))),
            _ => Err(PyValueError::new_err(format!(
                "the view is {name:?}, not summary, json, text, dot or svg"
            ))),
        }
    }

    fn show(self, inspection: &Inspection) -> PyResult<Value> {
        let text = match self {
            View::Json => return Ok(inspection.to_json()),
            View::Summary => inspection.summary(),
            View::Text => inspection.listing(),
            View::Dot { around } => picture(inspection, around)?.to_dot(),
            View::Svg { around } => picture(inspection, around)?
                .to_svg()
                .map_err(picture_error)?,
        };
        Ok(text.into())
    }
}

fn picture(inspection: &Inspection, around: Option<&str>) -> PyResult<Picture> {
    let whole = inspection.picture().map_err(errors::of)?;
    match around {
        Some(name) => whole
            .around(name, Inspection::DEFAULT_RADIUS)
            .map_err(picture_error),
        None => Ok(whole),
    }
}

fn picture_error(error: PictureError) -> PyErr {
    Error::new_err(error.to_string())
}
