//! `open` with a flag that writes, creates or truncates.

use std::os::fd::OwnedFd;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{self, FcntlArg, OFlag, fcntl, openat};
use nix::sys::stat::{Mode, fstat};

use super::access::WriteKind;
use super::metadata::to_safe_mode;
use super::notification::{Response, Syscall};
use super::paths::{PathArgument, ResolvedPath, SHARED_TEMPORARY_DIRECTORY, Target, get_file_type, get_handle_path};
use super::{Broker, Result};
use crate::confine::FileAccess;
use crate::system::confine::WRITABLE_DEVICES;

const EXCLUSIVE: OFlag = OFlag::O_CREAT.union(OFlag::O_EXCL);
const EXECUTE_BITS: libc::mode_t = 0o111;
/// How often the writer of a FIFO checks for a reader. A blocking `open` could outlive its caller.
const FIFO_POLL_INTERVAL: Duration = Duration::from_millis(2);

impl Broker {
    pub(super) fn open(
        &mut self,
        call: &Syscall,
        path: Result<PathArgument>,
        flags: libc::c_int,
        mode: libc::mode_t,
    ) -> Result<Response> {
        let flags = OFlag::from_bits_retain(flags);
        if !flags.intersects(OFlag::O_ACCMODE | OFlag::O_CREAT | OFlag::O_TRUNC) {
            return Ok(path.and_then(|path| self.open_for_reading(call, path, flags)).unwrap_or(Response::Continue));
        }
        let mut path = path?;
        // glibc's `tmpfile` ignores TMPDIR.
        if flags.contains(OFlag::O_TMPFILE) && path.path == *SHARED_TEMPORARY_DIRECTORY {
            path.path = self.policy.temporary_directory.clone();
        }
        if flags.contains(OFlag::O_NOFOLLOW) || flags.contains(EXCLUSIVE) {
            path = path.without_following();
        }
        match path.resolve(call, &self.policy)? {
            Target::Path(path) if !WRITABLE_DEVICES.iter().any(|device| path.real_path == **device) => {
                self.open_file(call, &path, flags, to_safe_mode(mode))
            }
            // Landlock checks the path that the kernel finds, and allows writing only to those devices and to pipes.
            // Before Linux 6.2 it would not stop a read-only `O_TRUNC`.
            _ if flags.intersects(OFlag::O_ACCMODE) => Ok(Response::Continue),
            _ => Err(Errno::EACCES),
        }
    }

    fn open_file(&mut self, call: &Syscall, path: &ResolvedPath, flags: OFlag, mode: Mode) -> Result<Response> {
        if !flags.contains(OFlag::O_CREAT) {
            path.stat()?;
        } else if path.must_be_directory {
            return Err(Errno::EISDIR);
        }
        if flags.contains(EXCLUSIVE) {
            self.access.check_new(WriteKind::Write, path)?;
        } else {
            self.access.check(WriteKind::Write, path)?;
        }

        let broker_flags = flags | OFlag::O_CLOEXEC | OFlag::O_NOCTTY;
        if flags.contains(OFlag::O_CREAT) || flags.contains(OFlag::O_TMPFILE) {
            call.apply_umask()?;
            let exclusive_flag = if flags.contains(OFlag::O_CREAT) { OFlag::O_EXCL } else { OFlag::empty() };
            match openat(&path.parent, path.name(), broker_flags | OFlag::O_NOFOLLOW | exclusive_flag, mode) {
                Err(Errno::EEXIST) if !flags.contains(OFlag::O_EXCL) => {}
                result => return send_file(call, result?, flags, mode.bits()),
            }
        }

        // A write grant does not include reading what the file contained.
        let exposes_content = !flags.contains(OFlag::O_WRONLY) && !flags.contains(OFlag::O_TRUNC);
        if exposes_content && !self.access.is_readable(&path.real_path) {
            return Err(self.access.deny(FileAccess::Read, &path.real_path));
        }
        let handle = path.open_handle()?;
        let status = fstat(&handle)?;
        let reopen_flags = broker_flags - EXCLUSIVE - OFlag::O_NOFOLLOW;
        match get_file_type(&status) {
            libc::S_IFREG => {
                let handle = self.hard_links.unshare(path, handle, &status)?;
                send_file(call, reopen(&handle, reopen_flags)?, flags, status.st_mode)
            }
            libc::S_IFIFO if self.access.is_temporary(&path.real_path) => call.defer(move |call| {
                let fifo = wait_for_fifo_reader(call, &handle, reopen_flags)?;
                send_file(call, fifo, flags, 0)
            }),
            libc::S_IFDIR => Err(Errno::EISDIR),
            libc::S_IFLNK => Err(Errno::ELOOP),
            _ => Err(Errno::EACCES),
        }
    }
}

pub(super) fn reopen(handle: &OwnedFd, flags: OFlag) -> Result<OwnedFd> {
    fcntl::open(&get_handle_path(handle), flags, Mode::empty())
}

fn wait_for_fifo_reader(call: &Syscall, handle: &OwnedFd, flags: OFlag) -> Result<OwnedFd> {
    loop {
        match reopen(handle, flags | OFlag::O_NONBLOCK) {
            Err(Errno::ENXIO) if !flags.contains(OFlag::O_NONBLOCK) => call.check_pending()?,
            result => return result.and_then(|fifo| fcntl(&fifo, FcntlArg::F_SETFL(flags)).map(|_| fifo)),
        }
        std::thread::sleep(FIFO_POLL_INTERVAL);
    }
}

fn send_file(call: &Syscall, descriptor: OwnedFd, flags: OFlag, mode: libc::mode_t) -> Result<Response> {
    let is_close_on_exec = flags.contains(OFlag::O_CLOEXEC);
    if mode & EXECUTE_BITS == 0 {
        return Ok(Response::Descriptor { descriptor, is_close_on_exec });
    }
    // The broker's copy must be closed before the caller resumes, or executing the file could fail with ETXTBSY.
    Ok(Response::Value(call.install_descriptor(descriptor, is_close_on_exec)?.into()))
}
