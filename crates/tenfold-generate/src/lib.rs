//! Generates text with a language model's folder, as the Hugging Face hub has it. `docs/generating.md` is the manual.
//!
//! ```no_run
//! use tenfold_generate::Generator;
//!
//! let generator = Generator::open("SmolLM2-135M-Instruct")?;
//! for token in generator.generate("Why is the sky blue?", &generator.sampling())? {
//!     print!("{}", token?.text);
//! }
//! # Ok::<(), tenfold_generate::Error>(())
//! ```

mod audio;
mod batch;
mod cache;
mod chat;
mod decoder;
mod error;
mod folder;
mod generator;
mod network;
mod ports;
mod sampling;
mod scheduler;
mod sequence;
mod settings;
mod spectrogram;
mod speech;
mod template;
mod tokens;

pub use audio::Audio;
pub use chat::{Chat, Reply};
pub use error::Error;
pub use generator::{Generator, Prompt};
pub use sampling::{Changes, Sampling};
pub use sequence::Ending;
pub use template::Message;
pub use tokens::{Token, Tokens};

type Result<T> = std::result::Result<T, Error>;
