//! Builds the wheel in a virtual environment, and checks all Python code.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::workspace::{Workspace, run};

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// The folder of a virtual environment that holds its programs.
const PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// The arguments with which Python installs the packages that follow.
pub const INSTALL: [&str; 6] = [
    "-m",
    "pip",
    "install",
    "--quiet",
    "--disable-pip-version-check",
    "--no-compile",
];

/// A virtual environment under `target`.
pub struct Environment(PathBuf);

impl Environment {
    pub fn create(workspace: &Workspace, name: &str) -> Result<Environment> {
        let folder = workspace.target.join(name);
        run(Command::new(PYTHON).args(["-m", "venv"]).arg(&folder))?;
        Ok(Environment(folder.join(PROGRAMS)))
    }

    pub fn program(&self, name: &str) -> Command {
        Command::new(self.0.join(name))
    }
}

pub fn check(workspace: &Workspace) -> Result {
    let environment = Environment::create(workspace, "python-tools")?;
    let tool = |line: &str| {
        let mut words = line.split(' ');
        let mut command = environment.program(words.next().unwrap_or_default());
        command.args(words).current_dir(&workspace.root);
        command
    };
    run(tool("python")
        .args(INSTALL)
        .args(["--requirement", ".ci/requirements.txt"]))?;
    run(&mut tool("ruff check --no-cache --config .ci/ruff.toml ."))?;
    run(&mut tool(
        "ruff format --no-cache --config .ci/ruff.toml --check .",
    ))?;
    run(&mut tool("mypy --strict --config-file .ci/mypy.ini ."))?;

    let wheels = workspace.target.join("test-wheel");
    if wheels.exists() {
        fs::remove_dir_all(&wheels)?;
    }
    run(
        tool("maturin build --profile dev --compatibility off --compression-method stored --out")
            .arg(&wheels),
    )?;
    for wheel in fs::read_dir(&wheels)? {
        run(tool("python")
            .args(INSTALL)
            .args(["--force-reinstall", "--no-deps"])
            .arg(wheel?.path()))?;
    }
    run(&mut tool("pytest --quiet"))
}
