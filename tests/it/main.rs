//! The facade, with every crate behind it.

mod converting;
mod dimensions;
mod files;
mod hostile;
mod interpreter;
mod limits;
mod models;
mod operators_page;
mod optimizing;
mod published;
mod sharing;

use tenfold::{Model, Options, Tensor};

const DIGITS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/digits");

fn load_with(options: &Options, text: &str) -> Model {
    options
        .open_bytes(text.as_bytes().to_vec())
        .unwrap_or_else(|error| panic!("{error}"))
}

fn load(text: &str) -> Model {
    load_with(&Options::new(), text)
}

/// Floats that look random, and use all of their bits.
fn waves(shape: &[usize], phase: usize) -> Tensor {
    let len = shape.iter().product();
    Tensor::new(
        shape,
        (0..len)
            .map(|index| ((index * 7 + phase) as f32 * 0.61).sin())
            .collect(),
    )
    .unwrap()
}
