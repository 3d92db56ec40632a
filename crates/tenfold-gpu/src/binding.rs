//! Gives a blueprint its numbers. A shader may not read and write one buffer, so there are slots and no single arena.

use std::collections::BTreeSet;

use tenfold_lower::{BufferId, Place, lifetimes};
use tenfold_runtime::{Numbers, Work};

use crate::blueprint::Blueprint;
use crate::transfer::{Download, ELEMENT_BYTES, Upload};

/// What every device takes in one dispatch.
const MAX_WORKGROUPS: usize = 65_535;

/// Some of a step's workgroups.
pub struct Dispatch {
    pub step: usize,
    /// The contents of its uniform.
    pub words: Vec<u32>,
    pub workgroups: usize,
    pub label: String,
    pub work: Work,
}

pub struct Binding {
    pub uploads: Vec<Upload>,
    pub dispatches: Vec<Dispatch>,
    pub downloads: Vec<Download>,
    /// For each buffer that is no constant.
    pub slots: Vec<usize>,
    pub slot_lens: Vec<usize>,
}

impl Binding {
    pub fn new(blueprint: &Blueprint, numbers: &Numbers) -> Binding {
        let lowered = &blueprint.lowered;
        let lens = Vec::from_iter(lowered.buffers.iter().map(|buffer| numbers.of(buffer.len)));
        let upload = |(index, buffer): (usize, &tenfold_lower::Buffer)| {
            let Place::Input(input) = buffer.place else {
                return None;
            };
            let indices = blueprint
                .indices
                .iter()
                .find(|indices| indices.buffer.0 == index);
            Some(Upload {
                input,
                dtype: blueprint.input_types[input],
                len: lens[index],
                buffer: BufferId(index),
                indexed: indices.map(|indices| (numbers.of(indices.axis_size), indices.node)),
            })
        };
        let uploads = Vec::from_iter(lowered.buffers.iter().enumerate().filter_map(upload));
        let downloads = (lowered.outputs.iter())
            .map(|output| Download {
                dtype: output.dtype,
                shape: numbers.all(&output.shape),
                buffer: output.buffer,
            })
            .collect();
        let dispatches = (0..lowered.steps.len())
            .flat_map(|step| dispatches(blueprint, step, &lens, numbers))
            .collect();
        let mut binding = Binding {
            uploads,
            dispatches,
            downloads,
            slots: vec![0; lens.len()],
            slot_lens: Vec::new(),
        };
        binding.assign_slots(blueprint, &lens);
        binding
    }

    fn assign_slots(&mut self, blueprint: &Blueprint, lens: &[usize]) {
        let uploaded = self.uploads.iter().map(|upload| (0, upload.buffer));
        let steps = (1..).zip(&blueprint.shaders);
        let bound =
            steps.flat_map(|(time, step)| step.buffers.iter().map(move |&buffer| (time, buffer)));
        let downloaded = self
            .downloads
            .iter()
            .map(|download| (blueprint.shaders.len() + 1, download.buffer));
        let touches = uploaded
            .chain(bound)
            .chain(downloaded)
            .filter(|(_, buffer)| blueprint.constants[buffer.0].is_none());

        // At one time, what starts comes before what ends.
        let mut events = Vec::new();
        for (buffer, lifetime) in lifetimes(lens.len(), touches, &[]).into_iter().enumerate() {
            events.extend(
                lifetime
                    .into_iter()
                    .flat_map(|own| [(own.first, false, buffer), (own.last, true, buffer)]),
            );
        }
        events.sort_unstable();
        let mut free = BTreeSet::new();
        for (_, is_end, buffer) in events {
            if is_end {
                free.insert((self.slot_lens[self.slots[buffer]], self.slots[buffer]));
            } else {
                self.slots[buffer] = take_slot(lens[buffer], &mut free, &mut self.slot_lens);
            }
        }
    }
}

/// The smallest free slot that is large enough. Failing that, the largest one grows.
fn take_slot(len: usize, free: &mut BTreeSet<(usize, usize)>, slot_lens: &mut Vec<usize>) -> usize {
    let Some(&found @ (_, slot)) = free.range((len, 0)..).next().or(free.last()) else {
        slot_lens.push(len);
        return slot_lens.len() - 1;
    };
    free.remove(&found);
    slot_lens[slot] = slot_lens[slot].max(len);
    slot
}

/// Cuts a step into pieces that a device takes, and that are short unless they are one workgroup.
fn dispatches(
    blueprint: &Blueprint,
    step: usize,
    lens: &[usize],
    numbers: &Numbers,
) -> Vec<Dispatch> {
    let shader = &blueprint.shaders[step];
    let all = numbers.of(shader.workgroups);
    let flops = numbers.of(shader.flops) as u64;
    let bytes = shader
        .buffers
        .iter()
        .map(|buffer| (ELEMENT_BYTES * lens[buffer.0]) as u64)
        .sum();
    let shape = numbers.all(&blueprint.lowered.steps[step].output.shape);
    let count = flops.div_ceil(blueprint.device.max_flops_at_once()).max(1) as usize;
    let size = all.div_ceil(count).min(MAX_WORKGROUPS);
    let piece = |first: usize| {
        let workgroups = size.min(all - first);
        let share = |whole: u64| (whole as f64 * workgroups as f64 / all as f64) as u64;
        let mut words = Vec::from_iter(shader.words.iter().map(|&word| numbers.of(word) as u32));
        words[0] = first as u32;
        let label = format!("{} {shape:?}{}", shader.name, shader.detail);
        Dispatch {
            step,
            words,
            workgroups,
            label,
            work: Work {
                flops: share(flops),
                bytes: share(bytes),
            },
        }
    };
    (0..all).step_by(size).map(piece).collect()
}
