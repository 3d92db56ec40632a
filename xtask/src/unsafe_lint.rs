//! The rule that only a few places may lift the workspace's ban on unsafe code.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::workspace::Workspace;

const MAY_BE_UNSAFE: &[&str] = &[
    "crates/tenfold-c",
    "crates/tenfold-kernels",
    "crates/tenfold-tensor/src/mapping.rs",
    "crates/tenfold-py/src/arrays.rs",
    "crates/tenfold-wasm/src/border.rs",
];

/// In two parts, so that this file passes its own check.
const LINT: &str = concat!("unsafe", "_code");

pub fn faults(workspace: &Workspace) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for package in &workspace.packages {
        let manifest = package.manifest.strip_prefix(&workspace.root)?;
        if !may_be_unsafe(manifest) && !inherits_lints(&fs::read_to_string(&package.manifest)?) {
            faults.push(format!(
                "{} lacks `[lints] workspace = true`",
                manifest.display()
            ));
        }
    }
    for path in workspace.files_ending_in(".rs")? {
        if !may_be_unsafe(&path) && lifts_ban(&fs::read_to_string(workspace.root.join(&path))?) {
            faults.push(format!(
                "{} allows {LINT}, which only {} may",
                path.display(),
                MAY_BE_UNSAFE.join(" and ")
            ));
        }
    }
    Ok(faults)
}

fn may_be_unsafe(path: &Path) -> bool {
    MAY_BE_UNSAFE.iter().any(|place| path.starts_with(place))
}

fn inherits_lints(manifest: &str) -> bool {
    manifest
        .split_whitespace()
        .collect::<String>()
        .contains("[lints]workspace=true")
}

fn lifts_ban(source: &str) -> bool {
    let code: String = source
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    code.match_indices(LINT).any(|(offset, _)| {
        let level = code[..offset]
            .rsplit_once('(')
            .map_or("", |(before, _)| before.trim_end());
        ["allow", "expect", "warn"]
            .iter()
            .any(|lenient| level.ends_with(lenient))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_lift_the_ban_is_seen() {
        for source in [
            "#![allow(@)]",
            "#[expect(\n dead_code,\n @\n)]",
            "#[cfg_attr(unix, warn(@))]",
        ] {
            assert!(lifts_ban(&source.replace('@', LINT)), "{source}");
        }
        for source in [
            "#![forbid(@)]",
            "// no allow(@) here",
            "#[allow(dead_code)] #[deny(@)]",
        ] {
            assert!(!lifts_ban(&source.replace('@', LINT)), "{source}");
        }
    }

    #[test]
    fn only_the_listed_places_are_exempt() {
        assert!(may_be_unsafe(Path::new(
            "crates/tenfold-kernels/src/lib.rs"
        )));
        assert!(may_be_unsafe(Path::new(
            "crates/tenfold-tensor/src/mapping.rs"
        )));
        assert!(!may_be_unsafe(Path::new(
            "crates/tenfold-tensor/src/lib.rs"
        )));
    }

    #[test]
    fn a_manifest_must_inherit_the_ban() {
        assert!(inherits_lints("[package]\n\n[lints]\nworkspace = true\n"));
        assert!(!inherits_lints("[package]\nversion.workspace = true\n"));
    }
}
