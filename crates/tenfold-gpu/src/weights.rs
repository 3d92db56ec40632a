//! Constants on the device. Each is uploaded once, for all plans and all threads.

use std::collections::HashMap;
use std::sync::Mutex;

use tenfold_ir::{Op, RunContext};
use tenfold_tensor::{Shape, Tensor, WeakTensor};

use crate::device::{Device, lock};
use crate::view::Element;
use crate::{Result, transfer};

#[derive(Default)]
pub struct WeightCache(Mutex<HashMap<(WeakTensor, Shape, Element), wgpu::Buffer>>);

impl WeightCache {
    /// A buffer that holds a tensor with its axes in `order`.
    pub fn get_or_upload(
        &self,
        device: &Device,
        (tensor, order, element): (&Tensor, &[usize], Element),
        cx: &RunContext,
    ) -> Result<wgpu::Buffer> {
        let (mut buffers, key) = (lock(&self.0), (tensor.downgrade(), order.into(), element));
        if let Some(buffer) = buffers.get(&key) {
            return Ok(buffer.clone());
        }
        let mut stored = transfer::cast(tensor.clone(), element.dtype(), cx)?;
        if !order
            .iter()
            .filter(|&&axis| tensor.shape()[axis] > 1)
            .is_sorted()
        {
            stored = transfer::apply(
                Op::Transpose {
                    perm: Some(order.into()),
                },
                stored,
                cx,
            )?;
        }
        let buffer = device.buffer_of(stored.bytes(), wgpu::BufferUsages::STORAGE)?;
        tensor.release_pages();
        buffers.insert(key, buffer.clone());
        Ok(buffer)
    }

    /// Drops what was uploaded from tensors that are gone. The plans that use it keep it alive.
    pub fn forget_unused(&self) {
        lock(&self.0).retain(|(tensor, ..), _| tensor.is_alive());
    }
}
