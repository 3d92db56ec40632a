//! The package's settings as the library's options and pass context.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tenfold::gpu::{GpuOptions, WaitType};
use tenfold::ir::PassContext;
use tenfold::opt::Interface;
use tenfold::{GpuDelegate, Options, RunContext};

use crate::errors::Error;
use crate::limits::limited;

/// The highest optimization level, `-O3`.
const MAX_LEVEL: u8 = 3;

/// The package's `Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    threads: usize,
    level: i64,
    pub enable: Vec<String>,
    disable: Vec<String>,
    dims: Vec<(String, usize)>,
    allows_unknown_dims: bool,
    shapes: Vec<(String, Vec<usize>)>,
    outputs: Vec<String>,
    gpu: Option<Gpu>,
    fall_back: bool,
    timeout: Option<f64>,
    max_memory: Option<usize>,
    seed: Option<u64>,
}

/// The package's `GpuDelegate`.
#[derive(FromPyObject)]
struct Gpu {
    precision_loss_allowed: bool,
    wait_type: String,
    quantization_enabled: bool,
    device: Option<String>,
}

impl Settings {
    pub fn limits(&self) -> PyResult<RunContext> {
        limited(RunContext::default(), self.timeout, self.max_memory)
    }

    pub fn options(&self) -> PyResult<Options> {
        let options = Options::new()
            .threads(self.threads)
            .fall_back(self.fall_back)
            .continue_random_streams(true)
            .allow_unknown_dims(self.allows_unknown_dims)
            .limits(self.limits()?);
        let options = self.seed.into_iter().fold(options, Options::seed);
        Ok(match &self.gpu {
            Some(gpu) => options.delegate(Arc::new(gpu.delegate()?)),
            None => options,
        })
    }

    pub fn pass_context(&self) -> PyResult<PassContext> {
        let mut context = PassContext::new()
            .with_opt_level(self.level()?)
            .with_config(self.interface());
        for pass in &self.enable {
            context = context.with_required(known_pass(pass)?);
        }
        for pass in &self.disable {
            context = context.with_disabled(known_pass(pass)?);
        }
        Ok(context)
    }

    fn level(&self) -> PyResult<u8> {
        match u8::try_from(self.level) {
            Ok(level @ ..=MAX_LEVEL) => Ok(level),
            _ => Err(Error::new_err(format!(
                "the level is {}, not 0 to {MAX_LEVEL}",
                self.level
            ))),
        }
    }

    fn interface(&self) -> Interface {
        let mut interface = Interface::default().with_outputs(&self.outputs);
        for (name, size) in &self.dims {
            interface = interface.with_dim(name, *size);
        }
        for (input, shape) in &self.shapes {
            interface = interface.with_shape(input, shape);
        }
        interface
    }
}

/// The names of the optimizer's passes.
#[pyfunction]
pub fn pass_names() -> Vec<String> {
    let passes = tenfold::opt::passes();
    passes.iter().map(|pass| pass.name().into()).collect()
}

fn known_pass(name: &String) -> PyResult<&String> {
    if pass_names().contains(name) {
        return Ok(name);
    }
    let cause = format!("there is no pass {name:?}; `tenfold passes` lists them");
    Err(Error::new_err(cause))
}

impl Gpu {
    fn delegate(&self) -> PyResult<GpuDelegate> {
        let mut options = GpuOptions::default()
            .with_precision_loss(self.precision_loss_allowed)
            .with_wait_type(self.wait_type()?)
            .with_quantization(self.quantization_enabled);
        if let Some(device) = &self.device {
            options = options.with_device(device);
        }
        Ok(GpuDelegate::new(options))
    }

    fn wait_type(&self) -> PyResult<WaitType> {
        match self.wait_type.as_str() {
            "none" => Ok(WaitType::None),
            "passive" => Ok(WaitType::Passive),
            "active" => Ok(WaitType::Active),
            "aggressive" => Ok(WaitType::Aggressive),
            other => Err(PyValueError::new_err(format!(
                "the wait type is {other:?}, not none, passive, active or aggressive"
            ))),
        }
    }
}
