//! The machine's GPUs.

use std::fmt;

use tenfold_runtime::EvalError;
use wgpu::{Backends, DeviceType, Features, InstanceDescriptor, InstanceFlags};

use crate::Result;

/// What an adapter is. They are ordered from the one that is likely to be fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum AdapterKind {
    /// A GPU with memory of its own.
    Discrete,
    /// A GPU that shares the CPU's memory.
    Integrated,
    /// A virtual GPU, or one whose driver does not say.
    Other,
    /// No GPU at all: a driver that computes on the CPU, far more slowly than the CPU delegate.
    Software,
}

impl fmt::Display for AdapterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            AdapterKind::Discrete => "discrete",
            AdapterKind::Integrated => "integrated",
            AdapterKind::Other => "other",
            AdapterKind::Software => "software",
        })
    }
}

/// A GPU, as one driver offers it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Adapter {
    /// The name that its driver gives.
    pub name: String,
    /// What it is.
    pub kind: AdapterKind,
    /// `metal`, `vulkan` or `dx12`.
    pub backend: String,
    /// Whether it can compute in `f16`.
    pub has_f16: bool,
    /// The bytes of the largest tensor that it can take, as `f32`.
    pub max_tensor_bytes: u64,
}

/// The machine's adapters, from the one that is likely to be fastest.
pub fn adapters() -> Vec<Adapter> {
    all().iter().map(describe).collect()
}

pub fn describe(adapter: &wgpu::Adapter) -> Adapter {
    let (info, limits) = (adapter.get_info(), adapter.limits());
    let kind = match info.device_type {
        DeviceType::DiscreteGpu => AdapterKind::Discrete,
        DeviceType::IntegratedGpu => AdapterKind::Integrated,
        DeviceType::VirtualGpu | DeviceType::Other => AdapterKind::Other,
        DeviceType::Cpu => AdapterKind::Software,
    };
    Adapter {
        name: info.name,
        kind,
        backend: info.backend.to_string(),
        has_f16: adapter.features().contains(Features::SHADER_F16),
        // Shaders count elements in 32 bits, with room for a sign.
        max_tensor_bytes: limits
            .max_storage_buffer_binding_size
            .min(limits.max_buffer_size)
            .min(1 << 32),
    }
}

fn all() -> Vec<wgpu::Adapter> {
    let backends = if cfg!(target_vendor = "apple") {
        Backends::METAL
    } else {
        Backends::VULKAN | Backends::DX12
    };
    if !wgpu::Instance::enabled_backend_features().intersects(backends) {
        return Vec::new();
    }
    let descriptor = InstanceDescriptor::new_without_display_handle();
    let instance = wgpu::Instance::new(InstanceDescriptor {
        backends,
        flags: InstanceFlags::empty(),
        ..descriptor
    });
    let mut adapters = pollster::block_on(instance.enumerate_adapters(backends));
    adapters.sort_by_cached_key(|adapter| describe(adapter).kind);
    adapters
}

pub fn find(wanted: Option<&str>) -> Result<wgpu::Adapter> {
    let mut adapters = all();
    let names: Vec<String> = adapters
        .iter()
        .map(|adapter| adapter.get_info().name)
        .collect();
    Ok(adapters.swap_remove(position(&names, wanted)?))
}

pub fn position(names: &[String], wanted: Option<&str>) -> Result<usize> {
    if names.is_empty() {
        return Err(EvalError::new(
            "no GPU was found. Install your GPU's driver, with Vulkan or DirectX 12. On Debian and Ubuntu, the package \
             mesa-vulkan-drivers has those for AMD and Intel, and one in software",
        ));
    }
    let Some(wanted) = wanted else { return Ok(0) };
    let by_name = || {
        names
            .iter()
            .position(|name| name.to_lowercase().contains(&wanted.to_lowercase()))
    };
    let index = wanted
        .parse()
        .ok()
        .filter(|&index| index < names.len())
        .or_else(by_name);
    index.ok_or_else(|| {
        EvalError::new(format!(
            "there is no GPU {wanted:?}; this machine has {names:?}"
        ))
    })
}
