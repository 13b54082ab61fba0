//! Subreaper logic of the fork server and the supervisors. Every orphaned descendant becomes the subreaper's child, so
//! terminating children until none is left terminates the whole tree.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid, getpgrp};

use crate::system::{processes, supervisor};
use crate::tree::{self, Identity};

/// A stopped process handles SIGTERM only after SIGCONT.
pub(super) const TERMINATE_SIGNALS: &[Signal] = &[Signal::SIGTERM, Signal::SIGCONT];
/// The interval between scans for processes that SIGKILL missed.
pub(crate) const KILL_RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// Every signal except SIGCHLD makes the fork server or a supervisor exit.
pub(crate) const HANDLED_SIGNALS: [Signal; 5] =
    [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGQUIT];

#[derive(Default)]
pub(crate) struct Wakeup {
    pub is_readable: bool,
    /// A termination signal arrived.
    pub must_exit: bool,
}

/// Reaps exited children, calling `on_exit` with each pid and wait status. Returns whether any child remains.
pub(super) fn reap(mut on_exit: impl FnMut(i32, i32)) -> bool {
    loop {
        let mut wait_status = 0;
        // SAFETY: the call writes only to `wait_status`. nix's wrapper would lose a death by a real-time signal.
        match unsafe { libc::waitpid(-1, &mut wait_status, libc::WNOHANG | supervisor::WAIT_ALL_CHILDREN) } {
            0 => return true,
            ..0 => return supervisor::has_orphans(),
            pid => on_exit(pid, wait_status),
        }
    }
}

/// Sends SIGTERM, waits for the grace period, then sends SIGKILL until the tree is empty.
pub(super) struct TreeTerminator {
    deadline: Instant,
    signalled: HashSet<Identity>,
}

impl TreeTerminator {
    pub fn new(grace: Duration) -> Self {
        Self { deadline: Instant::now() + grace, signalled: HashSet::new() }
    }

    pub fn get_step_timeout(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now()).max(KILL_RETRY_INTERVAL)
    }

    /// `children` are this process's own and not yet reaped, so their pids cannot have been reused.
    pub fn advance(&mut self, children: &[i32]) {
        let roots = children.iter().copied().filter_map(Identity::from_pid);
        if Instant::now() < self.deadline {
            // A process that another one starts during its cleanup is not signalled until it is orphaned.
            let unsignalled = roots.filter(|root| !self.signalled.contains(root));
            for process in unsignalled.flat_map(Identity::with_descendants).collect::<Vec<_>>() {
                if self.signalled.insert(process) {
                    process.signal(TERMINATE_SIGNALS);
                }
            }
            return;
        }
        for child in children.iter().copied().map(Pid::from_raw) {
            let _ = kill(child, Signal::SIGKILL);
            // A signal to a process group cannot race with `fork`. A group is within one session, and these sessions
            // contain only this process and its descendants.
            if let Some(group) = getpgid(Some(child)).ok().filter(|group| *group != getpgrp()) {
                let _ = killpg(group, Signal::SIGKILL);
            }
        }
        roots.flat_map(Identity::with_descendants).for_each(|process| process.signal(&[Signal::SIGKILL]));
    }
}

pub(super) fn list_own_children() -> Vec<i32> {
    processes::list_children(tree::get_own_pid())
}

/// Detaches from the terminal and the parent's process group, and adopts all orphaned descendants.
pub(super) fn become_subreaper(name: &std::ffi::CStr) -> io::Result<()> {
    nix::unistd::setsid()?;
    supervisor::adopt_orphans(name)
}
