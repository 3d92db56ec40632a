//! The modules that a program can import. They are written in the Python that the evaluator reads, in `library/`.

macro_rules! files {
    ($($name:literal),*) => { &[$(include_str!(concat!("../library/", $name, ".py"))),*] };
}

/// The files of a module, which share one scope.
pub fn sources(module: &str) -> Option<&'static [&'static str]> {
    Some(match module {
        "builtins" => files!(
            "python/types",
            "python/mappings",
            "python/text",
            "python/functions"
        ),
        "math" => files!("python/math"),
        "functools" => files!("python/functools"),
        "itertools" => files!("python/itertools"),
        "collections" => files!("python/collections"),
        "copy" => files!("python/copy"),
        "dataclasses" => files!("python/dataclasses"),
        "typing" => files!("python/typing"),
        "enum" => files!("python/enum"),
        "inspect" => files!("python/inspect"),
        "logging" => files!("python/logging"),
        "operator" => files!("python/operator"),
        "os" => files!("python/os"),
        "sys" => files!("python/sys"),
        "types" => files!("python/namespaces"),
        "packaging" => &[],
        "packaging.version" => files!("python/version"),
        "numpy" => files!("numpy/arrays", "numpy/searching", "numpy/scalars"),
        "numpy.linalg" => files!("numpy/linalg"),
        "numpy.random" => files!("numpy/random"),
        "mindspore" => files!("mindspore"),
        "mindspore.context" => files!("context"),
        "mindspore.dtype" => files!("dtype"),
        "mindspore.initializer" => files!("initializer"),
        "mindspore.numpy" => files!("mindspore_numpy"),
        "mindspore.mint" => files!("mint/functions"),
        "mindspore.mint.nn" => files!("mint/layers"),
        "mindspore.mint.nn.functional" => files!("mint/functional"),
        "mindspore.ops" => files!(
            "ops/elementwise",
            "ops/creation",
            "ops/shapes",
            "ops/gathering",
            "ops/reductions",
            "ops/activations",
            "ops/layers",
            "ops/windows",
            "ops/patches",
            "ops/losses",
            "ops/detection",
            "ops/composite",
            "ops/primitives"
        ),
        "mindspore.nn" => files!(
            "nn/cell",
            "nn/containers",
            "nn/activations",
            "nn/basic",
            "nn/windows",
            "nn/normalization",
            "nn/recurrent",
            "nn/transformer",
            "nn/losses",
            "nn/lacking"
        ),
        "mindspore._tensor" => files!("tensor/indexing", "tensor/classes"),
        _ => return None,
    })
}

/// The module that another name stands for.
pub fn canonical_name(module: &str) -> &str {
    match module.split('.').collect::<Vec<_>>()[..] {
        ["mindspore", "common", "dtype"] => "mindspore.dtype",
        ["mindspore", "common", "initializer"] => "mindspore.initializer",
        ["mindspore", "common"] | ["mindspore", "common", "tensor" | "parameter" | "api"] => {
            "mindspore"
        }
        [
            "mindspore",
            "ops",
            "functional" | "function" | "operations" | "composite" | "primitive",
            ..,
        ] => "mindspore.ops",
        ["mindspore", "nn", "cell" | "layer" | "loss", ..] => "mindspore.nn",
        ["mindspore", "version"] => "mindspore",
        ["mindspore", "log"] => "logging",
        ["abc" | "numbers" | "__future__" | "warnings"] | ["collections", "abc"] => "typing",
        _ => module,
    }
}

/// The functions and classes of the library's modules of layers and operators, each with its module.
pub fn known_operators() -> impl Iterator<Item = (&'static str, &'static str)> {
    const MODULES: [&str; 6] = [
        "mindspore.nn",
        "mindspore.ops",
        "mindspore.mint",
        "mindspore.mint.nn",
        "mindspore.mint.nn.functional",
        "mindspore.numpy",
    ];
    let is_name = |word: &&str| {
        word.starts_with(char::is_alphabetic)
            && word.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    let defined =
        |line: &'static str| match line.strip_prefix("def ").or(line.strip_prefix("class ")) {
            Some(rest) => rest.split(['(', ':']).take(1).collect(),
            None if line.starts_with(' ') => Vec::new(),
            None => line
                .rsplit(" = ")
                .skip(1)
                .flat_map(|targets| targets.split(", "))
                .collect(),
        };
    MODULES.into_iter().flat_map(move |module| {
        let lines = sources(module)
            .into_iter()
            .flatten()
            .flat_map(|source| source.lines());
        lines
            .flat_map(defined)
            .filter(is_name)
            .map(move |name| (module, name))
    })
}
