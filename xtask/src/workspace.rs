//! The workspace's packages and files, and running cargo in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;

use crate::Result;

pub struct Workspace {
    pub root: PathBuf,
    pub target: PathBuf,
    pub packages: Vec<Package>,
}

pub struct Package {
    pub name: String,
    pub manifest: PathBuf,
    /// Of every kind and for every platform, by their real names.
    pub dependencies: Vec<String>,
}

impl Workspace {
    pub fn load() -> Result<Self> {
        let output = cargo("metadata --locked --no-deps --format-version 1")
            .stderr(Stdio::inherit())
            .output()?;
        if !output.status.success() {
            return Err("`cargo metadata` failed".into());
        }
        Ok(
            Workspace::from_metadata(&serde_json::from_slice(&output.stdout)?)
                .ok_or("unexpected cargo metadata")?,
        )
    }

    fn from_metadata(metadata: &Value) -> Option<Self> {
        let name = |item: &Value| Some(item["name"].as_str()?.to_owned());
        let package = |package: &Value| {
            Some(Package {
                name: name(package)?,
                manifest: package["manifest_path"].as_str()?.into(),
                dependencies: package["dependencies"]
                    .as_array()?
                    .iter()
                    .map(name)
                    .collect::<Option<_>>()?,
            })
        };
        Some(Workspace {
            root: metadata["workspace_root"].as_str()?.into(),
            target: metadata["target_directory"].as_str()?.into(),
            packages: metadata["packages"]
                .as_array()?
                .iter()
                .map(package)
                .collect::<Option<_>>()?,
        })
    }

    /// The packages' files whose names end in `suffix`, relative to the root.
    pub fn files_ending_in(&self, suffix: &str) -> Result<Vec<PathBuf>> {
        let mut folders: Vec<PathBuf> = self
            .packages
            .iter()
            .filter_map(|package| package.manifest.parent())
            .map(Path::to_owned)
            .collect();
        let mut files = Vec::new();
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    folders.push(entry.path());
                } else if entry.file_name().to_string_lossy().ends_with(suffix) {
                    files.push(entry.path().strip_prefix(&self.root)?.to_owned());
                }
            }
        }
        files.sort();
        Ok(files)
    }
}

pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.args(arguments.split_whitespace());
    command
}

pub fn run(command: &mut Command) -> Result {
    let program = Path::new(command.get_program())
        .file_stem()
        .unwrap_or_default();
    let words: Vec<_> = [program]
        .into_iter()
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect();
    let line = words.join(" ");
    eprintln!("$ {line}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{line}` failed ({status})").into()),
        Err(error) => Err(format!("cannot run `{line}`: {error}").into()),
    }
}
