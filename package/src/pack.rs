//! Writes a package. The output depends only on the files' relative paths and contents.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use plugd_protocol::manifest::Manifest;
use tar::{EntryType, Header};

use crate::checksum::list_binaries;
use crate::directory::{FileList, PackageEntry, get_link_text};
use crate::{
    EXTENSION, PackageError, Result, Selection, check_unofficial, read_manifest_as, verify_checksum, with_path,
};

/// What [`pack`] wrote. Paths are relative to the plugin's directory.
#[derive(Debug)]
pub struct PackReport {
    pub manifest: Manifest,
    /// The path and size in bytes of each regular file, in sorted order.
    pub files: Vec<(PathBuf, u64)>,
    /// The files and directories that `.gitignore` or `.plugdignore` excluded, in sorted order.
    pub ignored_paths: Vec<PathBuf>,
}

pub fn pack(directory: &Path, output: impl Write) -> Result<PackReport> {
    let root = directory.canonicalize().map_err(with_path(directory))?;
    let manifest = read_manifest_as(&root, &root)?;
    check_unofficial(&manifest.id)?;
    let FileList { entries, mut ignored_paths, .. } = FileList::collect(&root, Selection::Shipped, Some(&manifest))?;
    for required in list_binaries(&manifest).map(|binary| &binary.path).chain([&manifest.main]).chain(&manifest.icon) {
        let real_path = root.join(required).canonicalize().unwrap_or_default();
        if !matches!(entries.get(real_path.trim_prefix(&root)), Some(PackageEntry::File { .. })) {
            return Err(PackageError::Missing(required.into()));
        }
    }
    for binary in list_binaries(&manifest) {
        verify_checksum(&root.join(&binary.path), &binary.path, &binary.sha256)?;
    }

    let mut archive = tar::Builder::new(GzEncoder::new(output, Compression::default()));
    let mut files = Vec::new();
    for (path, entry) in entries {
        append_entry(&mut archive, &path, &entry).map_err(with_path(&path))?;
        match entry {
            PackageEntry::File { byte_count, .. } => files.push((path, byte_count)),
            PackageEntry::Generated { contents } => files.push((path, contents.len() as u64)),
            PackageEntry::Directory | PackageEntry::Link { .. } => {}
        }
    }
    archive.into_inner().and_then(|encoder| encoder.finish()?.flush()).map_err(with_path(&root))?;
    ignored_paths.sort();
    Ok(PackReport { manifest, files, ignored_paths })
}

/// Returns the default file name of a package.
pub fn get_file_name(manifest: &Manifest) -> String {
    format!("{}-{}.{EXTENSION}", manifest.id, manifest.version)
}

fn append_entry(archive: &mut tar::Builder<impl Write>, path: &Path, entry: &PackageEntry) -> io::Result<()> {
    match entry {
        PackageEntry::Directory => {
            archive.append_data(&mut create_header(EntryType::Directory, 0o755, 0), path, io::empty())
        }
        PackageEntry::Link { target } => {
            archive.append_link(&mut create_header(EntryType::Symlink, 0o777, 0), path, get_link_text(path, target))
        }
        PackageEntry::Generated { contents } => {
            let mut header = create_header(EntryType::Regular, 0o644, contents.len() as u64);
            archive.append_data(&mut header, path, contents.as_bytes())
        }
        PackageEntry::File { source_path, byte_count } => {
            let mut contents = File::open(source_path)?.take(*byte_count);
            archive.append_data(&mut create_header(EntryType::Regular, 0o644, *byte_count), path, &mut contents)?;
            if contents.limit() != 0 || contents.get_ref().metadata()?.len() != *byte_count {
                return Err(io::Error::other("the file's size changed while it was being packed"));
            }
            Ok(())
        }
    }
}

fn create_header(entry_type: EntryType, mode: u32, byte_count: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(entry_type);
    header.set_mode(mode);
    header.set_size(byte_count);
    header.set_mtime(0);
    header.set_uid(0);
    header.set_gid(0);
    header
}
