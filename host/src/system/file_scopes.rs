//! Resolves the scopes of `fs.read` and `fs.write` to directories.

use std::path::{Path, PathBuf};

use plugd_policy::files::{DirectoryKind, GrantedDirectory};
use plugd_policy::git::Repository;
use plugd_policy::paths;
use plugd_policy::symlinks::resolve_user_symlinks;

use super::workspace::Workspace;
use crate::grants::files::{DATA, GIT, WORKSPACE};

/// Returns the real directories that `scope` stands for now. `data_directory` is the plugin's own. Blocks.
pub fn resolve_scope(scope: &str, data_directory: &Path, workspace: &Workspace) -> Vec<GrantedDirectory> {
    let (kind, paths) = match scope {
        DATA => (DirectoryKind::Data, vec![data_directory.to_owned()]),
        GIT => (DirectoryKind::Git, list_git_directories(workspace)),
        WORKSPACE => (DirectoryKind::General, workspace.list_directories()),
        named => {
            (DirectoryKind::General, Vec::from_iter(resolve_user_symlinks(&paths::to_absolute(named, data_directory))))
        }
    };
    paths.into_iter().map(|path| GrantedDirectory { path, kind }).collect()
}

fn list_git_directories(workspace: &Workspace) -> Vec<PathBuf> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let repositories =
        workspace.list_directories().into_iter().filter_map(|path| Repository::discover(&path, home.as_deref()));
    repositories.flat_map(|repository| repository.list_git_directories()).collect()
}
