//! Applies Landlock and the seccomp filter to a confined program.

mod bpf;
mod filter;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread::JoinHandle;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, make_bitflags,
};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::broker::{self, open_without_symlinks};
use crate::confine::{ConfineError, SandboxPolicy};

/// From Linux 5.19, which also added `SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV`.
const MIN_LANDLOCK_ABI: i64 = 2;
/// From Linux 6.12. Before that, the broker checks signals.
const SIGNAL_SCOPE_ABI: i64 = 6;
/// `RLIMIT_NPROC` counts threads, so it allows this many for each process of the tree's limit.
const THREADS_PER_PROCESS: u64 = 8;

const READ: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | ReadDir | Execute});
const LIST: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadDir});
const READ_WRITE: BitFlags<AccessFs> = make_bitflags!(AccessFs::{ReadFile | WriteFile | Truncate});

const SYSTEM_DIRECTORIES: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/nix/store",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew",
];
/// Runtimes size their heaps and thread pools from these.
const SYSTEM_INFORMATION: &[&str] = &[
    "/dev/random",
    "/dev/urandom",
    "/sys/devices/system/cpu",
    "/sys/fs/cgroup",
    "/sys/kernel/mm/transparent_hugepage",
];
/// The only files that a program opens for writing without the broker.
pub(super) const WRITABLE_DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full"];

/// Returns a description of the mechanisms if this system can confine programs.
pub fn check_support() -> Result<String, ConfineError> {
    static PROBLEM: LazyLock<Option<&str>> = LazyLock::new(|| {
        let ptrace_scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let action = libc::SECCOMP_RET_USER_NOTIF;
        // SAFETY: the call only reads `action`.
        let result = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_ACTION_AVAIL, 0, &raw const action) };
        if get_landlock_abi() < MIN_LANDLOCK_ABI {
            Some("it requires Linux 5.19 or later with Landlock enabled")
        } else if result != 0 {
            Some("the kernel lacks seccomp user notification")
        } else if matches!(ptrace_scope.trim(), "2" | "3") {
            Some("kernel.yama.ptrace_scope is above 1, so the broker cannot read system call arguments")
        } else {
            None
        }
    });
    match *PROBLEM {
        Some(problem) => Err(ConfineError::Unsupported(problem)),
        None => Ok(format!("Landlock ABI {} and a seccomp broker", get_landlock_abi())),
    }
}

/// Returns the real paths of the directories that contain the system's programs, libraries and configuration.
pub fn list_system_directories() -> &'static [PathBuf] {
    static DIRECTORIES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let mut paths: Vec<_> = SYSTEM_DIRECTORIES.iter().filter_map(|path| std::fs::canonicalize(path).ok()).collect();
        paths.sort();
        paths.dedup_by(|path, parent| path.starts_with(parent));
        paths
    });
    &DIRECTORIES
}

pub(crate) fn create_ruleset(policy: &SandboxPolicy) -> Result<OwnedFd, ConfineError> {
    check_support()?;
    let readable_paths = policy.readable_paths.iter().chain([&policy.temporary_directory]).map(PathBuf::as_path);
    let readable_paths = readable_paths.chain(SYSTEM_INFORMATION.iter().map(Path::new));
    // Only the names in `/proc` are listable. The broker opens the files of the program's own processes.
    let listable_directories = policy.working_trees.iter().chain(&policy.listable_directories).map(PathBuf::as_path);
    let listable_directories = listable_directories.chain([Path::new("/proc")]);
    let rules = (readable_paths.map(|path| (path, READ)))
        .chain(listable_directories.map(|path| (path, LIST)))
        .chain(WRITABLE_DEVICES.iter().map(|path| (Path::new(path), READ_WRITE)));
    // A symlink in a real path appeared after the path was checked, so the rule is dropped.
    let rules = rules.filter_map(|(path, access)| {
        Some(Ok::<_, RulesetError>(PathBeneath::new(open_without_symlinks(path, OFlag::O_PATH).ok()?, access)))
    });
    let create = || {
        let ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V6))?;
        let ruleset = ruleset.handle_access(AccessNet::from_all(ABI::V6))?.scope(Scope::from_all(ABI::V6))?;
        ruleset.create()?.add_rules(rules)
    };
    Option::from(create().map_err(io::Error::other)?).ok_or(ConfineError::Unsupported("Landlock is disabled"))
}

/// Everything that entering the sandbox needs, allocated before the child is created.
pub(crate) struct PreparedSandbox {
    policy: SandboxPolicy,
    ruleset: OwnedFd,
    query_socket: OwnedFd,
    filter: &'static [libc::sock_filter],
    max_user_threads: u64,
    /// Set by the child, which shares the supervisor's memory and descriptor table at that point.
    listener: Cell<Option<OwnedFd>>,
}

impl PreparedSandbox {
    pub fn new(policy: SandboxPolicy, ruleset: OwnedFd, query_socket: OwnedFd) -> Self {
        static FILTERS: LazyLock<[Vec<libc::sock_filter>; 2]> = LazyLock::new(|| {
            let brokers_signals = get_landlock_abi() < SIGNAL_SCOPE_ABI;
            [false, true].map(|brokers_every_read| filter::compile(brokers_signals, brokers_every_read))
        });
        let filter = &FILTERS[usize::from(policy.brokers_every_read)];
        // The supervisor samples the process count, and a fork bomb is faster than that. This bounds it meanwhile.
        let max_user_threads = count_system_threads() + policy.limits.process_count as u64 * THREADS_PER_PROCESS;
        Self { policy, ruleset, query_socket, filter, max_user_threads, listener: Cell::new(None) }
    }

    /// Permanently confines the calling thread and its future children. Does not allocate.
    pub fn enter(&self) -> Result<(), Errno> {
        let (soft_limit, _) = getrlimit(Resource::RLIMIT_NPROC)?;
        let max_user_threads = self.max_user_threads.min(soft_limit);
        setrlimit(Resource::RLIMIT_NPROC, max_user_threads, max_user_threads)?;
        super::capabilities::drop_all()?;
        // SAFETY: the call takes no pointer.
        Errno::result(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0) })?;

        let program = libc::sock_fprog { len: self.filter.len() as u16, filter: self.filter.as_ptr().cast_mut() };
        // Without the second flag, a signal would restart a call that the broker has already performed.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: the kernel only reads `program`, and returns a new descriptor that nothing else owns.
        let listener = unsafe {
            let result = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program);
            OwnedFd::from_raw_fd(Errno::result(result)? as i32)
        };
        self.listener.set(Some(listener));
        Ok(())
    }

    /// The thread exits after the last confined process is reaped. Without it, every brokered call fails.
    pub fn start_broker(self) -> Option<JoinHandle<()>> {
        let Self { policy, query_socket, listener, .. } = self;
        let listener = listener.into_inner()?;
        std::thread::Builder::new().spawn(move || broker::run(listener, policy, query_socket)).ok()
    }
}

fn count_system_threads() -> u64 {
    // SAFETY: the structure contains only integers, and the call writes only to it.
    unsafe {
        let mut information: libc::sysinfo = std::mem::zeroed();
        libc::sysinfo(&mut information);
        information.procs.into()
    }
}

/// Returns a negative number if the kernel has no Landlock.
fn get_landlock_abi() -> i64 {
    const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;
    // SAFETY: with this flag and no attributes, the call accesses no memory and creates no descriptor.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, LANDLOCK_CREATE_RULESET_VERSION) }
}
