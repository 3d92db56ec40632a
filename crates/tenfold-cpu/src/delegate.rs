//! The delegate and its options.

use std::num::NonZero;

use tenfold_ir::RunContext;
use tenfold_kernels::{Cpu, Isa};
use tenfold_lower::Node;
use tenfold_runtime::{Delegate, EvalError, Partition, Plan, StaticNode, Trace};

use crate::bind::Blueprint;
use crate::lower;
use crate::plan::CpuPlan;
use crate::weights::{Packer, copy_small_constants};

/// How the CPU delegate runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CpuOptions {
    threads: usize,
    isa: Option<Isa>,
    precision: Precision,
}

/// When a product with weights of 4 or 8 bits may round its other operand to 8 bits. That is about twice as fast, and
/// moves its results by about half a percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// Never.
    Full,
    /// Where the model allows it, as ONNX Runtime's `accuracy_level` 4 does.
    #[default]
    AsStated,
    /// Always.
    Reduced,
}

impl CpuOptions {
    /// Runs on this many threads, the caller's included. 0, the default, is as many as the process may use.
    pub fn with_threads(self, threads: usize) -> Self {
        CpuOptions { threads, ..self }
    }

    /// Trades precision for speed to this extent.
    pub fn with_precision(self, precision: Precision) -> Self {
        CpuOptions { precision, ..self }
    }

    /// Uses this instruction set rather than the best that the processor has.
    pub fn with_isa(self, isa: Isa) -> Self {
        CpuOptions {
            isa: Some(isa),
            ..self
        }
    }
}

/// The processor lacks the instruction set that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this processor cannot run {0}; it has {list}", list = Isa::available().map(Isa::name).collect::<Vec<_>>().join(", "))]
pub struct UnavailableIsa(Isa);

/// Runs float and 8-bit arithmetic, and the movement of any plain type, with SIMD kernels on a pool of threads.
pub struct CpuDelegate {
    packer: Packer,
    precision: Precision,
}

impl CpuDelegate {
    /// Starts the threads, unless another delegate with as many has.
    pub fn new(options: CpuOptions) -> Result<Self, UnavailableIsa> {
        let isa = options.isa.unwrap_or_else(Isa::best);
        let threads =
            NonZero::new(options.threads).or_else(|| std::thread::available_parallelism().ok());
        let cpu = Cpu::new(isa, threads.map_or(1, NonZero::get)).ok_or(UnavailableIsa(isa))?;
        Ok(CpuDelegate {
            precision: options.precision,
            packer: Packer {
                cpu,
                cache: Default::default(),
            },
        })
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Isa {
        self.packer.cpu.isa()
    }

    /// The number of threads in use.
    pub fn threads(&self) -> usize {
        self.packer.cpu.threads()
    }
}

impl Delegate for CpuDelegate {
    fn name(&self) -> &str {
        "cpu"
    }

    fn leaves_sizes_open(&self) -> bool {
        true
    }

    fn takes(&self, node: &StaticNode, trace: &Trace) -> bool {
        lower::takes(Node::new(node, trace))
    }

    fn compile(
        &self,
        partition: &Partition<'_>,
        cx: &RunContext,
    ) -> Result<Box<dyn Plan>, EvalError> {
        self.packer.cache.forget_unused();
        let mut lowered = lower::lower(partition, &self.packer, self.precision, cx)?;
        copy_small_constants(&mut lowered.constants)?;
        Ok(Box::new(CpuPlan::first(
            Blueprint::new(lowered, self.packer.clone()),
            cx,
        )?))
    }
}
