//! Builds the C library, and runs its tests and its example under a leak checker.

use std::fs;
use std::process::Command;

use crate::Result;
use crate::workspace::{Workspace, cargo, run};

pub fn check(workspace: &Workspace) -> Result {
    // With the whole workspace, its dependencies have the features that the tests were built with.
    run(&mut cargo("build --locked --workspace --lib"))?;
    let libraries = workspace.target.join("debug");
    let folder = workspace.target.join("c");
    fs::create_dir_all(&folder)?;
    let compile = |source: &str| -> Result<Command> {
        let program = folder.join("program");
        run(Command::new("cc")
            .args("-std=c11 -Wall -Wextra -Werror -g -fsanitize=address".split(' '))
            .arg(workspace.root.join(source))
            .arg("-L")
            .arg(&libraries)
            .arg(format!("-Wl,-rpath,{}", libraries.display()))
            .args(["-ltenfold", "-o"])
            .arg(&program))?;
        let mut command = Command::new(program);
        command
            .current_dir(&folder)
            .env("ASAN_OPTIONS", "detect_leaks=1:allocator_may_return_null=1");
        Ok(command)
    };
    run(&mut compile("crates/tenfold-c/tests/ort.c")?)?;
    run(&mut compile("crates/tenfold-c/tests/lite.c")?)?;
    let model = workspace.root.join("examples/digits/model.onnx");
    let example = compile("examples/c/digits.c")?.arg(model).output()?;
    if !example.status.success() || example.stdout != b"7\n" {
        return Err(format!("the C example did not read its 7: {example:?}").into());
    }
    Ok(())
}
