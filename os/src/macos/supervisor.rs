//! The system calls of the fork server and the supervisors.

use std::ffi::{CStr, c_int};
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::select::{FdSet, pselect};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::time::TimeSpec;
use nix::unistd::{ForkResult, fork};

use crate::supervisor::launch::ExecFn;
use crate::supervisor::reaper::{HANDLED_SIGNALS, KILL_RETRY_INTERVAL, Wakeup};
use crate::supervisor::wire::{LaunchStep, Packet, SupervisorEvent};
use crate::tree::get_own_pid;
use crate::zygote::exit_now;

pub(crate) use libc::execve as execute_program;

pub(crate) const DESCRIPTOR_DIRECTORY: &str = "/dev/fd";
pub(crate) const WAIT_ALL_CHILDREN: c_int = 0;

static MUST_EXIT: AtomicBool = AtomicBool::new(false);

/// The signals of this process, which are delivered only while it waits. A kqueue would not survive `fork`.
pub(crate) struct Signals(());

impl Signals {
    pub fn block() -> io::Result<Self> {
        extern "C" fn handle_signal(number: c_int) {
            MUST_EXIT.fetch_or(number != libc::SIGCHLD, Ordering::Relaxed);
        }
        // `RLIMIT_FSIZE` must fail the write of a record instead of killing the supervisor.
        (SigSet::from_iter(HANDLED_SIGNALS) | Signal::SIGXFSZ).thread_set_mask()?;
        for awaited in HANDLED_SIGNALS {
            // SAFETY: the handler only sets an atomic flag.
            unsafe { signal(awaited, SigHandler::Handler(handle_signal)) }?;
        }
        Ok(Self(()))
    }

    /// Waits for a signal, for input on `socket`, or at most until `timeout`.
    pub fn wait(&self, socket: Option<BorrowedFd<'_>>, timeout: Option<Duration>) -> Wakeup {
        let mut readable = FdSet::new();
        socket.into_iter().for_each(|socket| readable.insert(socket));
        // No signal reports that an orphan has exited, so poll.
        let timeout = timeout.map(|timeout| TimeSpec::from(timeout.min(KILL_RETRY_INTERVAL)));
        let still_blocked = Signal::SIGXFSZ | Signal::SIGPIPE;
        let count = pselect(None, &mut readable, None, None, timeout.as_ref(), &still_blocked);
        Wakeup { is_readable: count == Ok(1), must_exit: MUST_EXIT.swap(false, Ordering::Relaxed) }
    }
}

pub(crate) fn reset_signals() {
    for number in Signal::iterator() {
        // SAFETY: the default action runs no code of ours. The call fails for KILL and STOP, which have no other.
        let _ = unsafe { signal(number, SigHandler::SigDfl) };
    }
}

/// Being a session leader is sufficient: see [`super::processes::get_status`].
pub(crate) fn adopt_orphans(_name: &CStr) -> io::Result<()> {
    Ok(())
}

/// Whether there is an orphan that `waitpid` does not see.
pub(crate) fn has_orphans() -> bool {
    !super::processes::list_children(get_own_pid()).is_empty()
}

/// The child reports a failure through a pipe, which a successful `exec` closes.
pub(crate) fn spawn_child(exec_child: ExecFn<'_>) -> Result<i32, (LaunchStep, Errno)> {
    let (mut reader, mut writer) = io::pipe().map_err(|_| (LaunchStep::Run, Errno::last()))?;
    // SAFETY: a supervisor is single-threaded on macOS, so the child may make any call.
    let ForkResult::Parent { child } = unsafe { fork() }.map_err(|errno| (LaunchStep::Run, errno))? else {
        let Err((step, errno)) = exec_child();
        let _ = writer.write_all(&SupervisorEvent::Failed { step, errno: errno as i32 }.encode());
        exit_now(127)
    };
    drop(writer);
    let mut packet = Packet::default();
    let report = reader.read_exact(&mut packet).ok().and_then(|()| SupervisorEvent::decode(&packet));
    let Some(SupervisorEvent::Failed { step, errno }) = report else { return Ok(child.as_raw()) };
    let _ = nix::sys::wait::waitpid(child, None);
    Err((step, Errno::from_raw(errno)))
}

/// `fork` has already copied the descriptor table.
pub(crate) fn unshare_descriptors() -> Result<(), Errno> {
    Ok(())
}

/// macOS has no setting for this.
pub(crate) fn raise_oom_score() {}

/// Start times are absolute on macOS, so they already distinguish boots.
pub(crate) fn get_boot_id() -> String {
    String::new()
}

/// macOS has no inheritable marker, so cleanup finds only the recorded program and its current descendants.
pub(crate) fn set_tree_marker(_: u64) {}

pub(crate) fn get_tree_marker(_: i32) -> Option<u64> {
    None
}
