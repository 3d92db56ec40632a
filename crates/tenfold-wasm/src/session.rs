//! Opens one model, and runs it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tenfold::ir::PassContext;
use tenfold::tensor::files::ModelFiles;
use tenfold::{Model, Options, Outputs, RunContext};

use crate::values::{Input, Result, describe_datum, describe_port};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Open(Opening),
    Run(Run),
}

/// The buffers are the model and then its side files.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Opening {
    side_files: Vec<PathBuf>,
    level: u8,
    dims: BTreeMap<String, usize>,
    limits: Limits,
}

/// There is a buffer for each input.
#[derive(Deserialize)]
struct Run {
    inputs: Vec<Input>,
    outputs: Vec<String>,
    limits: Limits,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Limits {
    timeout: Option<f64>,
    max_memory: Option<u64>,
}

impl Limits {
    fn replace_in(&self, mut cx: RunContext) -> Result<RunContext> {
        if let Some(seconds) = self.timeout {
            cx = cx.with_timeout(Duration::try_from_secs_f64(seconds)?);
        }
        if let Some(bytes) = self.max_memory {
            cx = cx.with_memory_limit(bytes.try_into().unwrap_or(usize::MAX));
        }
        Ok(cx)
    }
}

/// All that an instance of the module holds.
#[derive(Default)]
pub struct Session {
    model: Option<Model>,
    /// The last reply points at their elements.
    outputs: Option<Outputs>,
}

impl Session {
    /// Gives JSON with either a `result` or an `error`.
    pub fn answer(&mut self, request: &[u8], buffers: Vec<Vec<u8>>) -> String {
        self.outputs = None;
        let result = match serde_json::from_slice(request) {
            Ok(Request::Open(opening)) => self.open(opening, buffers),
            Ok(Request::Run(run)) => self.run(&run, &buffers),
            Err(cause) => Err(format!("an argument is wrong: {cause}").into()),
        };
        match result {
            Ok(result) => json!({ "result": result }).to_string(),
            Err(error) => json!({ "error": error.to_string() }).to_string(),
        }
    }

    fn open(&mut self, opening: Opening, buffers: Vec<Vec<u8>>) -> Result<Value> {
        let mut contents = buffers.into_iter().map(Into::into);
        let content = contents.next().unwrap_or_default();
        let beside = opening.side_files.into_iter().zip(contents);
        let mut files = ModelFiles::in_memory(PathBuf::new(), content, beside);
        let mut options = Options::new()
            .continue_random_streams(true)
            .allow_unknown_dims(true)
            .limits(opening.limits.replace_in(RunContext::default())?);
        for (name, size) in &opening.dims {
            options = options.dim(name, *size);
        }
        let mut context = PassContext::new().with_opt_level(opening.level);
        let model = self
            .model
            .insert(context.scope(|| options.open_files(&mut files))??);
        let required = model.inputs().iter().filter(|port| !port.has_default);
        Ok(json!({
            "inputs": Value::from_iter(required.map(describe_port)),
            "outputs": Value::from_iter(model.outputs().iter().map(describe_port)),
        }))
    }

    fn run(&mut self, run: &Run, buffers: &[Vec<u8>]) -> Result<Value> {
        let model = self.model.as_ref().ok_or("no model is open")?;
        let mut inputs = Vec::new();
        for (input, bytes) in run.inputs.iter().zip(buffers) {
            inputs.push((input.name.as_str(), input.lend(bytes)?));
        }
        model.adapt(&mut inputs);
        let cx = run.limits.replace_in(model.limits())?;
        let outputs = self.outputs.insert(model.run_named_within(inputs, &cx)?);
        let wanted = run.outputs.iter();
        wanted
            .map(|name| describe_datum(outputs.get(name)?))
            .collect()
    }
}
