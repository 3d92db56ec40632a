//! Where a model runs, and within which limits.

use std::sync::Arc;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use tenfold::gpu::GpuOptions;
use tenfold::ir::{Graph, Op};
use tenfold::{GpuDelegate, Model, Options};

use crate::Result;
use crate::terminal::{warn, warn_if_given};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum DelegateName {
    Cpu,
    Gpu,
    Reference,
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub struct EngineFlags {
    /// Where the model runs [default: cpu]
    #[arg(long, value_enum, overrides_with = "delegate")]
    delegate: Option<DelegateName>,
    /// The threads of one run [default: one for each core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    #[arg(overrides_with = "threads")]
    threads: Option<usize>,
    /// The CPU's instruction set [default: the machine's best]
    #[arg(long, value_parser = ["avx512", "avx2-vnni", "avx2", "neon", "portable"], overrides_with = "isa")]
    isa: Option<String>,
    /// The GPU, by its number in `tenfold devices` or a part of its name [default: the first]
    #[arg(long, overrides_with = "device")]
    device: Option<String>,
    /// Go on with the CPU if the GPU is missing, lost or out of memory
    #[arg(long)]
    fall_back: bool,
    /// Let the CPU multiply by 4-bit and 8-bit weights in int8, and the GPU hold float32 weights in float16
    #[arg(long)]
    allow_precision_loss: bool,
    /// Stop a run, or the passes, after this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds, overrides_with = "timeout")]
    timeout: Option<Duration>,
    /// Stop a run whose values would take more, such as 512M or 2G
    #[arg(long, value_name = "SIZE", value_parser = byte_count, overrides_with = "max_memory")]
    max_memory: Option<usize>,
}

impl EngineFlags {
    pub fn options(&self) -> Result<Options> {
        let mut options = self
            .limits_only()
            .fall_back(self.fall_back)
            .allow_precision_loss(self.allow_precision_loss);
        if self.delegate == Some(DelegateName::Gpu) {
            options = options.delegate(Arc::new(self.gpu()));
        } else if self.device.is_some() {
            return Err("--device picks a GPU, so it needs --delegate gpu".into());
        } else {
            self.warn_of_gpu_flags("without --delegate gpu");
        }
        if self.delegate == Some(DelegateName::Reference) {
            self.warn_of_cpu_flags("with --delegate reference");
            return Ok(options.reference_only(true));
        }
        if let Some(threads) = self.threads {
            options = options.threads(threads);
        }
        if let Some(isa) = &self.isa {
            options = options.isa(isa);
        }
        Ok(options)
    }

    /// For a command that compares answers, which the CPU always computes in full.
    pub fn options_for_comparing(&self) -> Result<Options> {
        self.warn_of_precision_on_cpu("on a comparison on the CPU");
        self.options()
    }

    /// For a model that has run.
    pub fn warn_of_outcome(&self, model: &Model) {
        for failure in model.delegate_failures() {
            warn(&format!("the CPU took over, because {failure}"));
        }
        let dequantizes = |graph: &Graph| {
            let mut nodes = graph.nodes_within(graph.root());
            nodes.any(|node| matches!(graph.node(node).op(), Op::Dequantize { .. }))
        };
        if !model
            .module()
            .functions
            .iter()
            .any(|function| dequantizes(&function.graph))
        {
            self.warn_of_precision_on_cpu("on the CPU, since the model has no quantized weights");
        }
    }

    fn warn_of_precision_on_cpu(&self, reason: &str) {
        let is_on_cpu = matches!(self.delegate, None | Some(DelegateName::Cpu));
        warn_if_given(
            "--allow-precision-loss",
            self.allow_precision_loss && is_on_cpu,
            reason,
        );
    }

    /// For a command that runs passes, but no model.
    pub fn limits_only(&self) -> Options {
        let mut options = Options::new();
        if let Some(timeout) = self.timeout {
            options = options.timeout(timeout);
        }
        if let Some(bytes) = self.max_memory {
            options = options.max_memory(bytes);
        }
        options
    }

    /// For a command that runs no pass and no model.
    pub fn warn_of_unused_limits(&self, reason: &str) {
        warn_if_given("--timeout", self.timeout.is_some(), reason);
        warn_if_given("--max-memory", self.max_memory.is_some(), reason);
    }

    /// For a command that runs no model.
    pub fn warn_of_unused(&self, reason: &str) {
        warn_if_given("--delegate", self.delegate.is_some(), reason);
        warn_if_given("--device", self.device.is_some(), reason);
        self.warn_of_cpu_flags(reason);
        self.warn_of_gpu_flags(reason);
    }

    fn warn_of_cpu_flags(&self, reason: &str) {
        warn_if_given("--threads", self.threads.is_some(), reason);
        warn_if_given("--isa", self.isa.is_some(), reason);
        warn_if_given("--allow-precision-loss", self.allow_precision_loss, reason);
    }

    fn warn_of_gpu_flags(&self, reason: &str) {
        warn_if_given("--fall-back", self.fall_back, reason);
    }

    fn gpu(&self) -> GpuDelegate {
        let mut options = GpuOptions::default().with_precision_loss(self.allow_precision_loss);
        if let Some(device) = &self.device {
            options = options.with_device(device);
        }
        GpuDelegate::new(options)
    }
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn byte_count(text: &str) -> Result<usize> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text)?;
    Ok(bytes.try_into()?)
}
