//! `tenfold bench`.

use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use clap::builder::RangedU64ValueParser;
use serde_json::json;

use crate::cli::flags::{EngineFlags, PassFlags, note_fallbacks};
use crate::cli::profile::Breakdown;
use crate::cli::source::ProgramFlags;
use crate::cli::{Result, counted, inputs};

/// Without `--runs`, runs go on for this long, within these counts.
const DEFAULT_TIME: Duration = Duration::from_secs(1);
const DEFAULT_RUNS: (usize, usize) = (5, 100_000);

const MAX_PROFILED_RUNS: usize = 25;

#[derive(Args)]
pub struct Bench {
    /// The model file
    model: PathBuf,
    /// FILE binds by position and NAME=FILE by name: .npy, .npz, .safetensors or .pb [default: seeded random ones]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The number of timed runs [default: as many as take a second]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000_000))]
    runs: Option<usize>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also time each step, and each kernel
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    pub passes: PassFlags,
}

impl Bench {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let options = self.engine.options()?;
        let source = self.program.only_source(&self.model, &self.inputs)?;
        let open = || timed(|| source.open(&options));
        let (mut model, mut opening) = open()?;
        let is_generated = self.inputs.is_empty() && inputs::are_needed(&model);
        let inputs = if is_generated {
            let inputs = inputs::generate(&model)?;
            // Finding them has run the model, so its first result would come too soon.
            drop(model);
            (model, opening) = open()?;
            inputs
        } else {
            inputs::bind(&self.inputs, model.inputs())?
        };
        let (mut interpreter, setting_up) = timed(|| Ok(model.interpreter()))?;
        let run = |interpreter: &mut crate::Interpreter| {
            let limits = model.limits();
            let run = || {
                Ok(interpreter
                    .run_named(inputs::by_name(&inputs), &limits)
                    .map(drop)?)
            };
            timed(run).map(|((), time)| time)
        };
        let load = opening + setting_up + run(&mut interpreter)?;
        run(&mut interpreter)?;

        let (start, (least, most)) = (
            Instant::now(),
            self.runs.map_or(DEFAULT_RUNS, |runs| (runs, runs)),
        );
        let mut times = Vec::new();
        while times.len() < least || (times.len() < most && start.elapsed() < DEFAULT_TIME) {
            times.push(run(&mut interpreter)?);
        }
        let median = median(&mut times);
        let (min, max) = (times[0], times[times.len() - 1]);

        let mut profiles = Vec::new();
        for _ in 0..if self.profile {
            times.len().min(MAX_PROFILED_RUNS)
        } else {
            0
        } {
            interpreter.start_profile();
            run(&mut interpreter)?;
            profiles.push(interpreter.take_profile());
        }
        note_fallbacks(&model);
        let breakdown = self.profile.then(|| Breakdown::of(&profiles));

        let [load, median, min, max] = [load, median, min, max].map(milliseconds);
        if self.json {
            let mut report = json!({
                "load_ms": load, "median_ms": median, "min_ms": min, "max_ms": max,
                "runs": times.len(), "generated_inputs": is_generated,
            });
            breakdown
                .iter()
                .for_each(|breakdown| report["profile"] = breakdown.to_json());
            return Ok(writeln!(out, "{report}")?);
        }
        breakdown
            .iter()
            .try_for_each(|breakdown| writeln!(out, "{breakdown}"))?;
        writeln!(out, "load    {load:.3} ms, until the first result")?;
        Ok(writeln!(
            out,
            "median  {median:.3} ms of {}, from {min:.3} to {max:.3}",
            counted(times.len(), "run")
        )?)
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

/// Sorts the times, of which there is at least one.
pub fn median(times: &mut [Duration]) -> Duration {
    times.sort_unstable();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}
