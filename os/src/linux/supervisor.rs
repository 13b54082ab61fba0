//! The system calls of the fork server and the supervisors.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use std::{fs, io};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

use crate::supervisor::launch::ExecFn;
use crate::supervisor::reaper::{HANDLED_SIGNALS, Wakeup};
use crate::supervisor::wire::LaunchStep;

pub(crate) const DESCRIPTOR_DIRECTORY: &str = "/proc/self/fd";
/// Makes `waitpid` also report children that exit without SIGCHLD.
pub(crate) const WAIT_ALL_CHILDREN: c_int = libc::__WALL;
const STACK_BYTES: usize = 64 << 10;

/// The signals of this process, read as events.
pub(crate) struct Signals(SignalFd);

impl Signals {
    pub fn block() -> io::Result<Self> {
        let set = SigSet::from_iter(HANDLED_SIGNALS);
        // `RLIMIT_FSIZE` must fail the write of a record instead of killing the supervisor.
        (set | Signal::SIGXFSZ).thread_set_mask()?;
        Ok(Self(SignalFd::with_flags(&set, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?))
    }

    /// Waits for a signal, for input on `socket`, or until `timeout`.
    pub fn wait(&self, socket: Option<BorrowedFd<'_>>, timeout: Option<Duration>) -> Wakeup {
        let watched = [Some(self.0.as_fd()), socket].into_iter().flatten();
        let mut watched: Vec<_> = watched.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        let timeout = timeout.map_or(PollTimeout::NONE, |time| time.try_into().unwrap_or(PollTimeout::MAX));
        if poll(&mut watched, timeout).is_err() {
            return Wakeup::default();
        }
        let is_ready = |index: usize| watched.get(index).and_then(PollFd::any) == Some(true);
        let signal = if is_ready(0) { self.0.read_signal().ok().flatten() } else { None };
        let must_exit = signal.is_some_and(|signal| signal.ssi_signo != Signal::SIGCHLD as u32);
        Wakeup { is_readable: is_ready(1), must_exit }
    }
}

pub(crate) fn reset_signals() {
    let default_action = [0u64; 4];
    for signal in 1..=64 {
        // SAFETY: the kernel reads one `sigaction`, in which zeros mean the default. libc's wrapper would refuse
        // the signals that it reserves.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, default_action.as_ptr(), 0usize, 8usize) };
    }
}

pub(crate) fn adopt_orphans(name: &CStr) -> io::Result<()> {
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(nix::sys::prctl::set_name(name)?)
}

/// Whether there is an orphan that `waitpid` does not see. A subreaper has none.
pub(crate) fn has_orphans() -> bool {
    false
}

/// Creates a child as `posix_spawn` does, without copying the supervisor's page tables. The child also shares the
/// descriptor table until it calls [`unshare_descriptors`].
pub(crate) fn spawn_child(exec_child: ExecFn<'_>) -> Result<i32, (LaunchStep, Errno)> {
    type Shared<'a> = (ExecFn<'a>, Option<(LaunchStep, Errno)>);
    extern "C" fn child(shared: *mut c_void) -> c_int {
        // SAFETY: `spawn_child` passes its pair, and does not access it until this process has stopped using it.
        let (exec_child, failure) = unsafe { &mut *shared.cast::<Shared<'_>>() };
        *failure = exec_child().err();
        127
    }

    let mut shared: Shared<'_> = (exec_child, None);
    let mut stack = MaybeUninit::<[u128; STACK_BYTES / size_of::<u128>()]>::uninit();
    let flags = libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: this thread is suspended until the child has called `execve` or exited, so only the child uses `shared`
    // and `stack`, which is aligned and grows down from its end. No signal handler exists to run on it.
    let pid = unsafe { libc::clone(child, stack.as_mut_ptr().add(1).cast(), flags, (&raw mut shared).cast()) };
    if pid < 0 {
        return Err((LaunchStep::Run, Errno::last()));
    }
    let Some(failure) = shared.1 else { return Ok(pid) };
    let _ = nix::sys::wait::waitpid(Pid::from_raw(pid), None);
    Err(failure)
}

/// Gives the child of [`spawn_child`] its own copy of the descriptor table. Confined programs cannot call `unshare`.
pub(crate) fn unshare_descriptors() -> Result<(), Errno> {
    // SAFETY: the call takes no pointer, and its range contains no descriptor.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, libc::CLOSE_RANGE_UNSHARE) })
        .map(drop)
}

/// Like `execve`, which in a sandbox would wait for a broker that does not run yet.
///
/// # Safety
///
/// Every string must be NUL-terminated, and both arrays must end in a null pointer.
pub(crate) unsafe fn execute_program(
    path: *const c_char,
    arguments: *const *const c_char,
    environment: *const *const c_char,
) {
    // SAFETY: the caller guarantees that the pointers are valid.
    unsafe { libc::syscall(libc::SYS_execveat, libc::AT_FDCWD, path, arguments, environment, 0) };
}

/// Makes the OOM killer prefer this process and its descendants to the daemon. Raising the score needs no privilege.
pub(crate) fn raise_oom_score() {
    const PATH: &str = "/proc/self/oom_score_adj";
    /// Counts as half of the system's memory.
    const SCORE_INCREASE: i32 = 500;
    const MAX_SCORE: i32 = 1000;
    let score: i32 = fs::read_to_string(PATH).ok().and_then(|score| score.trim().parse().ok()).unwrap_or_default();
    let _ = fs::write(PATH, (score + SCORE_INCREASE).min(MAX_SCORE).to_string());
}

pub(crate) fn get_boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// The marker is the soft `RLIMIT_LOCKS`, which Linux does not enforce, and which survives `fork`, `exec`, `setsid` and
/// a cleared environment.
pub(crate) fn set_tree_marker(mark: u64) {
    let locks = Resource::RLIMIT_LOCKS;
    let _ = getrlimit(locks).and_then(|(_, hard)| setrlimit(locks, mark, hard));
}

pub(crate) fn get_tree_marker(pid: i32) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: with no new limit given, the call only writes to `limit`.
    let result = unsafe { libc::prlimit(pid, libc::RLIMIT_LOCKS, std::ptr::null(), &mut limit) };
    (result == 0).then_some(limit.rlim_cur)
}
