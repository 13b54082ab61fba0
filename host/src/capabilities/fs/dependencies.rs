//! Lets a plugin that runs in place read the files of its npm workspace dependencies, by the paths that they have as
//! modules. Packages find their own `.wasm` and data files that way.

use std::path::Path;

use plugd_package::WorkspaceDependencies;
use plugd_policy::files::{DirectoryKind, GrantedDirectory, Readable};
use plugd_policy::paths;

use super::Files;
use super::access::ReadScope;
use crate::plugin_code::PluginCode;

impl Files {
    /// Returns the plugin's directory and `lexical_path` relative to it, if that is in the `node_modules` of a plugin
    /// that runs in place. Does not block.
    pub(super) fn split_dependency_path<'a>(&self, lexical_path: &'a Path) -> Option<(&Path, &'a Path)> {
        let identity = &self.context.identity;
        let PluginCode::Directory(plugin_directory) = &identity.code else { return None };
        let relative_path = lexical_path.strip_prefix(plugin_directory).ok()?;
        (!identity.is_installed && relative_path.starts_with("node_modules"))
            .then_some((plugin_directory, relative_path))
    }

    /// Returns `None` unless `path` leads to a file inside a dependency that is outside the plugin's directory.
    pub(super) fn check_dependency_read(&self, path: &str, scope: &ReadScope) -> Option<Readable> {
        let lexical_path = self.to_lexical_path(path).ok()?;
        let (plugin_directory, relative_path) = self.split_dependency_path(&lexical_path)?;
        let dependencies = self.dependencies.get_or_init(|| WorkspaceDependencies::find(plugin_directory, true));
        let dependencies = dependencies.as_ref()?;
        let virtual_path = dependencies.follow_links(relative_path);
        let (package_directory, relative_path) = dependencies.split_package_path(&virtual_path)?;
        let real_path = paths::resolve_symlinks(&package_directory.join(relative_path))?;
        let package = GrantedDirectory { path: package_directory.to_owned(), kind: DirectoryKind::General };
        scope.exclusions.check_read(&[package], &real_path).ok()
    }
}
