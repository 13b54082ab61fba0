//! Applies the file policy of `api.fs` to resolved paths, and reports denials to the host.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use plugd_policy::files::{DirectoryKind, Exclusions};
use plugd_policy::protected::list_protected_by_directory;

use super::Result;
use super::host::HostClient;
use super::paths::ResolvedPath;
use crate::confine::{BrokerQuery, BrokerResponse, FileAccess, SandboxPolicy};

/// How long a protected path that the user adds while a program runs can go unnoticed. Protected names apply at once.
const CACHE_LIFETIME: Duration = Duration::from_secs(1);
/// Bounds the distinct file denials that one program reports.
const MAX_REPORTED_DENIALS: usize = 256;
/// No grant covers these, so reporting a denial would not help.
const UNREPORTED_DIRECTORIES: &[&str] = &["/dev", "/proc", "/sys"];
/// Python tries to cache bytecode beside every module that it imports, and works without.
const UNREPORTED_NAME: &str = "__pycache__";

/// See the methods of [`Exclusions`].
#[derive(Clone, Copy)]
pub(super) enum WriteKind {
    Write,
    Remove,
    Replace,
}

pub(super) struct AccessChecker {
    policy: Arc<SandboxPolicy>,
    host: Arc<HostClient>,
    /// Loaded at the first write outside the temporary directory.
    cache: Option<ExclusionCache>,
    reported_denials: HashSet<(FileAccess, PathBuf)>,
}

struct ExclusionCache {
    expiry: Instant,
    host_exclusions: Exclusions,
    /// The results of [`list_protected_by_directory`]. An `OsString` hashes faster than a `PathBuf`.
    protected_by_directory: HashMap<OsString, Vec<PathBuf>>,
}

impl AccessChecker {
    pub fn new(policy: Arc<SandboxPolicy>, host: Arc<HostClient>) -> Self {
        Self { policy, host, cache: None, reported_denials: HashSet::new() }
    }

    /// Mirrors the Landlock rules.
    pub fn is_readable(&self, real_path: &Path) -> bool {
        let mut readable_paths = self.policy.readable_paths.iter().chain([&self.policy.temporary_directory]);
        readable_paths.any(|readable| has_prefix(real_path, readable))
    }

    pub fn is_listable(&self, real_path: &Path) -> bool {
        self.policy.listable_directories.iter().any(|directory| has_prefix(real_path, directory))
    }

    pub fn is_temporary(&self, real_path: &Path) -> bool {
        has_prefix(real_path, &self.policy.temporary_directory) && real_path != self.policy.temporary_directory
    }

    pub fn is_in_git_directory(&self, real_path: &Path) -> bool {
        let mut directories = self.policy.writable_directories.iter();
        directories.any(|directory| directory.kind == DirectoryKind::Git && has_prefix(real_path, &directory.path))
    }

    /// Reports a denial, and returns it as `EACCES`.
    pub fn check(&mut self, kind: WriteKind, path: &ResolvedPath) -> Result<()> {
        if self.is_allowed(kind, path) { Ok(()) } else { Err(self.deny(FileAccess::Write, &path.real_path)) }
    }

    /// Like [`Self::check`], for a call that fails with `EEXIST` in any case if `path` exists.
    pub fn check_new(&mut self, kind: WriteKind, path: &ResolvedPath) -> Result<()> {
        match self.is_allowed(kind, path) {
            true => Ok(()),
            false if path.exists() => Err(Errno::EEXIST),
            false => Err(self.deny(FileAccess::Write, &path.real_path)),
        }
    }

    pub fn is_allowed(&mut self, kind: WriteKind, path: &ResolvedPath) -> bool {
        let real_path = &path.real_path;
        if has_prefix(real_path, &self.policy.temporary_directory) {
            return matches!(kind, WriteKind::Write) || self.is_temporary(real_path);
        }
        let policy = self.policy.clone();
        let directories = &policy.writable_directories;
        let mut containing = directories.iter().filter(|directory| has_prefix(real_path, &directory.path)).peekable();
        if containing.peek().is_none() {
            return false;
        }
        let is_data = containing.any(|directory| directory.kind == DirectoryKind::Data);
        let Some(exclusions) = self.get_cache().map(|cache| cache.get_exclusions(path, is_data)) else { return false };
        match kind {
            WriteKind::Write => exclusions.check_write(directories, real_path).is_ok(),
            WriteKind::Remove => exclusions.check_remove(directories, real_path).is_ok(),
            WriteKind::Replace => exclusions.check_replace(directories, real_path).is_ok(),
        }
    }

    /// Saves the scan of a directory that the broker has just created.
    pub fn record_empty_directory(&mut self, real_path: &Path) {
        if let Some(cache) = &mut self.cache {
            cache.protected_by_directory.insert(real_path.into(), Vec::new());
        }
    }

    /// Reports the denial once, and returns its error.
    pub fn deny(&mut self, access: FileAccess, real_path: &Path) -> Errno {
        if self.reported_denials.len() < MAX_REPORTED_DENIALS
            && !UNREPORTED_DIRECTORIES.iter().any(|directory| real_path.starts_with(directory))
            && !real_path.iter().any(|name| name == UNREPORTED_NAME)
            && self.reported_denials.insert((access, real_path.to_owned()))
        {
            self.host.query(&BrokerQuery::ReportFileDenial { access, path: real_path.to_string_lossy().into_owned() });
        }
        Errno::EACCES
    }

    fn get_cache(&mut self) -> Option<&mut ExclusionCache> {
        self.cache.take_if(|cache| cache.expiry <= Instant::now());
        if self.cache.is_none()
            && let BrokerResponse::Exclusions(host_exclusions) = self.host.query(&BrokerQuery::GetExclusions)
        {
            let expiry = Instant::now() + CACHE_LIFETIME;
            self.cache = Some(ExclusionCache { expiry, host_exclusions, protected_by_directory: HashMap::new() });
        }
        self.cache.as_mut()
    }
}

impl ExclusionCache {
    /// Returns the exclusions that can affect `path`: those at, above or below it.
    fn get_exclusions(&mut self, path: &ResolvedPath, is_data: bool) -> Exclusions {
        let is_related = |other: &&PathBuf| has_prefix(&path.real_path, other) || has_prefix(other, &path.real_path);
        let select_related = |paths: &[PathBuf]| paths.iter().filter(is_related).cloned().collect();
        let mut exclusions = Exclusions {
            private_paths: select_related(&self.host_exclusions.private_paths),
            write_denied_paths: select_related(&self.host_exclusions.write_denied_paths),
            scope_paths: select_related(&self.host_exclusions.scope_paths),
        };
        // As in `api.fs`, nothing around the data directory protects a path inside it.
        if is_data {
            return exclusions;
        }
        let lexical_path = Some(&path.lexical_path).filter(|lexical| lexical.as_os_str() != path.real_path.as_os_str());
        for directory in lexical_path.into_iter().chain([&path.real_path]).flat_map(|path| path.ancestors().skip(1)) {
            if !self.protected_by_directory.contains_key(directory.as_os_str()) {
                self.protected_by_directory.insert(directory.into(), list_protected_by_directory(directory));
            }
            exclusions.write_denied_paths.extend(select_related(&self.protected_by_directory[directory.as_os_str()]));
        }
        exclusions
    }
}

/// [`Path::starts_with`] for normalized paths, without parsing them into components.
fn has_prefix(path: &Path, prefix: &Path) -> bool {
    let prefix = prefix.as_os_str().as_bytes();
    let rest = path.as_os_str().as_bytes().strip_prefix(prefix);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/") || prefix.ends_with(b"/"))
}
