//! Turns a path that a plugin has named into a checked one, or into a denial. Unless noted, everything here blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use plugd_policy::files::{Denial, DirectoryKind, Exclusions, GrantedDirectory, Readable, Removable, Writable};
use plugd_policy::paths;
use plugd_protocol::RpcError;
use plugd_protocol::manifest::Runtime;
use plugd_protocol::permission::Permission;

use super::Files;
use crate::Result;
use crate::grants::Grants;
use crate::grants::files::DATA;
use crate::plugin_code::PluginCode;
use crate::system::file_scopes::resolve_scope;
use crate::system::shell::Environment;

const MAX_PATH_BYTES: usize = 4096;
/// How long the real paths of named scopes are reused. A change of grants or of the workspace applies at once.
const READ_SCOPE_LIFETIME: Duration = Duration::from_millis(500);

/// What a plugin may read.
pub(super) struct ReadScope {
    pub directories: Vec<GrantedDirectory>,
    pub exclusions: Exclusions,
    /// The devices of those `directories` whose file system is local.
    #[cfg(target_os = "linux")]
    pub local_devices: Vec<u64>,
    grants: Arc<Grants>,
    workspace_directories: Vec<PathBuf>,
    creation_time: Instant,
}

/// The context of one operation, on a thread that may block.
pub(super) struct FileAccess {
    pub files: Arc<Files>,
    /// The login shell's variables. Present if the operation can write outside the plugin's own directories.
    pub environment: Option<Arc<Environment>>,
}

/// Whether a symlink in the last component of a path is followed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symlink {
    Follow,
    Keep,
}

impl Symlink {
    pub fn keep_if(no_follow: bool) -> Self {
        if no_follow { Self::Keep } else { Self::Follow }
    }
}

/// Returns the real directories for which the plugin has `permission` now. It can always read its own code.
pub fn list_granted_directories(files: &Files, permission: &Permission) -> Vec<GrantedDirectory> {
    let identity = &files.context.identity;
    let mut directories = files
        .context
        .get_grants()
        .list_directories(permission, |scope| resolve_scope(scope, &identity.data_directory, &files.workspace));
    if identity.manifest.runtime == Runtime::Node && !files.list_scopes(&Permission::FS_WRITE).is_empty() {
        directories.push(GrantedDirectory { path: identity.get_temporary_directory(), kind: DirectoryKind::Data });
    }
    if let (PluginCode::Directory(path), true) = (&identity.code, *permission == Permission::FS_READ) {
        // An installed plugin is inside the daemon's directory. Any other may contain it, and must not expose it.
        let is_installed = files
            .protected_paths
            .list_private_paths()
            .iter()
            .any(|private| path.starts_with(private) && path != private);
        let kind = if is_installed { DirectoryKind::Data } else { DirectoryKind::General };
        directories.push(GrantedDirectory { path: path.clone(), kind });
    }
    directories
}

impl Files {
    /// Does not block.
    fn list_scopes(&self, permission: &Permission) -> Vec<String> {
        let grants = self.context.get_grants();
        let matching_grants = grants.get_active().iter().filter(|grant| grant.permission == *permission);
        matching_grants.filter_map(|grant| grant.scope.clone()).collect()
    }

    /// Does not block.
    pub(super) fn can_write_outside_own_directories(&self) -> bool {
        self.list_scopes(&Permission::FS_WRITE).iter().any(|scope| scope != DATA)
    }

    /// Returns the last result of [`Self::get_read_scope`] if it is still valid. Does not block.
    pub(super) fn get_cached_read_scope(&self) -> Option<Arc<ReadScope>> {
        self.read_scope.lock().clone().filter(|scope| {
            Arc::ptr_eq(&scope.grants, &self.context.get_grants())
                && scope.creation_time.elapsed() < READ_SCOPE_LIFETIME
                && scope.workspace_directories == self.workspace.list_directories()
        })
    }

    pub(super) fn get_read_scope(&self) -> Arc<ReadScope> {
        self.get_cached_read_scope().unwrap_or_else(|| {
            // Both are read first, so that a change during the rest invalidates the result.
            let (grants, workspace_directories) = (self.context.get_grants(), self.workspace.list_directories());
            let directories = list_granted_directories(self, &Permission::FS_READ);
            let scope = Arc::new(ReadScope {
                #[cfg(target_os = "linux")]
                local_devices: super::cached::list_local_devices(&directories),
                directories,
                exclusions: Exclusions {
                    private_paths: self.protected_paths.list_private_paths(),
                    ..Exclusions::default()
                },
                grants,
                workspace_directories,
                creation_time: Instant::now(),
            });
            self.read_scope.lock().insert(scope).clone()
        })
    }

    /// Returns the absolute, normalized form of `path`. Does not block.
    pub(super) fn to_lexical_path(&self, path: &str) -> Result<PathBuf> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            let problem = format_args!("path contains a NUL, or is longer than {MAX_PATH_BYTES} bytes");
            return Err(RpcError::invalid_params(problem));
        }
        Ok(paths::to_absolute(path, &self.context.identity.data_directory))
    }

    /// Returns the paths by which the user knows the granted directories. Symlinks in these are followed.
    fn list_alias_roots(&self, permission: &Permission) -> Vec<PathBuf> {
        let named_scopes = self.list_scopes(permission).into_iter().filter(|scope| scope.starts_with(['/', '~']));
        let named_paths = named_scopes.map(|scope| paths::to_absolute(&scope, &self.context.identity.data_directory));
        named_paths.chain(self.workspace.aliases()).chain(std::env::home_dir()).collect()
    }
}

impl ReadScope {
    /// Does not block.
    pub fn check(&self, real_path: &Path) -> Option<Readable> {
        self.exclusions.check_read(&self.directories, real_path).ok()
    }
}

type WriteCheck<Checked> = fn(&Exclusions, &[GrantedDirectory], &Path) -> std::result::Result<Checked, Denial>;

impl FileAccess {
    pub fn check_read(&self, path: &str, symlink: Symlink) -> Result<Readable> {
        let scope = self.files.get_read_scope();
        if let Some(readable) = self.files.check_dependency_read(path, &scope) {
            return Ok(readable);
        }
        let [_, real_path] = self.resolve(path, symlink, &Permission::FS_READ, &scope.directories)?;
        scope.check(&real_path).ok_or_else(|| self.deny(&Permission::FS_READ, path))
    }

    pub fn check_write(&self, path: &str, symlink: Symlink) -> Result<Writable> {
        self.check_modification(path, symlink, Vec::new(), Exclusions::check_write)
    }

    pub fn check_remove(&self, path: &str) -> Result<Removable> {
        self.check_modification(path, Symlink::Keep, Vec::new(), Exclusions::check_remove)
    }

    /// For putting a symlink or an existing directory at `path`.
    pub fn check_replace(&self, path: &str) -> Result<Writable> {
        let Files { context, protected_paths, workspace, .. } = &*self.files;
        let scope_paths = protected_paths.list_scope_paths(&context.identity.manifest, workspace);
        let outcome = self.check_modification(path, Symlink::Keep, scope_paths, Exclusions::check_replace);
        self.discard_write_scope();
        outcome
    }

    /// Node's libraries walk down from the root, so a Node plugin may learn that its directories have ancestors.
    pub fn find_visible_ancestor(&self, path: &str) -> Option<PathBuf> {
        let lexical_path = self.files.to_lexical_path(path).ok()?;
        let scope = self.files.get_read_scope();
        let is_ancestor = scope.directories.iter().any(|directory| directory.path.starts_with(&lexical_path));
        (is_ancestor && self.files.context.identity.manifest.runtime == Runtime::Node).then_some(lexical_path)
    }

    pub fn deny(&self, permission: &Permission, path: &str) -> RpcError {
        self.files.context.get_grants().deny_path(permission, path)
    }

    pub fn deny_protected(&self, path: &str) -> RpcError {
        let plugin_id = &self.files.context.identity.id;
        let mut denial = self.deny(&Permission::FS_WRITE, path);
        denial.message = format!(
            "PermissionNotGranted: {plugin_id} cannot change {path}: the path is protected, whatever is granted"
        );
        denial.data.message.clone_from(&denial.message);
        denial
    }

    fn check_modification<Checked>(
        &self,
        path: &str,
        symlink: Symlink,
        scope_paths: Vec<PathBuf>,
        check: WriteCheck<Checked>,
    ) -> Result<Checked> {
        let (identity, permission, scope) =
            (&self.files.context.identity, Permission::FS_WRITE, self.get_write_scope());
        let directories = &scope.directories;
        let [lexical_path, real_path] = self.resolve(path, symlink, &permission, directories)?;
        let is_in = |directory: &PathBuf| real_path.starts_with(directory);
        let write_denied_paths = if is_in(&identity.data_directory) || is_in(&identity.get_temporary_directory()) {
            scope.denied_own_paths.clone()
        } else {
            scope.list_denied_paths([&lexical_path, &real_path]).ok_or_else(|| self.deny(&permission, path))?
        };
        let exclusions = Exclusions { private_paths: scope.private_paths.clone(), write_denied_paths, scope_paths };
        check(&exclusions, directories, &real_path).map_err(|denial| {
            // The daemon's files get the same denial as any path outside the grants.
            let is_granted_data = directories.iter().any(|it| it.kind == DirectoryKind::Data && is_in(&it.path));
            let is_private = !is_granted_data && exclusions.private_paths.iter().any(is_in);
            if denial == Denial::Protected && !is_private {
                self.deny_protected(path)
            } else {
                self.deny(&permission, path)
            }
        })
    }

    /// Returns the lexical and the real path. One outside `directories` is denied before it is looked up, so that a
    /// denial reveals nothing about the disk.
    fn resolve(
        &self,
        path: &str,
        symlink: Symlink,
        permission: &Permission,
        directories: &[GrantedDirectory],
    ) -> Result<[PathBuf; 2]> {
        let lexical_path = self.files.to_lexical_path(path)?;
        let is_inside = |path: &Path| directories.iter().any(|directory| path.starts_with(&directory.path));
        let leads_inside = |root: &PathBuf| {
            let relative_path = lexical_path.strip_prefix(root).ok();
            let path = relative_path.and_then(|relative_path| Some(paths::resolve_symlinks(root)?.join(relative_path)));
            path.is_some_and(|path| is_inside(&path))
        };
        if !is_inside(&lexical_path) && !self.files.list_alias_roots(permission).iter().any(leads_inside) {
            return Err(self.deny(permission, path));
        }
        let real_path = match (symlink, lexical_path.parent().zip(lexical_path.file_name())) {
            (Symlink::Keep, Some((parent, name))) => paths::resolve_symlinks(parent).map(|parent| parent.join(name)),
            _ => paths::resolve_symlinks(&lexical_path),
        };
        Ok([lexical_path, real_path.ok_or_else(|| self.deny(permission, path))?])
    }
}
