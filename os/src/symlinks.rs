//! Creates symlinks for plugins, with the mark that [`plugd_policy::symlinks`] describes, and keeps that mark.

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::BorrowedFd;
use std::path::Path;

use nix::Result;
use nix::errno::Errno;
use nix::fcntl::{AtFlags, renameat};
use nix::sys::stat::{FileStat, UtimensatFlags, fstatat, utimensat};
use nix::sys::time::TimeSpec;
use nix::time::ClockId;
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};
use plugd_policy::symlinks::{MARK_NANOSECONDS, UNMARKED_NAME_PREFIX};

/// Like `symlinkat`. The symlink gets `name` only once it is marked.
pub fn create_marked_symlink(target: &Path, directory: BorrowedFd<'_>, name: &OsStr) -> Result<()> {
    if fstatat(directory, name, AtFlags::AT_SYMLINK_NOFOLLOW).is_ok() {
        return Err(Errno::EEXIST);
    }
    let unmarked_name = &*format!("{UNMARKED_NAME_PREFIX}{:x}", RandomState::new().hash_one(name));
    symlinkat(target, directory, unmarked_name)?;
    let mark_and_link = || {
        let modified = to_marked_time(TimeSpec::UTIME_NOW)?;
        utimensat(directory, unmarked_name, &TimeSpec::UTIME_OMIT, &modified, UtimensatFlags::NoFollowSymlink)?;
        match linkat(directory, unmarked_name, directory, name, AtFlags::empty()) {
            // The file system has no hard links.
            Err(Errno::EPERM | Errno::ENOSYS | Errno::ENOTSUP) => renameat(directory, unmarked_name, directory, name),
            result => result,
        }
    };
    let result = mark_and_link();
    let _ = unlinkat(directory, unmarked_name, UnlinkatFlags::NoRemoveDir);
    result
}

/// Like `utimensat` with `AT_SYMLINK_NOFOLLOW`. `times` are the access and modification times.
pub fn set_entry_times(directory: BorrowedFd<'_>, name: &OsStr, times: [TimeSpec; 2]) -> Result<()> {
    cfg_select! {
        // A confined program could replace the entry between two calls that name it.
        target_os = "linux" => {
            use nix::fcntl::{OFlag, openat};
            let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
            set_handle_times(&openat(directory, name, flags, nix::sys::stat::Mode::empty())?, times)
        }
        _ => {
            let [accessed, modified] = keep_mark(&fstatat(directory, name, AtFlags::AT_SYMLINK_NOFOLLOW)?, times)?;
            utimensat(directory, name, &accessed, &modified, UtimensatFlags::NoFollowSymlink)
        }
    }
}

/// Sets the times of the inode that the `O_PATH` descriptor `handle` refers to.
#[cfg(target_os = "linux")]
pub(crate) fn set_handle_times(handle: &std::os::fd::OwnedFd, times: [TimeSpec; 2]) -> Result<()> {
    use std::os::fd::AsRawFd;
    let times: [libc::timespec; 2] = keep_mark(&nix::sys::stat::fstat(handle)?, times)?.map(|time| *time.as_ref());
    // SAFETY: the call reads an empty string and the two elements of `times`.
    Errno::result(unsafe { libc::utimensat(handle.as_raw_fd(), c"".as_ptr(), times.as_ptr(), libc::AT_EMPTY_PATH) })
        .map(drop)
}

fn keep_mark(status: &FileStat, [accessed, modified]: [TimeSpec; 2]) -> Result<[TimeSpec; 2]> {
    let is_marked = status.st_mode & libc::S_IFMT == libc::S_IFLNK && status.st_mtime_nsec == MARK_NANOSECONDS;
    Ok([accessed, if is_marked { to_marked_time(modified)? } else { modified }])
}

fn to_marked_time(time: TimeSpec) -> Result<TimeSpec> {
    Ok(match time.tv_nsec() {
        libc::UTIME_OMIT => time,
        // The previous second, so that the time is not in the future.
        libc::UTIME_NOW => TimeSpec::new(ClockId::CLOCK_REALTIME.now()?.tv_sec() - 1, MARK_NANOSECONDS),
        // A file system clears the nanoseconds of a time that is at or beyond its own limits.
        _ => TimeSpec::new(time.tv_sec().clamp(1, i64::from(i32::MAX) - 1), MARK_NANOSECONDS),
    })
}
