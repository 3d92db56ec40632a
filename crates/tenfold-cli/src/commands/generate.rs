//! `tenfold generate`.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use tenfold::node::is_unprintable;
use tenfold::tensor::files::read_npy;
use tenfold::text::milliseconds;
use tenfold_generate::{Audio, Ending, Error, Generator, Message, Prompt, Sampling, Token};

use crate::Result;
use crate::flags::{EngineFlags, SamplingFlags};
use crate::measure::median;
use crate::terminal::{note, warn, warn_if_given, write_json};

#[derive(Args)]
pub struct Generate {
    /// The model's folder, with its ONNX files and tokenizer.json
    folder: PathBuf,
    /// What to answer or to go on from; for a model of speech, a WAV file; with -, all of standard input [default: chat]
    prompt: Option<String>,
    /// Give the prompt as tokens, without a template
    #[arg(long, value_name = "FILE.npy", conflicts_with_all = ["prompt", "raw", "system"])]
    ids: Option<PathBuf>,
    /// Go on from the prompt as it is, without the chat template
    #[arg(long, requires = "prompt", conflicts_with = "system")]
    raw: bool,
    /// Start the conversation with this message of the system
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// The code of the language that is spoken, such as de [default: detect it]
    #[arg(long, value_name = "CODE")]
    language: Option<String>,
    /// Take the files whose names end so, such as q4 for model_q4.onnx
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Print one JSON object for each answer, with its tokens and times
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

/// An answer's tokens, with how long each took.
#[derive(Default)]
struct Answer {
    tokens: Vec<Token>,
    times: Vec<Duration>,
}

impl Generate {
    pub fn execute(&self, out: &mut dyn Write) -> Result {
        self.sampling.over(Sampling::default()).check()?;
        let start = Instant::now();
        let generator = Generator::open_with(
            &self.folder,
            &self.engine.options()?,
            self.variant.as_deref(),
        )?;
        let load = start.elapsed();
        warn_if_given(
            "--language",
            self.language.is_some() && !generator.takes_speech(),
            "on a model of text",
        );
        let sampling = self.sampling.over(generator.sampling());
        let Some(prompt) = self.prompt(&generator)? else {
            return self.chat(out, &generator, &sampling, load);
        };
        let start = Instant::now();
        let mut tokens = generator.generate(prompt, &sampling)?;
        self.show(out, &mut tokens, start, load)?;
        warn_if_cut(tokens.ending());
        Ok(())
    }

    fn prompt(&self, generator: &Generator) -> Result<Option<Prompt>> {
        let text = match (&self.ids, self.prompt.as_deref()) {
            (Some(path), _) => return Ok(Some(Prompt::Ids(read_ids(path)?))),
            (_, Some(path)) if generator.takes_speech() => {
                return Ok(Some(Prompt::Speech(
                    Audio::read_wav(path)?,
                    self.language.clone(),
                )));
            }
            (_, None) if generator.takes_speech() => {
                return Err("this model takes speech: name a WAV file".into());
            }
            (_, None) => return Ok(None),
            (_, Some("-")) => io::read_to_string(io::stdin())
                .map_err(|cause| format!("cannot read the prompt: {cause}"))?,
            (_, Some(text)) => text.into(),
        };
        Ok(Some(match self.system_message() {
            Some(system) => Prompt::Messages(vec![system, Message::new("user", text)]),
            None if self.raw => Prompt::Raw(text),
            None => Prompt::Text(text),
        }))
    }

    fn system_message(&self) -> Option<Message> {
        self.system
            .as_ref()
            .map(|text| Message::new("system", text))
    }

    /// Answers each line of standard input.
    fn chat(
        &self,
        out: &mut dyn Write,
        generator: &Generator,
        sampling: &Sampling,
        load: Duration,
    ) -> Result {
        let mut chat = generator.chat(self.system_message().into_iter().collect())?;
        let is_typed = io::stdin().is_terminal();
        let invite = || drop(is_typed.then(|| write!(io::stderr(), "> ")));
        invite();
        for line in io::stdin().lines() {
            let line = line.map_err(|cause| format!("cannot read the message: {cause}"))?;
            let start = Instant::now();
            match Some(line.trim())
                .filter(|text| !text.is_empty())
                .map(|text| chat.say(text, sampling))
            {
                Some(Ok(mut reply)) => {
                    self.show(out, &mut reply, start, load)?;
                    warn_if_cut(reply.ending());
                }
                Some(Err(error @ Error::TooLong { .. })) if is_typed => {
                    note(&format!("error: {error}"))
                }
                Some(Err(error)) => return Err(error.into()),
                None => {}
            }
            invite();
        }
        Ok(())
    }

    fn show(
        &self,
        out: &mut dyn Write,
        tokens: &mut dyn Iterator<Item = std::result::Result<Token, Error>>,
        mut start: Instant,
        load: Duration,
    ) -> Result {
        let mut answer = Answer::default();
        for token in tokens {
            let token = token?;
            answer
                .times
                .push(std::mem::replace(&mut start, Instant::now()).elapsed());
            if !self.json {
                write_text(out, &token.text)?;
            }
            answer.tokens.push(token);
        }
        if self.json {
            return write_json(out, &answer.into_json(load));
        }
        Ok(writeln!(out)?)
    }
}

impl Answer {
    fn into_json(mut self, load: Duration) -> serde_json::Value {
        let later = self.times.get_mut(1..).filter(|times| !times.is_empty());
        let token_ms = later.map(|times| milliseconds(median(times)));
        json!({
            "ids": Vec::from_iter(self.tokens.iter().map(|token| token.id)),
            "text": String::from_iter(self.tokens.iter().map(|token| token.text.as_str())),
            "load_ms": milliseconds(load),
            "prompt_ms": self.times.first().copied().map(milliseconds),
            "token_ms": token_ms,
        })
    }
}

/// A model's text cannot command the terminal.
fn write_text(out: &mut dyn Write, text: &str) -> io::Result<()> {
    for character in text.chars() {
        if is_unprintable(character) && !matches!(character, '\n' | '\t') {
            write!(out, "{}", character.escape_default())?;
        } else {
            write!(out, "{character}")?;
        }
    }
    out.flush()
}

fn warn_if_cut(ending: Option<Ending>) {
    if ending == Some(Ending::Context) {
        warn("the answer was cut short, because the model's context is full");
    }
}

fn read_ids(path: &Path) -> Result<Vec<u32>> {
    let tensor = read_npy(path)?;
    let is_one_row = tensor.shape().iter().rev().skip(1).all(|&size| size == 1);
    let ids = tensor.to_i64s().ok().filter(|_| is_one_row);
    let ids = ids.and_then(|ids| ids.into_iter().map(|id| id.try_into().ok()).collect());
    ids.ok_or_else(|| format!("{} holds {tensor:?}, not one row of tokens", path.display()).into())
}
