//! The delegate.

use std::fmt;
use std::sync::{Arc, OnceLock};

use tenfold_ir::RunContext;
use tenfold_lower::{Node, Value};
use tenfold_runtime::{Delegate, EvalError, Numbers, Partition, Plan, Size, StaticNode, Trace};

use crate::blueprint::{Blueprint, Weights};
use crate::device::Device;
use crate::kernel::power_of_two_above;
use crate::plan::GpuPlan;
use crate::{Adapter, GpuOptions, Result, lower};

/// In the operations that a CPU does meanwhile: a round trip to the device, and the copy of one element.
const TRIP_COST: f64 = 4e6;
const COPY_COST: f64 = 40.0;

/// Runs float and quantized networks on a GPU. Making one needs no device; handing it to a model opens one.
#[derive(Default)]
pub struct GpuDelegate {
    options: GpuOptions,
    device: OnceLock<Result<Arc<Device>>>,
    weights: Weights,
}

/// The name that TensorFlow Lite's users know. On Apple hardware the delegate runs on Metal.
pub type MetalDelegate = GpuDelegate;

impl GpuDelegate {
    /// A delegate with these options.
    pub fn new(options: GpuOptions) -> Self {
        GpuDelegate {
            options,
            ..GpuDelegate::default()
        }
    }

    /// The options, as they were given.
    pub fn options(&self) -> &GpuOptions {
        &self.options
    }

    /// The adapter that it runs on. This opens the device.
    pub fn adapter(&self) -> std::result::Result<&Adapter, EvalError> {
        Ok(&self.device()?.adapter)
    }

    pub(crate) fn device(&self) -> Result<&Arc<Device>> {
        self.device
            .get_or_init(|| Device::open(&self.options).map(Arc::new))
            .as_ref()
            .map_err(Clone::clone)
    }
}

impl Delegate for GpuDelegate {
    fn name(&self) -> &str {
        "gpu"
    }

    fn attach(&self) -> Result<()> {
        self.device().map(drop)
    }

    fn shares_memory(&self) -> bool {
        false
    }

    fn takes(&self, node: &StaticNode, trace: &Trace) -> bool {
        self.refusal(node, trace).is_none()
    }

    fn refusal(&self, node: &StaticNode, trace: &Trace) -> Option<&'static str> {
        match self.device() {
            Err(_) => Some("there is no device"),
            Ok(_) if trace.has_quantization() && !self.options.is_quantization_enabled() => {
                Some("quantization is not enabled")
            }
            Ok(device) => lower::rule(Node::new(node, trace), device).err(),
        }
    }

    fn leaves_sizes_open(&self) -> bool {
        true
    }

    fn gain(&self, partition: &Partition<'_>) -> f64 {
        let trace = partition.trace;
        let copied = partition
            .inputs
            .iter()
            .chain(&partition.outputs)
            .map(|&id| Value::new(id, trace).len());
        let operations = partition
            .nodes
            .iter()
            .map(|node| lower::operations(Node::new(node, trace)));
        // An open size counts only by its magnitude, so that one decision serves many.
        let roughly = |count: Size| {
            count
                .as_fixed()
                .unwrap_or_else(|| power_of_two_above(count)) as f64
        };
        roughly(operations.sum()) - COPY_COST * roughly(copied.sum()) - TRIP_COST
    }

    fn compile(&self, partition: &Partition<'_>, cx: &RunContext) -> Result<Box<dyn Plan>> {
        self.weights.forget_unused();
        let blueprint = Arc::new(Blueprint::new(
            partition,
            self.device()?,
            &self.weights,
            cx,
        )?);
        Ok(Box::new(GpuPlan::new(
            blueprint,
            &Numbers::default(),
            self.options.wait_type(),
        )?))
    }

    fn failure(&self) -> Option<EvalError> {
        self.device
            .get()?
            .as_ref()
            .map_or_else(|error| Some(error.clone()), |device| device.last_fault())
    }
}

impl fmt::Debug for GpuDelegate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuDelegate")
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
