//! The stream of new tokens.

use std::task::Poll;

use crate::cache::Cache;
use crate::scheduler::{Event, Ticket};
use crate::speech::Recording;
use crate::{Ending, Error, Generator, Result};

/// So many of a prompt's last tokens tell how the first new one is spaced.
const TOKENS_OF_CONTEXT: usize = 4;

/// One new token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Token {
    /// Its number in the model's vocabulary.
    pub id: u32,
    /// What it adds to the text. A special token adds nothing, and neither does one that ends within a character.
    pub text: String,
}

/// The tokens of one answer. They are computed as they are asked for, together with those of any other answers.
pub struct Tokens {
    generator: Generator,
    /// Absent once it has ended.
    ticket: Option<Ticket>,
    /// What is left of a recording.
    recording: Option<Recording>,
    text: TextStream,
    ending: Option<Ending>,
    cache: Option<Cache>,
}

/// The state of the tokenizer's own streaming.
#[derive(Default)]
struct TextStream {
    ids: Vec<u32>,
    prefix: String,
    prefix_len: usize,
}

impl Tokens {
    /// `continued` is the prompt, if the new text goes on from it.
    pub(crate) fn new(
        generator: &Generator,
        ticket: Ticket,
        continued: &[u32],
        recording: Option<Recording>,
    ) -> Tokens {
        let ids = continued[continued.len().saturating_sub(TOKENS_OF_CONTEXT)..].to_vec();
        let prefix = generator.0.tokenizer.decode(&ids, true).unwrap_or_default();
        Tokens {
            generator: generator.clone(),
            ticket: Some(ticket),
            recording,
            text: TextStream {
                prefix_len: ids.len(),
                ids,
                prefix,
            },
            ending: None,
            cache: None,
        }
    }

    /// Why it has ended, once it has without an error.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// Like `next`, but comes back after each piece of a long prompt, so that the caller can give up.
    pub fn poll(&mut self) -> Poll<Option<Result<Token>>> {
        let Some(ticket) = self.ticket else {
            return Poll::Ready(None);
        };
        let shared = &self.generator.0;
        let outcome = match shared.scheduler.poll(ticket, &shared.decoder) {
            None => Ok(None),
            Some(Event::Token(id)) => self.token(id).map(Some),
            Some(Event::Ended(ending)) => self.go_on_after(ending).map(|()| None),
            Some(Event::Failed(error)) => Err(error),
        };
        if outcome.is_err() {
            self.stop();
        }
        outcome
            .transpose()
            .map_or(Poll::Pending, |item| Poll::Ready(Some(item)))
    }

    /// Collects the rest of the text.
    pub fn text(self) -> Result<String> {
        self.map(|token| Ok(token?.text)).collect()
    }

    fn token(&mut self, id: u32) -> Result<Token> {
        self.recording.iter_mut().for_each(Recording::count_token);
        let TextStream {
            ids,
            prefix,
            prefix_len,
        } = &mut self.text;
        let tokenizer = &*self.generator.0.tokenizer;
        let text =
            tokenizers::step_decode_stream(tokenizer, vec![id], true, ids, prefix, prefix_len)
                .map_err(|cause| {
                    Error::Unsuitable(format!(
                        "the tokenizer cannot turn token {id} into text: {cause}"
                    ))
                })?;
        Ok(Token {
            id,
            text: text.unwrap_or_default(),
        })
    }

    /// Starts the next window of a recording, or else ends.
    fn go_on_after(&mut self, ending: Ending) -> Result<()> {
        self.stop();
        // A window that was cut short is told at the end, whatever became of the later ones.
        if self.ending != Some(Ending::Context) {
            self.ending = Some(ending);
        }
        if let Some(recording) = self
            .recording
            .as_mut()
            .filter(|_| ending != Ending::MaxTokens)
        {
            self.ticket = recording.next_window(&self.generator)?;
        }
        Ok(())
    }

    fn stop(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.cache = self.generator.0.scheduler.remove(ticket);
        }
    }

    /// Ends it, and gives what the decoder remembers.
    pub(crate) fn take_cache(&mut self) -> Option<Cache> {
        self.stop();
        self.cache.take()
    }
}

impl Iterator for Tokens {
    type Item = Result<Token>;

    fn next(&mut self) -> Option<Result<Token>> {
        wait_for(|| self.poll())
    }
}

pub(crate) fn wait_for<T>(mut poll: impl FnMut() -> Poll<T>) -> T {
    loop {
        if let Poll::Ready(item) = poll() {
            return item;
        }
    }
}

impl Drop for Tokens {
    fn drop(&mut self) {
        self.stop();
    }
}
