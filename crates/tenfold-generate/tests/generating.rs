//! Generating with the folder `summing`, whose answers can be worked out by hand.

use std::fs;

use tempfile::TempDir;
use tenfold::Options;
use tenfold_generate::{Ending, Error, Generator, Message, Prompt, Sampling, Token};

const SUMMING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/summing");
const CONTEXT: usize = 700;

/// The folder, with some files replaced. An empty text removes one.
fn folder(changes: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(SUMMING).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().replace(".txt", ".onnx");
        fs::copy(entry.path(), folder.path().join(name)).unwrap();
    }
    for (name, text) in changes {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match *text {
            "" => fs::remove_file(path).unwrap(),
            _ => fs::write(path, text).unwrap(),
        }
    }
    folder
}

fn open(changes: &[(&str, &str)]) -> Generator {
    Generator::open(folder(changes).path()).unwrap()
}

fn model_text() -> String {
    fs::read_to_string(format!("{SUMMING}/model.txt")).unwrap()
}

fn at_most(tokens: usize) -> Sampling {
    let mut sampling = Sampling::default();
    sampling.max_tokens = Some(tokens);
    sampling
}

fn ids(tokens: impl Iterator<Item = Result<Token, Error>>) -> Vec<u32> {
    tokens.map(|token| token.unwrap().id).collect()
}

/// What the model means to answer.
fn expected(prompt: &[u32], len: usize) -> Vec<u32> {
    let mut all = prompt.to_vec();
    for _ in 0..len {
        all.push((all.iter().sum::<u32>() + 1) % 11);
    }
    all.split_off(prompt.len())
}

fn text(generator: &Generator, prompt: impl Into<Prompt>) -> String {
    generator
        .generate(prompt, &at_most(3))
        .unwrap()
        .text()
        .unwrap()
}

#[test]
fn a_text_goes_through_the_template_unless_it_is_raw() {
    let generator = open(&[]);
    assert_eq!(text(&generator, "one"), "seven three six");
    assert_eq!(
        text(&generator, Prompt::Raw("one".into())),
        " two four eight"
    );
    assert_eq!(
        text(&open(&[("chat_template.jinja", "")]), "one"),
        " two four eight"
    );
}

#[test]
fn a_template_is_found_among_the_tokenizers_settings() {
    for template in [
        r#""{{ bos_token }} {{ messages[0].content }}""#,
        r#"[{"name": "tools", "template": "ten"}, {"name": "default", "template": "five one"}]"#,
    ] {
        let settings = format!(
            "\u{feff}{{\"bos_token\": {{\"content\": \"five\"}},\r\n\"chat_template\": {template}}}"
        );
        let generator = open(&[
            ("chat_template.jinja", ""),
            ("tokenizer_config.json", &settings),
        ]);
        assert_eq!(text(&generator, "one"), "seven three six");
    }
}

#[test]
fn an_answer_tells_why_it_ended() {
    let generator = open(&[("generation_config.json", r#"{"eos_token_id": [0, 5]}"#)]);
    let answer = |prompt: Vec<u32>, sampling: &Sampling| {
        let mut tokens = generator.generate(Prompt::Ids(prompt), sampling).unwrap();
        (ids(&mut tokens), tokens.ending().unwrap())
    };
    assert_eq!(
        answer(vec![1], &at_most(9)),
        (vec![2, 4, 8], Ending::EndToken)
    );
    assert_eq!(
        answer(vec![1], &at_most(2)),
        (vec![2, 4], Ending::MaxTokens)
    );
    assert_eq!(answer(vec![1], &at_most(0)), (vec![], Ending::MaxTokens));
    assert_eq!(
        answer(vec![0; CONTEXT - 1], &at_most(9)),
        (vec![1, 2], Ending::Context)
    );
    let mut endless = at_most(20);
    endless.ignore_eos = true;
    let (tokens, _) = answer(vec![1], &endless);
    assert!(tokens.len() == 20 && !tokens.contains(&5), "{tokens:?}");
}

#[test]
fn a_long_prompt_counts_whole() {
    let prompt = Vec::from_iter((0..601).map(|index| index % 7));
    let tokens = open(&[]).generate(Prompt::Ids(prompt.clone()), &at_most(5));
    assert_eq!(ids(tokens.unwrap()), expected(&prompt, 5));
}

#[test]
fn answers_that_go_on_together_are_those_that_come_alone() {
    let generator = open(&[]);
    let prompts = Vec::from_iter((1..=10).map(|len| vec![1; len].repeat(len)));
    let start = |prompt: &Vec<u32>| {
        let len = 5 + prompt.len() % 7;
        let tokens = generator.generate(Prompt::Ids(prompt.clone()), &at_most(len));
        (tokens.unwrap(), expected(prompt, len))
    };
    let mut answers = Vec::from_iter(prompts.iter().map(start));
    for step in 0..12 {
        for (tokens, expected) in &mut answers {
            assert_eq!(
                tokens.next().map(|token| token.unwrap().id),
                expected.get(step).copied()
            );
        }
    }
    std::thread::scope(|scope| {
        for (tokens, expected) in prompts.iter().map(start) {
            scope.spawn(move || assert_eq!(ids(tokens), expected));
        }
    });
}

#[test]
fn a_chat_answers_as_its_messages_would_afresh() {
    let generator = open(&[]);
    let mut chat = generator
        .chat(vec![Message::new("system", "four")])
        .unwrap();
    // The second answer is left unfinished, so that its cache runs ahead of its message.
    for (said, read) in [("one", 4), ("two two", 1), ("six", 4), ("nine", 4)] {
        let mut messages = chat.messages().to_vec();
        messages.push(Message::new("user", said));
        let afresh = generator.generate(Prompt::Messages(messages), &at_most(read));
        let reply = chat.say(said, &at_most(4)).unwrap();
        assert_eq!(ids(reply.take(read)), ids(afresh.unwrap()));
    }
    assert_eq!(chat.messages().len(), 9);
    assert!(chat.say(&"one ".repeat(CONTEXT), &at_most(1)).is_err());
    assert_eq!(chat.messages().len(), 9);
}

#[test]
fn a_seed_repeats_its_draws() {
    let generator = open(&[("generation_config.json", r#"{"do_sample": true}"#)]);
    let draw = |seed| {
        let mut sampling = generator.sampling();
        (sampling.seed, sampling.max_tokens, sampling.ignore_eos) = (Some(seed), Some(30), true);
        ids(generator.generate("one", &sampling).unwrap())
    };
    assert_eq!(draw(1), draw(1));
    assert_ne!(draw(1), draw(2));
}

#[test]
fn a_variant_chooses_its_file() {
    let other = model_text().replace("sums, 1.0", "sums, 2.0");
    let folder = folder(&[("onnx/model_q4.onnx", &other)]);
    let open = |variant| Generator::open_with(folder.path(), &Options::new(), variant);
    assert_eq!(text(&open(None).unwrap(), "one"), "seven three six");
    assert_eq!(text(&open(Some("q4")).unwrap(), "one"), "eight five ten");
    let error = open(Some("q8")).err().unwrap().to_string();
    assert!(error.contains("choose a variant among q4"), "{error}");
}

#[test]
fn a_faulty_folder_gets_its_cause() {
    let without_present = model_text().replace("present", "other");
    let with_pixels = format!("pixel_values: f32[3]\n{}", model_text());
    for (name, text, cause) in [
        (
            "tokenizer.json",
            "",
            "tokenizer.json: the folder has no such file",
        ),
        (
            "tokenizer.json",
            "version https://git-lfs",
            "pointer of Git LFS",
        ),
        ("config.json", "{", "config.json: EOF"),
        ("model.onnx", "", "it has no model.onnx"),
        (
            "model.onnx",
            "x: f32[2]; y = neg x; return y",
            "does not generate text",
        ),
        (
            "model.onnx",
            &without_present,
            "no output \"present.0.key\"",
        ),
        ("model.onnx", &with_pixels, "also takes \"pixel_values\""),
    ] {
        let error = Generator::open(folder(&[(name, text)]).path())
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_faulty_request_gets_its_cause() {
    let generator = open(&[("chat_template.jinja", "{{ raise_exception('no users') }}")]);
    for (prompt, cause) in [
        (Prompt::Ids(vec![]), "is empty"),
        (Prompt::Ids(vec![11]), "knows only 11"),
        (
            Prompt::Ids(vec![1; CONTEXT + 1]),
            "has 701 tokens, but the model's context holds only 700",
        ),
        (Prompt::from("one"), "no users"),
    ] {
        let error = generator
            .generate(prompt, &at_most(1))
            .err()
            .unwrap()
            .to_string();
        assert!(error.contains(cause), "{error}");
    }
}
