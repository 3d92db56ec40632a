//! Values as text: `str`, `repr` and format strings.

use ruff_python_ast::{self as ast, ConversionFlag, FStringPart, InterpolatedStringElement};

use super::{Machine, Val};
use crate::fault::{Fault, Result};

impl Machine {
    pub fn new_string(&mut self, text: &str) -> Result {
        self.afford_text(text)?;
        Ok(Val::str(text))
    }

    fn afford_text(&mut self, text: &str) -> Result<()> {
        if text.len() > crate::limits::ITEMS {
            self.allocate(text.len())
        } else {
            self.spend(text.len() / 16)
        }
    }

    pub fn text(&mut self, value: &Val) -> Result<String> {
        match value {
            Val::Str(text) => self.afford_text(text).map(|()| text.to_string()),
            _ => self
                .text_by_method(value, "__str__")?
                .map_or_else(|| self.repr(value), Ok),
        }
    }

    fn text_by_method(&mut self, value: &Val, name: &str) -> Result<Option<String>> {
        let Some(method) = self.special(value, name)? else {
            return Ok(None);
        };
        let text = self.call_with(&method, Vec::new())?;
        self.nested(|machine| machine.text(&text)).map(Some)
    }

    pub fn repr(&mut self, value: &Val) -> Result<String> {
        let text = match value {
            Val::None => "None".into(),
            Val::Ellipsis => "Ellipsis".into(),
            Val::Bool(flag) => if *flag { "True" } else { "False" }.into(),
            Val::Int(number) => number.to_string(),
            Val::Float(number) => with_python_exponent(&format!("{number:?}").to_lowercase()),
            Val::Str(text) => format!("'{text}'"),
            Val::Class(class) => format!("<class '{}'>", self.classes[class.0].name),
            Val::Tuple(items) | Val::List(items) | Val::Dict(items) | Val::Set(items) => {
                let mut text = String::new();
                for (index, item) in items.to_vec().iter().enumerate() {
                    let is_value = matches!(value, Val::Dict(_)) && index % 2 == 1;
                    text += [["", ", "][usize::from(index > 0)], ": "][usize::from(is_value)];
                    text += &self.nested(|machine| machine.repr(item))?;
                    if text.len() > crate::limits::ITEMS {
                        break;
                    }
                }
                match value {
                    Val::Tuple(_) if items.len() == 1 => format!("({text},)"),
                    Val::Tuple(_) => format!("({text})"),
                    Val::List(_) => format!("[{text}]"),
                    _ => format!("{{{text}}}"),
                }
            }
            _ => self
                .text_by_method(value, "__repr__")?
                .unwrap_or_else(|| format!("<{}>", self.type_name(value))),
        };
        self.afford_text(&text)?;
        Ok(text)
    }

    pub(super) fn formatted_string(&mut self, string: &ast::ExprFString) -> Result {
        let mut text = String::new();
        for part in string.value.iter() {
            match part {
                FStringPart::Literal(literal) => text += &literal.value,
                FStringPart::FString(part) => self.interpolate(&part.elements, &mut text)?,
            }
        }
        self.new_string(&text)
    }

    fn interpolate(
        &mut self,
        elements: &[InterpolatedStringElement],
        text: &mut String,
    ) -> Result<()> {
        for element in elements {
            let field = match element {
                InterpolatedStringElement::Literal(literal) => {
                    *text += &literal.value;
                    continue;
                }
                InterpolatedStringElement::Interpolation(field) => field,
            };
            if field.debug_text.is_some() {
                return Err(Fault::unsupported("'=' in a format string"));
            }
            let mut value = self.evaluate(&field.expression)?;
            if matches!(
                field.conversion,
                ConversionFlag::Repr | ConversionFlag::Ascii
            ) {
                value = Val::str(&self.repr(&value)?);
            }
            if let Some(written) = &field.format_spec {
                let mut spec = String::new();
                self.interpolate(&written.elements, &mut spec)?;
                value = self.call_method(&value, "__format__", vec![Val::str(&spec)])?;
            }
            *text += &self.text(&value)?;
            self.afford_text(text)?;
        }
        Ok(())
    }

    /// A number with this many decimals, with or without an exponent.
    pub fn decimal_text(&mut self, number: f64, decimals: i64, has_exponent: bool) -> Result {
        let decimals = decimals.clamp(0, 400) as usize;
        let text = if has_exponent {
            format!("{number:.decimals$e}")
        } else {
            format!("{number:.decimals$}")
        };
        self.new_string(&with_python_exponent(&text))
    }
}

/// Python gives an exponent a sign and two digits.
fn with_python_exponent(text: &str) -> String {
    match text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text.into(),
    }
}
