//! The files that a plugin can import. Its own are opened relative to its directory's handle, so no path or symlink
//! leads out of it.
//!
//! A module's path is relative if the file is the plugin's own. An absolute path is external, and needs a grant.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cap_std::fs::{OpenOptions, OpenOptionsExt};
use nix::fcntl::OFlag;
use oxc_resolver::{FileMetadata, FileSystem, ResolveError};
use plugd_protocol::{ErrorCode, Limits, RpcError, manifest};

use super::directory::PluginDirectory;
use crate::Result;
use crate::plugin_code::PluginCode;

/// Where the resolver sees the plugin's directory. It is not `/`, whose parent is itself.
pub const ROOT: &str = "/<plugin>";

/// The files that the plugin's `fs.read` grant covers. Any other path is reported as missing.
pub trait GrantedFiles: Send + Sync {
    fn open(&self, path: &Path) -> io::Result<std::fs::File>;
    /// Returns the real path, and the metadata of the file there.
    fn inspect(&self, path: &Path) -> io::Result<(PathBuf, cap_std::fs::Metadata)>;
}

#[derive(Clone)]
pub struct ModuleFiles(Arc<Shared>);

struct Shared {
    code: PluginCode,
    granted_files: Option<Box<dyn GrantedFiles>>,
    limits: Limits,
    is_installed: bool,
    directory: OnceLock<Option<PluginDirectory>>,
    manifest: OnceLock<Vec<u8>>,
}

pub fn is_external(module_path: impl AsRef<Path>) -> bool {
    module_path.as_ref().is_absolute()
}

/// Converts a path of the resolver's.
pub fn to_module_path(path: &Path) -> &Path {
    path.strip_prefix(ROOT).unwrap_or(path)
}

impl ModuleFiles {
    pub fn open(
        code: PluginCode,
        is_installed: bool,
        granted_files: Option<Box<dyn GrantedFiles>>,
        limits: Limits,
    ) -> Self {
        Self(Arc::new(Shared {
            code,
            is_installed,
            granted_files,
            limits,
            directory: OnceLock::new(),
            manifest: OnceLock::new(),
        }))
    }

    pub fn find_main(&self, main: &str) -> Option<String> {
        match self.0.code {
            PluginCode::Directory(_) => self.get_real_path(Path::new(main)),
            PluginCode::Builtin { directory, .. } => {
                self.get_real_path(&Path::new(directory).join(main.trim_start_matches("./")))
            }
        }
    }

    pub fn is_builtin(&self) -> bool {
        matches!(self.0.code, PluginCode::Builtin { .. })
    }

    /// Whether the last component of one of the plugin's own paths is a symlink.
    pub fn is_symlink(&self, path: &Path) -> bool {
        self.get_directory().is_ok_and(|directory| directory.is_symlink(path))
    }

    /// Returns the one path of a file, with symlinks followed, so that a module runs once however it is reached.
    pub fn get_real_path(&self, path: &Path) -> Option<String> {
        let real_path = match &self.0.code {
            PluginCode::Directory(root) if is_external(path) => {
                let (real_path, _) = self.get_granted_files().ok()?.inspect(path).ok()?;
                real_path.strip_prefix(root).unwrap_or(&real_path).to_owned()
            }
            PluginCode::Directory(_) => self.get_directory().ok()?.canonicalize(path).ok()?,
            PluginCode::Builtin { .. } => self.get_file_type(path).ok().map(|_| path.to_owned())?,
        };
        real_path.into_os_string().into_string().ok()
    }

    pub fn get_manifest(&self) -> &[u8] {
        self.0.manifest.get_or_init(|| self.read_bounded(Path::new(manifest::FILE_NAME)).unwrap_or_default())
    }

    pub fn read_source(&self, path: &str) -> Result<Vec<u8>> {
        self.read_bounded(Path::new(path)).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => {
                RpcError::limit_exceeded(format_args!("{path} is too large"), "messageMib", self.0.limits.message_mib)
            }
            _ => RpcError::new(ErrorCode::NotFound, format_args!("cannot read {path}: {error}")),
        })
    }

    fn read_bounded(&self, path: &Path) -> io::Result<Vec<u8>> {
        if let PluginCode::Builtin { files, .. } = self.0.code {
            let file = files.iter().find(|(name, _)| Path::new(name) == path).ok_or(io::ErrorKind::NotFound)?;
            return Ok(file.1.into());
        }
        let file = if is_external(path) {
            self.get_granted_files()?.open(path)?
        } else if let Some(contents) = self.get_directory()?.read_flattened_tsconfig(path) {
            return Ok(contents.into_bytes());
        } else {
            // Without the flag, opening a named pipe would block.
            let mut options = OpenOptions::new();
            self.get_directory()?.open_file(path, options.read(true).custom_flags(OFlag::O_NONBLOCK.bits()))?
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > self.0.limits.message_bytes() as u64 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn get_file_type(&self, path: &Path) -> io::Result<FileMetadata> {
        let PluginCode::Builtin { files, .. } = self.0.code else {
            let metadata = if is_external(path) {
                self.get_granted_files()?.inspect(path)?.1
            } else {
                self.get_directory()?.get_metadata(path)?
            };
            return Ok(FileMetadata::new(metadata.is_file(), metadata.is_dir(), false));
        };
        let (name, _) =
            files.iter().find(|(name, _)| Path::new(name).starts_with(path)).ok_or(io::ErrorKind::NotFound)?;
        let is_file = Path::new(name) == path;
        Ok(FileMetadata::new(is_file, !is_file, false))
    }

    fn get_granted_files(&self) -> io::Result<&dyn GrantedFiles> {
        Ok(self.0.granted_files.as_deref().ok_or(io::ErrorKind::NotFound)?)
    }

    fn get_directory(&self) -> io::Result<&PluginDirectory> {
        let directory = self.0.directory.get_or_init(|| match &self.0.code {
            PluginCode::Directory(path) => PluginDirectory::open(path, self.0.is_installed).ok(),
            PluginCode::Builtin { .. } => None,
        });
        Ok(directory.as_ref().ok_or(io::ErrorKind::NotFound)?)
    }
}

/// A symlink looks like its target. [`ModuleFiles::get_real_path`] follows it once a file has been found.
impl FileSystem for ModuleFiles {
    fn new() -> Self {
        Self::open(PluginCode::Builtin { files: &[], directory: "" }, false, None, Limits::default())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_bounded(to_module_path(path))
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        String::from_utf8(self.read(path)?).map_err(io::Error::other)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.get_file_type(to_module_path(path))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, path: &Path) -> std::result::Result<PathBuf, ResolveError> {
        Err(ResolveError::PathNotSupported(path.to_owned()))
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}
