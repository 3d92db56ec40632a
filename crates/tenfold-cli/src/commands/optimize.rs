//! `tenfold optimize`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use tenfold::ir::Module;
use tenfold::{Census, FileInfo, Optimizer, Phase, Report, Source, Target, Verdict, Verification};

use crate::flags::{self, EngineFlags, PassFlags, ProgramFlags};
use crate::table::Table;
use crate::terminal::{printable, progress_bar, warn_if_given, write_agreement, write_json};
use crate::{Result, inputs};

/// The phases that an optimizer goes through if no pass is at fault.
const PHASES: u64 = 5;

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
    program: ProgramFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    pub passes: PassFlags,
}

impl Optimize {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let source = self.program.only_source(&self.model, &self.inputs)?;
        let contents = flags::read(&source)?;
        let mut module = contents.module;
        inputs::add_to_sources(&self.inputs, &mut module.metadata.sources);
        let verification = self.verification(&source, &module)?;
        let report = self.write(module, verification)?;
        if self.json {
            write_json(out, &report.to_json(&contents.file))
        } else {
            write_report(out, &report, &contents.file)
        }
    }

    fn verification(&self, source: &Source, module: &Module) -> Result<Verification> {
        if !self.no_verify {
            return inputs::for_verification(
                &self.inputs,
                module,
                self.engine.options_for_comparing()?,
            );
        }
        let has_idle_inputs = !self.inputs.is_empty() && !source.is_program();
        warn_if_given("INPUT", has_idle_inputs, "with --no-verify");
        self.engine.warn_of_unused("with --no-verify");
        Ok(Verification::new(self.engine.limits_only()))
    }

    fn write(&self, module: Module, verification: Verification) -> Result<Report> {
        let target = match self.format.as_deref().and_then(Target::from_extension) {
            Some(target) => target,
            None => Target::of(&self.output)?,
        };
        let mut optimizer = Optimizer::new()
            .verification(verification)
            .verify(!self.no_verify);
        if !self.passes.prints() {
            optimizer = optimizer.on_progress(show_phases()?);
        }
        Ok(optimizer.write_as(module, target, &self.output)?)
    }
}

/// Dropping the function clears its bar.
fn show_phases() -> Result<impl Fn(Phase) + use<>> {
    let bar = progress_bar(PHASES)?;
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

fn comparison(report: &Report, source: &FileInfo) -> Table<4> {
    let mut table = Table::new(["<", ">before", ">after", ">change"]);
    let mut row = |name: &str, before: u64, after: u64| {
        let change = match i128::from(after) - i128::from(before) {
            0 => String::new(),
            change => format!("{change:+}"),
        };
        table.row([
            printable(name),
            before.to_string(),
            after.to_string(),
            change,
        ]);
    };
    let Report { before, after, .. } = report;
    let names: BTreeSet<_> = before
        .operators
        .keys()
        .chain(after.operators.keys())
        .collect();
    for name in names {
        let count = |census: &Census| census.operators.get(name).map_or(0, |&count| count as u64);
        row(name, count(before), count(after));
    }
    row("all operators", before.nodes() as u64, after.nodes() as u64);
    row("bytes of weights", before.weight_bytes, after.weight_bytes);
    row("bytes of the file", source.total_bytes, report.file_bytes);
    table
}

fn write_report(out: &mut dyn Write, report: &Report, source: &FileInfo) -> Result {
    writeln!(out, "{}", comparison(report, source))?;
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
    if let Verdict::Same(agreement) = &report.verdict {
        return write_agreement(out, "verified", agreement);
    }
    let reason = report.verdict.reason().unwrap_or_default();
    Ok(writeln!(out, "not verified: {reason}")?)
}
