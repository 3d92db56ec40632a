//! Source files: parsing them within the limits, and showing a place in one.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{ModModule, Stmt};
use ruff_python_parser::{Mode, lexer, parse_module};
use ruff_text_size::TextRange;
use tenfold_tensor::printable;

use crate::error::Location;
use crate::fault::{Fault, Result};
use crate::limits;

/// A range of one of the files that were loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: usize,
    pub range: TextRange,
}

pub struct File {
    pub name: String,
    pub text: String,
}

impl File {
    /// Python reads every kind of line break as `\n`, also inside a string.
    pub fn with_plain_breaks(self) -> File {
        File {
            text: self.text.replace("\r\n", "\n").replace('\r', "\n"),
            ..self
        }
    }

    /// Refuses what the parser cannot take safely.
    pub fn check_size(&self) -> Result<()> {
        if self.text.len() > limits::SOURCE_BYTES {
            return Err(Fault::limit(format!(
                "{} is larger than {} bytes",
                self.name,
                limits::SOURCE_BYTES
            )));
        }
        if longest_chain(&self.text) > limits::EXPRESSION_TOKENS {
            let limit = limits::EXPRESSION_TOKENS;
            return Err(Fault::limit(format!(
                "an expression of {} is over {limit} tokens deep",
                self.name
            )));
        }
        Ok(())
    }

    /// `index` is this file's place among those that were loaded.
    pub fn parse(&self, index: usize) -> Result<Vec<Stmt>> {
        match parse_module(&self.text) {
            Ok(parsed) => {
                let ModModule { body, .. } = parsed.into_syntax();
                Ok(body.into_iter().collect())
            }
            Err(error) => {
                let mut fault = Fault::new("SyntaxError", error.error.to_string());
                fault.trace.push((
                    Span {
                        file: index,
                        range: error.location,
                    },
                    "<module>".into(),
                ));
                Err(fault)
            }
        }
    }

    pub fn locate(&self, range: TextRange, label: String) -> Location {
        let start = self.text.floor_char_boundary(range.start().into());
        let (before, after) = self.text.split_at(start);
        let line = before.matches('\n').count() + 1;
        let head = before.rsplit('\n').next().unwrap_or_default();
        let tail = after.split('\n').next().unwrap_or_default();
        Location {
            file: self.name.clone(),
            line,
            column: head.chars().count() + 1,
            label,
            excerpt: excerpt(line, head, tail, range.len().into()),
        }
    }
}

/// A line of source, with a mark under the first `marked` bytes of its `tail`.
fn excerpt(line: usize, head: &str, tail: &str, marked: usize) -> String {
    /// How many bytes are shown on each side of the place.
    const SHOWN: usize = 100;
    let head = &head[head.ceil_char_boundary(head.len().saturating_sub(SHOWN))..];
    let tail = &tail[..tail.floor_char_boundary(SHOWN)];
    let (marked, rest) = tail.split_at(tail.floor_char_boundary(marked));
    // The program's text must not steer the terminal.
    let [head, marked, rest] = [head.trim_start(), marked, rest]
        .map(|text| printable(&text.replace('\t', "    ")).into_owned());
    // A place at the end of a line needs a character to stand on.
    let source = format!("{head}{marked}{rest} ");
    let mark = AnnotationKind::Primary.span(head.len()..head.len() + marked.len());
    let snippet = Snippet::source(&source).line_start(line).annotation(mark);
    let report = [Group::with_level(Level::ERROR).element(snippet)];
    // The line is already short enough, so the renderer is given room for all of it.
    let rendered = Renderer::plain()
        .term_width(2 * source.len() + SHOWN)
        .render(&report);
    let lines: Vec<_> = rendered.lines().map(str::trim_end).collect();
    lines.join("\n")
}

/// A bound on the depth of the syntax tree. The parser limits its own recursion, but builds `a + b + …` in a loop,
/// and cloning or dropping that tree recurses.
fn longest_chain(text: &str) -> usize {
    let mut lexer = lexer::lex(text, Mode::Module);
    // For each open bracket: the chain before it, and the longest of its finished items.
    let mut open = Vec::new();
    let mut chain = 0;
    let mut longest = 0;
    loop {
        match lexer.next_token() {
            TokenKind::EndOfFile => return longest,
            TokenKind::Lpar | TokenKind::Lsqb | TokenKind::Lbrace => {
                open.push((std::mem::take(&mut chain), 0))
            }
            TokenKind::Rpar | TokenKind::Rsqb | TokenKind::Rbrace => {
                let (outer, items) = open.pop().unwrap_or_default();
                chain = outer + chain.max(items) + 1;
            }
            TokenKind::Comma | TokenKind::Newline | TokenKind::Semi => {
                if let Some((_, items)) = open.last_mut() {
                    *items = chain.max(*items);
                }
                chain = 0;
            }
            TokenKind::Comment | TokenKind::NonLogicalNewline => {}
            _ => chain += 1,
        }
        longest = longest.max(chain);
    }
}
