//! The `tenfold` command. `docs/command-line.md` is its manual.

use std::process::ExitCode;

fn main() -> ExitCode {
    tenfold_cli::main(std::env::args_os()).into()
}
