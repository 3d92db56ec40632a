//! Which passes run, and what is told of them.

use std::sync::Arc;

use clap::Args;
use tenfold::ir::{PassContext, PrintAfterInstrument, TimingInstrument};
use tenfold::text::milliseconds;

use super::InterfaceFlags;
use crate::Result;
use crate::table::Table;
use crate::terminal::{note, warn_if_given};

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
        warn_if_given("-O", self.level.is_some(), reason);
        warn_if_given("--disable", !self.disable.is_empty(), reason);
    }

    /// Does `work` with these flags as the current pass context.
    pub fn scope(&self, work: impl FnOnce() -> Result) -> Result {
        let timing = Arc::new(TimingInstrument::default());
        let outcome = self.context(&timing).scope(work)?;
        if outcome.is_ok() {
            warn_of_idle_passes("--enable", &self.enable, &timing);
            warn_of_idle_passes("--print-after", &self.print_after, &timing);
        }
        if self.time_passes {
            note(time_table(&timing).to_string().trim_end());
        }
        outcome
    }

    fn context(&self, timing: &Arc<TimingInstrument>) -> PassContext {
        let mut context = self.interface.context();
        if let Some(level) = self.level {
            context = context.with_opt_level(level);
        }
        for pass in &self.enable {
            context = context.with_required(pass);
        }
        for pass in &self.disable {
            context = context.with_disabled(pass);
        }
        // The times also tell whether a pass that was named has run.
        if self.time_passes || !self.enable.is_empty() || self.prints() {
            context = context.with_instrument(timing.clone());
        }
        if self.prints() {
            let printer = PrintAfterInstrument::new(&self.print_after, std::io::stderr());
            context = context.with_instrument(Arc::new(printer));
        }
        context
    }
}

fn warn_of_idle_passes(flag: &str, passes: &[String], timing: &TimingInstrument) {
    for pass in passes {
        let has_run = timing.times().iter().any(|time| time.pass == *pass);
        warn_if_given(
            &format!("{flag} {pass}"),
            !has_run,
            "here, since that pass did not run",
        );
    }
}

fn time_table(timing: &TimingInstrument) -> Table<4> {
    let mut table = Table::new(["<pass", ">runs", ">changes", ">ms"]);
    for time in timing.times() {
        table.row([
            time.pass,
            time.runs.to_string(),
            time.changes.to_string(),
            format!("{:.2}", milliseconds(time.time)),
        ]);
    }
    table
}

fn pass_name(text: &str) -> Result<String> {
    let is_known = tenfold::opt::passes()
        .iter()
        .any(|pass| pass.name() == text);
    if is_known {
        Ok(text.into())
    } else {
        Err("there is no such pass; `tenfold passes` lists them".into())
    }
}
