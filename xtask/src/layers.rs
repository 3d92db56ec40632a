//! The rule that a crate depends only on lower layers.

use crate::workspace::Package;

/// Lowest first. A crate may be named before it exists.
const LAYERS: &[&[&str]] = &[
    &["tenfold-tensor", "tenfold-kernels"],
    &["tenfold-ir"],
    &["tenfold-ops", "tenfold-node"],
    &[
        "tenfold-opt",
        "tenfold-onnx",
        "tenfold-tflite",
        "tenfold-paddle",
        "tenfold-graphmode",
        "tenfold-runtime",
    ],
    &["tenfold-lower"],
    &["tenfold-cpu", "tenfold-gpu"],
    &["tenfold"],
    &["tenfold-generate", "tenfold-quantize"],
    &["tenfold-cli", "tenfold-c", "tenfold-wasm"],
    &["tenfold-py"],
    &["tenfold-fuzz", "tenfold-tests", "xtask"],
];

fn layer_of(name: &str) -> Option<usize> {
    LAYERS
        .iter()
        .position(|layer| layer.contains(&name))
        .map(|index| index + 1)
}

pub fn faults(packages: &[Package]) -> Vec<String> {
    let mut faults = Vec::new();
    for package in packages {
        let name = &package.name;
        let Some(layer) = layer_of(name) else {
            faults.push(format!("{name} has no layer in xtask/src/layers.rs"));
            continue;
        };
        for dependency in &package.dependencies {
            match layer_of(dependency) {
                Some(other) if other >= layer => faults.push(format!(
                    "{name} (layer {layer}) must not depend on {dependency} (layer {other})"
                )),
                None if dependency.starts_with("tenfold-") => {
                    faults.push(format!(
                        "{name} depends on {dependency}, which has no layer"
                    ));
                }
                _ => {}
            }
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(name: &str, dependencies: &[&str]) -> Vec<String> {
        let dependencies = dependencies.iter().map(ToString::to_string).collect();
        faults(&[Package {
            name: name.into(),
            manifest: "Cargo.toml".into(),
            dependencies,
        }])
    }

    #[test]
    fn lower_layers_and_outside_crates_are_allowed() {
        assert!(
            check(
                "tenfold-cpu",
                &["tenfold-kernels", "tenfold-runtime", "rayon"]
            )
            .is_empty()
        );
        assert!(check("tenfold-gpu", &["tenfold-lower"]).is_empty());
        assert!(check("tenfold-py", &["tenfold-cli"]).is_empty());
        assert!(check("tenfold-tests", &["tenfold-cli", "tenfold"]).is_empty());
    }

    #[test]
    fn the_same_and_higher_layers_are_refused() {
        assert_eq!(
            check("tenfold-opt", &["tenfold-onnx", "tenfold"]),
            [
                "tenfold-opt (layer 4) must not depend on tenfold-onnx (layer 4)",
                "tenfold-opt (layer 4) must not depend on tenfold (layer 7)",
            ]
        );
    }

    #[test]
    fn unknown_crates_are_refused() {
        assert_eq!(
            check("tenfold-misc", &[]),
            ["tenfold-misc has no layer in xtask/src/layers.rs"]
        );
        assert_eq!(
            check("tenfold", &["tenfold-misc"]),
            ["tenfold depends on tenfold-misc, which has no layer"]
        );
    }
}
