//! Starts a program. `posix_spawn` is not used, because it cannot enter a sandbox.

use std::ffi::{CStr, c_char};
use std::os::fd::OwnedFd;
use std::thread::JoinHandle;
use std::{io, ptr};

use nix::errno::Errno;
use nix::sys::signal::SigSet;
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, setpgid};

use super::wire::LaunchStep;
use crate::confine::{SandboxPolicy, TreeLimits};
use crate::system::confine::PreparedSandbox;
use crate::system::supervisor::{execute_program, spawn_child, unshare_descriptors};

/// Runs in the child, and returns only on failure.
pub(crate) type ExecFn<'a> = &'a dyn Fn() -> Result<!, (LaunchStep, Errno)>;

pub(super) struct LaunchedProgram {
    pub pid: i32,
    /// Only a confined program has limits and a broker.
    pub limits: Option<TreeLimits>,
    pub broker: Option<JoinHandle<()>>,
}

/// Everything that the child needs. The child may share the supervisor's memory, so it must not allocate.
struct ExecArguments<'a> {
    path: *const c_char,
    directory: *const c_char,
    arguments: &'a [*const c_char],
    environment: &'a [*const c_char],
    streams: &'a [OwnedFd; 3],
    sandbox: Option<&'a PreparedSandbox>,
}

/// Takes the payload of a `Run` command. The outer error means that it is malformed.
pub(super) fn launch(
    strings: &[u8],
    argument_count: usize,
    mut descriptors: Vec<OwnedFd>,
) -> io::Result<Result<LaunchedProgram, (LaunchStep, Errno)>> {
    let malformed = || io::Error::from(io::ErrorKind::InvalidData);
    let mut c_strings = strings.split_inclusive(|byte| *byte == 0).flat_map(CStr::from_bytes_with_nul);
    let policy_json = c_strings.next().ok_or_else(malformed)?;
    let pointers: Vec<*const c_char> = c_strings.map(CStr::as_ptr).collect();
    let (&[path, directory], rest) = pointers.split_first_chunk().ok_or_else(malformed)?;
    let (arguments, environment) = rest.split_at_checked(argument_count).ok_or_else(malformed)?;

    let (mut sandbox, mut limits) = (None, None);
    if !policy_json.is_empty() {
        let policy: SandboxPolicy = serde_json::from_slice(policy_json.to_bytes())?;
        let (query_socket, ruleset) = descriptors.pop().zip(descriptors.pop()).ok_or_else(malformed)?;
        limits = Some(policy.limits);
        sandbox = Some(PreparedSandbox::new(policy, ruleset, query_socket));
    }
    let exec = ExecArguments {
        path,
        directory,
        arguments: &[arguments, &[ptr::null()]].concat(),
        environment: &[environment, &[ptr::null()]].concat(),
        streams: descriptors.first_chunk().ok_or_else(malformed)?,
        sandbox: sandbox.as_ref(),
    };
    let result = spawn_child(&|| exec_child(&exec));
    Ok(result.map(|pid| LaunchedProgram { pid, limits, broker: sandbox.and_then(PreparedSandbox::start_broker) }))
}

fn exec_child(exec: &ExecArguments<'_>) -> Result<!, (LaunchStep, Errno)> {
    let during = |step| move |errno| (step, errno);
    // SAFETY: `directory` points to a NUL-terminated string.
    Errno::result(unsafe { libc::chdir(exec.directory) }).map_err(during(LaunchStep::EnterDirectory))?;
    // This comes before the descriptor table is unshared, so that the supervisor receives the seccomp listener.
    exec.sandbox.map(PreparedSandbox::enter).transpose().map_err(during(LaunchStep::Confine))?;
    let [stdin, stdout, stderr] = exec.streams;
    unshare_descriptors()
        .and_then(|()| setpgid(Pid::from_raw(0), Pid::from_raw(0)))
        .and_then(|()| dup2_stdin(stdin))
        .and_then(|()| dup2_stdout(stdout))
        .and_then(|()| dup2_stderr(stderr))
        .and_then(|()| SigSet::empty().thread_set_mask())
        .map_err(during(LaunchStep::Run))?;
    // SAFETY: every string is NUL-terminated, and both arrays end in a null pointer.
    unsafe { execute_program(exec.path, exec.arguments.as_ptr(), exec.environment.as_ptr()) };
    Err((LaunchStep::Run, Errno::last()))
}
