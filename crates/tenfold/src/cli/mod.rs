//! The `tenfold` command, for the binary and the Python package. It is no API. `docs/command-line.md` is its manual.

mod bench;
mod check;
mod devices;
mod diff;
mod flags;
mod inputs;
mod inspect;
mod optimize;
mod output_files;
mod passes;
mod profile;
mod run;
mod source;
mod summary;
mod table;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser, Subcommand};

use crate::tensor::FileBytes;
use crate::tensor::files::ModelFiles;
use crate::{RunContext, Tensor};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const EXAMPLES: &str = "\
Examples:
  tenfold run model.onnx input.npy -o outputs
  tenfold run model.py input.npy --weights weights.ckpt
  tenfold bench model.tflite --threads 2 --profile
  tenfold optimize model.onnx -o small.onnx --dim batch=1
  tenfold diff model.onnx small.onnx
  tenfold inspect model.onnx --svg model.svg";

/// Runs, times, checks, optimizes and compares trained neural networks.
#[derive(Parser)]
#[command(name = "tenfold", bin_name = "tenfold", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a model, and print a summary of each output
    Run(run::Run),
    /// Measure how long a model takes to load and to run
    Bench(bench::Bench),
    /// Write a smaller model, and show that it gives the same answers
    Optimize(optimize::Optimize),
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
    fn execute(self, out: &mut dyn Write) -> Result {
        match self {
            Command::Run(command) => command.passes.scope(|| command.execute(out)),
            Command::Bench(command) => command.passes.scope(|| command.execute(out)),
            Command::Optimize(command) => command.passes.scope(|| command.execute(out)).map(drop),
            Command::Diff(command) => command.execute(out),
            Command::Check(command) => command.execute(out),
            Command::Devices => devices::list(out),
            Command::Inspect(command) => command.passes.scope(|| command.execute(out)),
            Command::Passes => passes::list(out),
            Command::Completions { shell } => {
                // It would panic on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "tenfold", &mut script);
                Ok(out.write_all(&script)?)
            }
        }
    }
}

/// Does what the arguments say, the first of which names the program, and gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.command,
        Err(usage) => {
            drop(usage.print());
            return usage.exit_code() as u8;
        }
    };
    let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match command
        .execute(&mut io::stdout())
        .and_then(|()| Ok(io::stdout().flush()?))
    {
        Err(error) if !error.downcast_ref().is_some_and(is_closed) => {
            note(&format!("error: {error}"));
            1
        }
        _ => 0,
    }
}

/// What a program that calls a command holds in memory, in place of files.
#[derive(Clone, Default)]
pub struct Held {
    /// The model. Its path is then not looked at.
    pub model: Option<ModelFiles>,
    /// Inputs for `optimize`, by name.
    pub inputs: Vec<(String, Tensor)>,
    /// Whether `optimize` gives its result back, and writes no file.
    pub takes_result: bool,
}

/// The same for a caller who takes what it prints, and who can cancel `optimize` through `cx`.
pub fn run(
    arguments: impl IntoIterator<Item = OsString>,
    held: Held,
    out: &mut dyn Write,
    cx: RunContext,
) -> Result<Option<FileBytes>> {
    let mut command = Cli::try_parse_from(arguments)?.command;
    match &mut command {
        Command::Optimize(optimize) => {
            optimize.engine.caller = cx;
            optimize.program.held = held;
            return optimize.passes.scope(|| optimize.execute(out));
        }
        Command::Check(check) => check.program.held = held,
        Command::Inspect(inspect) => inspect.program.held = held,
        _ => {}
    }
    command.execute(out).map(|()| None)
}

/// Says which of these flags were given in vain, and why.
fn warn_of_unused(flags: &[(&str, bool)], reason: &str) {
    for (flag, _) in flags.iter().filter(|(_, is_given)| *is_given) {
        note(&format!("warning: {flag} has no effect {reason}"));
    }
}

/// Writes a line to standard error. If that is closed, there is nowhere left to say so.
fn note(line: &str) {
    drop(writeln!(io::stderr(), "{line}"));
}

/// A name from a file, made safe for a terminal.
fn printable(name: &str) -> String {
    crate::node::printable(name).into_owned()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
