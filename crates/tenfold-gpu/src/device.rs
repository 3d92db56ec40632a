//! An open device, its pipelines and its faults.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tenfold_runtime::EvalError;
use wgpu::{BufferBindingType, BufferUsages, ErrorFilter, Features};

use crate::shader::{Source, THREADS};
use crate::{Adapter, AdapterKind, GpuOptions, Result, adapters};

/// Past this many, the pipelines that no plan holds are dropped.
const MAX_PIPELINES: usize = 2048;

/// What Vulkan, Metal and DirectX all promise.
pub const MIN_WORKGROUP_BYTES: usize = 16 << 10;

pub struct Device {
    pub raw: wgpu::Device,
    pub queue: wgpu::Queue,
    pub adapter: Adapter,
    /// Whether products hold their weights in `f16`.
    pub uses_halves: bool,
    /// How many tensors one shader may read and write.
    pub max_bindings: usize,
    /// The memory that a workgroup's threads share, in bytes.
    pub workgroup_bytes: usize,
    pub counts: Counts,
    pipelines: Mutex<HashMap<String, Arc<Pipeline>>>,
    lost: Arc<OnceLock<String>>,
    last_fault: Mutex<Option<EvalError>>,
}

/// What has been asked of a device so far.
#[derive(Debug, Default)]
pub struct Counts {
    pub buffers: AtomicUsize,
    pub pipelines: AtomicUsize,
    pub submissions: AtomicUsize,
    /// The times that a thread slept in the driver.
    pub sleeps: AtomicUsize,
}

pub struct Pipeline {
    pub raw: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn check_workgroups(name: &str, limits: &wgpu::Limits) -> Result<()> {
    let threads = limits
        .max_compute_invocations_per_workgroup
        .min(limits.max_compute_workgroup_size_x) as usize;
    let bytes = limits.max_compute_workgroup_storage_size as usize;
    if threads >= THREADS && bytes >= MIN_WORKGROUP_BYTES {
        return Ok(());
    }
    Err(EvalError::new(format!(
        "the GPU {name:?} is too small: its workgroups have {threads} threads and {bytes} bytes, \
         and the kernels need {THREADS} and {MIN_WORKGROUP_BYTES}"
    )))
}

impl Device {
    pub fn open(options: &GpuOptions) -> Result<Device> {
        let found = adapters::find(options.device())?;
        let (adapter, limits) = (adapters::describe(&found), found.limits());
        let uses_halves = adapter.has_f16 && options.is_precision_loss_allowed();
        let max_bindings = limits.max_storage_buffers_per_shader_stage.min(16) as usize;
        let workgroup_bytes = limits.max_compute_workgroup_storage_size as usize;
        check_workgroups(&adapter.name, &limits)?;
        let mut required_features = found.features() & Features::TIMESTAMP_QUERY;
        required_features.set(Features::SHADER_F16, uses_halves);
        let descriptor = wgpu::DeviceDescriptor {
            required_features,
            required_limits: limits,
            ..Default::default()
        };
        let (raw, queue) =
            pollster::block_on(found.request_device(&descriptor)).map_err(|error| {
                EvalError::new(format!(
                    "the GPU {:?} cannot be opened: {error}",
                    adapter.name
                ))
            })?;

        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        raw.set_device_lost_callback(move |reason, message| {
            _ = on_loss.set(format!("{reason:?} {message}"))
        });
        // By default, an error outside `guard` would panic.
        raw.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            _ = on_error.set(error.to_string())
        }));
        let (counts, pipelines, last_fault) = Default::default();
        Ok(Device {
            raw,
            queue,
            adapter,
            uses_halves,
            max_bindings,
            workgroup_bytes,
            counts,
            pipelines,
            lost,
            last_fault,
        })
    }

    /// The elements of the largest tensor that it can take.
    pub fn max_len(&self) -> usize {
        (self.adapter.max_tensor_bytes / 4) as usize
    }

    /// The operations of one submission, which nothing can stop. They take such a device some hundredths of a second.
    pub fn max_flops_at_once(&self) -> u64 {
        match self.adapter.kind {
            AdapterKind::Discrete => 1 << 37,
            AdapterKind::Integrated | AdapterKind::Other => 1 << 34,
            AdapterKind::Software => 1 << 28,
        }
    }

    pub fn last_fault(&self) -> Option<EvalError> {
        lock(&self.last_fault).clone()
    }

    /// Notes that the device, not the model, is at fault.
    pub fn fault(&self, cause: impl std::fmt::Display) -> EvalError {
        let error = EvalError::new(match self.lost.get() {
            Some(loss) => format!("the GPU {:?} was lost: {}", self.adapter.name, loss.trim()),
            None => format!("the GPU {:?} failed: {cause}", self.adapter.name),
        });
        lock(&self.last_fault).insert(error).clone()
    }

    /// Turns what the device reports during `work` into an error.
    pub fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let filters = [
            ErrorFilter::Validation,
            ErrorFilter::Internal,
            ErrorFilter::OutOfMemory,
        ];
        let scopes = filters.map(|filter| self.raw.push_error_scope(filter));
        let result = work();
        // Running out of memory comes first, since what uses the missing buffer is then invalid too.
        let errors: Vec<_> = scopes
            .into_iter()
            .rev()
            .filter_map(|scope| pollster::block_on(scope.pop()))
            .collect();
        match errors.first() {
            Some(wgpu::Error::OutOfMemory { .. }) => Err(self.fault("it is out of memory")),
            Some(error) => Err(self.fault(error)),
            None if self.lost.get().is_some() => Err(self.fault("it is lost")),
            None => result,
        }
    }

    /// Makes a call in which wgpu panics on a driver's error, as it does in `poll`. The device then counts as lost.
    pub fn survive<T>(&self, call: impl FnOnce() -> T) -> Result<T> {
        catch_unwind(AssertUnwindSafe(call)).map_err(|panic| {
            let cause = panic
                .downcast_ref::<String>()
                .map_or("its driver failed", String::as_str);
            _ = self.lost.set(cause.into());
            self.fault(cause)
        })
    }

    pub fn buffer(&self, bytes: usize, usage: BufferUsages, is_mapped: bool) -> wgpu::Buffer {
        self.counts.buffers.fetch_add(1, Relaxed);
        let size = (bytes as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        self.raw.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: is_mapped,
        })
    }

    /// Writes to the start of a mapped buffer, and hands that to the device.
    pub fn fill(&self, buffer: &wgpu::Buffer, bytes: &[u8]) -> Result<()> {
        let mut mapped = buffer
            .get_mapped_range_mut(..)
            .map_err(|error| self.fault(error))?;
        mapped.slice(..bytes.len()).copy_from_slice(bytes);
        drop(mapped);
        buffer.unmap();
        Ok(())
    }

    /// Reads a mapped buffer, and hands it back to the device.
    pub fn read<T>(
        &self,
        buffer: &wgpu::Buffer,
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let decoded = decode(
            &buffer
                .get_mapped_range(..)
                .map_err(|error| self.fault(error))?,
        )?;
        buffer.unmap();
        Ok(decoded)
    }

    pub fn buffer_of(&self, bytes: &[u8], usage: BufferUsages) -> Result<wgpu::Buffer> {
        self.guard(|| {
            let buffer = self.buffer(bytes.len(), usage, true);
            self.fill(&buffer, bytes)?;
            // Frees the staging copy now, so that a model's weights are never held twice.
            if bytes.len() > 1 << 20 {
                self.queue.submit([]);
            }
            Ok(buffer)
        })
    }

    pub fn submit(&self, work: wgpu::CommandBuffer) -> Result<wgpu::SubmissionIndex> {
        self.counts.submissions.fetch_add(1, Relaxed);
        self.queue
            .submit([work])
            .ok_or_else(|| self.fault("it refused the work"))
    }

    /// Sizes are not part of a shader's text, so one pipeline serves all shapes.
    pub fn pipeline(&self, source: &Source) -> Result<Arc<Pipeline>> {
        let mut pipelines = lock(&self.pipelines);
        if let Some(pipeline) = pipelines.get(&source.text) {
            return Ok(pipeline.clone());
        }
        let pipeline = Arc::new(self.guard(|| Ok(self.compile(source)))?);
        if pipelines.len() >= MAX_PIPELINES {
            pipelines.retain(|_, pipeline| Arc::strong_count(pipeline) > 1);
        }
        pipelines.insert(source.text.clone(), pipeline.clone());
        Ok(pipeline)
    }

    fn compile(&self, source: &Source) -> Pipeline {
        self.counts.pipelines.fetch_add(1, Relaxed);
        let storage =
            |read_only, count| std::iter::repeat_n(BufferBindingType::Storage { read_only }, count);
        let types = [BufferBindingType::Uniform]
            .into_iter()
            .chain(storage(true, source.reads));
        let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries: Vec<_> = (0..)
            .zip(types.chain(storage(false, source.writes)))
            .map(entry)
            .collect();
        let layout = self
            .raw
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &entries,
            });
        let whole = wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&layout)],
            ..Default::default()
        };
        let module = wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.text.as_str().into()),
        };
        let raw = self
            .raw
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&self.raw.create_pipeline_layout(&whole)),
                module: &self.raw.create_shader_module(module),
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            });
        Pipeline { raw, layout }
    }
}
