//! Serves lookups and small reads from the kernel's caches, on the thread that carries calls.
//!
//! Handing a call to another thread costs more than the call. This thread must never wait for a disk or a network, so
//! every step either cannot block or fails where it would. Each function returns `None` for any failure,
//! and the blocking path then handles the request.

use std::io::IoSliceMut;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use plugd_policy::files::GrantedDirectory;
use plugd_protocol::files::{FileStatus, OpenFileParams, OpenParams, PathParams, ReadParams, StatParams};
use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, SeekFrom, Statx, StatxFlags, StatxTimestamp, makedev,
};
use rustix::io::{Errno, ReadWriteFlags};

use super::Files;
use super::access::ReadScope;
use super::disk::{can_modify, to_milliseconds};
use super::open_files::OpenFile;
use crate::helper::HostResponse;

/// Copying more would delay other plugins' calls.
const MAX_READ_BYTES: u64 = 128 << 10;
/// The `statfs` types of ext4, XFS, Btrfs, F2FS, ZFS, bcachefs, tmpfs and overlayfs.
const LOCAL_FILE_SYSTEMS: [u32; 8] =
    [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010, 0x2FC1_2FC1, 0xCA45_1A4E, 0x0102_1994, 0x794C_7630];

/// Blocks. On a network or FUSE file system, even opening a cached file can wait.
pub(super) fn list_local_devices(directories: &[GrantedDirectory]) -> Vec<u64> {
    let is_local = |path: &&Path| {
        rustix::fs::statfs(*path).is_ok_and(|status| LOCAL_FILE_SYSTEMS.contains(&(status.f_type as u32)))
    };
    let local_paths = directories.iter().map(|directory| directory.path.as_path()).filter(is_local);
    local_paths.filter_map(|path| Some(path.metadata().ok()?.dev())).collect()
}

pub(super) fn stat(files: &Files, params: &StatParams) -> Option<HostResponse> {
    let status = match look_up(files, &params.path)?.1 {
        None => FileStatus::Missing("ENOENT".into()),
        Some(status) if get_file_type(&status) == FileType::Symlink && !params.no_follow => return None,
        Some(status) => to_file_status(&status),
    };
    Some(HostResponse::from_value(&status))
}

pub(super) fn get_real_path(files: &Files, params: &PathParams) -> Option<HostResponse> {
    let (path, status) = look_up(files, &params.path)?;
    (get_file_type(&status?) != FileType::Symlink).then(|| HostResponse::from_value(&path.to_string_lossy()))
}

pub(super) fn read(files: &Files, params: &ReadParams) -> Option<HostResponse> {
    let (path, status) = look_up_regular_file(files, &params.path)?;
    let offset = params.offset.unwrap_or(0);
    let expected_length = get_expected_length(&status, offset, params.length)?;
    let attachment = read_range(open_for_reading(&path)?, offset, expected_length, params.length)?;
    Some(HostResponse { attachment, ..HostResponse::default() })
}

pub(super) fn open(files: &Files, params: &OpenParams) -> Option<HostResponse> {
    if params.flags.is_some_and(can_modify) {
        return None;
    }
    let (real_path, _) = look_up_regular_file(files, &params.path)?;
    let number = files.open_files.find_free_number()?;
    let file = open_for_reading(&real_path)?.into();
    files.open_files.insert(number, OpenFile { file, path: params.path.clone(), real_path, is_writable: false });
    Some(HostResponse::from_value(&number))
}

pub(super) fn read_open_file(files: &Files, params: &OpenFileParams) -> Option<HostResponse> {
    let (open_file, status) = find_read_only_file(files, params.fd)?;
    let offset = params.offset.or_else(|| rustix::fs::tell(&open_file.file).ok())?;
    let expected_length = get_expected_length(&status, offset, Some(params.length))?;
    let attachment = read_range(&open_file.file, offset, expected_length, Some(params.length))?;
    if params.offset.is_none() {
        rustix::fs::seek(&open_file.file, SeekFrom::Start(offset + expected_length)).ok()?;
    }
    Some(HostResponse { attachment, ..HostResponse::default() })
}

pub(super) fn stat_open_file(files: &Files, params: &OpenFileParams) -> Option<HostResponse> {
    Some(HostResponse::from_value(&to_file_status(&find_read_only_file(files, params.fd)?.1)))
}

pub(super) fn close(files: &Files, params: &OpenFileParams) -> Option<HostResponse> {
    // Closing a deleted file frees its blocks, which can wait for the disk.
    find_read_only_file(files, params.fd).filter(|(_, status)| status.stx_nlink > 0)?;
    files.open_files.remove(params.fd).map(|_| HostResponse::default())
}

/// Returns the absolute path and its status, which is `None` if the file is known to be missing.
fn look_up(files: &Files, path: &str) -> Option<(PathBuf, Option<Statx>)> {
    let scope = files.get_cached_read_scope()?;
    let path = files.to_lexical_path(path).ok()?;
    // The lookup below fails on any symlink but a last one, so this is the real path if it succeeds.
    let _readable = scope.check(&path)?;
    let location = match open_cached(&path, OFlags::PATH) {
        Err(Errno::NOENT) if files.split_dependency_path(&path).is_none() => return Some((path, None)),
        outcome => outcome.ok()?,
    };
    Some((path, Some(get_local_status(location, &scope)?)))
}

/// Merely opening a device or a named pipe can have an effect, so the type is checked first.
fn look_up_regular_file(files: &Files, path: &str) -> Option<(PathBuf, Statx)> {
    let (path, status) = look_up(files, path)?;
    Some((path, status.filter(|status| get_file_type(status) == FileType::RegularFile)?))
}

/// Returns a regular file that was opened only for reading, if the grants still cover it.
fn find_read_only_file(files: &Files, number: u32) -> Option<(Arc<OpenFile>, Statx)> {
    let scope = files.get_cached_read_scope()?;
    let open_file = files.open_files.get(number).filter(|open_file| !open_file.is_writable)?;
    let _readable = scope.check(&open_file.real_path)?;
    let status = get_local_status(&open_file.file, &scope)?;
    (get_file_type(&status) == FileType::RegularFile).then_some((open_file, status))
}

/// Returns `None` for a file that is not on a local file system.
fn get_local_status(file: impl AsFd, scope: &ReadScope) -> Option<Statx> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    let status = rustix::fs::statx(file, c"", flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME).ok()?;
    scope.local_devices.contains(&makedev(status.stx_dev_major, status.stx_dev_minor)).then_some(status)
}

/// Returns `None` if the read is too large for this thread.
fn get_expected_length(status: &Statx, offset: u64, max_length: Option<u64>) -> Option<u64> {
    let length = status.stx_size.saturating_sub(offset).min(max_length.unwrap_or(u64::MAX));
    (length <= MAX_READ_BYTES).then_some(length)
}

/// Returns `None` unless exactly `expected_length` bytes are there, and cached.
fn read_range(file: impl AsFd, offset: u64, expected_length: u64, max_length: Option<u64>) -> Option<Vec<u8>> {
    // One more byte shows whether the file has grown, or a larger one has replaced it, since the lookup.
    let mut content = vec![0; expected_length as usize + usize::from(max_length != Some(expected_length))];
    let read_length =
        match rustix::io::preadv2(&file, &mut [IoSliceMut::new(&mut content)], offset, ReadWriteFlags::NOWAIT) {
            // tmpfs and overlayfs do not know the flag. The read is small and local.
            Err(Errno::OPNOTSUPP) => rustix::io::pread(&file, &mut content[..], offset),
            outcome => outcome,
        };
    content.truncate(read_length.ok().filter(|length| *length as u64 == expected_length)?);
    Some(content)
}

fn open_for_reading(path: &Path) -> Option<OwnedFd> {
    open_cached(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY).ok()
}

fn open_cached(path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS | ResolveFlags::CACHED)
}

fn get_file_type(status: &Statx) -> FileType {
    FileType::from_raw_mode(status.stx_mode.into())
}

fn to_file_status(status: &Statx) -> FileStatus {
    let convert = |time: StatxTimestamp| to_milliseconds(time.tv_sec, time.tv_nsec.into());
    FileStatus::Found([
        makedev(status.stx_dev_major, status.stx_dev_minor) as f64,
        status.stx_mode.into(),
        status.stx_nlink.into(),
        status.stx_uid.into(),
        status.stx_gid.into(),
        makedev(status.stx_rdev_major, status.stx_rdev_minor) as f64,
        status.stx_blksize.into(),
        status.stx_ino as f64,
        status.stx_size as f64,
        status.stx_blocks as f64,
        convert(status.stx_atime),
        convert(status.stx_mtime),
        convert(status.stx_ctime),
        convert(status.stx_btime),
    ])
}
