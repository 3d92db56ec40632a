//! A loaded model, which any number of threads may run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;
use tenfold::gpu::{GpuOptions, WaitType};
use tenfold::ir::{PassContext, Type};
use tenfold::onnx::Header;
use tenfold::{GpuDelegate, Options, RunContext};

use crate::errors;
use crate::files::Files;
use crate::limits::{Limits, detach_within, limited};
use crate::ports::Port;
use crate::values::{Input, outputs};

/// The most interpreters, with their arenas, that are kept for later calls.
const MAX_IDLE: usize = 16;

/// The package's `Settings`.
#[derive(FromPyObject)]
struct Settings {
    threads: usize,
    level: u8,
    dims: Vec<(String, usize)>,
    outputs: Vec<String>,
    gpu: Option<Gpu>,
    fall_back: bool,
    timeout: Option<f64>,
    max_memory: Option<usize>,
}

/// The package's `GpuDelegate`.
#[derive(FromPyObject)]
struct Gpu {
    precision_loss_allowed: bool,
    wait_type: String,
    quantization_enabled: bool,
    device: Option<String>,
}

impl Gpu {
    fn delegate(&self) -> PyResult<GpuDelegate> {
        let wait_type = match self.wait_type.as_str() {
            "none" => WaitType::None,
            "passive" => WaitType::Passive,
            "active" => WaitType::Active,
            "aggressive" => WaitType::Aggressive,
            other => {
                let cause =
                    format!("the wait type is {other:?}, not none, passive, active or aggressive");
                return Err(PyValueError::new_err(cause));
            }
        };
        let options = GpuOptions::default()
            .with_precision_loss(self.precision_loss_allowed)
            .with_wait_type(wait_type)
            .with_quantization(self.quantization_enabled);
        Ok(GpuDelegate::new(
            self.device
                .as_deref()
                .into_iter()
                .fold(options, GpuOptions::with_device),
        ))
    }
}

impl Settings {
    fn options(&self) -> PyResult<Options> {
        let limits = limited(RunContext::default(), self.timeout, self.max_memory)?;
        let mut options = Options::new()
            .threads(self.threads)
            .fall_back(self.fall_back)
            .limits(limits);
        options = self
            .dims
            .iter()
            .fold(options, |options, (name, size)| options.dim(name, *size));
        if !self.outputs.is_empty() {
            options = options.outputs(&self.outputs);
        }
        Ok(match &self.gpu {
            Some(gpu) => options.delegate(Arc::new(gpu.delegate()?)),
            None => options,
        })
    }
}

#[pyclass(frozen, module = "tenfold._native")]
pub struct Model {
    pub inner: tenfold::Model,
    idle: Mutex<Vec<tenfold::Interpreter>>,
}

impl Model {
    fn idle(&self) -> MutexGuard<'_, Vec<tenfold::Interpreter>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// As in ONNX Runtime, its random numbers go on from an earlier run's.
    fn take_interpreter(&self) -> tenfold::Interpreter {
        self.idle()
            .pop()
            .unwrap_or_else(|| self.inner.interpreter())
    }

    fn keep(&self, mut interpreter: tenfold::Interpreter) {
        interpreter.reset_variable_tensors();
        let mut idle = self.idle();
        if idle.len() < MAX_IDLE {
            idle.push(interpreter);
        }
    }
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, files: &Files, settings: Settings) -> PyResult<Self> {
        let options = settings.options()?;
        let open = || files.load(&options);
        let inner = py.detach(|| {
            PassContext::new()
                .with_opt_level(settings.level)
                .scope(open)
                .map_err(Into::into)
        });
        Ok(Model {
            inner: inner.flatten().map_err(errors::of)?,
            idle: Mutex::default(),
        })
    }

    fn inputs(&self) -> Vec<Port> {
        self.inner.inputs().iter().cloned().map(Port).collect()
    }

    fn outputs(&self) -> Vec<Port> {
        self.inner.outputs().iter().cloned().map(Port).collect()
    }

    /// Why delegates were given up.
    fn failures(&self) -> Vec<String> {
        self.inner
            .delegate_failures()
            .map(ToString::to_string)
            .collect()
    }

    /// The fields of the package's `ModelMetadata`.
    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (header, fields) = (Header::of(self.inner.module()), PyDict::new(py));
        let properties: HashMap<_, _> = self
            .inner
            .module()
            .metadata
            .properties
            .iter()
            .cloned()
            .collect();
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
    #[pyo3(signature = (feed, limits, seed = None))]
    fn run<'py>(
        &self,
        feed: &Bound<'py, PyDict>,
        limits: Option<Limits<'py>>,
        seed: Option<u64>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let input = |(name, value): (Bound<'py, PyAny>, Bound<'py, PyAny>)| {
            let name: PyBackedStr = name.extract()?;
            let port = self.inner.inputs().iter().find(|port| port.name == *name);
            let input = Input::new(&name, &value, port.map_or(&Type::Unknown, |port| &port.ty))?;
            Ok((name, input))
        };
        // A conversion runs Python code, during which another thread could change the caller's dictionary.
        let given = Vec::from_iter(feed)
            .into_iter()
            .map(input)
            .collect::<PyResult<Vec<_>>>()?;
        let lent = given
            .iter()
            .map(|(name, input)| Ok((&**name, input.lend(name)?)))
            .collect::<PyResult<Vec<_>>>()?;
        let mut cx = self.inner.limits();
        if let Some((switch, seconds, bytes)) = limits {
            cx = limited(cx.with_cancellation(&switch.get().0), seconds, bytes)?;
        }
        let mut interpreter = self.take_interpreter();
        if let Some(seed) = seed {
            interpreter.reset(seed);
        }
        let results = detach_within(feed.py(), cx, |cx| interpreter.run_named(lent, &cx));
        if seed.is_none() {
            self.keep(interpreter);
        }
        outputs(feed.py(), results?.map_err(errors::of)?.into_vec())
    }
}
