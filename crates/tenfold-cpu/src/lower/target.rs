//! The CPU, as lowering sees it.

use tenfold_kernels::Chain;
use tenfold_lower::{ChainLimit, Function, Node, Result, Target, Task, Value, View};
use tenfold_tensor::DType;

use super::integers;
use super::quantized::Storage;
use super::split::Split;
use crate::Precision;
use crate::functions::kernel_function;
use crate::method::Method;
use crate::weights::Packer;

pub type Builder<'a> = tenfold_lower::Builder<'a, CpuTarget>;
pub type Role = tenfold_lower::Role<CpuTarget>;
pub type Tail<'a> = tenfold_lower::Tail<'a, CpuTarget>;

/// The most that an anchor puts before its chain, which is what a `group_norm` does.
const ANCHOR_FUNCTIONS: usize = 3;
const ANCHOR_ARRAYS: usize = 4;

pub struct CpuTarget {
    pub packer: Packer,
    pub precision: Precision,
    pub storage: Storage,
    pub role: fn(Node<'_>) -> Option<Role>,
}

impl Target for CpuTarget {
    type Kernel = Method;

    fn stored_as(dtype: DType) -> DType {
        dtype
    }

    fn has(function: Function) -> bool {
        kernel_function(function).is_some()
    }

    fn role(&self, node: Node<'_>) -> Option<Role> {
        (self.role)(node)
    }

    fn chain_limit(&self) -> ChainLimit {
        ChainLimit {
            functions: Chain::MAX_LEN - ANCHOR_FUNCTIONS,
            arrays: Chain::MAX_INPUTS - ANCHOR_ARRAYS,
        }
    }

    fn rescales_sums(product: Node<'_>, bias: Option<Value<'_>>) -> bool {
        integers::rescales_sums(product, bias)
    }

    fn reverse(builder: &mut Builder<'_>, view: &View, axis: usize) -> Result<View> {
        let split = Split::new(builder, view, &view.order(), axis);
        let task = split.task(Method::Reverse);
        Ok(split.emit(builder, task, view.shape[axis]))
    }

    fn join(builder: &mut Builder<'_>, parts: &[View], axis: usize, output: &View) {
        let outermost = output
            .order()
            .into_iter()
            .find(|&outer| output.shape[outer] > 1);
        // A size that varies would make long runs sooner or later.
        let has_fixed_runs = [output.shape[axis], output.strides[axis]]
            .iter()
            .all(|size| size.as_fixed().is_some());
        if outermost.is_some_and(|outer| outer != axis) && has_fixed_runs {
            builder.emit(Task::new(Method::Interleave(axis)).reading(parts), output);
        } else {
            builder.copy_parts(parts, axis, output);
        }
    }
}
