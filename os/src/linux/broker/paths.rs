//! Resolves a path argument as the calling thread would, to a real path.
//!
//! The policy is checked against the real path. Its parent is opened with `RESOLVE_NO_SYMLINKS` and its last component
//! is never followed, so a symlink that appears after the check has no effect.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, OpenHow, ResolveFlag, openat, openat2, readlink, readlinkat};
use nix::sys::stat::{FileStat, Mode, fstatat, lstat};
use plugd_policy::paths::{MAX_SYMLINKS, normalize};

use super::Result;
use super::notification::Syscall;
use crate::confine::SandboxPolicy;

/// POSIX shared memory and semaphores are files here. Each program gets its own, in its temporary directory.
const SHARED_MEMORY_DIRECTORY: &str = "/dev/shm";
/// Some programs ignore TMPDIR. A file that one creates directly in this directory goes to its temporary directory.
pub(super) const SHARED_TEMPORARY_DIRECTORY: &str = "/tmp";

/// A copy of a path argument.
pub(super) struct PathArgument {
    pub path: PathBuf,
    directory: RawFd,
    follows_symlink: bool,
    /// `AT_EMPTY_PATH`: an empty `path` refers to the descriptor `directory` itself.
    allows_empty_path: bool,
    /// Whether [`Self::find_private_path`] applies.
    is_redirectable: bool,
}

pub(super) enum Target {
    Path(ResolvedPath),
    /// A descriptor of the caller that has no path, such as a pipe or a deleted file. Contains its `/proc` link.
    Descriptor(PathBuf),
}

pub(super) struct ResolvedPath {
    pub real_path: PathBuf,
    /// Absolute and normalized, with its symlinks unresolved.
    pub lexical_path: PathBuf,
    pub parent: OwnedFd,
    /// The argument ended in a slash, `.` or `..`.
    pub must_be_directory: bool,
}

impl PathArgument {
    pub fn new(path: PathBuf) -> Self {
        Self { path, directory: libc::AT_FDCWD, follows_symlink: true, allows_empty_path: false, is_redirectable: true }
    }

    pub fn read(call: &Syscall, directory: RawFd, address: u64) -> Result<Self> {
        Ok(Self { directory, ..Self::new(call.read_path(address)?) })
    }

    pub fn from_descriptor(descriptor: RawFd) -> Result<Self> {
        let argument = Self { directory: descriptor, allows_empty_path: true, ..Self::new(PathBuf::new()) };
        if descriptor < 0 { Err(Errno::EBADF) } else { Ok(argument) }
    }

    /// Applies `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
    pub fn with_flags(self, flags: libc::c_int) -> Self {
        let follows_symlink = flags & libc::AT_SYMLINK_NOFOLLOW == 0;
        Self { follows_symlink, allows_empty_path: flags & libc::AT_EMPTY_PATH != 0, ..self }
    }

    pub fn without_following(self) -> Self {
        Self { follows_symlink: false, ..self }
    }

    pub fn without_redirection(self) -> Self {
        Self { is_redirectable: false, ..self }
    }

    /// Whether the last component is `.` or `..`, which cannot be removed or renamed.
    pub fn ends_with_dots(&self) -> bool {
        let mut names = self.path.as_os_str().as_bytes().rsplit(|byte| *byte == b'/');
        matches!(names.find(|name| !name.is_empty()), Some(b"." | b".."))
    }

    pub fn has_parent_component(&self) -> bool {
        self.path.iter().any(|name| name == "..")
    }

    /// Returns the path in the program's temporary directory that stands for this one.
    pub fn find_private_path(&self, policy: &SandboxPolicy) -> Option<PathBuf> {
        let path = self.is_redirectable.then_some(&self.path)?;
        if let Ok(name) = path.strip_prefix(SHARED_MEMORY_DIRECTORY) {
            return Some(policy.temporary_directory.join(name));
        }
        let name = path.file_name().filter(|_| path.parent() == Some(SHARED_TEMPORARY_DIRECTORY.as_ref()))?;
        let private_path = policy.temporary_directory.join(name);
        let is_granted = policy.writable_directories.iter().any(|directory| path.starts_with(&directory.path));
        // An existing file in `/tmp` is another program's, so accessing it is a denial.
        let is_private = private_path.symlink_metadata().is_ok() || path.symlink_metadata().is_err();
        (is_private && !is_granted).then_some(private_path)
    }

    /// Returns the absolute path, if it has no `..` and contains no symlink or does not exist. This is cheaper than
    /// [`Self::resolve`], and not enough to perform a call.
    pub fn find_direct_path(&self, call: &Syscall) -> Option<PathBuf> {
        let path = match self.path.is_absolute() {
            _ if self.has_parent_component() => return None,
            true => self.path.clone(),
            false => Path::new(&readlink(&self.get_directory_link(call)).ok()?).join(&self.path),
        };
        (open_without_symlinks(&path, OFlag::O_PATH).err() != Some(Errno::ELOOP)).then_some(path)
    }

    /// True only for an absolute path that exists, and that means the same in the broker as in the caller.
    pub fn is_known_to_exist(&self) -> bool {
        let is_per_process = ["/dev", "/proc"].iter().any(|directory| self.path.starts_with(directory));
        self.path.is_absolute() && !is_per_process && lstat(&self.path).is_ok()
    }

    fn get_directory_link(&self, call: &Syscall) -> PathBuf {
        PathBuf::from(match self.directory {
            libc::AT_FDCWD => format!("/proc/{}/cwd", call.thread_id),
            descriptor => format!("/proc/{}/fd/{descriptor}", call.thread_id),
        })
    }

    /// For calls that operate on a directory entry.
    pub fn resolve_entry(self, call: &Syscall, policy: &SandboxPolicy) -> Result<ResolvedPath> {
        match self.without_following().resolve(call, policy)? {
            Target::Path(path) => Ok(path),
            Target::Descriptor(_) => Err(Errno::EACCES),
        }
    }

    pub fn resolve(&self, call: &Syscall, policy: &SandboxPolicy) -> Result<Target> {
        let is_empty = self.path.as_os_str().is_empty();
        if is_empty && !self.allows_empty_path {
            return Err(Errno::ENOENT);
        }
        let mut path = self.path.clone();
        if path.is_relative() {
            let link = self.get_directory_link(call);
            let base = PathBuf::from(readlink(&link).map_err(|_| Errno::EBADF)?);
            if !is_live_path(&base) {
                return if is_empty { Ok(Target::Descriptor(link)) } else { Err(Errno::ENOENT) };
            }
            path = base.join(path);
        } else if let Some(private_path) = self.find_private_path(policy) {
            path = private_path;
        }
        call.check_pending()?;

        let must_be_directory = self.ends_with_dots() || self.path.as_os_str().as_bytes().ends_with(b"/");
        let follows_symlink = self.follows_symlink && !is_empty;
        let lexical_path = normalize(&path);
        // Most paths contain no symlink, which one call proves.
        if !self.has_parent_component() && !lexical_path.starts_with("/proc") {
            match open_parent(&lexical_path) {
                Err(Errno::ELOOP) => {}
                Ok(parent) if follows_symlink && readlinkat(&parent, get_name(&lexical_path)).is_ok() => {}
                parent => {
                    let real_path = lexical_path.clone();
                    return Ok(Target::Path(ResolvedPath {
                        real_path,
                        lexical_path,
                        parent: parent?,
                        must_be_directory,
                    }));
                }
            }
        }
        Ok(match follow_symlinks(call, &path, follows_symlink)? {
            Followed::Descriptor(link) => Target::Descriptor(link),
            Followed::Path(real_path) => Target::Path(ResolvedPath {
                parent: open_parent(&real_path)?,
                real_path,
                lexical_path,
                must_be_directory,
            }),
        })
    }
}

enum Followed {
    Path(PathBuf),
    Descriptor(PathBuf),
}

/// `/proc/self` means the caller here, not the broker. The last component need not exist.
fn follow_symlinks(call: &Syscall, path: &Path, follows_last: bool) -> Result<Followed> {
    let list_reversed = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<OsString>>();
    let (mut remaining_names, mut real_path, mut symlink_count) = (list_reversed(path), PathBuf::new(), 0);
    while let Some(name) = remaining_names.pop() {
        let is_last = remaining_names.is_empty();
        match name.as_bytes() {
            b"." => continue,
            b".." => {
                real_path.pop();
                continue;
            }
            b"self" if real_path == *"/proc" => real_path.push(call.get_process_id()?.to_string()),
            b"thread-self" if real_path == *"/proc" => {
                real_path.push(format!("{}/task/{}", call.get_process_id()?, call.thread_id));
            }
            _ => real_path.push(name),
        }
        if is_last && !follows_last {
            break;
        }
        let target = match readlink(&real_path) {
            Ok(target) => PathBuf::from(target),
            Err(Errno::EINVAL) => continue,
            Err(Errno::ENOENT) if is_last => break,
            Err(errno) => return Err(errno),
        };
        if let Some(pid) = parse_proc_pid(&real_path) {
            if pid != call.thread_id && pid != call.get_process_id()? {
                return Err(Errno::EACCES);
            }
            if !is_live_path(&target) {
                return if is_last { Ok(Followed::Descriptor(real_path)) } else { Err(Errno::ENOENT) };
            }
        }
        symlink_count += 1;
        if symlink_count > MAX_SYMLINKS {
            return Err(Errno::ELOOP);
        }
        real_path.pop();
        remaining_names.extend(list_reversed(&target));
    }
    Ok(Followed::Path(real_path))
}

/// Returns the pid of a path in `/proc/PID`.
pub(super) fn parse_proc_pid(path: &Path) -> Option<i32> {
    path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()
}

/// Whether the target of a `/proc` link is a path that leads to the file, unlike `pipe:[1]` or `/a (deleted)`.
fn is_live_path(target: &Path) -> bool {
    target.is_absolute() && !target.as_os_str().as_bytes().ends_with(b" (deleted)")
}

impl ResolvedPath {
    pub fn name(&self) -> &OsStr {
        get_name(&self.real_path)
    }

    pub fn exists(&self) -> bool {
        fstatat(&self.parent, self.name(), AtFlags::AT_SYMLINK_NOFOLLOW).is_ok()
    }

    pub fn stat(&self) -> Result<FileStat> {
        let status = fstatat(&self.parent, self.name(), AtFlags::AT_SYMLINK_NOFOLLOW)?;
        if self.must_be_directory && get_file_type(&status) != libc::S_IFDIR { Err(Errno::ENOTDIR) } else { Ok(status) }
    }

    /// Returns an `O_PATH` descriptor, which pins the inode without opening a device or a FIFO.
    pub fn open_handle(&self) -> Result<OwnedFd> {
        let directory_flag = if self.must_be_directory { OFlag::O_DIRECTORY } else { OFlag::empty() };
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC | directory_flag;
        openat(&self.parent, self.name(), flags, Mode::empty())
    }
}

pub(super) fn get_file_type(status: &FileStat) -> libc::mode_t {
    status.st_mode & libc::S_IFMT
}

/// Returns a path by which the broker can pass the inode of `handle` to a call that takes no descriptor.
pub(super) fn get_handle_path(handle: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd()).into()
}

pub(in crate::system) fn open_without_symlinks(path: &Path, flags: OFlag) -> Result<OwnedFd> {
    openat2(AT_FDCWD, path, OpenHow::new().flags(flags | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
}

fn open_parent(path: &Path) -> Result<OwnedFd> {
    open_without_symlinks(path.parent().unwrap_or(path), OFlag::O_PATH | OFlag::O_DIRECTORY)
}

fn get_name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or(".".as_ref())
}
