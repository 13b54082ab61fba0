//! JSON that is passed on without being parsed.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{ErrorCode, RpcError};

/// Parsed, a small value takes dozens of times the memory of its text, so a limit on bytes does not bound them.
pub const MAX_VALUES: usize = 500_000;

/// Any JSON value, kept as its text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(pub Box<RawValue>);

impl Json {
    /// # Panics
    /// If `value` has a map whose keys are not strings, or a path that is not UTF-8.
    pub fn from_value(value: &impl Serialize) -> Self {
        Self(serde_json::value::to_raw_value(value).expect("wire types serialize"))
    }

    /// For an optional field in which `null` is a value like any other.
    pub fn deserialize_nullable<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        Self::deserialize(deserializer).map(Some)
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// For a plugin's response that the host will parse. See [`count_values`].
    pub fn check_value_count(&self) -> Result<&Self, RpcError> {
        count_values(self.text()).map(|_| self)
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, RpcError> {
        parse(self.text())
    }
}

impl JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        true.into()
    }
}

/// Parses parameters, with an error that names the invalid field.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, RpcError> {
    // Tracking the path costs time, so it is done only on a second pass over input that failed.
    serde_json::from_str(text).map_err(|error| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
            Err(located) => RpcError::invalid_params(located),
            Ok(_) => RpcError::invalid_params(error),
        }
    })
}

/// Like [`parse`], for parameters that are already a value.
pub fn parse_value<T: serde::de::DeserializeOwned>(value: &serde_json::Value) -> Result<T, RpcError> {
    serde_path_to_error::deserialize(value).map_err(RpcError::invalid_params)
}

/// Counts the items of arrays and objects in a plugin's JSON that is about to be parsed, and refuses too many.
pub fn count_values(json: &str) -> Result<usize, RpcError> {
    let (json, mut count, mut offset) = (json.as_bytes(), 0, 0);
    while let Some(&byte) = json.get(offset) {
        offset += 1;
        match byte {
            b'[' | b'{' | b',' if count == MAX_VALUES => return Err(too_many_values()),
            b'[' | b'{' | b',' => count += 1,
            b'"' => offset = find_string_end(json, offset),
            _ => {}
        }
    }
    Ok(count)
}

pub fn too_many_values() -> RpcError {
    RpcError::new(
        ErrorCode::LimitExceeded,
        format_args!("a message contains more than {MAX_VALUES} values; send long data as text"),
    )
}

/// Whether arrays and objects in `json` nest deeper than `limit`.
pub fn nests_deeper_than(json: &[u8], limit: usize) -> bool {
    if json.len() <= limit {
        return false;
    }
    let (mut depth, mut offset) = (0_usize, 0);
    while let Some(&byte) = json.get(offset) {
        offset += 1;
        match byte {
            b'[' | b'{' if depth == limit => return true,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => offset = find_string_end(json, offset),
            _ => {}
        }
    }
    false
}

fn find_string_end(json: &[u8], mut offset: usize) -> usize {
    while let Some(found) = json.get(offset..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        offset += found + 1;
        if json[offset - 1] == b'"' {
            return offset;
        }
        offset += 1;
    }
    json.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_counts_brackets_outside_strings_only() {
        assert!(!nests_deeper_than(br#"[[1],{"a":2}]"#, 2));
        assert!(nests_deeper_than(br#"[{"a":[]}]"#, 2));
        assert!(!nests_deeper_than(br#"["[[[\"[[[", "\\"]"#, 1));
        assert!(nests_deeper_than(br#"["\\", []]"#, 1));
    }
}
