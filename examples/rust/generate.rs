//! Answers a question token by token: `generate FOLDER QUESTION`. See `../README.md`.

use std::io::Write;

use tenfold_generate::Generator;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, folder, question] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: generate FOLDER QUESTION".into());
    };
    let generator = Generator::open(folder)?;
    let mut sampling = generator.sampling();
    sampling.max_tokens = Some(100);
    for token in generator.generate(question.as_str(), &sampling)? {
        print!("{}", token?.text);
        std::io::stdout().flush()?;
    }
    println!();
    Ok(())
}
