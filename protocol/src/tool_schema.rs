//! Rewrites a tool's JSON Schema into the subset that agents and model APIs accept.
//!
//! Several agents discard a server's whole tool list because of one schema that is valid but unusual. The result
//! accepts at least the same values, and the plugin's helper still checks each call against the original.

use serde_json::{Map, Value, json};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

pub fn normalize_tool_schema(mut schema: Map<String, Value>) -> Map<String, Value> {
    // Model APIs refuse a combinator at the top level, so only the properties of its branches are kept.
    for branch in COMBINATORS.iter().filter_map(|name| schema.remove(*name)).flat_map(into_list).collect::<Vec<_>>() {
        for (name, property) in branch.get("properties").and_then(Value::as_object).into_iter().flatten() {
            let Some(properties) = schema.entry("properties").or_insert_with(|| json!({})).as_object_mut() else {
                break;
            };
            match properties.get_mut(name) {
                Some(existing) if existing != property => match existing.get_mut("anyOf").and_then(Value::as_array_mut)
                {
                    Some(alternatives) => alternatives.push(property.clone()),
                    None => *existing = json!({"anyOf": [existing.take(), property]}),
                },
                Some(_) => {}
                None => drop(properties.insert(name.clone(), property.clone())),
            }
        }
    }
    schema.insert("type".into(), "object".into());
    normalize_subschemas(&mut schema);
    schema
}

fn into_list(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { Vec::new() }
}

fn normalize_subschemas(schema: &mut Map<String, Value>) {
    if schema.get("type").is_some_and(|name| name == "array") {
        schema.entry("items").or_insert_with(|| json!({}));
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(schemas)) => {
                schemas.values_mut().for_each(normalize_subschema);
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems" | "items", Value::Array(schemas)) => {
                schemas.iter_mut().for_each(normalize_subschema);
            }
            ("items" | "not", schema) => normalize_subschema(schema),
            // A boolean is the usual value here, and every agent accepts it.
            ("additionalProperties", Value::Object(schema)) => normalize_subschemas(schema),
            _ => {}
        }
    }
}

fn normalize_subschema(schema: &mut Value) {
    match schema {
        Value::Bool(true) => *schema = json!({}),
        Value::Bool(false) => *schema = json!({"not": {}}),
        Value::Object(schema) => normalize_subschemas(schema),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_normalized(schema: Value, expected: Value) {
        assert_eq!(Value::Object(normalize_tool_schema(serde_json::from_value(schema).unwrap())), expected);
    }

    #[test]
    fn boolean_schemas_become_objects_and_boolean_values_stay() {
        let flag = json!({"type": "boolean", "default": true, "enum": [true]});
        assert_normalized(
            json!({"additionalProperties": false, "properties": {
                "value": true, "never": false, "flag": flag, "list": {"type": "array"},
                "nested": {"anyOf": [true, {"type": "array", "items": true}]},
            }}),
            json!({"type": "object", "additionalProperties": false, "properties": {
                "value": {}, "never": {"not": {}}, "flag": flag, "list": {"type": "array", "items": {}},
                "nested": {"anyOf": [{}, {"type": "array", "items": {}}]},
            }}),
        );
    }

    #[test]
    fn a_top_level_union_keeps_the_properties_of_every_branch() {
        let branch = |kind: &str| json!({"properties": {"kind": {"const": kind}, kind: {"type": "string"}}});
        assert_normalized(
            json!({"oneOf": [branch("a"), branch("b")]}),
            json!({"type": "object", "properties": {
                "kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}, "a": {"type": "string"}, "b": {"type": "string"},
            }}),
        );
    }
}
