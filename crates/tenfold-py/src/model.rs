//! A loaded model, which any number of threads may run.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;
use tenfold::ir::Type;
use tenfold::onnx::Header;

use crate::arrays::returned_cache;
use crate::errors;
use crate::files::Files;
use crate::limits::{Limits, detach_within};
use crate::ports::Port;
use crate::settings::Settings;
use crate::timeline::Timeline;
use crate::values::{Input, outputs};

#[pyclass(frozen, module = "tenfold._native")]
pub struct Model(pub tenfold::Model);

impl Model {
    fn named_inputs<'py>(
        &self,
        feed: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<(PyBackedStr, Input<'py>)>> {
        // A conversion runs Python code, during which another thread could change the caller's dictionary.
        let entries = Vec::from_iter(feed);
        let mut inputs = Vec::with_capacity(entries.len());
        for (name, value) in entries.into_iter().filter(|(_, own)| !own.is_none()) {
            let name: PyBackedStr = name.extract()?;
            let port = self.0.inputs().iter().find(|port| port.name == *name);
            let ty = port.map_or(&Type::Unknown, |port| &port.ty);
            // Nothing that such a run holds outlives it, so the array may change afterward.
            let input = match returned_cache(&value).filter(|_| ty.as_tensor().is_some()) {
                Some(cache) => Input::Owned(cache.into()),
                None => Input::new(&name, &value, ty)?,
            };
            inputs.push((name, input));
        }
        Ok(inputs)
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, files: &Files, settings: Settings) -> PyResult<Self> {
        let options = settings.options()?;
        let mut context = settings.pass_context()?;
        let model = py.detach(|| context.scope(|| files.load(&options))?);
        Ok(Model(model.map_err(errors::of)?))
    }

    fn inputs(&self) -> Vec<Port> {
        Port::all(self.0.inputs())
    }

    fn outputs(&self) -> Vec<Port> {
        Port::all(self.0.outputs())
    }

    /// Why delegates were given up.
    fn failures(&self) -> Vec<String> {
        self.0
            .delegate_failures()
            .map(ToString::to_string)
            .collect()
    }

    /// The fields of the package's `ModelMetadata`.
    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let module = self.0.module();
        let header = Header::of(module);
        let properties: HashMap<_, _> = module.metadata.properties.iter().cloned().collect();
        let fields = PyDict::new(py);
        fields.set_item("producer_name", header.producer)?;
        fields.set_item("graph_name", header.graph_name)?;
        fields.set_item("domain", header.domain)?;
        fields.set_item("description", header.description)?;
        fields.set_item("graph_description", header.graph_description)?;
        fields.set_item("version", header.version)?;
        fields.set_item("custom_metadata_map", properties)?;
        Ok(fields)
    }

    /// With a seed, it is the first run of an interpreter that has that seed.
    #[pyo3(signature = (feed, limits, seed = None, timeline = None))]
    fn run<'py>(
        &self,
        feed: &Bound<'py, PyDict>,
        limits: Option<Limits<'py>>,
        seed: Option<u64>,
        timeline: Option<&Timeline>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let inputs = self.named_inputs(feed)?;
        let mut borrowed = Vec::with_capacity(inputs.len());
        for (name, input) in &inputs {
            borrowed.push((&**name, input.lend(name)?));
        }
        self.0.adapt(&mut borrowed);
        let cx = match limits {
            Some(limits) => limits.replace_in(self.0.limits())?,
            None => self.0.limits(),
        };
        let results = detach_within(feed.py(), cx, |cx| match (seed, timeline) {
            (Some(seed), _) => {
                let given = borrowed.iter().map(|(name, input)| (*name, input));
                let mut interpreter = self.0.for_inputs(given)?.interpreter();
                interpreter.reset(seed);
                interpreter.run_named(borrowed, &cx)
            }
            (_, Some(timeline)) => timeline.0.run(&self.0, borrowed, &cx),
            _ => self.0.run_named_within(borrowed, &cx),
        })?;
        outputs(feed.py(), results.map_err(errors::of)?.into_vec())
    }
}
