//! `tenfold bench`.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use clap::builder::RangedU64ValueParser;
use serde_json::{Value, json};
use tenfold::text::{counted, milliseconds};
use tenfold::{Model, Options, Source};

use crate::flags::{self, EngineFlags, PassFlags, ProgramFlags};
use crate::measure::{Stopwatch, median};
use crate::profile::Breakdown;
use crate::terminal::write_json;
use crate::{Result, inputs};

/// Without `--runs`, runs go on for this long, within these counts.
const DEFAULT_TIME: Duration = Duration::from_secs(1);
const DEFAULT_RUNS: RangeInclusive<usize> = 5..=100_000;

/// Enough for a steady median of each step.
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

/// Its times are in milliseconds.
struct Measurement {
    load: f64,
    median: f64,
    min: f64,
    max: f64,
    runs: usize,
    has_generated_inputs: bool,
    breakdown: Option<Breakdown>,
}

impl Bench {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let measurement = self.measure()?;
        if self.json {
            write_json(out, &measurement.to_json())
        } else {
            measurement.write(out)
        }
    }

    fn measure(&self) -> Result<Measurement> {
        let options = self.engine.options()?;
        let source = self.program.only_source(&self.model, &self.inputs)?;
        let (mut model, mut opening) = open_timed(&source, &self.inputs, &options)?;
        let inputs = inputs::for_run(&self.inputs, &model)?;
        let has_generated_inputs = inputs::are_generated(&self.inputs, &model);
        if has_generated_inputs {
            // Finding them has run the model, so its first result would come too soon.
            drop(model);
            (model, opening) = open_timed(&source, &self.inputs, &options)?;
        }
        let start = Instant::now();
        let mut stopwatch = Stopwatch::new(&model, &inputs);
        stopwatch.time()?;
        let load = opening + start.elapsed();

        let mut times = self.warm_times(&mut stopwatch)?;
        let mut breakdown = None;
        if self.profile {
            let profiles = stopwatch.profiles(times.len().min(MAX_PROFILED_RUNS))?;
            breakdown = Some(Breakdown::of(&profiles));
        }
        self.engine.warn_of_outcome(&model);
        let median = median(&mut times);
        Ok(Measurement {
            load: milliseconds(load),
            median: milliseconds(median),
            min: milliseconds(times[0]),
            max: milliseconds(times[times.len() - 1]),
            runs: times.len(),
            has_generated_inputs,
            breakdown,
        })
    }

    fn warm_times(&self, stopwatch: &mut Stopwatch<'_>) -> Result<Vec<Duration>> {
        // One more run is not counted, so that the caches are warm too.
        stopwatch.time()?;
        let runs = self.runs.map_or(DEFAULT_RUNS, |runs| runs..=runs);
        let start = Instant::now();
        let mut times = Vec::new();
        while times.len() < *runs.start()
            || (times.len() < *runs.end() && start.elapsed() < DEFAULT_TIME)
        {
            times.push(stopwatch.time()?);
        }
        Ok(times)
    }
}

fn open_timed(source: &Source, files: &[PathBuf], options: &Options) -> Result<(Model, Duration)> {
    let start = Instant::now();
    let model = inputs::load_for(files, flags::read(source)?, options)?;
    Ok((model, start.elapsed()))
}

impl Measurement {
    fn to_json(&self) -> Value {
        let mut report = json!({
            "load_ms": self.load,
            "median_ms": self.median,
            "min_ms": self.min,
            "max_ms": self.max,
            "runs": self.runs,
            "generated_inputs": self.has_generated_inputs,
        });
        if let Some(breakdown) = &self.breakdown {
            report["profile"] = breakdown.to_json();
        }
        report
    }

    fn write(&self, out: &mut dyn Write) -> Result {
        let Measurement {
            load,
            median,
            min,
            max,
            ..
        } = self;
        if let Some(breakdown) = &self.breakdown {
            writeln!(out, "{breakdown}")?;
        }
        let runs = counted(self.runs, "run");
        writeln!(out, "load    {load:.3} ms, until the first result")?;
        writeln!(
            out,
            "median  {median:.3} ms of {runs}, from {min:.3} to {max:.3}"
        )?;
        Ok(())
    }
}
