//! The repository's chores, run as `cargo xtask TASK`.

mod c;
mod features;
mod layers;
mod python;
mod snapshots;
mod unsafe_lint;
mod wasm;
mod workspace;

use std::process::ExitCode;

use python::{Environment, INSTALL};
use workspace::{Workspace, cargo, run};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo xtask TASK

  ci                 check formatting, layers, lints, features, tests, snapshots and docs,
                     and then do `python`
  python             check all Python code, then build the wheel and test it, in a virtual
                     environment under target
  c                  run the C library's tests and example under a leak checker; needs a C
                     compiler that has AddressSanitizer
  wasm [--test]      build the npm package into target/npm; needs the standard library for
                     wasm32-unknown-unknown, and to test it Node.js and Chromium
  compare MODEL…     measure speed beside ONNX Runtime, OpenVINO and LiteRT, which it installs;
                     needs Linux, Python and GNU time; with --operators for MODEL, one small
                     model for each operator and common type, and with --scales 1 10 also
                     at ten times the size
  neon               run the kernels' tests for 64-bit Arm under qemu-user; needs that
                     target's standard library, aarch64-linux-gnu-gcc and qemu-aarch64
  cross              type-check the crates for Apple and Windows; needs those targets'
                     standard libraries
  features           check the facade with no cargo feature, and with each alone
  layers             check only the crates' layers and where unsafe code is allowed
  operators          write docs/operators.md from the readers' tables
  snapshots [ARG…]   run the tests, then show and accept each changed snapshot;
                     the ARGs, such as `-p tenfold-ir`, choose the tests";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments[..] {
        ["ci"] => Workspace::load().and_then(|workspace| ci(&workspace)),
        ["compare", ref arguments @ ..] => {
            Workspace::load().and_then(|workspace| compare(&workspace, arguments))
        }
        ["python"] => Workspace::load().and_then(|workspace| python::check(&workspace)),
        ["c"] => Workspace::load().and_then(|workspace| c::check(&workspace)),
        ["wasm"] => Workspace::load().and_then(|workspace| wasm::build(&workspace)),
        ["wasm", "--test"] => Workspace::load().and_then(|workspace| wasm::test(&workspace)),
        ["neon"] => neon(),
        ["cross"] => cross(),
        ["features"] => features::check(),
        ["operators"] => run(cargo("test --locked --workspace --test it operators_page")
            .env("TENFOLD_WRITE_OPERATORS", "1")),
        ["layers"] => Workspace::load().and_then(|workspace| check_structure(&workspace)),
        ["snapshots", ref selection @ ..] => {
            Workspace::load().and_then(|workspace| snapshots::accept(&workspace, selection))
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn ci(workspace: &Workspace) -> Result {
    run(&mut cargo("fmt --all --check"))?;
    check_structure(workspace)?;
    run(&mut cargo(
        "clippy --locked --workspace --all-targets --all-features -- -D warnings",
    ))?;
    features::check()?;
    snapshots::test_strictly(
        workspace,
        &mut cargo("test --locked --workspace --no-fail-fast"),
    )?;
    run(cargo("doc --locked --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))?;
    python::check(workspace)
}

fn compare(workspace: &Workspace, arguments: &[&str]) -> Result {
    let scripts = workspace.root.join("xtask/compare");
    let environment = Environment::create(workspace, "peers")?;
    let python = || environment.program("python");
    run(&mut cargo("build --locked --release --package tenfold-cli"))?;
    // The list is complete, and leaves out OpenVINO's telemetry.
    run(python()
        .args(INSTALL)
        .args(["--no-deps", "--requirement"])
        .arg(scripts.join("requirements.txt")))?;
    let binary = workspace.target.join("release/tenfold");
    run(python()
        .arg("-B")
        .arg(scripts.join("compare.py"))
        .arg("--tenfold")
        .arg(binary)
        .args(arguments))
}

fn neon() -> Result {
    run(cargo(
        "test --locked --target aarch64-unknown-linux-gnu --package tenfold-kernels --package tenfold-tests --lib --test delegates",
    )
    .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
    .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", "qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu"))
}

fn cross() -> Result {
    for target in ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"] {
        run(&mut cargo(&format!("check --locked --target {target}")))?;
    }
    Ok(())
}

fn check_structure(workspace: &Workspace) -> Result {
    let mut faults = layers::faults(&workspace.packages);
    faults.extend(unsafe_lint::faults(workspace)?);
    refuse(faults)
}

fn refuse(faults: Vec<String>) -> Result {
    if faults.is_empty() {
        Ok(())
    } else {
        Err(faults.join("\nerror: ").into())
    }
}
