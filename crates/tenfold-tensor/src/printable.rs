//! Text from a file, made safe to show.

use std::borrow::Cow;

/// Whether a character could command a terminal, reorder the text around it, or break an XML document.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// Text from a model, with each [unprintable](is_unprintable) character spelled as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if is_unprintable(c) {
                c.escape_default().to_string()
            } else {
                c.into()
            }
        })
        .collect()
}
