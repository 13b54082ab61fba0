//! Calls that change a file's mode, owner, times or length, and the handling of files with several hard links.

use std::collections::HashSet;
use std::fs::{File, FileTimes};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use nix::errno::Errno;
use nix::fcntl::{self, AT_FDCWD, AtFlags, OFlag, openat, readlink, renameat};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmod, fchmodat, fstat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, UnlinkatFlags, fchownat, truncate, unlinkat};

use super::access::WriteKind;
use super::notification::{Response, SUCCESS, Syscall};
use super::paths::{PathArgument, ResolvedPath, Target, get_file_type, get_handle_path};
use super::{Broker, Result, to_errno};
use crate::symlinks::set_handle_times;

pub(super) enum MetadataChange {
    Mode(libc::mode_t),
    Owner(libc::uid_t, libc::gid_t),
    /// The access and modification times.
    Times([TimeSpec; 2]),
    Length(u64),
}

/// The layouts of `timespec[2]`, `timeval[2]` and `utimbuf`.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only x86-64 has the legacy calls"))]
pub(super) enum TimeFormat {
    Nanoseconds,
    Microseconds,
    Seconds,
}

/// A null `address` means the current time.
pub(super) fn read_times(call: &Syscall, address: u64, format: TimeFormat) -> Result<MetadataChange> {
    let mut bytes = [[0; 8]; 4];
    if address != 0 {
        call.read_memory(address, bytes[..if format == TimeFormat::Seconds { 2 } else { 4 }].as_flattened_mut())?;
    }
    let words = bytes.map(i64::from_ne_bytes);
    Ok(MetadataChange::Times([0, 1].map(|index| {
        let (tv_sec, tv_nsec) = match format {
            _ if address == 0 => (0, libc::UTIME_NOW),
            TimeFormat::Nanoseconds => (words[2 * index], words[2 * index + 1]),
            TimeFormat::Microseconds => (words[2 * index], words[2 * index + 1].saturating_mul(1000)),
            TimeFormat::Seconds => (words[index], 0),
        };
        TimeSpec::new(tv_sec, tv_nsec)
    })))
}

/// Drops the set-user-ID and set-group-ID bits, which would let other users run a file as this user.
pub(super) fn to_safe_mode(mode: libc::mode_t) -> Mode {
    Mode::from_bits_truncate(mode & 0o1777)
}

impl Broker {
    pub(super) fn change_metadata(
        &mut self,
        call: &Syscall,
        path: PathArgument,
        change: MetadataChange,
    ) -> Result<Response> {
        let handle = match path.resolve(call, &self.policy)? {
            Target::Descriptor(link) => open_unlinked_descriptor(&link)?,
            Target::Path(path) => {
                let handle = path.open_handle()?;
                self.access.check(WriteKind::Write, &path)?;
                let status = fstat(&handle)?;
                if matches!(change, MetadataChange::Mode(mode) if mode & 0o7777 == status.st_mode & 0o7777) {
                    return Ok(SUCCESS);
                }
                self.hard_links.unshare(&path, handle, &status)?
            }
        };
        match change {
            MetadataChange::Mode(mode) => {
                fchmodat(AT_FDCWD, &get_handle_path(&handle), to_safe_mode(mode), FchmodatFlags::FollowSymlink)
            }
            MetadataChange::Length(length) => truncate(&get_handle_path(&handle), length as i64),
            MetadataChange::Owner(user, group) => {
                fchownat(&handle, "", Some(Uid::from_raw(user)), Some(Gid::from_raw(group)), AtFlags::AT_EMPTY_PATH)
            }
            MetadataChange::Times(times) => set_handle_times(&handle, times),
        }
        .map(|()| SUCCESS)
    }
}

/// Opens the `/proc` link of a descriptor whose file has no name. Another thread may have replaced the descriptor since
/// it was resolved, so the opened inode is checked again.
pub(super) fn open_unlinked_descriptor(link: &Path) -> Result<OwnedFd> {
    let handle = fcntl::open(link, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
    let is_pipe_or_socket = || readlink(&get_handle_path(&handle)).is_ok_and(|target| Path::new(&target).is_relative());
    if fstat(&handle)?.st_nlink == 0 || is_pipe_or_socket() { Ok(handle) } else { Err(Errno::EACCES) }
}

/// A file with several hard links may also have a name outside the grants, as in pnpm's store. `api.fs` replaces a file
/// instead of writing to its inode, and the broker gets the same effect by copying it before the first change.
#[derive(Default)]
pub(super) struct HardLinks {
    /// The device and inode numbers of files whose extra links were all created by this program.
    own_inodes: HashSet<(u64, u64)>,
}

impl HardLinks {
    /// `status` is from before the link was created.
    pub fn record_link(&mut self, status: &FileStat) {
        if status.st_nlink <= 1 {
            self.own_inodes.insert((status.st_dev, status.st_ino));
        }
    }

    /// Returns `handle`, or the handle of a copy that has replaced `path`.
    pub fn unshare(&self, path: &ResolvedPath, handle: OwnedFd, status: &FileStat) -> Result<OwnedFd> {
        let file_type = get_file_type(status);
        if status.st_nlink <= 1
            || file_type == libc::S_IFDIR
            || self.own_inodes.contains(&(status.st_dev, status.st_ino))
        {
            return Ok(handle);
        }
        if file_type != libc::S_IFREG {
            return Err(Errno::EACCES);
        }
        // The copy gets a name only once it is complete.
        let flags = OFlag::O_TMPFILE | OFlag::O_WRONLY | OFlag::O_CLOEXEC;
        let copy = File::from(openat(&path.parent, ".", flags, Mode::S_IRUSR | Mode::S_IWUSR)?);
        let copy_inode = copy_content(&handle, &copy).map_err(to_errno)?;
        fchmod(&copy, to_safe_mode(status.st_mode))?;
        let name = format!(".plugd-{copy_inode}");
        nix::unistd::linkat(AT_FDCWD, &get_handle_path(&copy), &path.parent, &*name, AtFlags::AT_SYMLINK_FOLLOW)?;
        renameat(&path.parent, &*name, &path.parent, path.name())
            .inspect_err(|_| _ = unlinkat(&path.parent, &*name, UnlinkatFlags::NoRemoveDir))?;
        fcntl::open(&get_handle_path(&copy), OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
    }
}

/// Also copies the modification time. Returns the inode number of `destination`.
fn copy_content(source: &OwnedFd, mut destination: &File) -> io::Result<u64> {
    let mut source = fs::File::open(get_handle_path(source))?;
    io::copy(&mut source, &mut destination)?;
    destination.set_times(FileTimes::new().set_modified(source.metadata()?.modified()?))?;
    Ok(destination.metadata()?.ino())
}
