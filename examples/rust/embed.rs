//! Says how alike some sentences are to the first: `embed FOLDER SENTENCE…`. See `../README.md`.

use std::path::PathBuf;

use tenfold::Model;
use tenfold::ndarray::{Array1, Array2, Axis, Ix3};
use tokenizers::Tokenizer;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn embed(model: &Model, tokenizer: &Tokenizer, sentence: &str) -> Result<Array1<f32>> {
    let encoding = tokenizer.encode(sentence, true)?;
    let row = |numbers: &[u32]| {
        Array2::from_shape_fn((1, numbers.len()), |(_, at)| i64::from(numbers[at]))
    };
    let [ids, mask, types] = [
        encoding.get_ids(),
        encoding.get_attention_mask(),
        encoding.get_type_ids(),
    ]
    .map(row);
    let outputs = model.run_named([
        ("input_ids", &ids),
        ("attention_mask", &mask),
        ("token_type_ids", &types),
    ])?;
    let tokens = outputs.array::<f32>(0)?.into_dimensionality::<Ix3>()?;
    let total = mask
        .row(0)
        .mapv(|is_real| is_real as f32)
        .dot(&tokens.index_axis(Axis(0), 0));
    Ok(&total / total.dot(&total).sqrt())
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let folder = PathBuf::from(arguments.next().ok_or("usage: embed FOLDER SENTENCE…")?);
    let tokenizer = Tokenizer::from_file(folder.join("tokenizer.json"))?;
    let model = Model::open(folder.join("onnx/model.onnx"))?;

    let mut first = None;
    for sentence in arguments {
        let embedding = embed(&model, &tokenizer, &sentence)?;
        println!(
            "{:6.3}  {sentence}",
            embedding.dot(first.get_or_insert_with(|| embedding.clone()))
        );
    }
    Ok(())
}
