//! What a plugin may write. Finding the protected paths takes hundreds of system calls, so a run of writes shares them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use plugd_policy::files::GrantedDirectory;
use plugd_policy::protected::list_protected_by_directory;
use plugd_protocol::permission::Permission;

use super::access::{FileAccess, list_granted_directories};
use crate::grants::Grants;
use crate::system::shell::Environment;

/// How long a change by another process can go unnoticed, unless the plugin gets a message from the host first.
const WRITE_SCOPE_LIFETIME: Duration = Duration::from_millis(20);

pub(super) struct WriteScope {
    pub directories: Vec<GrantedDirectory>,
    pub private_paths: Vec<PathBuf>,
    /// The write-denied paths in the plugin's data and temporary directories.
    pub denied_own_paths: Vec<PathBuf>,
    /// Those that do not depend on the target of a write. `None` without the login shell's environment.
    denied_global_paths: Option<Vec<PathBuf>>,
    denied_paths_by_directory: Mutex<HashMap<PathBuf, Vec<PathBuf>>>,
    grants: Arc<Grants>,
    workspace_directories: Vec<PathBuf>,
    /// How many calls and notifications the helper had been sent.
    sent_count: u64,
    creation_time: Instant,
}

impl FileAccess {
    /// Blocks.
    pub(super) fn get_write_scope(&self) -> Arc<WriteScope> {
        let files = &self.files;
        // These are read first, so that a change during the rest invalidates the result.
        let (grants, workspace_directories) = (files.context.get_grants(), files.workspace.list_directories());
        let (sent_count, creation_time) = (files.context.peer.get_activity().sent_count, Instant::now());
        let cached = files.write_scope.lock().clone().filter(|scope| {
            Arc::ptr_eq(&scope.grants, &grants)
                && scope.workspace_directories == workspace_directories
                && scope.sent_count == sent_count
                && scope.denied_global_paths.is_some() == self.environment.is_some()
                && creation_time - scope.creation_time < WRITE_SCOPE_LIFETIME
        });
        cached.unwrap_or_else(|| {
            let directories = list_granted_directories(files, &Permission::FS_WRITE);
            let list_global_paths = |environment: &Environment| {
                keep_overlapping(files.protected_paths.list_global_write_denied_paths(environment), &directories)
            };
            let scope = WriteScope {
                private_paths: files.protected_paths.list_private_paths(),
                denied_own_paths: files.protected_paths.list_write_denied_paths_for_data(),
                denied_global_paths: self.environment.as_deref().map(list_global_paths),
                denied_paths_by_directory: Mutex::default(),
                directories,
                grants,
                workspace_directories,
                sent_count,
                creation_time,
            };
            files.write_scope.lock().insert(Arc::new(scope)).clone()
        })
    }

    /// Call it before an operation that can change where a path leads.
    pub(super) fn discard_write_scope(&self) {
        self.files.write_scope.lock().take();
    }
}

impl WriteScope {
    /// Returns the write-denied paths that can affect a write to one of `targets`, or `None` if they are unknown. Blocks.
    pub fn list_denied_paths(&self, targets: [&Path; 2]) -> Option<Vec<PathBuf>> {
        let mut denied_paths = self.denied_global_paths.clone()?;
        let mut paths_by_directory = self.denied_paths_by_directory.lock();
        let distinct_targets = if targets[0] == targets[1] { &targets[..1] } else { &targets };
        for directory in distinct_targets.iter().flat_map(|target| target.ancestors().skip(1)) {
            let paths = paths_by_directory
                .entry(directory.to_owned())
                .or_insert_with(|| keep_overlapping(list_protected_by_directory(directory), &self.directories));
            denied_paths.extend_from_slice(paths);
        }
        Some(denied_paths)
    }
}

/// Only a path that is above or in one of `directories` can affect a write.
fn keep_overlapping(mut paths: Vec<PathBuf>, directories: &[GrantedDirectory]) -> Vec<PathBuf> {
    paths.retain(|path| directories.iter().any(|it| it.path.starts_with(path) || path.starts_with(&it.path)));
    paths
}
