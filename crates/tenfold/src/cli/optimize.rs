//! `tenfold optimize`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use crate::ir::Module;
use crate::target::Target;
use crate::tensor::FileBytes;
use crate::{Census, Optimizer, Options, Phase, Port, Report, Verdict, Verification};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use crate::cli::flags::{EngineFlags, PassFlags};
use crate::cli::source::ProgramFlags;
use crate::cli::table::Table;
use crate::cli::{Result, diff, inputs, printable, warn_of_unused};

#[derive(Args)]
pub struct Optimize {
    /// The model file
    model: PathBuf,
    /// Inputs to verify on, bound as for `run`. They pin no dimension, except in a graph-mode program [default: seeded random ones]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The file to write: .onnx, .tflite or .circle. It appears whole or not at all
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The format to write [default: that of OUT's extension]
    #[arg(long, value_parser = ["onnx", "tflite", "circle"])]
    format: Option<String>,
    /// Do not run the models to compare them, and let the result replace its source all the same
    #[arg(long)]
    no_verify: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub program: ProgramFlags,
    #[command(flatten)]
    pub engine: EngineFlags,
    #[command(flatten)]
    pub passes: PassFlags,
}

impl Optimize {
    /// Gives the result, if the caller takes it.
    pub fn execute(&self, out: &mut dyn Write) -> Result<Option<FileBytes>> {
        let file = self.program.only_source(&self.model, &self.inputs)?;
        let mut source = file.read()?;
        // The result may replace the source.
        let source_bytes = file.bytes(&source)?;
        source.metadata.sources = inputs::with_sources(&source, &self.inputs);
        let mut optimizer = Optimizer::new()
            .verification(self.verification(&source)?)
            .verify(!self.no_verify);
        if !self.passes.prints() {
            optimizer = optimizer.on_progress(progress_bar()?);
        }
        let takes_result = self.program.held.takes_result;
        let outcome = optimizer.write_to(
            source,
            self.target()?,
            (!takes_result).then_some(&self.output),
        );
        drop(optimizer);
        let (report, content) = outcome?;
        let file_bytes = [source_bytes, report.file_bytes];
        if self.json {
            writeln!(out, "{}", to_json(&report, file_bytes))?;
        } else {
            write_report(out, &report, file_bytes)?;
        }
        Ok(takes_result.then_some(content))
    }

    fn target(&self) -> Result<Target> {
        let name = self.format.as_ref().map_or(self.output.clone(), |format| {
            format!("model.{format}").into()
        });
        Ok(Target::of(&name)?)
    }

    fn verification(&self, source: &Module) -> Result<Verification> {
        if self.no_verify {
            let has_idle_inputs = !self.inputs.is_empty() && !crate::is_program(&self.model);
            warn_of_unused(&[("INPUT", has_idle_inputs)], "with --no-verify");
            self.engine.warn_of_unused("with --no-verify");
            return Ok(Verification::new(
                Options::new().limits(self.engine.limits()),
            ));
        }
        let verification = diff::verification(&self.engine, &self.inputs, source)?;
        Ok(match &self.program.held.inputs[..] {
            [] => verification,
            held => verification.inputs(inputs::bind_held(held, &Port::inputs_of(source))?),
        })
    }
}

/// A bar on standard error, if that is a terminal. Dropping the function clears it.
fn progress_bar() -> Result<impl Fn(Phase) + use<>> {
    let style = ProgressStyle::with_template("{elapsed:>3} {bar:30} {msg}")?;
    let bar = ProgressBar::new(5)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(250));
    }
    Ok(move |phase| {
        let (done, message) = match phase {
            Phase::Validating => (0, "validating"),
            Phase::RunningSource => (1, "running the source"),
            Phase::Optimizing => (2, "optimizing"),
            Phase::Writing => (3, "writing"),
            Phase::Bisecting => (4, "looking for the pass at fault"),
            _ => (4, "running the result"),
        };
        bar.set_position(done);
        bar.set_message(message);
    })
}

fn nodes(census: &Census) -> usize {
    census.operators.values().sum()
}

fn write_report(out: &mut dyn Write, report: &Report, file_bytes: [u64; 2]) -> Result {
    let mut table = Table::new(["<", ">before", ">after", ">change"]);
    let mut row = |name: &str, [before, after]: [u64; 2]| {
        let change = if before == after {
            String::new()
        } else {
            format!("{:+}", i128::from(after) - i128::from(before))
        };
        table.row([
            printable(name),
            before.to_string(),
            after.to_string(),
            change,
        ]);
    };
    let sides = [&report.before, &report.after];
    for name in sides
        .iter()
        .flat_map(|census| census.operators.keys())
        .collect::<BTreeSet<_>>()
    {
        row(
            name,
            sides.map(|census| census.operators.get(name).map_or(0, |&count| count as u64)),
        );
    }
    row("all operators", sides.map(|census| nodes(census) as u64));
    row("bytes of weights", sides.map(|census| census.weight_bytes));
    row("bytes of the file", file_bytes);
    writeln!(out, "{table}")?;
    for pass in &report.dropped_passes {
        writeln!(
            out,
            "pass {} is at fault, and was left out: {}",
            pass.name, pass.cause
        )?;
    }
    for file in &report.unused_files {
        writeln!(
            out,
            "{file:?} held data of the model that was replaced; it is kept, but this one no longer uses it"
        )?;
    }
    match &report.verdict {
        Verdict::Same(agreement) => diff::write_agreement(out, "verified", agreement),
        verdict => Ok(writeln!(
            out,
            "not verified: {}",
            reason(verdict).unwrap_or_default()
        )?),
    }
}

fn reason(verdict: &Verdict) -> Option<&str> {
    match verdict {
        Verdict::Unknown(reason) | Verdict::Different { cause: reason, .. } => Some(reason),
        _ => None,
    }
}

fn to_json(report: &Report, file_bytes: [u64; 2]) -> Value {
    let side = |census: &Census, file_bytes: u64| {
        json!({
            "operators": census.operators, "nodes": nodes(census),
            "weight_bytes": census.weight_bytes, "file_bytes": file_bytes,
        })
    };
    let agreement = match &report.verdict {
        Verdict::Same(agreement) => Some(agreement),
        _ => None,
    };
    let sizes = |sample: &Vec<(String, usize)>| sample.iter().cloned().collect::<Value>();
    let dropped = report.dropped_passes.iter();
    json!({
        "before": side(&report.before, file_bytes[0]),
        "after": side(&report.after, file_bytes[1]),
        "verified": report.is_verified(),
        "reason": reason(&report.verdict),
        "largest_difference": agreement.map(|agreement| agreement.largest_difference),
        "within_noise": agreement.iter().flat_map(|agreement| agreement.within_noise.clone()).collect::<Value>(),
        "samples": agreement.iter().flat_map(|agreement| &agreement.samples).map(sizes).collect::<Value>(),
        "unvaried": agreement.iter().flat_map(|agreement| agreement.unvaried.clone()).collect::<Value>(),
        "unused_files": report.unused_files.iter().map(|file| file.to_string_lossy()).collect::<Value>(),
        "dropped_passes": dropped.clone().map(|pass| pass.name.clone()).collect::<Value>(),
        "faults": dropped.map(|pass| (pass.name.clone(), pass.cause.clone())).collect::<Value>(),
    })
}
