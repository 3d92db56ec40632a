//! Gives a plan's buffers their slots. A shader may not read and write one slot, so there is no single arena.

use std::collections::BTreeSet;

use tenfold_ir::NodeId;
use tenfold_runtime::Work;

use super::step::Step;
use crate::shader::Source;
use crate::transfer::{Download, Upload};
use crate::view::BufferId;

/// What every device takes in one dispatch.
const MAX_WORKGROUPS: usize = 65_535;

#[derive(Default)]
pub struct Buffer {
    pub len: usize,
    pub constant: Option<wgpu::Buffer>,
    /// The last step that writes it.
    pub writer: Option<usize>,
    /// Whether a step loads it, or it is downloaded.
    pub is_read: bool,
    /// The reads by nodes that are not lowered yet.
    pub awaited: usize,
}

pub enum Place {
    Slot(usize),
    Constant(wgpu::Buffer),
}

#[derive(Clone)]
pub struct Dispatch {
    pub source: Source,
    /// The contents of its uniform.
    pub words: Vec<u32>,
    pub buffers: Vec<BufferId>,
    pub workgroups: usize,
    pub node: NodeId,
    pub label: String,
    pub work: Work,
}

impl Dispatch {
    /// Cuts it into pieces that a device takes, each with at most `max_flops` unless it is one workgroup.
    fn pieces(self, max_flops: u64) -> impl Iterator<Item = Dispatch> {
        let count = self.work.flops.div_ceil(max_flops).max(1) as usize;
        let size = self.workgroups.div_ceil(count).min(MAX_WORKGROUPS);
        (0..self.workgroups).step_by(size).map(move |first| {
            let workgroups = size.min(self.workgroups - first);
            let share =
                |whole: u64| (whole as f64 * workgroups as f64 / self.workgroups as f64) as u64;
            let work = Work {
                flops: share(self.work.flops),
                bytes: share(self.work.bytes),
            };
            let mut piece = Dispatch {
                workgroups,
                work,
                ..self.clone()
            };
            piece.words[0] = first as u32;
            piece
        })
    }
}

pub struct Lowered {
    pub uploads: Vec<Upload>,
    pub dispatches: Vec<Dispatch>,
    pub downloads: Vec<Download>,
    /// For each buffer.
    pub places: Vec<Place>,
    pub slot_lens: Vec<usize>,
    /// The partition's first and last nodes.
    pub ends: [NodeId; 2],
}

pub fn place(
    buffers: Vec<Buffer>,
    steps: Vec<Step>,
    uploads: Vec<Upload>,
    downloads: Vec<Download>,
    ends: [NodeId; 2],
    max_flops: u64,
) -> Lowered {
    let whole = steps
        .into_iter()
        .filter_map(|step| dispatch(step, &buffers));
    let dispatches: Vec<Dispatch> = whole
        .flat_map(|dispatch| dispatch.pieces(max_flops))
        .collect();
    let (uploaded, downloaded): (Vec<_>, Vec<_>) = (
        uploads.iter().map(|own| own.buffer).collect(),
        downloads.iter().map(|own| own.buffer).collect(),
    );
    let uses: Vec<&Vec<BufferId>> = [&uploaded]
        .into_iter()
        .chain(dispatches.iter().map(|own| &own.buffers))
        .chain([&downloaded])
        .collect();
    let mut last_uses = vec![0; buffers.len()];
    for (time, used) in uses.iter().enumerate() {
        used.iter().for_each(|buffer| last_uses[buffer.0] = time);
    }

    let (mut slots, mut slot_lens, mut free) =
        (vec![None; buffers.len()], Vec::new(), BTreeSet::new());
    for (time, used) in uses.iter().enumerate() {
        let used = || {
            used.iter()
                .map(|buffer| buffer.0)
                .filter(|&buffer| buffers[buffer].constant.is_none())
        };
        for buffer in used() {
            slots[buffer]
                .get_or_insert_with(|| take_slot(buffers[buffer].len, &mut free, &mut slot_lens));
        }
        let finished = used()
            .filter(|&buffer| last_uses[buffer] == time)
            .filter_map(|buffer| slots[buffer]);
        free.extend(finished.map(|slot| (slot_lens[slot], slot)));
    }
    // A buffer without a slot lives only in a chain's variable.
    let place = |(buffer, slot): (Buffer, Option<usize>)| {
        buffer
            .constant
            .map_or(Place::Slot(slot.unwrap_or(0)), Place::Constant)
    };
    Lowered {
        uploads,
        dispatches,
        downloads,
        places: buffers.into_iter().zip(slots).map(place).collect(),
        slot_lens,
        ends,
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

/// `None` if nothing reads the step's results.
fn dispatch(mut step: Step, buffers: &[Buffer]) -> Option<Dispatch> {
    let written = Some(step.close(|buffer| buffers[buffer.0].is_read))
        .filter(|written| !written.is_empty())?;
    let Step {
        kernel,
        node,
        shape,
        ..
    } = step;
    let source = kernel.shader.source(&written);
    let bound: Vec<BufferId> = kernel
        .shader
        .reads
        .iter()
        .chain(&written)
        .map(|own| own.buffer)
        .collect();
    let work = Work {
        flops: kernel.flops as u64,
        bytes: bound
            .iter()
            .map(|buffer| 4 * buffers[buffer.0].len as u64)
            .sum(),
    };
    let (words, label) = (
        kernel.shader.words,
        format!("{} {shape:?}{}", kernel.name, kernel.detail),
    );
    Some(Dispatch {
        source,
        words,
        buffers: bound,
        workgroups: kernel.workgroups,
        node,
        label,
        work,
    })
}
