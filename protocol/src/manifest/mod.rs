//! `plugd.json`.

mod check;
mod metadata;
mod permissions;

use std::collections::BTreeMap;

pub use check::is_valid_id;
pub use metadata::Engines;
pub use permissions::{ProcessPermission, RequestedPermissions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const FILE_NAME: &str = "plugd.json";
pub const MAX_BYTES: usize = 1 << 20;

const NATIVE_MAIN: &str = "native plugins are not supported; use api.process.spawn";
const LEGACY_NATIVE: &str = "legacyNative is not supported: native providers are gone; \
    make main a JavaScript module that runs the program with api.process.spawn";

/// Describes a plugd plugin.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Lets an editor complete this file.
    #[serde(rename = "$schema", default)]
    pub schema: Option<String>,
    /// Up to 64 lowercase letters, digits, hyphens and dots.
    pub id: String,
    /// The name that users see.
    pub name: String,
    /// A semantic version such as 1.0.0.
    pub version: String,
    #[serde(default)]
    pub description: Option<String>,
    #[serde(default)]
    pub author: Option<String>,
    /// An SPDX expression such as MIT.
    #[serde(default)]
    pub license: Option<String>,
    /// An http or https URL.
    #[serde(default)]
    pub homepage: Option<String>,
    /// A PNG, SVG, WebP or JPEG file inside the plugin's directory.
    #[serde(default)]
    pub icon: Option<String>,
    /// The versions of plugd that can run the plugin.
    #[serde(default)]
    pub engines: Option<Engines>,
    /// The module that exports `activate(api)`, inside the plugin's directory.
    pub main: String,
    #[serde(default)]
    pub runtime: Runtime,
    #[serde(default)]
    pub activation: Activation,
    #[serde(default)]
    pub permissions: RequestedPermissions,
    /// Programs that ship with the plugin, by name and then by platform (such as `linux-x64`).
    #[serde(default)]
    pub binaries: BTreeMap<String, BTreeMap<String, Binary>>,
    /// A JSON Schema for each setting. One with `"secret": true` is never shown or logged.
    #[serde(default)]
    pub settings: BTreeMap<String, Map<String, Value>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// The web platform's globals, and the `worker` and `browser` export conditions.
    #[default]
    Web,
    /// Also Node's built-in modules and globals, with the `node` export condition. The sandbox is the same.
    Node,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Activation {
    /// Runs whenever it is enabled.
    #[default]
    Startup,
    /// Runs only while it is used.
    OnDemand,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binary {
    /// Inside the plugin's directory.
    pub path: String,
    pub sha256: String,
}

/// A manifest that cannot be used, with the fields that could still be read.
#[derive(Debug, Clone, Default, thiserror::Error)]
#[error("{message}")]
pub struct ManifestError {
    pub message: String,
    pub id: Option<String>,
    pub name: Option<String>,
    pub version: Option<String>,
}

impl Manifest {
    /// `file` is how messages name the manifest.
    pub fn parse(bytes: &[u8], file: &str) -> Result<Self, ManifestError> {
        let create_error = |message| ManifestError { message: format!("{file}: {message}"), ..Default::default() };
        if bytes.len() > MAX_BYTES {
            return Err(create_error("the file is larger than 1 MiB; keep data in other files".into()));
        }
        let text = str::from_utf8(bytes).map_err(|_| create_error("the file is not UTF-8; save it as UTF-8".into()))?;
        let text = text.trim_start_matches('\u{feff}');
        let fields: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
            create_error(format!("{error}; the file must be one JSON object, without comments or trailing commas"))
        })?;

        Self::from_fields(text, &fields, file).map_err(|message| {
            let field = |name| fields.get(name)?.as_str().filter(|text| check::is_label(text)).map(str::to_owned);
            let id = field("id").filter(|id| is_valid_id(id));
            ManifestError { message, id, name: field("name"), version: field("version") }
        })
    }

    fn from_fields(text: &str, fields: &Map<String, Value>, file: &str) -> Result<Self, String> {
        if fields.get("main").is_some_and(Value::is_array) {
            return Err(NATIVE_MAIN.into());
        }
        if fields.contains_key("legacyNative") {
            return Err(LEGACY_NATIVE.into());
        }
        let add_file_name = |message: String| format!("{file}: {}", crate::text::escape_line(&message));
        metadata::check_required_version(fields).map_err(add_file_name)?;
        let message = match serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)) {
            Ok(manifest) => match check::check_manifest(&manifest).and_then(|()| metadata::check_metadata(&manifest)) {
                Ok(()) => return Ok(manifest),
                Err(message) => message,
            },
            Err(error) => check::describe_parse_error(&error),
        };
        Err(add_file_name(message))
    }

    pub fn is_secret(&self, setting: &str) -> bool {
        self.settings.get(setting).and_then(|schema| schema.get("secret")) == Some(&Value::Bool(true))
    }
}

#[cfg(test)]
mod tests;
