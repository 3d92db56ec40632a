//! Has the linker write each address in as few bytes as it needs, which saves a tenth of the module.

use std::env;

fn main() {
    let is = |name, value: &str| env::var(name).is_ok_and(|own| own == value);
    // Debug information could no longer be mapped to the code.
    if is("CARGO_CFG_TARGET_FAMILY", "wasm") && is("DEBUG", "false") {
        println!("cargo::rustc-link-arg-cdylib=--strip-all");
        println!("cargo::rustc-link-arg-cdylib=--compress-relocations");
    }
}
