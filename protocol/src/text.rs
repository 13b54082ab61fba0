//! Keeps untrusted text from controlling a terminal or reordering what the user reads.

use std::borrow::Cow;
use std::fmt::{Display, Write};

/// Control characters, and the invisible ones that change direction or break a line.
pub fn is_control_or_bidi(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes every control and bidirectional character, so the result is one line.
pub fn escape_line(text: &str) -> Cow<'_, str> {
    escape_where(text, is_control_or_bidi, char::escape_default)
}

/// Like [`escape_line`], but keeps line feeds and tabs.
pub fn escape_text(text: &str) -> Cow<'_, str> {
    escape_where(
        text,
        |character| is_control_or_bidi(character) && !matches!(character, '\n' | '\t'),
        char::escape_default,
    )
}

/// Like [`escape_text`], in JSON's notation, so that the value stays the same.
pub fn escape_json(json: &str) -> Cow<'_, str> {
    let format_escape = |character: char| format!("\\u{:04x}", u32::from(character));
    escape_where(json, |character| is_control_or_bidi(character) && character != '\n', format_escape)
}

fn escape_where<T: Display>(
    text: &str,
    needs_escape: impl Fn(char) -> bool,
    format_escape: impl Fn(char) -> T,
) -> Cow<'_, str> {
    // With no early exit, this is vectorised.
    let is_printable_ascii = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'));
    if is_printable_ascii || !text.contains(&needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if needs_escape(character) {
            let _ = write!(escaped, "{}", format_escape(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_and_direction_marks_are_escaped() {
        assert_eq!(escape_line("é\x1b[2J\r\n\u{202e}"), r"é\u{1b}[2J\r\n\u{202e}");
        assert_eq!(escape_text("a\tb\n\x07"), "a\tb\n\\u{7}");
        assert_eq!(escape_json("[\n\"é\x7f\u{202e}\"]"), "[\n\"é\\u007f\\u202e\"]");
    }
}
