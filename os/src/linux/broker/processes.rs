//! Calls whose target is another process. Their arguments are in registers, so they cannot change after the check.

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid, getpgrp};

use super::Result;
use super::notification::{Response, SUCCESS, Syscall};
use crate::system::processes::get_status;
use crate::tree::{Identity, get_own_pid};

/// Whether the process or thread `pid` is a descendant of the supervisor.
pub(super) fn is_in_tree(call: &Syscall, pid: i32) -> bool {
    let supervisor_pid = get_own_pid();
    let mut ancestry = std::iter::successors(get_status(pid), |process| get_status(process.parent));
    pid == call.thread_id || ancestry.any(|process| process.parent == supervisor_pid)
}

pub(super) fn continue_if_in_tree(call: &Syscall, pid: i32) -> Result<Response> {
    match is_in_tree(call, pid) {
        true => Ok(Response::Continue),
        false if Identity::from_pid(pid).is_none() => Err(Errno::ESRCH),
        false => Err(Errno::EPERM),
    }
}

/// `kill` with a `pid` of 0 or less. The broker sends the signal, because the caller's group can change after a check.
pub(super) fn signal_group(call: &Syscall, pid: i32, signal: libc::c_int) -> Result<Response> {
    let group = match pid {
        0 => getpgid(Some(Pid::from_raw(call.thread_id)))?,
        -1 => return Err(Errno::EPERM),
        _ => Pid::from_raw(pid.wrapping_neg()),
    };
    if group == getpgrp() {
        return Err(Errno::EPERM);
    }
    // A group is within one session, and the tree's sessions contain only the tree and the supervisor.
    let tree = Identity::from_pid(get_own_pid()).ok_or(Errno::ESRCH)?.with_descendants();
    if !tree.iter().any(|process| getpgid(Some(Pid::from_raw(process.pid))) == Ok(group)) {
        return Err(Errno::ESRCH);
    }
    // SAFETY: the call takes no pointer. nix's wrapper does not accept real-time signals.
    Errno::result(unsafe { libc::killpg(group.as_raw(), signal) }).map(|_| SUCCESS)
}
