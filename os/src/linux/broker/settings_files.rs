//! The settings files that tools search for in every ancestor of a project. A tool fails if it finds one that it cannot
//! read, as it would in most home directories.

use std::os::fd::OwnedFd;
use std::path::Path;

use nix::sys::stat::fstat;
use plugd_policy::credentials::{has_url_password, remove_credential_lines};
use plugd_policy::symlinks::resolve_user_symlinks;

use super::paths::{ResolvedPath, get_handle_path};
use crate::confine::SandboxPolicy;

/// Each may have one of [`EXTENSIONS`].
const SETTINGS_NAMES: &[&str] = &[
    ".browserslistrc",
    ".clang-format",
    ".clang-tidy",
    ".editorconfig",
    ".eslintrc",
    ".gitignore",
    ".node-version",
    ".nvmrc",
    ".prettierrc",
    ".python-version",
    ".ruby-version",
    ".ruff",
    ".rustfmt",
    ".tool-versions",
    "ruff",
    "rust-toolchain",
    "rustfmt",
];
const EXTENSIONS: &[&str] = &[".json", ".toml", ".yaml", ".yml"];
/// Tools read these to find the root of a monorepo.
const MANIFEST_NAMES: &[&str] = &["Cargo.toml", "go.work", "package.json", "pyproject.toml", "tsconfig.json"];
const MAX_FILE_BYTES: i64 = 1 << 20;

/// Returns the content that the program sees, if `path` is a settings file above a workspace directory. `handle` is
/// the regular file at `path`.
pub(super) fn read_settings_file(path: &ResolvedPath, handle: &OwnedFd, policy: &SandboxPolicy) -> Option<String> {
    let (parent, name) = (path.lexical_path.parent()?, path.lexical_path.file_name()?.to_str()?);
    let stem = EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name);
    let is_cargo_configuration = stem == "config" && parent.ends_with(".cargo");
    let ancestor = if is_cargo_configuration { parent.parent()? } else { parent };
    // With a write grant, the program could give any file such a name.
    let is_writable =
        |path: &Path| policy.writable_directories.iter().any(|directory| path.starts_with(&directory.path));
    if !policy.workspace_directories.iter().any(|directory| directory.starts_with(ancestor))
        || is_writable(&path.lexical_path)
        || is_writable(&path.real_path)
        || resolve_user_symlinks(&path.lexical_path)? != path.real_path
        || fstat(handle).ok()?.st_size > MAX_FILE_BYTES
    {
        return None;
    }
    let read_content = || std::fs::read_to_string(get_handle_path(handle)).ok();
    if is_cargo_configuration {
        Some(remove_credential_lines(&read_content()?))
    } else if SETTINGS_NAMES.contains(&stem) || MANIFEST_NAMES.contains(&name) {
        read_content().filter(|content| !content.lines().any(has_url_password))
    } else {
        // It contains little but registries and their tokens.
        (stem == ".yarnrc").then(String::new)
    }
}
