//! Source files: parsing them within the limits, and showing a place in one.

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
        const SHOWN: usize = 100;
        let (before, after) = self
            .text
            .split_at(self.text.floor_char_boundary(range.start().into()));
        let line = before.matches('\n').count() + 1;
        let head: Vec<char> = before
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .chars()
            .collect();
        let tail: String = after
            .chars()
            .take_while(|&c| c != '\n')
            .take(SHOWN)
            .collect();
        let show = |text: &str| printable(&text.replace('\t', "    ")).into_owned();
        let shown_head = show(
            &head[head.len().saturating_sub(SHOWN)..]
                .iter()
                .collect::<String>(),
        );
        let shown_head = shown_head.trim_start();
        let width = show(&tail[..tail.floor_char_boundary(range.len().into())])
            .chars()
            .count()
            .max(1);
        let mark = " ".repeat(shown_head.chars().count()) + &"^".repeat(width);
        let excerpt = format!("    {shown_head}{}\n    {mark}", show(&tail));
        Location {
            file: self.name.clone(),
            line,
            column: head.len() + 1,
            label,
            excerpt,
        }
    }
}

/// A bound on the depth of the syntax tree. The parser limits its own recursion, but builds `a + b + …` in a loop,
/// and cloning or dropping that tree recurses.
fn longest_chain(text: &str) -> usize {
    let mut lexer = lexer::lex(text, Mode::Module);
    // For each open bracket: the chain before it, and the longest of its finished items.
    let (mut open, mut chain, mut longest) = (Vec::new(), 0, 0);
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
