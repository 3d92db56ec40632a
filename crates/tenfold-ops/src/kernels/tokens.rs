//! Finds the tokens of strings, and hashes them.

use tenfold_ir::{DType, RunContext, Tensor};

use super::pattern::{Matcher, Pattern};
use super::text::padded_rows;
use crate::arguments::Arguments;
use crate::error::{Result, fail};
use crate::number::collect;

/// What a token is.
pub(super) struct Rule<'a> {
    pub pattern: Option<&'a str>,
    pub separators: &'a [String],
    pub min_chars: usize,
}

/// Where the character after the one at this byte starts.
fn next_character(text: &str, at: usize) -> Option<usize> {
    text[at..].chars().next().map(|own| at + own.len_utf8())
}

impl Rule<'_> {
    pub fn tokenize(&self, args: &Arguments<'_>, padding: &str) -> Result<Vec<Tensor>> {
        let patterns = args.table(|| match self.pattern {
            Some(pattern) => Ok(vec![Pattern::new(pattern)?]),
            None => self
                .separators
                .iter()
                .map(|own| Pattern::new(own))
                .collect(),
        })?;
        let mut matchers: Vec<_> = patterns.iter().map(Pattern::matcher).collect();
        let texts = args.tensor(0)?.as_slice::<String>()?;
        let mut rows = args.cx.vec_with_capacity(texts.len())?;
        for text in texts {
            let mut tokens = vec![text.as_str()];
            for matcher in &mut matchers {
                for part in std::mem::take(&mut tokens) {
                    tokens.extend(match self.pattern {
                        Some(_) => self.matches(matcher, part, args.cx)?,
                        None => self.between_matches(matcher, part, args.cx)?,
                    });
                }
            }
            rows.push(tokens);
        }
        padded_rows(args, &rows, padding)
    }

    fn is_long_enough(&self, token: &str) -> bool {
        token.chars().count() >= self.min_chars.max(1)
    }

    /// After a match that is too short, the search goes on from its second character.
    fn matches<'t>(
        &self,
        matcher: &mut Matcher<'_>,
        text: &'t str,
        cx: &RunContext,
    ) -> Result<Vec<&'t str>> {
        let mut tokens = Vec::new();
        let mut from = Some(0);
        while let Some(found) = from.and_then(|from| matcher.find(text, from)) {
            cx.check()?;
            let token = &text[found.clone()];
            if self.is_long_enough(token) {
                tokens.push(token);
                from = Some(found.end);
            } else {
                from = next_character(text, found.start);
            }
        }
        Ok(tokens)
    }

    /// An empty match takes the character after it away.
    fn between_matches<'t>(
        &self,
        matcher: &mut Matcher<'_>,
        text: &'t str,
        cx: &RunContext,
    ) -> Result<Vec<&'t str>> {
        let mut tokens = Vec::new();
        let mut from = Some(0);
        while let Some(start) = from {
            cx.check()?;
            let found = matcher.find(text, start);
            let found = found.unwrap_or(text.len()..text.len());
            tokens.push(&text[start..found.start]);
            from = if found.is_empty() {
                next_character(text, found.start)
            } else {
                Some(found.end)
            };
        }
        tokens.retain(|token| self.is_long_enough(token));
        Ok(tokens)
    }
}

pub(super) fn hash(args: &Arguments<'_>, seed: u32) -> Result<Tensor> {
    let x = args.tensor(0)?;
    let hash = |mut bytes: &[u8]| {
        murmur3::murmur3_32(&mut bytes, seed).expect("reading a slice cannot fail")
    };
    let hashes = match (x.dtype(), x.dtype().size()) {
        (DType::String, _) => {
            let texts = x.as_slice::<String>()?;
            collect(texts.iter().map(|text| hash(text.as_bytes())), args.cx)?
        }
        (_, Some(size)) => collect(x.bytes().chunks_exact(size).map(hash), args.cx)?,
        (dtype, None) => fail!("{dtype} has no whole bytes to hash"),
    };
    Ok(Tensor::new(x.shape(), hashes)?)
}
