//! The fork server: forks supervisors for the host, and terminates the tree of a supervisor that is killed.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use nix::unistd::{ForkResult, dup2_stdin, fork};

use super::reaper::{self, TreeTerminator};
use super::wire::SupervisorSettings;
use crate::descriptors::close_inherited_descriptors;
use crate::system::supervisor::{Signals, reset_signals};
use crate::{channel, open_files};

/// The entry point of `plugd __fork-server`. Call it before starting a thread or opening a file.
pub fn run_fork_server() -> ! {
    std::process::exit(serve().is_err().into())
}

fn serve() -> io::Result<()> {
    let settings: SupervisorSettings = serde_json::from_str(&std::env::args().nth(2).unwrap_or_default())?;
    reset_inherited_state()?;
    settings.open_files.map(open_files::set_soft_limit).transpose()?;
    reaper::become_subreaper(c"plugd-forker")?;
    let signals = Signals::block()?;
    let mut host = Some(io::stdin().as_fd().try_clone_to_owned()?);
    dup2_stdin(File::open("/dev/null")?)?;

    let mut supervisors = HashSet::new();
    let mut terminator: Option<TreeTerminator> = None;
    loop {
        let wakeup =
            signals.wait(host.as_ref().map(AsFd::as_fd), terminator.as_ref().map(TreeTerminator::get_step_timeout));
        if wakeup.must_exit {
            host = None;
        }
        if let Some(socket) = host.as_ref().filter(|_| wakeup.is_readable) {
            match receive_fork_request(socket) {
                None => host = None,
                // SAFETY: the fork server is single-threaded, so the child is not restricted to async-signal-safe
                // calls.
                Some(socket) => match unsafe { fork() } {
                    Ok(ForkResult::Parent { child }) => drop(supervisors.insert(child.as_raw())),
                    Ok(ForkResult::Child) => {
                        drop(host);
                        return super::serve::serve(socket, &signals, &settings);
                    }
                    // The host sees the socket close.
                    Err(_) => {}
                },
            }
        }

        let has_children = reaper::reap(|pid, wait_status| {
            if supervisors.remove(&pid) && wait_status != 0 {
                terminator.get_or_insert_with(|| TreeTerminator::new(settings.grace));
            }
        });
        if !has_children && host.is_none() {
            return Ok(());
        }
        if let Some(active_terminator) = &mut terminator {
            let mut orphans = reaper::list_own_children();
            orphans.retain(|child| !supervisors.contains(child));
            active_terminator.advance(&orphans);
            terminator.take_if(|_| orphans.is_empty());
        }
    }
}

/// Returns the socket for a new supervisor, or `None` once the host has closed its end.
fn receive_fork_request(host: &OwnedFd) -> Option<OwnedFd> {
    let mut descriptors = Vec::new();
    channel::receive(host.as_fd(), &mut [0], &mut descriptors).ok()?;
    descriptors.pop()
}

/// Open descriptors and ignored signals survive `exec`, so every program would inherit those of the app.
fn reset_inherited_state() -> io::Result<()> {
    // SAFETY: the process has only just started, so no value in it owns a descriptor.
    unsafe { close_inherited_descriptors() };
    reset_signals();
    std::env::set_current_dir("/")
}
