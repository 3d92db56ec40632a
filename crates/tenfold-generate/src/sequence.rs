//! One prompt and the tokens that follow it.

use tenfold::Tensor;

use crate::Result;
use crate::cache::Cache;
use crate::decoder::Decoder;
use crate::network::{Fed, Feed};
use crate::sampling::Sampler;

/// Why no more tokens come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The model chose one of its end tokens, which is not among those that are given.
    EndToken,
    /// There are [`max_tokens`](crate::Sampling::max_tokens).
    MaxTokens,
    /// The model's context is full.
    Context,
}

/// What the model's settings demand of the tokens.
#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub ends: Vec<u32>,
    pub forbidden: Vec<u32>,
    /// Those that only the first new token must not be.
    pub forbidden_at_start: Vec<u32>,
    pub context: usize,
}

pub(crate) struct Sequence {
    /// The prompt, and then what was chosen.
    pub tokens: Vec<u32>,
    pub prompt_len: usize,
    pub cache: Cache,
    pub encoded: Option<Tensor>,
    pub sampler: Sampler,
    pub rules: Rules,
    pub ending: Option<Ending>,
}

impl Sequence {
    pub fn feed<'a>(&'a self, decoder: &'a Decoder) -> Feed<'a> {
        decoder.next_feed(&self.tokens, &self.cache, self.encoded.as_ref())
    }

    /// Takes what came back for its [feed](Self::feed). Gives the next token, unless the prompt goes on or all has ended.
    pub fn accept(&mut self, Fed { cache, mut scores }: Fed) -> Result<Option<u32>> {
        self.cache = cache;
        if self.cache.tokens.len() < self.tokens.len() {
            return Ok(None);
        }
        self.forbid(&mut scores);
        let token = self.sampler.choose(&mut scores)?;
        if self.rules.ends.contains(&token) {
            self.ending = Some(Ending::EndToken);
            return Ok(None);
        }
        self.tokens.push(token);
        self.end_at_limits();
        Ok(Some(token))
    }

    pub fn end_at_limits(&mut self) {
        if Some(self.tokens.len() - self.prompt_len) == self.sampler.sampling.max_tokens {
            self.ending = Some(Ending::MaxTokens);
        } else if self.tokens.len() > self.rules.context {
            self.ending = Some(Ending::Context);
        }
    }

    fn forbid(&self, scores: &mut [f32]) {
        let Rules {
            ends,
            forbidden,
            forbidden_at_start,
            ..
        } = &self.rules;
        let lists = [
            Some(forbidden),
            (self.tokens.len() == self.prompt_len).then_some(forbidden_at_start),
            self.sampler.sampling.ignore_eos.then_some(ends),
        ];
        for &token in lists.into_iter().flatten().flatten() {
            if let Some(score) = scores.get_mut(token as usize) {
                *score = f32::NEG_INFINITY;
            }
        }
    }
}
