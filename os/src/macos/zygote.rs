//! The zygote executes the binary again for each plugin, because the system libraries are not fork-safe.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, IntoRawFd};
use std::process::Command;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::dup2_stderr;

use crate::channel;
use crate::zygote::{HelperKind, SandboxedHelper, exit_now};

/// Appended to the zygote's own arguments, and followed by the helper's kind.
const HELPER_ARGUMENT: &str = "helper";

/// Starts a helper for each descriptor that arrives on standard input. The helper also calls this function, which then
/// returns at once. Returns `None` in the zygote once the host has closed its end.
///
/// # Safety
/// Nothing in the process may wait for a child.
pub unsafe fn fork_helpers() -> io::Result<Option<SandboxedHelper>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    if let [.., argument, kind] = &arguments[..]
        && argument == HELPER_ARGUMENT
    {
        let kind = kind.to_string_lossy().parse().map_err(io::Error::other)?;
        return initialize_helper(HelperKind::from_byte(kind)).map(Some);
    }
    // SAFETY: ignoring a signal runs no code. The kernel then reaps the helpers.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigIgn) }?;
    let (binary, host, mut channels) = (std::env::current_exe()?, io::stdin(), Vec::new());
    let mut request = [0];
    while channel::receive(host.as_fd(), &mut request, &mut channels)? > 0 {
        let Some(channel) = channels.pop() else { continue };
        // If the start fails, the host sees this channel close.
        let _ = Command::new(&binary)
            .args(&arguments)
            .args([HELPER_ARGUMENT, &request[0].to_string()])
            .stdin(channel)
            .spawn();
    }
    Ok(None)
}

/// Standard input is the channel. Standard output is the parent death pipe, whose write end only the daemon has open.
fn initialize_helper(kind: HelperKind) -> io::Result<SandboxedHelper> {
    let channel = io::stdin().as_fd().try_clone_to_owned()?;
    fcntl(&channel, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    // A core dump would write the plugin's secrets to a file.
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;

    let mut parent_death_pipe = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    std::thread::Builder::new().spawn(move || -> ! {
        let _ = io::copy(&mut parent_death_pipe, &mut io::sink());
        exit_now(1)
    })?;
    // The write end stays open for as long as this process lives.
    let (read_end, write_end) = io::pipe()?;
    let _ = write_end.into_raw_fd();

    let missing = || Err("macOS lacks it, so only the V8 isolate confines a plugin".to_owned());
    Ok(SandboxedHelper { kind, channel, pidfd: read_end.into(), seccomp: missing(), landlock: missing() })
}

/// macOS has no limit on a process's growth. V8's heap limit and the host's watchdog remain.
#[derive(Debug, Clone, Copy)]
pub struct MemoryBaseline(());

impl MemoryBaseline {
    pub fn measure() -> io::Result<Self> {
        Ok(Self(()))
    }

    pub fn limit_growth(self, _bytes: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
