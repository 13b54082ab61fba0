//! Protected paths: files that git, a shell, an editor or an agent executes without asking. No grant can write them.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::git;
use crate::paths::list_symlink_chain;

const MANIFEST_NAME: &str = "plugd.json";
/// Protected at any depth, ignoring ASCII case.
const AUTO_EXECUTED_NAMES: &[&str] = &[
    MANIFEST_NAME,
    // git
    ".git",
    ".gitconfig",
    ".githooks",
    ".husky",
    // Shells
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".bashrc.d",
    ".cshrc",
    ".envrc",
    ".kshrc",
    ".login",
    ".oh-my-zsh",
    ".pam_environment",
    ".profile",
    ".ssh",
    ".tcshrc",
    ".xinitrc",
    ".xprofile",
    ".zlogin",
    ".zlogout",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    #[cfg(target_os = "macos")]
    "LaunchAgents",
    // Agents and editors
    ".agents",
    ".claude",
    ".claude.json",
    ".codex",
    ".copilot",
    ".cursor",
    ".gemini",
    ".kimi",
    ".kimi-code",
    ".mcp.json",
    ".opencode",
    ".vscode",
    "opencode.json",
    "opencode.jsonc",
];
/// Directories that are protected although their parent is not.
const NESTED_HOOK_DIRECTORIES: &[&str] = &[".git/hooks", ".github/hooks"];

/// Returns the paths that the entries of `directory` make protected: the targets of protected symlinks, the git
/// directory that a `.git` file names, `HEAD` beside `.git`, and `directory` itself if it is a plugin.
/// Blocks.
pub fn list_protected_by_directory(directory: &Path) -> Vec<PathBuf> {
    let mut protected_paths = Vec::new();
    let entry_names = list_small_directory(directory);
    let may_exist = |name: &&&str| {
        let first_name = name.split('/').next().unwrap_or(name);
        entry_names.as_ref().is_none_or(|names| names.iter().any(|entry| entry.eq_ignore_ascii_case(first_name)))
    };
    for name in AUTO_EXECUTED_NAMES.iter().chain(NESTED_HOOK_DIRECTORIES).filter(may_exist) {
        let path = directory.join(name);
        // A path that does not exist yet is denied by its name.
        let Ok(metadata) = path.symlink_metadata() else { continue };
        protected_paths.extend(list_with_symlink_targets(&path));
        match *name {
            MANIFEST_NAME => protected_paths.push(directory.to_owned()),
            ".git" => {
                protected_paths.extend(metadata.is_file().then(|| git::read_git_file(&path)).flatten());
                // Once `.git` is damaged, git takes a directory with this file for a bare repository, and reads its `config`.
                protected_paths.push(directory.join("HEAD"));
            }
            _ => {}
        }
    }
    protected_paths
}

/// Returns the names in `directory`, if listing it is faster than looking up each protected name.
fn list_small_directory(directory: &Path) -> Option<Vec<OsString>> {
    const MAX_DIRECTORY_BYTES: u64 = 4096;
    directory.metadata().ok().filter(|metadata| metadata.len() <= MAX_DIRECTORY_BYTES)?;
    directory.read_dir().ok()?.map(|entry| Some(entry.ok()?.file_name())).collect()
}

/// Returns the symlink chains of `path` and of the symlinks directly in it, since users keep such files in a dotfiles
/// repository and link to them. Blocks.
pub fn list_with_symlink_targets(path: &Path) -> Vec<PathBuf> {
    list_symlinks(path).chain([path.to_owned()]).flat_map(|link| list_symlink_chain(&link)).collect()
}

/// Returns the symlinks directly in `directory`. Blocks.
pub fn list_symlinks(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink())).map(|entry| entry.path())
}

/// Whether any entry below `directory` has a protected name. Symlinks are not followed. Blocks.
pub fn contains_protected_entry(directory: &Path) -> io::Result<bool> {
    for entry in WalkDir::new(directory).follow_root_links(false).min_depth(1) {
        let entry = entry?;
        let parent_name = entry.path().parent().and_then(Path::file_name).unwrap_or_default();
        if is_protected_name(entry.file_name()) || is_github_hooks(parent_name, Some(entry.file_name())) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn is_protected_name(name: &OsStr) -> bool {
    AUTO_EXECUTED_NAMES.iter().any(|protected| name.eq_ignore_ascii_case(protected))
}

pub(crate) fn has_protected_component(path: &Path) -> bool {
    let next_names = path.iter().skip(1).map(Some).chain([None]);
    path.iter()
        .zip(next_names)
        .any(|(name, next)| is_protected_name(name) && !is_agent_worktree(name, next) || is_github_hooks(name, next))
}

pub(crate) fn is_github_hooks(name: &OsStr, next_name: Option<&OsStr>) -> bool {
    name.eq_ignore_ascii_case(".github") && next_name.is_some_and(|next| next.eq_ignore_ascii_case("hooks"))
}

/// Agents keep checkouts of the user's projects inside their configuration directory.
pub(crate) fn is_agent_worktree(name: &OsStr, next_name: Option<&OsStr>) -> bool {
    [".claude", ".codex", ".cursor"].iter().any(|agent| name == *agent)
        && next_name.is_some_and(|next| next == "worktrees")
}
