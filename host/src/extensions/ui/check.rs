//! Validates a plugin's component tree before it is sent to a client.

use std::fmt::Display;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use plugd_protocol::ui::Component;
use plugd_protocol::{ErrorCode, Json, RpcError};
use serde::Deserialize;
use serde_json::Value;

use super::link::is_allowed_link;
use super::markdown::parse_markdown;
use crate::Result;

const MAX_TREE_MIB: usize = 8;
const MAX_DEPTH: usize = 32;
const MAX_COMPONENTS: usize = 50_000;
const MAX_LOCATED_BYTES: usize = 128 << 10;
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Returns the tree with its `markdown` components expanded.
pub fn check_tree(tree: &Json) -> Result<Component> {
    if tree.text().len() > MAX_TREE_MIB << 20 {
        return Err(create_limit_error(format_args!("is larger than {MAX_TREE_MIB} MiB")));
    }
    let mut tree = serde_json::from_str(tree.text())
        .map_err(|error| create_invalid_error(locate_error(tree).unwrap_or(error.to_string())))?;
    check_component(&mut tree, MAX_DEPTH, &mut 0)?;
    Ok(tree)
}

/// Returns the error with the path of the invalid component, which serde omits. It parses each level again, so it
/// returns `None` for a tree above `MAX_LOCATED_BYTES`.
fn locate_error(tree: &Json) -> Option<String> {
    let tree: Value = Some(tree).filter(|tree| tree.text().len() <= MAX_LOCATED_BYTES)?.parse().ok()?;
    let (path, cause) = find_first_error(&tree, "tree".into())?;
    Some(format!("at {path}, {cause}"))
}

fn find_first_error(component: &Value, path: String) -> Option<(String, String)> {
    let error = Component::deserialize(component).err()?;
    if !component.is_object() {
        return Some((path, r#"there must be a component, such as {"type": "text", "text": "…"}"#.into()));
    }
    let find_in_list = |list: &Value, path: String| {
        let mut children = list.as_array()?.iter().enumerate();
        children.find_map(|(index, child)| find_first_error(child, format!("{path}[{index}]")))
    };
    let mut rows = component["rows"].as_array().into_iter().flatten().enumerate();
    let inner = ["children", "items"].iter().find_map(|name| find_in_list(&component[name], format!("{path}.{name}")));
    let inner = inner.or_else(|| rows.find_map(|(index, row)| find_in_list(row, format!("{path}.rows[{index}]"))));
    inner.or(Some((path, error.to_string())))
}

fn check_component(component: &mut Component, remaining_depth: usize, component_count: &mut usize) -> Result<()> {
    *component_count += 1;
    if *component_count > MAX_COMPONENTS {
        return Err(create_limit_error(format_args!("has more than {MAX_COMPONENTS} components")));
    }
    if remaining_depth == 0 {
        return Err(create_limit_error(format_args!("nests deeper than {MAX_DEPTH}")));
    }
    check_fields(component)?;
    let mut check_children = |children: &mut Vec<Component>| {
        children.iter_mut().try_for_each(|child| check_component(child, remaining_depth - 1, component_count))
    };
    match component {
        Component::Markdown { text } => {
            *component = parse_markdown(text);
            // The parser limits the depth of the result. Its components still count towards `MAX_COMPONENTS`.
            check_component(component, MAX_DEPTH, component_count)
        }
        Component::Stack { children }
        | Component::Row { children }
        | Component::Paragraph { children }
        | Component::Heading { children, .. }
        | Component::Quote { children }
        | Component::Link { children, .. }
        | Component::Form { children, .. }
        | Component::List { items: children, .. } => check_children(children),
        Component::Table { rows, .. } => rows.iter_mut().try_for_each(check_children),
        _ => Ok(()),
    }
}

fn check_fields(component: &Component) -> Result<()> {
    let reason = match component {
        Component::Link { url, .. } if !is_allowed_link(url) => {
            "a link's url must begin with http://, https:// or mailto:"
        }
        Component::Heading { level, .. } if !(1..=6).contains(level) => "a heading's level must be from 1 to 6",
        Component::Progress { value: Some(value), .. } if !(0.0..=1.0).contains(value) => {
            "a progress value must be from 0 to 1"
        }
        Component::Table { columns, rows }
            if columns.is_empty() || rows.iter().any(|row| row.len() != columns.len()) =>
        {
            "a table must have columns, and one cell for each in every row"
        }
        Component::Image { mime_type, .. } if !IMAGE_TYPES.contains(&mime_type.as_str()) => {
            "an image's mimeType must be image/png, image/jpeg, image/gif or image/webp"
        }
        Component::Image { data, .. } if STANDARD.decode(data).is_err() => "an image's data must be base64",
        _ => return Ok(()),
    };
    Err(create_invalid_error(reason))
}

fn create_invalid_error(reason: impl Display) -> RpcError {
    RpcError::new(ErrorCode::PluginError, format_args!("the component tree is not valid: {reason}"))
}

fn create_limit_error(reason: impl Display) -> RpcError {
    RpcError::new(ErrorCode::LimitExceeded, format_args!("the component tree {reason}; show less at a time"))
}
