//! The text form.

#![cfg_attr(fuzzing, no_main)]

use tenfold::ir::Module;

fn check(bytes: &[u8]) -> Option<()> {
    let module: Module = str::from_utf8(bytes).ok()?.parse().ok()?;
    let printed = module.to_string();
    if let Err(error) = printed.parse::<Module>() {
        panic!("{error}, in what was printed:\n{printed}");
    }
    tenfold_fuzz::exercise(module)
}

tenfold_fuzz::target!(check);
