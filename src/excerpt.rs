//! Formats an error with the source line that it refers to.

use std::fmt::Write;
use std::path::{Component, Path};

use plugd_protocol::text::{escape_line, escape_text};

const MAX_LINE_CHARS: usize = 200;

/// Returns `message`, the first source line under `directory` that it or `stack` refers to, and the stack frames.
pub fn format_error(directory: &Path, message: &str, stack: Option<&str>) -> String {
    let frames = || stack.unwrap_or_default().lines().filter(|line| line.trim_start().starts_with("at "));
    let mut text = escape_text(message).into_owned();
    text.extend(frames().chain(message.lines()).find_map(|line| format_source_line(directory, line)));
    for frame in frames() {
        let _ = write!(text, "\n{}", escape_line(frame));
    }
    text
}

/// Returns the source line that `text` refers to with `path:line:column`.
pub fn format_source_line(directory: &Path, text: &str) -> Option<String> {
    let (path, line_number, column) =
        list_locations(text).find(|(path, ..)| is_plugin_source(directory, Path::new(path)))?;
    let source = std::fs::read_to_string(directory.join(path)).ok()?;
    let line = source.trim_start_matches('\u{feff}').lines().nth(line_number.checked_sub(1)?)?;
    let format_prefix =
        |count| escape_line(&line.chars().take(count).collect::<String>().replace('\t', "  ")).into_owned();
    let indent = format_prefix(column.saturating_sub(1).min(MAX_LINE_CHARS)).chars().count();
    let (path, line) = (escape_line(path), format_prefix(MAX_LINE_CHARS));
    Some(format!("\n  --> {path}:{line_number}:{column}\n{line_number:>5} | {line}\n      | {:indent$}^", ""))
}

/// Returns every `path:line:column` that `text` can be parsed as, since a path may contain spaces.
fn list_locations(text: &str) -> impl Iterator<Item = (&str, usize, usize)> {
    let text = &text[..text.floor_char_boundary(1024)];
    let starts = std::iter::once(0).chain(text.match_indices([' ', '(']).map(|(index, _)| index + 1));
    starts.filter_map(|start| {
        let mut parts = text[start..].trim_start_matches("file:///").split(':');
        let (path, line, column) = (parts.next()?, parts.next()?, parts.next()?);
        Some((
            path,
            line.parse().ok()?,
            column.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()?,
        ))
    })
}

/// A plugin can put any path in a stack, and only its own source files may be printed.
fn is_plugin_source(directory: &Path, path: &Path) -> bool {
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(name) if name != "node_modules"));
    is_plain && directory.join(path).canonicalize().is_ok_and(|real| real.starts_with(directory) && real.is_file())
}
