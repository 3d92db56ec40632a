//! Regular expressions with the meaning that RE2 gives them.
//!
//! The matcher knows only ASCII. So Unicode's classes and cases are first spelled out as ranges of characters.

use regex_lite::Regex;
use regex_syntax::ast::{self, Ast, ClassPerl, ClassPerlKind, ClassSetItem, Span};

/// The expression that matches a whole text.
pub(super) fn whole_match(pattern: &str) -> Result<Regex, String> {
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
    let spelled_out = regex_syntax::parse(&narrowed).map_err(|error| match error {
        regex_syntax::Error::Translate(error) => error.kind().to_string(),
        other => other.to_string(),
    })?;
    Regex::new(&format!(r"\A(?:{spelled_out})\z")).map_err(|error| error.to_string())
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
