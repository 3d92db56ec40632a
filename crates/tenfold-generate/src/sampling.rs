//! Chooses a token from a model's scores, in the steps and the order of `transformers`.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use crate::{Error, Result};

/// How tokens are chosen, and when that ends. The default takes the likeliest one each time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// The most new tokens. Without it, only an end token or the model's context ends them.
    pub max_tokens: Option<usize>,
    /// What divides the scores. 0 takes the likeliest token.
    pub temperature: f32,
    /// Keeps only so many of the likeliest tokens, or with 0 all.
    pub top_k: usize,
    /// Keeps the fewest likeliest tokens that have this probability together.
    pub top_p: f32,
    /// Keeps the tokens that are at least this share as likely as the likeliest.
    pub min_p: f32,
    /// Above 1, makes each token of the prompt and of the answer so far less likely.
    pub repetition_penalty: f32,
    /// The same seed gives the same tokens. Without one, each call draws others.
    pub seed: Option<u64>,
    /// Whether an end token is never chosen.
    pub ignore_eos: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Sampling {
            max_tokens: None,
            temperature: 0.0,
            top_k: 0,
            top_p: 1.0,
            min_p: 0.0,
            repetition_penalty: 1.0,
            seed: None,
            ignore_eos: false,
        }
    }
}

/// The fields of a [`Sampling`] that a user has given.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub max_tokens: Option<usize>,
    pub temperature: Option<f32>,
    pub top_k: Option<usize>,
    pub top_p: Option<f32>,
    pub min_p: Option<f32>,
    pub repetition_penalty: Option<f32>,
    pub seed: Option<u64>,
    pub ignore_eos: bool,
}

impl Changes {
    /// Lays them over a model's own. Whoever narrows the choice means to draw, also from a model that would not.
    pub fn over(&self, sampling: Sampling) -> Sampling {
        let narrows = self.top_k.is_some() || self.top_p.is_some() || self.min_p.is_some();
        let temperature = if narrows && sampling.temperature == 0.0 {
            1.0
        } else {
            sampling.temperature
        };
        Sampling {
            max_tokens: self.max_tokens,
            temperature: self.temperature.unwrap_or(temperature),
            top_k: self.top_k.unwrap_or(sampling.top_k),
            top_p: self.top_p.unwrap_or(sampling.top_p),
            min_p: self.min_p.unwrap_or(sampling.min_p),
            repetition_penalty: self
                .repetition_penalty
                .unwrap_or(sampling.repetition_penalty),
            seed: self.seed,
            ignore_eos: self.ignore_eos,
        }
    }
}

impl Sampling {
    /// Refuses a setting that is out of its range.
    pub fn check(&self) -> Result<()> {
        let ranges = [
            (
                "the temperature",
                self.temperature,
                0.0..=f32::MAX,
                "0 or more",
            ),
            ("top-p", self.top_p, 0.0..=1.0, "from 0 to 1"),
            ("min-p", self.min_p, 0.0..=1.0, "from 0 to 1"),
            (
                "the repetition penalty",
                self.repetition_penalty,
                f32::MIN_POSITIVE..=f32::MAX,
                "above 0",
            ),
        ];
        match ranges
            .into_iter()
            .find(|(_, value, range, _)| !range.contains(value))
        {
            Some((name, value, _, words)) => Err(Error::Request(format!(
                "{name} is {value}, but must be {words}"
            ))),
            None => Ok(()),
        }
    }
}

pub(crate) struct Sampler {
    pub sampling: Sampling,
    random: fastrand::Rng,
    seen: HashSet<u32>,
}

struct Candidate {
    token: u32,
    /// Its probability over that of the likeliest.
    weight: f64,
}

impl Sampler {
    pub fn new(sampling: &Sampling, prompt: &[u32]) -> Sampler {
        let seed = sampling
            .seed
            .unwrap_or_else(|| RandomState::new().hash_one(()));
        Sampler {
            sampling: sampling.clone(),
            random: fastrand::Rng::with_seed(seed),
            seen: prompt.iter().copied().collect(),
        }
    }

    pub fn choose(&mut self, scores: &mut [f32]) -> Result<u32> {
        self.penalize(scores);
        let best = likeliest(scores)?;
        let token = if self.sampling.temperature == 0.0 {
            best
        } else {
            let candidates = self.candidates(scores, scores[best as usize]);
            self.draw(&candidates).unwrap_or(best)
        };
        self.seen.insert(token);
        Ok(token)
    }

    fn penalize(&self, scores: &mut [f32]) {
        let penalty = self.sampling.repetition_penalty;
        for &token in self.seen.iter().take_while(|_| penalty != 1.0) {
            if let Some(score) = scores.get_mut(token as usize) {
                *score = if *score < 0.0 {
                    *score * penalty
                } else {
                    *score / penalty
                };
            }
        }
    }

    fn candidates(&self, scores: &[f32], highest: f32) -> Vec<Candidate> {
        // All tokens that are this far below the likeliest have less than a millionth together.
        const NEGLIGIBLE: f32 = -28.0;
        let Sampling {
            temperature,
            top_k,
            top_p,
            min_p,
            ..
        } = self.sampling;
        let candidate = |(token, score): (u32, &f32)| {
            let exponent = (score - highest) / temperature;
            (exponent > NEGLIGIBLE).then(|| Candidate {
                token,
                weight: exponent.exp().into(),
            })
        };
        let mut all = Vec::from_iter((0..).zip(scores).filter_map(candidate));
        let likelier = |a: &Candidate, b: &Candidate| {
            b.weight.total_cmp(&a.weight).then(a.token.cmp(&b.token))
        };
        let has_too_many = (1..all.len()).contains(&top_k);
        if has_too_many {
            all.select_nth_unstable_by(top_k, likelier);
            all.truncate(top_k);
        }
        if has_too_many || top_p < 1.0 {
            all.sort_unstable_by(likelier);
        }
        if top_p < 1.0 {
            let mut left = f64::from(top_p) * total(&all);
            let last = all.iter().position(|candidate| {
                left -= candidate.weight;
                left <= 0.0
            });
            all.truncate(last.map_or(all.len(), |last| last + 1));
        }
        all.retain(|candidate| candidate.weight >= min_p.into());
        all
    }

    fn draw(&mut self, candidates: &[Candidate]) -> Option<u32> {
        let mut left = self.random.f64() * total(candidates);
        let drawn = candidates.iter().find(|candidate| {
            left -= candidate.weight;
            left < 0.0
        });
        drawn.map(|candidate| candidate.token)
    }
}

fn total(candidates: &[Candidate]) -> f64 {
    candidates.iter().map(|candidate| candidate.weight).sum()
}

/// The first token with the highest score.
pub(crate) fn likeliest(scores: &[f32]) -> Result<u32> {
    let mut best = None;
    let mut highest = f32::NEG_INFINITY;
    for (token, &score) in (0..).zip(scores) {
        if score.is_nan() {
            return Err(Error::Unsuitable(
                "the model's scores for the next token hold a NaN".into(),
            ));
        }
        if score > highest {
            best = Some(token);
            highest = score;
        }
    }
    best.ok_or_else(|| Error::Unsuitable("the model's scores allow no token at all".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each of four tokens with the probabilities 0.1, 0.4, 0.2 and 0.3 is drawn.
    fn shares(change: impl Fn(&mut Sampling)) -> [f32; 4] {
        const DRAWS: usize = 20_000;
        let mut sampling = Sampling {
            temperature: 1.0,
            seed: Some(1),
            ..Sampling::default()
        };
        change(&mut sampling);
        let mut sampler = Sampler::new(&sampling, &[]);
        let mut shares = [0.0; 4];
        for _ in 0..DRAWS {
            let token = sampler
                .choose(&mut [0.1f32, 0.4, 0.2, 0.3].map(f32::ln))
                .unwrap();
            shares[token as usize] += 1.0 / DRAWS as f32;
        }
        shares
    }

    #[track_caller]
    fn assert_shares(found: [f32; 4], weights: [f32; 4]) {
        let total: f32 = weights.iter().sum();
        for (share, weight) in found.into_iter().zip(weights) {
            assert!(
                (share == 0.0) == (weight == 0.0) && (share - weight / total).abs() < 0.015,
                "{found:?}"
            );
        }
    }

    #[test]
    fn each_setting_shapes_the_probabilities() {
        assert_shares(shares(|_| {}), [1.0, 4.0, 2.0, 3.0]);
        assert_shares(shares(|own| own.temperature = 0.5), [1.0, 16.0, 4.0, 9.0]);
        assert_shares(shares(|own| own.temperature = 0.0), [0.0, 1.0, 0.0, 0.0]);
        assert_shares(shares(|own| own.top_k = 2), [0.0, 4.0, 0.0, 3.0]);
        assert_shares(shares(|own| own.top_p = 0.75), [0.0, 4.0, 2.0, 3.0]);
        assert_shares(shares(|own| own.top_p = 0.0), [0.0, 1.0, 0.0, 0.0]);
        assert_shares(shares(|own| own.min_p = 0.6), [0.0, 4.0, 0.0, 3.0]);
        // Top-p counts among what top-k has left.
        assert_shares(
            shares(|own| (own.top_k, own.top_p) = (2, 0.55)),
            [0.0, 1.0, 0.0, 0.0],
        );
    }

    #[test]
    fn a_penalty_lowers_seen_tokens_whatever_their_sign() {
        let sampling = Sampling {
            repetition_penalty: 2.0,
            ..Sampling::default()
        };
        let mut sampler = Sampler::new(&sampling, &[0, 0]);
        assert_eq!(sampler.choose(&mut [3.0, 2.0, 1.4]).unwrap(), 1);
        assert_eq!(sampler.choose(&mut [3.0, 2.0, 1.4]).unwrap(), 0);
        assert_eq!(sampler.choose(&mut [-1.0, -1.2, -1.9]).unwrap(), 2);
    }

    #[test]
    fn a_nan_is_an_error_and_no_choice() {
        assert!(likeliest(&[1.0, f32::NAN, 2.0]).is_err());
    }
}
