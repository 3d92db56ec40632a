//! How the delegate runs.

/// How a caller's thread waits for the device. In every case, results are read only once they are ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitType {
    /// Does not wait on the device: it looks for the results once a millisecond.
    None,
    /// Sleeps until the device wakes it.
    #[default]
    Passive,
    /// Spins, for the lowest latency.
    Active,
    /// Spins, and then gives the device idle work, so that it stays awake until the next run.
    Aggressive,
}

/// The options of a [`GpuDelegate`](crate::GpuDelegate).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct GpuOptions {
    is_precision_loss_allowed: bool,
    wait_type: WaitType,
    is_quantization_enabled: bool,
    device: Option<String>,
}

impl Default for GpuOptions {
    fn default() -> Self {
        GpuOptions {
            is_precision_loss_allowed: false,
            wait_type: WaitType::Passive,
            is_quantization_enabled: true,
            device: None,
        }
    }
}

impl GpuOptions {
    /// Whether the weights of products and convolutions are held in `f16`, where the device has it.
    pub fn with_precision_loss(self, is_precision_loss_allowed: bool) -> Self {
        GpuOptions {
            is_precision_loss_allowed,
            ..self
        }
    }

    /// False by default.
    pub fn is_precision_loss_allowed(&self) -> bool {
        self.is_precision_loss_allowed
    }

    /// How a caller's thread waits for the device.
    pub fn with_wait_type(self, wait_type: WaitType) -> Self {
        GpuOptions { wait_type, ..self }
    }

    /// Passive by default.
    pub fn wait_type(&self) -> WaitType {
        self.wait_type
    }

    /// Whether quantized models run on the device. If not, they are left to the next delegate.
    pub fn with_quantization(self, is_quantization_enabled: bool) -> Self {
        GpuOptions {
            is_quantization_enabled,
            ..self
        }
    }

    /// True by default.
    pub fn is_quantization_enabled(&self) -> bool {
        self.is_quantization_enabled
    }

    /// Picks one of the [`adapters`](crate::adapters), by its position among them or by a part of its name.
    pub fn with_device(self, device: &str) -> Self {
        GpuOptions {
            device: Some(device.into()),
            ..self
        }
    }

    /// None by default, which stands for the first adapter.
    pub fn device(&self) -> Option<&str> {
        self.device.as_deref()
    }
}
