//! Read-only `open`, `execve` and inotify watches.
//!
//! Landlock decides which files are readable, so a read normally continues unchanged. The broker adds what Landlock
//! cannot express, which is virtual files, working trees, settings files and the tree's own `/proc` entries. It also
//! reports denials.

use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::fstat;
use plugd_policy::credentials::is_credential_name;

use super::notification::{Response, Syscall};
use super::open::reopen;
use super::paths::{PathArgument, Target, get_file_type, get_handle_path, open_without_symlinks, parse_proc_pid};
use super::settings_files::read_settings_file;
use super::{Broker, Result, processes, to_errno};
use crate::confine::FileAccess;

/// Every process reads these as it starts, mostly through symlinks.
const LIBRARY_PATHS: &[&str] = &["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache"];
/// The readable paths in `/proc` that describe no process.
const PROC_SYSTEM_PATHS: &[&str] = &[
    "/proc/cpuinfo",
    "/proc/filesystems",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys/fs",
    "/proc/sys/kernel/osrelease",
    "/proc/sys/kernel/pid_max",
    "/proc/sys/kernel/random/uuid",
    "/proc/sys/net/core/somaxconn",
    "/proc/sys/vm",
    "/proc/uptime",
    "/proc/version",
];

impl Broker {
    /// On an error the caller lets the original call continue.
    pub(super) fn open_for_reading(&mut self, call: &Syscall, path: PathArgument, flags: OFlag) -> Result<Response> {
        let is_close_on_exec = flags.contains(OFlag::O_CLOEXEC);
        if let Some(content) = self.policy.virtual_files.get(&path.path) {
            return send_content(content, is_close_on_exec);
        }
        let is_redirected = path.find_private_path(&self.policy).is_some();
        if !is_redirected && self.is_plainly_readable(call, &path) {
            return Ok(Response::Continue);
        }

        let path = if flags.contains(OFlag::O_NOFOLLOW) { path.without_following() } else { path };
        let Target::Path(resolved) = path.resolve(call, &self.policy)? else {
            return Ok(Response::Continue);
        };
        let real_path = &resolved.real_path;
        if is_readable_proc_path(call, real_path) {
            let descriptor = open_without_symlinks(real_path, OFlag::O_RDONLY)?;
            return Ok(Response::Descriptor { descriptor, is_close_on_exec });
        }
        let is_readable = self.access.is_readable(real_path);
        if is_readable && !is_redirected {
            return Ok(Response::Continue);
        }
        let handle = resolved.open_handle()?;
        let relative_path = self.policy.working_trees.iter().find_map(|tree| real_path.strip_prefix(tree).ok());
        let is_working_tree_file = relative_path.is_some_and(|path| !path.iter().any(is_credential_name));
        match get_file_type(&fstat(&handle)?) {
            libc::S_IFREG if is_readable || is_working_tree_file => {
                let descriptor = reopen(&handle, (flags - OFlag::O_NOFOLLOW) | OFlag::O_CLOEXEC)?;
                return Ok(Response::Descriptor { descriptor, is_close_on_exec });
            }
            libc::S_IFREG if let Some(content) = read_settings_file(&resolved, &handle, &self.policy) => {
                return send_content(&content, is_close_on_exec);
            }
            libc::S_IFDIR if relative_path.is_some() || self.access.is_listable(real_path) => {}
            _ if is_readable => {}
            _ => _ = self.access.deny(FileAccess::Read, real_path),
        }
        Ok(Response::Continue)
    }

    /// Reports the denial that Landlock is about to make of an `execve`.
    pub(super) fn audit_execution(&mut self, call: &Syscall, path: Result<PathArgument>) -> Result<Response> {
        if let Ok(path) = path
            && !self.is_plainly_readable(call, &path)
            && let Ok(Target::Path(path)) = path.resolve(call, &self.policy)
            && !self.access.is_readable(&path.real_path)
            && path.exists()
        {
            self.access.deny(FileAccess::Read, &path.real_path);
        }
        Ok(Response::Continue)
    }

    /// A wrong `true` allows nothing, because Landlock checks the call that continues.
    fn is_plainly_readable(&self, call: &Syscall, path: &PathArgument) -> bool {
        LIBRARY_PATHS.iter().any(|library| path.path.starts_with(library))
            || path.find_direct_path(call).is_some_and(|path| self.access.is_readable(&path))
    }

    /// Landlock does not cover inotify, whose events contain file names.
    pub(super) fn add_watch(
        &mut self,
        call: &Syscall,
        inotify: RawFd,
        path: PathArgument,
        mask: u32,
    ) -> Result<Response> {
        let path = if mask & libc::IN_DONT_FOLLOW == 0 { path } else { path.without_following() };
        let Target::Path(path) = path.resolve(call, &self.policy)? else {
            return Err(Errno::EACCES);
        };
        let handle = path.open_handle()?;
        // Watchers try every ancestor of a project, so this denial is not reported.
        if !self.access.is_readable(&path.real_path) {
            return Err(Errno::EACCES);
        }
        let inotify = call.get_descriptor(inotify)?;
        let path = CString::new(get_handle_path(&handle).into_os_string().into_vec()).map_err(|_| Errno::EINVAL)?;
        // SAFETY: `path` is a NUL-terminated string.
        let watch =
            unsafe { libc::inotify_add_watch(inotify.as_raw_fd(), path.as_ptr(), mask & !libc::IN_DONT_FOLLOW) };
        Ok(Response::Value(Errno::result(watch)?.into()))
    }
}

fn send_content(content: &str, is_close_on_exec: bool) -> Result<Response> {
    let file = File::from(memfd_create(c"plugd", MFdFlags::MFD_CLOEXEC)?);
    file.write_all_at(content.as_bytes(), 0).map_err(to_errno)?;
    Ok(Response::Descriptor { descriptor: file.into(), is_close_on_exec })
}

fn is_readable_proc_path(call: &Syscall, real_path: &Path) -> bool {
    match parse_proc_pid(real_path) {
        // `/proc/PID/net` lists the sockets of every process.
        Some(pid) => !real_path.iter().any(|name| name == "net") && processes::is_in_tree(call, pid),
        None => PROC_SYSTEM_PATHS.iter().any(|path| real_path.starts_with(path)),
    }
}
