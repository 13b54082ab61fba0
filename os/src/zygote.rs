//! The zygote: an initialized process that forks one helper for each plugin.

use std::os::fd::OwnedFd;

pub use crate::system::zygote::{MemoryBaseline, fork_helpers};

/// The byte with which the host requests a helper.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HelperKind {
    Ordinary = 0,
    /// Runs under a debugger. It may also start and signal threads of its own, which V8's CPU profiler requires.
    Inspected = 1,
}

impl HelperKind {
    pub(crate) fn from_byte(byte: u8) -> Self {
        if byte == Self::Inspected as u8 { Self::Inspected } else { Self::Ordinary }
    }
}

/// The resources that a helper keeps after it enters the sandbox.
pub struct SandboxedHelper {
    pub kind: HelperKind,
    /// Non-blocking.
    pub channel: OwnedFd,
    /// Becomes readable when the helper exits.
    pub pidfd: OwnedFd,
    /// For each layer, a description of what it enforces, or the reason that it is unavailable.
    pub seccomp: Result<String, String>,
    pub landlock: Result<String, String>,
}

/// Exits without running exit handlers, which belong to the zygote.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: it never returns, and touches no memory.
    unsafe { libc::_exit(code) }
}
