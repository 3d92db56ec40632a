//! A model's decoder, in whichever files and branches its exporter has put it.

use tenfold::{Options, Tensor};

use crate::batch::Batches;
use crate::cache::Cache;
use crate::folder::ModelPaths;
use crate::network::{self, Fed, Feed, Network};
use crate::ports::{Role, Slot};
use crate::settings::Settings;
use crate::{Error, Result};

/// A prompt goes in pieces of at most so many tokens. Memory then grows with the cache alone.
const MAX_CHUNK: usize = 256;

pub struct Decoder {
    /// For an empty cache, if that takes another network.
    first: Option<Network>,
    network: Network,
    slots: Vec<Slot>,
    empty: Cache,
    batches: Batches,
}

impl Decoder {
    pub fn open(paths: &ModelPaths, options: &Options, settings: &Settings) -> Result<Decoder> {
        let model = network::open(&paths.decoder, options)?;
        let slots = Vec::from_iter(model.inputs().iter().filter_map(Slot::of));
        let network = Network::new(model, &slots)?;
        let architectures = settings.get("architectures").to_string();
        if architectures.contains("ForMaskedLM") || architectures.contains("Classification") {
            return Err(Error::Unsuitable(format!(
                "this model does not generate text: it is one of {architectures}"
            )));
        }
        let first = paths
            .first
            .as_ref()
            .map(|path| Network::new(network::open(path, options)?, &slots));
        Ok(Decoder {
            first: first.transpose()?,
            network,
            empty: Cache::empty(&slots, settings)?,
            slots,
            batches: Batches::default(),
        })
    }

    pub fn vocabulary(&self) -> Option<usize> {
        self.network.vocabulary()
    }

    /// Whether the part that reads a cache can take several tokens. Where it is apart from the rest, it was exported for
    /// one token, and may have no causal mask.
    fn continues_in_chunks(&self) -> bool {
        let tokens = self
            .network
            .port(Role::Tokens)
            .and_then(|port| port.ty.shape()?.last());
        self.first.is_none()
            && self.network.port(Role::HasCache).is_none()
            && tokens.is_none_or(|len| len.as_usize().is_none())
    }

    /// What to start a prompt from, given the cache of an earlier one.
    pub fn cache_for(&self, prompt: &[u32], earlier: Option<Cache>) -> Cache {
        let usable = earlier.filter(|_| self.continues_in_chunks());
        let kept = usable.and_then(|cache| cache.for_prompt(prompt, &self.slots));
        kept.unwrap_or_else(|| self.empty.clone())
    }

    /// What to feed next, for a sequence of these tokens of which the cache lacks at least one.
    pub fn next_feed<'a>(
        &'a self,
        tokens: &'a [u32],
        cache: &'a Cache,
        encoded: Option<&'a Tensor>,
    ) -> Feed<'a> {
        // A decoder without a cache reads all tokens again.
        let cache = if self.slots.is_empty() {
            &self.empty
        } else {
            cache
        };
        let left = &tokens[cache.tokens.len()..];
        let has_own_start = self.first.is_some() || self.network.port(Role::HasCache).is_some();
        let len = match cache.tokens.is_empty() {
            true if has_own_start || self.slots.is_empty() => left.len(),
            _ if self.continues_in_chunks() => left.len().div_ceil(left.len().div_ceil(MAX_CHUNK)),
            _ => 1,
        };
        Feed {
            cache,
            tokens: &left[..len],
            encoded,
        }
    }

    pub fn run(&self, feed: Feed<'_>) -> Result<Fed> {
        let first = self.first.as_ref().filter(|_| feed.cache.tokens.is_empty());
        first.unwrap_or(&self.network).run(feed, &self.slots)
    }

    /// Each feed [is a step](Feed::is_step).
    pub fn run_together(&self, feeds: &[Feed<'_>]) -> Result<Vec<Fed>> {
        self.batches.run(&self.network, feeds, &self.slots)
    }

    /// Packs the weights, and makes the plans of a short prompt and of a step, so that the first answer need not.
    pub fn warm_up(&self, context: usize) -> Result<()> {
        const PROMPT_LEN: usize = 11;
        let tokens = [0; PROMPT_LEN + 1];
        let mut cache = self.empty.clone();
        for len in (PROMPT_LEN..=tokens.len()).take_while(|&len| len <= context) {
            cache = self
                .run(self.next_feed(&tokens[..len], &cache, None))?
                .cache;
        }
        Ok(())
    }
}

impl Feed<'_> {
    /// Whether it adds one token to a cache.
    pub fn is_step(&self) -> bool {
        self.tokens.len() == 1 && !self.cache.tokens.is_empty()
    }
}
