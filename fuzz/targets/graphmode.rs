//! A graph-mode program.

#![cfg_attr(fuzzing, no_main)]

use tenfold::DType;
use tenfold::graphmode::{Error, Program, Value};

fn check(bytes: &[u8]) -> Option<()> {
    let program = Program::from_source(str::from_utf8(bytes).ok()?)
        .allow_random_parameters(true)
        .max_steps(300_000);
    let compiled = program.compile_with(|parameters| {
        let required = parameters.iter().filter(|(_, has_default)| !has_default);
        Ok::<_, Error>(
            required
                .map(|_| (None, Value::tensor(DType::F32, &[2, 3, 4, 4])))
                .collect(),
        )
    });
    tenfold_fuzz::exercise(compiled.map_err(|error| error.to_string()).ok()?.module)
}

tenfold_fuzz::target!(check);
