//! The flags that choose a language model's tokens.

use clap::Args;
use tenfold_generate::{Changes, Sampling};

#[derive(Args)]
#[command(next_help_heading = "Sampling [default: as the model's folder says]")]
pub struct SamplingFlags {
    /// Stop after so many new tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// Divide the scores by this; 0 takes the likeliest token
    #[arg(long, value_name = "T")]
    temperature: Option<f32>,
    /// Draw only among so many of the likeliest tokens; 0 is all
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// Draw only among the likeliest tokens that have this probability together
    #[arg(long, value_name = "P")]
    top_p: Option<f32>,
    /// Draw only tokens that are at least this share as likely as the likeliest
    #[arg(long, value_name = "P")]
    min_p: Option<f32>,
    /// Above 1, make the tokens that have occurred less likely
    #[arg(long, value_name = "X")]
    repetition_penalty: Option<f32>,
    /// Draw the same tokens each time
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Never choose an end token
    #[arg(long)]
    ignore_eos: bool,
}

impl SamplingFlags {
    /// The model's own settings, with those that were given in their places.
    pub fn over(&self, sampling: Sampling) -> Sampling {
        let changes = Changes {
            max_tokens: self.max_tokens,
            temperature: self.temperature,
            top_k: self.top_k,
            top_p: self.top_p,
            min_p: self.min_p,
            repetition_penalty: self.repetition_penalty,
            seed: self.seed,
            ignore_eos: self.ignore_eos,
        };
        changes.over(sampling)
    }
}
