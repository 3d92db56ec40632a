//! A model's chat template, which turns messages into the text that it was trained on.

use std::collections::BTreeMap;
use std::fmt::Write;

use minijinja::{Environment, ErrorKind, Value as Variable, context};
use serde_json::Value;

use crate::folder::Folder;
use crate::{Error, Result};

/// Enough for any real template and conversation, and spent within seconds by one that never ends.
const MAX_INSTRUCTIONS: u64 = 50_000_000;

/// What one side of a conversation says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// `system`, `user` or `assistant`.
    pub role: String,
    /// The text.
    pub content: String,
}

impl Message {
    /// A message in this role.
    pub fn new(role: impl Into<String>, content: impl Into<String>) -> Message {
        Message {
            role: role.into(),
            content: content.into(),
        }
    }
}

pub(crate) struct Template {
    source: String,
    /// Such as `bos_token`.
    special_tokens: BTreeMap<String, String>,
}

impl Template {
    /// `None` if the folder has none. `tokenizer` is its `tokenizer_config.json`.
    pub fn read(folder: &Folder, tokenizer: &Value) -> Result<Option<Template>> {
        let own_file = folder.json("chat_template.json")?;
        let stated = || {
            [tokenizer, &own_file]
                .into_iter()
                .find_map(|own| default_of(&own["chat_template"]))
        };
        let Some(source) = folder.text("chat_template.jinja")?.or_else(stated) else {
            return Ok(None);
        };
        let settings = tokenizer.as_object().into_iter().flatten();
        let special_tokens = settings
            .filter(|(key, _)| key.ends_with("_token"))
            .filter_map(|(key, value)| Some((key.clone(), token_text(value)?.into())));
        Ok(Some(Template {
            // Jinja reads all ends of lines alike. The `generation` tag only marks text for training.
            source: source
                .replace("\r\n", "\n")
                .replace(" endgeneration ", " endif ")
                .replace("{% generation ", "{% if true ")
                .replace("{%- generation ", "{%- if true "),
            special_tokens: special_tokens.collect(),
        }))
    }

    /// The conversation, up to where the model's answer starts.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment.set_fuel(Some(MAX_INSTRUCTIONS));
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |cause: String| {
            Err::<(), _>(failure(cause))
        });
        environment.add_function("strftime_now", today);
        for (name, text) in &self.special_tokens {
            environment.add_global(name, text);
        }
        let messages = Vec::from_iter(
            messages
                .iter()
                .map(|own| context!(role => own.role, content => own.content)),
        );
        let variables =
            context!(messages, add_generation_prompt => true, tools => (), documents => ());
        environment
            .render_named_str("the chat template", &self.source, variables)
            .map_err(|cause| Error::Request(format!("the model's chat template failed: {cause}")))
    }
}

/// A special token is stated as its text, or as an object with that.
pub(crate) fn token_text(value: &Value) -> Option<&str> {
    value.as_str().or(value["content"].as_str())
}

/// A template is stated as its text, or as a list of named ones.
fn default_of(stated: &Value) -> Option<String> {
    let named = || {
        stated
            .as_array()?
            .iter()
            .find(|own| own["name"] == "default")?["template"]
            .as_str()
    };
    stated.as_str().or_else(named).map(Into::into)
}

fn failure(cause: String) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, cause)
}

fn today(format: &str) -> std::result::Result<Variable, minijinja::Error> {
    let mut text = String::new();
    write!(text, "{}", chrono::Utc::now().format(format))
        .map_err(|_| failure(format!("{format:?} is no format of a date")))?;
    Ok(text.into())
}
