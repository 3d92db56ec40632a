//! Reads a handwritten digit: `cargo run --example predict`.

use tenfold::ndarray::Array;

const DRAWING: [&str; 8] = [
    "...##...", //
    "..####..", //
    "..#..#..", //
    ".##..##.", //
    ".##..##.", //
    "..#..#..", //
    "..####..", //
    "...##...", //
];

fn main() -> Result<(), tenfold::Error> {
    let image = Array::from_shape_fn((1, 1, 8, 8), |(_, _, row, column)| {
        f32::from(DRAWING[row].as_bytes()[column] == b'#')
    });

    let model = tenfold::Model::open("examples/digits/model.onnx")?;
    let outputs = model.run([&image])?;
    let probabilities = outputs.array::<f32>("probabilities")?;

    if let Some((digit, probability)) = probabilities
        .iter()
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(b.1))
    {
        println!("a {digit}, with probability {probability:.3}");
    }
    Ok(())
}
