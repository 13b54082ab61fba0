//! The fields that describe a plugin to users, and the plugd version that it needs.

use std::path::Path;

use schemars::JsonSchema;
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Manifest;
use super::check::{check_field, is_contained_path, is_label};
use crate::VERSION;

const ICON_EXTENSIONS: [&str; 5] = ["png", "svg", "webp", "jpg", "jpeg"];

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Engines {
    /// A range of versions such as `>=0.2`, `^1.2` or `>=1.2 <2`. A plain version is a minimum.
    pub plugd: String,
}

/// Runs on the unvalidated fields, since a manifest for a later plugd may have some that this one does not know.
pub(super) fn check_required_version(fields: &Map<String, Value>) -> Result<(), String> {
    let Some(range) = fields.get("engines").and_then(|engines| engines["plugd"].as_str()) else { return Ok(()) };
    check_field("engines.plugd", range, |range| parse_range(range).is_some(), "use a range such as >=0.2")?;
    let version = Version::parse(VERSION).expect("Cargo validates the version");
    // A pre-release of plugd counts as its release.
    let version = Version::new(version.major, version.minor, version.patch);
    if parse_range(range).into_iter().flatten().any(|alternative| alternative.matches(&version)) {
        return Ok(());
    }
    Err(format!("engines.plugd: the plugin needs plugd {range}, and this is {VERSION}; upgrade plugd or the plugin"))
}

pub(super) fn check_metadata(manifest: &Manifest) -> Result<(), String> {
    let label_rule = "use a short text without control or direction characters";
    let fields = [
        ("author", &manifest.author, is_label as fn(&str) -> bool, label_rule),
        ("license", &manifest.license, is_label, label_rule),
        ("homepage", &manifest.homepage, is_web_url, "use a URL that begins with https:// or http://"),
        ("icon", &manifest.icon, is_icon_path, "use the relative path of a PNG, SVG, WebP or JPEG file in the plugin"),
    ];
    for (name, value, is_valid, remedy) in fields {
        value.iter().try_for_each(|value| check_field(name, value, is_valid, remedy))?;
    }
    Ok(())
}

/// Accepts npm's syntax, in which `||` separates alternatives and spaces separate comparators, and Cargo's commas.
fn parse_range(range: &str) -> Option<Vec<VersionReq>> {
    let parse_alternative = |text: &str| {
        if let Ok(version) = Version::parse(text.trim()) {
            return VersionReq::parse(&format!(">={version}")).ok();
        }
        let mut comparators = String::new();
        for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
            if comparators.ends_with(|last: char| !"<>=^~".contains(last)) {
                comparators.push(',');
            }
            comparators.push_str(word);
        }
        VersionReq::parse(&comparators).ok()
    };
    range.split("||").map(parse_alternative).collect()
}

fn is_web_url(text: &str) -> bool {
    let rest = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    is_label(text) && rest.is_some_and(|rest| !rest.is_empty() && !rest.contains(char::is_whitespace))
}

fn is_icon_path(text: &str) -> bool {
    let extension = Path::new(text).extension().unwrap_or_default();
    is_contained_path(text) && ICON_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}
