//! Tokens, and the cursor over them that the parsers share.

use std::str::FromStr;

use super::{ParseError, Parsed, is_word_part, is_word_start};
use crate::limits::MAX_NESTING;

const LINE_ENDS: [char; 2] = ['\n', '\r'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// Without its sign.
    Number,
    /// With its quotes and escapes.
    Quoted,
    /// A punctuation mark.
    Mark,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub starts_line: bool,
    offset: usize,
}

pub struct Parser<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Bodies nest, and inside the innermost so do types, dimensions and attributes.
    const MAX_DEPTH: usize = MAX_NESTING + 64;

    pub fn new(source: &'a str) -> Parsed<Self> {
        let mut parser = Parser {
            source,
            tokens: Vec::new(),
            position: 0,
            depth: 0,
        };
        let mut offset = 0;
        let mut starts_line = true;
        while let Some(first) = source[offset..].chars().next() {
            let rest = &source[offset..];
            if first.is_whitespace() {
                starts_line |= LINE_ENDS.contains(&first);
                offset += first.len_utf8();
            } else if rest.starts_with("//") {
                offset += rest.find(LINE_ENDS).unwrap_or(rest.len());
            } else {
                let (kind, length) = measure_token(rest, first)
                    .map_err(|cause| parser.error_at_offset(offset, cause))?;
                parser.tokens.push(Token {
                    kind,
                    text: &rest[..length],
                    starts_line,
                    offset,
                });
                offset += length;
                starts_line = false;
            }
        }
        parser.tokens.push(Token {
            kind: Kind::End,
            text: "",
            starts_line: true,
            offset,
        });
        Ok(parser)
    }

    /// One more than the largest number of an anonymous symbol anywhere in the text.
    pub fn anonymous_symbol_bound(&self) -> u32 {
        let numbers = self.tokens.windows(2).filter(|pair| pair[0].text == "?");
        numbers
            .filter_map(|pair| pair[1].text.parse::<u32>().ok())
            .max()
            .map_or(0, |n| n.saturating_add(1))
    }

    pub fn peek(&self) -> Token<'a> {
        self.peek_ahead(0)
    }

    pub fn peek_ahead(&self, distance: usize) -> Token<'a> {
        self.tokens[(self.position + distance).min(self.tokens.len() - 1)]
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += 1;
        token
    }

    pub fn is_at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_there = self.is_at(text);
        self.position += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.unexpected(&format!("`{text}`")))
        }
    }

    pub fn word(&mut self, expected: &str) -> Parsed<&'a str> {
        if self.peek().kind == Kind::Word {
            Ok(self.advance().text)
        } else {
            Err(self.unexpected(expected))
        }
    }

    pub fn string(&mut self) -> Parsed<String> {
        if self.peek().kind != Kind::Quoted {
            return Err(self.unexpected("a string"));
        }
        let token = self.advance();
        unescape(&token.text[1..token.text.len() - 1])
            .ok_or_else(|| self.error_at(token, "the string has a bad escape"))
    }

    /// A word or a string.
    pub fn name(&mut self) -> Parsed<String> {
        if self.peek().kind == Kind::Quoted {
            self.string()
        } else {
            self.word("a name").map(String::from)
        }
    }

    /// A number, `inf` or `nan`, with its sign.
    pub fn number<T: FromStr>(&mut self, expected: &str) -> Parsed<T> {
        let sign = if self.eat("-") { "-" } else { "" };
        let number = format!("{sign}{}", self.peek().text)
            .parse()
            .map_err(|_| self.unexpected(expected))?;
        self.advance();
        Ok(number)
    }

    /// Items between two marks, parted by commas.
    pub fn list<T>(
        &mut self,
        (open, close): (&str, &str),
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.nested(&mut item)?);
            if !self.eat(",") && !self.is_at(close) {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Every recursion of the parser goes through here.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == Self::MAX_DEPTH {
            return Err(self.error_at(self.peek(), "the text is nested too deeply"));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    pub fn is_at_end_of_statement(&self) -> bool {
        self.peek().starts_line || self.is_at(";") || self.is_at("}")
    }

    pub fn end_statement(&mut self) -> Parsed<()> {
        if !self.is_at_end_of_statement() {
            return Err(self.unexpected("the end of the statement"));
        }
        while self.eat(";") {}
        Ok(())
    }

    pub fn unexpected(&self, expected: &str) -> ParseError {
        let token = self.peek();
        let start: String = token.text.chars().take(40).collect();
        let found = match token.kind {
            Kind::End => "the end of the text".into(),
            Kind::Quoted => "a string".into(),
            _ => format!("`{start}`"),
        };
        self.error_at(token, format!("expected {expected}, found {found}"))
    }

    pub fn error_at(&self, token: Token<'_>, cause: impl ToString) -> ParseError {
        self.error_at_offset(token.offset, cause.to_string())
    }

    fn error_at_offset(&self, offset: usize, cause: String) -> ParseError {
        let before = &self.source[..offset];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        ParseError {
            line: before.matches('\n').count() + 1,
            column,
            cause,
        }
    }
}

fn measure_token(rest: &str, first: char) -> Result<(Kind, usize), String> {
    let mut previous = ' ';
    let (kind, end) = match first {
        _ if is_word_start(first) => (Kind::Word, rest.find(|c| !is_word_part(c))),
        '0'..='9' => {
            let ends_number = |c| {
                let is_exponent_sign = matches!(
                    (std::mem::replace(&mut previous, c), c),
                    ('e' | 'E', '-' | '+')
                );
                !(is_word_part(c) || c == '.' || is_exponent_sign)
            };
            (Kind::Number, rest.find(ends_number))
        }
        '"' => {
            let mut is_escaped = false;
            let closes = |c| {
                let was_escaped = is_escaped;
                is_escaped = c == '\\' && !was_escaped;
                c == '"' && !was_escaped
            };
            (
                Kind::Quoted,
                Some(rest[1..].find(closes).ok_or("the string is never closed")? + 2),
            )
        }
        _ if rest.starts_with("...") => {
            return Err("this text is abridged, so it cannot be read back".into());
        }
        _ if rest.starts_with("->") => (Kind::Mark, Some(2)),
        _ if "()[]{}<>,;:=+-*?%#@".contains(first) => (Kind::Mark, Some(1)),
        _ => return Err(format!("unexpected character {first:?}")),
    };
    Ok((kind, end.unwrap_or(rest.len())))
}

/// Undoes Rust's `{:?}`.
fn unescape(escaped: &str) -> Option<String> {
    let mut text = String::new();
    let mut rest = escaped;
    while let Some((plain, escape)) = rest.split_once('\\') {
        text.push_str(plain);
        let (letter, after) = escape.split_at_checked(1)?;
        rest = after;
        text.push(match letter {
            "n" => '\n',
            "r" => '\r',
            "t" => '\t',
            "0" => '\0',
            "\\" | "\"" | "'" => letter.chars().next()?,
            "u" => {
                let digits;
                (digits, rest) = after.strip_prefix('{')?.split_once('}')?;
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
            }
            _ => return None,
        });
    }
    Some(text + rest)
}
