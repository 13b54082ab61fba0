//! Lists the paths on this machine that no file grant covers. Everything here blocks.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use plugd_policy::paths::{list_symlink_chain, resolve_symlinks, to_absolute};
use plugd_policy::protected::{list_protected_by_directory, list_symlinks, list_with_symlink_targets};
use plugd_protocol::manifest::Manifest;

use super::listeners::Listeners;
use super::shell::{Environment, Shell};
use super::workspace::Workspace;
use crate::{DataDirectory, clock};

/// These expose the daemon's memory, environment and descriptors, or every file under a second path.
const SYSTEM_PRIVATE_PATHS: &[&str] = cfg_select! {
    target_os = "macos" => &["/dev/fd", "/System/Volumes", "/.vol", "/.nofollow", "/.resolve"],
    _ => &["/proc", "/dev/fd"],
};
const SYSTEM_CONFIG_DIRECTORIES: &[&str] = cfg_select! {
    target_os = "macos" => &["/private/etc", "/Library"],
    _ => &["/etc"],
};
/// The directories in `~/.config` whose content is executed.
const USER_CONFIG_NAMES: &[&str] =
    &["autostart", "direnv", "environment.d", "fish", "git", "nushell", "opencode", "systemd", "zsh"];
/// These relocate a shell's startup files or an agent's configuration.
const CONFIG_PATH_VARIABLES: &[&str] = &[
    "BASH_ENV",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "COPILOT_HOME",
    "ENV",
    "GIT_CONFIG_GLOBAL",
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
];

pub struct ProtectedPaths {
    data_directory: PathBuf,
    /// The `plugd` binary.
    helper_program: PathBuf,
    listeners: Arc<Listeners>,
    shell: Arc<Shell>,
    plugin_directories: Mutex<Vec<PathBuf>>,
    manifests: Mutex<Vec<Arc<Manifest>>>,
    /// By directory on PATH.
    symlink_cache: Mutex<HashMap<PathBuf, CachedSymlinks>>,
}

struct CachedSymlinks {
    /// The directory's ctime, in seconds.
    change_time: i64,
    chains: Vec<PathBuf>,
}

impl ProtectedPaths {
    pub fn new(data_directory: PathBuf, helper_program: PathBuf, listeners: Arc<Listeners>, shell: Arc<Shell>) -> Self {
        let (plugin_directories, manifests, symlink_cache) = Default::default();
        Self { data_directory, helper_program, listeners, shell, plugin_directories, manifests, symlink_cache }
    }

    /// Sets the code directories of the loaded plugins, which no plugin may write.
    pub fn set_plugin_directories(&self, directories: Vec<PathBuf>) {
        *self.plugin_directories.lock() = directories;
    }

    /// Sets the manifests of the loaded plugins, whose file scopes no plugin may redirect.
    pub fn set_manifests(&self, manifests: Vec<Arc<Manifest>>) {
        *self.manifests.lock() = manifests;
    }

    /// Returns the paths that no plugin may read or write.
    pub fn list_private_paths(&self) -> Vec<PathBuf> {
        // The default data directory is private even to a daemon that uses another one.
        let unresolved = self.listeners.list_sockets().into_iter().chain(DataDirectory::get_default_root());
        let resolved = unresolved.filter_map(|path| resolve_symlinks(&std::path::absolute(path).ok()?));
        SYSTEM_PRIVATE_PATHS.iter().map(PathBuf::from).chain([self.data_directory.clone()]).chain(resolved).collect()
    }

    /// A write to the plugin's data does not wait for the login shell, so this uses PATH as it is known so far.
    pub fn list_write_denied_paths_for_data(&self) -> Vec<PathBuf> {
        self.shell.describe().path.into_iter().map(PathBuf::from).chain(get_daemon_path()).collect()
    }

    /// Returns the write-denied paths that can affect a write to one of `targets`.
    pub fn list_write_denied_paths(&self, environment: &Environment, targets: [&Path; 2]) -> Vec<PathBuf> {
        let mut ancestors: Vec<_> = targets.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        ancestors.sort();
        ancestors.dedup();
        let mut paths = self.list_global_write_denied_paths(environment);
        paths.extend(ancestors.into_iter().flat_map(list_protected_by_directory));
        paths
    }

    /// Returns the write-denied paths that do not depend on the target of a write.
    pub fn list_global_write_denied_paths(&self, environment: &Environment) -> Vec<PathBuf> {
        let home = std::env::home_dir();
        let get_path = |name: &str| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let startup_directories = home.iter().cloned().chain(get_path("ZDOTDIR"));
        let mut paths: Vec<_> =
            startup_directories.flat_map(|directory| list_protected_by_directory(&directory)).collect();

        let config_roots = home.iter().map(|home| home.join(".config")).chain(get_path("XDG_CONFIG_HOME"));
        let config_paths = config_roots.flat_map(|root| USER_CONFIG_NAMES.iter().map(move |name| root.join(name)));
        let relocated_paths = CONFIG_PATH_VARIABLES.iter().filter_map(|name| get_path(name));
        paths.extend(config_paths.chain(relocated_paths).flat_map(|path| list_with_symlink_targets(&path)));

        let mut path_directories = [environment.path(), &get_daemon_path()].concat();
        path_directories.sort();
        path_directories.dedup();
        for directory in path_directories {
            paths.extend(list_symlink_chain(&directory).into_iter().chain(self.list_command_targets(directory)));
        }
        paths.extend(self.plugin_directories.lock().iter().cloned());
        paths.extend(SYSTEM_CONFIG_DIRECTORIES.iter().map(PathBuf::from).chain(std::env::current_exe()));
        paths.extend(list_symlink_chain(&self.helper_program));
        paths
    }

    /// Returns the paths on which the file scopes of `manifest` and of every loaded plugin depend, for
    /// `Exclusions::scope_paths`.
    pub fn list_scope_paths(&self, manifest: &Manifest, workspace: &Workspace) -> Vec<PathBuf> {
        let manifests = self.manifests.lock().clone();
        let permissions = manifests.iter().map(Arc::as_ref).chain([manifest]).map(|manifest| &manifest.permissions);
        let scopes: BTreeSet<_> = permissions.flat_map(|it| it.fs_read.iter().chain(&it.fs_write)).collect();
        let named = scopes
            .into_iter()
            .filter(|scope| scope.starts_with(['/', '~']))
            .map(|scope| to_absolute(scope, "/".as_ref()));
        named.flat_map(|path| list_symlink_chain(&path)).chain(workspace.list_directories()).collect()
    }

    /// Returns the symlink chains of the commands in `directory`.
    fn list_command_targets(&self, directory: PathBuf) -> Vec<PathBuf> {
        let Ok(change_time) = directory.metadata().map(|metadata| metadata.ctime()) else { return Vec::new() };
        if let Some(cached) = self.symlink_cache.lock().get(&directory).filter(|it| it.change_time == change_time) {
            return cached.chains.clone();
        }
        // A directory that changed within the last second could change again with the same ctime.
        let is_cacheable = change_time + 1 < (clock::get_unix_time_ms() / 1000) as i64;
        let links = list_symlinks(&directory).filter(|link| !link.is_dir());
        let mut chains: Vec<_> = links.flat_map(|link| list_symlink_chain(&link)).collect();
        chains.sort();
        chains.dedup();
        if is_cacheable {
            self.symlink_cache.lock().insert(directory, CachedSymlinks { change_time, chains: chains.clone() });
        }
        chains
    }
}

fn get_daemon_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|directory| directory.is_absolute()).collect()
}
