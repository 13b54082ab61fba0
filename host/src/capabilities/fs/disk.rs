//! The system calls on a path that has passed its check. Nothing here follows a symlink.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use cap_std::fs::{Dir, Metadata, MetadataExt, Permissions, PermissionsExt};
use cap_tempfile::TempFile;
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{FchmodatFlags, Mode, fchmodat, mkdirat};
use nix::sys::time::TimeSpec;
use plugd_policy::files::{CheckedPath, Readable, Removable, Writable};
use plugd_protocol::files::{FileStatus, MetadataParams, OpenFlags};

const MAX_REMOVED_DEPTH: usize = 128;

pub fn can_modify(flags: OpenFlags) -> bool {
    flags.write || flags.create || flags.truncate || flags.append
}

/// Drops the set-user-ID, set-group-ID and sticky bits.
pub fn to_mode(bits: u32) -> Mode {
    Mode::from_bits_truncate((bits & 0o777) as nix::libc::mode_t)
}

pub fn to_milliseconds(seconds: i64, nanoseconds: i64) -> f64 {
    seconds as f64 * 1e3 + nanoseconds as f64 / 1e6
}

/// Returns the access and modification times of `params`, if it has both.
pub fn get_times(params: &MetadataParams) -> Option<[TimeSpec; 2]> {
    let convert = |time: f64| TimeSpec::new(time.div_euclid(1e3) as i64, (time.rem_euclid(1e3) * 1e6) as i64);
    Some([convert(params.accessed?), convert(params.modified?)])
}

pub fn to_file_status(metadata: &Metadata) -> FileStatus {
    let creation_time = metadata.created().ok().and_then(|time| time.into_std().duration_since(UNIX_EPOCH).ok());
    FileStatus::Found([
        metadata.dev() as f64,
        metadata.mode().into(),
        metadata.nlink() as f64,
        metadata.uid().into(),
        metadata.gid().into(),
        metadata.rdev() as f64,
        metadata.blksize() as f64,
        metadata.ino() as f64,
        metadata.size() as f64,
        metadata.blocks() as f64,
        to_milliseconds(metadata.atime(), metadata.atime_nsec()),
        to_milliseconds(metadata.mtime(), metadata.mtime_nsec()),
        to_milliseconds(metadata.ctime(), metadata.ctime_nsec()),
        creation_time.map_or(0.0, |time| to_milliseconds(time.as_secs() as i64, time.subsec_nanos().into())),
    ])
}

pub fn get_real_path(path: &CheckedPath) -> PathBuf {
    path.directory().components().chain(path.relative_path().components()).collect()
}

pub fn get_metadata(path: &CheckedPath) -> io::Result<Metadata> {
    let (directory, name) = open_parent(path)?;
    directory.symlink_metadata(name)
}

pub fn open_for_reading(path: &Readable) -> io::Result<File> {
    let (directory, name) = open_parent(path.path())?;
    // Merely opening a device or a named pipe can have an effect, or block.
    check_regular_file(directory.symlink_metadata(name)?)?;
    open_entry(&directory, name, OFlag::O_RDONLY, Mode::empty())
}

/// `mode` applies if the file is created.
pub fn open_for_writing(path: &Writable, flags: OpenFlags, mode: Option<u32>) -> io::Result<File> {
    let (directory, name) = open_parent(path.path())?;
    if !flags.exclusive {
        ignore_missing(directory.symlink_metadata(name))?.map(check_regular_file).transpose()?;
    }
    let mut system_flags = if flags.read { OFlag::O_RDWR } else { OFlag::O_WRONLY };
    system_flags.set(OFlag::O_CREAT, flags.create);
    system_flags.set(OFlag::O_EXCL, flags.exclusive);
    system_flags.set(OFlag::O_TRUNC, flags.truncate);
    system_flags.set(OFlag::O_APPEND, flags.append);
    open_entry(&directory, name, system_flags, to_mode(mode.unwrap_or(0o666)))
}

pub fn open_directory(path: &Readable) -> io::Result<Dir> {
    descend(path.path(), path.path().relative_path())
}

/// A reader sees the old content or the new, also after a crash. The file keeps its mode.
pub fn replace_content(path: &Writable, content: &[u8]) -> io::Result<()> {
    let (directory, name) = open_parent(path.path())?;
    let old_metadata = ignore_missing(directory.symlink_metadata(name))?.map(check_regular_file).transpose()?;
    let mut new_file = TempFile::new(&directory)?;
    if let Some(metadata) = old_metadata {
        // Replacing a file needs no permission on the file itself, so the system would not refuse this.
        if metadata.permissions().readonly() {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
        }
        // Only a privileged daemon can give a file to another user.
        let _ = std::os::unix::fs::fchown(new_file.as_file(), Some(metadata.uid()), Some(metadata.gid()));
        new_file.as_file().set_permissions(Permissions::from_mode(metadata.mode() & 0o777))?;
    }
    new_file.write_all(content)?;
    new_file.as_file().sync_data()?;
    new_file.replace(name)
}

pub fn create_directory(path: &Writable, mode: Mode) -> io::Result<()> {
    if path.path().relative_path().is_empty() {
        return std::fs::create_dir(path.path().directory());
    }
    let (directory, name) = open_parent(path.path())?;
    Ok(mkdirat(directory, name, mode)?)
}

/// Also creates missing parents. Returns the first directory that it created below the granted one.
pub fn create_directory_tree(path: &Writable, mode: Mode) -> io::Result<Option<PathBuf>> {
    let mut current_path = path.path().directory().to_owned();
    std::fs::create_dir_all(&current_path)?;
    let mut directory = descend(path.path(), Path::new(""))?;
    let mut first_created = None;
    let mut names = path.path().relative_path().iter().peekable();
    while let Some(name) = names.next() {
        current_path.push(name);
        match mkdirat(&directory, name, mode) {
            Ok(()) => first_created = first_created.or_else(|| Some(current_path.clone())),
            Err(Errno::EEXIST) if names.peek().is_some() || directory.symlink_metadata(name)?.is_dir() => {}
            Err(error) => return Err(error.into()),
        }
        directory = open_subdirectory(&directory, name)?;
    }
    Ok(first_created)
}

/// Whether `path` is a directory that contains, at any depth, an entry that may not be removed.
pub fn contains_protected_entry(path: &Removable) -> io::Result<bool> {
    /// It also bounds the depth to which the removal recurses.
    fn search(root: &Removable, directory: &Dir, depth: usize) -> io::Result<bool> {
        if depth > MAX_REMOVED_DEPTH {
            let message = format!("the directory is nested more than {MAX_REMOVED_DEPTH} levels deep");
            return Err(io::Error::new(ErrorKind::QuotaExceeded, message));
        }
        for entry in directory.entries()? {
            let entry = entry?;
            let name = entry.file_name();
            if root.is_protected_name(&name)
                || entry.file_type()?.is_dir() && search(root, &open_subdirectory(directory, &name)?, depth + 1)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
    let (parent, name) = open_parent(path.path())?;
    Ok(parent.symlink_metadata(name)?.is_dir() && search(path, &open_subdirectory(&parent, name)?, 0)?)
}

/// If `expects_directory` is given, an entry of the other type is an error.
pub fn remove(path: &Removable, is_recursive: bool, expects_directory: Option<bool>) -> io::Result<()> {
    let (directory, name) = open_parent(path.path())?;
    match (directory.symlink_metadata(name)?.is_dir(), expects_directory) {
        (true, Some(false)) => Err(Errno::EISDIR.into()),
        (false, Some(true)) => Err(Errno::ENOTDIR.into()),
        (false, _) => directory.remove_file(name),
        (true, _) if is_recursive => directory.remove_dir_all(name),
        (true, _) => directory.remove_dir(name),
    }
}

pub fn rename(from: &Removable, to: &Writable) -> io::Result<()> {
    let ((from_directory, from_name), (to_directory, to_name)) = (open_parent(from.path())?, open_parent(to.path())?);
    Ok(nix::fcntl::renameat(from_directory, from_name, to_directory, to_name)?)
}

/// Both names share the content, so `from` must be writable too.
pub fn create_hard_link(from: &Writable, to: &Writable) -> io::Result<()> {
    let ((from_directory, from_name), (to_directory, to_name)) = (open_parent(from.path())?, open_parent(to.path())?);
    check_regular_file(from_directory.symlink_metadata(from_name)?)?;
    Ok(nix::unistd::linkat(from_directory, from_name, to_directory, to_name, nix::fcntl::AtFlags::empty())?)
}

pub fn create_symlink(target: &str, path: &Writable) -> io::Result<()> {
    let (directory, name) = open_parent(path.path())?;
    Ok(plugd_os::symlinks::create_marked_symlink(target.as_ref(), directory.as_fd(), name)?)
}

pub fn read_link(path: &Readable) -> io::Result<String> {
    let (directory, name) = open_parent(path.path())?;
    Ok(nix::fcntl::readlinkat(directory, name)?.to_string_lossy().into_owned())
}

pub fn set_metadata(path: &Writable, params: &MetadataParams) -> io::Result<()> {
    let (directory, name) = open_parent(path.path())?;
    if let Some(mode) = params.mode {
        fchmodat(&directory, name, to_mode(mode), FchmodatFlags::NoFollowSymlink)?;
    }
    if let Some(times) = get_times(params) {
        plugd_os::symlinks::set_entry_times(directory.as_fd(), name, times)?;
    }
    Ok(())
}

/// `mode` has the bits of `access(2)`.
pub fn check_access(path: &CheckedPath, mode: u8) -> io::Result<()> {
    let (directory, name) = open_parent(path)?;
    let mode = nix::unistd::AccessFlags::from_bits_truncate(mode.into());
    Ok(nix::unistd::faccessat(directory, name, mode, nix::fcntl::AtFlags::AT_SYMLINK_NOFOLLOW)?)
}

fn open_parent(path: &CheckedPath) -> io::Result<(Dir, &OsStr)> {
    let relative_path = path.relative_path();
    let directory = descend(path, relative_path.parent().unwrap_or(relative_path))?;
    Ok((directory, relative_path.file_name().unwrap_or(".".as_ref())))
}

/// Opens the directory `names` below the granted directory of `path`.
fn descend(path: &CheckedPath, names: &Path) -> io::Result<Dir> {
    let granted_directory = Dir::open_ambient_dir(path.directory(), cap_std::ambient_authority())?;
    names.iter().try_fold(granted_directory, |directory, name| open_subdirectory(&directory, name))
}

fn open_subdirectory(parent: &Dir, name: &OsStr) -> io::Result<Dir> {
    open_entry(parent, name, OFlag::O_RDONLY | OFlag::O_DIRECTORY, Mode::empty()).map(Dir::from_std_file)
}

/// cap-std would follow a symlink that stays inside `directory`, and that could lead to an excluded file.
fn open_entry(directory: &Dir, name: &OsStr, flags: OFlag, mode: Mode) -> io::Result<File> {
    let flags = flags | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    Ok(openat(directory, name, flags, mode)?.into())
}

fn check_regular_file(metadata: Metadata) -> io::Result<Metadata> {
    if metadata.is_dir() {
        Err(io::Error::new(ErrorKind::IsADirectory, "it is a directory"))
    } else if metadata.is_symlink() {
        Err(Errno::ELOOP.into())
    } else if !metadata.is_file() {
        Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"))
    } else {
        Ok(metadata)
    }
}

fn ignore_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
