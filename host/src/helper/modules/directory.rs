//! A plugin's directory, overlaid with the dependencies that it has in an npm or pnpm workspace.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cap_std::fs::{Dir, Metadata, OpenOptions};
use plugd_package::{TSCONFIG_FILE_NAME, WorkspaceDependencies, flatten_tsconfig};

/// Paths are relative. Each is resolved against a directory handle, so none leads out of the plugin or a dependency.
pub struct PluginDirectory {
    path: PathBuf,
    handle: Dir,
    is_installed: bool,
    /// Computed at the first path under `node_modules`.
    workspace: OnceLock<Option<WorkspaceDependencies>>,
}

/// A path with its virtual links followed.
struct Location {
    /// The external package that contains it, and that package's virtual path.
    package: Option<(Dir, PathBuf)>,
    /// Relative to `package`, or else to the plugin's directory.
    relative_path: PathBuf,
}

impl PluginDirectory {
    /// An installed plugin is self-contained, and gets nothing from a workspace around the data directory.
    pub fn open(path: &Path, is_installed: bool) -> io::Result<Self> {
        let handle = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        let workspace = if is_installed { OnceLock::from(None) } else { OnceLock::new() };
        Ok(Self { path: path.to_owned(), handle, is_installed, workspace })
    }

    pub fn open_file(&self, path: &Path, options: &OpenOptions) -> io::Result<std::fs::File> {
        let Some(location) = self.locate(path)? else { return Ok(self.handle.open_with(path, options)?.into_std()) };
        Ok(self.get_handle(&location).open_with(&location.relative_path, options)?.into_std())
    }

    /// Returns the contents that a package archive has for `path`, if it is the `tsconfig.json` of the plugin or of a
    /// workspace member and extends another file.
    pub fn read_flattened_tsconfig(&self, path: &Path) -> Option<String> {
        if self.is_installed || !path.ends_with(TSCONFIG_FILE_NAME) {
            return None;
        }
        if path == TSCONFIG_FILE_NAME {
            return flatten_tsconfig(&self.path);
        }
        let workspace = self.get_workspace(path)?;
        let (package_directory, relative_path) = workspace.split_package_path(path)?;
        let is_member_tsconfig = relative_path == TSCONFIG_FILE_NAME && workspace.is_member(package_directory);
        is_member_tsconfig.then(|| flatten_tsconfig(package_directory))?
    }

    /// Follows symbolic links. A virtual directory has the metadata of the plugin's directory.
    pub fn get_metadata(&self, path: &Path) -> io::Result<Metadata> {
        match self.locate(path)? {
            Some(location) => self.get_handle(&location).metadata(Path::new(".").join(&location.relative_path)),
            None if self.get_workspace(path).is_some_and(|workspace| workspace.is_virtual_directory(path)) => {
                self.handle.dir_metadata()
            }
            None => self.handle.metadata(Path::new(".").join(path)),
        }
    }

    /// Whether resolving the last component of `path` takes more than appending it to its parent's real path.
    pub fn is_symlink(&self, path: &Path) -> bool {
        !matches!(self.locate(path), Ok(None))
            || self.handle.symlink_metadata(path).is_ok_and(|metadata| metadata.is_symlink())
    }

    pub fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        let Some(location) = self.locate(path)? else { return self.handle.canonicalize(path) };
        let real_path = self.get_handle(&location).canonicalize(Path::new(".").join(&location.relative_path))?;
        Ok(match location.package {
            Some((_, virtual_path)) => virtual_path.join(real_path).components().collect(),
            None => real_path,
        })
    }

    /// Returns `None` if the overlay does not affect `path`.
    fn locate(&self, path: &Path) -> io::Result<Option<Location>> {
        let Some(workspace) = self.get_workspace(path) else { return Ok(None) };
        let resolved_path = workspace.follow_links(path);
        if let Some((directory, relative_path)) = workspace.split_package_path(&resolved_path) {
            let handle = Dir::open_ambient_dir(directory, cap_std::ambient_authority())?;
            let virtual_path = resolved_path.ancestors().nth(relative_path.iter().count()).unwrap_or(&resolved_path);
            let package = Some((handle, virtual_path.to_owned()));
            return Ok(Some(Location { package, relative_path: relative_path.to_owned() }));
        }
        Ok((resolved_path != path).then_some(Location { package: None, relative_path: resolved_path }))
    }

    fn get_handle<'a>(&'a self, location: &'a Location) -> &'a Dir {
        location.package.as_ref().map_or(&self.handle, |(handle, _)| handle)
    }

    fn get_workspace(&self, path: &Path) -> Option<&WorkspaceDependencies> {
        path.starts_with("node_modules")
            .then(|| self.workspace.get_or_init(|| WorkspaceDependencies::find(&self.path, true)))?
            .as_ref()
    }
}
