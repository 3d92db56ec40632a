//! An open folder, and the ways to start an answer.

use std::iter::repeat_n;
use std::path::Path;
use std::sync::Arc;

use tenfold::{Model, Options, Tensor};
use tokenizers::Tokenizer;

use crate::cache::Cache;
use crate::decoder::Decoder;
use crate::folder::Folder;
use crate::ports::filled;
use crate::sampling::Sampler;
use crate::scheduler::{Scheduler, Ticket};
use crate::sequence::{Rules, Sequence};
use crate::settings::Settings;
use crate::speech::{Recording, Speech};
use crate::template::{Template, token_text};
use crate::{Audio, Chat, Error, Message, Result, Sampling, Tokens};

/// What a model is asked to go on from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Prompt {
    /// What a user says. It goes through the chat template if the model has one, and is otherwise taken as it is.
    Text(String),
    /// Text that is continued, without a template.
    Raw(String),
    /// A conversation so far.
    Messages(Vec<Message>),
    /// Tokens, without a template. For a model with an encoder, they are what that reads.
    Ids(Vec<u32>),
    /// Speech to write down, perhaps with the code of its language, such as `de`.
    Speech(Audio, Option<String>),
}

impl From<&str> for Prompt {
    fn from(text: &str) -> Prompt {
        Prompt::Text(text.into())
    }
}

impl From<String> for Prompt {
    fn from(text: String) -> Prompt {
        Prompt::Text(text)
    }
}

impl From<Audio> for Prompt {
    fn from(audio: Audio) -> Prompt {
        Prompt::Speech(audio, None)
    }
}

/// A language model with its tokenizer. It is `Send + Sync`, and its clones share everything.
///
/// Answers that are going on at the same time run as one batch, whether one thread reads them or several.
#[derive(Clone)]
pub struct Generator(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub tokenizer: Tokenizer,
    template: Option<Template>,
    pub settings: Settings,
    pub encoder: Option<Model>,
    pub speech: Option<Speech>,
    pub decoder: Decoder,
    rules: Rules,
    pub scheduler: Scheduler,
}

impl Generator {
    /// Opens a folder with the default options.
    pub fn open(folder: impl AsRef<Path>) -> Result<Generator> {
        Generator::open_with(folder, &Options::new(), None)
    }

    /// Opens a folder. A variant such as `q4` chooses the files whose names end so, as `model_q4.onnx` does.
    pub fn open_with(
        folder: impl AsRef<Path>,
        options: &Options,
        variant: Option<&str>,
    ) -> Result<Generator> {
        let folder = Folder::open(folder.as_ref())?;
        let settings = Settings::read(&folder)?;
        let paths = folder.models(variant, settings.get("filename").as_str())?;
        let tokenizer = read_tokenizer(&folder)?;
        let tokenizer_settings = folder.json("tokenizer_config.json")?;
        let template = Template::read(&folder, &tokenizer_settings)?;
        let encoder = paths
            .encoder
            .as_ref()
            .map(|path| options.open(path))
            .transpose()?;
        let decoder = Decoder::open(&paths, options, &settings)?;

        let mut rules = Rules {
            ends: settings.tokens("eos_token_id"),
            forbidden: settings.tokens("suppress_tokens"),
            forbidden_at_start: settings.tokens("begin_suppress_tokens"),
            context: settings.context().unwrap_or(usize::MAX),
        };
        // A chat model's turn often ends with a token that only its tokenizer's settings name.
        if template.is_some() || rules.ends.is_empty() {
            let end = token_text(&tokenizer_settings["eos_token"]);
            rules
                .ends
                .extend(end.and_then(|text| tokenizer.token_to_id(text)));
        }
        if encoder.is_none() {
            decoder.warm_up(rules.context)?;
        }
        Ok(Generator(Arc::new(Shared {
            speech: encoder
                .as_ref()
                .map_or(Ok(None), |encoder| Speech::of(encoder, &folder))?,
            tokenizer,
            template,
            settings,
            encoder,
            decoder,
            rules,
            scheduler: Scheduler::default(),
        })))
    }

    /// The sampling that the model's makers advise. Most take the likeliest token.
    pub fn sampling(&self) -> Sampling {
        self.0.settings.sampling()
    }

    /// Whether the model has a chat template.
    pub fn can_chat(&self) -> bool {
        self.0.template.is_some() && self.0.encoder.is_none()
    }

    /// Whether its prompts are [speech](Prompt::Speech).
    pub fn takes_speech(&self) -> bool {
        self.0.speech.is_some()
    }

    /// Starts a conversation after these messages, such as one of the role `system`.
    pub fn chat(&self, messages: Vec<Message>) -> Result<Chat> {
        self.template()?;
        Ok(Chat::new(self.clone(), messages))
    }

    /// Starts an answer.
    pub fn generate(&self, prompt: impl Into<Prompt>, sampling: &Sampling) -> Result<Tokens> {
        let tokens = match prompt.into() {
            Prompt::Speech(audio, language) => {
                sampling.check()?;
                return Recording::start(self, &audio, language.as_deref(), sampling);
            }
            _ if self.takes_speech() => {
                return Err(Error::Request("this model takes speech, not text".into()));
            }
            Prompt::Text(text) if self.can_chat() => {
                return self.generate(Prompt::Messages(vec![Message::new("user", text)]), sampling);
            }
            Prompt::Messages(messages) => {
                return self.answer(self.tokens_of_messages(&messages)?, None, sampling);
            }
            Prompt::Text(text) | Prompt::Raw(text) => self.tokens_of(&text, true)?,
            Prompt::Ids(tokens) => tokens,
        };
        self.check(&tokens, sampling)?;
        let Some(encoder) = &self.0.encoder else {
            let ticket = self.start(tokens.clone(), None, None, sampling);
            return Ok(Tokens::new(self, ticket, &tokens, None));
        };
        let start = ["decoder_start_token_id", "forced_bos_token_id"]
            .map(|key| self.0.settings.tokens(key));
        if start[0].is_empty() {
            return Err(Error::Unsuitable(
                "the folder's config.json states no \"decoder_start_token_id\"".into(),
            ));
        }
        let ticket = self.start(
            start.concat(),
            None,
            Some(encode(encoder, &tokens)?),
            sampling,
        );
        Ok(Tokens::new(self, ticket, &[], None))
    }

    /// Starts the answer to a conversation, whose text starts afresh.
    pub(crate) fn answer(
        &self,
        prompt: Vec<u32>,
        earlier: Option<Cache>,
        sampling: &Sampling,
    ) -> Result<Tokens> {
        self.check(&prompt, sampling)?;
        Ok(Tokens::new(
            self,
            self.start(prompt, earlier, None, sampling),
            &[],
            None,
        ))
    }

    pub(crate) fn start(
        &self,
        prompt: Vec<u32>,
        earlier: Option<Cache>,
        encoded: Option<Tensor>,
        sampling: &Sampling,
    ) -> Ticket {
        let mut sequence = Sequence {
            prompt_len: prompt.len(),
            cache: self.0.decoder.cache_for(&prompt, earlier),
            sampler: Sampler::new(sampling, &prompt),
            tokens: prompt,
            encoded,
            rules: self.0.rules.clone(),
            ending: None,
        };
        sequence.end_at_limits();
        self.0.scheduler.add(sequence)
    }

    fn check(&self, prompt: &[u32], sampling: &Sampling) -> Result<()> {
        sampling.check()?;
        let context = self.0.rules.context;
        let vocabulary = self.0.decoder.vocabulary().unwrap_or(usize::MAX);
        match (
            prompt.len(),
            prompt.iter().find(|&&token| token as usize >= vocabulary),
        ) {
            (0, _) => Err(Error::Request("the prompt is empty".into())),
            (tokens, _) if tokens > context => Err(Error::TooLong { tokens, context }),
            (_, Some(token)) => Err(Error::Request(format!(
                "the prompt has token {token}, but the model knows only {vocabulary}"
            ))),
            _ => Ok(()),
        }
    }

    fn template(&self) -> Result<&Template> {
        let template = self.0.template.as_ref().filter(|_| self.can_chat());
        template.ok_or_else(|| {
            Error::Request(
                "this model has no chat template, so it takes only a plain prompt".into(),
            )
        })
    }

    pub(crate) fn tokens_of_messages(&self, messages: &[Message]) -> Result<Vec<u32>> {
        // The template writes the special tokens itself.
        self.tokens_of(&self.template()?.render(messages)?, false)
    }

    fn tokens_of(&self, text: &str, adds_special_tokens: bool) -> Result<Vec<u32>> {
        let encoding = self.0.tokenizer.encode_fast(text, adds_special_tokens);
        let encoding = encoding.map_err(|cause| {
            Error::Request(format!("the tokenizer refused the prompt: {cause}"))
        })?;
        Ok(encoding.get_ids().to_vec())
    }
}

fn read_tokenizer(folder: &Folder) -> Result<Tokenizer> {
    const NAME: &str = "tokenizer.json";
    let in_file = |cause: &dyn std::fmt::Display| Error::in_file(&folder.path(NAME), cause);
    let text = folder
        .text(NAME)?
        .ok_or_else(|| in_file(&"the folder has no such file"))?;
    let mut tokenizer: Tokenizer = text.parse().map_err(|cause| in_file(&cause))?;
    // Settings that were left from training would cut a prompt short, or pad it, without a word.
    tokenizer
        .with_truncation(None)
        .map_err(|cause| in_file(&cause))?
        .with_padding(None);
    Ok(tokenizer)
}

fn encode(encoder: &Model, tokens: &[u32]) -> Result<Tensor> {
    let input = |port: &tenfold::Port| match port.name.as_str() {
        "input_ids" => filled(port, tokens.iter().map(|&token| token as usize)),
        "attention_mask" => filled(port, repeat_n(1, tokens.len())),
        name => Err(Error::Unsuitable(format!(
            "this model's encoder takes {name:?}, which is neither text nor speech"
        ))),
    };
    let inputs = encoder
        .inputs()
        .iter()
        .map(input)
        .collect::<Result<Vec<_>>>()?;
    Ok(encoder.run(inputs)?.tensor(0)?.clone())
}
