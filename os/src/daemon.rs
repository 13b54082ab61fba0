//! Detaches a process from the one that started it.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use nix::unistd::{ForkResult, dup2_stdout, fork, setsid};

use crate::descriptors::close_inherited_descriptors;

/// Continues in a new process that has its own session, no parent, no inherited descriptors above 2, and `/` as its
/// working directory. The calling process exits with status 0.
///
/// Returns the original standard output, for reporting the outcome of startup. Descriptor 1 becomes `/dev/null`.
/// Call this at the top of `main`, before any thread starts or any descriptor is opened.
pub fn detach() -> io::Result<File> {
    // SAFETY: the process has only just started, so no value in it owns a descriptor.
    unsafe { close_inherited_descriptors() };
    std::env::set_current_dir("/")?;
    setsid()?;
    // A client that kills its child's whole process tree must not reach the daemon.
    // SAFETY: the process has one thread, so the child may run any code.
    if let ForkResult::Parent { .. } = unsafe { fork() }? {
        std::process::exit(0);
    }
    let original_stdout = io::stdout().as_fd().try_clone_to_owned()?;
    dup2_stdout(File::options().write(true).open("/dev/null")?)?;
    Ok(original_stdout.into())
}
