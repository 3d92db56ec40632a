//! A device, as lowering sees it.

use std::sync::Arc;

use tenfold_ir::NodeId;
use tenfold_lower::{BufferId, ChainLimit, Function, Node, Result, Target, View};
use tenfold_runtime::Size;
use tenfold_tensor::DType;

use super::remap::{Table, remap};
use crate::device::Device;
use crate::kernel::Kernel;
use crate::{functions, transfer};

pub type Builder<'a> = tenfold_lower::Builder<'a, GpuTarget>;
pub type Role = tenfold_lower::Role<GpuTarget>;
pub type Tail<'a> = tenfold_lower::Tail<'a, GpuTarget>;

const MAX_FUNCTIONS: usize = 32;
/// The output, and what a kernel reads with its own part of the chain: at most a norm's input, statistics, scale and bias.
const ANCHOR_BINDINGS: usize = 6;

/// An input that picks from an axis. It is checked as it is uploaded, since a shader could not report a wrong index.
pub struct Indices {
    pub buffer: BufferId,
    pub axis_size: Size,
    pub node: NodeId,
}

pub struct GpuTarget {
    pub device: Arc<Device>,
    pub indices: Vec<Indices>,
    pub role: fn(Node<'_>, &Device) -> Option<Role>,
}

impl Target for GpuTarget {
    type Kernel = Kernel;

    fn stored_as(dtype: DType) -> DType {
        transfer::stored_as(dtype)
    }

    fn has(function: Function) -> bool {
        functions::code(function).is_some()
    }

    fn role(&self, node: Node<'_>) -> Option<Role> {
        (self.role)(node, &self.device)
    }

    fn chain_limit(&self) -> ChainLimit {
        ChainLimit {
            functions: MAX_FUNCTIONS,
            arrays: self.device.max_bindings.saturating_sub(ANCHOR_BINDINGS),
        }
    }

    fn reverse(builder: &mut Builder<'_>, view: &View, axis: usize) -> Result<View> {
        let backward = (0..view.shape[axis].pinned()).rev().map(Some);
        Ok(remap(
            builder,
            "slice",
            view.clone(),
            &[Table::picking(axis, backward)],
            None,
        ))
    }
}
