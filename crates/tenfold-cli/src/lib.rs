//! The `tenfold` command, for the binary and for the Python package, which installs it too. `docs/command-line.md` is
//! its manual. To do the same work from Rust, use the crate `tenfold`.
//!
//! ```
//! let status = tenfold_cli::main(["tenfold", "passes"].map(Into::into));
//! assert_eq!(status, 0);
//! ```

mod commands;
mod flags;
mod inputs;
mod measure;
mod output_files;
mod profile;
mod summary;
mod table;
mod terminal;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;

use crate::commands::{Cli, Command};

type Error = Box<dyn std::error::Error + Send + Sync>;
type Result<T = ()> = std::result::Result<T, Error>;

/// Does what the arguments say, the first of which names the program, and gives the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.command,
        Err(usage) => {
            drop(usage.print());
            return usage.exit_code() as u8;
        }
    };
    match execute(command) {
        Ok(()) => 0,
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            terminal::note(&format!("error: {error}"));
            1
        }
    }
}

fn execute(command: Command) -> Result {
    let mut out = io::stdout();
    command.execute(&mut out)?;
    Ok(out.flush()?)
}

fn is_closed_pipe(error: &Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
