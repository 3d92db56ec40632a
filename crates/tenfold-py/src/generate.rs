//! Text generation, behind the package's `Generator`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use tenfold_generate::{
    self as generate, Audio, Changes, Ending, Message, Prompt, Sampling, Token,
};

use crate::errors::{self, InputError, ModelError};
use crate::settings::Settings;

/// The package's `Choice`.
#[derive(FromPyObject)]
struct Choice {
    max_tokens: Option<usize>,
    temperature: Option<f32>,
    top_k: Option<usize>,
    top_p: Option<f32>,
    min_p: Option<f32>,
    repetition_penalty: Option<f32>,
    seed: Option<u64>,
    ignore_eos: bool,
}

impl Choice {
    fn over(&self, sampling: Sampling) -> Sampling {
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

/// Roles and contents.
type Messages = Vec<(String, String)>;

fn messages(pairs: Messages) -> Vec<Message> {
    pairs
        .into_iter()
        .map(|(role, content)| Message::new(role, content))
        .collect()
}

#[derive(FromPyObject)]
enum Request {
    Text(String),
    Ids(Vec<u32>),
    Messages(Messages),
}

#[derive(FromPyObject)]
enum Sound {
    Samples(Vec<f32>, u32),
    File(PathBuf),
}

fn exception(error: generate::Error) -> PyErr {
    match error {
        generate::Error::Model(error) => errors::of(error),
        generate::Error::File { .. } => PyOSError::new_err(error.to_string()),
        generate::Error::Unsuitable(_) => ModelError::new_err(error.to_string()),
        _ => InputError::new_err(error.to_string()),
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyclass(frozen, module = "tenfold._native")]
pub struct Generator(generate::Generator);

impl Generator {
    fn start(&self, py: Python<'_>, prompt: Prompt, choice: &Choice) -> PyResult<Stream> {
        let tokens = py.detach(|| self.0.generate(prompt, &choice.over(self.0.sampling())));
        Ok(Stream(Source::Alone(Box::new(Mutex::new(
            tokens.map_err(exception)?,
        )))))
    }
}

#[pymethods]
impl Generator {
    #[new]
    fn new(
        py: Python<'_>,
        folder: PathBuf,
        variant: Option<String>,
        settings: Settings,
        allow_precision_loss: bool,
    ) -> PyResult<Self> {
        let options = settings
            .options()?
            .allow_precision_loss(allow_precision_loss);
        let generator =
            py.detach(|| generate::Generator::open_with(folder, &options, variant.as_deref()));
        Ok(Generator(generator.map_err(exception)?))
    }

    fn generate(
        &self,
        py: Python<'_>,
        request: Request,
        is_raw: bool,
        choice: Choice,
    ) -> PyResult<Stream> {
        let prompt = match request {
            Request::Text(text) if is_raw => Prompt::Raw(text),
            Request::Text(text) => Prompt::Text(text),
            Request::Ids(ids) => Prompt::Ids(ids),
            Request::Messages(pairs) => Prompt::Messages(messages(pairs)),
        };
        self.start(py, prompt, &choice)
    }

    fn transcribe(
        &self,
        py: Python<'_>,
        sound: Sound,
        language: Option<String>,
        choice: Choice,
    ) -> PyResult<Stream> {
        let audio = match sound {
            Sound::Samples(samples, rate) => Audio::new(samples, rate),
            Sound::File(path) => Audio::read_wav(path),
        };
        self.start(
            py,
            Prompt::Speech(audio.map_err(exception)?, language),
            &choice,
        )
    }

    fn chat(&self, pairs: Messages) -> PyResult<Chat> {
        let chat = self.0.chat(messages(pairs)).map_err(exception)?;
        Ok(Chat {
            chat: Arc::new(Mutex::new(chat)),
            advised: self.0.sampling(),
        })
    }
}

#[pyclass(frozen, module = "tenfold._native")]
pub struct Chat {
    chat: Arc<Mutex<generate::Chat>>,
    advised: Sampling,
}

#[pymethods]
impl Chat {
    fn say(&self, py: Python<'_>, text: &str, choice: Choice) -> PyResult<Stream> {
        py.detach(|| {
            let mut chat = lock(&self.chat);
            chat.say(text, &choice.over(self.advised.clone()))
                .map_err(exception)?;
            Ok(Stream(Source::Reply(
                self.chat.clone(),
                chat.messages().len(),
            )))
        })
    }

    fn messages(&self, py: Python<'_>) -> Messages {
        let pair = |message: &Message| (message.role.clone(), message.content.clone());
        py.detach(|| lock(&self.chat).messages().iter().map(pair).collect())
    }
}

enum Source {
    Alone(Box<Mutex<generate::Tokens>>),
    /// With the number of the chat's messages. A later turn ends it.
    Reply(Arc<Mutex<generate::Chat>>, usize),
}

impl Source {
    fn poll(&self) -> (Poll<Option<Result<Token, generate::Error>>>, Option<Ending>) {
        match self {
            Source::Alone(tokens) => {
                let mut tokens = lock(tokens);
                (tokens.poll(), tokens.ending())
            }
            Source::Reply(chat, messages) => {
                let mut chat = lock(chat);
                if chat.messages().len() != *messages {
                    return (Poll::Ready(None), None);
                }
                let mut reply = chat.reply();
                (reply.poll(), reply.ending())
            }
        }
    }
}

#[pyclass(frozen, module = "tenfold._native")]
pub struct Stream(Source);

#[pymethods]
impl Stream {
    /// A token and its text, or at the end no token and why.
    fn next(&self, py: Python<'_>) -> PyResult<(Option<u32>, String)> {
        loop {
            py.check_signals()?;
            let reason = match py.detach(|| self.0.poll()) {
                (Poll::Pending, _) => continue,
                (Poll::Ready(Some(token)), _) => {
                    return token.map(|own| (Some(own.id), own.text)).map_err(exception);
                }
                (_, Some(Ending::EndToken)) => "end_token",
                (_, Some(Ending::MaxTokens)) => "max_tokens",
                (_, Some(Ending::Context)) => "context",
                _ => "",
            };
            return Ok((None, reason.into()));
        }
    }
}
