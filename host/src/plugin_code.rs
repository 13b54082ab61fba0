//! The location of a plugin's code: a directory, or files that are embedded in the binary.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use plugd_package::read_manifest_as;
use plugd_protocol::manifest::{self, Manifest, ManifestError};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

mod providers {
    include!(concat!(env!("OUT_DIR"), "/providers.rs"));
}

/// A fingerprint looks at no more than this many files.
const MAX_FINGERPRINT_FILES: usize = 10_000;

#[derive(Debug, Clone, PartialEq)]
pub enum PluginCode {
    /// A canonical path.
    Directory(PathBuf),
    /// An official plugin. `files` is all of `providers/`, by relative path.
    Builtin { files: &'static [(&'static str, &'static str)], directory: &'static str },
}

impl PluginCode {
    pub fn list_official() -> impl Iterator<Item = Self> {
        let directories = providers::FILES.iter().filter_map(|(path, _)| path.strip_suffix("/plugd.json"));
        directories.map(|directory| Self::Builtin { files: providers::FILES, directory })
    }

    pub fn get_directory_name(&self) -> String {
        match self {
            Self::Directory(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Builtin { directory, .. } => (*directory).to_owned(),
        }
    }

    pub fn read_manifest(&self) -> Result<Manifest, ManifestError> {
        match self {
            Self::Directory(directory) => read_manifest_as(directory, directory),
            Self::Builtin { files, directory } => {
                let path = format!("{directory}/{}", manifest::FILE_NAME);
                let text = files.iter().find(|(name, _)| *name == path).map_or("", |(_, text)| text);
                Manifest::parse(text.as_bytes(), &path)
            }
        }
    }

    /// Returns a hash that changes whenever one of the plugin's files does. Inside `node_modules`, only the package
    /// directories themselves are inspected. Blocks.
    pub fn compute_fingerprint(&self) -> String {
        let Self::Directory(root) = self else { return providers::FINGERPRINT.to_owned() };
        let mut hash = Sha256::new();
        for path in list_fingerprinted_paths(root).take(MAX_FINGERPRINT_FILES) {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            let fields = [metadata.size() as i64, metadata.ctime(), metadata.ctime_nsec()];
            hash.update(path.file_name().unwrap_or_default().as_encoded_bytes());
            hash.update(fields.map(i64::to_le_bytes).as_flattened());
        }
        hex::encode(hash.finalize())
    }
}

/// Lists the tree below `root` in a stable order, without `.git`, and without opening any package in `node_modules`.
fn list_fingerprinted_paths(root: &Path) -> impl Iterator<Item = PathBuf> {
    let mut walker = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    let mut packages = Vec::new();
    std::iter::from_fn(move || {
        while packages.is_empty() {
            let Ok(entry) = walker.next()? else { continue };
            let name = entry.file_name();
            if entry.file_type().is_dir() && (name == ".git" || name == "node_modules") {
                walker.skip_current_dir();
            }
            if name == "node_modules" && entry.file_type().is_dir() {
                packages.extend(entry.path().read_dir().into_iter().flatten().flatten().map(|package| package.path()));
                packages.sort_unstable_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
            }
            if name != ".git" {
                return Some(entry.into_path());
            }
        }
        packages.pop()
    })
}
