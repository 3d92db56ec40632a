//! Answers a question token by token: `generate FOLDER QUESTION`. See `../README.md`.

use std::io::Write;
use std::path::PathBuf;

use tenfold::{Datum, Model, Port, Tensor};
use tokenizers::Tokenizer;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const MAX_TOKENS: usize = 100;

/// A cache is `[batch, heads, tokens, size]`, and starts without tokens.
fn empty_cache(port: &Port) -> Result<Datum> {
    let size = |axis: usize| {
        port.ty
            .shape()
            .and_then(|shape| shape.get(axis)?.as_usize())
            .ok_or("a size is not fixed")
    };
    Ok(Tensor::new(&[1, size(1)?, 0, size(3)?], Vec::<f32>::new())?.into())
}

fn row(numbers: Vec<i64>) -> Result<Datum> {
    Ok(Tensor::new(&[1, numbers.len()], numbers)?.into())
}

fn main() -> Result<()> {
    let [_, folder, question] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: generate FOLDER QUESTION".into());
    };
    let tokenizer = Tokenizer::from_file(PathBuf::from(folder).join("tokenizer.json"))?;
    let model = Model::open(PathBuf::from(folder).join("model.onnx"))?;
    let end = tokenizer
        .token_to_id("<|im_end|>")
        .ok_or("this is not a chat model's tokenizer")?;
    let prompt = format!("<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n");
    let mut new: Vec<i64> = tokenizer
        .encode(prompt, false)?
        .get_ids()
        .iter()
        .map(|&id| id.into())
        .collect();

    let pasts: Vec<&Port> = model
        .inputs()
        .iter()
        .filter(|port| port.name.starts_with("past"))
        .collect();
    let mut cache = pasts
        .iter()
        .map(|port| empty_cache(port))
        .collect::<Result<Vec<_>>>()?;
    let mut seen = 0;
    let mut text = tokenizer.decode_stream(true);
    for _ in 0..MAX_TOKENS {
        let total = seen + new.len() as i64;
        let step = [
            ("input_ids", row(new)?),
            ("attention_mask", row(vec![1; total as usize])?),
            ("position_ids", row((seen..total).collect())?),
        ];
        let outputs = model.run_named(
            step.into_iter()
                .chain(pasts.iter().map(|port| port.name.as_str()).zip(cache)),
        )?;
        let logits = outputs.tensor("logits")?;
        let last = &logits.as_slice::<f32>()?[logits.len() - logits.shape()[2]..];
        let (token, _) = (0u32..)
            .zip(last)
            .max_by(|a, b| a.1.total_cmp(b.1))
            .ok_or("there are no logits")?;
        if token == end {
            break;
        }
        print!("{}", text.step(token)?.unwrap_or_default());
        std::io::stdout().flush()?;
        (seen, new, cache) = (total, vec![token.into()], outputs.into_vec().split_off(1));
    }
    println!();
    Ok(())
}
