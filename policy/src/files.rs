//! Decides which files a plugin may read and write. All paths are real: the caller has resolved their symlinks.

#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::git;
use crate::protected::{has_protected_component, is_agent_worktree, is_github_hooks, is_protected_name};
use crate::symlinks::is_unmarked_name;

/// One directory that a granted scope resolves to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrantedDirectory {
    /// Need not exist.
    pub path: PathBuf,
    pub kind: DirectoryKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DirectoryKind {
    /// A workspace directory, or one that the manifest names.
    General,
    /// The plugin's data directory, which is inside the daemon's.
    Data,
    /// A git directory, in which only objects, refs, logs and the index are writable.
    Git,
}

/// The paths that no grant covers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exclusions {
    /// Neither readable nor writable: the daemon's files, including the data of every plugin.
    pub private_paths: Vec<PathBuf>,
    /// Not writable, because their content is executed.
    pub write_denied_paths: Vec<PathBuf>,
    /// The directories that the scopes of any plugin name. A symlink at or above one would redirect its grant.
    pub scope_paths: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    /// No granted directory contains the path.
    NotGranted,
    /// A granted directory contains the path, but it is excluded.
    Protected,
}

/// A path that passed a check: a granted directory, and a relative path without `..`.
#[derive(Debug)]
pub struct CheckedPath {
    directory: PathBuf,
    relative_path: PathBuf,
    kind: DirectoryKind,
}

#[derive(Debug)]
pub struct Readable(CheckedPath);

#[derive(Debug)]
pub struct Writable(CheckedPath);

/// May be removed recursively, unless [`Removable::is_protected_name`] is true for an entry at any depth.
#[derive(Debug)]
pub struct Removable(CheckedPath);

impl Exclusions {
    pub fn check_read(&self, directories: &[GrantedDirectory], path: &Path) -> Result<Readable, Denial> {
        self.check(directories, path, |_, _| true).map(Readable)
    }

    /// For creating or modifying a regular file, creating an empty directory, and changing metadata.
    pub fn check_write(&self, directories: &[GrantedDirectory], path: &Path) -> Result<Writable, Denial> {
        self.check(directories, path, |directory, relative| self.is_writable(directory, path, relative)).map(Writable)
    }

    /// The last component of `path` may be a symlink. A granted directory itself cannot be removed.
    pub fn check_remove(&self, directories: &[GrantedDirectory], path: &Path) -> Result<Removable, Denial> {
        let is_removable = |directory: &GrantedDirectory, relative: &Path| {
            !relative.as_os_str().is_empty()
                && (directory.kind == DirectoryKind::Data
                    || self.is_writable(directory, path, relative) && !self.contains_excluded_path(path))
        };
        self.check(directories, path, is_removable).map(Removable)
    }

    /// For creating a symlink at `path`, or moving a symlink or a directory there. Both also determine the content of
    /// every path below `path`. The caller checks the entries of a moved directory.
    pub fn check_replace(&self, directories: &[GrantedDirectory], path: &Path) -> Result<Writable, Denial> {
        let is_replaceable = |directory: &GrantedDirectory, relative: &Path| {
            directory.kind != DirectoryKind::Git
                && relative.file_name().is_some_and(|name| !is_github_hooks(name, Some("hooks".as_ref())))
                && self.is_writable(directory, path, relative)
                && !self.contains_excluded_path(path)
                && !self.scope_paths.iter().any(|scope| scope.starts_with(path))
        };
        self.check(directories, path, is_replaceable).map(Writable)
    }

    /// Granted directories can overlap, so any one that contains `path` and satisfies `is_allowed` is enough.
    fn check(
        &self,
        directories: &[GrantedDirectory],
        path: &Path,
        is_allowed: impl Fn(&GrantedDirectory, &Path) -> bool,
    ) -> Result<CheckedPath, Denial> {
        let is_private = self.private_paths.iter().any(|private| path.starts_with(private));
        let is_reserved = path.file_name().is_some_and(is_unmarked_name);
        let mut denial = Denial::NotGranted;
        for directory in directories {
            let Ok(relative_path) = path.strip_prefix(&directory.path) else { continue };
            if relative_path.iter().any(|name| name == "..") {
                continue;
            }
            if !is_reserved
                && (directory.kind == DirectoryKind::Data || !is_private)
                && is_allowed(directory, relative_path)
            {
                let GrantedDirectory { path: directory, kind } = directory.clone();
                return Ok(CheckedPath { directory, relative_path: relative_path.to_owned(), kind });
            }
            denial = Denial::Protected;
        }
        Err(denial)
    }

    fn is_writable(&self, directory: &GrantedDirectory, path: &Path, relative_path: &Path) -> bool {
        let has_allowed_name = match directory.kind {
            DirectoryKind::General => !has_protected_component(path),
            DirectoryKind::Data => !has_protected_component(relative_path),
            DirectoryKind::Git => git::is_data_path(relative_path),
        };
        // The data and git scopes are exceptions to the protection of the directories that contain them.
        let applies = |denied: &&PathBuf| match directory.kind {
            DirectoryKind::General => true,
            DirectoryKind::Data => denied.starts_with(&directory.path),
            DirectoryKind::Git => denied.starts_with(&directory.path) && **denied != directory.path,
        };
        has_allowed_name && !self.write_denied_paths.iter().filter(applies).any(|denied| is_covered_by(path, denied))
    }

    fn contains_excluded_path(&self, path: &Path) -> bool {
        self.private_paths.iter().chain(&self.write_denied_paths).any(|excluded| excluded.starts_with(path))
    }
}

fn is_covered_by(path: &Path, denied_path: &Path) -> bool {
    path.strip_prefix(denied_path).is_ok_and(|relative_path| {
        !denied_path.file_name().is_some_and(|name| is_agent_worktree(name, relative_path.iter().next()))
    })
}

impl CheckedPath {
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Empty for the granted directory itself.
    pub fn relative_path(&self) -> &Path {
        &self.relative_path
    }
}

impl Readable {
    pub fn path(&self) -> &CheckedPath {
        &self.0
    }
}

impl Writable {
    pub fn path(&self) -> &CheckedPath {
        &self.0
    }
}

impl Removable {
    pub fn path(&self) -> &CheckedPath {
        &self.0
    }

    /// Whether an entry with this `name` prevents the recursive removal.
    pub fn is_protected_name(&self, name: &OsStr) -> bool {
        self.0.kind == DirectoryKind::General && is_protected_name(name)
    }
}
