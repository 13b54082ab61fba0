//! The package format: a plugin's files as one gzipped tar archive, and the checks that run before an install.

mod checksum;
mod directory;
mod ignore_rules;
mod manifest;
mod pack;
mod stage;
mod tsconfig;
mod unpack;
mod workspace;

use std::io;
use std::path::{Path, PathBuf};

pub use checksum::{compute_sha256, prepare_binaries, verify_checksum};
pub use directory::{Selection, copy_directory};
pub use manifest::{check_unofficial, read_manifest_as};
pub use pack::{PackReport, get_file_name, pack};
use plugd_protocol::manifest::ManifestError;
use plugd_protocol::{ErrorCode, RpcError};
pub use stage::{Staged, stage};
pub use tsconfig::{TSCONFIG_FILE_NAME, flatten_tsconfig};
pub use workspace::{STORE_DIRECTORY, WorkspaceDependencies};

/// The limit on the total size of a plugin's files.
pub const MAX_BYTES: u64 = 512 << 20;
const MAX_ENTRIES: usize = 50_000;
const EXTENSION: &str = "tgz";
const NODE_MODULES: &str = "node_modules";

#[derive(Debug, thiserror::Error)]
pub enum PackageError {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("invalid package archive: {0}")]
    InvalidArchive(io::Error),
    #[error("{} points outside the plugin's directory; copy the file itself into the directory", .0.display())]
    OutsideDirectory(PathBuf),
    #[error("{} is not a regular file, a directory or a symbolic link", .0.display())]
    UnsupportedFileType(PathBuf),
    #[error("{} is needed, but is missing or excluded (hidden, ignored or a test)", .0.display())]
    Missing(PathBuf),
    #[error("the plugin's files exceed {} MiB in total", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the plugin has more than {MAX_ENTRIES} files and directories")]
    TooManyEntries,
    #[error("the SHA-256 checksum of {file} is {actual}; expected {expected}")]
    ChecksumMismatch { file: String, actual: String, expected: String },
    #[error("the id {0} belongs to an official plugin; choose another")]
    OfficialId(String),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
}

type Result<T> = std::result::Result<T, PackageError>;

/// Returns a `map_err` callback that attaches `path` to an I/O error.
fn with_path(path: &Path) -> impl FnOnce(io::Error) -> PackageError {
    move |cause| PackageError::File { path: path.to_owned(), cause }
}

/// Checks entries against [`MAX_ENTRIES`] and [`MAX_BYTES`] before their contents are read.
#[derive(Default)]
struct SizeCounter {
    entry_count: usize,
    byte_count: u64,
}

impl SizeCounter {
    fn add_entry(&mut self, byte_count: u64) -> Result<()> {
        self.entry_count += 1;
        self.byte_count = self.byte_count.saturating_add(byte_count);
        if self.entry_count > MAX_ENTRIES {
            Err(PackageError::TooManyEntries)
        } else if self.byte_count > MAX_BYTES {
            Err(PackageError::TooLarge)
        } else {
            Ok(())
        }
    }
}

impl From<PackageError> for RpcError {
    fn from(error: PackageError) -> Self {
        let code = match &error {
            PackageError::File { cause, .. } if cause.kind() == io::ErrorKind::NotFound => ErrorCode::NotFound,
            PackageError::File { .. } => ErrorCode::SystemError,
            PackageError::TooLarge | PackageError::TooManyEntries => ErrorCode::LimitExceeded,
            _ => ErrorCode::Refused,
        };
        RpcError::new(code, error)
    }
}

#[cfg(test)]
mod tests;
