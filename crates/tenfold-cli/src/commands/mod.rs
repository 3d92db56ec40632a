//! The commands, one to a file.

mod bench;
mod check;
mod devices;
mod diff;
mod generate;
mod inspect;
mod optimize;
mod passes;
mod quantize;
mod run;

use std::io::Write;

use clap::{CommandFactory, Parser, Subcommand};

use crate::Result;

const EXAMPLES: &str = "\
Examples:
  tenfold run model.onnx input.npy -o outputs
  tenfold run model.py input.npy --weights weights.ckpt
  tenfold bench model.tflite --threads 2 --profile
  tenfold generate SmolLM2-135M-Instruct \"Why is the sky blue?\"
  tenfold optimize model.onnx -o small.onnx --dim batch=1
  tenfold quantize model.onnx --samples samples -o small.tflite
  tenfold diff model.onnx small.onnx
  tenfold inspect model.onnx --svg model.svg";

/// Runs, times, checks, optimizes and compares trained neural networks.
#[derive(Parser)]
#[command(name = "tenfold", bin_name = "tenfold", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a model, and print a summary of each output
    Run(run::Run),
    /// Measure how long a model takes to load and to run
    Bench(bench::Bench),
    /// Generate text with a language model, or chat with it
    Generate(generate::Generate),
    /// Write a smaller model, and show that it gives the same answers
    Optimize(optimize::Optimize),
    /// Write a model in fewer bits, within an error budget
    Quantize(quantize::Quantize),
    /// Compare two models' answers, and name the first value where they part
    Diff(diff::Diff),
    /// Validate a model, and list all of its faults
    Check(check::Check),
    /// Summarize, list or draw what is in a model
    Inspect(inspect::Inspect),
    /// List the optimizer's passes
    Passes,
    /// List the GPUs
    Devices,
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn execute(self, out: &mut dyn Write) -> Result {
        match self {
            Command::Run(command) => command.passes.scope(|| command.execute(out)),
            Command::Bench(command) => command.passes.scope(|| command.execute(out)),
            Command::Optimize(command) => command.passes.scope(|| command.execute(out)),
            Command::Quantize(command) => command.passes.scope(|| command.execute(out)),
            Command::Generate(command) => command.execute(out),
            Command::Diff(command) => command.execute(out),
            Command::Check(command) => command.execute(out),
            Command::Inspect(command) => command.passes.scope(|| command.execute(out)),
            Command::Passes => passes::list(out),
            Command::Devices => devices::list(out),
            Command::Completions { shell } => {
                // Writing to `out` itself would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "tenfold", &mut script);
                Ok(out.write_all(&script)?)
            }
        }
    }
}
