//! Recognizes credentials among files that a confined program reads without a grant of their own.

use std::ffi::OsStr;

const NAME_PREFIXES: &[&str] = &[".env", "credentials", "id_dsa", "id_ecdsa", "id_ed25519", "id_rsa", "secrets"];
const NAME_SUFFIXES: &[&str] = &[".jks", ".key", ".p12", ".pem", ".pfx", ".tfstate", ".tfvars", "credentials"];
const NAMES: &[&str] = &[
    ".aws",
    ".docker",
    ".gnupg",
    ".kube",
    ".mcp.json",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".secrets",
    ".ssh",
    ".yarnrc.yml",
    "auth.json",
    "npmrc",
    "pip.conf",
    "settings.local.json",
    "token",
];
const SOURCE_SUFFIXES: &[&str] = &[".c", ".example", ".go", ".h", ".js", ".md", ".py", ".rs", ".ts"];
const KEYWORDS: &[&str] = &["_auth", "key", "password", "secret", "token"];

/// Whether a file or directory with this `name` conventionally contains credentials.
pub fn is_credential_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    let ends_with_any = |suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    NAMES.contains(&name.as_str())
        || ends_with_any(NAME_SUFFIXES)
        || NAME_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) && !ends_with_any(SOURCE_SUFFIXES)
}

/// Whether a `line` of a configuration file names a credential, or has a URL with a password.
pub fn mentions_credential(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    KEYWORDS.iter().any(|keyword| line.contains(keyword)) || has_url_password(&line)
}

pub fn has_url_password(line: &str) -> bool {
    let has_password =
        |url: &str| url.split_once('@').is_some_and(|(user_information, _)| user_information.contains(':'));
    line.split("://").skip(1).any(has_password)
}

/// Returns the TOML `content` without the lines that mention a credential. Table headers are kept.
pub fn remove_credential_lines(content: &str) -> String {
    content.split_inclusive('\n').filter(|line| line.starts_with('[') || !mentions_credential(line)).collect()
}
