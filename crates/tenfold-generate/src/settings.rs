//! What a folder's JSON files say about generating. Exporters differ in where they put it.

use serde_json::Value;

use crate::folder::Folder;
use crate::{Result, Sampling};

/// What `transformers` takes where a model samples and states no `top_k`.
const USUAL_TOP_K: usize = 50;

/// Objects of settings. The first that has a key decides.
pub struct Settings(Vec<Value>);

impl Settings {
    pub fn read(folder: &Folder) -> Result<Settings> {
        let config = folder.json("config.json")?;
        let genai = folder.json("genai_config.json")?;
        Ok(Settings(vec![
            folder.json("generation_config.json")?,
            config["text_config"].clone(),
            config,
            genai["model"].clone(),
            genai["model"]["decoder"].clone(),
            genai["search"].clone(),
        ]))
    }

    pub fn get(&self, key: &str) -> &Value {
        let mut values = self.0.iter().map(|settings| &settings[key]);
        values
            .find(|value| !value.is_null())
            .unwrap_or(&Value::Null)
    }

    /// The number under the first of these keys that has one.
    pub fn count(&self, keys: &[&str]) -> Option<usize> {
        keys.iter()
            .find_map(|key| self.get(key).as_u64()?.try_into().ok())
    }

    /// One token or a list of them.
    pub fn tokens(&self, key: &str) -> Vec<u32> {
        let value = self.get(key);
        let all = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        all.iter().filter_map(token).collect()
    }

    /// The most tokens that the model takes.
    pub fn context(&self) -> Option<usize> {
        self.count(&[
            "max_target_positions",
            "max_position_embeddings",
            "n_positions",
            "context_length",
            "max_seq_len",
        ])
    }

    /// The heads of a cache, for a model whose file leaves that open.
    pub fn cache_heads(&self) -> Option<usize> {
        self.count(&["num_key_value_heads", "num_attention_heads", "n_head"])
    }

    /// The same for the numbers in a head.
    pub fn head_size(&self) -> Option<usize> {
        let share = || {
            self.count(&["hidden_size"])?
                .checked_div(self.count(&["num_attention_heads"])?)
        };
        self.count(&["head_dim", "head_size"]).or_else(share)
    }

    /// What the model's makers advise.
    pub fn sampling(&self) -> Sampling {
        let number = |key: &str, usual: f32| self.get(key).as_f64().map_or(usual, |own| own as f32);
        let greedy = Sampling {
            repetition_penalty: number("repetition_penalty", 1.0),
            ..Sampling::default()
        };
        if self.get("do_sample") != true {
            return greedy;
        }
        Sampling {
            temperature: number("temperature", 1.0),
            top_k: self.count(&["top_k"]).unwrap_or(USUAL_TOP_K),
            top_p: number("top_p", 1.0),
            min_p: number("min_p", 0.0),
            ..greedy
        }
    }
}

pub fn token(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}
