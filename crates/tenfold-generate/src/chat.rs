//! A conversation, which keeps the decoder's cache from turn to turn.

use std::task::Poll;

use crate::cache::Cache;
use crate::{Ending, Generator, Message, Result, Sampling, Token, Tokens};

/// The messages so far, and what the decoder remembers of them.
pub struct Chat {
    generator: Generator,
    messages: Vec<Message>,
    /// The latest answer, which may still be going on.
    answer: Option<Tokens>,
    /// Between answers.
    cache: Option<Cache>,
}

/// The tokens of a chat's answer. What has been read of them becomes its next message.
pub struct Reply<'a>(&'a mut Chat);

impl Chat {
    pub(crate) fn new(generator: Generator, messages: Vec<Message>) -> Chat {
        Chat {
            generator,
            messages,
            answer: None,
            cache: None,
        }
    }

    /// What was said, the answers included.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Adds the user's message, and starts the answer. After an error the messages are as they were.
    pub fn say(&mut self, text: &str, sampling: &Sampling) -> Result<Reply<'_>> {
        if let Some(mut earlier) = self.answer.take() {
            self.cache = earlier.take_cache();
        }
        let mut messages = self.messages.clone();
        messages.push(Message::new("user", text));
        let prompt = self.generator.tokens_of_messages(&messages)?;
        self.answer = Some(
            self.generator
                .answer(prompt, self.cache.clone(), sampling)?,
        );
        self.cache = None;
        messages.push(Message::new("assistant", ""));
        self.messages = messages;
        Ok(self.reply())
    }

    /// The rest of the latest answer.
    pub fn reply(&mut self) -> Reply<'_> {
        Reply(self)
    }
}

impl Reply<'_> {
    /// As [`Tokens::ending`].
    pub fn ending(&self) -> Option<Ending> {
        self.0.answer.as_ref()?.ending()
    }

    /// As [`Tokens::poll`].
    pub fn poll(&mut self) -> Poll<Option<Result<Token>>> {
        let Chat {
            answer, messages, ..
        } = &mut *self.0;
        let polled = answer.as_mut().map_or(Poll::Ready(None), Tokens::poll);
        if let (Poll::Ready(Some(Ok(token))), Some(message)) = (&polled, messages.last_mut()) {
            message.content.push_str(&token.text);
        }
        polled
    }
}

impl Iterator for Reply<'_> {
    type Item = Result<Token>;

    fn next(&mut self) -> Option<Result<Token>> {
        crate::tokens::wait_for(|| self.poll())
    }
}
