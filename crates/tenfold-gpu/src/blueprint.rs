//! A lowered partition with its pipelines and its constants on the device. It serves a whole class of sizes.

use std::sync::Arc;

use tenfold_ir::{NodeId, Op, RunContext};
use tenfold_lower::{BufferId, Lowered, Order, Place, Result, StoredConstant, WeightCache};
use tenfold_runtime::{Partition, Size};
use tenfold_tensor::DType;

use crate::device::{Device, Pipeline};
use crate::kernel::Kernel;
use crate::lower::Indices;
use crate::shader::Binding;
use crate::{chains, transfer};

/// Constants on the device, each in some order and type.
pub type Weights = WeightCache<(Order, DType)>;

pub struct Blueprint {
    pub device: Arc<Device>,
    pub lowered: Lowered<Kernel>,
    /// One for each step.
    pub shaders: Vec<CompiledStep>,
    /// For each buffer that a shader reads and that is a constant.
    pub constants: Vec<Option<Arc<wgpu::Buffer>>>,
    /// The type of each of the partition's inputs.
    pub input_types: Vec<DType>,
    pub indices: Vec<Indices>,
    /// The partition's first and last nodes.
    pub ends: [NodeId; 2],
}

pub struct CompiledStep {
    pub pipeline: Arc<Pipeline>,
    /// The contents of its uniform.
    pub words: Vec<Size>,
    /// What it reads, and then what it writes.
    pub buffers: Vec<BufferId>,
    pub workgroups: Size,
    pub flops: Size,
    pub name: &'static str,
    pub detail: String,
}

impl Blueprint {
    pub fn new(
        partition: &Partition<'_>,
        device: &Arc<Device>,
        weights: &Weights,
        cx: &RunContext,
    ) -> Result<Blueprint> {
        let (lowered, indices) = crate::lower::lower(partition, device, cx)?;
        let mut shaders = Vec::new();
        let mut constants = vec![None; lowered.buffers.len()];
        for step in &lowered.steps {
            cx.check()?;
            let Kernel {
                name,
                detail,
                shader,
                workgroups,
                flops,
                is_in_quads,
                ..
            } = chains::complete(step);
            let output = Binding::of(&step.output, is_in_quads);
            for read in &shader.reads {
                if let Place::Constant(index) = lowered.buffers[read.buffer.0].place {
                    constants[read.buffer.0] = Some(upload(
                        device,
                        weights,
                        &lowered.constants[index],
                        read.dtype,
                        cx,
                    )?);
                }
            }
            let pipeline = device.pipeline(&shader.source(output))?;
            let buffers = shader
                .reads
                .iter()
                .chain([&output])
                .map(|binding| binding.buffer)
                .collect();
            shaders.push(CompiledStep {
                pipeline,
                words: shader.words,
                buffers,
                workgroups,
                flops,
                name,
                detail,
            });
        }
        Ok(Blueprint {
            device: device.clone(),
            lowered,
            shaders,
            constants,
            input_types: partition
                .inputs
                .iter()
                .map(|&id| partition.trace[id].dtype)
                .collect(),
            indices,
            ends: [0, partition.nodes.len() - 1].map(|index| partition.nodes[index].source),
        })
    }
}

fn upload(
    device: &Device,
    weights: &Weights,
    constant: &StoredConstant,
    dtype: DType,
    cx: &RunContext,
) -> Result<Arc<wgpu::Buffer>> {
    let StoredConstant { tensor, order } = constant;
    weights.get_or_pack(tensor, (order.clone(), dtype), || {
        let mut stored = transfer::cast(tensor.clone(), dtype, cx)?;
        if !order
            .iter()
            .filter(|&&axis| tensor.shape()[axis] > 1)
            .is_sorted()
        {
            stored = transfer::apply(
                Op::Transpose {
                    perm: Some(order.to_vec()),
                },
                stored,
                cx,
            )?;
        }
        device.buffer_of(stored.bytes(), wgpu::BufferUsages::STORAGE)
    })
}
