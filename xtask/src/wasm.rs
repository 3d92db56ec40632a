//! Builds the npm package, and tests it as installed.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::workspace::{Workspace, cargo, run};

const MODULE: &str = "--locked --package tenfold-wasm --target wasm32-unknown-unknown";

pub fn build(workspace: &Workspace) -> Result {
    run(&mut cargo(&format!("build {MODULE} --profile wasm")))?;
    let package = workspace.target.join("npm");
    copy_anew(
        &workspace.root.join("crates/tenfold-wasm/package"),
        &package,
    )?;
    let module = "wasm32-unknown-unknown/wasm/tenfold_wasm.wasm";
    fs::copy(workspace.target.join(module), package.join("tenfold.wasm"))?;
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        fs::copy(workspace.root.join(licence), package.join(licence))?;
    }
    Ok(())
}

pub fn test(workspace: &Workspace) -> Result {
    run(&mut cargo(&format!("clippy {MODULE} -- -D warnings")))?;
    build(workspace)?;
    let folder = workspace.target.join("npm-tests");
    copy_anew(&workspace.root.join("crates/tenfold-wasm/tests"), &folder)?;
    for line in [
        "npm install --install-links --no-audit --no-fund --loglevel error ../npm",
        "npx tsc --noEmit --strict --module nodenext --target es2022 types.ts",
        "node --test session.test.js page.test.js",
    ] {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or_default());
        run(command
            .args(words)
            .current_dir(&folder)
            .env("TENFOLD_ROOT", &workspace.root))?;
    }
    Ok(())
}

/// Makes `target` a folder with just the files of `source`.
fn copy_anew(source: &Path, target: &Path) -> Result {
    if target.exists() {
        fs::remove_dir_all(target)?;
    }
    fs::create_dir_all(target)?;
    for file in fs::read_dir(source)? {
        let file = file?;
        fs::copy(file.path(), target.join(file.file_name()))?;
    }
    Ok(())
}
