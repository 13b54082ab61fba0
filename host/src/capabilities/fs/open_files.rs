//! The files that a plugin keeps open. The helper gets a number and no descriptor, so that every later call is checked
//! against the current grants. The handlers block.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use parking_lot::Mutex;
use plugd_protocol::files::{MetadataParams, OpenFileParams, OpenParams};
use plugd_protocol::permission::Permission;

use super::access::{FileAccess, Symlink, list_granted_directories};
use super::operations::respond;
use super::{describe_failure, disk};
use crate::Result;
use crate::helper::HostResponse;

const MAX_OPEN_FILES: u32 = 1024;
/// The lower numbers are the standard streams, which the helper provides.
const FIRST_NUMBER: u32 = 3;

#[derive(Default)]
pub(super) struct OpenFiles(Mutex<BTreeMap<u32, Arc<OpenFile>>>);

pub(super) struct OpenFile {
    pub file: File,
    /// As the plugin wrote it, for errors.
    pub path: String,
    pub real_path: PathBuf,
    pub is_writable: bool,
}

impl OpenFiles {
    /// Operations on this table run one at a time, so the number stays free.
    pub fn find_free_number(&self) -> Option<u32> {
        let table = self.0.lock();
        (FIRST_NUMBER..FIRST_NUMBER + MAX_OPEN_FILES).find(|number| !table.contains_key(number))
    }

    pub fn insert(&self, number: u32, open_file: OpenFile) {
        self.0.lock().insert(number, Arc::new(open_file));
    }

    pub fn get(&self, number: u32) -> Option<Arc<OpenFile>> {
        self.0.lock().get(&number).cloned()
    }

    pub fn remove(&self, number: u32) -> Option<Arc<OpenFile>> {
        self.0.lock().remove(&number)
    }
}

pub(super) fn open(access: &FileAccess, params: OpenParams) -> Result<HostResponse> {
    let OpenParams { path, flags, mode } = params;
    let flags = flags.unwrap_or_default();
    let table = &access.files.open_files;
    let number = table.find_free_number().ok_or_else(|| describe_failure(&path)(Errno::EMFILE.into()))?;

    let symlink = Symlink::keep_if(flags.no_follow || flags.exclusive);
    let is_writable = disk::can_modify(flags);
    let (file, real_path) = if is_writable {
        if flags.read {
            access.check_read(&path, symlink)?;
        }
        let writable = access.check_write(&path, symlink)?;
        (disk::open_for_writing(&writable, flags, mode), disk::get_real_path(writable.path()))
    } else {
        let readable = access.check_read(&path, symlink)?;
        let file = match disk::open_for_reading(&readable) {
            // Libraries open a directory to sync it.
            Err(error) if error.kind() == io::ErrorKind::IsADirectory => disk::open_directory(&readable)
                .and_then(|directory| directory.open("."))
                .map(cap_std::fs::File::into_std),
            outcome => outcome,
        };
        (file, disk::get_real_path(readable.path()))
    };
    let file = file.map_err(describe_failure(&path))?;
    table.insert(number, OpenFile { file, path, real_path, is_writable });
    Ok(HostResponse::from_value(&number))
}

pub(super) fn close(access: &FileAccess, params: OpenFileParams) -> Result<HostResponse> {
    let closed_file = access.files.open_files.remove(params.fd);
    respond("fd", closed_file.map(drop).ok_or(Errno::EBADF.into()))
}

pub(super) fn read(access: &FileAccess, params: OpenFileParams) -> Result<HostResponse> {
    let OpenFile { file, path, .. } = &*find_file(access, params.fd, Some(Permission::FS_READ))?;
    let max_length = params.length.min(access.files.context.limits.message_bytes() as u64);
    let mut attachment = Vec::new();
    let outcome = match params.offset {
        Some(offset) => {
            attachment.resize(max_length as usize, 0);
            file.read_at(&mut attachment, offset)
        }
        None => file.take(max_length).read_to_end(&mut attachment),
    };
    attachment.truncate(outcome.map_err(describe_failure(path))?);
    Ok(HostResponse { attachment, ..HostResponse::default() })
}

pub(super) fn write(access: &FileAccess, params: OpenFileParams, content: &[u8]) -> Result<HostResponse> {
    let open_file = find_file(access, params.fd, Some(Permission::FS_WRITE))?;
    let outcome = match params.offset {
        Some(offset) => open_file.file.write_all_at(content, offset),
        None => (&open_file.file).write_all(content),
    };
    respond(&open_file.path, outcome)
}

pub(super) fn stat(access: &FileAccess, params: OpenFileParams) -> Result<HostResponse> {
    let OpenFile { file, path, .. } = &*find_file(access, params.fd, None)?;
    respond(path, cap_std::fs::Metadata::from_file(file).map(|metadata| disk::to_file_status(&metadata)))
}

pub(super) fn sync(access: &FileAccess, params: OpenFileParams) -> Result<HostResponse> {
    let OpenFile { file, path, .. } = &*find_file(access, params.fd, None)?;
    respond(path, file.sync_all())
}

pub(super) fn truncate(access: &FileAccess, params: OpenFileParams) -> Result<HostResponse> {
    let OpenFile { file, path, .. } = &*find_file(access, params.fd, Some(Permission::FS_WRITE))?;
    respond(path, file.set_len(params.length))
}

pub(super) fn set_metadata(access: &FileAccess, params: MetadataParams) -> Result<HostResponse> {
    let OpenFile { file, path, real_path, .. } = &*find_file(access, params.fd, None)?;
    // The system would allow it through a read-only descriptor too.
    access.check_write(&real_path.to_string_lossy(), Symlink::Keep)?;
    let apply = || {
        if let Some(mode) = params.mode {
            nix::sys::stat::fchmod(file, disk::to_mode(mode))?;
        }
        if let Some([accessed, modified]) = disk::get_times(&params) {
            nix::sys::stat::futimens(file, &accessed, &modified)?;
        }
        Ok(())
    };
    respond(path, apply())
}

/// Returns the file if `permission` still covers it. The default is the permission that it was opened with.
fn find_file(access: &FileAccess, number: u32, permission: Option<Permission>) -> Result<Arc<OpenFile>> {
    let open_file = access.files.open_files.get(number);
    let is_usable = |file: &Arc<OpenFile>| file.is_writable || permission != Some(Permission::FS_WRITE);
    let open_file = open_file.filter(is_usable).ok_or_else(|| describe_failure("fd")(Errno::EBADF.into()))?;
    let permission =
        permission.unwrap_or(if open_file.is_writable { Permission::FS_WRITE } else { Permission::FS_READ });
    let is_granted = if permission == Permission::FS_READ {
        let scope = access.files.get_read_scope();
        scope.check(&open_file.real_path).is_some()
            || access.files.check_dependency_read(&open_file.path, &scope).is_some()
    } else {
        let directories = list_granted_directories(&access.files, &permission);
        directories.iter().any(|directory| open_file.real_path.starts_with(&directory.path))
    };
    if is_granted { Ok(open_file) } else { Err(access.deny(&permission, &open_file.path)) }
}
