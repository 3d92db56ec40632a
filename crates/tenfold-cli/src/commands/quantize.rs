//! `tenfold quantize`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use tenfold::ir::Module;
use tenfold::text::{counted, milliseconds};
use tenfold::{FileInfo, Port};
use tenfold_quantize::{Progress, Quantizer, Report, Samples, To};

use crate::flags::{self, EngineFlags, PassFlags, ProgramFlags};
use crate::table::Table;
use crate::terminal::{deviation_table, printable, progress_bar, warn, write_json};
use crate::{Result, inputs};

#[derive(Clone, Copy, ValueEnum)]
enum Width {
    Int8,
    Int4,
    F16,
}

#[derive(Args)]
pub struct Quantize {
    /// The model file
    model: PathBuf,
    /// A folder with one .npz, .npy or .safetensors file for each sample [default: round only the weights]
    #[arg(long, value_name = "FOLDER")]
    samples: Option<PathBuf>,
    /// The file to write: .onnx, .tflite or .circle. It appears whole or not at all
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// What most layers become
    #[arg(long, value_enum, default_value = "int8")]
    to: Width,
    /// The most relative L2 error of any output, on the samples that calibration does not use [default: 0.02]
    #[arg(long, value_name = "E")]
    max_error: Option<f64>,
    /// Leave no float operator, input or output, as a microcontroller needs
    #[arg(long)]
    integer_only: bool,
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

impl Quantize {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        let files = self.samples.as_deref().map(sample_files).transpose()?;
        let first = &files.as_deref().unwrap_or_default();
        let contents = flags::read(
            &self
                .program
                .only_source(&self.model, &first[..first.len().min(1)])?,
        )?;
        let mut module = contents.module;
        let to = match self.to {
            Width::Int8 => To::Int8,
            Width::Int4 => To::Int4,
            Width::F16 => To::F16,
        };
        let bar = progress_bar(0)?;
        let mut quantizer = Quantizer::new()
            .to(to)
            .integer_only(self.integer_only)
            .options(self.engine.options_for_comparing()?);
        quantizer = quantizer.on_progress(
            move |Progress {
                      phase, done, total, ..
                  }| {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_message(phase);
            },
        );
        if let Some(max_error) = self.max_error {
            quantizer = quantizer.max_error(max_error);
        }
        if let Some(files) = files {
            inputs::add_to_sources(&files, &mut module.metadata.sources);
            quantizer = quantizer.samples(samples(files, &module));
        }
        let report = quantizer.write(module, &self.output)?;
        drop(quantizer);
        if report.samples == 0 {
            warn("without --samples only the weights are quantized, and no error is promised");
        }
        match self.json {
            true => write_json(out, &report.to_json(&contents.file)),
            false => write_report(out, &report, &contents.file),
        }
    }
}

/// In the order of their names, without the hidden files that systems leave in folders.
fn sample_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder
        .read_dir()
        .map_err(|cause| format!("cannot read the samples in {folder:?}: {cause}"))?;
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        let extension = entry
            .path()
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden
            && ["npz", "npy", "safetensors", "pb"]
                .iter()
                .any(|own| extension == *own)
        {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        return Err(format!("{folder:?} holds no .npz, .npy or .safetensors file").into());
    }
    files.sort();
    Ok(files)
}

fn samples(files: Vec<PathBuf>, module: &Module) -> Samples {
    let ports = Port::inputs_of(module);
    let names = files
        .iter()
        .map(|file| file.display().to_string())
        .collect();
    Samples::new(names, move |index| {
        inputs::bind(&files[index..=index], &ports)
    })
}

fn write_report(out: &mut dyn Write, report: &Report, source: &FileInfo) -> Result {
    let mut table = Table::new(["<", ">before", ">after", ">ratio"]);
    let mut row = |name: &str, [before, after]: [f64; 2], digits: usize| {
        table.row([
            name.into(),
            format!("{before:.digits$}"),
            format!("{after:.digits$}"),
            format!("{:.2}", after / before),
        ]);
    };
    row(
        "bytes of the file",
        [source.total_bytes as f64, report.file_bytes as f64],
        0,
    );
    if let Some(times) = report.times {
        row("ms for a run", times.map(milliseconds), 3);
    }
    writeln!(out, "{table}")?;
    match (report.samples, report.outputs.is_empty()) {
        (_, true) => writeln!(
            out,
            "the error was not measured, since no inputs could be generated"
        )?,
        (0, _) => writeln!(
            out,
            "on seeded random inputs:\n{}",
            deviation_table("<output", &report.outputs)
        )?,
        _ => writeln!(
            out,
            "on samples that calibration did not use:\n{}",
            deviation_table("<output", &report.outputs)
        )?,
    }
    writeln!(
        out,
        "{} of {} kept wider",
        report.wider.len(),
        counted(report.layers, "layer")
    )?;
    for layer in &report.wider {
        writeln!(
            out,
            "  {:12}  {}",
            layer.precision.name(),
            printable(&layer.name)
        )?;
    }
    Ok(())
}
