//! The text form: `Display` and `FromStr` for modules and graphs. `docs/text-form.md` gives the grammar.

mod lexer;
mod parse_graph;
mod parse_literal;
mod parse_module;
mod parse_type;
mod print_graph;
mod print_literal;
mod print_module;

/// The version of the grammar, which a printed module states on its first line.
const VERSION: i64 = 1;

/// Words that would be ambiguous as the name of a value, which is then quoted.
const RESERVED: &[&str] = &[
    "_", "return", "then", "else", "body", "true", "false", "inf", "nan",
];

/// Where and why a text is not a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
#[non_exhaustive]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// What is wrong there.
    pub cause: String,
}

type Parsed<T> = Result<T, ParseError>;

fn is_word_start(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '_'
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_word(text: &str) -> bool {
    text.starts_with(is_word_start) && text.chars().all(is_word_part)
}
