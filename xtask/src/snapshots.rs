//! Checking and accepting `insta` snapshots.

use std::collections::HashSet;
use std::process::Command;
use std::{env, fs};

use crate::workspace::{Workspace, cargo, run};
use crate::{Result, refuse};

const CARGO_INSTA: &str = "cargo-insta@1.49.0";

/// Runs all tests, and fails on a snapshot that is pending, stale, or read by none of them.
pub fn test_strictly(workspace: &Workspace, tests: &mut Command) -> Result {
    let pending = [
        workspace.files_ending_in(".snap.new")?,
        workspace.files_ending_in(".pending-snap")?,
    ]
    .concat();
    refuse(
        pending
            .iter()
            .map(|path| format!("{} is pending: run `cargo xtask snapshots`", path.display()))
            .collect(),
    )?;

    let references = workspace.target.join("snapshot-references.txt");
    fs::write(&references, "")?;
    tests
        .env("INSTA_UPDATE", "no")
        .env("INSTA_FORCE_PASS", "0")
        .env("INSTA_SNAPSHOT_REFERENCES_FILE", &references);
    run(tests)?;

    let used: HashSet<_> = fs::read_to_string(references)?
        .lines()
        .flat_map(fs::canonicalize)
        .collect();
    let mut faults = Vec::new();
    for path in workspace.files_ending_in(".snap")? {
        if !used.contains(&workspace.root.join(&path).canonicalize()?) {
            faults.push(format!("no test uses {}: delete it", path.display()));
        }
    }
    refuse(faults)
}

/// Runs the selected tests, shows each changed snapshot, and accepts them all.
pub fn accept(workspace: &Workspace, selection: &[&str]) -> Result {
    // Only cargo-insta can rewrite inline snapshots. Cargo skips the install when that version is already there.
    let tools = workspace.target.join("tools");
    run(cargo("install --quiet --locked --debug")
        .arg(CARGO_INSTA)
        .arg("--root")
        .arg(&tools))?;

    let selection = if selection.is_empty() {
        &["--workspace"]
    } else {
        selection
    };
    let mut tests = cargo("test --no-fail-fast");
    tests
        .args(selection)
        .env("INSTA_UPDATE", "new")
        .env("INSTA_FORCE_PASS", "1");
    // The differences are printed by passing tests, whose output would otherwise be hidden or interleaved.
    tests
        .env("RUST_TEST_NOCAPTURE", "1")
        .env("RUST_TEST_THREADS", "1");
    run(&mut tests)?;

    let cargo_insta = tools
        .join("bin/cargo-insta")
        .with_extension(env::consts::EXE_EXTENSION);
    run(Command::new(cargo_insta).args(["accept", "--workspace"]))
}
