//! Regular expressions with the meaning that RE2 gives them.

use std::ops::Range;

use regex_automata::nfa::thompson::pikevm::{Cache, PikeVM};
use regex_automata::nfa::thompson::{Compiler, NFA, WhichCaptures};
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::ast::{self, Ast, ClassPerl, ClassPerlKind, ClassSetItem, Span};

use crate::EvalError;

/// The most memory that a compiled pattern may take. Counted repetitions can ask for far more than their text.
const MAX_BYTES: usize = 10 << 20;

/// A compiled expression. Of the matches that start first it finds the longest.
pub(super) struct Pattern {
    leftmost: PikeVM,
    longest: PikeVM,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Pattern, EvalError> {
        let compiled = || {
            let states = compile(pattern)?;
            let machine = |kind| {
                let config = PikeVM::config().match_kind(kind);
                let machine = PikeVM::builder()
                    .configure(config)
                    .build_from_nfa(states.clone());
                machine.map_err(|error| error.to_string())
            };
            Ok(Pattern {
                leftmost: machine(MatchKind::LeftmostFirst)?,
                longest: machine(MatchKind::All)?,
            })
        };
        compiled().map_err(|cause: String| {
            EvalError::new(format!("cannot use the pattern {pattern:?}: {cause}"))
        })
    }

    pub fn matcher(&self) -> Matcher<'_> {
        Matcher {
            pattern: self,
            cache: self.longest.create_cache(),
        }
    }
}

/// A pattern with the memory that its searches work in.
pub(super) struct Matcher<'p> {
    pattern: &'p Pattern,
    cache: Cache,
}

impl Matcher<'_> {
    pub fn matches_whole(&mut self, text: &str) -> bool {
        self.longest_at(text, 0) == Some(0..text.len())
    }

    /// The first match that starts at this byte or later.
    pub fn find(&mut self, text: &str, from: usize) -> Option<Range<usize>> {
        let input = Input::new(text).range(from..);
        let first = self.pattern.leftmost.find(&mut self.cache, input)?;
        self.longest_at(text, first.start())
    }

    fn longest_at(&mut self, text: &str, start: usize) -> Option<Range<usize>> {
        let input = Input::new(text).range(start..).anchored(Anchored::Yes);
        let found = self.pattern.longest.find(&mut self.cache, input)?;
        Some(found.range())
    }
}

fn compile(pattern: &str) -> Result<NFA, String> {
    let parsed = ast::parse::Parser::new()
        .parse(pattern)
        .map_err(|error| error.kind().to_string())?;
    let mut narrowed = pattern.to_owned();
    for (span, text) in ast::visit(&parsed, AsciiClasses::default())?
        .into_iter()
        .rev()
    {
        narrowed.replace_range(span.start.offset..span.end.offset, &text);
    }
    let expression = regex_syntax::parse(&narrowed).map_err(|error| match error {
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })?;
    let config = NFA::config()
        .nfa_size_limit(Some(MAX_BYTES))
        .which_captures(WhichCaptures::Implicit);
    let states = Compiler::new()
        .configure(config)
        .build_from_hir(&expression);
    states.map_err(|error| error.to_string())
}

/// Finds `\d`, `\s`, `\w` and `\b`, which mean ASCII in RE2, with what to write in their place.
#[derive(Default)]
struct AsciiClasses(Vec<(Span, String)>);

impl AsciiClasses {
    fn add(&mut self, class: &ClassPerl) {
        let members = match class.kind {
            ClassPerlKind::Digit => "0-9",
            ClassPerlKind::Space => r"\t\n\f\r\x20",
            ClassPerlKind::Word => "0-9A-Za-z_",
        };
        self.0.push((
            class.span,
            format!("[{}{members}]", if class.negated { "^" } else { "" }),
        ));
    }
}

impl ast::Visitor for AsciiClasses {
    type Output = Vec<(Span, String)>;
    type Err = &'static str;

    fn finish(self) -> Result<Self::Output, Self::Err> {
        Ok(self.0)
    }

    fn visit_pre(&mut self, part: &Ast) -> Result<(), Self::Err> {
        match part {
            Ast::ClassPerl(class) => self.add(class),
            Ast::Assertion(assertion) => match assertion.kind {
                ast::AssertionKind::WordBoundary => {
                    self.0.push((assertion.span, r"(?-u:\b)".into()))
                }
                ast::AssertionKind::NotWordBoundary => {
                    self.0.push((assertion.span, r"(?-u:\B)".into()))
                }
                // RE2 has no such assertions, and reads the characters.
                ast::AssertionKind::WordBoundaryStartAngle => {
                    self.0.push((assertion.span, "<".into()))
                }
                ast::AssertionKind::WordBoundaryEndAngle => {
                    self.0.push((assertion.span, ">".into()))
                }
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            ClassSetItem::Perl(class) => self.add(class),
            ClassSetItem::Bracketed(_) => return Err("a `[` in a class needs a backslash"),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_binary_op_pre(
        &mut self,
        _: &ast::ClassSetBinaryOp,
    ) -> Result<(), Self::Err> {
        Err("`&&`, `--` and `~~` in a class need backslashes")
    }
}
