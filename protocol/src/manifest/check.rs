//! The rules that a manifest's types cannot express. Each message names the field and the remedy.

use std::net::Ipv6Addr;
use std::path::{Component, Path};

use serde_json::Value;

use super::{Manifest, RequestedPermissions};
use crate::permission::{Permission, parse_setting_scope};
use crate::text::is_control_or_bidi;

const MAX_SCOPES: usize = 256;
const LABEL_RULE: &str = "use a short text without control or direction characters";
const RELATIVE_PATH_RULE: &str = "use a relative path inside the plugin's directory";

pub fn is_valid_id(id: &str) -> bool {
    let is_alphanumeric = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    let is_part = |part: &str| {
        part.starts_with(is_alphanumeric)
            && part.chars().all(|character| is_alphanumeric(character) || character == '-')
    };
    id.len() <= 64 && id.split('.').all(is_part)
}

pub(super) fn is_label(text: &str) -> bool {
    !text.trim().is_empty() && text.len() <= 1024 && !text.contains(is_control_or_bidi)
}

pub(super) fn describe_parse_error(error: &serde_path_to_error::Error<serde_json::Error>) -> String {
    let cause = error.inner().to_string();
    let remedy = match () {
        () if cause.starts_with("missing field") => "add it",
        () if cause.starts_with("unknown field") => "remove it or correct its spelling",
        () if cause.starts_with("duplicate field") => "keep only one",
        () => "change it to what is expected",
    };
    format!("{error}; {remedy}")
}

pub(super) fn check_manifest(manifest: &Manifest) -> Result<(), String> {
    let id_rule = "use up to 64 lowercase letters, digits, hyphens and dots, beginning with a letter or digit";
    check_field("id", &manifest.id, is_valid_id, id_rule)?;
    check_field("name", &manifest.name, is_label, LABEL_RULE)?;
    check_field(
        "version",
        &manifest.version,
        |text| semver::Version::parse(text).is_ok(),
        "use a version such as 1.0.0",
    )?;
    check_field("main", &manifest.main, is_contained_path, RELATIVE_PATH_RULE)?;
    if let Some(description) = manifest.description.as_deref().filter(|text| !text.is_empty()) {
        check_field("description", description, is_label, LABEL_RULE)?;
    }
    for (name, platforms) in &manifest.binaries {
        check_field("binaries", name, is_program_name, "name it without a slash")?;
        for (platform, binary) in platforms {
            let field = format!("binaries.{name}.{platform}");
            check_field(&format!("{field}.path"), &binary.path, is_contained_path, RELATIVE_PATH_RULE)?;
            let is_checksum = |text: &str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
            check_field(
                &format!("{field}.sha256"),
                &binary.sha256,
                is_checksum,
                "use the 64 digits that sha256sum prints",
            )?;
        }
    }
    for (name, schema) in &manifest.settings {
        check_field("settings", name, is_label, LABEL_RULE)?;
        if schema.get("secret").is_some_and(|secret| !secret.is_boolean()) {
            return Err(format!("settings.{name}.secret: use true or false, without quotes"));
        }
    }
    for name in manifest.permissions.net.iter().filter_map(|scope| parse_setting_scope(scope)) {
        let remedy = "after \"setting:\", name one of the manifest's settings";
        check_field("permissions.net", name, |name| manifest.settings.contains_key(name), remedy)?;
    }
    check_permissions(&manifest.permissions)
}

fn check_permissions(requested: &RequestedPermissions) -> Result<(), String> {
    let check_each = |field: &str, scopes: &[String], is_valid: fn(&str) -> bool, remedy: &str| {
        let field = format!("permissions.{field}");
        if scopes.len() > MAX_SCOPES {
            return Err(format!("{field}: list at most {MAX_SCOPES} entries"));
        }
        scopes.iter().try_for_each(|scope| {
            check_field(&field, scope, is_label, LABEL_RULE)?;
            check_field(&field, scope, is_valid, remedy)
        })
    };
    let directory_rule = r#"use "data", "workspace", or a directory that begins with / or ~/ and has no .."#;
    let host_rule = r#"use "host", "*.host", "host:port", "setting:NAME" or "child", with no scheme or path"#;
    check_each(
        "process.programs",
        &requested.process.programs,
        is_program_name,
        "use a name; a path needs process.any",
    )?;
    check_each(
        "process.env",
        &requested.process.env,
        is_variable_name,
        "use a variable's name, of letters, digits and _",
    )?;
    check_each("fs.read", &requested.fs_read, is_directory_scope, directory_rule)?;
    let write_rule = directory_rule.replacen(',', r#", "git","#, 1);
    check_each("fs.write", &requested.fs_write, |scope| scope == "git" || is_directory_scope(scope), &write_rule)?;
    check_each("net", &requested.net, |scope| parse_setting_scope(scope).is_some() || is_host_scope(scope), host_rule)?;

    for (name, value) in &requested.app {
        let is_app_permission = |name: &str| name.starts_with(Permission::APP_PREFIX) && is_label(name);
        let known = "use process, process.any, native.binaries, fs.read, fs.write, net, hooks, hooks.modify, \
            hooks.tools, hooks.environment, tools.offer, tools.call, or one of the app's, which begin with \"app.\"";
        check_field("permissions", name, is_app_permission, known)?;
        if !matches!(value, Value::Bool(_)) {
            return Err(format!("permissions.{name}: use true or false"));
        }
    }
    Ok(())
}

pub(super) fn check_field(
    field: &str,
    value: &str,
    is_valid: impl Fn(&str) -> bool,
    remedy: &str,
) -> Result<(), String> {
    if is_valid(value) { Ok(()) } else { Err(format!("{field}: \"{value:.200}\" is not allowed; {remedy}")) }
}

pub(super) fn is_contained_path(path: &str) -> bool {
    is_label(path) && Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn is_program_name(name: &str) -> bool {
    is_label(name) && !name.contains('/') && name != "." && name != ".."
}

fn is_variable_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_directory_scope(scope: &str) -> bool {
    let is_absolute = scope.starts_with('/') || scope.starts_with("~/");
    matches!(scope, "data" | "workspace") || is_absolute && scope.split('/').all(|part| part != "..")
}

fn is_host_scope(scope: &str) -> bool {
    let host = match scope.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => scope,
    };
    if let Some(address) = host.strip_circumfix('[', ']') {
        return address.parse::<Ipv6Addr>().is_ok();
    }
    let is_name_part =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    host.trim_prefix("*.").split('.').all(is_name_part)
}
