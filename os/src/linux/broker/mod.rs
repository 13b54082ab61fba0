//! The system call broker of one confined program. It runs on a thread of the program's supervisor, because under Yama
//! only an ancestor may read a process's memory.
//!
//! The broker copies a call's arguments once, checks the copy, and performs the call itself. It lets the kernel run the
//! original call only if Landlock checks that call, or if the decision depended on registers alone.

mod access;
mod calls;
mod dns;
mod entries;
mod host;
mod metadata;
mod notification;
mod open;
mod paths;
mod processes;
mod reads;
mod relay;
mod settings_files;
mod sockets;

use std::fs::{self, Permissions};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use nix::errno::Errno;
pub(super) use paths::open_without_symlinks;
use walkdir::WalkDir;

use self::access::AccessChecker;
use self::host::HostClient;
use self::metadata::HardLinks;
use self::notification::Listener;
use self::sockets::UnixListeners;
use crate::confine::SandboxPolicy;

type Result<T> = std::result::Result<T, Errno>;

/// File operations run one at a time on the broker's thread. Only calls that can block get another thread.
struct Broker {
    policy: Arc<SandboxPolicy>,
    host: Arc<HostClient>,
    access: AccessChecker,
    hard_links: HardLinks,
    unix_listeners: UnixListeners,
}

/// Serves notifications until the last process that uses the filter is reaped, then deletes the temporary directory.
pub(super) fn run(listener: OwnedFd, policy: SandboxPolicy, query_socket: OwnedFd) {
    let policy = Arc::new(policy);
    // Dropped last, because the host also deletes the temporary directory once this connection closes.
    let host = Arc::new(HostClient::new(query_socket));
    // SAFETY: the call takes no pointer. It gives this thread its own umask and working directory.
    let is_unshared = unsafe { libc::unshare(libc::CLONE_FS) } == 0;
    // The broker acts for the program, so it must not have more privileges than the program.
    if is_unshared && super::capabilities::drop_all().is_ok() {
        let mut broker = Broker {
            access: AccessChecker::new(policy.clone(), host.clone()),
            policy: policy.clone(),
            host: host.clone(),
            hard_links: HardLinks::default(),
            unix_listeners: UnixListeners::default(),
        };
        let listener = Listener::new(listener);
        while let Some(call) = listener.receive() {
            let result = broker.dispatch(&call);
            call.respond(result);
        }
    }
    remove_temporary_directory(&policy.temporary_directory);
}

fn remove_temporary_directory(directory: &Path) {
    if fs::remove_dir(directory).or_else(|_| fs::remove_dir_all(directory)).is_ok() {
        return;
    }
    // Some tools, such as Go, make their cache directories read-only.
    for entry in WalkDir::new(directory).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
        let _ = fs::set_permissions(entry.path(), Permissions::from_mode(0o700));
    }
    let _ = fs::remove_dir_all(directory);
}

fn to_errno(error: std::io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno::from_raw)
}
