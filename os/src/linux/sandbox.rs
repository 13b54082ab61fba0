//! The helper sandbox. A helper keeps only its channel and the descriptors that the host sends on it.

mod filter;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;

use landlock::{ABI, Access, AccessFs, AccessNet, LandlockStatus, Ruleset, RulesetAttr, RulesetCreated, Scope};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use seccompiler::BpfProgram;

use crate::zygote::{HelperKind, SandboxedHelper};

/// The channel, the parent death pipe and `/dev/null` are the three standard descriptors, which a helper cannot close.
const LAST_FIXED_DESCRIPTOR: RawFd = libc::STDERR_FILENO;
const NEWEST_LANDLOCK: ABI = ABI::V10;
/// The `libc` crate lacks it. It is the same on every architecture that plugd runs on.
const F_SETSIG: i32 = 10;

/// The rules, which are built once and inherited by each fork.
pub struct Sandbox {
    ruleset: Result<RulesetCreated, String>,
    filter: Result<BpfProgram, String>,
    null: File,
}

impl Sandbox {
    pub fn new() -> io::Result<Self> {
        let ruleset = create_deny_all_ruleset().map_err(|error| error.to_string());
        let filter = filter::compile().map_err(|error| error.to_string());
        Ok(Self { ruleset, filter, null: File::options().write(true).open("/dev/null")? })
    }

    /// Permanently sandboxes this process. Standard output must be the read end of the parent death pipe, whose write
    /// end only the daemon has open.
    ///
    /// # Safety
    /// This closes every other descriptor, so the caller must have one thread, and must never again use or
    /// drop a descriptor that it had before.
    pub unsafe fn enter(self, channel: OwnedFd, kind: HelperKind) -> io::Result<SandboxedHelper> {
        arm_parent_death_pipe()?;
        fcntl(&channel, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        dup2_stdin(channel)?;
        dup2_stderr(self.null)?;
        // A core dump would write the plugin's secrets to a file. When dumps are piped to a program, the kernel honours
        // only a limit of 1, which is also too small for a file.
        let core_limit = getrlimit(Resource::RLIMIT_CORE)?.1.min(1);
        setrlimit(Resource::RLIMIT_CORE, core_limit, core_limit)?;
        super::capabilities::drop_all()?;
        let landlock = self.ruleset.and_then(restrict);

        // SAFETY: the caller has given up its descriptors, and ours are closed or moved by now. Standard input
        // and the new pidfd have no other owner.
        let (channel, pidfd) = unsafe {
            Errno::result(libc::syscall(libc::SYS_close_range, LAST_FIXED_DESCRIPTOR + 1, u32::MAX, 0))?;
            let pidfd = Errno::result(libc::syscall(libc::SYS_pidfd_open, libc::getpid(), 0))?;
            (OwnedFd::from_raw_fd(libc::STDIN_FILENO), OwnedFd::from_raw_fd(pidfd as RawFd))
        };
        let filter = match kind {
            HelperKind::Ordinary => self.filter,
            HelperKind::Inspected => filter::compile_with_threads().map_err(|error| error.to_string()),
        };
        let seccomp = filter.and_then(|filter| match seccompiler::apply_filter(&filter) {
            Ok(()) => Ok("only memory, time, randomness and descriptors from the host".to_owned()),
            Err(error) => Err(format!("the kernel refused the filter: {error}")),
        });
        Ok(SandboxedHelper { kind, channel, pidfd, seccomp, landlock })
    }
}

fn create_deny_all_ruleset() -> Result<RulesetCreated, landlock::RulesetError> {
    Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST_LANDLOCK))?
        .handle_access(AccessNet::from_all(NEWEST_LANDLOCK))?
        .scope(Scope::from_all(NEWEST_LANDLOCK))?
        .create()
}

fn restrict(ruleset: RulesetCreated) -> Result<String, String> {
    match ruleset.restrict_self().map_err(|error| error.to_string())?.landlock {
        LandlockStatus::Available { effective_abi, .. } => Ok(format!("ABI {}", effective_abi as i32)),
        LandlockStatus::NotEnabled => Err("the kernel was started without Landlock".to_owned()),
        LandlockStatus::NotImplemented => Err("the kernel was built without Landlock".to_owned()),
    }
}

/// Makes the kernel send SIGKILL to this process when the daemon's end of the pipe closes. `PR_SET_PDEATHSIG` is
/// unsuitable, because a helper outlives the zygote that forked it.
fn arm_parent_death_pipe() -> io::Result<()> {
    // The owner and the signal belong to the open file description, so each helper reopens the pipe.
    let mut parent_death_pipe = File::options().read(true).custom_flags(libc::O_NONBLOCK).open("/proc/self/fd/1")?;
    // SAFETY: both commands take an integer, and no memory.
    unsafe {
        Errno::result(libc::fcntl(parent_death_pipe.as_raw_fd(), libc::F_SETOWN, libc::getpid()))?;
        Errno::result(libc::fcntl(parent_death_pipe.as_raw_fd(), F_SETSIG, libc::SIGKILL))?;
    }
    fcntl(&parent_death_pipe, FcntlArg::F_SETFL(OFlag::O_ASYNC | OFlag::O_NONBLOCK))?;
    match parent_death_pipe.read(&mut [0]) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(dup2_stdout(parent_death_pipe)?),
        // The daemon exited after it requested this helper.
        Ok(0) => crate::zygote::exit_now(0),
        _ => Err(io::Error::other("standard output is not a pipe that the daemon holds open")),
    }
}
