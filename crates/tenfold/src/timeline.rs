//! The steps of a model's runs as a Chrome trace, which `ui.perfetto.dev` and ONNX Runtime's tools read.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tenfold_ir::RunContext;
use tenfold_ir::clock::Instant;
use tenfold_runtime::StepProfile;
use tenfold_tensor::DatumRef;

use crate::{Error, Model, Outputs};

/// Once so many steps are recorded, later runs are not.
const MAX_STEPS: usize = 1_000_000;

/// Runs models, from any number of threads, and records each step.
#[derive(Debug)]
pub struct Timeline {
    origin: Instant,
    date: SystemTime,
    record: Mutex<Record>,
}

#[derive(Debug, Default)]
struct Record {
    runs: Vec<Run>,
    steps: usize,
    threads: HashMap<ThreadId, usize>,
}

#[derive(Debug)]
struct Run {
    start: Duration,
    time: Duration,
    thread: usize,
    steps: Vec<StepProfile>,
}

impl Timeline {
    /// Its time counts from now.
    pub fn start() -> Timeline {
        Timeline {
            origin: Instant::now(),
            date: SystemTime::now(),
            record: Mutex::default(),
        }
    }

    /// When it was started, counted from 1970.
    pub fn start_time(&self) -> Duration {
        let since = self.date.duration_since(SystemTime::UNIX_EPOCH);
        since.unwrap_or_default()
    }

    /// As [`Model::run_named_within`].
    pub fn run<'a, 'n>(
        &self,
        model: &Model,
        inputs: impl IntoIterator<Item = (&'n str, impl Into<DatumRef<'a>>)>,
        cx: &RunContext,
    ) -> Result<Outputs, Error> {
        let start = self.origin.elapsed();
        let (outputs, profile) = model.run_profiled(inputs, cx)?;
        let time = self.origin.elapsed() - start;
        let mut record = self.record.lock().unwrap_or_else(PoisonError::into_inner);
        if record.steps < MAX_STEPS {
            let next = record.threads.len();
            let thread = *record.threads.entry(thread::current().id()).or_insert(next);
            record.steps += profile.steps.len() + 1;
            record.runs.push(Run {
                start,
                time,
                thread,
                steps: profile.steps,
            });
        }
        Ok(outputs)
    }

    /// Writes the trace to a new file, whose name is `prefix` and the time of the start, and gives its path.
    pub fn write(&self, prefix: &Path) -> Result<PathBuf, Error> {
        let mut path = prefix.as_os_str().to_owned();
        path.push(format!("_{}.json", self.start_time().as_micros()));
        let path = PathBuf::from(path);
        let record = self.record.lock().unwrap_or_else(PoisonError::into_inner);
        let write = || {
            let mut file = BufWriter::new(File::create_new(&path)?);
            write!(file, "[")?;
            for (index, event) in record.runs.iter().flat_map(Run::events).enumerate() {
                let comma = if index == 0 { "" } else { "," };
                write!(file, "{comma}\n{event}")?;
            }
            writeln!(file, "\n]")?;
            file.flush()
        };
        write().map_err(Error::writing(&path))?;
        Ok(path)
    }
}

impl Run {
    /// Only a step's length is measured, so the steps are laid end to end from the start of their run.
    fn events(&self) -> impl Iterator<Item = Value> {
        let whole = self.event(["Session", "model_run"], [self.start, self.time], json!({}));
        let steps = self.steps.iter().scan(self.start, |next, step| {
            let start = std::mem::replace(next, *next + step.time);
            let details = json!({
                "op_name": step.kernel.split(' ').next(),
                "kernel": step.kernel,
                "provider": step.delegate,
                "flops": step.work.flops,
                "bytes": step.work.bytes,
            });
            let name = format!("{}_kernel_time", step.node);
            Some(self.event(["Node", &name], [start, step.time], details))
        });
        steps.chain([whole])
    }

    fn event(&self, [category, name]: [&str; 2], span: [Duration; 2], details: Value) -> Value {
        let [start, time] = span.map(|time| time.as_nanos() as f64 / 1e3);
        json!({
            "cat": category,
            "name": name,
            "ph": "X",
            "pid": std::process::id(),
            "tid": self.thread,
            "ts": start,
            "dur": time,
            "args": details,
        })
    }
}
