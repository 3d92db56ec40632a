//! Whisper's way from a recording to the start of its decoder.

use std::collections::BTreeMap;

use tenfold::tensor::f16;
use tenfold::{DType, Model, Tensor};

use crate::folder::Folder;
use crate::ports::MAX_INPUT_LEN;
use crate::sampling::likeliest;
use crate::scheduler::Ticket;
use crate::settings::{Settings, token};
use crate::spectrogram::{HOP, RATE, spectrogram};
use crate::{Audio, Error, Generator, Result, Sampling, Tokens};

/// Thirty seconds, which the encoder reads at once.
const FRAMES: usize = 3000;
const WINDOW_LEN: usize = FRAMES * HOP;
/// A longer recording is cut at its quietest tenth of a second within the last five seconds of a window.
const SEARCH_LEN: usize = 5 * RATE as usize;
const PAUSE_LEN: usize = RATE as usize / 10;

/// What the encoder takes.
#[derive(Clone, Copy)]
pub struct Speech {
    bands: usize,
    is_half: bool,
}

impl Speech {
    /// `None` if the encoder takes something else.
    pub fn of(encoder: &Model, folder: &Folder) -> Result<Option<Speech>> {
        const SETTINGS: &str = "preprocessor_config.json";
        let Some(port) = encoder
            .inputs()
            .iter()
            .find(|port| port.name == "input_features")
        else {
            return Ok(None);
        };
        let settings = folder.json(SETTINGS)?;
        if let Some(kind) = settings["feature_extractor_type"]
            .as_str()
            .filter(|kind| !kind.starts_with("Whisper"))
        {
            return Err(Error::Unsuitable(format!(
                "only Whisper's features of speech are known, not those of {kind}"
            )));
        }
        let declared = port.ty.shape().and_then(|dims| dims.get(1)?.as_usize());
        let stated = settings["feature_size"]
            .as_u64()
            .and_then(|bands| bands.try_into().ok());
        let Some(bands) = declared
            .or(stated)
            .filter(|bands| (1..MAX_INPUT_LEN / FRAMES).contains(bands))
        else {
            return Err(Error::in_file(
                &folder.path(SETTINGS),
                "it is missing, or states no usable \"feature_size\"",
            ));
        };
        Ok(Some(Speech {
            bands,
            is_half: port.ty.dtype() == Some(DType::F16),
        }))
    }

    fn features(self, samples: &[f32]) -> Result<Tensor> {
        let shape = [1, self.bands, FRAMES];
        let levels = spectrogram(samples, self.bands, FRAMES);
        Ok(match self.is_half {
            true => Tensor::new(&shape, levels.into_iter().map(f16::from_f32).collect())?,
            false => Tensor::new(&shape, levels)?,
        })
    }
}

/// A recording that is being written down, a window at a time.
pub struct Recording {
    speech: Speech,
    encoder: Model,
    samples: Vec<f32>,
    done: usize,
    /// Its token. The first window decides it, if the caller has not.
    language: Option<u32>,
    /// Its `max_tokens` are those that are left.
    sampling: Sampling,
}

impl Recording {
    pub fn start(
        generator: &Generator,
        audio: &Audio,
        language: Option<&str>,
        sampling: &Sampling,
    ) -> Result<Tokens> {
        let (Some(speech), Some(encoder)) = (generator.0.speech, generator.0.encoder.clone())
        else {
            return Err(Error::Request("this model takes text, not speech".into()));
        };
        let language = language.map(|code| language_token(&generator.0.settings, code));
        let mut recording = Recording {
            speech,
            encoder,
            language: language.transpose()?.flatten(),
            samples: audio.resampled(RATE)?,
            done: 0,
            sampling: sampling.clone(),
        };
        let ticket = recording.start_window(generator)?;
        Ok(Tokens::new(generator, ticket, &[], Some(recording)))
    }

    pub fn count_token(&mut self) {
        self.sampling.max_tokens = self.sampling.max_tokens.map(|left| left.saturating_sub(1));
    }

    /// `None` at the recording's end.
    pub fn next_window(&mut self, generator: &Generator) -> Result<Option<Ticket>> {
        (self.done < self.samples.len())
            .then(|| self.start_window(generator))
            .transpose()
    }

    fn start_window(&mut self, generator: &Generator) -> Result<Ticket> {
        let window = window(&self.samples[self.done..]);
        self.done += window.len();
        let encoded = self
            .encoder
            .run([self.speech.features(window)?])?
            .tensor(0)?
            .clone();

        let settings = &generator.0.settings;
        let stated = |key: &str| {
            let missing = || {
                Error::Unsuitable(format!(
                    "the folder's generation_config.json states no {key:?}"
                ))
            };
            token(settings.get(key)).ok_or_else(missing)
        };
        let mut prompt = vec![stated("decoder_start_token_id")?];
        if settings.get("is_multilingual") == true {
            let language = self
                .language
                .map_or_else(|| detect_language(generator, &prompt, &encoded), Ok)?;
            self.language = Some(language);
            prompt.push(language);
            prompt.extend(token(&settings.get("task_to_id")["transcribe"]));
        }
        prompt.push(stated("no_timestamps_token_id")?);
        Ok(generator.start(prompt, None, Some(encoded), &self.sampling))
    }
}

/// The first samples, up to a pause.
fn window(samples: &[f32]) -> &[f32] {
    if samples.len() <= WINDOW_LEN {
        return samples;
    }
    let energy = |start: &usize| {
        samples[*start..][..PAUSE_LEN]
            .iter()
            .map(|sample| sample * sample)
            .sum::<f32>()
    };
    let starts = (WINDOW_LEN - SEARCH_LEN..WINDOW_LEN).step_by(PAUSE_LEN);
    let pause = starts.min_by(|a, b| energy(a).total_cmp(&energy(b)));
    &samples[..pause.map_or(WINDOW_LEN, |start| start + PAUSE_LEN / 2)]
}

/// Their tokens, by their codes.
fn languages(settings: &Settings) -> BTreeMap<&str, u32> {
    let stated = settings.get("lang_to_id").as_object().into_iter().flatten();
    stated
        .filter_map(|(name, id)| Some((name.trim_matches(['<', '|', '>']), token(id)?)))
        .collect()
}

/// `None` for a model that knows only English.
fn language_token(settings: &Settings, code: &str) -> Result<Option<u32>> {
    let languages = languages(settings);
    let known = if languages.is_empty() {
        vec!["en"]
    } else {
        languages.keys().copied().collect()
    };
    if !known.contains(&code) {
        return Err(Error::Request(format!(
            "the model knows no language {code:?}, only {}",
            known.join(", ")
        )));
    }
    Ok(languages.get(code).copied())
}

fn detect_language(generator: &Generator, start: &[u32], encoded: &Tensor) -> Result<u32> {
    let decoder = &generator.0.decoder;
    let cache = decoder.cache_for(start, None);
    let scores = decoder
        .run(decoder.next_feed(start, &cache, Some(encoded)))?
        .scores;
    let tokens = Vec::from_iter(languages(&generator.0.settings).into_values());
    let score = |&token: &u32| {
        scores
            .get(token as usize)
            .copied()
            .unwrap_or(f32::NEG_INFINITY)
    };
    Ok(tokens[likeliest(&Vec::from_iter(tokens.iter().map(score)))? as usize])
}
