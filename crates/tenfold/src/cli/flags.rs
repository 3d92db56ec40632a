//! The flags that several commands share.

use std::sync::Arc;
use std::time::Duration;

use crate::gpu::GpuOptions;
use crate::ir::{PassContext, PrintAfterInstrument, TimingInstrument};
use crate::opt::Interface;
use crate::{GpuDelegate, Model, Options, RunContext};
use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};

use crate::cli::table::Table;
use crate::cli::{Result, note, warn_of_unused};

#[derive(Args)]
#[command(next_help_heading = "Passes")]
pub struct PassFlags {
    /// The optimization level; -O0 runs no pass [default: 2]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    #[arg(overrides_with = "level")]
    level: Option<u8>,
    /// Run a pass whatever its level
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = pass_name)]
    enable: Vec<String>,
    /// Leave a pass out
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = pass_name)]
    disable: Vec<String>,
    /// Print the graph on standard error after each run of a pass
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = pass_name)]
    print_after: Vec<String>,
    /// Print each pass's time on standard error
    #[arg(long)]
    time_passes: bool,
    #[command(flatten)]
    interface: InterfaceFlags,
}

impl PassFlags {
    /// Whether passes write to standard error while they run.
    pub fn prints(&self) -> bool {
        !self.print_after.is_empty()
    }

    /// For a command that runs no pass. Those that are named to run or to print are told of by [`scope`](Self::scope).
    pub fn warn_of_unused(&self, reason: &str) {
        let flags = [
            ("-O", self.level.is_some()),
            ("--disable", !self.disable.is_empty()),
        ];
        warn_of_unused(&flags, reason);
    }

    /// Does `work` with these flags as the current pass context.
    pub fn scope<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut context = self
            .interface
            .context()
            .with_opt_level(self.level.unwrap_or(2));
        context = self.enable.iter().fold(context, PassContext::with_required);
        context = self
            .disable
            .iter()
            .fold(context, PassContext::with_disabled);
        let timing = Arc::new(TimingInstrument::default());
        if self.time_passes || !self.enable.is_empty() || self.prints() {
            context = context.with_instrument(timing.clone());
        }
        if !self.print_after.is_empty() {
            context = context.with_instrument(Arc::new(PrintAfterInstrument::new(
                &self.print_after,
                std::io::stderr(),
            )));
        }
        let outcome = context.scope(work)?;
        for (flag, passes) in [
            ("--enable", &self.enable),
            ("--print-after", &self.print_after),
        ] {
            for pass in passes.iter().filter(|_| outcome.is_ok()) {
                let has_run = timing.times().iter().any(|time| time.pass == *pass);
                warn_of_unused(
                    &[(&format!("{flag} {pass}"), !has_run)],
                    "here, since that pass did not run",
                );
            }
        }
        if self.time_passes {
            let mut table = Table::new(["<pass", ">runs", ">changes", ">ms"]);
            for time in timing.times() {
                let ms = format!("{:.2}", time.time.as_secs_f64() * 1e3);
                table.row([
                    time.pass,
                    time.runs.to_string(),
                    time.changes.to_string(),
                    ms,
                ]);
            }
            note(table.to_string().trim_end());
        }
        outcome
    }
}

#[derive(Args)]
#[command(next_help_heading = "Inputs and outputs")]
pub struct InterfaceFlags {
    /// Fix a dynamic dimension
    #[arg(long, value_name = "NAME=N", value_parser = dim)]
    dim: Vec<(String, usize)>,
    /// Fix an input's shape
    #[arg(long, value_name = "INPUT=1,3,224,224", value_parser = shape)]
    shape: Vec<(String, Vec<usize>)>,
    /// Make these values the outputs, and drop what they do not need
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    outputs: Vec<String>,
}

impl InterfaceFlags {
    pub fn context(&self) -> PassContext {
        let mut interface = Interface::default().with_outputs(&self.outputs);
        interface = self.dim.iter().fold(interface, |interface, (name, size)| {
            interface.with_dim(name, *size)
        });
        interface = self
            .shape
            .iter()
            .fold(interface, |interface, (name, shape)| {
                interface.with_shape(name, shape)
            });
        PassContext::new().with_config(interface)
    }
}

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
    #[arg(long, value_parser = ["avx512", "avx2", "neon", "portable"], overrides_with = "isa")]
    isa: Option<String>,
    /// The GPU, by its number in `tenfold devices` or a part of its name [default: the first]
    #[arg(long, overrides_with = "device")]
    device: Option<String>,
    /// Go on with the CPU if the GPU is missing, lost or out of memory
    #[arg(long)]
    fall_back: bool,
    /// Let the GPU multiply a float32 model's numbers in float16
    #[arg(long)]
    allow_precision_loss: bool,
    /// Stop a run, or the passes, after this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds, overrides_with = "timeout")]
    timeout: Option<Duration>,
    /// Stop a run whose values would take more, such as 512M or 2G
    #[arg(long, value_name = "SIZE", value_parser = byte_count, overrides_with = "max_memory")]
    max_memory: Option<usize>,
    /// What the limits are added to.
    #[arg(skip)]
    pub caller: RunContext,
}

impl EngineFlags {
    /// The limits on a run and on the passes.
    pub fn limits(&self) -> RunContext {
        let limits = self
            .timeout
            .into_iter()
            .fold(self.caller.clone(), RunContext::with_timeout);
        self.max_memory
            .into_iter()
            .fold(limits, RunContext::with_memory_limit)
    }

    /// For a command that runs no pass and no model.
    pub fn warn_of_unused_limits(&self, reason: &str) {
        warn_of_unused(
            &[
                ("--timeout", self.timeout.is_some()),
                ("--max-memory", self.max_memory.is_some()),
            ],
            reason,
        );
    }

    /// For a command that runs no model.
    pub fn warn_of_unused(&self, reason: &str) {
        warn_of_unused(
            &[
                ("--delegate", self.delegate.is_some()),
                ("--device", self.device.is_some()),
            ],
            reason,
        );
        warn_of_unused(&self.cpu_flags(), reason);
        warn_of_unused(&self.gpu_flags(), reason);
    }

    fn cpu_flags(&self) -> [(&'static str, bool); 2] {
        [
            ("--threads", self.threads.is_some()),
            ("--isa", self.isa.is_some()),
        ]
    }

    fn gpu_flags(&self) -> [(&'static str, bool); 2] {
        [
            ("--fall-back", self.fall_back),
            ("--allow-precision-loss", self.allow_precision_loss),
        ]
    }

    pub fn options(&self) -> Result<Options> {
        let mut options = Options::new()
            .limits(self.limits())
            .fall_back(self.fall_back);
        if self.delegate == Some(DelegateName::Gpu) {
            let gpu = GpuOptions::default().with_precision_loss(self.allow_precision_loss);
            options = options.delegate(Arc::new(GpuDelegate::new(
                self.device
                    .as_deref()
                    .into_iter()
                    .fold(gpu, GpuOptions::with_device),
            )));
        } else if self.device.is_some() {
            return Err("--device picks a GPU, so it needs --delegate gpu".into());
        } else {
            warn_of_unused(&self.gpu_flags(), "without --delegate gpu");
        }
        if self.delegate == Some(DelegateName::Reference) {
            warn_of_unused(&self.cpu_flags(), "with --delegate reference");
            return Ok(options.reference_only(true));
        }
        let options = self.threads.into_iter().fold(options, Options::threads);
        Ok(self.isa.as_deref().into_iter().fold(options, Options::isa))
    }
}

pub fn note_fallbacks(model: &Model) {
    model
        .delegate_failures()
        .for_each(|failure| note(&format!("warning: the CPU took over, because {failure}")));
}

type Parsed<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn pass_name(text: &str) -> Parsed<String> {
    let is_known = crate::opt::passes().iter().any(|pass| pass.name() == text);
    if is_known {
        Ok(text.into())
    } else {
        Err("there is no such pass; `tenfold passes` lists them".into())
    }
}

fn dim(text: &str) -> Parsed<(String, usize)> {
    let (name, size) = text.rsplit_once('=').ok_or("expected NAME=N")?;
    Ok((name.into(), size.parse()?))
}

fn shape(text: &str) -> Parsed<(String, Vec<usize>)> {
    let (name, sizes) = text.rsplit_once('=').ok_or("expected INPUT=N,N,…")?;
    Ok((
        name.into(),
        sizes
            .split_terminator(',')
            .map(|size| Ok(size.trim().parse()?))
            .collect::<Parsed<_>>()?,
    ))
}

fn seconds(text: &str) -> Parsed<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

fn byte_count(text: &str) -> Parsed<usize> {
    Ok(parse_size::Config::new()
        .with_binary()
        .parse_size(text)?
        .try_into()?)
}
