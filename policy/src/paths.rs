//! Path resolution that also works for paths that do not exist yet.

use std::path::{Component, Path, PathBuf};

/// The kernel's limit on symlinks in one lookup.
pub const MAX_SYMLINKS: usize = 40;

/// Resolves a relative `path` against `base` and expands `~`, then applies [`normalize`].
pub fn to_absolute(path: &str, base: &Path) -> PathBuf {
    let in_home = Path::new(path).strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    normalize(&in_home.unwrap_or_else(|| base.join(path)))
}

/// Removes `.` and `..` lexically, without reading the file system.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        push_component(&mut normalized, component);
    }
    normalized
}

/// Follows every symlink, including a dangling one. Returns `None` for a loop. Blocks.
pub fn resolve_symlinks(path: &Path) -> Option<PathBuf> {
    follow_symlinks(path, &mut Vec::new())
}

/// Returns every symlink that resolving `path` follows, then the real path. Replacing any of them changes what `path`
/// refers to. Blocks.
pub fn list_symlink_chain(path: &Path) -> Vec<PathBuf> {
    let mut chain = Vec::new();
    let real_path = follow_symlinks(path, &mut chain);
    chain.extend(real_path);
    chain
}

pub(crate) fn follow_symlinks(path: &Path, symlinks: &mut Vec<PathBuf>) -> Option<PathBuf> {
    let mut real_path = PathBuf::new();
    for component in path.components() {
        push_component(&mut real_path, component);
        if let (Component::Normal(_), Ok(target)) = (component, real_path.read_link()) {
            symlinks.push(real_path.clone());
            if symlinks.len() > MAX_SYMLINKS {
                return None;
            }
            real_path = follow_symlinks(&real_path.parent()?.join(target), symlinks)?;
        } else if cfg!(target_os = "macos") {
            // File names are case-insensitive on macOS, so only the case stored on disk can be compared.
            real_path = real_path.canonicalize().unwrap_or(real_path);
        }
    }
    Some(real_path)
}

fn push_component(path: &mut PathBuf, component: Component<'_>) {
    match component {
        Component::ParentDir => drop(path.pop()),
        Component::CurDir => {}
        component => path.push(component),
    }
}
