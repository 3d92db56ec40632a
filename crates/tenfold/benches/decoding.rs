//! The share of a decoder's step that goes to planning: each length of the cache is run twice, and only the first plans.
//!
//! `cargo bench -p tenfold --bench decoding -- MODEL`, for a model with `past…` inputs of `[batch, heads, length, size]`.

use std::error::Error;
use std::time::Instant;

use tenfold::{DType, Options, Port, Tensor};

const LENGTHS: std::ops::Range<usize> = 32..160;

/// An input of a step that adds one token to `length` earlier ones.
fn input(port: &Port, length: usize) -> Result<Tensor, Box<dyn Error>> {
    let (dtype, dims) = port
        .ty
        .dtype()
        .zip(port.ty.shape())
        .ok_or("an input has no declared shape")?;
    let mut shape: Vec<usize> = dims.iter().map(|dim| dim.as_usize().unwrap_or(1)).collect();
    match (port.name.as_str(), shape.as_mut_slice(), dtype) {
        ("attention_mask", [_, _], DType::I64) => {
            return Ok(Tensor::new(&[1, length + 1], vec![1i64; length + 1])?);
        }
        (name, [_, _, past, _], _) if name.starts_with("past") => *past = length,
        _ => {}
    }
    // The pages of zeros would not exist until the first run reads them.
    let byte = if dtype.is_float() { 0x3cu8 } else { 0 };
    Ok(Tensor::from_bytes(
        dtype,
        &shape,
        vec![byte; shape.iter().product::<usize>() * dtype.bits() / 8],
    )?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let Some(path) = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'))
    else {
        eprintln!("skipped: name a decoder after `--`");
        return Ok(());
    };
    for threads in [1, 2] {
        let model = Options::new().threads(threads).open(&path)?;
        let mut times = [Vec::new(), Vec::new()];
        let inputs_at = |length| {
            model
                .inputs()
                .iter()
                .map(|port| input(port, length))
                .collect::<Result<Vec<_>, _>>()
        };
        for length in LENGTHS {
            let earlier = inputs_at(length - 1)?;
            let inputs = inputs_at(length)?;
            // A decoder's steps follow each other, so its threads are awake.
            model.run(&earlier)?;
            for times in &mut times {
                let start = Instant::now();
                model.run(&inputs)?;
                times.push(start.elapsed());
            }
        }
        let [new, planned] = times
            .map(|mut times| times.select_nth_unstable(LENGTHS.len() / 2).1.as_secs_f64() * 1e3);
        let share = 100.0 * (new - planned) / new;
        println!(
            "threads {threads}: {new:.2} ms at a new length, {planned:.2} ms at a planned one: {share:.1}% is planning"
        );
    }
    Ok(())
}
