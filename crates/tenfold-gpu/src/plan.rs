//! A compiled partition: copies in, a list of dispatches, and copies out. Long work is submitted in parts.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tenfold_ir::RunContext;
use tenfold_lower::BufferId;
use tenfold_runtime::{Call, EvalError, Numbers, Plan, SizeNames, Work};
use tenfold_tensor::Tensor;
use wgpu::{BufferUsages, MapMode};

use crate::binding::{Binding, Dispatch};
use crate::blueprint::Blueprint;
use crate::device::{Device, lock};
use crate::stopwatch::Stopwatch;
use crate::transfer::ELEMENT_BYTES;
use crate::waiting::Submission;
use crate::{Result, WaitType};

/// No device needs the offset of a uniform to be aligned to more.
const UNIFORM_ALIGNMENT: usize = 256;
/// What a device clears to stay awake.
const IDLE_BYTES: usize = 4 << 20;

pub struct GpuPlan {
    device: Arc<Device>,
    blueprint: Arc<Blueprint>,
    binding: Binding,
    /// For each dispatch, its bytes of `uniforms`.
    uniform_ranges: Vec<Range<usize>>,
    uniforms: wgpu::Buffer,
    /// The dispatches of each submission. A run that passes its limits submits no more.
    parts: Vec<Range<usize>>,
    wait_type: WaitType,
    /// One for each caller that has run the plan at the same time as the others.
    spare_arenas: Mutex<Vec<Arena>>,
}

/// What one run writes to.
struct Arena {
    slots: Vec<wgpu::Buffer>,
    bindings: Vec<wgpu::BindGroup>,
    /// Mapped between runs.
    uploads: Vec<wgpu::Buffer>,
    downloads: Vec<wgpu::Buffer>,
    idle: Option<wgpu::Buffer>,
    /// The first part of the next run, which was recorded while the device was busy with the last one.
    first_part: Option<wgpu::CommandBuffer>,
}

fn parts(dispatches: &[Dispatch], max_flops: u64) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut flops = 0;
    for (index, dispatch) in dispatches.iter().enumerate() {
        if index > start && flops + dispatch.work.flops > max_flops {
            parts.push(start..index);
            start = index;
            flops = 0;
        }
        flops += dispatch.work.flops;
    }
    parts.push(start..dispatches.len());
    parts
}

impl GpuPlan {
    pub fn new(
        blueprint: Arc<Blueprint>,
        numbers: &Numbers,
        wait_type: WaitType,
    ) -> Result<GpuPlan> {
        let device = blueprint.device.clone();
        let binding = Binding::new(&blueprint, numbers);
        let mut uniform_ranges = Vec::new();
        let mut uniforms = Vec::new();
        for dispatch in &binding.dispatches {
            let start = uniforms.len();
            uniforms.extend(dispatch.words.iter().flat_map(|word| word.to_le_bytes()));
            uniforms.resize(uniforms.len().next_multiple_of(UNIFORM_ALIGNMENT), 0);
            uniform_ranges.push(start..uniforms.len());
        }
        uniforms.resize(uniforms.len().max(UNIFORM_ALIGNMENT), 0);
        Ok(GpuPlan {
            uniforms: device.buffer_of(&uniforms, BufferUsages::UNIFORM)?,
            parts: parts(&binding.dispatches, device.max_flops_at_once()),
            device,
            blueprint,
            binding,
            uniform_ranges,
            wait_type,
            spare_arenas: Mutex::default(),
        })
    }

    fn buffer<'a>(&'a self, slots: &'a [wgpu::Buffer], buffer: BufferId) -> &'a wgpu::Buffer {
        let constant = self.blueprint.constants[buffer.0].as_deref();
        constant.unwrap_or_else(|| &slots[self.binding.slots[buffer.0]])
    }

    fn bind_group(&self, dispatch: usize, slots: &[wgpu::Buffer]) -> wgpu::BindGroup {
        let shader = &self.blueprint.shaders[self.binding.dispatches[dispatch].step];
        let bytes = &self.uniform_ranges[dispatch];
        let sizes = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &self.uniforms,
            offset: bytes.start as u64,
            size: wgpu::BufferSize::new(bytes.len() as u64),
        });
        let tensors = shader
            .buffers
            .iter()
            .map(|&buffer| self.buffer(slots, buffer).as_entire_binding());
        let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
        let entries = Vec::from_iter((0..).zip([sizes].into_iter().chain(tensors)).map(entry));
        let descriptor = wgpu::BindGroupDescriptor {
            label: None,
            layout: &shader.pipeline.layout,
            entries: &entries,
        };
        self.device.raw.create_bind_group(&descriptor)
    }

    fn new_arena(&self) -> Arena {
        let Binding {
            uploads,
            downloads,
            dispatches,
            slot_lens,
            ..
        } = &self.binding;
        let device = &self.device;
        let for_slots = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let for_uploads = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
        let for_downloads = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let slots = Vec::from_iter(
            slot_lens
                .iter()
                .map(|len| device.buffer(ELEMENT_BYTES * len, for_slots, false)),
        );
        let is_aggressive = self.wait_type == WaitType::Aggressive;
        Arena {
            bindings: (0..dispatches.len())
                .map(|dispatch| self.bind_group(dispatch, &slots))
                .collect(),
            uploads: uploads
                .iter()
                .map(|own| device.buffer(ELEMENT_BYTES * own.len, for_uploads, true))
                .collect(),
            downloads: downloads
                .iter()
                .map(|own| device.buffer(own.bytes(), for_downloads, false))
                .collect(),
            idle: is_aggressive.then(|| device.buffer(IDLE_BYTES, BufferUsages::COPY_DST, false)),
            first_part: None,
            slots,
        }
    }

    fn record(&self, commands: impl FnOnce(&mut wgpu::CommandEncoder)) -> wgpu::CommandBuffer {
        let mut encoder = self.device.raw.create_command_encoder(&Default::default());
        commands(&mut encoder);
        encoder.finish()
    }

    fn copy_in(&self, arena: &Arena, encoder: &mut wgpu::CommandEncoder) {
        for (upload, staging) in self.binding.uploads.iter().zip(&arena.uploads) {
            encoder.copy_buffer_to_buffer(
                staging,
                0,
                self.buffer(&arena.slots, upload.buffer),
                0,
                staging.size(),
            );
        }
    }

    fn copy_out(&self, arena: &Arena, encoder: &mut wgpu::CommandEncoder) {
        for (download, staging) in self.binding.downloads.iter().zip(&arena.downloads) {
            let source = self.buffer(&arena.slots, download.buffer);
            encoder.copy_buffer_to_buffer(source, 0, staging, 0, staging.size());
        }
    }

    fn dispatch(&self, dispatches: Range<usize>, arena: &Arena, mut pass: wgpu::ComputePass<'_>) {
        for index in dispatches {
            let step = self.binding.dispatches[index].step;
            pass.set_pipeline(&self.blueprint.shaders[step].pipeline.raw);
            pass.set_bind_group(0, &arena.bindings[index], &[]);
            pass.dispatch_workgroups(self.binding.dispatches[index].workgroups as u32, 1, 1);
        }
    }

    fn record_part(&self, index: usize, arena: &Arena) -> wgpu::CommandBuffer {
        self.record(|encoder| {
            if index == 0 {
                self.copy_in(arena, encoder);
            }
            self.dispatch(
                self.parts[index].clone(),
                arena,
                encoder.begin_compute_pass(&Default::default()),
            );
            if index + 1 == self.parts.len() {
                self.copy_out(arena, encoder);
            }
        })
    }

    fn write_inputs(&self, call: &Call<'_>, arena: &Arena) -> Result<()> {
        for (upload, staging) in self.binding.uploads.iter().zip(&arena.uploads) {
            let bytes = upload.encode(call.input(upload.input), call.context());
            let locate = |error| {
                upload
                    .indexed
                    .into_iter()
                    .fold(error, |error: EvalError, (_, node)| {
                        error.at(call.describe(node))
                    })
            };
            self.device.fill(staging, &bytes.map_err(locate)?)?;
        }
        Ok(())
    }

    /// Submits a run's last work, after which the host gets the arena's staging buffers back.
    fn submit_last(&self, work: wgpu::CommandBuffer, arena: &Arena) -> Result<Submission<'_>> {
        let uploads = arena.uploads.iter().map(|buffer| (buffer, MapMode::Write));
        let downloads = arena.downloads.iter().map(|buffer| (buffer, MapMode::Read));
        Submission::new(
            &self.device,
            work,
            &Vec::from_iter(uploads.chain(downloads)),
        )
    }

    fn read_outputs(
        &self,
        arena: &Arena,
        cx: &RunContext,
        outputs: &mut Vec<Tensor>,
    ) -> Result<()> {
        if let Some(idle) = &arena.idle {
            self.device
                .submit(self.record(|encoder| encoder.clear_buffer(idle, 0, None)))?;
        }
        for (download, staging) in self.binding.downloads.iter().zip(&arena.downloads) {
            outputs.push(
                self.device
                    .read(staging, |bytes| download.decode(bytes, cx))?,
            );
        }
        Ok(())
    }

    fn run_in_parts(
        &self,
        call: &Call<'_>,
        arena: &mut Arena,
        outputs: &mut Vec<Tensor>,
    ) -> Result<()> {
        let cx = call.context();
        self.write_inputs(call, arena)?;
        let mut work = arena
            .first_part
            .take()
            .unwrap_or_else(|| self.record_part(0, arena));
        for next in 1..self.parts.len() {
            let submission = Submission::new(&self.device, work, &[])?;
            work = self.record_part(next, arena);
            submission.wait(self.wait_type, cx)?;
            cx.check()?;
        }
        let submission = self.submit_last(work, arena)?;
        arena.first_part = Some(self.record_part(0, arena));
        submission.wait(self.wait_type, cx)?;
        self.read_outputs(arena, cx, outputs)
    }

    fn time_dispatch(
        &self,
        index: usize,
        arena: &Arena,
        clock: Option<&Stopwatch>,
        cx: &RunContext,
    ) -> Result<Duration> {
        let work = self.record(|encoder| {
            let descriptor = wgpu::ComputePassDescriptor {
                label: None,
                timestamp_writes: clock.map(Stopwatch::around_pass),
            };
            self.dispatch(
                index..index + 1,
                arena,
                encoder.begin_compute_pass(&descriptor),
            );
            clock.inspect(|clock| clock.after_pass(encoder));
        });
        let started = Instant::now();
        let reading = clock.map(|clock| (&clock.reading, MapMode::Read));
        Submission::new(&self.device, work, reading.as_slice())?.wait(self.wait_type, cx)?;
        clock.map_or(Ok(started.elapsed()), |clock| clock.elapsed(&self.device))
    }

    /// Submits each dispatch by itself, so that it can be timed.
    fn run_in_steps(
        &self,
        call: &mut Call<'_>,
        arena: &Arena,
        outputs: &mut Vec<Tensor>,
    ) -> Result<()> {
        let binding = &self.binding;
        let cx = call.context();
        let copied = |bytes: usize| Work {
            flops: 0,
            bytes: bytes as u64,
        };

        let started = Instant::now();
        self.write_inputs(call, arena)?;
        let work = self.record(|encoder| self.copy_in(arena, encoder));
        Submission::new(&self.device, work, &[])?.wait(self.wait_type, cx)?;
        let uploaded = binding
            .uploads
            .iter()
            .map(|upload| ELEMENT_BYTES * upload.len)
            .sum();
        call.record(
            self.blueprint.ends[0],
            "upload",
            started.elapsed(),
            copied(uploaded),
        );

        let clock = Stopwatch::new(&self.device);
        for (index, dispatch) in binding.dispatches.iter().enumerate() {
            let time = self.time_dispatch(index, arena, clock.as_ref(), cx)?;
            let node = self.blueprint.lowered.steps[dispatch.step].node;
            call.record(node, &dispatch.label, time, dispatch.work);
        }

        let started = Instant::now();
        self.submit_last(self.record(|encoder| self.copy_out(arena, encoder)), arena)?
            .wait(self.wait_type, cx)?;
        self.read_outputs(arena, cx, outputs)?;
        let downloaded = binding
            .downloads
            .iter()
            .map(|download| download.bytes())
            .sum();
        call.record(
            self.blueprint.ends[1],
            "download",
            started.elapsed(),
            copied(downloaded),
        );
        Ok(())
    }
}

impl Plan for GpuPlan {
    fn run(&self, call: &mut Call<'_>, outputs: &mut Vec<Tensor>) -> Result<()> {
        let _reservation = call.context().reserve(self.bytes())?;
        let spare = lock(&self.spare_arenas).pop();
        let mut arena = spare.map_or_else(|| self.device.guard(|| Ok(self.new_arena())), Ok)?;
        // After an error, nothing is known of which buffers are mapped, so the arena is dropped.
        self.device.guard(|| match call.is_profiling() {
            true => self.run_in_steps(call, &arena, outputs),
            false => self.run_in_parts(call, &mut arena, outputs),
        })?;
        lock(&self.spare_arenas).push(arena);
        Ok(())
    }

    fn bytes(&self) -> usize {
        let Binding {
            slot_lens,
            uploads,
            downloads,
            ..
        } = &self.binding;
        let lens = slot_lens
            .iter()
            .chain(uploads.iter().map(|upload| &upload.len));
        ELEMENT_BYTES * lens.sum::<usize>()
            + downloads
                .iter()
                .map(|download| download.bytes())
                .sum::<usize>()
    }

    fn resized(&self, numbers: &Numbers, _: &RunContext) -> Result<Option<Box<dyn Plan>>> {
        Ok(Some(Box::new(GpuPlan::new(
            self.blueprint.clone(),
            numbers,
            self.wait_type,
        )?)))
    }

    fn describe(&self, names: &SizeNames<'_>) -> String {
        self.blueprint.lowered.describe(names)
    }
}
